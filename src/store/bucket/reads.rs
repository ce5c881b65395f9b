//! Reads of blobs in a bucket: by whole pieces, neighbours in one request, and through the cache.

use std::ops::Range;

use bytes::Bytes;

use super::Bucket;
use super::cache::{Entry, PIECE_BYTES, pieces_of};
use crate::error::Result;
use crate::store::blob::Extent;

/// A longer run is fetched in parts, side by side.
const MAX_REQUEST_BYTES: usize = 4 << 20;
/// What is fetched ahead must last until it is read, beside what other threads fetch.
const AHEAD_SHARE_OF_CACHE: u64 = 16;

fn distinct_pieces(ranges: &[Range<usize>]) -> Vec<usize> {
    let mut pieces: Vec<usize> = ranges.iter().flat_map(pieces_of).collect();
    pieces.sort_unstable();
    pieces.dedup();
    pieces
}

/// The bytes of each run of neighbours among ascending pieces.
fn spans(pieces: &[usize], length: usize) -> Vec<Range<usize>> {
    let span = |run: &[usize]| run[0] * PIECE_BYTES..length.min((run[0] + run.len()) * PIECE_BYTES);
    pieces.chunk_by(|a, b| a + 1 == *b).map(span).collect()
}

/// Copies a range out of ascending parts that cover it, so that it does not keep them in memory.
fn assemble(parts: &[(usize, Bytes)], range: &Range<usize>) -> Bytes {
    let mut bytes = Vec::with_capacity(range.len());
    for (start, part) in parts {
        let within = |position: usize| position.saturating_sub(*start).min(part.len());
        bytes.extend_from_slice(&part[within(range.start)..within(range.end)]);
    }
    bytes.into()
}

impl Bucket {
    fn entry(&self, extent: Extent<'_>) -> Option<Entry<'_>> {
        let cache = self.cache.as_ref().filter(|cache| cache.limit() > 0)?;
        Some(cache.entry(&self.url(extent.key), extent.offset, extent.length))
    }

    pub(in crate::store) fn cached(&self, extent: Extent<'_>, runs: &[Range<usize>]) -> Vec<(usize, Bytes)> {
        self.entry(extent).map_or_else(Vec::new, |entry| entry.read(runs))
    }

    /// Asks the bucket, and replaces whatever the cache has of the runs.
    pub(in crate::store) fn read(&self, extent: Extent<'_>, runs: &[Range<usize>]) -> Result<Option<Vec<Bytes>>> {
        let parts = match self.entry(extent) {
            Some(entry) => self.fill(&entry, extent, &distinct_pieces(runs))?,
            None => self.request(extent, runs)?,
        };
        Ok(parts.map(|parts| runs.iter().map(|run| assemble(&parts, run)).collect()))
    }

    /// Brings the ranges into the cache, all at once.
    pub(in crate::store) fn read_ahead(&self, extent: Extent<'_>, ranges: &[Range<usize>]) -> Result<()> {
        let (Some(cache), Some(entry)) = (&self.cache, self.entry(extent)) else { return Ok(()) };
        let mut pieces = distinct_pieces(ranges);
        entry.retain_missing(&mut pieces);
        if pieces.is_empty() || (pieces.len() * PIECE_BYTES) as u64 > cache.limit() / AHEAD_SHARE_OF_CACHE {
            return Ok(());
        }
        self.fill(&entry, extent, &pieces).map(drop)
    }

    /// Spares the writer of a blob from fetching it back.
    pub(in crate::store) fn keep(&self, key: &str, bytes: Bytes) {
        if let Some(entry) = self.entry(Extent { key, offset: 0, length: bytes.len() }) {
            entry.write(&[(0, bytes)]);
        }
    }

    fn fill(&self, entry: &Entry<'_>, extent: Extent<'_>, pieces: &[usize]) -> Result<Option<Vec<(usize, Bytes)>>> {
        Ok(self.request(extent, &spans(pieces, extent.length))?.inspect(|parts| entry.write(parts)))
    }

    fn request(&self, extent: Extent<'_>, spans: &[Range<usize>]) -> Result<Option<Vec<(usize, Bytes)>>> {
        let mut parts = Vec::new();
        for span in spans {
            let starts = span.clone().step_by(MAX_REQUEST_BYTES);
            parts.extend(starts.map(|start| start..span.end.min(start + MAX_REQUEST_BYTES)));
        }
        let in_file = |part: &Range<usize>| extent.offset + part.start as u64..extent.offset + part.end as u64;
        let fetched = self.requests.read(extent.key, &Vec::from_iter(parts.iter().map(in_file)))?;
        Ok(fetched.map(|fetched| parts.iter().map(|part| part.start).zip(fetched).collect()))
    }
}
