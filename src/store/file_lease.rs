//! A lease on one machine: a locked file, which the system unlocks when its process dies, with no timeout.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::FileExt;

use super::{Disk, FileOperation, LeaseId};
use crate::error::Result;

fn key(id: LeaseId) -> String {
    format!("{}/{id}", FileLease::DIRECTORY)
}

pub(crate) struct FileLease {
    pub id: LeaseId,
    file: File,
    pub disk: Disk,
    process: u32,
}

impl FileLease {
    pub const DIRECTORY: &str = "leases";

    pub fn acquire(disk: &Disk) -> Result<Self> {
        loop {
            let id = LeaseId::random();
            let locked = disk.perform(FileOperation::Write, &key(id), |path| {
                let file = File::create_new(path)?;
                file.lock()?;
                Ok(path.try_exists()?.then_some(file))
            })?;
            if let Some(file) = locked {
                return Ok(Self { id, file, disk: disk.clone(), process: std::process::id() });
            }
        }
    }

    pub fn is_alive(disk: &Disk, id: LeaseId) -> Result<bool> {
        Ok(Self::open_if_alive(disk, id)?.is_some())
    }

    pub fn count_alive(disk: &Disk) -> Result<usize> {
        let names = disk.list(Self::DIRECTORY)?;
        names.iter().filter_map(|name| LeaseId::parse(name)).map(|id| Self::is_alive(disk, id).map(usize::from)).sum()
    }

    fn open_if_alive(disk: &Disk, id: LeaseId) -> Result<Option<File>> {
        disk.perform(FileOperation::Read, &key(id), |path| {
            let file = match File::open(path) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
                opened => opened?,
            };
            match file.try_lock_shared() {
                Err(TryLockError::WouldBlock) => Ok(Some(file)),
                Err(TryLockError::Error(cause)) => Err(cause),
                Ok(()) => {
                    // Unlinking under the lock tells a creator that has not locked yet to start again.
                    let _ = std::fs::remove_file(path);
                    Ok(None)
                }
            }
        })
    }

    /// False in a forked child, which must leave its parent's lease alone.
    fn is_ours(&self) -> bool {
        self.process == std::process::id()
    }

    /// Shows a number to other processes, without a sync: it matters only while this process lives.
    pub fn post(&self, number: u64) -> Result<()> {
        if !self.is_ours() {
            return Ok(());
        }
        let record = [number.to_le_bytes(), (!number).to_le_bytes()].concat();
        self.disk.perform(FileOperation::Write, &key(self.id), |_| self.file.write_all_at(&record, 0))
    }

    /// The least number that a living lease has posted. One caught half written counts as zero.
    pub fn least_posted(disk: &Disk) -> Result<Option<u64>> {
        let mut posted = Vec::new();
        for id in disk.list(Self::DIRECTORY)?.iter().filter_map(|name| LeaseId::parse(name)) {
            let Some(file) = Self::open_if_alive(disk, id)? else { continue };
            let mut record = [[0; 8]; 2];
            if disk.perform(FileOperation::Read, &key(id), |_| file.read_at(record.as_flattened_mut(), 0))? > 0 {
                let [number, complement] = record.map(u64::from_le_bytes);
                posted.push(if number == !complement { number } else { 0 });
            }
        }
        Ok(posted.into_iter().min())
    }
}

impl Drop for FileLease {
    fn drop(&mut self) {
        // If removal fails, closing the file still ends the lease.
        if self.is_ours() {
            let _ = self.disk.remove(&key(self.id));
        }
    }
}
