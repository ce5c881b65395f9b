//! The partitions' ranges in one column, as pruning sees them, and their places along a drawn axis.

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};

use crate::types::Key;
use crate::version::Live;
use crate::{Column, ColumnType};

/// More than this cannot be told apart in a picture, so an even sample stands for them.
pub(super) const MAX_DRAWN_PARTITIONS: usize = 200;

#[derive(Clone, Debug)]
pub(super) struct ColumnRanges {
    pub column: Column,
    /// In the table's order. `None` where a partition has only NULLs, or the type has no order.
    ranges: Vec<Option<(Key, Key)>>,
}

impl ColumnRanges {
    pub fn of(column: &Column, partitions: &[Live]) -> Self {
        let sample = partitions.iter().step_by(partitions.len().div_ceil(MAX_DRAWN_PARTITIONS).max(1));
        Self { column: column.clone(), ranges: sample.map(|partition| partition.stats(column).range).collect() }
    }

    /// Each range as shares of the axis's length.
    pub fn along(&self, axis: &Axis) -> Vec<Option<(f64, f64)>> {
        self.ranges.iter().map(|range| range.as_ref().map(|(min, max)| (axis.place(min), axis.place(max)))).collect()
    }
}

/// Places numbers and times by their value, and strings by their rank among the ends of the ranges.
pub(super) struct Axis {
    column_type: ColumnType,
    ends: Vec<Key>,
    /// The least and greatest finite magnitude.
    extent: (f64, f64),
}

impl Axis {
    pub fn spanning(before: &ColumnRanges, after: &ColumnRanges) -> Self {
        let ranges = before.ranges.iter().chain(&after.ranges).flatten().cloned();
        let mut ends: Vec<Key> = ranges.flat_map(<[Key; 2]>::from).collect();
        ends.sort();
        ends.dedup();
        let axis = Self { column_type: before.column.column_type(), ends, extent: (0.0, 0.0) };
        let finite = || axis.ends.iter().map(|end| axis.magnitude(end)).filter(|magnitude| magnitude.is_finite());
        Self { extent: (finite().next().unwrap_or(0.0), finite().next_back().unwrap_or(0.0)), ..axis }
    }

    /// The values at its two ends.
    pub fn labels(&self) -> [String; 2] {
        let spell = |key: &Key| {
            let text = cast(&key.repeat(self.column_type, 1).ok()?, &DataType::Utf8).ok()?;
            let text = text.as_string::<i32>().iter().next()??;
            let is_timestamp = matches!(self.column_type.to_arrow(), DataType::Timestamp(..));
            Some(if is_timestamp {
                text.chars().take("2026-01-31T17:45".len()).collect::<String>().replace('T', " ")
            } else {
                text.to_owned()
            })
        };
        [self.ends.first(), self.ends.last()].map(|end| end.and_then(spell).unwrap_or_default())
    }

    fn magnitude(&self, key: &Key) -> f64 {
        match key {
            Key::Int(_) if self.column_type == ColumnType::Float => {
                key.repeat(ColumnType::Float, 1).map_or(f64::NAN, |array| array.as_primitive::<Float64Type>().value(0))
            }
            Key::Int(value) => *value as f64,
            Key::Bytes(_) => self.ends.partition_point(|end| end < key) as f64,
        }
    }

    fn place(&self, key: &Key) -> f64 {
        let (least, greatest) = self.extent;
        let share = (self.magnitude(key) - least) / (greatest - least);
        // NaN is the greatest float, and an axis of one value has no length.
        if share.is_nan() { 1.0 } else { share.clamp(0.0, 1.0) }
    }
}
