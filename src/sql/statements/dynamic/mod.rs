//! Dynamic tables and materialized views: defining them, and everything around their refreshes.
//!
//! `sql/refresh/` works out the rows of a query's refresh.

mod alter;
mod columns;
mod create;
mod custom;
mod cycles;
mod due;
mod graph;
mod materialized;
mod options;
mod refresh;
mod round;
mod verify;

pub(in crate::sql) use custom::CustomReading;
pub(super) use cycles::refuse_cycles_at_commit;
pub(crate) use due::{LEAST_GAP, due_at};
pub(crate) use graph::Round;
pub(in crate::sql) use materialized::read_materialized_view;
use refresh::tables_read;
pub(in crate::sql) use verify::verify;

use crate::catalog::Lineage;
use crate::error::Result;
use crate::sql::settings::Settings;
use crate::table::Statement;
use crate::warehouse::{Claim, Service};

/// The settings under which a table's text is read, whichever session asks: its own time zone, and no branch.
fn settings_of(statement: &Statement<'_>, table: &Lineage) -> Result<Settings> {
    let mut settings = Settings::new(statement.database());
    settings.engine.set_time_zone(&table.dynamic()?.time_zone).map(|()| settings)
}

/// Waits for a turn on the table's warehouse, if it has one. The turn ends with the settings.
fn on_warehouse(statement: &Statement<'_>, table: &Lineage, mut settings: Settings) -> Result<Settings> {
    let name = table.dynamic()?.warehouse.as_deref();
    settings.engine.warehouse = Claim::if_known(&statement.engine().warehouses, name, Service::DynamicTable)?;
    settings.warehouse().map_or(Ok(()), |claim| claim.await_turn(&statement.monitor))?;
    Ok(settings)
}

/// Does work on a table's behalf: in its schema, without temporary objects, and with the right to write to it.
fn on_behalf_of<'t, T>(
    statement: &mut Statement<'t>,
    table: &Lineage,
    work: impl FnOnce(&mut Statement<'t>) -> Result<T>,
) -> Result<T> {
    let (scope, now_micros) = (std::mem::replace(&mut statement.scope, table.scope(None)), statement.now_micros);
    let refreshing = statement.refreshing.replace(table.object.id);
    let outcome = work(statement);
    (statement.scope, statement.now_micros, statement.refreshing) = (scope, now_micros, refreshing);
    outcome
}
