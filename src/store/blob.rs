//! Immutable byte strings, known by id: partitions, manifests and search indexes.
//!
//! Versions name only the id, so the bytes can move, from the catalog to a file say, without a new version.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::SealedBytes;
use super::sealed::block_checksums;
use crate::error::Result;
use crate::types::IndexKey;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Location {
    /// In the catalog, so that a small commit needs no file and one sync.
    Inline(Bytes),
    /// In a file, alone or packed with others.
    File { key: String, offset: u64 },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Blob {
    pub id: u64,
    pub length: u64,
    pub checksums: Vec<u8>,
    pub location: Location,
}

/// The part of a file that is one blob.
#[derive(Clone, Copy)]
pub(super) struct Extent<'a> {
    pub key: &'a str,
    pub offset: u64,
    pub length: usize,
}

impl Blob {
    pub(super) fn extent(&self) -> Option<Extent<'_>> {
        let Location::File { key, offset } = &self.location else { return None };
        Some(Extent { key, offset: *offset, length: self.length as usize })
    }

    pub fn describe(id: u64, bytes: &[u8], location: Location) -> Self {
        Self { id, length: bytes.len() as u64, checksums: block_checksums(id, bytes), location }
    }
}

pub(crate) trait BlobSource: Send + Sync {
    fn open_blob(&self, id: u64) -> Result<SealedBytes>;
}

pub(crate) trait BlobSink: Send + Sync {
    fn new_blob_id(&self) -> Result<u64>;

    /// Stores the bytes. They are readable at once, and permanent when the writer commits.
    fn put_blob(&self, id: u64, extension: &str, bytes: Bytes) -> Result<()>;

    /// Stores a search index. It is used once the writer commits.
    fn put_index(&self, key: IndexKey, bytes: Bytes) -> Result<()>;
}
