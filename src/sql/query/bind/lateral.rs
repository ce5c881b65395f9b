//! Joins a table function to the earlier tables that its arguments read.
//!
//! Those tables are moved down into the function's plan, beneath every step that reads them. That is sound for steps
//! that treat each row alone; any other would mix the rows of different calls, and is refused.

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, NullEquality};
use datafusion::logical_expr::{Expr, Join, JoinConstraint, JoinType, LogicalPlan};

use super::project;
use super::subquery::filter;
use super::typed::contains;
use crate::error::{Error, Result};
use crate::sql::query::Flatten;

/// The optimiser finds the equalities in `condition`.
pub(super) fn join(
    left: LogicalPlan,
    right: LogicalPlan,
    kind: JoinType,
    condition: Option<Expr>,
) -> Result<LogicalPlan> {
    if !reads(&right, left.schema())? {
        let nulls = NullEquality::NullEqualsNothing;
        let join =
            Join::try_new(left.into(), right.into(), Vec::new(), condition, kind, JoinConstraint::On, nulls, false)?;
        return Ok(LogicalPlan::Join(join));
    }
    if kind != JoinType::Inner {
        let hint = if Flatten::is_in(&right)? { " (FLATTEN has OUTER => TRUE for that)" } else { "" };
        return Err(refusal(&format!("it is in an outer join{hint}")));
    }
    condition.into_iter().try_fold(beneath(left, right)?, filter)
}

fn refusal(cause: &str) -> Error {
    Error::unsupported(format!(
        "a table function cannot take arguments from another table if {cause}; pass constants, or write it as a join"
    ))
}

fn reads(plan: &LogicalPlan, tables: &DFSchema) -> Result<bool> {
    let is_theirs = |node: &Expr| matches!(node, Expr::OuterReferenceColumn(_, column) if tables.has_column(column));
    let search = plan.apply_with_subqueries(|step| {
        step.apply_expressions(|expr| {
            Ok(if contains(expr, is_theirs) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
        })
    });
    Ok(search? == TreeNodeRecursion::Stop)
}

/// The rows of `plan` for each row of `tables`, with the columns of both.
fn beneath(tables: LogicalPlan, plan: LogicalPlan) -> Result<LogicalPlan> {
    let schema = tables.schema().clone();
    let own_columns = || schema.columns().into_iter().map(Expr::Column);
    let local = |expr: Expr| {
        let replaced = expr.transform_up(|node| match node {
            Expr::OuterReferenceColumn(_, column) if schema.has_column(&column) => {
                Ok(Transformed::yes(Expr::Column(column)))
            }
            other => Ok(Transformed::no(other)),
        });
        Ok::<_, Error>(replaced?.data)
    };
    let with = |tables, input: &LogicalPlan| match input {
        LogicalPlan::EmptyRelation(rows) if rows.produce_one_row => Ok(tables),
        _ => join(tables, input.clone(), JoinType::Inner, None),
    };
    if let Some(flatten) = Flatten::of(&plan) {
        return Ok(Flatten::plan(with(tables, &flatten.input)?, flatten.options.clone())?);
    }
    match plan {
        LogicalPlan::Projection(step) => {
            let values = own_columns().map(Ok).chain(step.expr.into_iter().map(local));
            project(values.collect::<Result<_>>()?, with(tables, &step.input)?)
        }
        LogicalPlan::SubqueryAlias(step) => {
            let renamed = step.input.schema().columns().into_iter().zip(step.schema.columns());
            let renamed = renamed.map(|(inner, outer)| Expr::Column(inner).alias_qualified(outer.relation, outer.name));
            project(own_columns().chain(renamed).collect(), with(tables, &step.input)?)
        }
        LogicalPlan::Filter(step) => filter(with(tables, &step.input)?, local(step.predicate)?),
        LogicalPlan::Sort(step) if step.fetch.is_none() => with(tables, &step.input),
        LogicalPlan::Join(step) if step.on.is_empty() && matches!(step.join_type, JoinType::Inner | JoinType::Left) => {
            join(with(tables, &step.left)?, (*step.right).clone(), step.join_type, step.filter.map(local).transpose()?)
        }
        _ => Err(refusal("its body uses them beneath an aggregate, DISTINCT, a window, LIMIT, UNION or an outer join")),
    }
}
