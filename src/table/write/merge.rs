//! Merging rows into a table by key.
//!
//! The source is taken in slices that fit the memory budget. For each, the table is scanned for just those
//! keys, so only key columns are read, and only from pages that can match.

use std::sync::Arc;

use ahash::HashMap;
use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, UInt32Array, make_comparator};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{SortOptions, concat_batches, filter_record_batch, take_record_batch};
use arrow::datatypes::Int64Type;
use arrow::row::{RowConverter, SortField};
use arrow::util::display::array_value_to_string;

use super::TableWriter;
use crate::error::{Error, Result};
use crate::partition::Chunk;
use crate::prune::{Filter, KeySet, Predicate, Test};
use crate::table::{Batches, Rows, Snapshot, TableSpec};
use crate::types::{Column, ColumnId, ColumnType, Identifier, Keys, conform, find_column};

/// Keeps the strings of a slice well within the 2 GiB that one Arrow array can hold.
const MAX_SLICE_BYTES: u64 = 512 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Action {
    Update,
    Delete,
}

/// How to merge source rows into a table.
///
/// Rows match when all their keys are equal and none is NULL, against the table as it was before the merge.
/// Conditions test the source row, and a match takes the first clause whose condition is true. It is an error
/// for two source rows to change one row, unless both delete it. Source columns are written to the table's
/// columns of the same names; one that only a condition uses need not be in the table.
///
/// ```
/// use firndb::{Merge, col};
///
/// let upsert = Merge::upsert(["id"]);
/// let apply_log = Merge::on(["id"]).delete_if(col("op").eq("D")).update().insert_if(col("op").ne("D"));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Merge {
    keys: Vec<String>,
    when_matched: Vec<(Predicate, Action)>,
    when_not_matched: Option<Predicate>,
}

impl Merge {
    /// Matches by these columns, and does nothing until given clauses.
    pub fn on(keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { keys: keys.into_iter().map(Into::into).collect(), when_matched: Vec::new(), when_not_matched: None }
    }

    /// Updates the rows that match and inserts the rest.
    pub fn upsert(keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::on(keys).update().insert()
    }

    /// Updates matched rows.
    pub fn update(self) -> Self {
        self.update_if(Predicate::all())
    }

    /// Updates matched rows where the condition is true.
    pub fn update_if(mut self, condition: Predicate) -> Self {
        self.when_matched.push((condition, Action::Update));
        self
    }

    /// Deletes matched rows.
    pub fn delete(self) -> Self {
        self.delete_if(Predicate::all())
    }

    /// Deletes matched rows where the condition is true.
    pub fn delete_if(mut self, condition: Predicate) -> Self {
        self.when_matched.push((condition, Action::Delete));
        self
    }

    /// Inserts source rows that match nothing.
    pub fn insert(self) -> Self {
        self.insert_if(Predicate::all())
    }

    /// Inserts source rows that match nothing, where the condition is true.
    pub fn insert_if(self, condition: Predicate) -> Self {
        let condition = self.when_not_matched.into_iter().fold(condition, Predicate::or);
        Self { when_not_matched: Some(condition), ..self }
    }

    pub(crate) fn run(
        &self,
        snapshot: &Snapshot,
        source: impl Iterator<Item = Result<RecordBatch>>,
        writer: &mut TableWriter,
    ) -> Result<()> {
        if self.keys.is_empty() || (self.when_matched.is_empty() && self.when_not_matched.is_none()) {
            return Err(Error::invalid("a merge needs a key column and a clause; begin with Merge::upsert([\"key\"])"));
        }
        let budget = MAX_SLICE_BYTES.min(snapshot.source.engine.working_memory() / 4) as usize;
        let (mut slice, mut bytes): (Vec<RecordBatch>, usize) = (Vec::new(), 0);
        let mut source = source.peekable();
        while let Some(batch) = source.next().transpose()? {
            bytes += batch.get_array_memory_size();
            let schema = batch.schema();
            slice.push(batch);
            if bytes >= budget || !matches!(source.peek(), Some(Ok(next)) if next.schema() == schema) {
                self.merge_slice(snapshot, &concat_batches(&schema, &std::mem::take(&mut slice))?, writer)?;
                bytes = 0;
            }
        }
        Ok(())
    }

    fn merge_slice(&self, snapshot: &Snapshot, slice: &RecordBatch, writer: &mut TableWriter) -> Result<()> {
        let source = SourceRows::new(slice)?;
        let clauses: Vec<(Filter, Action)> = self
            .when_matched
            .iter()
            .map(|(condition, action)| Ok((source.bind(condition)?, *action)))
            .collect::<Result<_>>()?;
        let insert = self.when_not_matched.as_ref().map_or(Ok(Filter::NONE), |condition| source.bind(condition))?;
        let is_written = |index: &usize| {
            let column = &source.columns[*index];
            let is_tested = insert.uses(column) || clauses.iter().any(|(filter, _)| filter.uses(column));
            !is_tested || find_column(snapshot.columns(), &Identifier::lenient(&column.name)).is_ok()
        };
        let written = slice.project(&(0..slice.num_columns()).filter(is_written).collect::<Vec<_>>())?;
        let positions = writer.positions_in(written.schema_ref())?;
        let firing: Vec<(BooleanBuffer, Action)> =
            clauses.iter().map(|(filter, action)| Ok((source.passing(filter)?, *action))).collect::<Result<_>>()?;
        let mut unmatched = vec![true; slice.num_rows()];
        self.for_each_match(snapshot, &source, |pairs| {
            let (mut updated, mut update_sources, mut deleted) = (Vec::new(), Vec::new(), Vec::new());
            for &(address, row) in pairs {
                unmatched[row as usize] = false;
                match firing.iter().find(|(fires, _)| fires.value(row as usize)) {
                    Some((_, Action::Update)) => {
                        updated.push(address);
                        update_sources.push(row);
                    }
                    Some((_, Action::Delete)) => deleted.push(address),
                    None => {}
                }
            }
            writer.delete(&deleted)?;
            writer.update(
                &updated,
                &positions,
                take_record_batch(&written, &UInt32Array::from(update_sources))?.columns(),
            )
        })?;
        let inserted = &BooleanBuffer::from(unmatched) & &source.passing(&insert)?;
        writer.insert(&positions, &filter_record_batch(&written, &BooleanArray::from(inserted))?)
    }

    /// Visits the address of each matching row with the index of each source row that it matches.
    fn for_each_match(
        &self,
        snapshot: &Snapshot,
        source: &SourceRows<'_>,
        mut visit: impl FnMut(&[(i64, u32)]) -> Result<()>,
    ) -> Result<()> {
        let (mut key_columns, mut source_keys, mut filters) = (Vec::new(), Vec::new(), Vec::new());
        for name in self.keys.iter().map(Identifier::lenient) {
            let column = &snapshot.columns()
                [find_column(snapshot.columns(), &name).map_err(|error| error.within(&snapshot.source.table))?];
            if column.column_type.is_semi_structured() {
                return Err(Error::unsupported(format!(
                    "column {column} is {}, which cannot be a merge key; merge on a column of another type, or in SQL",
                    column.column_type
                )));
            }
            let array = source.key(&name, column).map_err(|error| error.within("the merge's source"))?;
            let keys = Keys::of(&array).ok_or_else(|| {
                Error::unsupported(format!(
                    "column {column} is {}, which cannot be a merge key here; merge in SQL",
                    column.column_type
                ))
            })?;
            let present = (0..array.len()).filter(|row| array.is_valid(*row)).map(|row| keys.get(row).to_owned());
            filters.push(Filter::test(column, Test::In(Arc::new(KeySet::new(present.collect())))));
            key_columns.push(column.clone());
            source_keys.push(array);
        }
        let converter =
            RowConverter::new(source_keys.iter().map(|array| SortField::new(array.data_type().clone())).collect())?;
        let encoded = converter.convert_columns(&source_keys)?;
        // Source rows with one key are chained. The scan returns no NULL key, so those never match.
        let mut last_with_key = HashMap::default();
        let earlier_with_key: Vec<Option<u32>> =
            encoded.iter().zip(0u32..).map(|(key, row)| last_with_key.insert(key.data(), row)).collect();
        key_columns.push(Column::row_address());
        for batch in Batches::new(Rows::Snapshot(snapshot.clone()).plan(key_columns, Filter::and(filters), true)?) {
            let mut batch = batch?;
            let addresses = batch.remove_column(batch.num_columns() - 1);
            let keys = converter.convert_columns(batch.columns())?;
            let matches = |(key, address): (arrow::row::Row<'_>, &i64)| {
                let address = *address;
                std::iter::successors(last_with_key.get(key.data()).copied(), |row| earlier_with_key[*row as usize])
                    .map(move |row| (address, row))
            };
            visit(
                &keys.iter().zip(addresses.as_primitive::<Int64Type>().values()).flat_map(matches).collect::<Vec<_>>(),
            )?;
        }
        Ok(())
    }
}

/// A slice of the source, seen as a table so that conditions can be bound to it.
struct SourceRows<'a> {
    batch: &'a RecordBatch,
    columns: Vec<Column>,
}

impl<'a> SourceRows<'a> {
    fn new(batch: &'a RecordBatch) -> Result<Self> {
        let specs = TableSpec::from_arrow(batch.schema_ref())?.columns;
        Ok(Self {
            batch,
            columns: specs
                .into_iter()
                .zip(0..)
                .map(|(spec, index)| Column::new(ColumnId(index), spec.name, spec.column_type))
                .collect(),
        })
    }

    fn bind(&self, condition: &Predicate) -> Result<Filter> {
        condition.bind(&self.columns).map_err(|error| error.within("the merge's source"))
    }

    /// A key column in the table's type. Rounding it would match rows that are not equal, so that is refused.
    fn key(&self, name: &Identifier, target: &Column) -> Result<ArrayRef> {
        let position = find_column(&self.columns, name)?;
        let (given, column) = (self.batch.column(position), &self.columns[position]);
        let key = conform(given, &Column { not_null: false, ..target.clone() })?;
        let may_round = match (column.column_type, target.column_type) {
            (ColumnType::Number { scale: given, .. }, ColumnType::Number { scale, .. }) => given > scale,
            (given, stored) => given.fraction_digits() > stored.fraction_digits(),
        };
        if may_round {
            let (exact, rounded) = (conform(given, column)?, conform(&key, column)?);
            let compare = make_comparator(&exact, &rounded, SortOptions::default())?;
            if let Some(row) = (0..key.len()).find(|row| compare(*row, *row).is_ne()) {
                return Err(Error::invalid(format!(
                    "the key {} has more digits than column {target}, which is {}; round it first",
                    array_value_to_string(&exact, row)?,
                    target.column_type
                )));
            }
        }
        Ok(key)
    }

    fn passing(&self, filter: &Filter) -> Result<BooleanBuffer> {
        let chunk = |column: &Column| -> Result<ArrayRef> { conform(self.batch.column(column.id.0 as usize), column) };
        let mut mask = [BooleanBuffer::new_set(self.batch.num_rows())];
        filter.retain(&[0], &mut mask, &|column, blocks| {
            blocks.iter().map(|_| Ok(Arc::new(Chunk::Arrow(chunk(column)?)))).collect()
        })?;
        let [mask] = mask;
        Ok(mask)
    }
}
