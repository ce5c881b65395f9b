//! Reads of immutable bytes, each checked against its block's checksum the first time.
//!
//! This is the only place with `unsafe` code.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;

use super::{Blob, Disk, FileOperation, Location};
use crate::error::{Error, ErrorKind, Result};

const BLOCK_BYTES: usize = 64 << 10;

/// Seeded with the id, so that the right bytes of the wrong blob fail too.
fn checksum(id: u64, block: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new_with_initial(id as u32);
    hasher.update(block);
    hasher.finalize().to_le_bytes()
}

pub(super) fn block_checksums(id: u64, bytes: &[u8]) -> Vec<u8> {
    bytes.chunks(BLOCK_BYTES).flat_map(|block| checksum(id, block)).collect()
}

/// Clones share the bytes and the record of what has been checked.
#[derive(Clone)]
pub(crate) struct SealedBytes(Arc<Shared>);

struct Shared {
    id: u64,
    label: String,
    bytes: Bytes,
    checksums: Vec<u8>,
    verified: Vec<AtomicBool>,
}

impl SealedBytes {
    pub fn open(disk: &Disk, blob: Blob) -> Result<Self> {
        let (label, whole, offset) = match blob.location {
            Location::Inline(bytes) => (format!("inline data {} in the catalog", blob.id), bytes, 0),
            Location::File { key, offset } => {
                let label = disk.path(&key).display().to_string();
                let mapped = map(disk, &key).map_err(|error| match error.kind() {
                    ErrorKind::NotFound => Error::corrupt(&label, "the file is missing"),
                    _ => error,
                })?;
                (label, mapped, offset)
            }
        };
        let end = offset.saturating_add(blob.length);
        if end > whole.len() as u64 {
            return Err(Error::corrupt(label, format_args!("it is truncated to {} of {end} bytes", whole.len())));
        }
        let bytes = whole.slice(offset as usize..end as usize);
        let verified = bytes.chunks(BLOCK_BYTES).map(|_| AtomicBool::new(false)).collect();
        Ok(Self(Arc::new(Shared { id: blob.id, label, bytes, checksums: blob.checksums, verified })))
    }

    pub fn len(&self) -> usize {
        self.0.bytes.len()
    }

    pub fn read(&self, range: Range<usize>) -> Result<Bytes> {
        let Shared { id, bytes, checksums, verified, .. } = &*self.0;
        if range.start > range.end || range.end > bytes.len() {
            return Err(self.damaged("a read goes past its end"));
        }
        for (block, is_verified) in
            verified[..range.end.div_ceil(BLOCK_BYTES)].iter().enumerate().skip(range.start / BLOCK_BYTES)
        {
            if !is_verified.load(Ordering::Relaxed) {
                let start = block * BLOCK_BYTES;
                let found = checksum(*id, &bytes[start..bytes.len().min(start + BLOCK_BYTES)]);
                if checksums.get(block * 4..block * 4 + 4) != Some(&found) {
                    return Err(self.damaged(format_args!("the block at byte {start} fails its checksum")));
                }
                is_verified.store(true, Ordering::Relaxed);
            }
        }
        Ok(bytes.slice(range))
    }

    pub fn read_all(&self) -> Result<Bytes> {
        self.read(0..self.len())
    }

    /// An error that says which bytes are at fault.
    pub fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        let cause = cause.to_string();
        // Parquet hands our own errors back as text.
        match cause.find(&self.0.label) {
            Some(start) => Error::new(ErrorKind::Corrupt, &cause[start..]),
            None => Error::corrupt(&self.0.label, cause),
        }
    }
}

#[allow(unsafe_code, reason = "mapping a file cannot be expressed otherwise")]
pub(super) fn map(disk: &Disk, key: &str) -> Result<Bytes> {
    disk.perform(FileOperation::Read, key, |path| {
        // SAFETY: a file is complete before anything names it, and afterwards is only ever unlinked.
        let mapping = unsafe { memmap2::Mmap::map(&File::open(path)?)? };
        Ok(Bytes::from_owner(mapping))
    })
}
