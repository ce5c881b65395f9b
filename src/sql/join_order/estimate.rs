//! How many rows a step is expected to give, taking values to be spread evenly and columns to be independent.

use std::collections::HashMap;

use datafusion::common::Result;
use datafusion::datasource::{MemTable, source_as_provider};
use datafusion::logical_expr::{Expr, FetchType, JoinType, LogicalPlan, TableScan};

use super::Link;
use crate::sql::query::Flatten;
use crate::sql::scan::{self, Spread};

/// For a source that does not tell: more than a small table, and less than a large one.
const UNKNOWN_ROWS: f64 = 131_072.0;
const ELEMENTS_PER_ROW: f64 = 10.0;
/// A query would hardly ask for rows without a match if it expected none.
const LEAST_SHARE_UNMATCHED: f64 = 0.2;

#[derive(Clone)]
pub(super) struct Estimate {
    pub rows: f64,
    /// The rows of the largest source, before conditions. No combination of keys is taken to have more values.
    source_rows: f64,
    /// By name. Conditions on other columns leave these alone: the rows that pass are a sample of the same values.
    pub columns: HashMap<String, Spread>,
}

impl Estimate {
    fn new(rows: f64, columns: HashMap<String, Spread>) -> Self {
        Self { rows: bounded(rows), source_rows: bounded(rows), columns }
    }

    /// For any step but a join.
    pub fn of(step: &LogicalPlan, inputs: Vec<Self>) -> Result<Self> {
        let input = match (step, <[Self; 1]>::try_from(inputs)) {
            (LogicalPlan::TableScan(read), _) => return Self::of_scan(read),
            (_, Ok([input])) => input,
            (_, Err(inputs)) => {
                let rows = step.max_rows().map_or_else(|| inputs.iter().map(|it| it.rows).sum(), |rows| rows as f64);
                return Ok(Self::new(rows, HashMap::new()));
            }
        };
        Ok(match step {
            LogicalPlan::Filter(filter) => input.filtered([&filter.predicate]),
            LogicalPlan::Projection(values) => Self { columns: input.computed(&values.expr, step), ..input },
            LogicalPlan::Aggregate(groups) => {
                let values = groups.group_expr.iter().map(|key| input.distinct(key).unwrap_or(input.rows));
                let all =
                    Self::new(values.product::<f64>().min(input.source_rows), input.computed(&groups.group_expr, step));
                all.at_most(input.rows)
            }
            LogicalPlan::Limit(limit) => match limit.get_fetch_type()? {
                FetchType::Literal(Some(rows)) => input.at_most(rows as f64),
                _ => input,
            },
            LogicalPlan::Sort(sort) => input.at_most(sort.fetch.map_or(f64::MAX, |rows| rows as f64)),
            _ if Flatten::of(step).is_some() => Self { rows: bounded(input.rows * ELEMENTS_PER_ROW), ..input },
            _ => input,
        })
    }

    fn of_scan(read: &TableScan) -> Result<Self> {
        let whole = match scan::survey(read)? {
            Some((rows, columns)) => Self::new(rows as f64, columns),
            None => Self::new(rows_of(read).map_or(UNKNOWN_ROWS, |rows| rows as f64), HashMap::new()),
        };
        Ok(whole.filtered(&read.filters))
    }

    fn at_most(self, rows: f64) -> Self {
        Self { rows: bounded(self.rows.min(rows)), ..self }
    }

    fn filtered<'a>(mut self, conditions: impl IntoIterator<Item = &'a Expr>) -> Self {
        let share: f64 = conditions.into_iter().map(|condition| self.narrow(condition)).product();
        Self { rows: bounded(self.rows * share), ..self }
    }

    /// What is known of the first columns of `step`, which has these values in them.
    fn computed(&self, values: &[Expr], step: &LogicalPlan) -> HashMap<String, Spread> {
        let named = values.iter().zip(step.schema().fields());
        named.filter_map(|(value, field)| Some((field.name().clone(), self.spread(value)?))).collect()
    }

    /// An expression of one column is taken to have as many values.
    pub fn spread(&self, value: &Expr) -> Option<Spread> {
        match value {
            Expr::Alias(alias) => self.spread(&alias.expr),
            Expr::Column(column) => self.columns.get(&column.name).copied(),
            _ => match Vec::from_iter(value.column_refs())[..] {
                [only] => self.columns.get(&only.name).map(|spread| Spread { range: None, ..*spread }),
                _ => None,
            },
        }
    }

    fn distinct(&self, value: &Expr) -> Option<f64> {
        self.spread(value).map(|spread| spread.distinct)
    }

    /// One in so many pairs of rows has equal keys. The side with fewer values is taken to have only the other's.
    fn key_values(&self, other: &Self, keys: &[(Expr, Expr)]) -> f64 {
        let (smaller, mut greatest, mut product) = (self.source_rows.min(other.source_rows), 1.0_f64, 1.0);
        for (ours, theirs) in keys {
            let known = [self.distinct(ours), other.distinct(theirs)].into_iter().flatten();
            let values = known.reduce(f64::max).unwrap_or(smaller);
            (greatest, product) = (greatest.max(values), product * values);
        }
        greatest.max(smaller.min(product))
    }

    /// The share of the rows that find a match in `other`, whose keys these are.
    fn share_matched<'a>(&self, other: &Self, keys: impl Iterator<Item = &'a Expr>, pairs: f64) -> f64 {
        let values = keys.map(|key| other.distinct(key).unwrap_or(other.rows)).product::<f64>();
        let rows_per_value = (other.rows / values).max(1.0);
        (pairs / rows_per_value / self.rows).min(1.0)
    }

    /// The rows of a join, if its keys alone decide.
    pub fn rows_joined(&self, right: &Self, link: &Link) -> f64 {
        let pairs = self.rows * right.rows / self.key_values(right, &link.keys);
        let left_share = self.share_matched(right, link.keys.iter().map(|(_, key)| key), pairs);
        let right_share = right.share_matched(self, link.keys.iter().map(|(key, _)| key), pairs);
        bounded(match link.kind {
            JoinType::Inner => pairs,
            JoinType::Left => pairs.max(self.rows),
            JoinType::Right => pairs.max(right.rows),
            JoinType::Full => pairs.max(self.rows).max(right.rows),
            JoinType::LeftSemi => self.rows * left_share,
            JoinType::RightSemi => right.rows * right_share,
            JoinType::LeftAnti => self.rows * LEAST_SHARE_UNMATCHED.max(1.0 - left_share),
            JoinType::RightAnti => right.rows * LEAST_SHARE_UNMATCHED.max(1.0 - right_share),
            JoinType::LeftMark => self.rows,
            JoinType::RightMark => right.rows,
        })
    }

    pub fn joined(mut self, right: Self, link: &Link) -> Self {
        self.rows = self.rows_joined(&right, link);
        self.source_rows = self.source_rows.max(right.source_rows);
        self.columns.extend(right.columns);
        if link.kind != JoinType::Inner {
            return self;
        }
        for (left, right) in &link.keys {
            let fewer = [left, right].into_iter().filter_map(|key| self.distinct(key)).fold(f64::MAX, f64::min);
            for column in [left, right].into_iter().filter_map(Expr::try_as_col) {
                self.columns.entry(column.name.clone()).and_modify(|spread| spread.distinct = fewer);
            }
        }
        self.filtered(&link.condition)
    }
}

/// Products of these are still finite, and nothing is divided by zero.
fn bounded(rows: f64) -> f64 {
    rows.clamp(1.0, 1e100)
}

/// For a source other than a table.
fn rows_of(read: &TableScan) -> Option<usize> {
    let provider = source_as_provider(&read.source).ok()?;
    let Some(list) = provider.downcast_ref::<MemTable>() else {
        return provider.statistics()?.num_rows.get_value().copied();
    };
    list.batches.iter().map(|lane| Some(lane.try_read().ok()?.iter().map(|it| it.num_rows()).sum::<usize>())).sum()
}
