//! Checks one log: each entry fits the one before, and checkpoints and manifests say what the entries add up to.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Int64Type};

use crate::Monitor;
use crate::catalog::{CATALOG_FILE, Originals};
use crate::error::{Error, Result};
use crate::partition::{Partition, RowSet};
use crate::table::Engine;
use crate::types::{Column, ColumnId, PartitionId, RowAddress};
use crate::version::{Entry, Live, Manifests, ObjectId, Replay, State, Version};

pub(super) struct Contents<'a> {
    engine: &'a Engine,
    columns: &'a [Column],
    /// Apart from the engine's, which may hold what has since been damaged on disk.
    manifests: Manifests,
    /// Every partition met so far, in any version.
    pub partitions: HashMap<PartitionId, Arc<Partition>>,
}

fn broken(version: Version, cause: impl std::fmt::Display) -> Error {
    Error::corrupt(format_args!("the log entry of version {version} in {CATALOG_FILE}"), cause)
}

impl<'a> Contents<'a> {
    pub fn new(engine: &'a Engine, columns: &'a [Column]) -> Self {
        let manifests = Manifests::new(Arc::new(Originals(engine.catalog.clone())), engine.memory_limit() / 8);
        Self { engine, columns, manifests, partitions: HashMap::new() }
    }

    pub fn read(&mut self, log: ObjectId) -> Result<()> {
        let catalog = &self.engine.catalog;
        let present = catalog.read(|reader| {
            let mut so_far: Option<Replay> = None;
            reader.visit_entries(log, |stamp, entry| {
                let broken = |cause: String| broken(stamp.version, cause);
                match (entry, &mut so_far) {
                    (Entry::Fork { log, version, .. }, None) => {
                        so_far = Some(self.replay_of(&*catalog.state(reader, *log, *version)?, stamp.version)?);
                    }
                    (Entry::Checkpoint(state), _) => {
                        let listed = self.replay_of(state, stamp.version)?;
                        if so_far.replace(listed).is_some_and(|replayed| Some(&replayed) != so_far.as_ref()) {
                            return Err(broken("the checkpoint differs from the entries before it".into()));
                        }
                    }
                    (Entry::Rewrite(edit), _) if edit.lost_row_count() != edit.gained_row_count() => {
                        return Err(broken("a rewrite changes the number of rows".into()));
                    }
                    (Entry::Change(edit, _) | Entry::Rewrite(edit), Some(replay)) => {
                        self.partitions
                            .extend(edit.added.iter().map(|added| (added.partition.id, added.partition.clone())));
                        replay.apply(edit).map_err(broken)?;
                    }
                    (Entry::Offset { .. }, Some(_)) => {}
                    _ => return Err(broken("a log begins with a checkpoint or a fork, and with no other".into())),
                }
                Ok(())
            })?;
            let head = reader.head()?.version;
            let present = catalog.state(reader, log, head)?;
            match Some(self.replay_of(&present, head)?) == so_far {
                true => Ok(present),
                false => Err(broken(head, "readers find other rows than the entries add up to")),
            }
        })?;
        self.check_row_ids(&present)
    }

    fn replay_of(&mut self, state: &State, version: Version) -> Result<Replay> {
        let all = state.all(&self.manifests)?;
        for live in &all {
            self.partitions.entry(live.id).or_insert_with(|| live.partition());
        }
        let total = |of: fn(&Live) -> u64| all.iter().map(of).sum::<u64>();
        if (state.rows, state.bytes, state.partitions)
            != (total(Live::live_rows), total(|live| live.bytes), total(|_| 1))
        {
            return Err(broken(version, "its totals are not those of its partitions"));
        }
        for summary in state.manifests.iter() {
            let listed = state.all_listed(&self.manifests.get(summary.id)?)?;
            let covers_column = |column| {
                let bounds = summary.stats(column);
                listed.iter().all(|live| bounds.covers(&live.stats(column)))
            };
            let covers = |live: &Live| summary.partition_ids.contains(&live.id) && summary.paths.covers(&live.paths());
            if !listed.iter().all(covers) || !self.columns.iter().all(covers_column) {
                return Err(broken(version, format_args!("its summary of manifest {} is too narrow", summary.id)));
            }
        }
        Replay::of(&all).map_err(|cause| broken(version, cause))
    }

    /// Streams net changes by row id, so no two live rows may share one.
    fn check_row_ids(&self, present: &State) -> Result<()> {
        let (mut ids, cache) = (RowSet::default(), &self.engine.partitions);
        for live in present.all(&self.manifests)? {
            let (file, positions) = (cache.file(live.id)?, live.live_positions());
            if !file.stores(ColumnId::ROW_ID) {
                ids.insert_all(live.id, &positions);
                continue;
            }
            let blocks: Vec<usize> = (0..file.blocks.len()).collect();
            for (block, chunk) in
                file.blocks.iter().zip(cache.chunks(&file, &Column::row_id(), &blocks, &Monitor::default())?)
            {
                let stored = chunk.to_array(&DataType::Int64, None)?;
                for (position, id) in block.positions.clone().zip(stored.as_primitive::<Int64Type>().values()) {
                    if positions.contains(position) {
                        ids.insert(RowAddress(*id));
                    }
                }
            }
        }
        match ids.len() == present.rows {
            true => Ok(()),
            false => Err(broken(present.last_change.stamp.version, "two live rows have one id")),
        }
    }
}
