//! What an optimised plan needs before operators are made from it, and the logical rules would undo.

use std::collections::HashMap;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Projection, Sort, Window, ident};
use datafusion::optimizer::OptimizerConfig;

use super::null_keys::with_keys;

pub(in crate::sql::query) fn last_touches(plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<LogicalPlan> {
    let touched = plan.transform_up_with_subqueries(|step| match step {
        LogicalPlan::Join(_) => with_keys(step, config),
        // A sort that turns out to be needless can take its limit with it.
        LogicalPlan::Sort(Sort { fetch: Some(rows), .. }) if i64::try_from(rows).is_ok() => {
            LogicalPlanBuilder::from(step).limit(0, Some(rows))?.build().map(Transformed::yes)
        }
        LogicalPlan::Window(window) => with_inputs_computed(window, config),
        _ => Ok(Transformed::no(step)),
    });
    Ok(touched?.data)
}

/// DataFusion draws a volatile value anew in the sort and for each batch, cannot sort rows that have no columns, and
/// cannot tell that rows are sorted by a comparison of our functions' results.
fn needs_a_column(key: &Expr) -> Result<bool> {
    let reads_nothing = key.as_literal().is_none() && !key.any_column_refs();
    Ok(key.is_volatile() || reads_nothing || key.exists(|part| Ok(matches!(part, Expr::BinaryExpr(_))))?)
}

fn with_inputs_computed(window: Window, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
    let (mut computed, mut calls, mut key_columns) = (Vec::new(), Vec::new(), HashMap::new());
    let mut column_of = |value: &Expr| {
        let name = config.alias_generator().next("KEY$");
        computed.push(value.clone().alias(&name));
        ident(name)
    };
    for call in &window.window_expr {
        let (name, mut call) = (NamePreserver::new_for_projection().save(call), call.clone().unalias());
        if let Expr::WindowFunction(call) = &mut call {
            let order = call.params.order_by.iter_mut().map(|key| &mut key.expr);
            for (position, key) in call.params.partition_by.iter_mut().chain(order).enumerate() {
                // The calls of one step sort alike, though no two volatile keys are equal.
                if needs_a_column(key)? {
                    *key = key_columns.entry(position).or_insert_with(|| column_of(key)).clone();
                }
            }
            call.params.args.iter_mut().filter(|value| value.is_volatile()).for_each(|value| *value = column_of(value));
        }
        calls.push(name.restore(call));
    }
    if computed.is_empty() {
        return Ok(Transformed::no(LogicalPlan::Window(window)));
    }
    let inputs = window.input.schema().columns().into_iter().map(Expr::Column);
    let keyed = LogicalPlan::Projection(Projection::try_new(inputs.chain(computed).collect(), window.input)?);
    let windowed = LogicalPlan::Window(Window::try_new(calls, keyed.into())?);
    Ok(Transformed::yes(LogicalPlan::Projection(Projection::new_from_schema(windowed.into(), window.schema))))
}
