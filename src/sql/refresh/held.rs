//! Edits a store by a change that fits in memory, as most do.
//!
//! Stored rows are looked up by their encodings, straight from a scan. A larger change goes through `reconcile`, which
//! needs a plan and a sort but can spill.

use std::ops::Range;
use std::sync::Arc;

use ahash::HashMap;
use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Decimal128Array, Int64Array, RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_arrays};
use arrow::datatypes::{DataType, Decimal128Type, DecimalType, Int64Type};
use arrow::row::Rows;
use datafusion::logical_expr::LogicalPlan;

use super::keys::encoded;
use super::reconcile::{Reconciler, not_stored};
use super::rules::Rules;
use super::store::Store;
use crate::error::{Error, Result};
use crate::sql::query::Batches;
use crate::sql::spool::Spool;
use crate::types::{KeyRef, Keys};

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
struct Edit {
    row: u32,
    weight: i64,
    address: Option<i64>,
}

/// Rows that are equal in these columns, of which there may be none, have equal encodings.
fn encode(rows: &RecordBatch, columns: &[usize]) -> Result<Rows> {
    match columns {
        [] => encoded(&[Arc::new(BooleanArray::new_null(rows.num_rows()))]),
        _ => encoded(rows.project(columns)?.columns()),
    }
}

/// The positions of the rows, in the order of their encodings.
fn sorted(rows: &Rows) -> Vec<u32> {
    let mut order: Vec<u32> = (0..rows.num_rows() as u32).collect();
    order.sort_unstable_by_key(|row| rows.row(*row as usize));
    order
}

fn taken(arrays: &[ArrayRef], rows: impl IntoIterator<Item = u32>) -> Result<Vec<ArrayRef>> {
    Ok(take_arrays(arrays, &UInt32Array::from_iter_values(rows), None)?)
}

fn integers(rows: &RecordBatch, column: usize) -> &[i64] {
    rows.column(column).as_primitive::<Int64Type>().values()
}

impl Store {
    /// Adds and removes the rows of a change, once those that cancel out have done so.
    pub(super) fn apply_held(&mut self, change: &RecordBatch) -> Result<()> {
        let width = self.schema.fields().len();
        let weights = integers(change, width);
        if weights.iter().all(|weight| *weight > 0) {
            return self.insert(change);
        }
        let key = self.key.clone().unwrap_or_else(|| (0..width).collect());
        let columns: Vec<usize> = key.iter().copied().chain((0..width).filter(|at| !key.contains(at))).collect();
        let (rows, mut edits) = (encode(change, &columns)?, Vec::new());
        let mut unfound: HashMap<&[u8], Range<usize>> = HashMap::default();
        for same in sorted(&rows).chunk_by(|one, next| rows.row(*one as usize) == rows.row(*next as usize)) {
            let (net, start) = (same.iter().map(|row| weights[*row as usize]).sum::<i64>(), edits.len());
            edits.extend((0..net.abs()).map(|_| Edit { row: same[0], weight: net.signum(), address: None }));
            if net < 0 {
                unfound.insert(rows.row(same[0] as usize).data(), start..edits.len());
            }
        }
        let removed = taken(change.project(&key)?.columns(), edits.iter().filter(|it| it.weight < 0).map(|it| it.row))?;
        for stored in (!unfound.is_empty()).then(|| self.rows_among(&key, &removed)).transpose()?.into_iter().flatten()
        {
            let stored = stored?;
            for (row, address) in encode(&stored, &columns)?.iter().zip(integers(&stored, width)) {
                if let Some(edit) = unfound.get_mut(row.data()).and_then(Range::next) {
                    edits[edit].address = Some(*address);
                }
            }
        }
        if unfound.values().any(|edits| !edits.is_empty()) {
            return Err(not_stored());
        }
        if self.key.is_some() {
            let keys = encode(change, &key)?;
            for same in edits.chunk_by_mut(|one, next| keys.row(one.row as usize) == keys.row(next.row as usize)) {
                // One row goes and one comes: handing over the address makes that an update.
                if let [one, other] = same
                    && one.weight != other.weight
                {
                    std::mem::swap(&mut one.address, &mut other.address);
                }
            }
        }
        self.edit_rows(&change.columns()[..width], &edits)
    }

    /// Adds a change to stored totals, which have `key_width` keys and then figures: the number of rows, and further
    /// counts, some with a sum after them. The change has a weight between its keys and its figures.
    pub(super) fn add_held(&mut self, change: &RecordBatch, key_width: usize) -> Result<()> {
        let (key, width) = (Vec::from_iter(0..key_width), self.schema.fields().len());
        let (keys, weights) = (encode(change, &key)?, integers(change, key_width));
        let (given, mut totals) = (Figures::of(&change.columns()[key_width + 1..])?, Vec::new());
        let (mut edits, figures) = (Vec::new(), width - key_width);
        for same in sorted(&keys).chunk_by(|one, next| keys.row(*one as usize) == keys.row(*next as usize)) {
            let start = totals.len();
            totals.resize(start + figures, 0);
            same.iter().try_for_each(|row| given.add(*row as usize, weights[*row as usize], &mut totals[start..]))?;
            match totals[start..].iter().all(|figure| *figure == 0) {
                true => totals.truncate(start),
                false => edits.push(Edit { row: same[0], weight: 1, address: None }),
            }
        }
        if edits.is_empty() {
            return Ok(());
        }
        let is_emptied = |totals: &[i128]| key_width > 0 && totals[0] == 0;
        let groups: HashMap<&[u8], usize> = edits.iter().map(|it| keys.row(it.row as usize).data()).zip(0..).collect();
        let mut values = taken(&change.columns()[..key_width], edits.iter().map(|edit| edit.row))?;
        for stored in self.rows_among(&key, &values)? {
            let (stored, mut replaced) = (stored?, Vec::new());
            let (old, addresses) = (Figures::of(&stored.columns()[key_width..width])?, integers(&stored, width));
            for (row, key) in encode(&stored, &key)?.iter().enumerate() {
                let Some(&group) = groups.get(key.data()) else { continue };
                let totals = &mut totals[group * figures..][..figures];
                old.add(row, 1, totals)?;
                edits[group].address = Some(addresses[row]);
                replaced.push(Edit {
                    row: row as u32,
                    weight: -1,
                    address: is_emptied(totals).then(|| addresses[row]),
                });
            }
            self.edit_rows(&stored.columns()[..width], &replaced)?;
        }
        for (position, field) in self.schema.fields().iter().skip(key_width).enumerate() {
            values.push(figure_array(totals.chunks(figures), position, field.data_type())?);
        }
        edits.iter_mut().zip(0..).for_each(|(edit, group)| edit.row = group);
        edits.retain(|edit| !is_emptied(&totals[edit.row as usize * figures..]));
        self.edit_rows(&values, &edits)
    }

    fn edit_rows(&mut self, rows: &[ArrayRef], edits: &[Edit]) -> Result<()> {
        if edits.is_empty() {
            return Ok(());
        }
        let mut arrays = taken(rows, edits.iter().map(|edit| edit.row))?;
        arrays.push(Arc::new(Int64Array::from_iter_values(edits.iter().map(|edit| edit.weight))));
        arrays.push(Arc::new(Int64Array::from_iter(edits.iter().map(|edit| edit.address))));
        self.edit(&RecordBatch::try_new(Reconciler::schema_of_edits(&self.schema), arrays)?)
    }
}

/// Columns of counts and exact sums.
struct Figures<'a>(Vec<(&'a ArrayRef, Keys)>);

/// The refresh then runs the query itself, which tells whether the overflow is real.
fn out_of_range() -> Error {
    Error::invalid("a total is out of range")
}

impl<'a> Figures<'a> {
    fn of(arrays: &'a [ArrayRef]) -> Result<Self> {
        let columns = arrays.iter().map(|array| Some((array, Keys::of(array)?)));
        columns.collect::<Option<_>>().map(Self).ok_or_else(|| Error::internal("a total is not a number"))
    }

    fn add(&self, row: usize, weight: i64, totals: &mut [i128]) -> Result<()> {
        for ((array, values), total) in self.0.iter().zip(totals) {
            if let (true, KeyRef::Int(value)) = (array.is_valid(row), values.get(row)) {
                let sum = if weight < 0 { total.checked_sub(value) } else { total.checked_add(value) };
                *total = sum.ok_or_else(out_of_range)?;
            }
        }
        Ok(())
    }
}

/// One figure of each group. A sum is NULL where the count before it is 0.
fn figure_array<'a>(groups: impl Iterator<Item = &'a [i128]>, position: usize, kind: &DataType) -> Result<ArrayRef> {
    let DataType::Decimal128(precision, _) = kind else {
        let count = |totals: &[i128]| i64::try_from(totals[position]).ok().filter(|count| *count >= 0);
        return Ok(Arc::new(Int64Array::from(groups.map(count).collect::<Option<Vec<_>>>().ok_or_else(not_stored)?)));
    };
    let sums: Decimal128Array = groups.map(|totals| (totals[position - 1] > 0).then_some(totals[position])).collect();
    match sums.iter().flatten().all(|sum| Decimal128Type::is_valid_decimal_precision(sum, *precision)) {
        true => Ok(Arc::new(sums.with_data_type(kind.clone()))),
        false => Err(out_of_range()),
    }
}
