//! The handle of a stream.

use super::{Database, Table};
use crate::catalog::Lineage;
use crate::error::Result;
use crate::table::{At, Changes, NewObject, Transaction};
use crate::types::Name;
use crate::version::ObjectId;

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
        self.database.autocommit(|statement| statement.read_stream(&statement.live(self.id, &self.label)?))
    }
}

impl Table {
    /// Creates a stream on this table.
    pub fn create_stream(&self, name: &str, spec: &StreamSpec) -> Result<Stream> {
        let new = NewObject::named(Name::parse(name)?);
        let stream =
            self.database.autocommit(|statement| statement.create_stream(&new, &self.current(statement)?, spec))?;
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
            statement.consume_stream(&locked)
        })
    }
}
