//! From a view's removed and added rows to those of a stream: netted by id, and labelled.

use datafusion::functions_aggregate::expr_fn::{max, min};
use datafusion::functions_window::expr_fn::{lag, lead};
use datafusion::logical_expr::{
    Aggregate, EmptyRelation, Expr, ExprFunctionExt, Filter, LogicalPlan, Window, ident, lit,
};

use super::row_id::row_id;
use super::rules::Delta;
use super::{columns, project, union_of};
use crate::error::Result;
use crate::sql::query::Planner;
use crate::types::Column;

/// Gives the view's columns, which `values` names, then those of [`Column::change_labels`].
pub(super) fn changed_rows(planner: &Planner<'_>, values: &[String], delta: Delta) -> Result<LogicalPlan> {
    let [action, id] = ["ACTION", "ROW_ID"].map(|hint| planner.unique_name(hint));
    let labelled = |rows: LogicalPlan, label: &str| {
        let labels = [row_id(columns(&rows, &delta.id)?).alias(&id), lit(label).alias(&action)];
        project(columns(&rows, values)?.into_iter().chain(labels), rows)
    };
    let output = |rows: LogicalPlan, is_update: Expr| {
        let labels = [ident(&action), is_update, ident(&id)].into_iter().zip(Column::change_labels());
        project(values.iter().map(ident).chain(labels.map(|(label, column)| label.alias(column.name))), rows)
    };
    let removed = delta.removed.iter().map(|rows| labelled(rows.clone(), "DELETE"));
    let terms: Vec<_> =
        removed.chain(delta.added.iter().map(|rows| labelled(rows.clone(), "INSERT"))).collect::<Result<_>>()?;
    if terms.is_empty() {
        let schema = output(labelled(delta.after.clone(), "INSERT")?, lit(false))?.schema().clone();
        return Ok(LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema }));
    }
    if delta.removed.is_empty() {
        return output(union_of(terms)?, lit(false));
    }
    let keys = values.iter().chain([&id]).map(ident).collect();
    let (rows, is_update) = paired(planner, differing(planner, union_of(terms)?, keys, &action)?, &id, &action)?;
    output(rows, is_update)
}

/// Keeps one of each row, unless it was both removed and added.
fn differing(planner: &Planner<'_>, rows: LogicalPlan, keys: Vec<Expr>, action: &str) -> Result<LogicalPlan> {
    let [first, last] = ["FIRST", "LAST"].map(|hint| planner.unique_name(hint));
    let actions = vec![min(ident(action)).alias(&first), max(ident(action)).alias(&last)];
    let groups = LogicalPlan::Aggregate(Aggregate::try_new(rows.into(), keys.clone(), actions)?);
    let one_sided = LogicalPlan::Filter(Filter::try_new(ident(&first).eq(ident(last)), groups.into())?);
    project(keys.into_iter().chain([ident(first).alias(action)]), one_sided)
}

/// Also returns the test for an id that occurs twice. Looking at a row's neighbours needs only a sort, which can spill;
/// counting over a partition would hold every row in memory.
fn paired(planner: &Planner<'_>, rows: LogicalPlan, id: &str, action: &str) -> Result<(LogicalPlan, Expr)> {
    let [previous, next] = ["PREVIOUS", "NEXT"].map(|hint| planner.unique_name(hint));
    let order = vec![ident(id).sort(true, false), ident(action).sort(true, false)];
    let neighbours = vec![
        lag(ident(id), Some(1), None).order_by(order.clone()).build()?.alias(&previous),
        lead(ident(id), Some(1), None).order_by(order).build()?.alias(&next),
    ];
    let is_update = ident(previous).eq(ident(id)).or(ident(next).eq(ident(id))).is_true();
    Ok((LogicalPlan::Window(Window::try_new(neighbours, rows.into())?), is_update))
}
