//! The one way in which rows move to other partitions without changing: folding, compaction and reclustering.
//!
//! A rewrite copies rows from a snapshot, under their ids, and needs the table's lock only to commit. A row that has
//! left its partition meanwhile, whether deleted, updated or moved by another rewrite, is deleted from the copy.
//! So a rewrite never has to start again, and brings nothing back.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;

use super::writer::refuse_tag;
use crate::Monitor;
use crate::catalog::Patience;
use crate::error::Result;
use crate::partition::{Partition, PartitionWriter, Positions, RowSet};
use crate::prune::{Candidate, Filter};
use crate::table::read::Source;
use crate::table::{At, Batches, Database, ScanPlan, Snapshot, Transaction};
use crate::types::{Column, PartitionId, RowAddress};
use crate::version::{Edit, Entry, Live, ObjectId, Recent, Reclustering};

/// Bounds the inline partitions that are in memory while they move to a file.
const PARTITIONS_PER_PACK: usize = 512;

pub(crate) struct Rewrite {
    transaction: Transaction,
    pub snapshot: Snapshot,
    /// The rows of each old partition that the new ones hold.
    copied: HashMap<PartitionId, Positions>,
    outputs: Vec<Recent>,
}

impl Source {
    /// A scan of every live row of some partitions.
    pub(crate) fn plan_whole(&self, columns: Vec<Column>, partitions: &[Live]) -> Arc<ScanPlan> {
        let tasks = partitions
            .iter()
            .flat_map(|partition| self.tasks_of(&Candidate { partition: partition.clone(), matches_entirely: true }));
        self.plan(columns, Filter::ALL, tasks.collect(), Vec::new(), true)
    }
}

fn latest(transaction: &mut Transaction, log: ObjectId, label: &str) -> Result<Snapshot> {
    transaction.run(|statement| statement.snapshot(&statement.live(log, label)?, &At::Now))
}

impl Rewrite {
    pub fn begin(database: &Database, log: ObjectId, monitor: &Monitor) -> Result<Self> {
        let mut transaction = Transaction::new(database, false, Some(monitor.clone()))?;
        let snapshot = latest(&mut transaction, log, "the table")?;
        refuse_tag(&snapshot)?;
        Ok(Self { transaction, snapshot, copied: HashMap::new(), outputs: Vec::new() })
    }

    /// Reads partitions in the columns that [`Self::writer`] takes.
    pub fn read(&self, partitions: &[Live]) -> Arc<ScanPlan> {
        let source = Source { fills_cache: false, ..self.snapshot.source.clone() };
        source.plan_whole(source.columns.iter().cloned().chain([Column::row_id()]).collect(), partitions)
    }

    pub fn writer(&self) -> Result<PartitionWriter> {
        self.snapshot.source.partition_writer(true, &self.transaction.staging)
    }

    /// New partitions with the rows of these, in the same order.
    pub fn copy(&self, partitions: &[Live]) -> Result<Vec<Partition>> {
        let mut writer = self.writer()?;
        Batches::new(self.read(partitions)).try_for_each(|batch| writer.write(batch?.columns()))?;
        writer.finish()
    }

    /// `new` must hold exactly the live rows of `old`.
    pub fn replace(&mut self, old: &[Live], new: Vec<Partition>) {
        self.copied.extend(old.iter().map(|partition| (partition.id, partition.live_positions())));
        self.outputs.extend(new.into_iter().map(|partition| Recent { partition: partition.into(), deleted: None }));
    }

    /// No user's lock timeout runs while only this is in the way.
    pub fn lock(&mut self, timeout: Duration) -> Result<()> {
        let Source { table, monitor, .. } = &self.snapshot.source;
        let patience = Patience { timeout, monitor, for_upkeep: true };
        self.transaction.lock(table.object.id, &table.to_string(), &patience).map(drop)
    }

    /// Returns the edit, which is empty if none of the rows were left to move.
    pub fn commit(mut self, lock_timeout: Duration, reclustering: Option<Reclustering>) -> Result<Edit> {
        let old: Vec<u64> = self.old_partitions().iter().map(|id| id.0).collect();
        old.chunks(PARTITIONS_PER_PACK).try_for_each(|ids| self.transaction.staging.pack(ids.iter().copied()))?;
        // Most of the catching up is done before the lock, which leaves little to do while writers wait.
        self.catch_up()?;
        self.lock(lock_timeout)?;
        let (present, current) = self.catch_up()?;
        let mut edit = Edit { reclustering, ..Edit::default() };
        for id in self.old_partitions() {
            // A restore may have brought back rows that were not copied. They stay where they are.
            current.get(&id).into_iter().for_each(|partition| edit.delete(partition, self.copied[&id].clone()));
        }
        edit.added = self.outputs.into_iter().filter(|output| Live::from(output).live_rows() > 0).collect();
        if !edit.is_empty() {
            self.transaction.run(|statement| {
                statement.log(present.source.table.clone(), Entry::Rewrite(edit.clone()), present.taken_at);
                Ok(())
            })?;
            self.transaction.commit_without_upkeep()?;
        }
        Ok(edit)
    }

    fn old_partitions(&self) -> BTreeSet<PartitionId> {
        self.copied.keys().copied().collect()
    }

    /// Deletes the copies of rows that have left. Returns the latest version, and the old partitions as it has them.
    fn catch_up(&mut self) -> Result<(Snapshot, HashMap<PartitionId, Live>)> {
        let source = self.snapshot.source.clone();
        let present = latest(&mut self.transaction, source.table.object.id, &source.table.to_string())?;
        let current = present
            .state
            .find(&source.engine.manifests, &self.old_partitions())
            .map_err(|error| source.blame(error))?;
        let mut gone = Vec::new();
        for (id, copied) in &mut self.copied {
            let remaining = current.get(id).map(|live| &**copied & &*live.live_positions()).unwrap_or_default();
            if remaining.len() < copied.len() {
                gone.push(RowSet::from_iter([(*id, (&**copied - &remaining).into())]));
                *copied = remaining.into();
            }
        }
        if gone.is_empty() {
            return Ok((present, current));
        }
        let mut ids = RowSet::default();
        for rows in &gone {
            source.identify(rows)?.iter().for_each(|rows| rows.add_ids_to(&mut ids));
        }
        let outputs: Vec<Live> = self.outputs.iter().map(Live::from).collect();
        let mut copies = RowSet::default();
        for batch in Batches::new(source.plan_whole(vec![Column::row_id(), Column::row_address()], &outputs)) {
            let batch = batch?;
            let values = |at| batch.column(at).as_primitive::<Int64Type>().values().iter().copied().map(RowAddress);
            values(0).zip(values(1)).filter(|(id, _)| ids.contains(*id)).for_each(|(_, at)| _ = copies.insert(at));
        }
        for output in &mut self.outputs {
            let newly_deleted = copies.get(output.partition.id).cloned().map(Positions::from);
            output.deleted = Positions::union(output.deleted.take(), newly_deleted.as_ref());
        }
        Ok((present, current))
    }
}
