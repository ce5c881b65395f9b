//! ALTER, DROP and UNDROP of dynamic tables and materialized views.

use super::options;
use crate::catalog::{Lineage, ObjectKind, Suspension};
use crate::error::{Error, ErrorKind, Result};
use crate::sql::command::{ChangeDynamic, DynamicChange, Property};
use crate::sql::constant::Properties;
use crate::sql::result::Output;
use crate::sql::statements::{Running, report};

impl Running<'_, '_> {
    pub(in crate::sql::statements) fn change_dynamic(&mut self, command: &ChangeDynamic) -> Result<Output> {
        if matches!(command.change, DynamicChange::Undrop) {
            let dropped = self.find_dropped(ObjectKind::Table, &command.name)?.expect_flavor(command.flavor)?;
            self.statement.undrop(dropped.clone())?;
            return report(&dropped, "restored");
        }
        let name = self.name(&command.name)?;
        let table =
            match self.statement.locked(|it| it.resolve_any(&name, ObjectKind::Table)?.expect_flavor(command.flavor)) {
                Err(error) if command.if_exists && error.kind() == ErrorKind::NotFound => return Output::done(),
                table => table?,
            };
        match &command.change {
            DynamicChange::Suspend => self.suspend(&table, Some(Suspension::ByUser))?,
            DynamicChange::Resume => {
                let id = table.object.id;
                self.suspend(&table, None)?;
                self.statement.at_commit(move |commit, _| commit.forget_failed_refreshes(id));
                let dynamic = table.dynamic()?;
                if let Some(upstream) = self.statement.directory(|it| it.suspended_upstream_of(dynamic))? {
                    return Output::status(format!("Resumed {table}, which waits until {upstream} is resumed too."));
                }
            }
            DynamicChange::Options(options) => self.set_dynamic_options(&table, options)?,
            DynamicChange::AsTable(alteration) => self.alter_found(table, name, ObjectKind::Table, alteration)?,
            DynamicChange::Drop | DynamicChange::Undrop => {
                self.refuse_on_branch(&table)?;
                self.statement.drop_object(table.clone())?;
                return report(&table, "dropped");
            }
        }
        Output::done()
    }

    fn suspend(&mut self, table: &Lineage, suspension: Option<Suspension>) -> Result<()> {
        self.statement.alter(table, |object| object.dynamic_mut().into_iter().for_each(|it| it.suspension = suspension))
    }

    fn set_dynamic_options(&mut self, table: &Lineage, options: &[Property]) -> Result<()> {
        let mut properties = self.plan(|planner| Properties::evaluate(planner, options))?;
        if properties.has("REFRESH_MODE") {
            return Err(Error::unsupported(format!("ALTER cannot change the mode of {table}; use CREATE OR ALTER")));
        }
        let mut after = table.clone();
        if let Some(dynamic) = after.object.dynamic_mut() {
            options::take_schedule(dynamic, &mut properties, true).map_err(|error| error.within(table))?;
        }
        self.statement.directory(|directory| options::check_lags(directory, &after))?;
        self.set_own_properties(table, after.object, properties)
    }
}
