//! Reading: a version's rows, or the changes between two, through one scan.

mod changes;
mod gather;
mod identity;
mod netting;
mod plan;
#[cfg(feature = "workers")]
mod portion;
mod scan;
mod search;
mod snapshot;
mod task;
mod work;

use std::sync::Arc;

pub use changes::{ChangeKind, Changes};
pub(super) use identity::{Identified, ids_of};
pub(super) use netting::{Net, Step};
pub(crate) use plan::{Rows, ScanPlan};
#[cfg(feature = "workers")]
pub(crate) use portion::{Piece, Portion};
pub use scan::{Batches, Scan};
pub(super) use search::OpenIndexes;
pub(crate) use snapshot::ColumnFacts;
pub use snapshot::Snapshot;
pub(crate) use task::{Absorber, Demand, Task};
pub(crate) use work::ScanWork;

use super::Engine;
use crate::Monitor;
use crate::catalog::{Lineage, Pin, Staging};
use crate::error::Error;
use crate::types::Column;

/// What any read of a table's partitions needs.
#[derive(Clone)]
pub(crate) struct Source {
    pub engine: Arc<Engine>,
    pub table: Arc<Lineage>,
    /// Today's columns. Old rows are projected onto them by id.
    pub columns: Arc<[Column]>,
    pub monitor: Monitor,
    /// False for scans of partitions that are about to be replaced.
    pub fills_cache: bool,
    pub pin: Arc<Pin>,
    /// Keeps a transaction's own partitions readable after it rolls back.
    #[allow(dead_code, reason = "held for its effect")]
    pub own_writes: Option<Arc<Staging>>,
}

impl Source {
    pub fn blame(&self, error: Error) -> Error {
        // Files are missing, and nothing is damaged, if a vacuum has passed a pin that was lost.
        let lost = self.pin.check().err().filter(|_| error.kind() == crate::ErrorKind::Corrupt);
        blame(lost.unwrap_or(error), &self.table)
    }
}

/// Adds the table's name to a failure to read its files.
fn blame(error: Error, table: &Lineage) -> Error {
    if error.kind() == crate::ErrorKind::Cancelled { error } else { error.within(table) }
}
