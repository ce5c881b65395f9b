//! Chooses the layouts to try, and measures each.
//!
//! A layout costs a rewrite of the table, so the search is greedy: each promising column alone, then the best of
//! those together, then the chosen layout in other partition sizes.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Instant;

use super::answer::Answer;
use super::ranges::ColumnRanges;
use super::report::layout_name;
use super::scratch::Scratch;
use super::workload::{Statement, at_line};
use super::{Cost, Harness, Layout, Query, Recommendation, Report};
use crate::error::{Error, ErrorKind, Result};
use crate::sql::analysis::key_clause;
use crate::types::{MAX_PARTITION_ROWS, display_name};
use crate::{Column, ColumnType};

const MAX_SINGLE_KEYS: usize = 4;
const SIZE_STEP: u32 = 4;
/// Smaller partitions than this are tried only on request.
const LEAST_DEFAULT_PARTITION_ROWS: u32 = 100;

type Watch<'a> = &'a mut dyn FnMut(&str) -> ControlFlow<()>;

struct Comparison<'a> {
    scratch: Scratch,
    statements: &'a [Statement],
    watch: Watch<'a>,
    /// The columns that filters test, the most promising first.
    filtered: Vec<Column>,
    queries: Vec<Query>,
    /// In arrival order.
    answers: Vec<Answer>,
    layouts: Vec<Layout>,
    warnings: Vec<String>,
}

pub(super) fn run(harness: &Harness, watch: Watch<'_>) -> Result<Report> {
    let statements = &harness.workload.statements()?;
    if let Some(size) = harness.partition_rows.iter().find(|size| !(1..=MAX_PARTITION_ROWS).contains(size)) {
        return Err(Error::invalid(format!("a partition cannot have {size} rows; give 1 to {MAX_PARTITION_ROWS}")));
    }
    let clauses = harness.keys.iter().map(|key| key_clause(key).map_err(in_key(key))).collect::<Result<Vec<_>>>()?;
    announce(watch, "loading the table")?;
    let mut scratch = Scratch::load(&harness.workload, statements, harness.partition_rows.first().copied())?;
    for (clause, key) in clauses.iter().zip(&harness.keys) {
        scratch.set_key(clause).map_err(in_key(key))?;
    }
    let (filtered, queries, answers, layouts, warnings) = Default::default();
    let mut comparison = Comparison { scratch, statements, watch, filtered, queries, answers, layouts, warnings };
    comparison.study_queries()?;
    comparison.try_layout(None, None)?;
    if clauses.is_empty() {
        comparison.search_keys()?;
    }
    clauses.iter().try_for_each(|clause| comparison.try_layout(Some(clause), None).map(drop))?;
    let recommendation = Recommendation::choose(&comparison.scratch.table, &comparison.layouts, harness.payback_runs);
    for size in comparison.other_sizes(&harness.partition_rows) {
        comparison.try_layout(recommendation.key.as_deref(), Some(size))?;
    }
    comparison.into_report(recommendation)
}

fn in_key(key: &str) -> impl Fn(Error) -> Error {
    move |error| error.within(format_args!("in the key `{key}`"))
}

fn announce(watch: Watch<'_>, step: &str) -> Result<()> {
    watch(step).continue_value().ok_or_else(|| Error::new(ErrorKind::Cancelled, "the comparison was cancelled"))
}

impl Comparison<'_> {
    /// Ranks columns by the rows that the queries which test them have no need of.
    fn study_queries(&mut self) -> Result<()> {
        let original = self.scratch.original()?;
        let mut needless_rows = BTreeMap::<String, u64>::new();
        for Statement { line, sql, .. } in self.statements {
            announce(self.watch, &format!("studying the query at line {line}"))?;
            let matching = self.scratch.matching_rows(sql).map_err(at_line(*line))?;
            for column in &matching.columns {
                *needless_rows.entry(column.clone()).or_default() += original.row_count() - matching.rows;
            }
            self.queries.push(Query {
                line: *line,
                sql: sql.clone(),
                filtered_columns: matching.columns.into_iter().collect(),
                rows_matching: matching.rows,
                answers_agree: true,
            });
        }
        let promise = |column: &Column| needless_rows.get(column.name()).copied().unwrap_or(0);
        self.filtered = original.columns().iter().filter(|column| promise(column) > 0).cloned().collect();
        self.filtered.sort_by_key(|column| std::cmp::Reverse(promise(column)));
        Ok(())
    }

    fn search_keys(&mut self) -> Result<()> {
        let mut singles = Vec::new();
        for column in self.filtered.clone().into_iter().take(MAX_SINGLE_KEYS) {
            singles.push((self.try_layout(Some(&format!("({})", display_name(column.name()))), None)?, column));
        }
        singles.sort_by_key(|(bytes_scanned, _)| *bytes_scanned);
        let best_first: Vec<Column> = singles.into_iter().map(|(_, column)| column).collect();
        combined_keys(&best_first).iter().try_for_each(|clause| self.try_layout(Some(clause), None).map(drop))
    }

    fn other_sizes(&self, requested: &[u32]) -> Vec<u32> {
        if let Some((_, others)) = requested.split_first() {
            return others.to_vec();
        }
        let Some(arrival) = self.layouts.first() else { return Vec::new() };
        let size = arrival.partition_rows;
        let smaller = Some(size / SIZE_STEP).filter(|size| *size >= LEAST_DEFAULT_PARTITION_ROWS);
        // Only a table that is cut by rows, and not by bytes, can have larger partitions.
        let can_grow = arrival.partitions > SIZE_STEP.into() && self.scratch.is_cut_by_rows();
        smaller.into_iter().chain(can_grow.then(|| size.saturating_mul(SIZE_STEP).min(MAX_PARTITION_ROWS))).collect()
    }

    /// Returns the bytes that the workload scans.
    fn try_layout(&mut self, key: Option<&str>, partition_rows: Option<u32>) -> Result<u64> {
        let name = layout_name(key);
        announce(self.watch, &format!("building {name}"))?;
        let (bytes_rewritten, rewrite_seconds) =
            self.build(key, partition_rows).map_err(|error| error.within(&name))?;
        let snapshot = self.scratch.snapshot()?;
        let partitions = snapshot.partitions()?;
        let mut costs = Vec::new();
        for (index, query) in self.queries.iter_mut().enumerate() {
            announce(self.watch, &format!("{name}: the query at line {}", query.line))?;
            let (cost, answer) = self.scratch.measure(&query.sql, &partitions).map_err(at_line(query.line))?;
            costs.push(cost);
            match self.answers.get(index) {
                None => self.answers.push(answer),
                Some(first) if query.answers_agree && !first.agrees_with(&answer) => {
                    query.answers_agree = false;
                    self.warnings.push(format!(
                        "the query at line {} gives another answer under {name}; unless it depends on chance, the \
                         clock or the order of rows (as LIMIT without ORDER BY does), please report this",
                        query.line
                    ));
                }
                Some(_) => {}
            }
        }
        let total: Cost = costs.iter().sum();
        self.layouts.push(Layout {
            key: key.map(Into::into),
            partition_rows: partitions.iter().map(|partition| partition.rows).max().unwrap_or(0),
            partitions: snapshot.partition_count(),
            bytes: snapshot.stored_bytes(),
            bytes_rewritten,
            rewrite_seconds,
            total,
            queries: costs,
            ranges: self.filtered.iter().map(|column| ColumnRanges::of(column, &partitions)).collect(),
        });
        Ok(total.bytes_scanned)
    }

    /// Returns the bytes and seconds of the rewrite. One rewrite can change both size and key, so only one counts.
    fn build(&mut self, key: Option<&str>, partition_rows: Option<u32>) -> Result<(u64, f64)> {
        let started = Instant::now();
        self.scratch.reset(partition_rows)?;
        let resizing = match partition_rows {
            Some(_) => (self.scratch.snapshot()?.stored_bytes(), started.elapsed().as_secs_f64()),
            None => (0, 0.0),
        };
        let Some(key) = key else { return Ok(resizing) };
        self.scratch.set_key(key)?;
        let started = Instant::now();
        let bytes = self.scratch.recluster()?;
        Ok(if bytes > 0 { (bytes, started.elapsed().as_secs_f64()) } else { resizing })
    }

    fn into_report(self, recommendation: Recommendation) -> Result<Report> {
        let Self { scratch, queries, layouts, warnings, .. } = self;
        let rows = scratch.original()?.row_count();
        Ok(Report { table: scratch.table.clone(), rows, queries, layouts, recommendation, warnings })
    }
}

/// The best two columns in either order, and the best two and three along a Hilbert curve.
fn combined_keys(best_first: &[Column]) -> Vec<String> {
    let [first, second, rest @ ..] = best_first else { return Vec::new() };
    let name = |column: &Column| display_name(column.name());
    // Timestamps rarely tie, which would leave the next column no say.
    let leading = |column: &Column| match column.column_type() {
        ColumnType::Timestamp { .. } => format!("TO_DATE({})", name(column)),
        _ => name(column),
    };
    let mut keys = vec![
        format!("({}, {})", leading(first), name(second)),
        format!("({}, {})", leading(second), name(first)),
        format!("HILBERT({}, {})", name(first), name(second)),
    ];
    keys.extend(rest.first().map(|third| format!("HILBERT({}, {}, {})", name(first), name(second), name(third))));
    keys
}
