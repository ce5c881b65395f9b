//! A predicate bound to columns and keys, with every NOT pushed down into its tests.
//!
//! With no NOT left, "true" is all that matters of a row: false and NULL are alike.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use serde::{Deserialize, Serialize};

use super::{Comparison, KeySet, Occurrence, Verdict, ZoneStats};
use crate::error::{Error, Result};
use crate::types::{Column, ColumnType, Key, Value};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Filter {
    /// True if empty.
    And(Vec<Filter>),
    /// False if empty.
    Or(Vec<Filter>),
    Test(Arc<Column>, Test),
    #[serde(skip)]
    Computed(Arc<dyn Condition>),
}

/// A condition on an expression, which only a layer above can evaluate.
pub(crate) trait Condition: std::any::Any + std::fmt::Debug + Send + Sync {
    fn columns(&self) -> &[Column];

    fn judge(&self, zones: usize, stats_of: &ZoneStats<'_>) -> Verdict;

    /// If not, it only prunes, and every row of a zone that is kept passes.
    fn tests_rows(&self) -> bool;

    /// `values` has an array for each of the columns.
    fn passing(&self, values: Vec<ArrayRef>, rows: usize) -> Result<BooleanBuffer>;
}

/// All but `IsNull` fail on NULL.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Test {
    /// At least `from` and less than `until`. With neither, any value.
    Range {
        from: Option<Key>,
        until: Option<Key>,
    },
    In(Arc<KeySet>),
    NotIn(Arc<KeySet>),
    Substring(String, Occurrence),
    IsNull,
}

impl Filter {
    pub const ALL: Self = Self::And(Vec::new());
    pub const NONE: Self = Self::Or(Vec::new());

    pub fn keeps_all(&self) -> bool {
        matches!(self, Self::And(filters) if filters.is_empty())
    }

    pub fn uses(&self, wanted: &Column) -> bool {
        match self {
            Self::And(filters) | Self::Or(filters) => filters.iter().any(|filter| filter.uses(wanted)),
            Self::Test(column, _) => column.id == wanted.id,
            Self::Computed(condition) => condition.columns().iter().any(|column| column.id == wanted.id),
        }
    }

    pub fn test(column: &Column, test: Test) -> Self {
        Self::Test(Arc::new(column.clone()), test)
    }

    /// Ranges of one column become one, which is tested in one pass.
    pub fn and(filters: Vec<Self>) -> Self {
        let mut all: Vec<Self> = Vec::new();
        for filter in
            filters.into_iter().flat_map(|filter| if let Self::And(inner) = filter { inner } else { vec![filter] })
        {
            if !all.iter_mut().any(|earlier| earlier.narrow(&filter)) {
                all.push(filter);
            }
        }
        if all.len() == 1 { all.remove(0) } else { Self::And(all) }
    }

    fn narrow(&mut self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::Test(column, Test::Range { from, until }),
                Self::Test(same, Test::Range { from: later, until: sooner }),
            ) if column == same => {
                *from = from.take().max(later.clone());
                *until = [until.take(), sooner.clone()].into_iter().flatten().min();
                true
            }
            _ => false,
        }
    }

    pub fn or(filters: Vec<Self>) -> Self {
        let mut any: Vec<Self> = filters
            .into_iter()
            .flat_map(|filter| if let Self::Or(inner) = filter { inner } else { vec![filter] })
            .collect();
        if any.len() == 1 { any.remove(0) } else { Self::Or(any) }
    }

    pub fn compare(column: &Column, comparison: Comparison, value: &Value, negated: bool) -> Result<Self> {
        let Some(neighbours) = value.neighbours(column)? else { return Ok(Self::NONE) };
        let boundary = match comparison {
            Comparison::Less | Comparison::GreaterOrEqual => neighbours.ceiling,
            Comparison::LessOrEqual | Comparison::Greater => neighbours.floor.successor(),
        };
        let keeps_lower = matches!(comparison, Comparison::Less | Comparison::LessOrEqual) != negated;
        let (from, until) = if keeps_lower { (None, Some(boundary)) } else { (Some(boundary), None) };
        Ok(Self::test(column, Test::Range { from, until }))
    }

    pub fn is_in(column: &Column, values: &[Value], negated: bool) -> Result<Self> {
        if negated && values.is_empty() {
            return Ok(Self::ALL);
        }
        let mut keys = Vec::new();
        for value in values {
            match value.neighbours(column)? {
                Some(neighbours) if neighbours.floor == neighbours.ceiling => keys.push(neighbours.floor),
                None if negated => return Ok(Self::NONE),
                _ => {}
            }
        }
        let keys = Arc::new(KeySet::new(keys));
        Ok(Self::test(column, if negated { Test::NotIn(keys) } else { Test::In(keys) }))
    }

    pub fn starts_with(column: &Column, prefix: &str, negated: bool) -> Result<Self> {
        if !matches!(column.column_type, ColumnType::Varchar { .. }) {
            return Err(Error::invalid(format!(
                "column {column} is {}, and only strings have prefixes",
                column.column_type
            )));
        }
        // No UTF-8 text holds the byte 0xff, so this is above every string with the prefix.
        let (from, until) = (Some(Key::Bytes(prefix.into())), Some(Key::Bytes([prefix.as_bytes(), &[0xff]].concat())));
        let range = |from, until| Self::test(column, Test::Range { from, until });
        Ok(if negated { Self::Or(vec![range(None, from), range(until, None)]) } else { range(from, until) })
    }

    pub fn is_null(column: &Column, negated: bool) -> Self {
        Self::test(column, if negated { Test::Range { from: None, until: None } } else { Test::IsNull })
    }
}
