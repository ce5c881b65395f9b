//! The views of each database's INFORMATION_SCHEMA.

use super::Report;
use super::clustering_history::clustering_history;
use super::facts::{ColumnFacts, columns_of, with_next_values, with_states};
use super::report::Columns;
use crate::catalog::{Flavor, Lineage, ObjectKind};
use crate::error::{Error, ErrorKind, Result};
use crate::sql::context::Context;
use crate::sql::loading::copy_history;
use crate::sql::query::Planner;
use crate::sql::recall::query_history;
use crate::types::{ColumnType, Identifier, Name, suggestion};

const VIEWS: [&str; 12] = [
    "AUTOMATIC_CLUSTERING_HISTORY",
    "COPY_HISTORY",
    "DATABASES",
    "SCHEMATA",
    "TABLES",
    "VIEWS",
    "COLUMNS",
    "SEQUENCES",
    "TABLE_CONSTRAINTS",
    "TABLE_STORAGE_METRICS",
    "QUERY_HISTORY",
    "WAREHOUSE_METERING_HISTORY",
];

/// `None` if the name is not in INFORMATION_SCHEMA.
pub(crate) fn information_schema(context: &Context<'_>, planner: &Planner<'_>, name: &Name) -> Result<Option<Report>> {
    let (database, view) = match &name.0[..] {
        [schema, view] if schema.text == "INFORMATION_SCHEMA" => (Identifier::exact(context.scope().database), view),
        [database, schema, view] if schema.text == "INFORMATION_SCHEMA" => (database.clone(), view),
        _ => return Ok(None),
    };
    let database = context.directory(|directory| directory.child(None, ObjectKind::Database, &database))?;
    let list = |kind| context.directory(|directory| directory.list(Some(&database), kind, false));
    Ok(Some(match view.text.as_str() {
        "DATABASES" => {
            let databases = context.directory(|directory| directory.list(None, ObjectKind::Database, false))?;
            dated(
                with_retention(
                    Report::of(&databases).text("DATABASE_NAME", |database| &database.object.name),
                    |database| database,
                ),
                |database| database,
            )
        }
        "SCHEMATA" => {
            let schemas = list(ObjectKind::Schema)?;
            let named = Report::of(&schemas)
                .maybe_text("CATALOG_NAME", |schema| schema.container_name(0))
                .text("SCHEMA_NAME", |schema| &schema.object.name);
            dated(with_retention(named, |schema| schema), |schema| schema)
        }
        "TABLES" => tables(context, [list(ObjectKind::Table)?, list(ObjectKind::View)?].concat())?,
        "VIEWS" => dated(
            placed(&list(ObjectKind::View)?, TABLE_NAMES, |view| view)
                .maybe_text("VIEW_DEFINITION", Lineage::view_text),
            |view| view,
        ),
        "COLUMNS" => columns(&columns_in(context, planner, Some(&database))?),
        "SEQUENCES" => {
            let sequences = with_next_values(context, list(ObjectKind::Sequence)?)?;
            let counting =
                placed(&sequences, ["SEQUENCE_CATALOG", "SEQUENCE_SCHEMA", "SEQUENCE_NAME"], |(sequence, ..)| sequence)
                    .number("START_VALUE", |(_, definition, _)| definition.start)
                    .maybe_number("NEXT_VALUE", |(.., next)| *next)
                    .number("INCREMENT", |(_, definition, _)| definition.step);
            dated(counting, |(sequence, ..)| sequence)
        }
        "TABLE_CONSTRAINTS" => constraints(&list(ObjectKind::Table)?)?,
        "AUTOMATIC_CLUSTERING_HISTORY" => clustering_history(context, &list(ObjectKind::Table)?, i64::MIN, i64::MAX)?,
        "TABLE_STORAGE_METRICS" => storage_metrics(context, &database)?,
        "COPY_HISTORY" => copy_history(context, &list(ObjectKind::Table)?, &|_| true)?,
        "QUERY_HISTORY" => query_history(context)?,
        "WAREHOUSE_METERING_HISTORY" => super::warehouses::metering_history(context, |_| true)?,
        other => {
            let message = format!(
                "view {other} does not exist in INFORMATION_SCHEMA, which has {}{}",
                VIEWS.join(", "),
                suggestion(other, VIEWS)
            );
            return Err(Error::new(ErrorKind::NotFound, message));
        }
    }))
}

pub(super) const TABLE_NAMES: [&str; 3] = ["TABLE_CATALOG", "TABLE_SCHEMA", "TABLE_NAME"];

pub(super) fn placed<'a, T>(
    items: &'a [T],
    [catalog, schema, name]: [&'static str; 3],
    of: impl Fn(&'a T) -> &'a Lineage,
) -> Columns<'a, T> {
    Report::of(items)
        .maybe_text(catalog, |item| of(item).container_name(0))
        .maybe_text(schema, |item| of(item).container_name(1))
        .text(name, |item| &of(item).object.name)
}

fn with_retention<'a, T>(columns: Columns<'a, T>, of: impl Fn(&'a T) -> &'a Lineage) -> Columns<'a, T> {
    columns
        .yes_or_no("IS_TRANSIENT", |item| !of(item).is_permanent())
        .number("RETENTION_TIME", |item| of(item).retention_days())
}

fn dated<'a, T>(columns: Columns<'a, T>, of: impl Fn(&'a T) -> &'a Lineage) -> Report {
    columns
        .time("CREATED", |item| of(item).object.created.micros)
        .time("LAST_ALTERED", |item| of(item).object.altered.micros)
        .maybe_text("COMMENT", |item| of(item).object.comment.as_ref())
        .finish()
}

fn tables(context: &Context<'_>, objects: Vec<Lineage>) -> Result<Report> {
    let tables = with_states(context, objects)?;
    let table_type = |table: &Lineage| match table.object.kind() {
        ObjectKind::View => "VIEW",
        _ if table.object.flavor() == Some(Flavor::MaterializedView) => "MATERIALIZED VIEW",
        _ if table.object.dynamic().is_some() => "DYNAMIC TABLE",
        _ if table.object.owner().is_some() => "TEMPORARY TABLE",
        _ => "BASE TABLE",
    };
    let columns = placed(&tables, TABLE_NAMES, |(table, _)| table)
        .text("TABLE_TYPE", |(table, _)| table_type(table))
        .yes_or_no("IS_TEMPORARY", |(table, _)| table.object.owner().is_some())
        .maybe_number("ROW_COUNT", |(_, state)| state.as_ref().map(|state| state.rows))
        .maybe_number("BYTES", |(_, state)| state.as_ref().map(|state| state.bytes))
        .maybe_text("CLUSTERING_KEY", |(table, _)| table.cluster_by())
        .yes_or_no("AUTO_CLUSTERING_ON", |(table, _)| table.is_reclustered());
    Ok(dated(with_retention(columns, |(table, _)| table), |(table, _)| table))
}

/// The columns of one table, view or stream, or of all tables and views in a container.
pub(super) fn columns_in(
    context: &Context<'_>,
    planner: &Planner<'_>,
    place: Option<&Lineage>,
) -> Result<Vec<ColumnFacts>> {
    if let Some(relation) = place.filter(|place| place.object.kind().depth() == 3) {
        return columns_of(context, planner, relation);
    }
    let mut all = Vec::new();
    for table in context.directory(|directory| directory.list(place, ObjectKind::Table, false))? {
        all.extend(columns_of(context, planner, &table)?);
    }
    for view in context.directory(|directory| directory.list(place, ObjectKind::View, false))? {
        // A view whose tables are gone has no columns, and must not hide those of everything else.
        all.extend(columns_of(context, planner, &view).unwrap_or_default());
    }
    Ok(all)
}

fn columns(columns: &[ColumnFacts]) -> Report {
    let type_name = |column_type: ColumnType| match column_type {
        ColumnType::Int => "NUMBER".to_owned(),
        ColumnType::Varchar { .. } => "TEXT".to_owned(),
        other => other.to_string().split('(').next().unwrap_or_default().to_owned(),
    };
    let digits = |facts: &ColumnFacts| match facts.column.column_type {
        ColumnType::Int => Some((19, 0)),
        ColumnType::Number { precision, scale } => Some((precision, scale)),
        _ => None,
    };
    let length = |facts: &ColumnFacts| match facts.column.column_type {
        ColumnType::Varchar { length } | ColumnType::Binary { length } => Some(length),
        _ => None,
    };
    placed(columns, TABLE_NAMES, |facts| &facts.owner)
        .text("COLUMN_NAME", |facts| &facts.column.name)
        .number("ORDINAL_POSITION", |facts| facts.position)
        .maybe_text("COLUMN_DEFAULT", |facts| facts.default.as_ref().filter(|_| facts.identity().is_none()))
        .yes_or_no("IS_NULLABLE", |facts| !facts.column.not_null)
        .text("DATA_TYPE", |facts| type_name(facts.column.column_type))
        .maybe_number("CHARACTER_MAXIMUM_LENGTH", length)
        .maybe_number("NUMERIC_PRECISION", |facts| digits(facts).map(|(precision, _)| precision))
        .maybe_number("NUMERIC_SCALE", |facts| digits(facts).map(|(_, scale)| scale))
        .maybe_number("DATETIME_PRECISION", |facts| facts.column.column_type.fraction_digits())
        .yes_or_no("IS_IDENTITY", |facts| facts.identity().is_some())
        .maybe_number("IDENTITY_START", |facts| facts.identity().map(|(start, _)| start))
        .maybe_number("IDENTITY_INCREMENT", |facts| facts.identity().map(|(_, step)| step))
        .maybe_text("COMMENT", |facts| facts.column.comment.as_ref())
        .finish()
}

fn constraints(tables: &[Lineage]) -> Result<Report> {
    let mut all = Vec::new();
    for table in tables {
        let definition = table.table_definition()?;
        all.extend(definition.keys.iter().map(|key| (table, &key.name, key.kind.as_str(), key.rely, None)));
        all.extend(definition.checks.iter().map(|check| (table, &check.name, "CHECK", false, Some(&check.sql))));
    }
    Ok(placed(&all, TABLE_NAMES, |(table, ..)| table)
        .text("CONSTRAINT_NAME", |(_, name, ..)| name)
        .text("CONSTRAINT_TYPE", |(_, _, kind, ..)| kind)
        .yes_or_no("ENFORCED", |(.., condition)| condition.is_some())
        .yes_or_no("RELY", |(.., rely, _)| *rely)
        .maybe_text("CHECK_CLAUSE", |(.., condition)| *condition)
        .finish())
}

fn storage_metrics(context: &Context<'_>, database: &Lineage) -> Result<Report> {
    let mut tables = context.statement.database().storage_by_table(&context.statement.monitor)?;
    // A dropped database has no INFORMATION_SCHEMA of its own, so every other one explains its bytes.
    tables.retain(|(table, _)| {
        table.containers.first().is_some_and(|own| own.id == database.object.id || own.dropped.is_some())
    });
    Ok(placed(&tables, TABLE_NAMES, |(table, _)| table)
        .number("ID", |(table, _)| table.object.id.0)
        .yes_or_no("IS_TRANSIENT", |(table, _)| !table.is_permanent())
        .number("ACTIVE_BYTES", |(_, metrics)| metrics.active_bytes)
        .number("TIME_TRAVEL_BYTES", |(_, metrics)| metrics.time_travel_bytes)
        .number("FAILSAFE_BYTES", |(_, metrics)| metrics.failsafe_bytes)
        .number("RETAINED_FOR_CLONE_BYTES", |(_, metrics)| metrics.retained_for_clone_bytes)
        .boolean("DELETED", |(_, metrics)| metrics.dropped_at.is_some())
        .time("TABLE_CREATED", |(table, _)| table.object.created.micros)
        .time("TABLE_DROPPED", |(_, metrics)| metrics.dropped_at)
        .finish())
}
