//! Streams: an offset in the database's history, which moves when a transaction that consumed it commits.

mod staleness;

pub(crate) use staleness::{Start, stale, stale_after, stream_starts};

use super::objects::update_object;
use super::transaction::Work;
use super::{At, ChangeKind, Changes, NewObject, Statement, StreamSpec};
use crate::catalog::{Definition, Flavor, Lineage, Meanings, Object, ObjectKind, StreamDefinition};
use crate::error::{Error, Result};
use crate::version::{ObjectId, Stamp};

/// What a stream holds of each of its tables.
pub(crate) struct Pending {
    /// The table or view that the stream is on.
    pub source: Lineage,
    pub tables: Vec<(ObjectId, Changes)>,
}

impl Pending {
    /// From metadata alone, so changes that cancel out, or that a view leaves out, count.
    pub fn has_data(&self) -> bool {
        self.tables.iter().any(|(_, changes)| !changes.is_empty())
    }

    /// The rows of a stream on a table. Those of a view come from running its query over the tables' changes.
    pub fn into_changes(mut self) -> Result<Changes> {
        match self.tables.pop().filter(|(table, _)| *table == self.source.object.id) {
            Some((_, changes)) => Ok(changes),
            None => Err(Error::unsupported(format!("the stream is on {}; read it with SQL", self.source))),
        }
    }
}

impl Statement<'_> {
    /// `tables` are those that the source reads: for a table, only itself.
    pub fn create_stream(
        &mut self,
        new: &NewObject,
        source: &Lineage,
        tables: &[Lineage],
        meanings: Meanings,
        spec: &StreamSpec,
    ) -> Result<Lineage> {
        if source.object.flavor() == Some(Flavor::MaterializedView) {
            return Err(Error::unsupported(format!("a stream cannot follow {source}; follow a dynamic table or view")));
        }
        if source.object.dynamic().is_some() && spec.append_only {
            return Err(Error::unsupported(format!("a stream on {source} cannot be APPEND_ONLY; leave that out")));
        }
        let starts: Vec<_> =
            tables.iter().map(|table| self.locate_in_log(table, &spec.start)).collect::<Result<_>>()?;
        let version = match &starts[..] {
            [] => return Err(Error::invalid(format!("{source} reads no table, so it never changes; name another"))),
            [only] => only.version,
            [first, ..] => self.version_of(&first.of, &spec.start)?,
        };
        let definition = StreamDefinition {
            source: source.object.id,
            tables: tables.iter().map(|table| table.object.id).collect(),
            meanings,
            offset: version,
            append_only: spec.append_only,
            shows_initial_rows: spec.shows_initial_rows,
        };
        let stream = self.create(new, ObjectKind::Stream, |_| Ok(Definition::Stream(definition)))?;
        if spec.start == At::Now {
            let id = stream.object.id;
            // A vacuum that has not seen the stream may have let go of the offset; starting from the commit cannot lose that race.
            self.at_commit(move |commit, directory| {
                let Some(mut object) = directory.reader.object(id, directory.version)? else { return Ok(()) };
                if let Definition::Stream(definition) = &mut object.definition {
                    definition.offset = commit.stamp.version;
                }
                commit.update(object)
            });
        }
        starts.into_iter().for_each(|start| self.hold(start.pin));
        Ok(stream)
    }

    /// What the stream holds. Within a transaction that is the same each time.
    pub fn read_stream(&self, stream: &Lineage) -> Result<Pending> {
        let mut stream = stream.clone();
        if !self.transaction.locks.contains(&stream.object.id) {
            // Without the lock, someone else may have consumed it since the transaction began.
            let when_begun =
                self.directory(|directory| directory.reader.object(stream.object.id, self.stream_end().version))?;
            stream.object = when_begun.unwrap_or(stream.object);
        }
        let definition = stream.stream_definition()?;
        let pin = std::sync::Arc::new(self.engine().catalog.pin(definition.offset)?);
        let (source, starts) = self.directory(|directory| stream_starts(self.engine(), directory, &stream))?;
        let kind = if definition.append_only { ChangeKind::AppendOnly } else { ChangeKind::Net };
        let changes = |Start { table, version, .. }| {
            let (id, end) = (table.object.id, self.stream_end().version.max(version));
            Ok(match definition.shows_initial_rows {
                true => (id, self.rows_as_inserts(table, version, pin.clone())?),
                false => (id, self.changes_in_log(table, version, end, kind, pin.clone())?),
            })
        };
        Ok(Pending { source, tables: starts.into_iter().map(changes).collect::<Result<_>>()? })
    }

    fn stream_end(&self) -> Stamp {
        if self.transaction.is_single_statement { self.head.stamp } else { self.transaction.began.stamp }
    }

    /// Reads a locked stream, and moves its offset past all that it holds when the transaction commits.
    pub fn consume_stream(&mut self, stream: &Lineage) -> Result<Pending> {
        let pending = self.read_stream(stream)?;
        let (id, before) = (stream.object.id, stream.stream_definition()?);
        let is_consumed =
            self.transaction.work.iter().any(|work| matches!(work, Work::Consumed(consumed) if *consumed == id));
        // An empty stream moves too, since AT(STREAM) reads other tables at its offset.
        if !is_consumed {
            let offset =
                if before.shows_initial_rows { before.offset } else { self.stream_end().version.max(before.offset) };
            let after = Definition::Stream(StreamDefinition { offset, shows_initial_rows: false, ..before.clone() });
            let (stream, moved) = (stream.clone(), Object { definition: after, ..stream.object.clone() });
            self.at_commit(move |commit, directory| update_object(commit, directory, &stream, moved));
            self.transaction.work.push(Work::Consumed(id));
        }
        Ok(pending)
    }
}
