//! Subqueries in expressions.
//!
//! DataFusion runs EXISTS and IN only in filters, and its IN can give FALSE where the answer is NULL. So its IN is
//! used only where the two are alike; all else is built from EXISTS, which outside a filter is built from COUNT.

use datafusion::common::Spans;
use datafusion::functions_aggregate::any_value::any_value_udaf;
use datafusion::functions_aggregate::count::count_udaf;
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::{
    Expr, FetchType, Filter, LogicalPlan, LogicalPlanBuilder, Operator, ScalarUDF, SkipType, Subquery, lit,
};
use datafusion::sql::sqlparser::ast;

use super::compare::{connect, unknown};
use super::correlated_total::is_null_without_rows;
use super::correlation::{self, has_exactly_one_row, is_correlated};
use super::expr::{comparison, elements, rewrite_calls, terms};
use super::scope::{Scope, from_outside};
use super::typed::{Typed, contains};
use super::{Binder, Relation, refuse_any, unsupported};
use crate::error::{Error, Result};
use crate::sql::query::kernels::Sole;

pub(crate) fn has_subquery(expr: &Expr) -> bool {
    contains(expr, |node| subquery_of(node).is_some())
}

pub(super) fn subquery_of(expr: &Expr) -> Option<&Subquery> {
    match expr {
        Expr::ScalarSubquery(subquery)
        | Expr::Exists(Exists { subquery, .. })
        | Expr::InSubquery(InSubquery { subquery, .. }) => Some(subquery),
        _ => None,
    }
}

fn subquery(plan: LogicalPlan, is_value: bool) -> Result<Subquery> {
    correlation::check(&plan, is_value)?;
    Ok(Subquery { outer_ref_columns: plan.all_out_ref_exprs(), subquery: plan.into(), spans: Spans::new() })
}

fn is_one_value(relation: &Relation) -> bool {
    relation.names.len() == 1 && has_exactly_one_row(&relation.plan)
}

pub(super) fn filter(plan: LogicalPlan, condition: Expr) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Filter(Filter::try_new(condition, plan.into())?))
}

impl Binder<'_> {
    /// Binds WHERE, HAVING or QUALIFY, where a row is dropped alike for FALSE and for NULL.
    pub(super) fn filter_clause(&self, mut clause: ast::Expr, scope: Scope) -> Result<Typed> {
        let scope = Scope { is_filter: true, ..scope };
        rewrite_calls(&mut clause)?;
        let conditions = terms(clause, &ast::BinaryOperator::And).into_iter().map(|term| match term {
            ast::Expr::InSubquery { expr, subquery, negated: false } => {
                let (tested, rows) = (self.row(*expr, scope)?, self.inner_query(*subquery, scope)?);
                match &tested[..] {
                    [value] if value.expr.any_column_refs() && !is_one_value(&rows) => {
                        self.is_among(value.clone(), rows)
                    }
                    _ => self.has_match(&tested, Operator::Eq, rows, scope),
                }
            }
            ast::Expr::BinaryOp { left, op: ast::BinaryOperator::Eq, right } if !self.outer.is_empty() => {
                self.correlating_equality(self.expr(*left, scope)?, self.expr(*right, scope)?)
            }
            term => self.condition(self.expr(term, scope)?),
        });
        Ok(Typed::boolean(connect(conditions.collect::<Result<_>>()?, Operator::And)))
    }

    /// DataFusion can group by the inner side of an equality with the outer row only if that side is a bare column.
    fn correlating_equality(&self, left: Typed, right: Typed) -> Result<Expr> {
        let [inner, outer] = match (left.expr.contains_outer(), right.expr.contains_outer()) {
            (false, true) if left.expr.any_column_refs() => self.join_keys(left, right)?,
            (true, false) if right.expr.any_column_refs() => self.join_keys(right, left)?,
            _ => return self.compare(left, Operator::Eq, right),
        };
        Ok(inner.expr.eq(outer.expr))
    }

    fn row(&self, row: ast::Expr, scope: Scope) -> Result<Vec<Typed>> {
        elements(row).into_iter().map(|expr| self.expr(expr, scope)).collect()
    }

    fn inner_query(&self, query: ast::Query, scope: Scope) -> Result<Relation> {
        let _level = self.planner.ledger.enter_subquery()?;
        let outer = self.outer.iter().copied().chain([scope.columns]).collect();
        Binder { outer, ..self.clone() }.query(query)
    }

    pub(super) fn scalar_subquery(&self, query: ast::Query, scope: Scope) -> Result<Typed> {
        self.value_of(self.inner_query(query, scope)?)
    }

    fn value_of(&self, relation: Relation) -> Result<Typed> {
        let [Typed { data_type, expr, .. }] = <[Typed; 1]>::try_from(relation.columns()).map_err(|all| {
            Error::invalid(format!("a subquery used as a value has {} columns; select one", all.len()))
        })?;
        let (has_row, is_correlated) = (has_exactly_one_row(&relation.plan), is_correlated(&relation.plan));
        if !has_row && is_correlated && !correlation::is_filtered_total(&relation.plan) {
            // DataFusion joins only a total to the outer row. Checking the count inside would fail on rows that match none.
            let count =
                self.total(self.planner.ledger.copy_plan(&relation.plan)?, count_udaf().call(vec![lit(1_i64)]))?;
            let value = self.total(relation.plan, any_value_udaf().call(vec![expr]))?;
            return Ok(Typed::new(ScalarUDF::from(Sole).call(vec![value, count]), data_type));
        }
        if is_correlated && !is_null_without_rows(&relation.plan) {
            return self.correlated_total(&relation.plan, Typed::new(expr, data_type));
        }
        let value = Typed::new(Expr::ScalarSubquery(subquery(relation.plan, true)?), data_type);
        // DataFusion takes the value of a column without NULLs never to be NULL, even if there is no row.
        if has_row { Ok(value) } else { self.nullable(value) }
    }

    pub(super) fn exists_query(&self, query: ast::Query, scope: Scope) -> Result<Expr> {
        let plan = match self.inner_query(query, scope)?.plan {
            LogicalPlan::Limit(limit)
                if matches!(
                    (limit.get_skip_type()?, limit.get_fetch_type()?),
                    (SkipType::Literal(0), FetchType::Literal(Some(1..)))
                ) =>
            {
                limit.input.as_ref().clone()
            }
            plan => plan,
        };
        self.exists(plan, scope)
    }

    fn exists(&self, plan: LogicalPlan, scope: Scope) -> Result<Expr> {
        let is_correlated = is_correlated(&plan);
        if is_correlated && has_exactly_one_row(&plan) {
            return Ok(lit(true));
        }
        if is_correlated && scope.is_filter {
            return Ok(Expr::Exists(Exists::new(subquery(plan, false)?, false)));
        }
        let rows = if is_correlated { plan } else { LogicalPlanBuilder::from(plan).limit(0, Some(1))?.build()? };
        Ok(self.total(rows, count_udaf().call(vec![lit(1_i64)]))?.gt(lit(0_i64)))
    }

    /// An aggregate of all of the rows, as a value.
    pub(super) fn total(&self, rows: LogicalPlan, aggregate: Expr) -> Result<Expr> {
        let total = LogicalPlanBuilder::from(rows).aggregate(Vec::<Expr>::new(), [aggregate])?;
        let value = total.schema().columns().into_iter().map(|value| ("TOTAL", Expr::Column(value))).collect();
        Ok(Expr::ScalarSubquery(subquery(self.compute(total.build()?, Vec::new(), value)?, true)?))
    }

    /// `left op ANY (…)`; for ALL, whether any row is a counter-example.
    pub(super) fn quantified(
        &self,
        left: ast::Expr,
        operator: &ast::BinaryOperator,
        right: ast::Expr,
        is_all: bool,
        scope: Scope,
    ) -> Result<Expr> {
        let (ast::Expr::Subquery(query), false) = (right, matches!(left, ast::Expr::Tuple(_))) else {
            return Err(unsupported("ANY or ALL other than between one value and a subquery"));
        };
        let operator = comparison(operator)?;
        self.any(left, operator.negate().filter(|_| is_all).unwrap_or(operator), *query, scope)
    }

    /// TRUE if the comparison is TRUE for some row, else NULL if it is NULL for some row, else FALSE.
    pub(super) fn any(&self, tested: ast::Expr, operator: Operator, query: ast::Query, scope: Scope) -> Result<Expr> {
        let (tested, rows) = (self.row(tested, scope)?, self.inner_query(query, scope)?);
        if is_one_value(&rows) {
            return self.has_match(&tested, operator, rows, scope);
        }
        let copy = || self.planner.ledger.copy_plan(&rows.plan);
        let is_unknown = match (&tested[..], &rows.columns()[..]) {
            // A VARIANT can become NULL only as it is compared.
            ([value], [column]) if !value.is_semi_structured() && !column.is_semi_structured() => {
                let has_null = self.exists(filter(copy()?, column.expr.clone().is_null())?, scope)?;
                has_null.or(self.planner.ledger.copy(value)?.expr.is_null().and(self.exists(copy()?, scope)?))
            }
            _ => self.exists(filter(copy()?, self.correlate(&tested, operator, &rows, scope)?.is_null())?, scope)?,
        };
        Ok(self.has_match(&tested, operator, rows, scope)?.or(is_unknown.and(unknown())))
    }

    /// TRUE if the comparison is TRUE for some row.
    fn has_match(&self, tested: &[Typed], operator: Operator, rows: Relation, scope: Scope) -> Result<Expr> {
        match tested {
            _ if is_one_value(&rows) => self.compare_rows(tested, operator, vec![self.value_of(rows)?]),
            // A subquery cannot refer to these.
            [value] if (value.has_aggregate() || value.has_window()) && operator == Operator::Eq && scope.is_filter => {
                // Bare, it would fold with a NOT into DataFusion's NOT IN, whose view of NULL ignores correlation.
                Ok(self.is_among(value.clone(), rows)?.is_true())
            }
            _ => {
                let condition = self.correlate(tested, operator, &rows, scope)?;
                self.exists(filter(rows.plan, condition)?, scope)
            }
        }
    }

    /// DataFusion's own IN.
    fn is_among(&self, value: Typed, rows: Relation) -> Result<Expr> {
        let [column] = <[Typed; 1]>::try_from(rows.columns())
            .map_err(|all| Error::invalid(format!("the subquery after IN has {} columns; select one", all.len())))?;
        let [value, column] = self.join_keys(value, column)?;
        let keys = self.compute(rows.plan, Vec::new(), vec![("KEY", column.expr)])?;
        Ok(Expr::InSubquery(InSubquery::new(Box::new(value.expr), subquery(keys, false)?, false)))
    }

    /// The comparison, as a condition inside the subquery.
    fn correlate(&self, tested: &[Typed], operator: Operator, rows: &Relation, scope: Scope) -> Result<Expr> {
        let outside = |value: &Typed| {
            refuse_any(&[(value.expr.is_volatile(), "IN, ANY or ALL after a volatile value that has no alias")])?;
            let place = "front of this IN, ANY or ALL";
            from_outside(value.clone().per_row(place)?, scope.columns)
        };
        self.compare_rows(&tested.iter().map(outside).collect::<Result<Vec<_>>>()?, operator, rows.columns())
    }
}
