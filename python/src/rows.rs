//! Arrow batches on their way into or out of the engine.
//!
//! Rows are a part that is kept, which any number of readers see, and a rest that the first reader to reach it takes.

use std::collections::HashMap;
use std::sync::Arc;

use firndb::arrow::array::ffi_stream::FFI_ArrowArrayStream;
use firndb::arrow::array::{RecordBatch, RecordBatchIterator};
use firndb::arrow::datatypes::SchemaRef;
use firndb::arrow::error::ArrowError;
use firndb::{BatchSource, Monitor, QueryResult, Scan, Stats};
use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use pyo3_arrow::PyRecordBatch;
use pyo3_arrow::ffi::to_schema_pycapsule;

use crate::error::{Exception, Result};
use crate::import::Imported;
use crate::process::InProcess;
use crate::wait::wait;

/// A result is read this far at once, so that most errors are raised by the call that caused them.
const ROWS_READ_AHEAD: usize = 1 << 16;
const TAKEN: &str = "these rows were a stream, and have been read already; produce them again, or keep them by calling \
                     to_arrow() or read_all() first";

type Source = Box<dyn Iterator<Item = firndb::Result<RecordBatch>> + Send>;

struct Shared {
    schema: SchemaRef,
    monitor: Monitor,
    state: Mutex<State>,
    /// Once the rows have ended. A session's monitor goes on to count other statements.
    final_stats: Mutex<Option<Stats>>,
}

struct State {
    kept: Vec<RecordBatch>,
    /// An error if it has failed or been taken.
    rest: firndb::Result<Option<Source>>,
}

impl Shared {
    fn keep(&self, wanted_rows: usize) -> firndb::Result<()> {
        let state = &mut *self.state.lock();
        let mut rows: usize = state.kept.iter().map(RecordBatch::num_rows).sum();
        while rows < wanted_rows {
            // Taken, so that a panic does not leave what looks like a sound stream.
            let Some(mut source) = state.take_rest()? else { break };
            state.rest = self.next_of(&mut source).map(|batch| {
                rows += batch.as_ref()?.num_rows();
                state.kept.extend(batch);
                Some(source)
            });
        }
        Ok(())
    }

    fn next_of(&self, source: &mut Source) -> firndb::Result<Option<RecordBatch>> {
        let next = source.next().transpose()?;
        if next.is_none() {
            *self.final_stats.lock() = Some(self.monitor.stats());
        }
        Ok(next)
    }
}

impl State {
    fn take_rest(&mut self) -> firndb::Result<Option<Source>> {
        let source = self.rest.as_mut().map_err(|error| error.clone())?.take();
        if source.is_some() {
            self.rest = Err(ArrowError::ExternalError(TAKEN.into()).into());
        }
        Ok(source)
    }
}

#[pyclass(frozen, module = "firndb._native")]
pub struct Rows {
    shared: InProcess<Arc<Shared>>,
    #[pyo3(get)]
    query_id: Option<String>,
    #[pyo3(get)]
    rows_changed: Option<u64>,
    #[pyo3(get)]
    time_zone: String,
}

impl Rows {
    fn of(schema: SchemaRef, source: Source, monitor: Monitor) -> Self {
        let state = Mutex::new(State { kept: Vec::new(), rest: Ok(Some(source)) });
        let shared = InProcess::new(Arc::new(Shared { schema, monitor, state, final_stats: Mutex::default() }));
        Self { shared, query_id: None, rows_changed: None, time_zone: "UTC".to_owned() }
    }

    pub fn of_statement(result: QueryResult, monitor: Monitor, time_zone: String) -> Result<Self> {
        let (query_id, rows_changed) = (Some(result.query_id().to_owned()), result.rows_changed());
        let Self { shared, .. } = Self::of(result.schema(), Box::new(result), monitor);
        shared.get()?.keep(ROWS_READ_AHEAD)?;
        Ok(Self { shared, query_id, rows_changed, time_zone })
    }

    pub fn of_scan(scan: Scan) -> Result<Self> {
        let monitor = Monitor::default();
        let batches = scan.monitor(&monitor).run()?;
        Ok(Self::of(batches.schema(), Box::new(batches), monitor))
    }

    pub fn source(&self) -> Result<SharedRows> {
        Ok(SharedRows(self.shared.get()?.clone()))
    }
}

#[pymethods]
impl Rows {
    #[new]
    fn new(stream: &Bound<'_, PyAny>) -> Result<Self> {
        let batches = Imported::new(stream)?;
        Ok(Self::of(batches.schema.clone(), Box::new(batches), Monitor::default()))
    }

    #[pyo3(signature = (rows=usize::MAX))]
    fn keep(&self, py: Python<'_>, rows: usize) -> Result<()> {
        let shared = self.shared.get()?.clone();
        let monitor = shared.monitor.clone();
        wait(py, || monitor.cancel(), move || Ok(shared.keep(rows)?))
    }

    fn reader(&self) -> Result<Reader> {
        let rows = self.source()?;
        Ok(Reader { monitor: rows.0.monitor.clone(), place: InProcess::new(Arc::new(Mutex::new(rows.start()))) })
    }

    fn stats(&self) -> Result<HashMap<&'static str, u64>> {
        let shared = self.shared.get()?;
        let stats = shared.final_stats.lock().unwrap_or_else(|| shared.monitor.stats());
        Ok(HashMap::from([
            ("partitions_total", stats.partitions_total),
            ("partitions_scanned", stats.partitions_scanned),
            ("partitions_written", stats.partitions_written),
            ("bytes_scanned", stats.bytes_scanned),
            ("result_cached", stats.result_cached.into()),
        ]))
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyCapsule>> {
        let refusal =
            |cause| Exception::invalid(format!("Arrow cannot pass a column's name ({cause}); give it an alias"));
        to_schema_pycapsule(py, self.shared.get()?.schema.as_ref()).map_err(refusal)
    }

    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let reader = self.reader()?;
        let batches = std::iter::from_fn(move || reader.next_for_another_library().transpose());
        let stream = RecordBatchIterator::new(batches, self.shared.get()?.schema.clone());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(stream)), c"arrow_array_stream")
    }
}

pub struct SharedRows(Arc<Shared>);

impl SharedRows {
    pub fn start(&self) -> Place {
        Place { shared: self.0.clone(), next_kept: 0, rest: None }
    }
}

impl BatchSource for SharedRows {
    fn schema(&self) -> SchemaRef {
        self.0.schema.clone()
    }

    fn row_count(&self) -> Option<usize> {
        let state = self.0.state.try_lock()?;
        matches!(state.rest, Ok(None)).then(|| state.kept.iter().map(RecordBatch::num_rows).sum())
    }

    fn batches(&self) -> Box<dyn Iterator<Item = firndb::Result<RecordBatch>> + '_> {
        Box::new(self.start())
    }
}

/// How far one reader has come.
pub struct Place {
    shared: Arc<Shared>,
    next_kept: usize,
    /// Once it has passed the kept rows. After an error it repeats that, and never seems to have ended well.
    rest: Option<firndb::Result<Option<Source>>>,
}

impl Place {
    /// `None` if the answer takes work or waiting.
    fn next_at_once(&mut self) -> Option<Option<RecordBatch>> {
        let state = self.shared.state.try_lock()?;
        let batch = state.kept.get(self.next_kept).cloned();
        self.next_kept += usize::from(batch.is_some());
        (batch.is_some() || matches!(state.rest, Ok(None))).then_some(batch)
    }

    fn next_batch(&mut self) -> firndb::Result<Option<RecordBatch>> {
        if self.rest.is_none() {
            let mut state = self.shared.state.lock();
            if let Some(batch) = state.kept.get(self.next_kept) {
                self.next_kept += 1;
                return Ok(Some(batch.clone()));
            }
            self.rest = Some(state.take_rest());
        }
        match &mut self.rest {
            Some(Ok(Some(source))) => {
                self.shared.next_of(source).inspect_err(|error| self.rest = Some(Err(error.clone())))
            }
            Some(Err(error)) => Err(error.clone()),
            _ => Ok(None),
        }
    }
}

impl Iterator for Place {
    type Item = firndb::Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().transpose()
    }
}

#[pyclass(frozen, module = "firndb._native")]
pub struct Reader {
    place: InProcess<Arc<Mutex<Place>>>,
    monitor: Monitor,
}

impl Reader {
    fn next_at_once(&self) -> Option<Option<RecordBatch>> {
        self.place.get().ok()?.try_lock()?.next_at_once()
    }

    fn wait_for_next(&self, py: Python<'_>) -> Result<Option<RecordBatch>> {
        let place = self.place.get()?.clone();
        wait(py, || self.monitor.cancel(), move || Ok(place.lock().next_batch()?))
    }

    /// The caller may hold the GIL, which the query needs if it reads a Python stream, so this lets go of it.
    fn next_for_another_library(&self) -> Result<Option<RecordBatch>, ArrowError> {
        if let Some(next) = self.next_at_once() {
            return Ok(next);
        }
        let next = Python::try_attach(|py| self.wait_for_next(py).map_err(|error| PyErr::from(error).to_string()));
        // Arrow aborts on a message that a C string cannot hold.
        next.unwrap_or_else(|| Err("Python is shutting down".to_owned()))
            .map_err(|message| ArrowError::ExternalError(message.replace('\0', "\\0").into()))
    }
}

#[pymethods]
impl Reader {
    fn next_batch(&self, py: Python<'_>) -> Result<Option<PyRecordBatch>> {
        Ok(self.next_at_once().map_or_else(|| self.wait_for_next(py), Ok)?.map(PyRecordBatch::new))
    }
}
