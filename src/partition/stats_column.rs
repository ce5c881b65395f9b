//! One column's statistics for many zones at once, laid out for comparing them all in a pass.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, BooleanArray, Decimal128Array, UInt64Array};
use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use arrow::datatypes::UInt64Type;

use super::ColumnStats;
use crate::types::{ColumnId, Key, Keys};

/// The same figures as [`ColumnStats`], one array each.
#[derive(Clone, Debug)]
pub(crate) struct StatsColumn {
    pub min: Keys,
    pub max: Keys,
    /// Where `min` and `max` mean something.
    pub has_range: BooleanBuffer,
    pub nulls: ScalarBuffer<u64>,
    pub values: ScalarBuffer<u64>,
    exact: BooleanBuffer,
    nans: ScalarBuffer<u64>,
    distinct: ScalarBuffer<u64>,
}

impl StatsColumn {
    /// The names of the arrays, in the order of [`Self::arrays`].
    pub const FIGURES: [&str; 7] = ["min", "max", "exact", "nulls", "values", "nans", "distinct"];

    pub fn arrays(zones: &[ColumnStats]) -> [ArrayRef; 7] {
        let count = |figure: fn(&ColumnStats) -> u64| {
            Arc::new(UInt64Array::from_iter_values(zones.iter().map(figure))) as ArrayRef
        };
        [
            key_array(zones.iter().map(|zone| zone.range.as_ref().map(|range| &range.0))),
            key_array(zones.iter().map(|zone| zone.range.as_ref().map(|range| &range.1))),
            Arc::new(BooleanArray::from(BooleanBuffer::from_iter(zones.iter().map(|zone| zone.exact)))),
            count(|zone| zone.nulls),
            count(|zone| zone.values),
            count(|zone| zone.nans),
            count(|zone| zone.distinct),
        ]
    }

    /// `None` if an array has the wrong type.
    pub fn from_arrays([min, max, exact, nulls, values, nans, distinct]: &[ArrayRef; 7]) -> Option<Self> {
        let count = |array: &ArrayRef| array.as_primitive_opt::<UInt64Type>().map(|counts| counts.values().clone());
        Some(Self {
            min: Keys::of(min)?,
            max: Keys::of(max)?,
            has_range: min.nulls().map_or_else(|| BooleanBuffer::new_set(min.len()), |nulls| nulls.inner().clone()),
            exact: exact.as_boolean_opt()?.values().clone(),
            nulls: count(nulls)?,
            values: count(values)?,
            nans: count(nans)?,
            distinct: count(distinct)?,
        })
    }

    pub fn new(zones: &[ColumnStats]) -> Option<Self> {
        Self::from_arrays(&Self::arrays(zones))
    }

    pub fn get(&self, column: ColumnId, zone: usize) -> ColumnStats {
        ColumnStats {
            column,
            range: self.has_range.value(zone).then(|| (self.min.get(zone).to_owned(), self.max.get(zone).to_owned())),
            exact: self.exact.value(zone),
            nulls: self.nulls[zone],
            values: self.values[zone],
            nans: self.nans[zone],
            distinct: self.distinct[zone],
        }
    }
}

fn key_array<'a>(keys: impl Iterator<Item = Option<&'a Key>> + Clone) -> ArrayRef {
    if let Some(Key::Bytes(_)) = keys.clone().flatten().next() {
        let bytes = keys.map(|key| if let Some(Key::Bytes(bytes)) = key { Some(bytes) } else { None });
        return Arc::new(bytes.collect::<BinaryArray>());
    }
    Arc::new(
        keys.map(|key| if let Some(Key::Int(value)) = key { Some(*value) } else { None }).collect::<Decimal128Array>(),
    )
}
