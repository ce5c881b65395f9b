//! The changes of a view, derived from its plan and the changes of its tables.
//!
//! `view` binds a view and finds the changes of its tables; `rules` carries them up through each operator; `net` turns
//! what arrives into the rows of a stream. All of it builds one plan, which runs like any other query.

mod net;
mod row_id;
mod rules;
mod view;

use datafusion::common::Column;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection, Union};

pub(super) use self::view::{BoundView, ensure_fresh, stream_rows, view_changes};
use crate::error::{Error, Result};

/// The error for a view that uses something which no rule covers.
pub(super) fn refusal(construct: impl std::fmt::Display) -> Error {
    Error::unsupported(format!(
        "its changes cannot be followed, because it uses {construct}; follow its tables, or a view without that"
    ))
}

/// The column with this name, under whatever qualifier it has in the plan.
pub(super) fn column(plan: &LogicalPlan, name: &str) -> Result<Expr> {
    Ok(Expr::Column(Column::from(plan.schema().qualified_field_with_unqualified_name(name)?)))
}

fn columns(plan: &LogicalPlan, names: &[String]) -> Result<Vec<Expr>> {
    names.iter().map(|name| column(plan, name)).collect()
}

fn names(plan: &LogicalPlan) -> Vec<String> {
    plan.schema().fields().iter().map(|field| field.name().clone()).collect()
}

pub(super) fn project(exprs: impl IntoIterator<Item = Expr>, input: LogicalPlan) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Projection(Projection::try_new(exprs.into_iter().collect(), input.into())?))
}

/// The rows of one plan or more.
pub(super) fn union_of(plans: Vec<LogicalPlan>) -> Result<LogicalPlan> {
    match <[LogicalPlan; 1]>::try_from(plans) {
        Ok([only]) => Ok(only),
        Err(all) => Ok(LogicalPlan::Union(Union::try_new_with_loose_types(all.into_iter().map(Into::into).collect())?)),
    }
}
