//! A note, beside the catalog, of how many transactions it must hold.
//!
//! SQLite takes a damaged or missing write-ahead log for one that a crash cut short, and drops the commits in it
//! without a word. The note is written after a commit is durable and is never synced, so it can lag but never lead:
//! a catalog that is behind it has lost commits. A note that is missing or spoilt says nothing.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::CATALOG_FILE;
use crate::error::{Error, ErrorKind};
use crate::store::{Disk, FileOperation};

const RECEIPT_FILE: &str = "firndb.acknowledged";

pub(super) struct Receipt {
    disk: Disk,
    file: Mutex<Option<File>>,
    is_withheld: AtomicBool,
}

impl Receipt {
    pub fn new(disk: &Disk) -> Self {
        Self { disk: disk.clone(), file: Mutex::default(), is_withheld: false.into() }
    }

    /// While a catalog is being made, a second file would tell others that it had been lost.
    pub fn withheld<T>(&self, work: impl FnOnce() -> T) -> T {
        self.is_withheld.store(true, Ordering::Relaxed);
        let outcome = work();
        self.is_withheld.store(false, Ordering::Relaxed);
        outcome
    }

    /// A failure only makes the note lag, and must not fail a commit that has taken effect.
    pub fn write(&self, transactions: i64) {
        if self.is_withheld.load(Ordering::Relaxed) {
            return;
        }
        let mut file = self.file.lock();
        if file.is_none() {
            *file = self.disk.create_unsynced(RECEIPT_FILE, File::options().write(true).create(true)).ok();
        }
        if let Some(file) = &*file {
            let record = [transactions, !transactions].map(i64::to_le_bytes);
            _ = self.disk.perform(FileOperation::Write, RECEIPT_FILE, |_| file.write_all_at(record.as_flattened(), 0));
        }
    }

    pub fn read(&self) -> Option<i64> {
        let mut record = [[0; 8]; 2];
        let read = |path: &_| File::open(path)?.read_exact_at(record.as_flattened_mut(), 0);
        self.disk.perform(FileOperation::Read, RECEIPT_FILE, read).ok()?;
        let [transactions, complement] = record.map(i64::from_le_bytes);
        (transactions == !complement).then_some(transactions)
    }
}

pub(super) fn lost_commits() -> Error {
    Error::new(
        ErrorKind::Corrupt,
        format!(
            "the catalog {CATALOG_FILE} has lost commits, because {CATALOG_FILE}-wal is damaged or missing or the \
             catalog is an older copy; restore the database from a copy, or delete {RECEIPT_FILE} to go on without \
             them and then run a check"
        ),
    )
}
