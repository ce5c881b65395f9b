//! A correlated subquery that aggregates all of its rows into one value.
//!
//! DataFusion joins the groups to the outer rows, and works out while planning what a row with no match gets. That is
//! right for a bare aggregate, and goes wrong with constants, with HAVING, and with values that fail on no rows. So
//! each aggregate becomes a subquery of its own, and the outer query computes the rest.

use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, LogicalPlan, Operator, when};

use super::Binder;
use super::compare::connect;
use super::typed::{Typed, contains};
use crate::error::{Error, Result};
use crate::sql::query::{Arithmetic, Cast};

/// A step's one row, as the outer query can compute it.
struct Row {
    values: Vec<(Column, Expr)>,
    /// Unless these hold, there is no row.
    conditions: Vec<Expr>,
}

/// Whether it is arithmetic on aggregates that are NULL on no rows. Left whole, that can become an inner join.
pub(super) fn is_null_without_rows(total: &LogicalPlan) -> bool {
    let may_hide_null = |part: &Expr| match part {
        Expr::Alias(_) | Expr::Column(_) | Expr::Literal(..) => false,
        Expr::ScalarFunction(call) => !call.func.inner().is::<Arithmetic>() && !call.func.inner().is::<Cast>(),
        _ => true,
    };
    let is_null_of_nothing = |call: &Expr| match call.clone().unalias() {
        Expr::AggregateFunction(call) => matches!(call.func.name(), "sum" | "avg" | "min" | "max"),
        _ => false,
    };
    match total {
        LogicalPlan::Projection(step) => {
            step.expr.iter().all(|value| value.any_column_refs() && !contains(value, may_hide_null))
                && is_null_without_rows(&step.input)
        }
        LogicalPlan::Aggregate(step) => step.aggr_expr.iter().all(is_null_of_nothing),
        _ => false,
    }
}

impl Binder<'_> {
    /// `value` is a column of the total.
    pub(super) fn correlated_total(&self, total: &LogicalPlan, value: Typed) -> Result<Typed> {
        let row = self.row_of(total)?;
        let mut expr = self.in_outer_terms(&value.expr, &row)?;
        if !row.conditions.is_empty() {
            expr = when(connect(row.conditions, Operator::And), expr).end()?;
        }
        Ok(Typed::new(expr, value.data_type))
    }

    fn row_of(&self, step: &LogicalPlan) -> Result<Row> {
        let named = |values: Vec<Expr>| step.schema().columns().into_iter().zip(values).collect();
        match step {
            LogicalPlan::Aggregate(totals) => {
                let alone =
                    |call: &Expr| self.total(self.planner.ledger.copy_plan(&totals.input)?, call.clone().unalias());
                let values = totals.aggr_expr.iter().map(alone).collect::<Result<_>>()?;
                Ok(Row { values: named(values), conditions: Vec::new() })
            }
            LogicalPlan::Filter(having) => {
                let mut row = self.row_of(&having.input)?;
                row.conditions.push(self.in_outer_terms(&having.predicate, &row)?);
                Ok(row)
            }
            LogicalPlan::Projection(list) => {
                let row = self.row_of(&list.input)?;
                let values = list.expr.iter().map(|value| self.in_outer_terms(value, &row)).collect::<Result<_>>()?;
                Ok(Row { values: named(values), ..row })
            }
            _ => Err(Error::internal("a total has a step that neither computes nor filters")),
        }
    }

    fn in_outer_terms(&self, expr: &Expr, row: &Row) -> Result<Expr> {
        let restated = expr.clone().unalias().transform_up(|part| {
            let known =
                part.try_as_col().and_then(|read| row.values.iter().find(|(column, _)| column.name == read.name));
            Ok(match (known, part) {
                (Some((_, value)), _) => Transformed::yes(self.planner.ledger.copy_expr(value)?),
                (None, Expr::OuterReferenceColumn(_, column)) => Transformed::yes(Expr::Column(column)),
                (None, other) => Transformed::no(other),
            })
        });
        Ok(restated?.data)
    }
}
