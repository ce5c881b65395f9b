//! The accumulators behind SUM and AVG: for all rows, for groups and for distinct values.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, PrimitiveArray};
use arrow::datatypes::{ArrowPrimitiveType, Decimal128Type, Float64Type, Int64Type};
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{Accumulator, EmitTo, GroupsAccumulator};

use super::Summary;
use super::sum::{Finish, overflow};

/// A type in which sums are kept.
pub(super) trait Addend: ArrowPrimitiveType + Sized + Debug + Send + Sync {
    fn read(array: &ArrayRef) -> PrimitiveArray<Self>;
    /// Also tells whether the sum overflowed.
    fn add(a: Self::Native, b: Self::Native) -> (Self::Native, bool);
    /// The same for equal values only.
    fn key(value: Self::Native) -> i128;
}

impl Addend for Decimal128Type {
    fn read(array: &ArrayRef) -> PrimitiveArray<Self> {
        array
            .as_primitive_opt::<Int64Type>()
            .map_or_else(|| array.as_primitive().clone(), |ints| ints.unary(i128::from))
    }

    fn add(a: i128, b: i128) -> (i128, bool) {
        a.overflowing_add(b)
    }

    fn key(value: i128) -> i128 {
        value
    }
}

impl Addend for Float64Type {
    fn read(array: &ArrayRef) -> PrimitiveArray<Self> {
        array.as_primitive().clone()
    }

    fn add(a: f64, b: f64) -> (f64, bool) {
        (a + b, false)
    }

    fn key(value: f64) -> i128 {
        value.to_bits().into()
    }
}

#[derive(Debug)]
pub(super) struct Total<T: Addend> {
    sum: T::Native,
    count: i64,
    overflowed: bool,
}

impl<T: Addend> Clone for Total<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Addend> Copy for Total<T> {}

impl<T: Addend> Default for Total<T> {
    fn default() -> Self {
        Self { sum: T::Native::default(), count: 0, overflowed: false }
    }
}

impl<T: Addend> Total<T> {
    #[inline]
    fn plus(self, sum: T::Native, count: i64) -> Self {
        let (sum, overflowed) = T::add(self.sum, sum);
        Self { sum, count: self.count + count, overflowed: self.overflowed | overflowed }
    }

    fn plus_all(self, values: &PrimitiveArray<T>) -> Self {
        match values.null_count() {
            0 => values.values().iter().fold(self, |total, &value| total.plus(value, 1)),
            _ => values.iter().flatten().fold(self, |total, value| total.plus(value, 1)),
        }
    }

    /// The sums and the counts.
    fn state(totals: &[Self], finish: &Finish) -> Result<(ArrayRef, Int64Array)> {
        if totals.iter().any(|total| total.overflowed) {
            return Err(overflow().into());
        }
        let sums: PrimitiveArray<T> = totals.iter().map(|total| (total.count > 0).then_some(total.sum)).collect();
        Ok((Arc::new(sums.with_data_type(finish.sum_type.clone())), totals.iter().map(|total| total.count).collect()))
    }

    fn from_state(state: &[ArrayRef]) -> impl Iterator<Item = (T::Native, i64)> {
        let rows = state[0].as_primitive::<T>().iter().zip(state[1].as_primitive::<Int64Type>());
        rows.map(|(sum, count)| sum.zip(count).unwrap_or_default())
    }

    fn results(totals: &[Self], finish: &Finish) -> Result<ArrayRef> {
        let (sums, counts) = Self::state(totals, finish)?;
        Ok(finish.results(sums, &counts)?)
    }
}

impl<T: Addend> Summary for Total<T> {
    type Finish = Finish;

    fn of_each(values: &ArrayRef) -> impl Iterator<Item = Self> {
        let (values, length) = (T::read(values), values.len());
        let of_row = move |row| values.is_valid(row).then(|| Self::default().plus(values.value(row), 1));
        (0..length).filter_map(of_row)
    }

    fn with(self, other: Self) -> Self {
        Self { overflowed: self.overflowed | other.overflowed, ..self }.plus(other.sum, other.count)
    }

    fn result(self, finish: &Finish) -> Result<ScalarValue> {
        ScalarValue::try_from_array(&Self::results(&[self], finish)?, 0)
    }
}

#[derive(Debug)]
pub(super) struct RunningTotal<T: Addend> {
    total: Total<T>,
    finish: Finish,
}

impl<T: Addend> RunningTotal<T> {
    pub fn new(finish: Finish) -> Self {
        Self { total: Total::default(), finish }
    }
}

impl<T: Addend> Accumulator for RunningTotal<T> {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        self.total = self.total.plus_all(&T::read(&arguments[0]));
        Ok(())
    }

    fn merge_batch(&mut self, state: &[ArrayRef]) -> Result<()> {
        self.total = Total::<T>::from_state(state).fold(self.total, |total, (sum, count)| total.plus(sum, count));
        Ok(())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let (sums, _) = Total::state(&[self.total], &self.finish)?;
        Ok(vec![ScalarValue::try_from_array(&sums, 0)?, self.total.count.into()])
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.total.result(&self.finish)
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }
}

pub(super) struct GroupTotals<T: Addend> {
    totals: Vec<Total<T>>,
    finish: Finish,
}

impl<T: Addend> GroupTotals<T> {
    pub fn new(finish: Finish) -> Self {
        Self { totals: Vec::new(), finish }
    }

    fn add(&mut self, groups: &[usize], group_count: usize, rows: impl Iterator<Item = (T::Native, i64)>) {
        self.totals.resize(group_count, Total::default());
        for (&group, (sum, count)) in groups.iter().zip(rows) {
            let total = &mut self.totals[group];
            *total = total.plus(sum, count);
        }
    }
}

/// Each row as a sum and a count, both zero if it is NULL or filtered out.
fn contributions<T: Addend>(
    values: &PrimitiveArray<T>,
    filter: Option<&BooleanArray>,
) -> impl Iterator<Item = (T::Native, i64)> {
    let passes = move |row| filter.is_none_or(|filter| filter.is_valid(row) && filter.value(row));
    values.iter().enumerate().map(move |(row, value)| value.filter(|_| passes(row)).zip(Some(1)).unwrap_or_default())
}

impl<T: Addend> GroupsAccumulator for GroupTotals<T> {
    fn update_batch(
        &mut self,
        arguments: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        let values = T::read(&arguments[0]);
        if values.null_count() == 0 && filter.is_none() {
            self.add(groups, group_count, values.values().iter().map(|&value| (value, 1)));
        } else {
            self.add(groups, group_count, contributions(&values, filter));
        }
        Ok(())
    }

    fn merge_batch(&mut self, state: &[ArrayRef], groups: &[usize], group_count: usize) -> Result<()> {
        self.add(groups, group_count, Total::<T>::from_state(state));
        Ok(())
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        let (sums, counts) = Total::state(&emit_to.take_needed(&mut self.totals), &self.finish)?;
        Ok(vec![sums, Arc::new(counts)])
    }

    fn convert_to_state(&self, arguments: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        let values = T::read(&arguments[0]);
        let totals = contributions(&values, filter).map(|(sum, count)| Total { sum, count, overflowed: false });
        Self { totals: totals.collect(), finish: self.finish.clone() }.state(EmitTo::All)
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        Total::results(&emit_to.take_needed(&mut self.totals), &self.finish)
    }

    fn size(&self) -> usize {
        self.totals.capacity() * size_of::<Total<T>>()
    }
}

#[derive(Debug)]
pub(super) struct DistinctTotal<T: Addend> {
    /// Each value and how often it occurs.
    values: BTreeMap<i128, (T::Native, usize)>,
    finish: Finish,
}

impl<T: Addend> DistinctTotal<T> {
    pub fn new(finish: Finish) -> Self {
        Self { values: BTreeMap::new(), finish }
    }

    fn distinct(&self) -> PrimitiveArray<T> {
        let values = PrimitiveArray::from_iter_values(self.values.values().map(|(value, _)| *value));
        values.with_data_type(self.finish.sum_type.clone())
    }
}

impl<T: Addend> Accumulator for DistinctTotal<T> {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        for value in T::read(&arguments[0]).iter().flatten() {
            self.values.entry(T::key(value)).or_insert((value, 0)).1 += 1;
        }
        Ok(())
    }

    fn retract_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        for key in T::read(&arguments[0]).iter().flatten().map(T::key) {
            if let Some((value, times @ 2..)) = self.values.remove(&key) {
                self.values.insert(key, (value, times - 1));
            }
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn merge_batch(&mut self, state: &[ArrayRef]) -> Result<()> {
        state[0].as_list::<i32>().iter().flatten().try_for_each(|values| self.update_batch(&[values]))
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![SingleRowListArrayBuilder::new(Arc::new(self.distinct())).build_list_scalar()])
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        Total::default().plus_all(&self.distinct()).result(&self.finish)
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.values.len() * 2 * size_of::<(i128, T::Native, usize)>()
    }
}
