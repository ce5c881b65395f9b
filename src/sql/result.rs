//! What a statement returns.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::SchemaRef;

use super::query::Batches;
use super::recall::{Recording, SavedResult};
use crate::error::Result;
use crate::version::StatementId;
use crate::{Monitor, Stats};

/// A statement's rows, before it is known which statement they answer.
pub(super) enum Output {
    /// With the name under which the result cache should keep it.
    Streamed(Batches, Option<String>),
    Cached(SavedResult),
    Ready(RecordBatch),
}

impl Output {
    /// The one row that a statement without a result of its own returns.
    pub fn status(text: impl Into<String>) -> Result<Self> {
        Self::row([("status", Arc::new(StringArray::from(vec![text.into()])) as ArrayRef)])
    }

    pub fn done() -> Result<Self> {
        Self::status("Statement executed successfully.")
    }

    pub fn counts<'a>(counts: impl IntoIterator<Item = (&'a str, u64)>) -> Result<Self> {
        Self::row(
            counts.into_iter().map(|(name, count)| (name, Arc::new(Int64Array::from(vec![count as i64])) as ArrayRef)),
        )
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
}

impl QueryResult {
    pub(super) fn new(output: Output, statement: StatementId, monitor: &Monitor, recording: Recording) -> Self {
        let recording = recording.answered(statement, &output);
        let (schema, batches): (_, Box<dyn Iterator<Item = _> + Send>) = match output {
            Output::Streamed(batches, _) => (batches.schema(), Box::new(batches)),
            Output::Cached(saved) => (saved.schema.clone(), until_cancelled(saved, monitor.clone())),
            Output::Ready(batch) => {
                (batch.schema(), Box::new(Some(batch).filter(|batch| batch.num_rows() > 0).map(Ok).into_iter()))
            }
        };
        Self { schema, query_id: statement.to_string(), monitor: monitor.clone(), batches, recording }
    }

    /// The schema of every batch.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// The statement's id, for `AT(STATEMENT => …)`.
    pub fn query_id(&self) -> &str {
        &self.query_id
    }

    /// What the statement read and wrote. It is final once the batches have been read, until the session's next statement.
    pub fn stats(&self) -> Stats {
        self.monitor.stats()
    }
}

/// Ends after an error, as a running query does.
fn until_cancelled(saved: SavedResult, monitor: Monitor) -> Box<dyn Iterator<Item = Result<RecordBatch>> + Send> {
    Box::new(saved.batches().scan(true, move |goes_on, batch| {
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
