//! EXPLAIN: a plan's operators, and what became of the partitions of each table in it.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::physical_plan::{ExecutionPlan, displayable};

use super::exec::TableScanExec;
use crate::error::Result;
use crate::monitor::{Monitor, ScanStats};
use crate::sql::describe::Report;
use crate::sql::result::Output;

type Figure = (&'static str, fn(&Scan) -> u64);

const PLANNED: [Figure; 3] = [
    ("partitionsTotal", |scan| scan.stats.partitions_total),
    ("partitionsAssigned", |scan| scan.partitions_assigned),
    ("bytesAssigned", |scan| scan.bytes_assigned),
];
const MEASURED: [Figure; 10] = [
    ("partitionsScanned", |scan| scan.stats.partitions_scanned),
    ("bytesScanned", |scan| scan.stats.bytes_scanned),
    ("skippedByFilter", |scan| scan.stats.skipped_by_filter),
    ("skippedBySearch", |scan| scan.stats.skipped_by_search),
    ("skippedByJoin", |scan| scan.stats.skipped_by_join),
    ("skippedByTopK", |scan| scan.stats.skipped_by_top_k),
    ("skippedByLimit", |scan| scan.stats.skipped_by_limit),
    ("skippedByMetadata", |scan| scan.stats.skipped_by_metadata),
    ("blocksTotal", |scan| scan.stats.blocks_total),
    ("blocksSkipped", |scan| scan.stats.blocks_skipped),
];

#[derive(Clone, Copy)]
pub(in crate::sql) struct ExplainOptions {
    pub is_text: bool,
    /// Whether the query is run, to show what it read.
    pub analyzes: bool,
}

#[derive(Clone)]
struct Scan {
    stats: ScanStats,
    partitions_assigned: u64,
    bytes_assigned: u64,
}

#[derive(Default)]
struct Line {
    id: Option<usize>,
    parent: Option<usize>,
    depth: usize,
    operation: String,
    table: Option<String>,
    expressions: Option<String>,
    /// Those that its figures add up.
    scans: Vec<Scan>,
}

impl Line {
    fn figure(&self, (_, of): Figure) -> Option<u64> {
        (self.id.is_none() || !self.scans.is_empty()).then(|| self.scans.iter().map(of).sum())
    }

    fn text(&self, figures: &[Figure]) -> String {
        let figures = figures.iter().filter_map(|figure| Some(format!("{}={}", figure.0, self.figure(*figure)?)));
        let figures = figures.collect::<Vec<_>>().join(", ");
        let figures = (!figures.is_empty()).then(|| format!("{{{figures}}}"));
        let parts = [Some(&self.operation), self.table.as_ref(), self.expressions.as_ref(), figures.as_ref()];
        "  ".repeat(self.depth) + &parts.into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join("  ")
    }
}

/// `monitor` is the statement's, which also knows of the scans that planning has done away with.
pub(in crate::sql) fn explain(
    plan: &Arc<dyn ExecutionPlan>,
    monitor: &Monitor,
    options: ExplainOptions,
) -> Result<Output> {
    let mut lines = operators(plan);
    let mut unlisted = monitor.scans();
    for listed in lines.iter().flat_map(|line| &line.scans) {
        unlisted.iter().position(|stats| *stats == listed.stats).map(|index| unlisted.remove(index));
    }
    for stats in unlisted {
        let (id, table) = (Some(lines.len()), Some(stats.table.clone()));
        let scans = vec![Scan { partitions_assigned: stats.partitions_scanned, bytes_assigned: 0, stats }];
        let expressions = Some("answered while planning".to_owned());
        lines.push(Line { id, operation: "TableScan".into(), table, expressions, scans, ..Line::default() });
    }
    let scans = lines.iter().flat_map(|line| line.scans.clone()).collect();
    lines.insert(0, Line { operation: "GlobalStats".into(), scans, ..Line::default() });
    let figures = [&PLANNED[..], if options.analyzes { &MEASURED } else { &[] }].concat();
    if options.is_text {
        return Report::of(&lines).text("content", |line| line.text(&figures)).finish().into_output();
    }
    let table = Report::of(&lines)
        .maybe_number("step", |line| line.id.map(|_| 1))
        .maybe_number("id", |line| line.id)
        .maybe_text("parentOperators", |line| line.parent.map(|parent| format!("[{parent}]")))
        .text("operation", |line| &line.operation)
        .maybe_text("objects", |line| line.table.as_ref())
        .maybe_text("expressions", |line| line.expressions.as_ref());
    let table = figures.iter().fold(table, |table, figure| table.maybe_number(figure.0, |line| line.figure(*figure)));
    table.finish().into_output()
}

/// Each operator before its inputs, leaving out those that only let other work run in between.
fn operators(root: &Arc<dyn ExecutionPlan>) -> Vec<Line> {
    let (mut lines, mut waiting) = (Vec::new(), vec![(root, None, 0)]);
    while let Some((step, mut parent, mut depth)) = waiting.pop() {
        if step.name() != "CooperativeExec" {
            lines.push(Line { id: Some(lines.len()), parent, depth, ..describe(step.as_ref()) });
            (parent, depth) = (Some(lines.len() - 1), depth + 1);
        }
        waiting.extend(step.children().into_iter().rev().map(|child| (child, parent, depth)));
    }
    lines
}

fn describe(step: &dyn ExecutionPlan) -> Line {
    let text = displayable(step).one_line().to_string();
    let expressions = text.split_once(": ").map(|(_, details)| details.trim_end().to_owned());
    let line = Line { operation: step.name().trim_end_matches("Exec").to_owned(), expressions, ..Line::default() };
    let Some(TableScanExec { plan, .. }) = step.downcast_ref() else { return line };
    let stats = plan.monitor.scan_stats();
    let assigned: HashSet<_> = plan.tasks.iter().map(|task| task.partition).collect();
    let partitions = plan.candidates.iter().map(|candidate| &candidate.partition);
    let bytes_assigned =
        partitions.filter(|partition| assigned.contains(&partition.id)).map(|partition| partition.bytes).sum();
    let scan = Scan { stats, partitions_assigned: assigned.len() as u64, bytes_assigned };
    Line { table: Some(scan.stats.table.clone()), scans: vec![scan], ..line }
}
