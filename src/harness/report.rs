//! What a comparison found.

use serde::Serialize;

use super::ranges::ColumnRanges;
use super::{Recommendation, html, units};

/// The measurements of every layout, and what follows from them. It serialises to the program's JSON.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The table's full name.
    pub table: String,
    /// How many rows it has.
    pub rows: u64,
    /// The workload, in order.
    pub queries: Vec<Query>,
    /// Arrival order, then the keys, then other partition sizes.
    pub layouts: Vec<Layout>,
    /// The key to use, if any.
    pub recommendation: Recommendation,
    /// A message for each query whose answer differed between layouts.
    pub warnings: Vec<String>,
}

/// One query of the workload.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Query {
    /// The line on which it starts, counted from 1.
    pub line: u64,
    /// Its text.
    pub sql: String,
    /// The columns of the table that its filters test.
    pub filtered_columns: Vec<String>,
    /// The rows of the table that pass those filters, before any join or limit.
    pub rows_matching: u64,
    /// Whether every layout gave the same rows, in any order, with floats equal but for rounding.
    pub answers_agree: bool,
}

/// One arrangement of the table's rows in partitions.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Layout {
    /// What follows `CLUSTER BY`, or `None` for arrival order.
    pub key: Option<String>,
    /// The rows in the largest partition.
    pub partition_rows: u32,
    /// How many partitions there are.
    pub partitions: u64,
    /// Their stored size.
    pub bytes: u64,
    /// What was written to get here from arrival order.
    pub bytes_rewritten: u64,
    /// How long that took.
    pub rewrite_seconds: f64,
    /// The cost of running each query once.
    pub total: Cost,
    /// The cost of each query, in the order of [`Report::queries`].
    pub queries: Vec<Cost>,
    #[serde(skip)]
    pub(super) ranges: Vec<ColumnRanges>,
}

/// What queries read, beside the least that they could.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Cost {
    /// The table's partitions from which data was read.
    pub partitions_scanned: u64,
    /// Those that hold a row which passes the filters: the best that pruning by filters can do in this layout.
    pub partitions_matching: u64,
    /// The fewest that those rows could fill: the best that any layout can do with partitions of these sizes.
    pub partitions_fewest: u64,
    /// The stored size of the data read from the table.
    pub bytes_scanned: u64,
    /// The quickest of three runs, with the data cached and the result cache off.
    pub seconds: f64,
}

impl<'a> std::iter::Sum<&'a Self> for Cost {
    fn sum<I: Iterator<Item = &'a Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |total, cost| Self {
            partitions_scanned: total.partitions_scanned + cost.partitions_scanned,
            partitions_matching: total.partitions_matching + cost.partitions_matching,
            partitions_fewest: total.partitions_fewest + cost.partitions_fewest,
            bytes_scanned: total.bytes_scanned + cost.bytes_scanned,
            seconds: total.seconds + cost.seconds,
        })
    }
}

impl Report {
    /// One page, with no scripts and nothing to fetch.
    pub fn to_html(&self) -> String {
        html::page(self)
    }

    pub(crate) fn subject(&self) -> String {
        let queries = if self.queries.len() == 1 { "query" } else { "queries" };
        format!("{} rows, {} {queries}", units::count(self.rows), self.queries.len())
    }

    /// Whether the layout at this position is the one to use.
    pub(crate) fn is_chosen(&self, position: usize) -> bool {
        position == if self.recommendation.key.is_some() { self.recommendation.best_layout } else { 0 }
    }
}

impl Layout {
    /// The headings of [`Self::figures`].
    pub(crate) const HEADINGS: [&str; 9] =
        ["partitions", "rows each", "share", "scanned", "matching", "fewest", "bytes", "time", "rewritten"];

    pub(crate) fn name(&self) -> String {
        layout_name(self.key.as_deref())
    }

    /// The share of its partitions that the average query scans.
    pub(super) fn scanned_share(&self) -> f64 {
        self.total.partitions_scanned as f64 / (self.partitions * self.queries.len() as u64).max(1) as f64
    }

    pub(crate) fn figures(&self) -> [String; 9] {
        [
            units::count(self.partitions),
            units::count(self.partition_rows.into()),
            units::percent(self.scanned_share()),
            units::count(self.total.partitions_scanned),
            units::count(self.total.partitions_matching),
            units::count(self.total.partitions_fewest),
            units::bytes(self.total.bytes_scanned),
            units::seconds(self.total.seconds),
            units::bytes(self.bytes_rewritten),
        ]
    }
}

pub(super) fn layout_name(key: Option<&str>) -> String {
    key.unwrap_or("arrival order").to_owned()
}
