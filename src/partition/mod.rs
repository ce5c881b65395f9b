//! One micro-partition: writing it, reading it, its statistics, and sets of its rows.
//!
//! A partition is a Parquet file that never changes. Its rows are read and cached in blocks, which are
//! as long as its pages, so that skipping a block skips a page of each column.

mod cache;
mod chunk;
mod dictionary;
mod encode;
mod encoding_choice;
mod file;
mod narrow;
mod packing;
mod page_writer;
mod pages;
mod parquet_stats;
mod paths;
mod placement;
mod positions;
mod row_set;
mod search_index;
mod search_terms;
mod stats;
mod stats_column;
mod verify;
mod writer;

use serde::{Deserialize, Serialize};

pub(crate) use cache::PartitionCache;
pub(crate) use chunk::Chunk;
pub(crate) use file::PartitionFile;
pub(crate) use narrow::{Narrow, Offsets, with_offsets};
pub(crate) use paths::PathMap;
pub(crate) use placement::Placement;
pub(crate) use positions::{Positions, Selection};
pub(crate) use row_set::RowSet;
pub(crate) use search_index::{IndexBuilder, SearchIndex};
pub(crate) use search_terms::{GRAM_BYTES, for_each_term};
pub(crate) use stats::ColumnStats;
pub(crate) use stats_column::StatsColumn;
pub(crate) use writer::{Layout, PartitionWriter};

use crate::types::{Column, PartitionId};

/// All that a version knows of a partition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Partition {
    pub id: PartitionId,
    pub rows: u32,
    pub bytes: u64,
    /// One entry for each column that the partition stores.
    pub columns: Vec<ColumnStats>,
    /// The statistics of its shredded paths.
    pub paths: PathMap,
    /// Set by reclustering and compaction.
    pub placement: Option<Placement>,
}

impl Partition {
    pub fn stats(&self, column: &Column) -> ColumnStats {
        if let Some(derivation) = &column.derivation {
            return self.paths.stats(derivation);
        }
        let stored = self.columns.iter().find(|stats| stats.column == column.id);
        stored.cloned().unwrap_or_else(|| ColumnStats::absent(column, self.id, 0..self.rows))
    }
}
