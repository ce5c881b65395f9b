//! Gives a syntax tree its meaning, as a logical plan, in one pass from the leaves up.
//!
//! Three things hold for all that is bound, and DataFusion relies on them without knowing:
//! - every value has the Arrow type of a `ColumnType`, or is an untyped NULL;
//! - every float has one spelling of zero and of NaN;
//! - every column has a name that is unique in the statement; the names that users see are kept beside the plan.
//!
//! Nodes of the syntax tree are taken apart field by field, so that a clause cannot be overlooked.

mod aggregate;
mod arithmetic;
mod call;
mod call_syntax;
mod change;
mod compare;
mod correlated_total;
mod correlation;
mod cte;
mod expr;
mod flatten;
mod frame;
mod from;
mod group;
mod inline;
mod join;
mod lateral;
mod ledger;
mod literal;
mod order;
mod registry;
mod rounds;
mod scope;
mod select;
mod set;
mod staged;
mod star;
mod subquery;
mod typed;
mod variant;

use std::rc::Rc;

use arrow::array::timezone::Tz;
use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::logical_expr::{Expr, LogicalPlan, Projection};
use datafusion::sql::sqlparser::ast;

pub(crate) use self::change::{ChangedRows, Clause, Pairing, Side};
pub(super) use self::correlation::unsupported_subquery;
pub(super) use self::ledger::Ledger;
pub(super) use self::literal::plain_literal;
use self::scope::{Scope, SourceColumn};
pub(crate) use self::staged::{field_position, fields_mentioned};
pub(super) use self::subquery::has_subquery;
use self::typed::Typed;
pub(crate) use self::typed::common_type;
use super::Planner;
use crate::error::{Error, Result};
use crate::limits::{MAX_COLUMNS, at_most};
use crate::sql::error::excerpt;

#[derive(Clone)]
pub(super) struct Binder<'a> {
    planner: &'a Planner<'a>,
    zone: Tz,
    /// The innermost last, here and in `outer`.
    ctes: Vec<Rc<cte::Cte>>,
    /// The columns of the queries around this subquery.
    outer: Vec<&'a [SourceColumn]>,
    arguments: inline::Arguments,
    /// In a script's own expression, as opposed to its SQL, a variable needs no colon.
    is_scripting: bool,
}

/// A plan, and the names by which its columns go.
#[derive(Clone)]
pub(super) struct Relation {
    plan: LogicalPlan,
    names: Vec<String>,
}

impl Relation {
    fn of(plan: LogicalPlan) -> Self {
        Self { names: plan.schema().fields().iter().map(|field| field.name().clone()).collect(), plan }
    }

    fn columns(&self) -> Vec<Typed> {
        columns_of(self.plan.schema())
    }

    pub fn into_named_plan(self) -> Result<LogicalPlan> {
        let named =
            self.plan.schema().columns().into_iter().zip(&self.names).enumerate().map(|(at, (column, name))| {
                // DataFusion lets a name repeat only under different qualifiers.
                let repeats = self.names.iter().filter(|other| *other == name).nth(1).is_some();
                Expr::Column(column).alias_qualified(repeats.then(|| format!("_{at}")), name)
            });
        project(named.collect(), self.plan)
    }
}

impl<'a> Binder<'a> {
    pub fn new(planner: &'a Planner<'a>) -> Result<Self> {
        Ok(Self {
            planner,
            zone: planner.zone()?,
            ctes: Vec::new(),
            outer: Vec::new(),
            arguments: Rc::new([]),
            is_scripting: false,
        })
    }

    pub fn for_script(planner: &'a Planner<'a>) -> Result<Self> {
        Ok(Self { is_scripting: true, ..Self::new(planner)? })
    }

    pub fn query(&self, query: ast::Query) -> Result<Relation> {
        let _level = self.planner.ledger.descend()?;
        let ast::Query {
            with,
            body,
            order_by,
            limit_clause,
            fetch,
            locks,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        refuse_any(&[
            (!locks.is_empty(), "FOR UPDATE"),
            (for_clause.is_some(), "FOR"),
            (settings.is_some(), "SETTINGS"),
            (format_clause.is_some(), "FORMAT"),
            (!pipe_operators.is_empty(), "|>"),
        ])?;
        let binder = self.with_ctes(with)?;
        let relation = match *body {
            ast::SetExpr::Select(select) => binder.select(*select, order_by)?,
            body => binder.order_relation(binder.set_expr(body)?, order_by)?,
        };
        binder.limit_clauses(relation, limit_clause, fetch)
    }

    pub fn constant(&self, expr: ast::Expr) -> Result<ScalarValue> {
        let value = self.planner.evaluate(self.constant_expr(expr)?.expr)?;
        self.planner.ledger.has_null_constant.update(|has| has || (value.is_null() && !self.arguments.is_empty()));
        Ok(value)
    }

    fn constant_expr(&self, expr: ast::Expr) -> Result<Typed> {
        let detached = Self { outer: Vec::new(), ..self.clone() };
        let value = detached.clause(expr, Scope::of(&[]))?.per_row("a constant")?;
        if !self.arguments.is_empty() && (value.expr.any_column_refs() || value.expr.contains_outer()) {
            return Err(Error::unsupported("its body needs an argument to be a constant; pass one, not a column"));
        }
        Ok(value)
    }

    pub fn row_expression(&self, expr: ast::Expr, schema: &DFSchema) -> Result<Expr> {
        let names = schema.fields().iter().map(|field| field.name().clone());
        let columns: Vec<_> =
            names.zip(columns_of(schema)).map(|(name, value)| SourceColumn::new(name, value)).collect();
        Ok(self.clause(expr, Scope::of(&columns))?.per_row("an expression over one row")?.expr)
    }

    /// Computes `values` as columns with new names, after the columns `kept`.
    fn compute(&self, plan: LogicalPlan, kept: Vec<Column>, values: Vec<(&str, Expr)>) -> Result<LogicalPlan> {
        let values = values.into_iter().map(|(name, value)| self.planner.ledger.define(name, value));
        project(kept.into_iter().map(Expr::Column).map(Ok).chain(values).collect::<Result<_>>()?, plan)
    }
}

fn columns_of(schema: &DFSchema) -> Vec<Typed> {
    schema.iter().map(|column| Typed::new(Expr::Column(column.into()), column.1.data_type().clone())).collect()
}

fn project(exprs: Vec<Expr>, input: LogicalPlan) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Projection(Projection::try_new(exprs, input.into())?))
}

fn check_width(columns: usize) -> Result<()> {
    at_most(MAX_COLUMNS, columns, "columns in a query", "select fewer")
}

fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::unsupported(format!("{} is not supported; write the query without it", excerpt(&what.to_string(), 100)))
}

/// Fails on the first of these clauses that is present.
fn refuse_any(clauses: &[(bool, &str)]) -> Result<()> {
    clauses.iter().find(|(is_present, _)| *is_present).map_or(Ok(()), |(_, clause)| Err(unsupported(clause)))
}
