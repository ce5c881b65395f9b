//! The entries of a table's log.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::state::Recent;
use super::{Live, ObjectId, Reclustering, State, StatementId, Version};
use crate::partition::{Partition, Positions, RowSet};
use crate::types::PartitionId;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Entry {
    /// What one statement did to the rows.
    Change(Edit, Summary),
    /// The same rows in other partitions. Streams skip it.
    Rewrite(Edit),
    /// The whole state, so that a reader need look no further back.
    Checkpoint(Arc<State>),
    /// The start of a clone, branch or tag.
    Fork { log: ObjectId, version: Version, summary: Summary },
    /// How far a producer has got. `None` forgets the channel.
    Offset { channel: String, position: Option<String> },
}

/// A statement, as a table's history lists it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub statement: StatementId,
    pub operation: String,
    pub inserted: u64,
    pub updated: u64,
    pub deleted: u64,
}

impl Summary {
    pub fn new(statement: StatementId, operation: impl Into<String>) -> Self {
        Self { statement, operation: operation.into(), inserted: 0, updated: 0, deleted: 0 }
    }
}

/// Applied in the order removed, deleted, added. It lists the exact rows that go, so that changes can be read
/// from edits alone, at a cost that does not depend on the table's size.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Edit {
    pub removed: Vec<Removed>,
    /// Rows that were live until now, in partitions that stay.
    pub deleted: Vec<(PartitionId, Positions)>,
    pub added: Vec<Recent>,
    pub reclustering: Option<Reclustering>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Removed {
    pub id: PartitionId,
    pub bytes: u64,
    pub live_rows: Positions,
}

impl Edit {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && !self.replaces_rows()
    }

    /// Whether it depends on what the table held. If not, it can go on top of any version.
    pub fn replaces_rows(&self) -> bool {
        !self.removed.is_empty() || !self.deleted.is_empty()
    }

    pub fn add(&mut self, partition: impl Into<Arc<Partition>>, deleted: Option<Positions>) {
        self.added.push(Recent { partition: partition.into(), deleted });
    }

    pub fn remove(&mut self, partition: &Live) {
        self.removed.push(Removed { id: partition.id, bytes: partition.bytes, live_rows: partition.live_positions() });
    }

    /// Deletes live rows. A partition left with none is removed.
    pub fn delete(&mut self, partition: &Live, rows: Positions) {
        if rows.len() == partition.live_rows() {
            self.remove(partition);
        } else if !rows.is_empty() {
            self.deleted.push((partition.id, rows));
        }
    }

    /// Makes exactly `wanted` the live rows of a partition, which the table has now as `current`.
    pub fn set_rows(&mut self, current: Option<&Live>, partition: &Live, wanted: &Positions) {
        if let Some(current) = current {
            let live = current.live_positions();
            if wanted.is_subset(&live) {
                return self.delete(current, (&*live - &**wanted).into());
            }
            self.remove(current);
        }
        let deleted = Positions::all_except(partition.rows, Some(wanted));
        self.add(partition.partition(), Some(deleted).filter(|deleted| !deleted.is_empty()));
    }

    /// The edit that turns one set of partitions into another.
    pub fn between(from: &[Live], to: &[Live]) -> Self {
        let mut leaving: BTreeMap<PartitionId, &Live> =
            from.iter().map(|partition| (partition.id, partition)).collect();
        let mut edit = Self::default();
        for partition in to {
            let current = leaving.remove(&partition.id);
            if current.is_none_or(|current| current.deleted != partition.deleted) {
                edit.set_rows(current, partition, &partition.live_positions());
            }
        }
        leaving.values().for_each(|partition| edit.remove(partition));
        edit
    }

    /// The rows that go and those that come, without those of a partition that is removed and added again.
    pub fn row_changes(&self) -> (RowSet, RowSet) {
        let lost: RowSet = self.lost_rows().map(|(id, rows)| (id, rows.clone())).collect();
        let gained: RowSet =
            self.added.iter().map(|added| (added.partition.id, Live::from(added).live_positions())).collect();
        (lost.without(&gained), gained.without(&lost))
    }

    pub fn lost_rows(&self) -> impl Iterator<Item = (PartitionId, &Positions)> {
        let removed = self.removed.iter().map(|removed| (removed.id, &removed.live_rows));
        removed.chain(self.deleted.iter().map(|(id, rows)| (*id, rows)))
    }

    pub fn lost_row_count(&self) -> u64 {
        self.lost_rows().map(|(_, rows)| rows.len()).sum()
    }

    pub fn gained_row_count(&self) -> u64 {
        self.added.iter().map(|added| Live::from(added).live_rows()).sum()
    }
}
