//! The columns with which SHOW lists each kind of object.

use super::Report;
use super::facts::{with_next_values, with_states};
use super::report::Columns;
use crate::catalog::{Lineage, ObjectKind};
use crate::error::Result;
use crate::sql::context::Context;

/// The columns that every listing begins with.
pub(super) fn identified<'a, T>(
    items: &'a [T],
    kind: ObjectKind,
    of: impl Fn(&'a T) -> &'a Lineage + Copy,
) -> Columns<'a, T> {
    let named = Report::of(items)
        .time("created_on", |item| of(item).object.created.micros)
        .text("name", |item| &of(item).object.name);
    let containers = ["database_name", "schema_name"].into_iter().enumerate().take(kind.depth() - 1);
    containers.fold(named, |columns, (level, name)| columns.maybe_text(name, |item| of(item).container_name(level)))
}

fn with_retention<'a, T>(columns: Columns<'a, T>, of: impl Fn(&'a T) -> &'a Lineage) -> Columns<'a, T> {
    columns
        .number("retention_time", |item| of(item).retention_days())
        .number("failsafe_days", |item| of(item).failsafe_days())
        .time("dropped_on", |item| of(item).object.dropped.map(|dropped| dropped.at.micros))
        .number("id", |item| of(item).object.id.0)
}

pub(super) fn list(context: &Context<'_>, kind: ObjectKind, objects: Vec<Lineage>) -> Result<Report> {
    Ok(match kind {
        ObjectKind::Table => {
            let tables = with_states(context, objects)?;
            let columns = identified(&tables, kind, |(table, _)| table)
                .text("kind", |(table, _)| table.kind_name())
                .maybe_text("comment", |(table, _)| table.object.comment.as_ref())
                .text("cluster_by", |(table, _)| table.cluster_by().unwrap_or_default())
                .maybe_number("rows", |(_, state)| state.as_ref().map(|state| state.rows))
                .maybe_number("bytes", |(_, state)| state.as_ref().map(|state| state.bytes))
                .maybe_number("partitions", |(_, state)| state.as_ref().map(|state| state.partitions))
                .text("automatic_clustering", |(table, _)| if table.is_reclustered() { "ON" } else { "OFF" });
            let is_indexed = |table: &Lineage| table.table_definition().is_ok_and(|it| !it.search.targets.is_empty());
            with_retention(columns, |(table, _)| table)
                .text("search_optimization", |(table, _)| if is_indexed(table) { "ON" } else { "OFF" })
                .finish()
        }
        ObjectKind::Procedure | ObjectKind::Function => super::routines::list(kind, &objects)?,
        ObjectKind::View => identified(&objects, kind, |view| view)
            .maybe_text("comment", |view| view.object.comment.as_ref())
            .maybe_text("text", Lineage::view_text)
            .finish(),
        ObjectKind::Sequence => identified(&with_next_values(context, objects)?, kind, |(sequence, ..)| sequence)
            .maybe_number("next_value", |(.., next)| *next)
            .number("interval", |(_, definition, _)| definition.step)
            .maybe_text("comment", |(sequence, ..)| sequence.object.comment.as_ref())
            .finish(),
        ObjectKind::Stage | ObjectKind::FileFormat | ObjectKind::Pipe => super::stages::list(kind, &objects)?,
        ObjectKind::Task => super::tasks::list(objects)?,
        ObjectKind::Stream => super::streams::list(context, objects)?,
        _ => {
            let scope = context.scope();
            let is_current = |container: &Lineage| {
                container
                    .containers
                    .iter()
                    .chain([&container.object])
                    .zip([&scope.database, &scope.schema])
                    .all(|(object, current)| object.name == *current)
            };
            let columns = identified(&objects, kind, |container| container)
                .text(
                    "is_current",
                    |container| if is_current(container) && !container.is_dropped() { "Y" } else { "N" },
                )
                .maybe_text("comment", |container| container.object.comment.as_ref())
                .text("options", |container| if container.is_permanent() { "" } else { "TRANSIENT" });
            with_retention(columns, |container| container).finish()
        }
    })
}
