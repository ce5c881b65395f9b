//! Which correlated subqueries DataFusion turns into joins correctly.
//!
//! It lifts the conditions that mention the outer row to the top of the subquery, even past steps that they must
//! come before. Those shapes are refused here, since they would give wrong rows.

use datafusion::logical_expr::{Expr, Filter, JoinType, LogicalPlan, Projection};

use crate::error::{Error, Result};
use crate::sql::query::Flatten;

pub(crate) fn unsupported_subquery(cause: impl std::fmt::Display) -> Error {
    Error::unsupported(format!("Unsupported subquery type cannot be evaluated ({cause}); write it as a join"))
}

pub(super) fn is_correlated(plan: &LogicalPlan) -> bool {
    plan.contains_outer_reference() || plan.inputs().into_iter().any(is_correlated)
}

/// Whether this is an aggregation with neither GROUP BY nor HAVING.
pub(super) fn has_exactly_one_row(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Projection(projection) => has_exactly_one_row(&projection.input),
        LogicalPlan::Aggregate(aggregate) => aggregate.group_expr.is_empty(),
        _ => false,
    }
}

/// Whether this is an aggregation without GROUP BY, whose one row HAVING may drop.
pub(super) fn is_filtered_total(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Projection(Projection { input, .. }) | LogicalPlan::Filter(Filter { input, .. }) => {
            is_filtered_total(input)
        }
        other => has_exactly_one_row(other),
    }
}

/// A total gives a row even for an outer row that nothing matches. DataFusion keeps that row only for a value, and
/// only for the one total that `may_total` allows.
pub(super) fn check(plan: &LogicalPlan, may_total: bool) -> Result<()> {
    let is_total = matches!(plan, LogicalPlan::Aggregate(aggregate) if aggregate.group_expr.is_empty());
    for (side, input) in plan.inputs().into_iter().enumerate().filter(|(_, input)| is_correlated(input)) {
        let obstacle = match plan {
            LogicalPlan::Join(join) => match (join.join_type, side) {
                (JoinType::Inner, _) | (JoinType::Left, 0) | (JoinType::Right, 1) => None,
                _ => Some("an outer join, INTERSECT or EXCEPT"),
            },
            LogicalPlan::Aggregate(_) if is_total && !may_total => Some("this aggregate function"),
            LogicalPlan::Aggregate(groups) if matches!(groups.group_expr[..], [Expr::GroupingSet(_)]) => {
                Some("ROLLUP, CUBE or GROUPING SETS")
            }
            // A step within it may be the better reason.
            LogicalPlan::SubqueryAlias(_) => check(input, true).map(|()| Some("a subquery in FROM or a CTE"))?,
            LogicalPlan::Window(_) => Some("a window function"),
            LogicalPlan::Limit(_) => Some("LIMIT"),
            LogicalPlan::Union(_) | LogicalPlan::RecursiveQuery(_) => Some("UNION"),
            _ if Flatten::of(plan).is_some() => Some("FLATTEN"),
            _ => None,
        };
        if let Some(obstacle) = obstacle {
            return Err(unsupported_subquery(format_args!("it reads the outer query beneath {obstacle}")));
        }
        check(input, may_total && matches!(plan, LogicalPlan::Projection(_) | LogicalPlan::Filter(_)))?;
    }
    Ok(())
}
