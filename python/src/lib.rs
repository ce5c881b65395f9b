//! `firndb._native`: the engine's public API, for the Python package to build on.
//!
//! This crate holds only what Python cannot do for itself: releasing the GIL, noticing signals and forks, and passing
//! Arrow data. `_native.pyi` describes it.

#![deny(unsafe_code)]

mod connection;
mod error;
mod harness;
mod import;
mod process;
mod rows;
mod table;
mod value;
mod wait;

/// glibc gives a freed result's pages back at once, and faulting them in again took as long as the next scan itself.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Private to the `firndb` package.
#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;
    use std::sync::Arc;

    use firndb::StatementSplitter;
    use pyo3::prelude::*;
    use pyo3_arrow::PyArray;

    #[pymodule_export]
    use crate::connection::{Connection, Service};
    use crate::error::{Result, guarded};
    #[pymodule_export]
    use crate::harness::Workload;
    #[pymodule_export]
    use crate::import::cut_off_streams;
    #[pymodule_export]
    use crate::rows::{Reader, Rows};
    #[pymodule_export]
    use crate::table::{Stream, Table};
    #[pymodule_export]
    use crate::value::Predicate;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn run_program(py: Python<'_>, arguments: Vec<OsString>, own_command: Vec<OsString>) -> u8 {
        firndb::cli::start_workers_with(own_command);
        py.detach(|| firndb::cli::main(&arguments))
    }

    #[pyfunction]
    fn split_script(script: &str) -> Result<Vec<String>> {
        let mut splitter = StatementSplitter::new();
        splitter.push(script.trim_start_matches('\u{feff}'));
        splitter.finish();
        std::iter::from_fn(|| splitter.next_statement()).map(|statement| Ok(statement.sql()?.to_owned())).collect()
    }

    #[pyfunction]
    fn json_texts(py: Python<'_>, variants: PyArray) -> Result<PyArray> {
        py.detach(|| guarded(|| Ok(PyArray::from_array_ref(Arc::new(firndb::json_texts(variants.array())?)))))
    }
}
