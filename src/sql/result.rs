//! What a statement returns.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::{Int64Type, SchemaRef};
use datafusion::common::ScalarValue;

use super::query::Batches;
use super::recall::{Recording, SavedResult};
use super::spool::Spool;
use crate::error::{Error, Result};
use crate::version::StatementId;
use crate::{Monitor, Stats};

/// A statement's rows, before it is known which statement they answer.
pub(super) enum Output {
    /// With the name under which the result cache should keep it.
    Streamed(Batches, Option<String>),
    Cached(SavedResult),
    Ready(RecordBatch),
    Spooled(Spool),
}

impl Output {
    /// The one row that a statement without a result of its own returns.
    pub fn status(text: impl Into<String>) -> Result<Self> {
        Self::row([("status", Arc::new(StringArray::from(vec![text.into()])) as ArrayRef)])
    }

    pub fn done() -> Result<Self> {
        Self::status("Statement executed successfully.")
    }

    /// For the failure that `IF EXISTS` or `IF NOT EXISTS` allows for: its cause, without its remedy.
    pub fn excused(error: &Error) -> Result<Self> {
        let message = error.to_string();
        Self::status(format!("Statement executed successfully ({}).", message.split(';').next().unwrap_or_default()))
    }

    pub fn counts<'a>(counts: impl IntoIterator<Item = (&'a str, u64)>) -> Result<Self> {
        Self::row(
            counts.into_iter().map(|(name, count)| (name, Arc::new(Int64Array::from(vec![count as i64])) as ArrayRef)),
        )
    }

    pub fn value(name: &str, value: &ScalarValue) -> Result<Self> {
        Ok(Self::Ready(RecordBatch::try_from_iter_with_nullable([(name, value.to_array()?, true)])?))
    }

    /// What a change reports, in its one row of counts or, for COPY, its row for each file.
    pub fn rows_changed(&self) -> Option<u64> {
        let Self::Ready(batch) = self else { return None };
        let columns = batch.schema_ref().fields().iter().zip(batch.columns());
        let is_count =
            |name: &str| name.starts_with("number of rows") || ["rows_loaded", "rows_unloaded"].contains(&name);
        let counts = columns.filter(|(field, _)| is_count(field.name()));
        let counts = counts
            .filter_map(|(_, column)| column.as_primitive_opt::<Int64Type>())
            .flat_map(|counts| counts.values().iter());
        counts.map(|count| *count as u64).reduce(u64::saturating_add)
    }

    fn row<'a>(columns: impl IntoIterator<Item = (&'a str, ArrayRef)>) -> Result<Self> {
        Ok(Self::Ready(RecordBatch::try_from_iter(columns)?))
    }
}

/// The rows of one statement, as batches. A query runs while they are read, and stops if this is dropped.
pub struct QueryResult {
    schema: SchemaRef,
    query_id: String,
    monitor: Monitor,
    batches: Box<dyn Iterator<Item = Result<RecordBatch>> + Send>,
    recording: Option<Recording>,
    pub(super) rows_changed: Option<u64>,
}

impl QueryResult {
    pub(super) fn new(output: Output, statement: StatementId, monitor: &Monitor, recording: Recording) -> Self {
        let (recording, rows_changed) = (recording.answered(statement, &output), output.rows_changed());
        let (schema, batches): (_, Box<dyn Iterator<Item = _> + Send>) = match output {
            Output::Streamed(batches, _) => (batches.schema(), Box::new(batches)),
            Output::Cached(saved) => (saved.schema.clone(), until_cancelled(saved.batches(), monitor.clone())),
            Output::Spooled(rows) => (rows.schema.clone(), until_cancelled(rows.batches(), monitor.clone())),
            Output::Ready(batch) => {
                (batch.schema(), Box::new(Some(batch).filter(|batch| batch.num_rows() > 0).map(Ok).into_iter()))
            }
        };
        Self { schema, query_id: statement.to_string(), monitor: monitor.clone(), batches, recording, rows_changed }
    }

    /// The schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The statement's id, for `AT(STATEMENT => …)`.
    pub fn query_id(&self) -> &str {
        &self.query_id
    }

    /// How many rows it inserted, updated, deleted or loaded, if it is such a statement.
    pub fn rows_changed(&self) -> Option<u64> {
        self.rows_changed
    }

    /// What the statement read and wrote. It is final once the batches have been read, until the session's next statement.
    pub fn stats(&self) -> Stats {
        self.monitor.stats()
    }
}

/// Ends after an error, as a running query does.
fn until_cancelled(
    batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static,
    monitor: Monitor,
) -> Box<dyn Iterator<Item = Result<RecordBatch>> + Send> {
    Box::new(batches.scan(true, move |goes_on, batch| {
        let batch = goes_on.then(|| monitor.check_cancelled().and(batch))?;
        *goes_on = batch.is_ok();
        Some(batch)
    }))
}

impl Iterator for QueryResult {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.batches.next();
        self.recording = self.recording.take().and_then(|recording| recording.observe(next.as_ref()));
        next
    }
}

impl std::fmt::Debug for QueryResult {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("QueryResult")
            .field("query_id", &self.query_id)
            .field("schema", &self.schema)
            .finish_non_exhaustive()
    }
}
