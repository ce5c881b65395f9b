//! Counts what work reads and writes, and carries a request to cancel it.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use crate::error::{Error, ErrorKind, Result};

/// What some work has read and written so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The partitions of all table versions read, before pruning.
    pub partitions_total: u64,
    /// The distinct partitions from which any column data was read, cached or not.
    pub partitions_scanned: u64,
    /// The partitions written.
    pub partitions_written: u64,
    /// The stored size of the column data read, cached or not.
    pub bytes_scanned: u64,
    /// The stored size of the partitions written.
    pub bytes_written: u64,
    /// The rows that scans of tables and files expect to visit, after pruning.
    pub rows_planned: u64,
    /// How many of those they have visited. With `rows_planned`, a measure of progress.
    pub rows_visited: u64,
}

/// Watches and cancels work from any thread. Clones watch the same work.
#[derive(Clone, Debug, Default)]
pub struct Monitor(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    cancelled: AtomicBool,
    counts: Mutex<Counts>,
}

#[derive(Debug, Default)]
struct Counts {
    stats: Stats,
    scanned: HashSet<u64>,
}

impl Monitor {
    /// The figures so far.
    pub fn stats(&self) -> Stats {
        self.0.counts.lock().stats
    }

    /// Makes the work fail soon with [`ErrorKind::Cancelled`], changing nothing.
    pub fn cancel(&self) {
        self.0.cancelled.store(true, Ordering::Relaxed);
    }

    /// Forgets the figures and any request to cancel.
    pub fn reset(&self) {
        *self.0.counts.lock() = Counts::default();
        self.0.cancelled.store(false, Ordering::Relaxed);
    }

    pub(crate) fn check_cancelled(&self) -> Result<()> {
        if self.0.cancelled.load(Ordering::Relaxed) {
            return Err(Error::new(ErrorKind::Cancelled, "the statement was cancelled and changed nothing"));
        }
        Ok(())
    }

    pub(crate) fn record(&self, update: impl FnOnce(&mut Stats)) {
        update(&mut self.0.counts.lock().stats);
    }

    pub(crate) fn record_read(&self, partition_id: u64, bytes: u64) {
        let mut counts = self.0.counts.lock();
        counts.stats.partitions_scanned += u64::from(counts.scanned.insert(partition_id));
        counts.stats.bytes_scanned += bytes;
    }
}
