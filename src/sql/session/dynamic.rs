//! A session's part in dynamic tables: refreshing them by hand, auditing and describing them.

use datafusion::sql::sqlparser::ast::ObjectName;

use super::{Answer, Session};
use crate::catalog::{Flavor, Lineage, ObjectKind};
use crate::error::{Error, ErrorKind, Result};
use crate::sql::command::DynamicCommand;
use crate::sql::context::Context;
use crate::sql::describe;
use crate::sql::statements::{Round, verify};

fn find(context: &Context<'_>, name: &ObjectName, flavor: Flavor) -> Result<Lineage> {
    context.statement.resolve_any(&context.planner().name(name)?, ObjectKind::Table)?.expect_flavor(flavor)
}

impl Session {
    pub(super) fn dynamic_command(&mut self, command: DynamicCommand) -> Result<Answer> {
        match command {
            DynamicCommand::Describe(flavor, name) => self.read(|context| {
                find(context, &name, flavor)?;
                describe::describe(context, ObjectKind::Table, &name)?.into_output()
            }),
            DynamicCommand::Verify { flavor, name, against, into } => {
                if into.is_some() {
                    self.refuse_if_aborted()?;
                    self.commit(None)?;
                }
                self.statement(|statement, settings| {
                    let context = Context::new(statement, settings);
                    let table = find(&context, &name, flavor)?;
                    let into = into.map(|name| context.planner().name(&name)).transpose()?;
                    verify(statement, &table, against.as_deref(), into).map_err(|error| error.within(table))
                })
            }
            DynamicCommand::Refresh { flavor, names, if_exists, is_full } => {
                if self.in_transaction() {
                    return Err(Error::invalid("REFRESH cannot run inside a transaction; COMMIT or ROLLBACK first"));
                }
                let (round, id) = self.statement(|statement, settings| {
                    let context = Context::new(statement, settings);
                    let is_excused = |error: &Error| if_exists && error.kind() == ErrorKind::NotFound;
                    let found = names.iter().map(|name| find(&context, name, flavor));
                    let targets = found.filter(|it| !it.as_ref().is_err_and(is_excused)).collect::<Result<_>>()?;
                    Round::ending_in(statement, targets)
                })?;
                let refreshes = round.run_by_hand(&self.database, &self.monitor, id, is_full)?;
                Ok((describe::refreshes_done(&refreshes)?.into_output()?, id))
            }
        }
    }
}
