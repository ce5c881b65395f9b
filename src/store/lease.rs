//! Proof of life across processes.
//!
//! A lease is a locked file. The system unlocks it when its process dies, so whatever is held under a lease
//! (table locks, pinned versions, uncommitted files, temporary tables) ends with its holder, with no timeout.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::FileExt;

use serde::{Deserialize, Serialize};

use super::{Disk, FileOperation};
use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct LeaseId(pub i64);

impl LeaseId {
    pub fn random() -> Self {
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        Self((high.rotate_left(32) ^ low) as i64)
    }

    pub fn parse(text: &str) -> Option<Self> {
        u64::from_str_radix(text, 16).ok().filter(|_| text.len() == 16).map(|id| Self(id as i64))
    }

    fn key(self) -> String {
        format!("{}/{self}", Lease::DIRECTORY)
    }

    /// Once false, false for ever.
    pub fn is_alive(self, disk: &Disk) -> Result<bool> {
        Ok(self.open_if_alive(disk)?.is_some())
    }

    fn open_if_alive(self, disk: &Disk) -> Result<Option<File>> {
        disk.perform(FileOperation::Read, &self.key(), |path| {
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
}

impl std::fmt::Display for LeaseId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

pub(crate) struct Lease {
    id: LeaseId,
    file: File,
    disk: Disk,
    process: u32,
}

impl Lease {
    pub const DIRECTORY: &str = "leases";

    pub fn acquire(disk: &Disk) -> Result<Self> {
        loop {
            let id = LeaseId::random();
            let locked = disk.perform(FileOperation::Write, &id.key(), |path| {
                let file = File::create_new(path)?;
                file.lock()?;
                Ok(path.try_exists()?.then_some(file))
            })?;
            if let Some(file) = locked {
                return Ok(Self { id, file, disk: disk.clone(), process: std::process::id() });
            }
        }
    }

    pub fn id(&self) -> LeaseId {
        self.id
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
        self.disk.perform(FileOperation::Write, &self.id.key(), |_| self.file.write_all_at(&record, 0))
    }

    /// The least number that a living lease has posted. One caught half written counts as zero.
    pub fn least_posted(disk: &Disk) -> Result<Option<u64>> {
        let mut posted = Vec::new();
        for id in disk.list(Self::DIRECTORY)?.iter().filter_map(|name| LeaseId::parse(name)) {
            let Some(file) = id.open_if_alive(disk)? else { continue };
            let mut record = [[0; 8]; 2];
            if disk.perform(FileOperation::Read, &id.key(), |_| file.read_at(record.as_flattened_mut(), 0))? > 0 {
                let [number, complement] = record.map(u64::from_le_bytes);
                posted.push(if number == !complement { number } else { 0 });
            }
        }
        Ok(posted.into_iter().min())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // If removal fails, closing the file still ends the lease.
        if self.is_ours() {
            let _ = self.disk.remove(&self.id.key());
        }
    }
}
