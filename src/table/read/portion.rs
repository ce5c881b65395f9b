//! Some partitions of a scan, as plain data from which a process without the catalog can read them.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

use super::{ScanWork, Source, Task};
use crate::catalog::Lineage;
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use crate::partition::{Partition, Selection};
use crate::prune::{Candidate, Filter};
use crate::store::Blob;
use crate::table::outpost::{Located, Outpost};
use crate::types::{Column, PartitionId, arrow_schema};
use crate::version::{Live, Recent};

#[derive(Serialize, Deserialize)]
pub(crate) struct Portion {
    storage: String,
    identity: i64,
    block_rows: u32,
    table: Arc<Lineage>,
    columns: Vec<Column>,
    fills_cache: bool,
    pub pieces: Vec<Piece>,
}

/// The tasks of one partition, which share its deletion vector.
#[derive(Serialize, Deserialize)]
pub(crate) struct Piece {
    blob: Blob,
    selection: Selection,
    matches_entirely: bool,
    positions: Vec<Range<u32>>,
    /// Only for a scan that goes on pruning while it runs.
    statistics: Option<Arc<Partition>>,
}

impl Piece {
    /// `tasks` are those of one partition of a version, and at least one.
    pub fn new(blob: Blob, tasks: &[Task], is_narrowed: bool, statistics: Option<Arc<Partition>>) -> Self {
        Self {
            blob,
            selection: tasks[0].selection.clone(),
            matches_entirely: tasks[0].matches_entirely && !is_narrowed,
            positions: tasks.iter().map(|task| task.positions.clone()).collect(),
            statistics,
        }
    }

    fn tasks(&self) -> impl Iterator<Item = Task> {
        self.positions.iter().map(|positions| Task {
            partition: PartitionId(self.blob.id),
            positions: positions.clone(),
            selection: self.selection.clone(),
            matches_entirely: self.matches_entirely,
            change: None,
        })
    }

    fn candidate(&self) -> Option<Candidate> {
        let partition = Live::from(&Recent { partition: self.statistics.clone()?, deleted: None });
        Some(Candidate { partition, matches_entirely: self.matches_entirely })
    }
}

impl Portion {
    /// Of no partitions yet.
    pub fn new(source: &Source, columns: &[Column]) -> Self {
        Self {
            storage: source.engine.catalog.storage.address(),
            identity: source.engine.catalog.identity,
            block_rows: source.engine.partitions.block_rows,
            table: source.table.clone(),
            columns: columns.to_vec(),
            fills_cache: source.fills_cache,
            pieces: Vec::new(),
        }
    }

    /// The checksums count too: a database that is put back from a backup gives its ids to other partitions.
    fn fingerprint(&self, blob: &Blob) -> Result<(PartitionId, u64)> {
        let facts = postcard::to_stdvec(&(&self.storage, self.identity, self.block_rows, blob));
        Ok((PartitionId(blob.id), XxHash64::oneshot(0, &facts.map_err(Error::internal)?)))
    }

    /// The scan counts on a monitor of its own.
    pub fn open(self, outpost: &Outpost, filter: Filter) -> Result<ScanWork> {
        let fingerprints = self.pieces.iter().map(|piece| self.fingerprint(&piece.blob)).collect::<Result<_>>()?;
        let tasks = self.pieces.iter().flat_map(Piece::tasks).collect();
        let candidates = self.pieces.iter().filter_map(Piece::candidate).collect();
        let blobs = self.pieces.into_iter().map(|piece| (piece.blob.id, piece.blob)).collect();
        let located = Arc::new(Located { storage: outpost.storage(&self.storage)?, blobs });
        Ok(ScanWork {
            partitions: outpost.partitions.serving(located, self.block_rows, fingerprints),
            monitor: Monitor::default().begin_scan(self.table.full_name(), 0, 0),
            table: self.table,
            fills_cache: self.fills_cache,
            source: None,
            filter,
            tasks,
            candidates,
            schema: arrow_schema(&self.columns),
            columns: self.columns,
            prunes: true,
        })
    }
}
