//! SHOW STREAMS.

use super::Report;
use super::objects::identified;
use crate::catalog::{Lineage, ObjectKind};
use crate::error::{ErrorKind, Result};
use crate::sql::context::Context;
use crate::sql::delta;
use crate::table::{stale_after, stream_starts};

struct Facts {
    stream: Lineage,
    source: Option<Lineage>,
    tables: Vec<String>,
    append_only: bool,
    /// When it will be stale, or why it is.
    freshness: Result<i64, String>,
}

fn facts(context: &Context<'_>, stream: Lineage) -> Result<Facts> {
    let definition = stream.stream_definition()?;
    let lineage = |id| context.directory(|directory| directory.lineage(id));
    let freshness = match stale_at(context, &stream) {
        Err(error) if error.kind() == ErrorKind::HistoryUnavailable => Err(error.to_string()),
        time => Ok(time?),
    };
    let tables = definition.tables.iter().filter_map(|table| lineage(*table).transpose());
    Ok(Facts {
        source: lineage(definition.source)?,
        tables: tables.map(|table| Ok(table?.full_name())).collect::<Result<_>>()?,
        append_only: definition.append_only,
        freshness,
        stream,
    })
}

fn stale_at(context: &Context<'_>, stream: &Lineage) -> Result<i64> {
    let (source, starts) =
        context.directory(|directory| stream_starts(context.statement.engine(), directory, stream))?;
    delta::ensure_fresh(context, stream, &source)?;
    context.directory(|directory| stale_after(directory, &starts))
}

pub(super) fn list(context: &Context<'_>, objects: Vec<Lineage>) -> Result<Report> {
    let streams: Vec<Facts> = objects.into_iter().map(|stream| facts(context, stream)).collect::<Result<_>>()?;
    Ok(identified(&streams, ObjectKind::Stream, |facts| &facts.stream)
        .maybe_text("comment", |facts| facts.stream.object.comment.as_ref())
        .maybe_text("table_name", |facts| facts.source.as_ref().map(Lineage::full_name))
        .maybe_text("source_type", |facts| facts.source.as_ref().map(source_type))
        .text("base_tables", |facts| facts.tables.join(", "))
        .text("type", |_| "DELTA")
        .boolean("stale", |facts| facts.freshness.is_err())
        .text("mode", |facts| if facts.append_only { "APPEND_ONLY" } else { "DEFAULT" })
        .time("stale_after", |facts| facts.freshness.as_ref().ok().copied())
        .text("invalid_reason", |facts| facts.freshness.as_ref().err().map_or("N/A", String::as_str))
        .finish())
}

fn source_type(source: &Lineage) -> String {
    if source.object.dynamic().is_some() { "Dynamic Table".to_owned() } else { format!("{:?}", source.object.kind()) }
}
