//! Results of queries, in files that all processes share.
//!
//! Nothing here is synced: a file that a crash has spoilt fails its checksum, and counts as missing. A file's
//! modification time is when it was last used, by the database's clock.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;

use super::{Clock, Disk, FileOperation, LeaseId, MICROS_PER_DAY};
use crate::error::Result;

const DIRECTORY: &str = "results";
const MAX_TOTAL_BYTES: u64 = 512 << 20;
/// Each file counts as at least this, which bounds their number too.
const MIN_WEIGHT_BYTES: u64 = 128 << 10;
/// How much is written between two sweeps, on average.
const SWEEP_INTERVAL_BYTES: u64 = 16 << 20;
const MAX_AGE_MICROS: i64 = 31 * MICROS_PER_DAY;

#[derive(Clone)]
pub(crate) struct ResultFiles {
    disk: Disk,
    clock: Arc<dyn Clock>,
}

fn system_time(micros: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_micros(micros.max(0) as u64)
}

/// Begins with the name, so that the right bytes of the wrong result fail too.
fn checksum_of(name: &str) -> crc32fast::Hasher {
    crc32fast::Hasher::new_with_initial(crc32fast::hash(name.as_bytes()))
}

impl ResultFiles {
    /// How long a result lasts unused.
    pub const LIFE_MICROS: i64 = MICROS_PER_DAY;

    pub fn new(disk: &Disk, clock: &Arc<dyn Clock>) -> Self {
        Self { disk: disk.clone(), clock: clock.clone() }
    }

    /// A result that is whole and has not expired. Its life starts again.
    pub fn open(&self, name: &str) -> Option<Bytes> {
        let (key, now) = (format!("{DIRECTORY}/{name}"), self.clock.now_micros());
        let file = self.disk.perform(FileOperation::Read, &key, |path| File::open(path)).ok()?;
        if file.metadata().and_then(|metadata| metadata.modified()).ok()? <= system_time(now - Self::LIFE_MICROS) {
            return None;
        }
        let mut bytes = Vec::new();
        self.disk.perform(FileOperation::Read, &key, |_| (&file).read_to_end(&mut bytes)).ok()?;
        let bytes = Bytes::from(bytes);
        let (checked, expected) = bytes.split_last_chunk()?;
        let (result, written_at) = checked.split_last_chunk()?;
        let mut checksum = checksum_of(name);
        checksum.update(checked);
        if checksum.finalize().to_le_bytes() != *expected || i64::from_le_bytes(*written_at) <= now - MAX_AGE_MICROS {
            return None;
        }
        // If this fails, the result merely expires sooner.
        _ = self.disk.perform(FileOperation::Write, &key, |_| file.set_modified(system_time(now)));
        Some(bytes.slice_ref(result))
    }

    pub fn create(&self, name: &str) -> Result<NewResult> {
        let draft = format!("{DIRECTORY}/{}.draft", LeaseId::random());
        let file = self.disk.create_unsynced(&draft, File::options().write(true).create_new(true))?;
        Ok(NewResult { files: self.clone(), name: name.to_owned(), draft, file, checksum: checksum_of(name), bytes: 0 })
    }

    pub fn clear(&self) -> Result<()> {
        self.disk
            .list_if_present(DIRECTORY)?
            .iter()
            .try_for_each(|name| self.disk.remove(&format!("{DIRECTORY}/{name}")))
    }

    /// Deletes the results that have expired, and the least recently used of those beyond the bound.
    pub fn sweep(&self) -> Result<()> {
        let describe = |name: String| {
            let key = format!("{DIRECTORY}/{name}");
            let metadata = self.disk.perform(FileOperation::Read, &key, |path| fs::metadata(path)).ok()?;
            Some((metadata.modified().ok()?, metadata.len(), key))
        };
        let mut files: Vec<_> = self.disk.list_if_present(DIRECTORY)?.into_iter().filter_map(describe).collect();
        files.sort_unstable();
        let (expiry, mut total) = (system_time(self.clock.now_micros() - Self::LIFE_MICROS), 0);
        for (used_at, bytes, key) in files.into_iter().rev() {
            total += bytes.max(MIN_WEIGHT_BYTES);
            if used_at <= expiry || total > MAX_TOTAL_BYTES {
                self.disk.remove(&key)?;
            }
        }
        Ok(())
    }
}

/// A result being written. Unless it is published, it leaves nothing behind.
pub(crate) struct NewResult {
    files: ResultFiles,
    name: String,
    draft: String,
    file: File,
    checksum: crc32fast::Hasher,
    bytes: u64,
}

impl NewResult {
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.checksum.update(bytes);
        self.bytes += bytes.len() as u64;
        self.files.disk.perform(FileOperation::Write, &self.draft, |_| self.file.write_all(bytes))
    }

    pub fn written_bytes(&self) -> u64 {
        self.bytes
    }

    pub fn publish(mut self) -> Result<()> {
        let now = self.files.clock.now_micros();
        self.checksum.update(&now.to_le_bytes());
        let checksum = self.checksum.clone().finalize();
        self.files.disk.perform(FileOperation::Write, &self.draft, |path| {
            (&self.file).write_all(&[&now.to_le_bytes()[..], &checksum.to_le_bytes()].concat())?;
            self.file.set_modified(system_time(now))?;
            fs::rename(path, path.with_file_name(&self.name))
        })?;
        self.draft.clear();
        // Drawing lots needs no shared count, so it also works when each process writes one result and exits.
        let is_due = u64::from(checksum) % SWEEP_INTERVAL_BYTES < self.bytes.max(MIN_WEIGHT_BYTES);
        if is_due { self.files.sweep() } else { Ok(()) }
    }
}

impl Drop for NewResult {
    fn drop(&mut self) {
        if !self.draft.is_empty() {
            _ = self.files.disk.remove(&self.draft);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::SystemClock;

    #[test]
    fn writing_results_keeps_their_number_bounded() -> Result<()> {
        let directory = tempfile::tempdir().unwrap();
        let files = ResultFiles::new(&Disk::new(directory.path(), None)?, &(Arc::new(SystemClock) as _));
        let most = MAX_TOTAL_BYTES / MIN_WEIGHT_BYTES;
        (0..2 * most).try_for_each(|name| files.create(&name.to_string())?.publish())?;
        assert!((files.disk.list(DIRECTORY)?.len() as u64) < 2 * most);
        assert!(files.open("0").is_none() && files.open(&(2 * most - 1).to_string()).is_some());
        Ok(())
    }
}
