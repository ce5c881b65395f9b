//! Counts what work reads and writes, and carries a request to cancel it.

#[cfg(feature = "workers")]
mod report;
mod scans;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

#[cfg(feature = "workers")]
pub(crate) use self::report::ScanReport;
use self::scans::ScanRecord;
pub use self::scans::ScanStats;
pub(crate) use self::scans::Technique;
use crate::error::{Error, ErrorKind, Result};

/// The target of events that say why a statement stands still.
pub(crate) const WAITING: &str = "firndb::waiting";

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
    /// Whether the rows came from the result cache, so that no table was read.
    pub result_cached: bool,
}

/// Watches and cancels work from any thread. Clones watch the same work.
#[derive(Clone, Debug, Default)]
pub struct Monitor {
    shared: Arc<Shared>,
    /// The scan to which this handle also charges what it is told.
    scan: Option<Arc<Mutex<ScanRecord>>>,
}

/// A monitor that is never reset keeps figures for this many scans.
const MAX_SCANS_KEPT: usize = 1000;

#[derive(Debug, Default)]
struct Shared {
    cancelled: Arc<AtomicBool>,
    counts: Mutex<Counts>,
}

#[derive(Debug, Default)]
struct Counts {
    stats: Stats,
    scanned: HashSet<u64>,
    scans: Vec<Arc<Mutex<ScanRecord>>>,
}

impl Monitor {
    /// The figures so far.
    pub fn stats(&self) -> Stats {
        self.shared.counts.lock().stats
    }

    /// The figures of each scan of a table, up to the first thousand, in the order in which they were planned.
    pub fn scans(&self) -> Vec<ScanStats> {
        self.shared.counts.lock().scans.iter().map(|scan| scan.lock().stats()).collect()
    }

    /// Makes the work fail soon with [`ErrorKind::Cancelled`], changing nothing.
    pub fn cancel(&self) {
        self.shared.cancelled.store(true, Ordering::Relaxed);
    }

    /// Forgets the figures and any request to cancel.
    pub fn reset(&self) {
        self.forget_figures();
        self.shared.cancelled.store(false, Ordering::Relaxed);
    }

    /// A monitor that is cancelled with this one, but counts for itself.
    pub(crate) fn with_own_figures(&self) -> Self {
        Self { shared: Arc::new(Shared { cancelled: self.shared.cancelled.clone(), ..Shared::default() }), scan: None }
    }

    pub(crate) fn forget_figures(&self) {
        *self.shared.counts.lock() = Counts::default();
    }

    /// Counts `work` from zero, and then adds its figures to the earlier ones.
    pub(crate) fn counting_apart<T>(&self, work: impl FnOnce() -> T) -> T {
        let earlier = std::mem::take(&mut *self.shared.counts.lock());
        let outcome = work();
        let counts = &mut *self.shared.counts.lock();
        let Counts { stats: part, scans, scanned: _ } = std::mem::replace(counts, earlier);
        counts.scans.extend(scans.into_iter().take(MAX_SCANS_KEPT - counts.scans.len()));
        let whole = &mut counts.stats;
        whole.partitions_total += part.partitions_total;
        whole.partitions_scanned += part.partitions_scanned;
        whole.partitions_written += part.partitions_written;
        whole.bytes_scanned += part.bytes_scanned;
        whole.bytes_written += part.bytes_written;
        whole.rows_planned += part.rows_planned;
        whole.rows_visited += part.rows_visited;
        outcome
    }

    pub(crate) fn check_cancelled(&self) -> Result<()> {
        if self.shared.cancelled.load(Ordering::Relaxed) {
            return Err(Error::new(ErrorKind::Cancelled, "the statement was cancelled and changed nothing"));
        }
        Ok(())
    }

    pub(crate) fn record(&self, update: impl FnOnce(&mut Stats)) {
        update(&mut self.shared.counts.lock().stats);
    }

    pub(crate) fn has_read(&self, partition_id: u64) -> bool {
        self.shared.counts.lock().scanned.contains(&partition_id)
    }

    pub(crate) fn record_read(&self, partition_id: u64, bytes: u64) {
        let mut counts = self.shared.counts.lock();
        counts.stats.partitions_scanned += u64::from(counts.scanned.insert(partition_id));
        counts.stats.bytes_scanned += bytes;
        self.update_scan(|scan| {
            scan.scanned.insert(partition_id);
            scan.stats.bytes_scanned += bytes;
        });
    }

    /// A handle for one scan, whose filter has left `partitions_kept`.
    pub(crate) fn begin_scan(&self, table: String, partitions_total: u64, partitions_kept: u64) -> Self {
        let scan = Arc::new(Mutex::new(ScanRecord::new(table, partitions_total, partitions_kept)));
        let mut counts = self.shared.counts.lock();
        counts.stats.partitions_total += partitions_total;
        if counts.scans.len() < MAX_SCANS_KEPT {
            counts.scans.push(scan.clone());
        }
        Self { shared: self.shared.clone(), scan: Some(scan) }
    }

    /// Some or all of a partition was skipped. The first technique to say so gets the credit.
    pub(crate) fn record_skip(&self, partition_id: u64, technique: Technique) {
        self.update_scan(|scan| _ = scan.skipped.entry(partition_id).or_insert(technique));
    }

    /// Gives the technique the credit for the partitions that the scan never comes to.
    pub(crate) fn credit_rest_to(&self, technique: Technique) {
        self.update_scan(|scan| scan.rest = technique);
    }

    pub(crate) fn record_blocks(&self, total: usize, skipped: usize) {
        self.update_scan(|scan| {
            scan.stats.blocks_total += total as u64;
            scan.stats.blocks_skipped += skipped as u64;
        });
    }

    /// The figures of the scan that this handle was made for.
    pub(crate) fn scan_stats(&self) -> ScanStats {
        self.scan.as_ref().map(|scan| scan.lock().stats()).unwrap_or_default()
    }

    fn update_scan(&self, update: impl FnOnce(&mut ScanRecord)) {
        if let Some(scan) = &self.scan {
            update(&mut scan.lock());
        }
    }
}
