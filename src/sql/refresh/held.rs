//! Edits a store by a change that fits in memory, as most do.
//!
//! Stored rows are looked up by their encodings, straight from a scan. A larger change goes through `reconcile`, which
//! needs a plan and a sort but can spill.

use std::sync::Arc;

use ahash::{HashMap, HashMapExt};
use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_arrays};
use arrow::datatypes::Int64Type;
use arrow::row::{Row, Rows};
use datafusion::logical_expr::LogicalPlan;

use super::keys::encoded;
use super::reconcile::{Reconciler, not_stored};
use super::rules::Rules;
use super::store::Store;
use crate::error::Result;
use crate::sql::query::Batches;
use crate::sql::spool::Spool;

/// A change may take this part of the working memory, since it is copied several times.
const SHARE_OF_MEMORY: u64 = 16;
/// What a row costs in the lists and tables here, besides its own bytes.
const BYTES_PER_ROW: usize = 64;

/// The rows of a change.
pub(super) enum Fetched {
    Held(RecordBatch),
    Large(Large),
}

pub(super) struct Large {
    first: Vec<RecordBatch>,
    rest: Batches,
}

impl Large {
    /// Shows each batch to `watch` before it is kept.
    pub fn spool(self, mut watch: impl FnMut(&RecordBatch) -> Result<()>) -> Result<Spool> {
        let (schema, batches) = (self.rest.schema(), self.first.into_iter().map(Ok).chain(self.rest));
        Spool::fill(schema, batches.map(|batch| batch.and_then(|batch| watch(&batch).map(|()| batch))))
    }
}

impl Rules<'_, '_> {
    pub(super) fn fetch(&self, change: LogicalPlan) -> Result<Fetched> {
        let engine = self.statement.engine();
        let limit = engine.thresholds.held_change_bytes.min((engine.working_memory() / SHARE_OF_MEMORY) as usize);
        let (mut rest, mut first, mut bytes) = (self.execute(change)?, Vec::new(), 0);
        while let Some(batch) = rest.next().transpose()? {
            for column in batch.columns() {
                bytes += column.to_data().get_slice_memory_size()?;
            }
            bytes += batch.num_rows() * BYTES_PER_ROW;
            first.push(batch);
            if bytes > limit {
                return Ok(Fetched::Large(Large { first, rest }));
            }
        }
        Ok(Fetched::Held(concat_batches(&rest.schema(), &first)?))
    }
}

/// What becomes of a row, as a [`Reconciler`] would say it.
pub(super) struct Edit {
    pub row: usize,
    pub weight: i64,
    pub address: Option<i64>,
}

/// Rows that are equal in these columns, of which there may be none, have equal encodings.
pub(super) fn encode(rows: &RecordBatch, columns: &[usize]) -> Result<Rows> {
    match columns {
        [] => encoded(&[Arc::new(BooleanArray::new_null(rows.num_rows()))]),
        _ => encoded(rows.project(columns)?.columns()),
    }
}

pub(super) fn taken(arrays: &[ArrayRef], rows: impl IntoIterator<Item = usize>) -> Result<Vec<ArrayRef>> {
    Ok(take_arrays(arrays, &UInt32Array::from_iter_values(rows.into_iter().map(|row| row as u32)), None)?)
}

pub(super) fn integers(rows: &RecordBatch, column: usize) -> &[i64] {
    rows.column(column).as_primitive::<Int64Type>().values()
}

/// Gives each distinct encoding a number, in the order in which they first occur.
pub(super) struct Numbering<'a> {
    numbers: HashMap<Row<'a>, usize>,
    /// For each number.
    pub first_rows: Vec<usize>,
    pub of_rows: Vec<usize>,
}

impl<'a> Numbering<'a> {
    pub fn of(rows: &'a Rows) -> Self {
        let (mut numbers, mut first_rows) = (HashMap::with_capacity(rows.num_rows()), Vec::new());
        let number = |(position, row)| {
            *numbers.entry(row).or_insert_with(|| {
                first_rows.push(position);
                first_rows.len() - 1
            })
        };
        let of_rows = rows.iter().enumerate().map(number).collect();
        Self { numbers, first_rows, of_rows }
    }

    pub fn find(&self, row: Row<'_>) -> Option<usize> {
        self.numbers.get(&row).copied()
    }
}

impl Store {
    /// Adds and removes the rows of a change, once those that cancel out have done so.
    pub(super) fn apply_held(&mut self, change: &RecordBatch) -> Result<()> {
        let (width, columns) = (self.schema.fields().len(), Vec::from_iter(0..self.schema.fields().len()));
        let weights = integers(change, width);
        if weights.iter().all(|weight| *weight > 0) {
            return self.insert(change);
        }
        let rows = encode(change, &columns)?;
        let distinct = Numbering::of(&rows);
        let mut nets = vec![0; distinct.first_rows.len()];
        distinct.of_rows.iter().zip(weights).for_each(|(number, weight)| nets[*number] += weight);
        // For each distinct row, the edits that still lack an address.
        let (mut edits, mut unfound) = (Vec::new(), Vec::new());
        for (net, &row) in nets.into_iter().zip(&distinct.first_rows) {
            unfound.push(edits.len()..edits.len() + (-net).max(0) as usize);
            edits.extend((0..i64::abs(net)).map(|_| Edit { row, weight: i64::signum(net), address: None }));
        }
        let removed: Vec<usize> = edits.iter().filter(|edit| edit.weight < 0).map(|edit| edit.row).collect();
        if !removed.is_empty() {
            let key = self.key.as_ref().unwrap_or(&columns);
            for stored in self.rows_among(key, &taken(change.project(key)?.columns(), removed)?)? {
                let stored = stored?;
                for (row, address) in encode(&stored, &columns)?.iter().zip(integers(&stored, width)) {
                    if let Some(edit) = distinct.find(row).and_then(|number| unfound[number].next()) {
                        edits[edit].address = Some(*address);
                    }
                }
            }
        }
        if unfound.iter().any(|edits| !edits.is_empty()) {
            return Err(not_stored());
        }
        if let Some(key) = &self.key {
            pair_updates(&mut edits, &Numbering::of(&encode(change, key)?));
        }
        self.edit_rows(&change.columns()[..width], &edits)
    }

    pub(super) fn edit_rows(&mut self, rows: &[ArrayRef], edits: &[Edit]) -> Result<()> {
        if edits.is_empty() {
            return Ok(());
        }
        let mut arrays = taken(rows, edits.iter().map(|edit| edit.row))?;
        arrays.push(Arc::new(Int64Array::from_iter_values(edits.iter().map(|edit| edit.weight))));
        arrays.push(Arc::new(Int64Array::from_iter(edits.iter().map(|edit| edit.address))));
        self.edit(&RecordBatch::try_new(Reconciler::schema_of_edits(&self.schema), arrays)?)
    }
}

/// Where a key loses one row and gains one, the new row takes the old one's address, which makes it an update.
fn pair_updates(edits: &mut [Edit], keys: &Numbering<'_>) {
    // For each key, and for its losses and its gains: how many edits there are, and the last of them.
    let mut of_keys = vec![[(0, 0); 2]; keys.first_rows.len()];
    for (position, edit) in edits.iter().enumerate() {
        let (count, last) = &mut of_keys[keys.of_rows[edit.row]][usize::from(edit.weight > 0)];
        (*count, *last) = (*count + 1, position);
    }
    for of_key in of_keys {
        if let [(1, lost), (1, gained)] = of_key {
            edits[gained].address = edits[lost].address.take();
        }
    }
}
