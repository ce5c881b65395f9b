//! Follows each statement to its end, then files its result and its line of history.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::RecordBatch;
use parking_lot::Mutex;

use super::history::{Record, Status, shortened};
use super::results::{InMemory, ResultCopy, Whereabouts};
use crate::Monitor;
use crate::catalog::Reader;
use crate::error::{Error, Result};
use crate::sql::result::Output;
use crate::sql::settings::Settings;
use crate::store::{Clock, Journal, LeaseId, ResultFiles};
use crate::table::Database;
use crate::version::StatementId;
use crate::warehouse::{Claim, Turn};

const MAX_OWN_RESULTS: usize = 1000;
const MAX_OWN_BYTES: usize = 4 << 20;

/// One for each session. It is shared with the results that are still being read.
pub(crate) struct Recorder {
    pub(super) files: ResultFiles,
    session_id: i64,
    clock: Arc<dyn Clock>,
    journal: Mutex<Journal>,
    own: Mutex<OwnResults>,
}

#[derive(Default)]
struct OwnResults {
    /// Oldest first, each with its time.
    results: VecDeque<(StatementId, i64, Whereabouts)>,
    bytes: usize,
}

impl Recorder {
    pub fn new(database: &Database) -> Arc<Self> {
        let catalog = &database.engine().catalog;
        Arc::new(Self {
            files: ResultFiles::new(&catalog.disk, &catalog.clock),
            // Short enough to survive a reader of JSON that holds numbers as floats.
            session_id: LeaseId::random().0 & ((1 << 53) - 1),
            clock: catalog.clock.clone(),
            journal: Mutex::new(Journal::new(&catalog.disk)),
            own: Mutex::default(),
        })
    }

    pub(super) fn own_result(&self, wanted: StatementId) -> Option<Whereabouts> {
        let (own, expiry) = (self.own.lock(), self.clock.now_micros() - ResultFiles::LIFE_MICROS);
        own.results.iter().rfind(|(id, at, _)| *id == wanted && *at > expiry).map(|(.., result)| result.clone())
    }

    fn keep(&self, id: StatementId, result: Whereabouts) {
        let size = |result: &Whereabouts| result.memory.as_ref().map_or(0, InMemory::size);
        let mut own = self.own.lock();
        own.bytes += size(&result);
        own.results.push_back((id, self.clock.now_micros(), result));
        while (own.results.len() > MAX_OWN_RESULTS || own.bytes > MAX_OWN_BYTES)
            && let Some((.., oldest)) = own.results.pop_front()
        {
            own.bytes -= size(&oldest);
        }
    }
}

/// A statement under way. Its line of history is written when this is dropped.
pub(crate) struct Recording {
    recorder: Arc<Recorder>,
    monitor: Monitor,
    record: Record,
    copy: Option<(StatementId, ResultCopy)>,
    /// A query keeps its place on the warehouse until its last row.
    turn: Option<Arc<Turn>>,
}

impl Recording {
    pub(in crate::sql) fn begin(sql: &str, database: &Database, settings: &Settings, monitor: &Monitor) -> Self {
        let (recorder, scope) = (settings.recorder.clone(), database.scope());
        let record = Record {
            text: shortened(sql),
            database: scope.database,
            schema: scope.schema,
            session: recorder.session_id,
            tag: shortened(&settings.parameters.query_tag),
            started_at: recorder.clock.now_micros(),
            ..Record::default()
        };
        Self { recorder, monitor: monitor.clone(), record, copy: None, turn: None }
    }

    pub fn ran_on(&mut self, claim: &Claim) {
        let (visit, turn) = claim.finish_statement();
        (self.record.warehouse, self.turn) = (Some(visit), turn);
    }

    /// For a statement that failed before it had an id.
    pub fn refused(mut self, error: &Error, database: &Database) {
        let catalog = &database.engine().catalog;
        self.record.id = catalog.new_statement_id(catalog.read(Reader::head).unwrap_or_default()).to_string();
        self.failed(error);
    }

    /// Returns itself if rows are still to come.
    pub(in crate::sql) fn answered(mut self, id: StatementId, output: &Output) -> Option<Self> {
        self.record.id = id.to_string();
        let copy = |schema, name| Some((id, ResultCopy::new(&self.recorder.files, schema, id, name)));
        match output {
            Output::Streamed(batches, cache_name) => self.copy = copy(batches.schema(), cache_name.clone()),
            Output::Spooled(rows) => self.copy = copy(rows.schema.clone(), None),
            Output::Cached(saved) => self.keep(id, saved.whereabouts()),
            Output::Ready(batch) => {
                self.copy = copy(batch.schema(), None);
                self.push(batch);
                self.record.rows = output.rows_changed().unwrap_or(self.record.rows);
                self.succeeded();
                return None;
            }
        }
        Some(self)
    }

    /// Returns itself if rows are still to come.
    pub fn observe(mut self, next: Option<&Result<RecordBatch>>) -> Option<Self> {
        match next {
            Some(Ok(batch)) => {
                self.push(batch);
                return Some(self);
            }
            Some(Err(error)) => self.failed(error),
            None => self.succeeded(),
        }
        None
    }

    fn push(&mut self, batch: &RecordBatch) {
        self.record.rows += batch.num_rows() as u64;
        self.copy = self.copy.take().and_then(|(id, copy)| Some((id, copy.push(batch).ok()?)));
    }

    fn keep(&mut self, id: StatementId, result: Whereabouts) {
        self.record.result_file.clone_from(&result.file);
        self.recorder.keep(id, result);
    }

    fn succeeded(mut self) {
        self.record.status = Status::Success;
        if let Some((id, copy)) = self.copy.take() {
            self.keep(id, copy.finish().unwrap_or_default());
        }
    }

    fn failed(mut self, error: &Error) {
        self.record.status = Status::Failed(shortened(&error.to_string()));
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        let now = self.recorder.clock.now_micros();
        self.record.end(now, &self.monitor);
        let line = serde_json::to_string(&self.record).map_err(Error::internal);
        if let Err(error) = line.and_then(|line| self.recorder.journal.lock().append(&line, now)) {
            tracing::warn!(%error, "a statement was left out of the query history");
        }
    }
}
