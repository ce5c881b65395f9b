//! Measures how well a workload prunes under different layouts of a table, and recommends a clustering key.
//!
//! The rows are copied to a scratch database in the temporary directory. There each layout is built by `RECLUSTER`
//! and queried through a [`Session`](crate::Session), so every figure is the engine's own.
//!
//! ```
//! use firndb::harness::{Builtin, Harness, Workload};
//!
//! let workload = Workload::builtin(Builtin::Shuffled, 2000, 7)
//!     .with_queries("SELECT SUM(amount) FROM events WHERE customer < 50");
//! let report = Harness::new(workload).partition_rows([200]).run()?;
//! assert_eq!(report.recommendation.key.as_deref(), Some("(CUSTOMER)"));
//! # Ok::<(), firndb::Error>(())
//! ```

mod answer;
mod builtin;
mod comparison;
mod html;
mod ranges;
mod recommendation;
mod report;
mod scratch;
mod units;
mod workload;

use std::ops::ControlFlow;

pub use builtin::Builtin;
pub use recommendation::Recommendation;
pub use report::{Cost, Layout, Query, Report};
pub use workload::Workload;

use crate::error::Result;

/// A comparison of layouts that has not started.
#[derive(Debug)]
#[must_use = "a harness does nothing until it is run"]
pub struct Harness {
    workload: Workload,
    keys: Vec<String>,
    partition_rows: Vec<u32>,
    payback_runs: u64,
}

impl Harness {
    /// How many runs of the workload a rewrite may take to pay for itself, unless told otherwise.
    pub const PAYBACK_RUNS: u64 = 100;

    /// Compares arrival order with keys on the columns that the queries filter by.
    pub fn new(workload: Workload) -> Self {
        Self { workload, keys: Vec::new(), partition_rows: Vec::new(), payback_runs: Self::PAYBACK_RUNS }
    }

    /// Tries these keys instead, each written as `a`, `TO_DATE(ts), b` or `HILBERT(a, b)`.
    pub fn keys(self, keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { keys: keys.into_iter().map(Into::into).collect(), ..self }
    }

    /// Compares keys in partitions of the first of these sizes, then tries the chosen layout at the others.
    ///
    /// The default is the table's own size, then a quarter of it and four times it.
    pub fn partition_rows(self, sizes: impl IntoIterator<Item = u32>) -> Self {
        Self { partition_rows: sizes.into_iter().collect(), ..self }
    }

    /// Recommends a key only if this many runs of the workload save the bytes that its rewrite reads and writes.
    pub fn payback_runs(self, payback_runs: u64) -> Self {
        Self { payback_runs, ..self }
    }

    /// Builds and measures every layout.
    pub fn run(&self) -> Result<Report> {
        self.run_watched(|_| ControlFlow::Continue(()))
    }

    /// Like [`run`](Self::run), and tells `watch` of each step before it starts. A break cancels the run.
    pub fn run_watched(&self, mut watch: impl FnMut(&str) -> ControlFlow<()>) -> Result<Report> {
        comparison::run(self, &mut watch)
    }
}
