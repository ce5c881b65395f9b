//! What a scan tells the optimiser. It answers COUNT, MIN and MAX from whatever is marked exact, so only proof is.

use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, ScalarValue, Statistics};

use crate::table::{ColumnFacts, ScanWork, Task};
use crate::types::{Column, Key};

/// Without knowing better, assume that a filter keeps this share of the rows that it has to test.
const SHARE_KEPT: f64 = 0.2;
/// Gathering figures for columns costs a visit to each partition, which beyond this would slow planning.
const MAX_FIGURES_TO_VISIT: usize = 2_000_000;

pub(super) fn of(plan: &ScanWork, is_whole: bool) -> Statistics {
    let rows = |entirely| {
        plan.tasks.iter().filter(|task| task.matches_entirely == entirely).map(Task::rows).sum::<u64>() as usize
    };
    let (certain, doubtful) = (rows(true), rows(false));
    let is_exact = is_whole && doubtful == 0;
    let estimate = certain + (doubtful as f64 * SHARE_KEPT).ceil() as usize;
    let mut statistics = Statistics::new_unknown(plan.schema());
    statistics.num_rows = if is_exact { Precision::Exact(estimate) } else { Precision::Inexact(estimate) };
    if is_exact && !plan.candidates.is_empty() && plan.candidates.len() * plan.columns().len() <= MAX_FIGURES_TO_VISIT {
        statistics.column_statistics = plan.columns().iter().map(|column| of_column(plan, column)).collect();
    }
    statistics
}

fn of_column(plan: &ScanWork, column: &Column) -> ColumnStatistics {
    // Where a path is not shredded, not even its counts are known.
    if column.derivation.is_some() {
        return ColumnStatistics::new_unknown();
    }
    let facts = ColumnFacts::of(plan.candidates.iter().map(|candidate| &candidate.partition), column);
    let exact = |key: Option<Option<Key>>| {
        let value =
            key.flatten().and_then(|key| ScalarValue::try_from_array(&key.repeat(column.column_type, 1).ok()?, 0).ok());
        value.map_or(Precision::Absent, Precision::Exact)
    };
    ColumnStatistics::new_unknown()
        .with_null_count(facts.nulls.map_or(Precision::Absent, |nulls| Precision::Exact(nulls as usize)))
        .with_distinct_count(Precision::Inexact(facts.written.distinct.max(1) as usize))
        .with_min_value(exact(facts.min))
        .with_max_value(exact(facts.max))
}
