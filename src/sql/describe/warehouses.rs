//! Warehouses as rows, and WAREHOUSE_METERING_HISTORY as a view and as a table function.

use datafusion::common::ScalarValue;

use super::Report;
use super::show::y_or_n;
use crate::catalog::{UsageKey, WarehouseSize};
use crate::error::{Error, Result};
use crate::sql::constant::{Constant, Properties};
use crate::sql::context::Context;
use crate::store::MICROS_PER_DAY;
use crate::types::Identifier;
use crate::warehouse::Status;

fn listed<T: ToString>(items: &[T]) -> Option<String> {
    (!items.is_empty()).then(|| items.iter().map(T::to_string).collect::<Vec<_>>().join(", "))
}

pub(super) fn list(context: &Context<'_>, all: &[Status]) -> Report {
    let current = context.settings.warehouse().map(|claim| claim.name());
    Report::of(all)
        .text("name", |it| &it.warehouse.name)
        .text("state", |it| match it.is_suspended {
            false => "STARTED",
            true if it.running > 0 => "SUSPENDING",
            true => "SUSPENDED",
        })
        .maybe_text("size", |it| it.warehouse.definition.size().map(WarehouseSize::name))
        .maybe_text("workers", |it| listed(&it.warehouse.definition.workers))
        .number("min_cluster_count", |it| it.warehouse.definition.min_clusters())
        .number("max_cluster_count", |it| it.warehouse.definition.max_clusters())
        .number("started_clusters", |it| it.clusters)
        .number("running", |it| it.running)
        .number("queued", |it| it.queued)
        .text("is_current", |it| y_or_n(current == Some(&it.warehouse.name)))
        .maybe_number("auto_suspend", |it| it.warehouse.definition.auto_suspend_seconds())
        .boolean("auto_resume", |it| it.warehouse.definition.auto_resume())
        .text("scaling_policy", |it| it.warehouse.definition.scaling().keyword())
        .number("max_concurrency_level", |it| it.warehouse.definition.concurrency())
        .number("statement_queued_timeout_in_seconds", |it| it.warehouse.definition.queue_timeout_seconds.unwrap_or(0))
        .maybe_text("process_ids", |it| listed(&it.process_ids))
        .time("created_on", |it| it.warehouse.created_at)
        .time("updated_on", |it| it.warehouse.updated_at)
        .maybe_text("comment", |it| it.warehouse.definition.comment.as_ref())
        .finish()
}

pub(crate) fn describe_warehouse(context: &Context<'_>, name: &Identifier) -> Result<Report> {
    let engine = context.statement.engine();
    let (wanted, mut all) = (engine.catalog.read(|reader| reader.warehouse(name))?, engine.warehouses.statuses()?);
    all.retain(|status| status.warehouse.id == wanted.id);
    Ok(list(context, &all))
}

/// `None` if the function is another.
pub(crate) fn metering_history_function(
    context: &Context<'_>,
    name: &str,
    positional: &[ScalarValue],
    named: &[(String, ScalarValue)],
) -> Option<Result<Report>> {
    super::names_function(name, "WAREHOUSE_METERING_HISTORY").then(|| {
        if !positional.is_empty() {
            return Err(Error::invalid(
                "WAREHOUSE_METERING_HISTORY cannot take an unnamed argument; write NAME => value",
            ));
        }
        let mut given = Properties::of(named)?;
        let from = given.take("DATE_RANGE_START", Constant::micros)?.unwrap_or(i64::MIN);
        let until = given.take("DATE_RANGE_END", Constant::micros)?.unwrap_or(i64::MAX);
        let warehouse = given.take("WAREHOUSE_NAME", Constant::text)?.map(|name| Identifier::from_text(&name));
        given.finish("function")?;
        metering_history(context, |key| {
            let is_named =
                warehouse.as_ref().is_none_or(|name| name.find([key.warehouse.as_str()].into_iter()).is_some());
            is_named && start_of(key.day) <= until && from < start_of(key.day + 1)
        })
    })
}

fn start_of(day: i64) -> i64 {
    day.saturating_mul(MICROS_PER_DAY)
}

pub(super) fn metering_history(context: &Context<'_>, is_wanted: impl Fn(&UsageKey) -> bool) -> Result<Report> {
    let mut all = context.statement.engine().warehouses.usage()?;
    all.retain(|(key, _)| is_wanted(key));
    Ok(Report::of(&all)
        .date("USAGE_DATE", |(key, _)| key.day)
        .time("START_TIME", |(key, _)| start_of(key.day))
        .time("END_TIME", |(key, _)| start_of(key.day + 1))
        .text("WAREHOUSE_NAME", |(key, _)| &key.warehouse)
        .text("SERVICE_TYPE", |(key, _)| &key.service)
        .seconds("BUSY_SECONDS", |(_, usage)| usage.busy_micros)
        .seconds("IDLE_SECONDS", |(_, usage)| usage.idle_micros)
        .number("BYTES_SCANNED", |(_, usage)| usage.bytes_scanned)
        .number("STATEMENTS", |(_, usage)| usage.statements)
        .finish())
}
