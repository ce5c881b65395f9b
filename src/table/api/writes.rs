//! Changing rows: in a transaction, or through a table's handle in a transaction of their own.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;

use super::{Outcome, Table};
use crate::catalog::Lineage;
use crate::error::{Error, Result};
use crate::prune::Predicate;
use crate::table::{At, Merge, OnRepeat, Snapshot, Statement, TableWriter, Transaction};
use crate::types::{Identifier, Value, record_batch, variant};
use crate::version::Version;

/// A batch, or the result of reading one, so that writes take vectors, Arrow's readers and scans alike.
pub trait IntoBatch {
    /// An error fails the write.
    fn into_batch(self) -> Result<RecordBatch>;
}

impl IntoBatch for RecordBatch {
    fn into_batch(self) -> Result<RecordBatch> {
        Ok(self)
    }
}

impl<E: Into<Error>> IntoBatch for Result<RecordBatch, E> {
    fn into_batch(self) -> Result<RecordBatch> {
        self.map_err(Into::into)
    }
}

/// The conditions for publishing a branch. By default it is refused if the table has changed since the fork.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Publish {
    pub(crate) audited_version: Option<Version>,
    pub(crate) rebase: bool,
}

impl Publish {
    /// Refuses if the branch has changed since this version of it.
    pub fn if_version(self, audited: Version) -> Self {
        Self { audited_version: Some(audited), ..self }
    }

    /// Allows the table to have changed, as long as it changed other rows than the branch did.
    pub fn rebase(self) -> Self {
        Self { rebase: true, ..self }
    }
}

impl Transaction {
    /// The table's rows now, with this transaction's writes.
    pub fn snapshot(&mut self, table: &Table) -> Result<Snapshot> {
        self.on_table(table, false, |statement, current| statement.readable_snapshot(&current, &At::Now))
    }

    /// Takes the table's lock, so that what is read next cannot be updated or deleted by others before the commit.
    pub fn lock_table(&mut self, table: &Table) -> Result<()> {
        self.on_table(table, true, |_, _| Ok(()))
    }

    /// Adds rows. Columns are matched by name, and those left out take their defaults.
    pub fn append(&mut self, table: &Table, batches: impl IntoIterator<Item = impl IntoBatch>) -> Result<Outcome> {
        self.on_table(table, false, |statement, current| {
            let mut writer = statement.appender(&current)?;
            insert_all(&mut writer, batches)?;
            statement.finish(writer, "INSERT")
        })
    }

    /// Replaces all rows.
    pub fn overwrite(&mut self, table: &Table, batches: impl IntoIterator<Item = impl IntoBatch>) -> Result<Outcome> {
        self.write_rows(table, "INSERT OVERWRITE", |_, writer| {
            writer.delete_all();
            insert_all(writer, batches)
        })
    }

    /// Deletes the rows for which the predicate is true.
    pub fn delete(&mut self, table: &Table, predicate: &Predicate) -> Result<Outcome> {
        self.write_rows(table, "DELETE", |snapshot, writer| writer.delete_where(snapshot, predicate))
    }

    /// Sets columns to constants in the rows for which the predicate is true.
    pub fn update(&mut self, table: &Table, predicate: &Predicate, values: &[(&str, Value)]) -> Result<Outcome> {
        self.write_rows(table, "UPDATE", |snapshot, writer| {
            let positions = writer.positions_of(values.iter().map(|(name, _)| Identifier::lenient(*name)))?;
            let columns = || positions.iter().map(|position| &snapshot.columns()[*position]);
            let schema = Arc::new(Schema::new(columns().map(|column| column.field()).collect::<Vec<_>>()));
            writer.update_where(snapshot, predicate, &[], |rows| {
                let arrays = columns().zip(values).map(|(column, (_, value))| value.repeat(column, rows.num_rows()));
                record_batch(&schema, arrays.collect::<Result<_>>()?, rows.num_rows())
            })
        })
    }

    /// Calls `assign` with batches of the rows for which the predicate is true. It returns the columns that change.
    pub fn update_with<B: IntoBatch>(
        &mut self,
        table: &Table,
        predicate: &Predicate,
        mut assign: impl FnMut(&RecordBatch) -> B,
    ) -> Result<Outcome> {
        self.write_rows(table, "UPDATE", |snapshot, writer| {
            writer.update_where(snapshot, predicate, snapshot.columns(), |rows| admitted(assign(rows)))
        })
    }

    /// Updates, deletes and inserts by key.
    pub fn merge(
        &mut self,
        table: &Table,
        source: impl IntoIterator<Item = impl IntoBatch>,
        merge: &Merge,
    ) -> Result<Outcome> {
        self.write_rows(table, "MERGE", |snapshot, writer| {
            merge.run(snapshot, source.into_iter().map(admitted), writer)
        })
    }

    /// Brings back the rows at a point, as a new version. No data is read or copied, so a row that has been
    /// updated or moved since then counts as both deleted and inserted.
    pub fn restore(&mut self, table: &Table, at: impl Into<At>) -> Result<Outcome> {
        self.on_table(table, true, |statement, current| statement.restore(&current, &at.into()))
    }

    /// Applies a branch's changes to its table. No data is copied, and the branch lives on.
    pub fn publish(&mut self, table: &Table, branch: &str, conditions: &Publish) -> Result<Outcome> {
        self.on_table(table, false, |statement, current| {
            statement.publish(&current, &Identifier::from_text(branch), conditions)
        })
    }

    /// Records how far the producer on `channel` has got, in the same commit as its rows. It fails with
    /// [`Conflict`](crate::ErrorKind::Conflict), and so does the commit, unless the channel is at `previous`: a batch
    /// that is sent twice is refused the second time. [`Snapshot::offset`] says where to resume.
    pub fn set_offset(&mut self, table: &Table, channel: &str, previous: Option<&str>, position: &str) -> Result<()> {
        self.on_table(table, true, |statement, current| {
            statement.set_offset(&current, channel, Some(position), Some(previous))
        })
    }

    fn on_table<T>(
        &mut self,
        table: &Table,
        locks: bool,
        work: impl FnOnce(&mut Statement<'_>, Lineage) -> Result<T>,
    ) -> Result<T> {
        self.check_same_database(&table.database, &table.label)?;
        self.run(|statement| {
            let current = if locks {
                statement.locked(|statement| table.current(statement))?
            } else {
                table.current(statement)?
            };
            work(statement, current)
        })
    }

    fn write_rows(
        &mut self,
        table: &Table,
        operation: &str,
        write: impl FnOnce(&Snapshot, &mut TableWriter) -> Result<()>,
    ) -> Result<Outcome> {
        self.on_table(table, true, |statement, current| {
            let snapshot = statement.snapshot(&current, &At::Now)?;
            let mut writer = statement.writer(&snapshot, OnRepeat::Fail)?;
            write(&snapshot, &mut writer)?;
            statement.finish(writer, operation)
        })
    }
}

fn admitted(batch: impl IntoBatch) -> Result<RecordBatch> {
    variant::unmarked(batch.into_batch()?)
}

fn insert_all(writer: &mut TableWriter, batches: impl IntoIterator<Item = impl IntoBatch>) -> Result<()> {
    batches.into_iter().map(admitted).try_for_each(|batch| {
        let batch = batch?;
        writer.insert(&writer.positions_in(batch.schema_ref())?, &batch)
    })
}

/// Each of these is the method of [`Transaction`] with the same name, committed at once.
impl Table {
    /// See [`Transaction::append`].
    pub fn append(&self, batches: impl IntoIterator<Item = impl IntoBatch>) -> Result<Outcome> {
        self.commit(|transaction| transaction.append(self, batches))
    }

    /// See [`Transaction::overwrite`].
    pub fn overwrite(&self, batches: impl IntoIterator<Item = impl IntoBatch>) -> Result<Outcome> {
        self.commit(|transaction| transaction.overwrite(self, batches))
    }

    /// See [`Transaction::delete`].
    pub fn delete(&self, predicate: &Predicate) -> Result<Outcome> {
        self.commit(|transaction| transaction.delete(self, predicate))
    }

    /// See [`Transaction::update`].
    pub fn update(&self, predicate: &Predicate, values: &[(&str, Value)]) -> Result<Outcome> {
        self.commit(|transaction| transaction.update(self, predicate, values))
    }

    /// See [`Transaction::update_with`].
    pub fn update_with<B: IntoBatch>(
        &self,
        predicate: &Predicate,
        assign: impl FnMut(&RecordBatch) -> B,
    ) -> Result<Outcome> {
        self.commit(|transaction| transaction.update_with(self, predicate, assign))
    }

    /// See [`Transaction::merge`].
    pub fn merge(&self, source: impl IntoIterator<Item = impl IntoBatch>, merge: &Merge) -> Result<Outcome> {
        self.commit(|transaction| transaction.merge(self, source, merge))
    }

    /// See [`Transaction::restore`].
    pub fn restore(&self, at: impl Into<At>) -> Result<Outcome> {
        self.commit(|transaction| transaction.restore(self, at))
    }

    /// See [`Transaction::publish`].
    pub fn publish(&self, branch: &str, conditions: &Publish) -> Result<Outcome> {
        self.commit(|transaction| transaction.publish(self, branch, conditions))
    }

    fn commit(&self, write: impl FnOnce(&mut Transaction) -> Result<Outcome>) -> Result<Outcome> {
        let mut transaction = Transaction::new(&self.database, true, None)?;
        let outcome = write(&mut transaction)?;
        transaction.commit().map(|_| outcome)
    }
}
