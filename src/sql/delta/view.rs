//! Binds a view whose changes are wanted, for a stream or for CHANGES.
//!
//! A view looks its names up afresh each time. A stream records what they meant, and is stale while they mean anything
//! else: the view's rows would then have changed without any change to the tables that the stream follows.

use std::collections::BTreeSet;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::LogicalPlan;

use super::rules::{Delta, Rules};
use super::{names, net, refusal};
use crate::catalog::{Definition, Lineage, Meanings, ObjectKind};
use crate::error::{Error, ErrorKind, Result};
use crate::sql::context::Context;
use crate::sql::query::Planner;
use crate::sql::scan;
use crate::sql::syntax::with_deep_stack;
use crate::table::{At, ChangeKind, Changes, Rows, stale};
use crate::types::{Column, ColumnId, display_name};
use crate::version::ObjectId;

/// A view whose changes can be derived.
pub(in crate::sql) struct BoundView {
    plan: LogicalPlan,
    /// Those that it reads, once each.
    pub tables: Vec<Lineage>,
    /// What each name in it means, in the order of binding.
    named: Vec<ObjectId>,
}

impl BoundView {
    pub fn new(context: &Context<'_>, planner: &Planner<'_>, view: &Lineage) -> Result<Self> {
        let Definition::View(definition) = &view.object.definition else {
            return Err(Error::internal(format_args!("{view} is not a view")));
        };
        let subqueries = planner.subqueries_bound();
        let (plan, inputs) = context.following(|| context.view_plan(planner, view, definition, At::Now));
        let plan = plan?;
        with_deep_stack(|| {
            // The plan does not show those that were run while binding, as in VALUES.
            if planner.subqueries_bound() > subqueries {
                return Err(refusal("a subquery outside FROM"));
            }
            Rules { statement: context.statement, planner, changes: &[] }.derive(&plan)?;
            if inputs.has_others {
                return Err(refusal("something that can change while its tables do not"));
            }
            if let Some(label) = Column::change_labels().iter().find(|label| names(&plan).contains(&label.name)) {
                return Err(refusal(format_args!("the column name {label}")));
            }
            Ok(Self { tables: tables_of(&plan)?, named: inputs.named, plan })
        })
        .map_err(|error| error.within(view))
    }

    pub fn meanings(&self, planner: &Planner<'_>) -> Result<Meanings> {
        let (plan, mut columns) = (planner.without_unused_columns(self.plan.clone())?, BTreeSet::new());
        let position = |table: ObjectId| self.tables.iter().position(|known| known.object.id == table);
        plan.apply(|step| {
            if let LogicalPlan::TableScan(read) = step
                && let Some(table) = scan::snapshot_of(read).and_then(|it| position(it.source.table.object.id))
            {
                columns.extend(scan::columns_read(read).into_iter().map(|column| (table, column.name, column.id)));
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        // Hidden columns cannot be changed.
        let stored = columns.into_iter().filter(|column| self.has(column));
        Ok(Meanings { named: self.named.clone(), columns: stored.collect() })
    }

    fn has(&self, (table, name, id): &(usize, String, ColumnId)) -> bool {
        let table = self.tables.get(*table).and_then(|table| table.table_definition().ok());
        table.is_some_and(|table| table.columns.iter().any(|column| column.id == *id && column.name == *name))
    }

    /// The view under a stream, unless that is stale.
    fn under(context: &Context<'_>, planner: &Planner<'_>, stream: &Lineage, view: &Lineage) -> Result<Self> {
        let stale = |cause: String| stale(stream, format!("{cause}; undo that, or recreate the stream"));
        let bound = Self::new(context, planner, view).map_err(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::Unsupported | ErrorKind::Invalid => {
                stale(format!("what it reads was changed ({error})"))
            }
            _ => error,
        })?;
        let Meanings { named, columns } = &stream.stream_definition()?.meanings;
        let name = if bound.named == *named {
            let Some((_, name, _)) = columns.iter().find(|column| !bound.has(column)) else { return Ok(bound) };
            format!("column {}", display_name(name))
        } else {
            let other = bound.named.iter().zip(named).find(|(now, then)| now != then);
            let other = other.map(|(now, _)| context.directory(|directory| directory.lineage(*now))).transpose()?;
            other.flatten().map_or_else(|| "a name".to_owned(), |other| other.full_name())
        };
        Err(stale(format!("in {view}, {name} no longer means what it did when the stream was created")))
    }

    pub fn changes(
        &self,
        context: &Context<'_>,
        planner: &Planner<'_>,
        changes: &[(ObjectId, Changes)],
    ) -> Result<LogicalPlan> {
        let mut delta = Rules { statement: context.statement, planner, changes }.derive(&self.plan)?;
        if changes.iter().any(|(_, changes)| changes.starts_from_nothing()) {
            delta = Delta { removed: Vec::new(), added: vec![delta.after.clone()], ..delta };
        }
        net::changed_rows(planner, &names(&self.plan), delta)
    }
}

/// What a stream holds, whether it is on a table or on a view.
pub(in crate::sql) fn stream_rows(
    context: &Context<'_>,
    planner: &Planner<'_>,
    stream: &Lineage,
) -> Result<LogicalPlan> {
    let pending = context.statement.read_stream(stream)?;
    if pending.source.object.kind() != ObjectKind::View {
        return scan::plan(Rows::Changes(pending.into_changes()?), false);
    }
    BoundView::under(context, planner, stream, &pending.source)?.changes(context, planner, &pending.tables)
}

/// Fails if the stream is stale for a reason that only binding its view can show.
pub(in crate::sql) fn ensure_fresh(context: &Context<'_>, stream: &Lineage, source: &Lineage) -> Result<()> {
    if source.object.kind() != ObjectKind::View {
        return Ok(());
    }
    let context = Context::new(context.statement, context.settings);
    BoundView::under(&context, &context.planner(), stream, source).map(drop)
}

/// `view CHANGES(…)`.
pub(in crate::sql) fn view_changes(
    context: &Context<'_>,
    planner: &Planner<'_>,
    view: &Lineage,
    [from, to]: [&At; 2],
    kind: ChangeKind,
) -> Result<LogicalPlan> {
    if kind == ChangeKind::All {
        return Err(Error::unsupported(format!(
            "INFORMATION => ALL cannot be read from {view}; ask it of a table, or ask for DEFAULT or APPEND_ONLY"
        )));
    }
    let bound = BoundView::new(context, planner, view)?;
    let of = |table: &Lineage| {
        Ok((table.object.id, context.statement.changes(&context.on_branch(table.clone())?, from, to, kind)?))
    };
    bound.changes(context, planner, &bound.tables.iter().map(of).collect::<Result<Vec<_>>>()?)
}

fn tables_of(plan: &LogicalPlan) -> Result<Vec<Lineage>> {
    let mut tables: Vec<Lineage> = Vec::new();
    plan.apply(|step| {
        if let LogicalPlan::TableScan(read) = step
            && let Some(table) = scan::snapshot_of(read).map(|snapshot| snapshot.source.table)
            && tables.iter().all(|seen| seen.object.id != table.object.id)
        {
            tables.push(Lineage::clone(&table));
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(tables)
}
