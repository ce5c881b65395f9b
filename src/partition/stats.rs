//! What is known about one column over some rows: a block, a partition or a manifest's worth.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::types::{Column, ColumnId, Key, PartitionId, RowAddress};

/// Figures for the rows as written. Once some are deleted, the counts are upper bounds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ColumnStats {
    pub column: ColumnId,
    /// The least and greatest key that a value can have. `None` if there are no values or nothing is known.
    pub range: Option<(Key, Key)>,
    /// Whether both ends of the range are values that occur. Long strings are cut to bounds.
    pub exact: bool,
    pub nulls: u64,
    /// The rows that are not NULL.
    pub values: u64,
    /// NaN is the greatest float, so a range with any ends at NaN.
    pub nans: u64,
    /// An estimate.
    pub distinct: u64,
}

impl ColumnStats {
    pub fn empty(column: ColumnId) -> Self {
        Self { column, range: None, exact: true, nulls: 0, values: 0, nans: 0, distinct: 0 }
    }

    /// Rules nothing out.
    pub fn unknown(column: ColumnId) -> Self {
        Self { nulls: 1, values: 1, ..Self::empty(column) }
    }

    /// For a column that the partition does not store: a hidden one, or one added to the table later.
    pub fn absent(column: &Column, partition: PartitionId, positions: Range<u32>) -> Self {
        let rows = positions.len() as u64;
        let empty = Self::empty(column.id);
        if matches!(column.id, ColumnId::ROW_ID | ColumnId::ROW_ADDRESS) {
            let key = |position| Key::Int(RowAddress::new(partition, position).0.into());
            return Self {
                range: Some((key(positions.start), key(positions.end.saturating_sub(1)))),
                values: rows,
                distinct: rows,
                ..empty
            };
        }
        Self::unstored(column, rows)
    }

    /// For rows of any partitions, none of which stores the column.
    pub fn unstored(column: &Column, rows: u64) -> Self {
        match &column.initial {
            _ if matches!(column.id, ColumnId::ROW_ID | ColumnId::ROW_ADDRESS) => Self::unknown(column.id),
            Some(key) => {
                Self { range: Some((key.clone(), key.clone())), values: rows, distinct: 1, ..Self::empty(column.id) }
            }
            None => Self { nulls: rows, ..Self::empty(column.id) },
        }
    }

    /// Whether pruning by these figures keeps every row that `inner` describes.
    pub fn covers(&self, inner: &Self) -> bool {
        let holds_range = match (&self.range, &inner.range) {
            (Some(ours), Some(theirs)) => ours.0 <= theirs.0 && theirs.1 <= ours.1,
            _ => true,
        };
        holds_range && (self.nulls > 0 || inner.nulls == 0) && (self.values > 0 || inner.values == 0)
    }

    /// The figures for the rows of both.
    pub fn merge(self, other: Self) -> Self {
        let overlap = matches!((&self.range, &other.range), (Some(a), Some(b)) if a.0 <= b.1 && b.0 <= a.1);
        let range = match (self.range, other.range) {
            (range, _) if other.values == 0 => range,
            (_, range) if self.values == 0 => range,
            (Some(a), Some(b)) => Some((a.0.min(b.0), a.1.max(b.1))),
            _ => None,
        };
        Self {
            column: self.column,
            range,
            exact: self.exact && other.exact,
            nulls: self.nulls.saturating_add(other.nulls),
            values: self.values.saturating_add(other.values),
            nans: self.nans.saturating_add(other.nans),
            distinct: if overlap {
                self.distinct.max(other.distinct)
            } else {
                self.distinct.saturating_add(other.distinct)
            },
        }
    }
}
