//! `firndb bench pruning`: the harness's arguments, and its report as text.

use std::fs;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use clap::{ArgGroup, Args, Subcommand, ValueEnum};
use comfy_table::CellAlignment;
use indicatif::ProgressBar;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use super::cells::printable;
use super::output::{Failure, Format, Printer};
use super::table::ruled_table;
use crate::harness::{Builtin, Harness, Layout, Report, Workload};
use crate::{Database, Error, Result};

const LEGEND: &str = "Totals for one run of every query. scanned: partitions read; matching: those that hold matching \
                      rows;\nfewest: how many those rows could fill; *: the layout to use.";

#[derive(Subcommand)]
pub(super) enum Arguments {
    /// Compare layouts of a table under a workload, and recommend a clustering key
    ///
    /// It works on a copy in the temporary directory (TMPDIR), and never changes the table.
    Pruning(Pruning),
}

#[derive(Args)]
#[command(group(ArgGroup::new("source").required(true)))]
pub(super) struct Pruning {
    /// Measure a table of this database
    #[arg(long, value_name = "DB", group = "source", requires_all = ["table", "queries"])]
    db: Option<PathBuf>,
    /// Measure the Parquet files that match this path or quoted pattern
    #[arg(long, value_name = "PATTERN", group = "source", requires_all = ["table", "queries"])]
    parquet: Option<String>,
    /// Measure generated data
    #[arg(long, value_enum, group = "source", conflicts_with = "table")]
    workload: Option<Builtin>,
    /// The table, as the queries name it
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    /// A file of queries, each ended by a semicolon
    #[arg(long, value_name = "FILE")]
    queries: Option<PathBuf>,
    /// How many rows to generate
    #[arg(long, default_value_t = 1_000_000, conflicts_with_all = ["db", "parquet"])]
    rows: u64,
    /// Varies the generated rows and queries
    #[arg(long, default_value_t = 1, conflicts_with_all = ["db", "parquet"])]
    seed: u64,
    /// A key to try, as 'a, b' or 'HILBERT(a, b)'; repeat it for more [default: keys from the queries' filters]
    #[arg(long = "key", value_name = "KEY")]
    keys: Vec<String>,
    /// Compare keys at the first of these sizes, then the chosen layout at the others
    #[arg(long, value_name = "ROWS,…", value_delimiter = ',')]
    partition_rows: Vec<u32>,
    /// Recommend a key only if this many runs of the workload repay its rewrite
    #[arg(long, value_name = "RUNS", default_value_t = Harness::PAYBACK_RUNS)]
    payback_runs: u64,
    /// How the report is printed
    #[arg(long, value_enum, default_value_t = ReportFormat::Table)]
    format: ReportFormat,
    /// Also write the report, with pictures, to this file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum ReportFormat {
    /// A row for each layout, and the advice
    Table,
    /// Every figure of every query
    Json,
}

impl Arguments {
    pub fn format(&self) -> Format {
        let Self::Pruning(pruning) = self;
        match pruning.format {
            ReportFormat::Table => Format::Table,
            ReportFormat::Json => Format::Json,
        }
    }

    pub fn run(&self, printer: &mut Printer) -> Result<(), Failure> {
        let Self::Pruning(pruning) = self;
        let harness = Harness::new(pruning.workload()?).keys(&pruning.keys).payback_runs(pruning.payback_runs);
        let report = run_until_interrupted(&harness.partition_rows(pruning.partition_rows.clone()))?;
        // The figures took long to get, so they are printed even if the page cannot be written, and the reverse.
        let write = |path: &Path| fs::write(path, report.to_html()).map_err(|cause| Error::io("write", path, &cause));
        let written = pruning.html.as_deref().map_or(Ok(()), write);
        printer.print(&match pruning.format {
            ReportFormat::Table => as_text(&report),
            ReportFormat::Json => serde_json::to_string(&report).map_err(Error::internal)? + "\n",
        })?;
        printer.flush()?;
        Ok(written?)
    }
}

impl Pruning {
    fn workload(&self) -> Result<Workload> {
        let read = |path: &Path| fs::read_to_string(path).map_err(|cause| Error::io("read", path, &cause));
        let queries = self.queries.as_deref().map(read).transpose()?;
        match (self.workload, &self.db, &self.parquet, self.table.as_ref().zip(queries.as_ref())) {
            (Some(kind), ..) => {
                let builtin = Workload::builtin(kind, self.rows, self.seed);
                Ok(match &queries {
                    Some(queries) => builtin.with_queries(queries),
                    None => builtin,
                })
            }
            (_, Some(path), _, Some((table, queries))) => {
                super::require_existing(path)?;
                Ok(Workload::table(&Database::open(path)?, table, queries))
            }
            (_, _, Some(pattern), Some((table, queries))) => Ok(Workload::parquet(pattern, table, queries)),
            _ => Err(Error::invalid("give --workload, or --db or --parquet with --table and --queries")),
        }
    }
}

/// A first signal stops the run after its present step, so that the copy is deleted. A second stops it at once.
fn run_until_interrupted(harness: &Harness) -> Result<Report> {
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, interrupted.clone()).map_err(Error::internal)?;
        flag::register(signal, interrupted.clone()).map_err(Error::internal)?;
    }
    let spinner = ProgressBar::new_spinner();
    spinner.enable_steady_tick(Duration::from_millis(100));
    let report = harness.run_watched(|step| {
        spinner.set_message(printable(step).into_owned());
        if interrupted.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    spinner.finish_and_clear();
    report
}

fn as_text(report: &Report) -> String {
    let mut table = ruled_table();
    table.set_header(["layout"].into_iter().chain(Layout::HEADINGS));
    for (position, layout) in report.layouts.iter().enumerate() {
        let name = format!("{}{}", printable(&layout.name()), if report.is_chosen(position) { " *" } else { "" });
        table.add_row([name].into_iter().chain(layout.figures()));
    }
    table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    let advice = &report.recommendation;
    let warnings = report.warnings.iter().map(|warning| format!("warning: {warning}"));
    let closing = warnings.chain([advice.summary.clone()]).chain(advice.statement.clone());
    let closing: String = closing.map(|line| format!("{}\n", printable(&line))).collect();
    format!("{}: {}\n\n{}\n\n{LEGEND}\n\n{closing}", printable(&report.table), report.subject(), table.trim_fmt())
}
