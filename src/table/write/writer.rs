//! The one write path: takes a statement's inserts, updates and deletes, and makes an edit of them.
//!
//! An update deletes the row where it is and writes it again under the same id. Inserted and updated rows go
//! to separate partitions, so that inserted ones need not store an id.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int64Array, RecordBatch};
use arrow::compute::filter;
use arrow::datatypes::Schema;

use super::RowRules;
use super::updates::Updates;
use crate::catalog::{Lineage, ObjectKind, Staging};
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use crate::partition::{Layout, Partition, PartitionWriter, RowSet};
use crate::store::{BlobSink, Workers};
use crate::table::read::Source;
use crate::table::{Outcome, Snapshot, Statement};
use crate::types::{Column, Identifier, RowAddress, find_column};
use crate::version::{Edit, Entry, Stamp, Summary};

/// What to do when one row is updated twice, or both updated and deleted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnRepeat {
    Fail,
    KeepFirst,
}

pub(crate) struct TableWriter {
    pub(super) snapshot: Snapshot,
    pub(super) rules: RowRules,
    pub(super) staging: Arc<Staging>,
    on_repeat: OnRepeat,
    inserts: Option<PartitionWriter>,
    /// Inserted partitions that workers have stored.
    pub(super) adopted: Vec<Partition>,
    updates: Updates,
    pub(super) inserted: u64,
    updated: u64,
    /// Updated rows are in here too.
    deleted: RowSet,
    /// The rows that were deleted and not updated, if a repeat would fail.
    dropped: RowSet,
    repeated: RowSet,
    deletes_all: bool,
}

impl Source {
    pub(crate) fn partition_writer(&self, with_row_ids: bool, staging: &Arc<Staging>) -> Result<PartitionWriter> {
        let columns: Vec<Column> = self.columns.iter().cloned().chain(with_row_ids.then(Column::row_id)).collect();
        let (engine, monitor) = (&self.engine, self.monitor.clone());
        let (layout, memory_bytes) = (engine.thresholds.layout, engine.working_memory() / 2);
        partition_writer(&self.table, &columns, layout, staging.clone(), &engine.workers, memory_bytes, monitor)
    }
}

/// One that cuts, indexes and shreds as the table's definition says.
pub(super) fn partition_writer(
    table: &Lineage,
    columns: &[Column],
    layout: Layout,
    sink: Arc<dyn BlobSink>,
    workers: &Workers,
    memory_bytes: u64,
    monitor: Monitor,
) -> Result<PartitionWriter> {
    let definition = table.table_definition()?;
    let layout = Layout { partition_rows: definition.max_partition_rows.unwrap_or(layout.partition_rows), ..layout };
    let indexed = definition.search.targets.iter().map(|target| (target.column, target.method));
    let key_paths = definition.clustering.iter().flat_map(|key| key.paths()).collect();
    let writer = PartitionWriter::new(columns, layout, sink, workers, memory_bytes, monitor)?;
    Ok(writer.indexing(indexed).shredding(key_paths))
}

impl Statement<'_> {
    /// `snapshot` is the table's present. To do more than insert, it must have been taken under the table's lock.
    pub fn writer(&self, snapshot: &Snapshot, on_repeat: OnRepeat) -> Result<TableWriter> {
        refuse_tag(snapshot)?;
        self.refuse_dynamic(&snapshot.source.table)?;
        Ok(TableWriter {
            snapshot: snapshot.clone(),
            rules: RowRules::new(self, snapshot)?,
            staging: self.staging().clone(),
            on_repeat,
            inserts: None,
            adopted: Vec::new(),
            updates: Updates::new(&snapshot.source, self.staging()),
            inserted: 0,
            updated: 0,
            deleted: RowSet::default(),
            dropped: RowSet::default(),
            repeated: RowSet::default(),
            deletes_all: false,
        })
    }

    /// A writer that only inserts, and so need not know what the table holds.
    pub fn appender(&self, table: &Lineage) -> Result<TableWriter> {
        let mut snapshot = self.empty_snapshot(table.clone())?;
        if table.object.created != Stamp::default() {
            snapshot.taken_at = self.version();
        }
        self.writer(&snapshot, OnRepeat::Fail)
    }

    /// Makes the writer's changes part of the transaction. `operation` is what the table's history calls them.
    pub fn finish(&mut self, writer: TableWriter, operation: &str) -> Result<Outcome> {
        let (snapshot, mut edit) = (&writer.snapshot, Edit::default());
        if writer.deletes_all {
            snapshot.partitions()?.iter().for_each(|partition| edit.remove(partition));
        } else if !writer.deleted.is_empty() {
            let touched = snapshot
                .state
                .find(&self.engine().manifests, &writer.deleted.partitions())
                .map_err(|error| snapshot.source.blame(error))?;
            for (id, positions) in writer.deleted.iter() {
                let live = touched
                    .get(&id)
                    .filter(|live| live.deleted.as_ref().is_none_or(|earlier| earlier.is_disjoint(positions)));
                edit.delete(
                    live.ok_or_else(|| Error::internal("a row that is not in the table was changed"))?,
                    positions.clone().into(),
                );
            }
        }
        let writers = writer.updates.finish(&writer.rules)?.into_iter().chain(writer.inserts).collect();
        PartitionWriter::finish_all(writers)?
            .into_iter()
            .chain(writer.adopted)
            .for_each(|partition| edit.add(partition, None));
        let updated = writer.updated;
        let summary = Summary {
            inserted: writer.inserted,
            updated,
            deleted: edit.lost_row_count() - updated,
            ..Summary::new(self.id, operation)
        };
        Ok(self.record(snapshot, edit, summary))
    }

    pub(super) fn record(&mut self, snapshot: &Snapshot, edit: Edit, summary: Summary) -> Outcome {
        let outcome = Outcome::new(&summary, self.monitor.stats());
        if !edit.is_empty() {
            self.log(snapshot.source.table.clone(), Entry::Change(edit, summary), snapshot.taken_at);
        }
        outcome
    }
}

pub(super) fn refuse_tag(snapshot: &Snapshot) -> Result<()> {
    let table = &snapshot.source.table;
    match table.object.kind() {
        ObjectKind::Tag => {
            Err(Error::invalid(format!("{table} cannot be changed; create a branch from it and write there")))
        }
        _ => Ok(()),
    }
}

impl TableWriter {
    pub fn columns(&self) -> &[Column] {
        self.snapshot.columns()
    }

    pub fn table(&self) -> &Arc<Lineage> {
        &self.snapshot.source.table
    }

    /// Takes the rows to change from a later snapshot of the locked table. A statement moves on to one when it locks
    /// a stream, and then sees the rows that were inserted meanwhile.
    pub fn read_from(&mut self, later: Snapshot) {
        self.snapshot.state = later.state;
    }

    /// The column that each name means. No column may be named twice.
    pub fn positions_of(&self, names: impl IntoIterator<Item = Identifier>) -> Result<Vec<usize>> {
        let mut positions = Vec::new();
        for name in names {
            let position =
                find_column(self.columns(), &name).map_err(|error| error.within(&self.snapshot.source.table))?;
            if positions.contains(&position) {
                return Err(Error::invalid(format!(
                    "column {} is given twice; give it once",
                    self.columns()[position]
                )));
            }
            positions.push(position);
        }
        Ok(positions)
    }

    pub fn positions_in(&self, schema: &Schema) -> Result<Vec<usize>> {
        self.positions_of(schema.fields().iter().map(|field| Identifier::lenient(field.name())))
    }

    pub fn default(&self, position: usize, rows: usize) -> Result<ArrayRef> {
        self.rules.default(&self.columns()[position], rows)
    }

    /// Inserts rows. The batch holds the columns at `positions`, and the others take their defaults.
    pub fn insert(&mut self, positions: &[usize], batch: &RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let arrays = self.rules.admit(self.rules.spread(positions, batch.columns().to_vec()), batch.num_rows())?;
        self.insert_admitted(&arrays)
    }

    /// Inserts whole rows that the table's [`RowRules`] have admitted.
    pub fn insert_admitted(&mut self, arrays: &[ArrayRef]) -> Result<()> {
        let writer =
            self.inserts.take().map_or_else(|| self.snapshot.source.partition_writer(false, &self.staging), Ok)?;
        self.inserted += arrays.first().map_or(0, |array| array.len()) as u64;
        self.inserts.insert(writer).write(arrays)
    }

    /// Gives rows new values in the columns at `positions`. Their other columns are read here.
    pub fn update(&mut self, addresses: &[i64], positions: &[usize], values: &[ArrayRef]) -> Result<()> {
        let is_first: Vec<bool> =
            addresses.iter().map(|address| self.claim(RowAddress(*address), true)).collect::<Result<_>>()?;
        let firsts = addresses.iter().zip(&is_first).filter(|(_, is_first)| **is_first);
        let rows = Int64Array::from(firsts.map(|(address, _)| *address).collect::<Vec<_>>());
        if rows.is_empty() {
            return Ok(());
        }
        self.updated += rows.len() as u64;
        let is_first = BooleanArray::from(is_first);
        let values = values.iter().map(|array| filter(array, &is_first)).collect::<Result<_, _>>()?;
        self.updates.add(&self.rules, rows, positions, values)
    }

    /// Deleting a row twice deletes it once.
    pub fn delete(&mut self, addresses: &[i64]) -> Result<()> {
        addresses.iter().try_for_each(|address| self.claim(RowAddress(*address), false).map(drop))
    }

    /// Deletes every row of the snapshot, reading none.
    pub fn delete_all(&mut self) {
        self.deletes_all = true;
    }

    /// How many rows were given more than one change, of which the first was kept.
    pub fn repeated_rows(&self) -> u64 {
        self.repeated.len()
    }

    /// Returns whether this is the row's first change.
    fn claim(&mut self, row: RowAddress, is_update: bool) -> Result<bool> {
        if self.deleted.insert(row) {
            if !is_update && self.on_repeat == OnRepeat::Fail {
                self.dropped.insert(row);
            }
            return Ok(true);
        }
        if self.on_repeat == OnRepeat::Fail && (is_update || !self.dropped.contains(row)) {
            let table = &self.snapshot.source.table;
            return Err(Error::invalid(format!(
                "Duplicate row detected during DML action: several source rows would change one row of {table}; keep one source row for each key"
            )));
        }
        self.repeated.insert(row);
        Ok(false)
    }
}
