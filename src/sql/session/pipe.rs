//! A session's part in pipes: it gives the pipe's COPY its meaning, in the pipe's schema.

use std::time::Duration;

use super::Session;
use crate::catalog::Lineage;
use crate::error::Result;
use crate::sql::command::{CopyIntoTable, parse_copy};
use crate::sql::context::Context;
use crate::sql::loading::{Purpose, plan_load, select_files};
use crate::sql::staging::{Selection, StagedFile, load_for_pipe};
use crate::sql::statements::lock_for_load;
use crate::sql::syntax::with_deep_stack;
use crate::version::StatementId;
use crate::{Database, Monitor};

fn with_copy<T>(pipe: &Lineage, work: impl FnOnce(&CopyIntoTable) -> Result<(T, StatementId)>) -> Result<T> {
    with_deep_stack(|| work(&parse_copy(&pipe.pipe_definition()?.copy)?)).map(|(outcome, _)| outcome)
}

fn target(context: &Context<'_>, copy: &CopyIntoTable) -> Result<Lineage> {
    context.writable(&context.planner().name(&copy.table)?)
}

impl Session {
    /// It waits for no lock, so that one busy table holds up no other pipe.
    pub(crate) fn for_pipe(database: &Database, pipe: &Lineage, monitor: &Monitor) -> Result<Self> {
        let session = Self { monitor: monitor.clone(), ..Self::new(database)? };
        session.database.enter(pipe);
        session.database.set_lock_timeout(Duration::ZERO);
        Ok(session)
    }

    /// The table that the pipe fills, and the files that it reads.
    pub(crate) fn pipe_ends(&mut self, pipe: &Lineage) -> Result<(Lineage, Selection)> {
        with_copy(pipe, |copy| {
            self.read(|context| {
                target(context, copy).and_then(|table| Ok((table.clone(), select_files(context, copy, &table)?)))
            })
        })
    }

    /// Fails if the pipe could load nothing, and otherwise returns the files that it reads.
    pub(in crate::sql) fn check_pipe(&mut self, pipe: &Lineage) -> Result<Selection> {
        with_copy(pipe, |copy| {
            self.read(|context| Ok(plan_load(context, copy, target(context, copy)?, Purpose::Pipe)?.0.selection))
        })
    }

    /// Returns the paths with which the pipe is now done.
    pub(crate) fn run_pipe(&mut self, pipe: &Lineage, files: Vec<StagedFile>) -> Result<Vec<String>> {
        with_copy(pipe, |copy| {
            self.statement(|statement, settings| {
                let table = lock_for_load(statement, settings, copy)?;
                let (plan, _) = plan_load(&Context::new(statement, settings), copy, table, Purpose::Pipe)?;
                load_for_pipe(statement, &plan, pipe, files)
            })
        })
    }
}
