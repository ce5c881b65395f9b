//! What a worker tells the coordinator of its part in a scan.

use serde::{Deserialize, Serialize};

use super::{Monitor, Technique};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ScanReport {
    scanned: Vec<u64>,
    skipped: Vec<(u64, Technique)>,
    bytes_scanned: u64,
    rows_visited: u64,
    blocks_total: u64,
    blocks_skipped: u64,
}

impl Monitor {
    /// The monitor must watch nothing but the one scan.
    pub(crate) fn report(&self) -> ScanReport {
        let mut report = ScanReport { rows_visited: self.stats().rows_visited, ..ScanReport::default() };
        self.update_scan(|scan| {
            report.scanned.extend(&scan.scanned);
            report.skipped.extend(scan.skipped.iter().map(|(partition, technique)| (*partition, *technique)));
            report.bytes_scanned = scan.stats.bytes_scanned;
            (report.blocks_total, report.blocks_skipped) = (scan.stats.blocks_total, scan.stats.blocks_skipped);
        });
        report
    }

    pub(crate) fn add_report(&self, report: ScanReport) {
        let mut bytes = report.bytes_scanned;
        report.scanned.into_iter().for_each(|partition| self.record_read(partition, std::mem::take(&mut bytes)));
        report.skipped.into_iter().for_each(|(partition, technique)| self.record_skip(partition, technique));
        self.record_blocks(report.blocks_total as usize, report.blocks_skipped as usize);
        self.record(|stats| stats.rows_visited += report.rows_visited);
    }
}
