//! Copies of pieces of blobs on this machine's disk, within a bound that all of its processes share.
//!
//! A blob's copy is a sparse file: each piece at its own offset, and after the last a byte for each piece that says
//! whether it is there. Nothing is synced and nothing is trusted. The reader verifies what it gets, and any failure
//! here is only a miss. Readers take no lock, since all writers write the same bytes.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use twox_hash::XxHash64;

use crate::error::Result;
use crate::store::storage::read_run;
use crate::store::{Disk, FileOperation};

/// A request for less takes hardly less time.
pub(super) const PIECE_BYTES: usize = 256 << 10;
const DEFAULT_LIMIT_BYTES: u64 = 8 << 30;
/// What a write may take beyond its length: the marks, and the rest of a page.
const OVERHEAD_BYTES: u64 = 8 << 10;
/// Holds the bytes in use, or more. Writers lock it.
const LEDGER: &str = "cache/used";
const LOCK_ATTEMPTS: usize = 2000;
/// A copy's modification time is when it was last used, to within this.
const USE_PRECISION: Duration = Duration::from_secs(10);

pub(super) struct Cache {
    disk: Disk,
    limit: AtomicU64,
}

/// Where the copy of one blob is or would be.
pub(super) struct Entry<'a> {
    cache: &'a Cache,
    key: String,
    length: usize,
}

fn stem(url: &str) -> String {
    format!("{:016x}", XxHash64::oneshot(0, url.as_bytes()))
}

/// The numbers of the pieces that a range touches.
pub(super) fn pieces_of(range: &Range<usize>) -> Range<usize> {
    range.start / PIECE_BYTES..range.end.div_ceil(PIECE_BYTES)
}

impl Cache {
    pub const DIRECTORY: &str = "cache";

    pub fn new(local: &Disk) -> Self {
        Self { disk: local.clone(), limit: DEFAULT_LIMIT_BYTES.into() }
    }

    pub fn limit(&self) -> u64 {
        self.limit.load(Ordering::Relaxed)
    }

    pub fn set_limit(&self, bytes: u64) {
        self.limit.store(bytes, Ordering::Relaxed);
    }

    /// No URL is ever used for other bytes, so nothing goes stale.
    pub fn entry(&self, url: &str, offset: u64, length: usize) -> Entry<'_> {
        Entry { cache: self, key: format!("{}/{}-{offset}", Self::DIRECTORY, stem(url)), length }
    }

    /// Deletes the copies of what these files hold.
    pub fn forget(&self, urls: impl Iterator<Item = String>) {
        let stems: HashSet<String> = urls.map(|url| stem(&url)).collect();
        for name in self.disk.list_if_present(Self::DIRECTORY).unwrap_or_default() {
            if name.split_once('-').is_some_and(|(stem, _)| stems.contains(stem)) {
                _ = self.disk.remove(&format!("{}/{name}", Self::DIRECTORY));
            }
        }
    }

    /// Counts so many bytes as used, and returns the locked ledger. Until it is closed, nobody else writes.
    fn reserve(&self, bytes: u64) -> Result<File> {
        let ledger = self.disk.create_unsynced(LEDGER, File::options().read(true).write(true).create(true))?;
        self.disk.perform(FileOperation::Write, LEDGER, |_| lock_briefly(&ledger))?;
        let mut record = [[0; 8]; 2];
        _ = ledger.read_at(record.as_flattened_mut(), 0);
        let ([counted, complement], limit) = (record.map(u64::from_le_bytes), self.limit());
        let room = limit.saturating_sub(bytes);
        // Freeing more than is needed makes the sweeps rare.
        let used = if counted == !complement && counted <= room { counted } else { self.sweep(room - room / 8)? };
        let record = [used + bytes, !(used + bytes)].map(u64::to_le_bytes);
        self.disk.perform(FileOperation::Write, LEDGER, |_| ledger.write_all_at(record.as_flattened(), 0))?;
        Ok(ledger)
    }

    /// Keeps the copies that were used last, up to so many bytes. Returns their size.
    fn sweep(&self, kept_bytes: u64) -> Result<u64> {
        let describe = |name: String| {
            let key = format!("{}/{name}", Self::DIRECTORY);
            let metadata = self.disk.perform(FileOperation::Read, &key, |path| fs::metadata(path)).ok()?;
            (key != LEDGER && metadata.is_file()).then_some((metadata.modified().ok()?, metadata.blocks() * 512, key))
        };
        let mut copies: Vec<_> = self.disk.list(Self::DIRECTORY)?.into_iter().filter_map(describe).collect();
        copies.sort_unstable();
        let mut used: u64 = copies.iter().map(|(_, bytes, _)| bytes).sum();
        for (_, bytes, key) in copies {
            if used > kept_bytes {
                self.disk.remove(&key)?;
                used -= bytes;
            }
        }
        Ok(used)
    }
}

/// A process that is stopped while it writes must not stop the others.
fn lock_briefly(file: &File) -> io::Result<()> {
    for _ in 0..LOCK_ATTEMPTS {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
            outcome => return outcome.map_err(Into::into),
        }
    }
    Err(io::ErrorKind::TimedOut.into())
}

impl Entry<'_> {
    /// With its marks.
    fn open(&self) -> Option<(File, Vec<u8>)> {
        let mut marks = vec![0; self.length.div_ceil(PIECE_BYTES)];
        let file = self.cache.disk.perform(FileOperation::Read, &self.key, |path| File::open(path)).ok()?;
        file.read_at(&mut marks, self.length as u64).ok()?;
        let used_at = file.metadata().and_then(|metadata| metadata.modified()).ok()?;
        if !used_at.elapsed().is_ok_and(|idle| idle < USE_PRECISION) {
            _ = file.set_modified(SystemTime::now());
        }
        Some((file, marks))
    }

    /// Those of the runs that are here, each with its start.
    pub fn read(&self, runs: &[Range<usize>]) -> Vec<(usize, Bytes)> {
        let Some((file, marks)) = self.open() else { return Vec::new() };
        let present = runs.iter().filter(|run| !marks[pieces_of(run)].contains(&0));
        present.filter_map(|run| Some((run.start, read_run(&file, 0, run).ok()??))).collect()
    }

    pub fn retain_missing(&self, pieces: &mut Vec<usize>) {
        if let Some((_, marks)) = self.open() {
            pieces.retain(|piece| marks.get(*piece) == Some(&0));
        }
    }

    /// Takes runs of whole pieces, each with its start.
    pub fn write(&self, runs: &[(usize, Bytes)]) {
        let bytes: u64 = runs.iter().map(|(_, run)| run.len() as u64 + OVERHEAD_BYTES).sum();
        let write = || {
            let (disk, _ledger) = (&self.cache.disk, self.cache.reserve(bytes)?);
            let file = disk.create_unsynced(&self.key, File::options().write(true).create(true))?;
            disk.perform(FileOperation::Write, &self.key, |_| {
                runs.iter().try_for_each(|(start, run)| {
                    let pieces = pieces_of(&(*start..start + run.len()));
                    file.write_all_at(run, *start as u64)?;
                    file.write_all_at(&vec![1; pieces.len()], (self.length + pieces.start) as u64)
                })
            })
        };
        if bytes <= self.cache.limit()
            && let Err(error) = write()
        {
            tracing::debug!(%error, "the disk cache was not filled");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_pieces_that_were_written_are_found_and_the_longest_unused_give_way() -> Result<()> {
        let directory = tempfile::tempdir().unwrap();
        let cache = Cache::new(&Disk::new(directory.path(), None)?);
        cache.set_limit(4 * PIECE_BYTES as u64);
        let entries = ["a", "b", "c", "d"].map(|url| cache.entry(url, 0, 3 * PIECE_BYTES));
        let piece = [(PIECE_BYTES, Bytes::from(vec![7; PIECE_BYTES]))];
        let runs = [0..9, PIECE_BYTES..PIECE_BYTES + 2, 2 * PIECE_BYTES - 1..2 * PIECE_BYTES + 1];
        for (entry, age) in entries.iter().zip([300, 200, 100]) {
            entry.write(&piece);
            entry.open().unwrap().0.set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
        }
        assert_eq!(entries[0].read(&runs), [(PIECE_BYTES, Bytes::from_static(&[7, 7]))]);
        entries[3].write(&piece);
        assert_eq!(entries.each_ref().map(|entry| entry.read(&runs).len()), [1, 0, 1, 1]);
        Ok(())
    }
}
