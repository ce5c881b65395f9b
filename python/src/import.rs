//! Arrow streams that Python produces.
//!
//! The engine reads them on its own threads. Python ends any thread that calls it while it shuts down, and ending one
//! of these aborts the process. So every stream is cut off just before that.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use firndb::arrow::array::{RecordBatch, RecordBatchReader};
use firndb::arrow::datatypes::SchemaRef;
use firndb::arrow::error::ArrowError;
use parking_lot::RwLock;
use pyo3::prelude::*;
use pyo3_arrow::PyRecordBatchReader;

use crate::error::{Result, guarded};

const LONGEST_WAIT_AT_EXIT: Duration = Duration::from_secs(1);

/// A count, not a flag, so that later exit handlers can still write their data.
static CUTS: AtomicU64 = AtomicU64::new(0);
static CALLS: RwLock<()> = RwLock::new(());

#[pyfunction]
pub fn cut_off_streams(py: Python<'_>) {
    CUTS.fetch_add(1, Ordering::SeqCst);
    py.detach(|| drop(CALLS.try_write_for(LONGEST_WAIT_AT_EXIT)));
}

pub struct Imported {
    pub schema: SchemaRef,
    /// Empty only while it is dropped.
    reader: Option<Box<dyn RecordBatchReader + Send>>,
    cuts_before: u64,
}

impl Imported {
    pub fn new(stream: &Bound<'_, PyAny>) -> Result<Self> {
        let reader = guarded(|| Ok(stream.extract::<PyRecordBatchReader>()?.into_reader()?))?;
        Ok(Self { schema: reader.schema(), reader: Some(reader), cuts_before: CUTS.load(Ordering::SeqCst) })
    }

    fn is_cut_off(&self) -> bool {
        CUTS.load(Ordering::SeqCst) != self.cuts_before
    }
}

impl Iterator for Imported {
    type Item = firndb::Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let _call = CALLS.read_recursive();
        if self.is_cut_off() {
            return Some(Err(ArrowError::ExternalError("Python is shutting down".into()).into()));
        }
        self.reader.as_mut()?.next().map(|batch| Ok(batch?))
    }
}

impl Drop for Imported {
    fn drop(&mut self) {
        let _call = CALLS.read_recursive();
        let reader = self.reader.take();
        if self.is_cut_off() {
            std::mem::forget(reader);
        }
    }
}
