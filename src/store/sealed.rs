//! Reads of immutable bytes, in whole blocks that are checked against their checksums each time they leave the disk.
//!
//! No file stays open between reads, so any number of partitions can be.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::blob::Extent;
use super::{Blob, Bucket, Location, Storage};
use crate::error::{Error, ErrorKind, Result};

const BLOCK_BYTES: usize = 16 << 10;
/// Up to this size, one read of everything is cheaper than a read for each column.
const SMALL_BYTES: usize = 64 << 10;

/// Seeded with the id, so that the right bytes of the wrong blob fail too.
fn checksum(id: u64, block: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new_with_initial(id as u32);
    hasher.update(block);
    hasher.finalize().to_le_bytes()
}

pub(super) fn block_checksums(id: u64, bytes: &[u8]) -> Vec<u8> {
    bytes.chunks(BLOCK_BYTES).flat_map(|block| checksum(id, block)).collect()
}

/// Clones are cheap, and share what has been fetched.
#[derive(Clone)]
pub(crate) struct SealedBytes {
    stored: Arc<Stored>,
    /// Verified runs of blocks by where they start, in order.
    fetched: Arc<[(usize, Bytes)]>,
}

struct Stored {
    blob: Blob,
    storage: Storage,
    label: String,
}

impl SealedBytes {
    pub fn open(storage: &Storage, blob: Blob) -> Result<Self> {
        let (label, is_inline) = match &blob.location {
            Location::Inline(_) => (format!("inline data {} in the catalog firndb.catalog", blob.id), true),
            Location::File { key, .. } => (storage.shown(key), false),
        };
        let bytes =
            Self { stored: Arc::new(Stored { blob, storage: storage.clone(), label }), fetched: Arc::default() };
        if is_inline || bytes.len() <= SMALL_BYTES { bytes.fetch_all() } else { Ok(bytes) }
    }

    pub fn len(&self) -> usize {
        self.stored.blob.length as usize
    }

    pub fn memory_bytes(&self) -> usize {
        let fetched: usize = self.fetched.iter().map(|(_, run)| run.len()).sum();
        size_of::<Stored>() + self.stored.label.len() + self.stored.blob.checksums.len() + fetched
    }

    pub fn read(&self, range: Range<usize>) -> Result<Bytes> {
        match self.in_memory(&range) {
            Some(bytes) => Ok(bytes),
            None => self
                .fetch(std::iter::once(range.clone()))?
                .in_memory(&range)
                .ok_or_else(|| self.damaged("a read is out of order")),
        }
    }

    /// Spares bytes that are in memory the counting of a reference, which stalls a tight loop.
    pub fn look_at<T>(&self, range: Range<usize>, look: impl FnOnce(&[u8]) -> T) -> Result<T> {
        match self.run_holding(&range) {
            Some((run, within)) => Ok(look(&run[within])),
            None => Ok(look(&self.read(range)?)),
        }
    }

    pub fn read_all(&self) -> Result<Bytes> {
        self.read(0..self.len())
    }

    pub fn fetch_all(&self) -> Result<Self> {
        self.fetch(std::iter::once(0..self.len()))
    }

    /// The same bytes with these ranges in memory. A block that several of them touch is read once.
    pub fn fetch(&self, ranges: impl IntoIterator<Item = Range<usize>>) -> Result<Self> {
        let mut ranges: Vec<_> = ranges.into_iter().collect();
        if ranges.iter().all(|range| self.in_memory(range).is_some()) {
            return Ok(self.clone());
        }
        ranges.sort_unstable_by_key(|range| range.start);
        let mut runs: Vec<Range<usize>> = Vec::new();
        for range in ranges {
            if range.start > range.end || range.end > self.len() {
                return Err(self.damaged("a read goes past its end"));
            }
            let start = range.start - range.start % BLOCK_BYTES;
            let end = range.end.next_multiple_of(BLOCK_BYTES).min(self.len());
            match runs.last_mut() {
                Some(last) if last.end >= start => last.end = last.end.max(end),
                _ => runs.push(start..end),
            }
        }
        let mut fetched = self.in_bucket().map_or_else(Vec::new, |(bucket, extent)| bucket.cached(extent, &runs));
        // Damage in the cache is only a miss.
        fetched.retain(|(start, run)| self.verify(*start, run).is_ok());
        runs.retain(|run| fetched.binary_search_by_key(&run.start, |(start, _)| *start).is_err());
        if !runs.is_empty() {
            for (run, bytes) in runs.iter().zip(self.load(&runs)?) {
                self.verify(run.start, &bytes)?;
                fetched.push((run.start, bytes));
            }
            fetched.sort_unstable_by_key(|(start, _)| *start);
        }
        Ok(Self { stored: self.stored.clone(), fetched: fetched.into() })
    }

    /// Whether each read may wait for a request.
    pub fn is_remote(&self) -> bool {
        self.in_bucket().is_some() && self.len() > SMALL_BYTES
    }

    /// Has these ranges brought to this machine together, so that reading them one by one waits only once.
    pub fn read_ahead(&self, mut ranges: Vec<Range<usize>>) -> Result<()> {
        ranges.retain(|range| range.start < range.end && range.end <= self.len());
        let Some((bucket, extent)) = self.in_bucket().filter(|_| !ranges.is_empty()) else { return Ok(()) };
        bucket.read_ahead(extent, &ranges).map_err(|error| self.unless_missing(error))
    }

    fn in_bucket(&self) -> Option<(&Bucket, Extent<'_>)> {
        self.stored.storage.as_bucket().zip(self.stored.blob.extent())
    }

    fn unless_missing(&self, error: Error) -> Error {
        if error.kind() == ErrorKind::NotFound { self.damaged("the file is missing") } else { error }
    }

    fn in_memory(&self, range: &Range<usize>) -> Option<Bytes> {
        self.run_holding(range).map(|(run, within)| run.slice(within))
    }

    fn run_holding(&self, range: &Range<usize>) -> Option<(&Bytes, Range<usize>)> {
        let (start, run) = self.fetched.iter().rfind(|(start, _)| *start <= range.start)?;
        (range.start <= range.end && range.end <= start + run.len())
            .then(|| (run, range.start - start..range.end - start))
    }

    fn load(&self, runs: &[Range<usize>]) -> Result<Vec<Bytes>> {
        let loaded = match &self.stored.blob.location {
            Location::Inline(bytes) => {
                runs.iter().map(|run| (run.end <= bytes.len()).then(|| bytes.slice(run.clone()))).collect()
            }
            Location::File { key, offset } => {
                let extent = Extent { key, offset: *offset, length: self.len() };
                self.stored.storage.read(extent, runs).map_err(|error| self.unless_missing(error))?
            }
        };
        loaded.ok_or_else(|| self.damaged("it is truncated"))
    }

    fn verify(&self, start: usize, run: &[u8]) -> Result<()> {
        let Blob { id, checksums, .. } = &self.stored.blob;
        for (block, bytes) in (start / BLOCK_BYTES..).zip(run.chunks(BLOCK_BYTES)) {
            if checksums.as_chunks().0.get(block) != Some(&checksum(*id, bytes)) {
                return Err(self.damaged(format_args!("the block at byte {} fails its checksum", block * BLOCK_BYTES)));
            }
        }
        Ok(())
    }

    /// An error that says which bytes are at fault.
    pub fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        Error::corrupt(&self.stored.label, cause)
    }
}
