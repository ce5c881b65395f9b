//! The constructs that leave no way to refresh a query but to run it again, named as users write them.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Distinct, Expr, JoinType, LogicalPlan, WindowFunctionDefinition};

use super::joins::equal_keys;
use crate::error::Result;
use crate::sql::query::Flatten;

pub(super) fn first_in(plan: &LogicalPlan) -> Result<Option<String>> {
    let mut found = None;
    plan.apply(|step| {
        found = obstacle(step);
        Ok(if found.is_some() { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    })?;
    Ok(found.map(str::to_owned))
}

/// `plan` must have lost its unused columns.
pub(super) fn numbers_flattened_rows(plan: &LogicalPlan) -> Result<bool> {
    Ok(plan.exists(|step| Ok(Flatten::of(step).is_some_and(Flatten::numbers_rows)))?)
}

fn obstacle(step: &LogicalPlan) -> Option<&'static str> {
    use LogicalPlan::{EmptyRelation, Filter, Projection, SubqueryAlias, TableScan, Union};
    match step {
        TableScan(_) | EmptyRelation(_) | Projection(_) | Filter(_) | SubqueryAlias(_) | Union(_) => None,
        LogicalPlan::Distinct(Distinct::All(_)) => None,
        LogicalPlan::Sort(sort) => sort.fetch.map(|_| "LIMIT"),
        LogicalPlan::Limit(_) => Some("LIMIT"),
        LogicalPlan::Aggregate(groups) if groups.group_expr.iter().any(|key| matches!(key, Expr::GroupingSet(_))) => {
            Some("ROLLUP, CUBE or GROUPING SETS")
        }
        LogicalPlan::Aggregate(groups) => groups.aggr_expr.iter().any(is_median).then_some("MEDIAN"),
        LogicalPlan::Window(window) => window.window_expr.iter().any(is_median).then_some("MEDIAN"),
        LogicalPlan::Join(join) => match join.join_type {
            JoinType::Inner => None,
            JoinType::LeftSemi => Some("INTERSECT"),
            JoinType::LeftAnti => Some("EXCEPT"),
            JoinType::Left | JoinType::Right | JoinType::Full => {
                equal_keys(join).is_empty().then_some("an outer join that is not on equality")
            }
            _ => Some("a subquery outside FROM"),
        },
        LogicalPlan::RecursiveQuery(_) => Some("a recursive CTE"),
        _ => Flatten::of(step).is_none().then_some("an operator whose changes cannot be derived"),
    }
}

fn is_median(call: &Expr) -> bool {
    match call {
        Expr::Alias(named) => is_median(&named.expr),
        Expr::AggregateFunction(call) => call.func.name() == "median",
        Expr::WindowFunction(call) => {
            matches!(&call.fun, WindowFunctionDefinition::AggregateUDF(function) if function.name() == "median")
        }
        _ => false,
    }
}
