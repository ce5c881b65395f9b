//! The partitions of one version: manifests from the last checkpoint, and what has happened since.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::manifest::ManifestSummary;
use super::{Edit, Entry, Grid, Manifest, Manifests, Stamp, Summary, Version};
use crate::error::Result;
use crate::partition::{ColumnStats, Partition, PathMap, Placement, Positions, Selection};
use crate::types::{Column, PartitionId};

/// A partition that no manifest lists yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Recent {
    pub partition: Arc<Partition>,
    pub deleted: Option<Positions>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Change {
    pub stamp: Stamp,
    pub summary: Summary,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct State {
    pub manifests: Arc<[ManifestSummary]>,
    /// Listed partitions that have gone since their manifest was written.
    pub(super) removed: BTreeSet<PartitionId>,
    /// Rows of listed partitions deleted since their manifest was written.
    pub(super) deleted: BTreeMap<PartitionId, Positions>,
    pub recent: Vec<Recent>,
    pub rows: u64,
    pub partitions: u64,
    pub bytes: u64,
    /// The last statement that changed the rows, or else the one that began the log.
    pub last_change: Change,
    /// The last version in which a statement added rows.
    pub last_gain: Version,
    /// The position of each channel.
    pub offsets: Arc<BTreeMap<String, String>>,
    pub grid: Option<Arc<Grid>>,
    /// The rows that statements have written since the grid was fitted.
    pub rows_since_grid: u64,
    #[serde(skip)]
    pub entries_since_checkpoint: u32,
}

impl State {
    pub fn empty(created_by: Change) -> Self {
        Self {
            manifests: Arc::new([]),
            removed: BTreeSet::new(),
            deleted: BTreeMap::new(),
            recent: Vec::new(),
            rows: 0,
            partitions: 0,
            bytes: 0,
            last_change: created_by,
            last_gain: Version::default(),
            offsets: Arc::default(),
            grid: None,
            rows_since_grid: 0,
            entries_since_checkpoint: 0,
        }
    }

    /// Moves on by one entry. For a fork, `self` must be the state that it names.
    pub fn advance(&mut self, stamp: Stamp, entry: &Entry) {
        match entry {
            Entry::Change(edit, _) | Entry::Rewrite(edit) => self.apply(edit),
            Entry::Checkpoint(state) => *self = Self::clone(state),
            Entry::Fork { .. } => self.entries_since_checkpoint += 1,
            Entry::Offset { channel, position } => {
                let offsets = Arc::make_mut(&mut self.offsets);
                match position {
                    Some(position) => offsets.insert(channel.clone(), position.clone()),
                    None => offsets.remove(channel),
                };
                self.entries_since_checkpoint += 1;
            }
        }
        if let Entry::Change(edit, _) = entry {
            self.rows_since_grid += edit.gained_row_count();
            self.last_gain = if edit.added.is_empty() { self.last_gain } else { stamp.version };
        }
        if let Entry::Change(_, summary) | Entry::Fork { summary, .. } = entry {
            self.last_change = Change { stamp, summary: summary.clone() };
        }
    }

    pub fn apply(&mut self, edit: &Edit) {
        if edit.replaces_rows() {
            let mut removed: HashSet<PartitionId> = edit.removed.iter().map(|removed| removed.id).collect();
            let mut deleted: HashMap<PartitionId, &Positions> =
                edit.deleted.iter().map(|(id, rows)| (*id, rows)).collect();
            self.recent.retain_mut(|recent| {
                recent.deleted = Positions::union(recent.deleted.take(), deleted.remove(&recent.partition.id));
                !removed.remove(&recent.partition.id)
            });
            for (id, rows) in deleted {
                let earlier = self.deleted.remove(&id);
                self.deleted.extend(Positions::union(earlier, Some(rows)).map(|all| (id, all)));
            }
            self.removed.extend(removed);
        }
        if let Some(grid) = edit.reclustering.as_ref().and_then(|record| record.new_grid.clone()) {
            (self.grid, self.rows_since_grid) = (Some(grid), 0);
        }
        self.recent.extend(edit.added.iter().cloned());
        let bytes_added: u64 = edit.added.iter().map(|added| added.partition.bytes).sum();
        self.bytes = (self.bytes + bytes_added).saturating_sub(edit.removed.iter().map(|removed| removed.bytes).sum());
        self.rows = (self.rows + edit.gained_row_count()).saturating_sub(edit.lost_row_count());
        self.partitions = (self.partitions + edit.added.len() as u64).saturating_sub(edit.removed.len() as u64);
        self.entries_since_checkpoint += 1;
    }

    /// The partition in one row of a manifest, unless it has been removed.
    pub fn listed(&self, manifest: &Arc<Manifest>, row: usize) -> Result<Option<Live>> {
        let id = PartitionId(manifest.ids[row]);
        if self.removed.contains(&id) {
            return Ok(None);
        }
        let deleted = Positions::union(manifest.deleted(row)?, self.deleted.get(&id));
        Ok(Some(Live {
            id,
            rows: manifest.rows[row],
            bytes: manifest.bytes[row],
            deleted,
            source: Source::Listed(manifest.clone(), row),
        }))
    }

    pub fn all_listed(&self, manifest: &Arc<Manifest>) -> Result<Vec<Live>> {
        (0..manifest.ids.len()).filter_map(|row| self.listed(manifest, row).transpose()).collect()
    }

    pub fn all(&self, manifests: &Manifests) -> Result<Vec<Live>> {
        let mut all = Vec::new();
        for summary in self.manifests.iter() {
            all.extend(self.all_listed(&manifests.get(summary.id)?)?);
        }
        all.extend(self.recent.iter().map(Live::from));
        Ok(all)
    }

    /// Those of the `wanted` partitions that this version has.
    pub fn find(&self, manifests: &Manifests, wanted: &BTreeSet<PartitionId>) -> Result<HashMap<PartitionId, Live>> {
        let mut found: Vec<Live> =
            self.recent.iter().filter(|recent| wanted.contains(&recent.partition.id)).map(Live::from).collect();
        for summary in
            self.manifests.iter().filter(|summary| wanted.range(summary.partition_ids.clone()).next().is_some())
        {
            let manifest = manifests.get(summary.id)?;
            for row in (0..manifest.ids.len()).filter(|row| wanted.contains(&PartitionId(manifest.ids[*row]))) {
                found.extend(self.listed(&manifest, row)?);
            }
        }
        Ok(found.into_iter().map(|live| (live.id, live)).collect())
    }
}

/// A partition as one version sees it.
#[derive(Clone)]
pub(crate) struct Live {
    pub id: PartitionId,
    pub rows: u32,
    pub bytes: u64,
    pub deleted: Option<Positions>,
    source: Source,
}

#[derive(Clone)]
enum Source {
    Recent(Arc<Partition>),
    Listed(Arc<Manifest>, usize),
}

impl From<&Recent> for Live {
    fn from(Recent { partition, deleted }: &Recent) -> Self {
        Self {
            id: partition.id,
            rows: partition.rows,
            bytes: partition.bytes,
            deleted: deleted.clone(),
            source: Source::Recent(partition.clone()),
        }
    }
}

impl Live {
    pub fn live_rows(&self) -> u64 {
        self.selection().count(0..self.rows)
    }

    pub fn live_positions(&self) -> Positions {
        Positions::all_except(self.rows, self.deleted.as_ref())
    }

    pub fn selection(&self) -> Selection {
        self.deleted.clone().map_or(Selection::All, Selection::Except)
    }

    pub fn stats(&self, column: &Column) -> ColumnStats {
        match &self.source {
            Source::Recent(partition) => partition.stats(column),
            Source::Listed(manifest, row) => manifest.stats(column, *row),
        }
    }

    /// The statistics of its shredded paths.
    pub fn paths(&self) -> PathMap<&[u8]> {
        match &self.source {
            Source::Recent(partition) => PathMap(&partition.paths.0),
            Source::Listed(manifest, row) => manifest.paths(*row),
        }
    }

    pub fn placement(&self) -> Option<Placement> {
        match &self.source {
            Source::Recent(partition) => partition.placement.clone(),
            Source::Listed(manifest, row) => manifest.placement(*row),
        }
    }

    pub fn partition(&self) -> Arc<Partition> {
        match &self.source {
            Source::Recent(partition) => partition.clone(),
            Source::Listed(manifest, row) => Arc::new(manifest.partition(*row)),
        }
    }
}
