//! What the statistics of a table's partitions suggest of its values, for ordering joins. None of it is proof.

use std::collections::HashMap;

use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::TableScan;

use super::Provider;
use super::filters::translate;
use crate::error::Result;
use crate::partition::ColumnStats;
use crate::prune::{Filter, select_partitions};
use crate::table::Rows;
use crate::types::{Column, ColumnType, Key};

/// The figures of so many partitions stand for those of all.
const PARTITIONS_SAMPLED: usize = 64;

/// How a column's values are spread.
#[derive(Clone, Copy)]
pub(in crate::sql) struct Spread {
    /// At least 1.
    pub distinct: f64,
    pub share_null: f64,
    /// The least and the greatest key, for a type whose keys are evenly spaced.
    pub range: Option<(f64, f64)>,
}

/// The rows of the partitions that a step's filters leave, and by name the spread of the columns that it uses. `None`
/// if it reads no table.
pub(in crate::sql) fn survey(read: &TableScan) -> Result<Option<(u64, HashMap<String, Spread>)>> {
    let provider = source_as_provider(&read.source).ok();
    let Some(provider) = provider.as_ref().and_then(|it| it.downcast_ref::<Provider>()) else { return Ok(None) };
    let snapshot = match &provider.rows {
        Rows::Snapshot(snapshot) => snapshot,
        Rows::Changes(changes) => return Ok(Some((changes.rows_at_most(), HashMap::new()))),
    };
    let filter = Filter::and(read.filters.iter().map(|it| translate(it, &provider.columns).filter).collect());
    let candidates = select_partitions(&snapshot.state, &filter, &snapshot.source.engine.manifests)
        .map_err(|error| snapshot.source.blame(error))?;
    let rows = candidates.iter().map(|candidate| candidate.partition.live_rows()).sum();
    let tested: Vec<_> = read.filters.iter().flat_map(|condition| condition.column_refs()).collect();
    let is_used = |column: &&Column| {
        read.projected_schema.has_column_with_unqualified_name(&column.name)
            || tested.iter().any(|tested| tested.name == column.name)
    };
    let spread = |column: &Column| {
        let sampled = candidates.iter().step_by(candidates.len().div_ceil(PARTITIONS_SAMPLED).max(1));
        let stats: Vec<_> = sampled.map(|candidate| candidate.partition.stats(column)).collect();
        Some((column.name.clone(), Spread::of(&stats, column.column_type, rows as f64)?))
    };
    let stored = provider.columns.iter().filter(|column| column.derivation.is_none());
    Ok(Some((rows, stored.filter(is_used).filter_map(spread).collect())))
}

impl Spread {
    /// `sample` has the figures of some of the partitions, which together have so many `rows`.
    fn of(sample: &[ColumnStats], column_type: ColumnType, rows: f64) -> Option<Self> {
        let total = |figure: fn(&ColumnStats) -> u64| sample.iter().map(|stats| figure(stats) as f64).sum::<f64>();
        let (values, nulls, distinct) = (total(|it| it.values), total(|it| it.nulls), total(|it| it.distinct));
        if values == 0.0 || distinct == 0.0 {
            return None;
        }
        let ends = |stats: &ColumnStats| match stats.range {
            Some((Key::Int(least), Key::Int(greatest))) if column_type != ColumnType::Float => {
                Some((least as f64, greatest as f64))
            }
            _ => None,
        };
        let width = |(least, greatest): (f64, f64)| greatest - least + 1.0;
        let range = sample.iter().filter_map(ends).reduce(|one, other| (one.0.min(other.0), one.1.max(other.1)));
        let widths = sample.iter().filter_map(ends).map(width).sum::<f64>();
        // A value lies within the ranges of `depth` partitions. The more that values repeat within one of them, the more
        // of the others have it too.
        let scale = rows / (values + nulls);
        let depth = range.map_or(sample.len() as f64, |range| widths / width(range)) * scale;
        let distinct = distinct * scale / depth.max(1.0).powf(1.0 - (distinct / values).min(1.0));
        let distinct = distinct.min(range.map_or(f64::MAX, width)).max(1.0);
        Some(Self { distinct, share_null: nulls / (values + nulls), range })
    }
}
