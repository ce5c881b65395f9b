//! What an optimised plan needs before operators are made from it, and the logical rules would undo.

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
        LogicalPlan::Window(window) => with_keys_computed(window, config),
        _ => Ok(Transformed::no(step)),
    });
    Ok(touched?.data)
}

/// DataFusion cannot tell that rows are sorted by a comparison of our functions' results, and would refuse its own plan.
fn with_keys_computed(window: Window, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
    let (mut computed, mut calls): (Vec<(Expr, String)>, _) = (Vec::new(), Vec::new());
    let mut compute = |key: &mut Expr| {
        if key.exists(|part| Ok(matches!(part, Expr::BinaryExpr(_))))? {
            let known = computed.iter().find(|(known, _)| known == key).map(|(_, name)| name.clone());
            let name = known.clone().unwrap_or_else(|| config.alias_generator().next("KEY$"));
            let key = std::mem::replace(key, ident(&name));
            computed.extend(known.is_none().then_some((key, name)));
        }
        Result::<()>::Ok(())
    };
    for call in &window.window_expr {
        let (name, mut call) = (NamePreserver::new_for_projection().save(call), call.clone().unalias());
        if let Expr::WindowFunction(call) = &mut call {
            let order = call.params.order_by.iter_mut().map(|key| &mut key.expr);
            call.params.partition_by.iter_mut().chain(order).try_for_each(&mut compute)?;
        }
        calls.push(name.restore(call));
    }
    if computed.is_empty() {
        return Ok(Transformed::no(LogicalPlan::Window(window)));
    }
    let inputs = window.input.schema().columns().into_iter().map(Expr::Column);
    let keys = computed.into_iter().map(|(key, name)| key.alias(name));
    let keyed = LogicalPlan::Projection(Projection::try_new(inputs.chain(keys).collect(), window.input)?);
    let windowed = LogicalPlan::Window(Window::try_new(calls, keyed.into())?);
    Ok(Transformed::yes(LogicalPlan::Projection(Projection::new_from_schema(windowed.into(), window.schema))))
}
