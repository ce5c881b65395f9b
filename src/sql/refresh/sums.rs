//! Adds a change that is held in memory to the counts and sums that a hidden table keeps.
//!
//! A row of the table has its keys and then its figures: the number of rows, and further counts, some with a sum after
//! them. A row of the change has a weight between the two.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Decimal128Array, Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Decimal128Type, DecimalType};

use super::held::{Edit, Numbering, encode, integers, taken};
use super::reconcile::not_stored;
use super::store::Store;
use crate::error::{Error, Result};
use crate::types::{KeyRef, Keys};

impl Store {
    /// Nothing follows a hidden table's rows by their ids, so a group's row is replaced, which costs less than an update.
    pub(super) fn add_held(&mut self, change: &RecordBatch, key_width: usize) -> Result<()> {
        let (key, width) = (Vec::from_iter(0..key_width), self.schema.fields().len());
        let (keys, figures) = (encode(change, &key)?, width - key_width);
        let groups = Numbering::of(&keys);
        let mut totals = vec![0; groups.first_rows.len() * figures];
        let given = Figures::of(&change.columns()[key_width + 1..])?;
        for (row, (group, weight)) in groups.of_rows.iter().zip(integers(change, key_width)).enumerate() {
            given.add(row, *weight, &mut totals[group * figures..])?;
        }
        let is_changed: Vec<bool> = totals.chunks(figures).map(|group| group.iter().any(|it| *it != 0)).collect();
        let mut changed: Vec<usize> = (0..is_changed.len()).filter(|group| is_changed[*group]).collect();
        if changed.is_empty() {
            return Ok(());
        }
        let keys_of =
            |some: &[usize]| taken(&change.columns()[..key_width], some.iter().map(|it| groups.first_rows[*it]));
        for stored in self.rows_among(&key, &keys_of(&changed)?)? {
            let (stored, mut replaced) = (stored?, Vec::new());
            let (old, addresses) = (Figures::of(&stored.columns()[key_width..width])?, integers(&stored, width));
            for (row, key) in encode(&stored, &key)?.iter().enumerate() {
                if let Some(group) = groups.find(key).filter(|group| is_changed[*group]) {
                    old.add(row, 1, &mut totals[group * figures..])?;
                    replaced.push(Edit { row, weight: -1, address: Some(addresses[row]) });
                }
            }
            self.edit_rows(&stored.columns()[..width], &replaced)?;
        }
        // Without keys there is one group, always.
        changed.retain(|group| key_width == 0 || totals[group * figures] != 0);
        let mut values = keys_of(&changed)?;
        for (position, field) in self.schema.fields().iter().skip(key_width).enumerate() {
            let groups = changed.iter().map(|group| &totals[group * figures..]);
            values.push(figure_array(groups, position, field.data_type())?);
        }
        self.edit_rows(&values, &Vec::from_iter((0..changed.len()).map(|row| Edit { row, weight: 1, address: None })))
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

    /// `totals` begins with those of the row's group.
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
