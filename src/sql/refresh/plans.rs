//! The pieces from which the plans of a refresh are built.
//!
//! A change is a plan with an operator's columns and [`WEIGHT`]. The names that are added here end in `##`, which
//! keeps them apart from the binder's.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::{Aggregate, Distinct, Expr, Filter, LogicalPlan};

use crate::error::Result;
use crate::sql::delta::{column, project, union_of};
use crate::sql::query::Flatten;

/// 1 for a row that is added, and -1 for one that is removed. The two may cancel out.
pub(super) const WEIGHT: &str = "WEIGHT##";

pub(super) fn columns_of(schema: &DFSchema) -> Vec<Expr> {
    schema.columns().into_iter().map(Expr::Column).collect()
}

pub(super) fn filter(rows: LogicalPlan, condition: Expr) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Filter(Filter::try_new(condition, rows.into())?))
}

pub(super) fn aggregate(rows: LogicalPlan, keys: Vec<Expr>, calls: Vec<Expr>) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Aggregate(Aggregate::try_new(rows.into(), keys, calls)?))
}

/// The same operator on another input.
pub(super) fn with_input(operator: &LogicalPlan, input: LogicalPlan) -> Result<LogicalPlan> {
    Ok(operator.with_new_exprs(operator.expressions(), vec![input])?)
}

/// Gives values the names of a schema's columns. Values beyond those keep their own.
pub(super) fn named_as(values: Vec<Expr>, schema: &DFSchema) -> Vec<Expr> {
    let mut names = schema.columns().into_iter();
    let named = |value: Expr| match names.next() {
        Some(name) if value.try_as_col() != Some(&name) => value.alias_qualified(name.relation, name.name),
        _ => value,
    };
    values.into_iter().map(named).collect()
}

pub(super) fn weighted(rows: LogicalPlan, weight: Expr) -> Result<LogicalPlan> {
    project(columns_of(rows.schema()).into_iter().chain([weight.alias(WEIGHT)]), rows)
}

/// A change with just the schema's columns, in their order, and then its weight.
pub(super) fn in_order(change: LogicalPlan, schema: &DFSchema) -> Result<LogicalPlan> {
    project(columns_of(schema).into_iter().chain([column(&change, WEIGHT)?.alias(WEIGHT)]), change)
}

/// The rows of plans that have their columns in the same order, under the schema's names.
pub(super) fn stacked(plans: Vec<LogicalPlan>, schema: &DFSchema) -> Result<LogicalPlan> {
    let all = union_of(plans)?;
    project(named_as(columns_of(all.schema()), schema), all)
}

/// Several changes to one operator as one.
pub(super) fn merged(changes: Vec<LogicalPlan>, schema: &DFSchema) -> Result<Option<LogicalPlan>> {
    let changes: Vec<_> = changes.into_iter().map(|change| in_order(change, schema)).collect::<Result<_>>()?;
    (!changes.is_empty()).then(|| stacked(changes, schema)).transpose()
}

/// Drops ORDER BY, which a table does not keep, and writes DISTINCT as GROUP BY.
pub(super) fn with_plain_operators(plan: LogicalPlan) -> Result<LogicalPlan> {
    let plain = plan.transform_up(|step| match step {
        LogicalPlan::Sort(sort) => Ok(Transformed::yes(LogicalPlan::clone(&sort.input))),
        LogicalPlan::Distinct(Distinct::All(rows)) => {
            Ok(Transformed::yes(aggregate(LogicalPlan::clone(&rows), columns_of(rows.schema()), Vec::new())?))
        }
        other => Ok(Transformed::no(other)),
    });
    Ok(plain?.data)
}

/// The columns of an operator with one input that follow from the input row, each after the expression that gives it.
/// To select rows by them, it makes no difference whether that is done before the operator or after.
pub(super) fn passed_on(operator: &LogicalPlan) -> Vec<(Expr, Column)> {
    let own = operator.schema().columns();
    let unchanged = |column: Column| (Expr::Column(column.clone()), column);
    match operator {
        LogicalPlan::Projection(step) => step.expr.iter().map(|value| value.clone().unalias()).zip(own).collect(),
        LogicalPlan::SubqueryAlias(step) => columns_of(step.input.schema()).into_iter().zip(own).collect(),
        LogicalPlan::Filter(_) => own.into_iter().map(unchanged).collect(),
        LogicalPlan::Window(_) => {
            partition_keys(operator).iter().filter_map(Expr::try_as_col).cloned().map(unchanged).collect()
        }
        _ => Flatten::of(operator).map_or(Vec::new(), |step| {
            let is_input = |column: &Column| step.options.parts.iter().all(|(name, _)| *name != column.name);
            own.into_iter().filter(is_input).map(unchanged).collect()
        }),
    }
}

/// The binder gives all the calls of one operator the same PARTITION BY.
pub(super) fn partition_keys(operator: &LogicalPlan) -> Vec<Expr> {
    match operator.expressions().into_iter().next().map(Expr::unalias) {
        Some(Expr::WindowFunction(call)) => call.params.partition_by,
        _ => Vec::new(),
    }
}

/// Replaces the largest parts of `expr` for which `replacement` has something. `None` if a column is left over.
pub(super) fn restated(expr: &Expr, replacement: impl Fn(&Expr) -> Option<Expr>) -> Option<Expr> {
    use datafusion::common::tree_node::TreeNodeRecursion::Jump;
    let mut is_whole = true;
    let replaced = expr.clone().transform_down(|node| {
        let other = replacement(&node);
        is_whole &= other.is_some() || node.try_as_col().is_none();
        Ok(other.map_or(Transformed::no(node), |other| Transformed::new(other, true, Jump)))
    });
    replaced.ok().filter(|_| is_whole).map(|replaced| replaced.data)
}
