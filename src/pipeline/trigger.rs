//! Watches the streams of a triggered task, from metadata alone.

use std::sync::Arc;

use crate::catalog::{ObjectKind, Reader, Task};
use crate::error::Result;
use crate::sql::TaskCall;
use crate::table::Statement;
use crate::types::Name;
use crate::version::{ObjectId, Version};
use crate::{Database, Monitor, Session};

pub(super) struct Trigger {
    streams: Vec<Name>,
    /// The streams and their tables, if the condition was false at the last look and none of them has changed since.
    quiet: Option<Vec<ObjectId>>,
}

impl Trigger {
    /// `None` unless the task's condition asks about a stream.
    pub fn of(task: &Task) -> Result<Option<Self>> {
        let names = task.definition.condition.iter().flat_map(|condition| &condition.streams);
        let streams: Vec<Name> = names.map(|name| Name::parse(name)).collect::<Result<_>>()?;
        Ok((!streams.is_empty()).then_some(Self { streams, quiet: None }))
    }

    pub fn is_quiet(&self) -> bool {
        self.quiet.is_some()
    }

    pub fn notice_changes(&mut self, reader: &Reader, since: Version) -> Result<()> {
        for id in self.quiet.iter().flatten() {
            if reader.has_changed(*id, since)? {
                self.quiet = None;
                break;
            }
        }
        Ok(())
    }

    /// A condition that cannot be evaluated fires, so that the run fails and the history says why.
    pub fn fires(&mut self, database: &Database, task: &Task) -> bool {
        self.quiet = self.look(database, task).unwrap_or(None);
        !self.is_quiet()
    }

    fn look(&self, database: &Database, task: &Task) -> Result<Option<Vec<ObjectId>>> {
        let (mut watched, mut has_data) = (Vec::new(), false);
        database.autocommit(|statement: &mut Statement<'_>| {
            statement.scope = task.lineage.scope(None);
            for name in &self.streams {
                let stream = statement.resolve(name, ObjectKind::Stream)?;
                let pending = statement.read_stream(&stream)?;
                has_data |= pending.has_data();
                watched.extend([stream.object.id, pending.source.object.id]);
                watched.extend(&stream.stream_definition()?.tables);
            }
            Ok(())
        })?;
        watched.dedup();
        let call = Arc::new(TaskCall { config: task.definition.config.clone(), ..TaskCall::default() });
        let holds =
            has_data && Session::for_task(database, task, call, &Monitor::default())?.meets_condition_of(task)?;
        Ok((!holds).then_some(watched))
    }
}
