//! Reading a materialized view. It is a view, whose stored rows stand in for its query while they are certain to be equal.

use datafusion::logical_expr::LogicalPlan;

use crate::catalog::{Lineage, ViewDefinition};
use crate::error::Result;
use crate::sql::context::Context;
use crate::sql::query::Planner;
use crate::sql::refresh::analyze;
use crate::sql::scan;
use crate::table::{At, Rows};

/// With `needs_query`, the caller wants the tables underneath.
pub(in crate::sql) fn read_materialized_view(
    context: &Context<'_>,
    planner: &Planner<'_>,
    view: &Lineage,
    at: At,
    needs_query: bool,
) -> Result<LogicalPlan> {
    let (dynamic, is_present) = (view.dynamic()?, at == At::Now);
    let column_names = dynamic.declared.iter().map(|(name, _)| name.clone()).collect();
    context.inputs.borrow_mut().add_object(view);
    // Binding the query also makes its tables inputs of the result cache, whichever plan is run.
    let query = context.view_plan(planner, view, &ViewDefinition { query: dynamic.text.clone(), column_names }, at)?;
    if needs_query || !is_present || !is_current(context, view)? {
        return Ok(query);
    }
    scan::plan(Rows::Snapshot(context.statement.snapshot(view, &At::Now)?), false)
}

fn is_current(context: &Context<'_>, view: &Lineage) -> Result<bool> {
    let (dynamic, Context { statement, settings, .. }) = (view.dynamic()?, context);
    let is_read_alike = settings.branch.is_none() && settings.engine.time_zone() == dynamic.time_zone;
    let Some(last) = dynamic.refreshed.as_ref().filter(|_| is_read_alike) else { return Ok(false) };
    // If a view underneath has come to use something that no refresh can, the query still has a result.
    let Ok(analysis) = analyze(statement, settings, view, &dynamic.text) else { return Ok(false) };
    let mut is_current =
        analysis.is_repeatable && analysis.fingerprint == last.fingerprint && analysis.named == last.named;
    for table in analysis.tables {
        is_current = is_current && last.offset(table).map_or(Ok(false), |it| statement.is_unchanged_since(it))?;
    }
    Ok(is_current)
}
