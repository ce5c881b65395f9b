//! The handle of a stream.

use std::time::Duration;

use super::{Database, Table};
use crate::catalog::{Lineage, Reader};
use crate::error::Result;
use crate::table::{At, Changes, NewObject, Pending, Transaction};
use crate::types::Name;
use crate::version::ObjectId;

const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(25);

/// What a new stream reports, and from when. By default: net changes from now on.
#[derive(Clone, Debug)]
#[must_use]
pub struct StreamSpec {
    pub(crate) start: At,
    pub(crate) append_only: bool,
    pub(crate) shows_initial_rows: bool,
}

impl Default for StreamSpec {
    fn default() -> Self {
        Self { start: At::Now, append_only: false, shows_initial_rows: false }
    }
}

impl StreamSpec {
    /// Reports the changes after this point.
    pub fn starting_at(self, start: impl Into<At>) -> Self {
        Self { start: start.into(), ..self }
    }

    /// Reports only inserted rows, with the values that they were inserted with.
    pub fn append_only(self) -> Self {
        Self { append_only: true, ..self }
    }

    /// Until first consumed, reports the rows that the table has at the start, as inserts.
    pub fn show_initial_rows(self) -> Self {
        Self { shows_initial_rows: true, ..self }
    }
}

/// The changes to a table that have not been consumed yet. [`Transaction::consume`] takes them exactly once.
///
/// ```
/// # use firndb::arrow::{array::record_batch, datatypes as arrow_schema};
/// # let directory = tempfile::tempdir()?;
/// # let db = firndb::Database::open(directory.path())?;
/// # let rows = record_batch!(("id", Int64, [1, 2, 3]))?;
/// # let orders = db.create_table("orders", &firndb::TableSpec::from_arrow(&rows.schema())?)?;
/// let news = orders.create_stream("news", &firndb::StreamSpec::default())?;
/// let archive = orders.clone_as("archive", firndb::At::Now)?;
/// orders.append([record_batch!(("id", Int64, [1, 2, 3]))?])?;
///
/// let mut transaction = db.begin()?;
/// let changes = transaction.consume(&news)?;
/// transaction.append(&archive, changes.scan().columns(["id"]).run()?)?;
/// transaction.commit()?;
///
/// assert_eq!(archive.snapshot()?.row_count(), 3);
/// assert!(!news.has_data()?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Stream {
    database: Database,
    id: ObjectId,
    label: String,
}

impl Stream {
    pub(super) fn new(database: &Database, stream: &Lineage) -> Self {
        Self { database: database.clone(), id: stream.object.id, label: stream.to_string() }
    }

    /// What the stream holds now, without consuming it.
    pub fn peek(&self) -> Result<Changes> {
        self.pending()?.into_changes()
    }

    /// Whether it may hold changes, judged from metadata alone. It is never wrongly false.
    pub fn has_data(&self) -> Result<bool> {
        Ok(self.pending()?.has_data())
    }

    /// Sleeps until [`has_data`](Self::has_data) is true or the time is up, and returns which. A commit from any
    /// process is noticed within about 25 ms.
    pub fn wait(&self, timeout: Duration) -> Result<bool> {
        let catalog = &self.database.engine().catalog;
        let (started, mut looked_at) = (catalog.clock.now_micros(), None);
        loop {
            let head = Some(catalog.read(Reader::head)?.version);
            if std::mem::replace(&mut looked_at, head) != head && self.has_data()? {
                return Ok(true);
            }
            let waited = Duration::from_micros((catalog.clock.now_micros() - started).max(0) as u64);
            if waited >= timeout {
                return Ok(false);
            }
            catalog.clock.sleep((waited / 8).clamp(FIRST_PAUSE, LONGEST_PAUSE).min(timeout - waited));
        }
    }

    fn pending(&self) -> Result<Pending> {
        self.database.autocommit(|statement| statement.read_stream(&statement.live(self.id, &self.label)?))
    }
}

impl Table {
    /// Creates a stream on this table.
    pub fn create_stream(&self, name: &str, spec: &StreamSpec) -> Result<Stream> {
        let new = NewObject::named(Name::parse(name)?);
        let stream = self.database.autocommit(|statement| {
            let table = self.current(statement)?;
            statement.create_stream(&new, &table, std::slice::from_ref(&table), Default::default(), spec)
        })?;
        Ok(Stream::new(&self.database, &stream))
    }
}

impl Transaction {
    /// The changes that the stream held when this transaction began. If it commits, the stream moves past them in
    /// the same commit as its writes. Other consumers wait until it ends.
    pub fn consume(&mut self, stream: &Stream) -> Result<Changes> {
        self.check_same_database(&stream.database, &stream.label)?;
        self.run(|statement| {
            let locked = statement.locked(|statement| statement.live(stream.id, &stream.label))?;
            statement.consume_stream(&locked)?.into_changes()
        })
    }
}
