//! The pruning harness.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use firndb::harness::{self, Builtin, Harness};
use pyo3::prelude::*;

use crate::connection::Connection;
use crate::error::{Exception, Result};
use crate::wait::wait;

const BUILTINS: [(&str, Builtin); 5] = [
    ("tpch", Builtin::Tpch),
    ("time-ordered", Builtin::TimeOrdered),
    ("shuffled", Builtin::Shuffled),
    ("skewed", Builtin::Skewed),
    ("late-arriving", Builtin::LateArriving),
];

#[pyclass(frozen, module = "firndb._native")]
pub struct Workload(harness::Workload);

#[pymethods]
impl Workload {
    #[staticmethod]
    fn table(py: Python<'_>, connection: &Connection, table: String, queries: String) -> Result<Self> {
        connection.run(py, move |session| Ok(Self(harness::Workload::table(session.database()?, &table, &queries))))
    }

    #[staticmethod]
    fn parquet(pattern: &str, table: &str, queries: &str) -> Self {
        Self(harness::Workload::parquet(pattern, table, queries))
    }

    #[staticmethod]
    fn builtin(name: &str, rows: u64, seed: u64, queries: Option<&str>) -> Result<Self> {
        let Some((_, kind)) = BUILTINS.into_iter().find(|(known, _)| *known == name) else {
            let known = BUILTINS.map(|(name, _)| name).join(", ");
            return Err(Exception::invalid(format!("there is no workload '{name}'; use one of {known}")));
        };
        Ok(Self(
            queries.into_iter().fold(harness::Workload::builtin(kind, rows, seed), harness::Workload::with_queries),
        ))
    }

    /// The report as JSON and as a page.
    fn compare(
        &self,
        py: Python<'_>,
        keys: Vec<String>,
        partition_rows: Vec<u32>,
        payback_runs: Option<u64>,
    ) -> Result<(String, String)> {
        let harness = Harness::new(self.0.clone()).keys(keys).partition_rows(partition_rows);
        let harness = payback_runs.into_iter().fold(harness, Harness::payback_runs);
        let interrupted = Arc::new(AtomicBool::new(false));
        let seen = interrupted.clone();
        let watch = move |_: &str| {
            if seen.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let run = move || {
            let report = harness.run_watched(watch)?;
            Ok((serde_json::to_string(&report).map_err(Exception::internal)?, report.to_html()))
        };
        wait(py, || interrupted.store(true, Ordering::Relaxed), run)
    }
}
