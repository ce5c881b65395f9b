//! Checksums on the bodies of objects and log entries, which hold from encoding to decoding, whatever moves them.

use std::fmt::Display;

use super::row::Row;
use crate::error::{Error, Result};

/// The bytes, then their CRC-32.
pub(super) fn seal<E: Display>(encoded: Result<Vec<u8>, E>) -> Result<Vec<u8>> {
    let mut bytes = encoded.map_err(Error::internal)?;
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    Ok(bytes)
}

pub(super) fn unseal<'a, T, E: Display>(
    row: &'a Row<'_>,
    what: impl Display,
    decode: impl FnOnce(&'a [u8]) -> Result<T, E>,
) -> Result<T> {
    let damaged = |cause: &dyn Display| Error::corrupt(format_args!("{what} in the catalog"), cause);
    match row.get_ref("body")?.as_blob().map_err(|cause| damaged(&cause))?.split_last_chunk() {
        Some((bytes, checksum)) if crc32fast::hash(bytes) == u32::from_le_bytes(*checksum) => {
            decode(bytes).map_err(|cause| damaged(&cause))
        }
        _ => Err(damaged(&"it fails its checksum")),
    }
}
