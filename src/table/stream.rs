//! Streams: an offset in a table's history, which moves when a transaction that consumed it commits.

use super::history::same_rows_from;
use super::objects::update_object;
use super::transaction::Work;
use super::{ChangeKind, Changes, Engine, NewObject, Statement, StreamSpec, version_before};
use crate::catalog::{Definition, Directory, Lineage, Object, ObjectKind, StreamDefinition};
use crate::error::{Error, ErrorKind, Result};
use crate::version::{Stamp, Version};

/// How long an unconsumed change outlives its table's retention.
pub(crate) const STREAM_EXTENSION_DAYS: u32 = 14;

fn definition(stream: &Lineage) -> Result<&StreamDefinition> {
    match &stream.object.definition {
        Definition::Stream(definition) => Ok(definition),
        _ => Err(Error::invalid(format!("{stream} is not a stream"))),
    }
}

/// The stream's table and the version after which its changes begin, unless the stream is stale.
pub(crate) fn stream_start(engine: &Engine, directory: Directory<'_>, stream: &Lineage) -> Result<(Lineage, Version)> {
    let stale =
        |cause| Error::new(ErrorKind::HistoryUnavailable, format!("{stream} is stale: {cause}; recreate the stream"));
    let definition = definition(stream)?;
    let table = directory.live(definition.table)?.ok_or_else(|| stale("its table was dropped or replaced"))?;
    let by_clock = version_before(directory, table.retention_days().max(STREAM_EXTENSION_DAYS))?;
    let horizon = directory.reader.horizon(definition.table)?.kept_from.min(directory.version).max(by_clock);
    let start =
        same_rows_from(&engine.catalog, directory.reader, definition.table, definition.offset.version, horizon)?;
    Ok((table, start.ok_or_else(|| stale("changes that it had not consumed have expired"))?))
}

impl Statement<'_> {
    pub fn create_stream(&mut self, new: &NewObject, table: &Lineage, spec: &StreamSpec) -> Result<Lineage> {
        let start = self.locate_in_log(table, &spec.start)?;
        let entry = self.directory(|directory| directory.reader.last_entry(table.object.id, start.version))?;
        let micros = entry.filter(|_| !start.is_present).map_or(self.now_micros, |stamp| stamp.micros);
        let offset = Stamp { version: start.version, micros };
        let definition = StreamDefinition {
            table: table.object.id,
            offset,
            append_only: spec.append_only,
            shows_initial_rows: spec.shows_initial_rows,
        };
        let stream = self.create(new, ObjectKind::Stream, |_| Ok(Definition::Stream(definition)))?;
        let (id, is_present) = (stream.object.id, start.is_present);
        self.at_commit(move |commit, directory| {
            // A vacuum that has not seen the stream may have let go of the offset; starting from the commit cannot lose that race.
            let Some(mut object) = directory.reader.object(id, directory.version)? else { return Ok(()) };
            let Definition::Stream(definition) = &mut object.definition else { return Ok(()) };
            if is_present {
                definition.offset = commit.stamp;
            }
            commit.update(object)
        });
        self.hold(start.pin);
        Ok(stream)
    }

    /// What the stream holds. Within a transaction that is the same each time.
    pub fn read_stream(&self, stream: &Lineage) -> Result<Changes> {
        let mut stream = stream.clone();
        if !self.transaction.locks.contains(&stream.object.id) {
            // Without the lock, someone else may have consumed it since the transaction began.
            let when_begun =
                self.directory(|directory| directory.reader.object(stream.object.id, self.stream_end().version))?;
            stream.object = when_begun.unwrap_or(stream.object);
        }
        let definition = definition(&stream)?;
        let pin = self.engine().catalog.pin(definition.offset.version)?.into();
        let (table, start) = self.directory(|directory| stream_start(self.engine(), directory, &stream))?;
        if definition.shows_initial_rows {
            return self.rows_as_inserts(table, start, pin);
        }
        let kind = if definition.append_only { ChangeKind::AppendOnly } else { ChangeKind::Net };
        self.changes_in_log(table, start, self.stream_end().version.max(start), kind, pin)
    }

    fn stream_end(&self) -> Stamp {
        if self.transaction.is_single_statement { self.head.stamp } else { self.transaction.began.stamp }
    }

    /// Reads a locked stream, and moves its offset past all that it holds when the transaction commits.
    pub fn consume_stream(&mut self, stream: &Lineage) -> Result<Changes> {
        let changes = self.read_stream(stream)?;
        let (id, before) = (stream.object.id, definition(stream)?);
        let is_consumed =
            self.transaction.work.iter().any(|work| matches!(work, Work::Consumed(consumed) if *consumed == id));
        if !is_consumed && (before.shows_initial_rows || changes.spans_edits()) {
            let end = Stamp { micros: self.now_micros, ..self.stream_end() };
            let offset = if before.shows_initial_rows { before.offset } else { end };
            let after = Definition::Stream(StreamDefinition { offset, shows_initial_rows: false, ..before.clone() });
            let (stream, moved) = (stream.clone(), Object { definition: after, ..stream.object.clone() });
            self.at_commit(move |commit, directory| update_object(commit, directory, &stream, moved));
            self.transaction.work.push(Work::Consumed(id));
        }
        Ok(changes)
    }
}
