//! AUTOMATIC_CLUSTERING_HISTORY, as a view and as a table function.

use datafusion::common::ScalarValue;

use super::Report;
use super::information_schema::{TABLE_NAMES, placed};
use crate::catalog::{Lineage, ObjectKind};
use crate::error::{Error, Result};
use crate::sql::constant::Constant;
use crate::sql::context::Context;
use crate::types::{Identifier, Name};

/// `None` if the function is another.
pub(crate) fn clustering_history_function(
    context: &Context<'_>,
    name: &str,
    positional: &[ScalarValue],
    named: &[(String, ScalarValue)],
) -> Option<Result<Report>> {
    let database = match name.strip_suffix("INFORMATION_SCHEMA.AUTOMATIC_CLUSTERING_HISTORY")? {
        "" => Identifier::exact(context.scope().database),
        prefix => Identifier::from_text(prefix.strip_suffix('.')?),
    };
    Some(if positional.is_empty() {
        narrowed(context, &database, named)
    } else {
        Err(malformed("an unnamed argument"))
    })
}

fn malformed(what: &str) -> Error {
    let known = "DATE_RANGE_START, DATE_RANGE_END and TABLE_NAME, each as NAME => value";
    Error::invalid(format!("AUTOMATIC_CLUSTERING_HISTORY cannot take {what}; it takes {known}"))
}

fn narrowed(context: &Context<'_>, database: &Identifier, arguments: &[(String, ScalarValue)]) -> Result<Report> {
    let database = context.directory(|directory| directory.child(None, ObjectKind::Database, database))?;
    let mut tables = context.directory(|directory| directory.list(Some(&database), ObjectKind::Table, false))?;
    let (mut from, mut until) = (i64::MIN, i64::MAX);
    for (name, value) in arguments {
        let value = Constant::new(name, value.clone());
        match name.as_str() {
            "DATE_RANGE_START" => from = value.micros()?,
            "DATE_RANGE_END" => until = value.micros()?,
            "TABLE_NAME" => {
                let name = Name::parse(&value.text()?)?;
                tables = vec![context.directory(|directory| directory.resolve(&name, ObjectKind::Table))?];
            }
            other => return Err(malformed(other)),
        }
    }
    clustering_history(context, &tables, from, until)
}

/// The reclusterings that ran at any time between `from` and `until`.
pub(super) fn clustering_history(context: &Context<'_>, tables: &[Lineage], from: i64, until: i64) -> Result<Report> {
    let mut all = Vec::new();
    for table in tables {
        let history = context.statement.reclustering_history(table)?.into_iter();
        let within = history.filter(|([start, end], _)| *start <= until && from <= *end);
        all.extend(within.map(|(times, done)| (table, times, done)));
    }
    Ok(placed(&all, TABLE_NAMES, |(table, ..)| table)
        .time("START_TIME", |(_, [start, _], _)| *start)
        .time("END_TIME", |(_, [_, end], _)| *end)
        .number("NUM_ROWS_RECLUSTERED", |(.., done)| done.rows_rewritten)
        .number("NUM_BYTES_RECLUSTERED", |(.., done)| done.bytes_rewritten)
        .number("PARTITIONS_REPLACED", |(.., done)| done.partitions_replaced)
        .number("PARTITIONS_WRITTEN", |(.., done)| done.partitions_written)
        .finish())
}
