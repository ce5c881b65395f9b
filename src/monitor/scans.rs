//! Accounts for every partition of a scan: it was read, or one technique spared it.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

/// What one scan of a table read, and how many partitions each technique spared it.
///
/// Once the scan has ended, `partitions_scanned` and the `skipped_by` figures add up to `partitions_total`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ScanStats {
    /// The table's full name.
    pub table: String,
    /// The partitions before pruning.
    pub partitions_total: u64,
    /// The partitions from which any column data was read.
    pub partitions_scanned: u64,
    /// The stored size of the column data read.
    pub bytes_scanned: u64,
    /// Their statistics ruled out the filter.
    pub skipped_by_filter: u64,
    /// Their search index ruled out the filter.
    pub skipped_by_search: u64,
    /// They could hold no key of the other side of a join.
    pub skipped_by_join: u64,
    /// They could hold no row of an `ORDER BY … LIMIT`.
    pub skipped_by_top_k: u64,
    /// The query had enough rows without them.
    pub skipped_by_limit: u64,
    /// Their row counts or statistics gave the answer.
    pub skipped_by_metadata: u64,
    /// The blocks of the row groups that were opened.
    pub blocks_total: u64,
    /// How many of those were ruled out unread.
    pub blocks_skipped: u64,
}

/// Why a partition was not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Technique {
    Filter,
    Search,
    Join,
    TopK,
    Limit,
    Metadata,
}

#[derive(Debug)]
pub(super) struct ScanRecord {
    pub stats: ScanStats,
    pub scanned: HashSet<u64>,
    /// A partition is skipped a part at a time, and counts only if no part of it is read.
    pub skipped: HashMap<u64, Technique>,
    /// What spared the partitions that the scan never came to.
    pub rest: Technique,
}

impl ScanRecord {
    pub fn new(table: String, partitions_total: u64, partitions_kept: u64) -> Self {
        let skipped_by_filter = partitions_total.saturating_sub(partitions_kept);
        let stats = ScanStats { table, partitions_total, skipped_by_filter, ..ScanStats::default() };
        Self { stats, scanned: HashSet::new(), skipped: HashMap::new(), rest: Technique::Metadata }
    }

    pub fn stats(&self) -> ScanStats {
        let mut stats = ScanStats { partitions_scanned: self.scanned.len() as u64, ..self.stats.clone() };
        let mut rest = stats.partitions_total.saturating_sub(stats.skipped_by_filter + stats.partitions_scanned);
        for (_, technique) in self.skipped.iter().filter(|(partition, _)| !self.scanned.contains(partition)) {
            *stats.skipped_by(*technique) += 1;
            rest = rest.saturating_sub(1);
        }
        *stats.skipped_by(self.rest) += rest;
        stats
    }
}

impl ScanStats {
    fn skipped_by(&mut self, technique: Technique) -> &mut u64 {
        match technique {
            Technique::Filter => &mut self.skipped_by_filter,
            Technique::Search => &mut self.skipped_by_search,
            Technique::Join => &mut self.skipped_by_join,
            Technique::TopK => &mut self.skipped_by_top_k,
            Technique::Limit => &mut self.skipped_by_limit,
            Technique::Metadata => &mut self.skipped_by_metadata,
        }
    }
}
