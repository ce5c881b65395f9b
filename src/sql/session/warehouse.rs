//! A session's part in warehouses: defining them, and choosing the one that its statements run on.

use datafusion::sql::sqlparser::ast::ObjectName;

use super::warehouse_options::Given;
use super::{Answer, Session};
use crate::catalog::{Durability, Warehouse, Writer};
use crate::error::{Error, ErrorKind, Result};
use crate::sql::command::{WarehouseChange, WarehouseCommand, WarehouseOptions};
use crate::sql::describe;
use crate::sql::result::Output;
use crate::types::{Identifier, check_identifier, display_name};
use crate::warehouse::{Claim, Service};

impl Session {
    pub(super) fn warehouse_command(&mut self, command: WarehouseCommand) -> Result<Answer> {
        if !matches!(command, WarehouseCommand::Describe(_) | WarehouseCommand::Use(_)) {
            self.refuse_if_aborted()?;
            self.commit(None)?;
        }
        let (outcome, excused) = match command {
            WarehouseCommand::Create { name, replaces, if_not_exists, options } => {
                (self.create_warehouse(&name, replaces, &options), if_not_exists.then_some(ErrorKind::AlreadyExists))
            }
            WarehouseCommand::Alter { name, if_exists, change } => {
                let name = match (name, self.settings.warehouse()) {
                    (Some(name), _) => self.warehouse_name(&name)?,
                    (None, Some(current)) => Identifier::exact(current.name()),
                    (None, None) => return Err(Error::invalid("the session uses no warehouse; name the one to alter")),
                };
                (self.alter_warehouse(&name, change, if_exists), None)
            }
            WarehouseCommand::Drop { name, if_exists } => {
                let name = self.warehouse_name(&name)?;
                (self.drop_warehouse(&name), if_exists.then_some(ErrorKind::NotFound))
            }
            WarehouseCommand::Describe(name) => {
                let name = self.warehouse_name(&name)?;
                return self.read(|context| describe::describe_warehouse(context, &name)?.into_output());
            }
            WarehouseCommand::Use(name) => {
                let name = name.map(|name| self.warehouse_name(&name)).transpose()?;
                let catalog = &self.database.engine().catalog;
                let found = name.map(|name| catalog.read(|reader| reader.warehouse(&name))).transpose()?;
                self.use_warehouse(found.as_ref());
                (Output::done(), None)
            }
        };
        self.answer(
            outcome
                .or_else(|error| if Some(error.kind()) == excused { Output::excused(&error) } else { Err(error) })?,
        )
    }

    fn use_warehouse(&mut self, warehouse: Option<&Warehouse>) {
        let service = if self.settings.task.is_some() { Service::Task } else { Service::Query };
        self.settings.engine.warehouse =
            warehouse.map(|it| Claim::new(&self.database.engine().warehouses, it, service));
    }

    fn is_using(&self, name: &str) -> bool {
        self.settings.warehouse().is_some_and(|current| current.name() == name)
    }

    fn warehouse_name(&mut self, name: &ObjectName) -> Result<Identifier> {
        let (name, _) = self.read(|context| context.planner().name(name))?;
        match &name.0[..] {
            [only] => Ok(only.clone()),
            _ => Err(Error::invalid(format!("{name} cannot name a warehouse, which is in no database; give one part"))),
        }
    }

    fn new_warehouse_name(&mut self, name: &ObjectName) -> Result<String> {
        let name = self.warehouse_name(name)?.text;
        if name.eq_ignore_ascii_case("NONE") {
            return Err(Error::invalid("NONE stands for no warehouse in USE WAREHOUSE; choose another name"));
        }
        check_identifier(&name).map(|()| name)
    }

    fn evaluate_options(&mut self, options: &WarehouseOptions) -> Result<Given> {
        self.read(|context| Given::evaluate(&context.planner(), options)).map(|(given, _)| given)
    }

    /// Changes the catalog, and then this process's clusters to match.
    fn change_warehouses<T>(&self, change: impl FnOnce(&Writer<'_>) -> Result<T>) -> Result<T> {
        let engine = self.database.engine();
        let changed = engine.catalog.write(Durability::Synced, change)?;
        // The change stands whatever happens here, and is acted on again at the next use.
        _ = engine.warehouses.catch_up();
        Ok(changed)
    }

    fn create_warehouse(&mut self, name: &ObjectName, replaces: bool, options: &WarehouseOptions) -> Result<Output> {
        let (name, mut given) = (self.new_warehouse_name(name)?, self.evaluate_options(options)?);
        let engine = self.database.engine();
        let (id, now) = (engine.catalog.new_id()? as i64, engine.catalog.clock.now_micros());
        let is_suspended = given.properties.flag("INITIALLY_SUSPENDED")?;
        let mut new = Warehouse { id, name, created_at: now, updated_at: now, is_suspended, ..Warehouse::default() };
        given.apply(&mut new.definition).map_err(|error| error.within(&new))?;
        let created = self.change_warehouses(|writer| {
            let replaced = writer.warehouse_if_any(&Identifier::exact(&new.name))?.filter(|_| replaces);
            replaced.into_iter().try_for_each(|old| writer.drop_warehouse(old.id))?;
            writer.put_warehouse(new)
        })?;
        _ = engine.warehouses.start(&created);
        Output::status(format!("Warehouse {} successfully created.", display_name(&created.name)))
    }

    fn drop_warehouse(&mut self, name: &Identifier) -> Result<Output> {
        let dropped = self.change_warehouses(|writer| {
            writer.warehouse(name).and_then(|found| writer.drop_warehouse(found.id).map(|()| found))
        })?;
        if self.is_using(&dropped.name) {
            self.use_warehouse(None);
        }
        Output::status(format!("Warehouse {} successfully dropped.", display_name(&dropped.name)))
    }

    fn alter_warehouse(&mut self, name: &Identifier, change: WarehouseChange, if_exists: bool) -> Result<Output> {
        let (mut new_name, mut given) = (None, None);
        match &change {
            WarehouseChange::Rename(name) => new_name = Some(self.new_warehouse_name(name)?),
            WarehouseChange::Options(options) => given = Some(self.evaluate_options(options)?),
            WarehouseChange::Suspend | WarehouseChange::Resume { .. } => {}
        }
        let engine = self.database.engine().clone();
        let here = engine.warehouses.statuses()?;
        let altered = self.change_warehouses(|writer| {
            let mut warehouse = writer.warehouse(name)?;
            let has_dozed = here.iter().any(|status| status.warehouse.id == warehouse.id && status.is_suspended);
            match change {
                WarehouseChange::Suspend if warehouse.is_suspended => {
                    return Err(Error::invalid(format!("{warehouse} cannot be suspended, since it is so already")));
                }
                WarehouseChange::Resume { if_suspended: false } if !warehouse.is_suspended && !has_dozed => {
                    let remedy = "write RESUME IF SUSPENDED";
                    return Err(Error::invalid(format!(
                        "{warehouse} cannot be resumed, since it is not suspended; {remedy}"
                    )));
                }
                WarehouseChange::Suspend => warehouse.is_suspended = true,
                WarehouseChange::Resume { .. } => warehouse.resume(),
                WarehouseChange::Rename(_) | WarehouseChange::Options(_) => {}
            }
            if let Some(given) = given {
                given.apply(&mut warehouse.definition).map_err(|error| error.within(&warehouse))?;
            }
            let old_name = warehouse.name.clone();
            let (name, updated_at) = (new_name.unwrap_or(warehouse.name), engine.catalog.clock.now_micros());
            Ok((old_name, writer.put_warehouse(Warehouse { name, updated_at, ..warehouse })?))
        });
        let (old_name, warehouse) = match altered {
            Err(error) if if_exists && error.kind() == ErrorKind::NotFound => return Output::excused(&error),
            altered => altered?,
        };
        if matches!(change, WarehouseChange::Resume { .. }) {
            _ = engine.warehouses.start(&warehouse);
        }
        if self.is_using(&old_name) {
            self.use_warehouse(Some(&warehouse));
        }
        Output::done()
    }
}
