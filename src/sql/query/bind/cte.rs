//! WITH and WITH RECURSIVE.

use std::borrow::Cow;
use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use arrow::datatypes::{DataType, Schema};
use datafusion::catalog::cte_worktable::CteWorkTable;
use datafusion::common::Result as PlanResult;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, ScalarUDF, Volatility};
use datafusion::sql::sqlparser::ast::{self, SetOperator, SetQuantifier};

use super::correlation::is_correlated;
use super::from::{rename, scan};
use super::rounds::CountRounds;
use super::subquery::filter;
use super::typed::{Typed, common_type};
use super::{Binder, Relation, refuse_any};
use crate::error::{Error, ErrorKind, Result};
use crate::sql::convert::precision_and_scale;
use crate::sql::query::kernels::Opaque;
use crate::sql::syntax;
use crate::types::{ColumnType, Name, display_name};

pub(super) struct Cte {
    name: String,
    relation: Relation,
    is_used: Cell<bool>,
}

impl Cte {
    fn new(name: String, relation: Relation) -> Rc<Self> {
        Rc::new(Self { name, relation, is_used: Cell::new(false) })
    }
}

impl Binder<'_> {
    pub(super) fn with_ctes(&self, with: Option<ast::With>) -> Result<Cow<'_, Self>> {
        let Some(ast::With { with_token: _, recursive, cte_tables }) = with else { return Ok(Cow::Borrowed(self)) };
        let mut binder = self.clone();
        for ast::Cte { alias, query, from, materialized, closing_paren_token: _ } in cte_tables {
            refuse_any(&[(from.is_some(), "FROM after a CTE"), (materialized.is_some(), "MATERIALIZED")])?;
            let name = syntax::identifier(&alias.name).text;
            if binder.ctes.iter().skip(self.ctes.len()).any(|earlier| earlier.name == name) {
                return Err(Error::invalid(format!("WITH defines {} twice; rename one", display_name(&name))));
            }
            self.planner.ledger.count_table()?;
            let relation = match query.body.as_ref() {
                _ if recursive => binder.recursive(&name, &alias, *query)?,
                // The word RECURSIVE may be left out, unless a table has the CTE's name.
                ast::SetExpr::SetOperation { .. } => match binder.query(query.as_ref().clone()) {
                    Err(error) if error.kind() == ErrorKind::NotFound => binder.recursive(&name, &alias, *query)?,
                    plain => plain?,
                },
                _ => binder.query(*query)?,
            };
            binder.ctes.push(Cte::new(name, rename(relation, &alias)?));
        }
        Ok(Cow::Owned(binder))
    }

    pub(super) fn cte(&self, name: &Name) -> Result<Option<Relation>> {
        let [name] = &name.0[..] else { return Ok(None) };
        let found = name.find(self.ctes.iter().rev().map(|cte| cte.name.as_str()));
        let Some(cte) = found.and_then(|at| self.ctes.iter().rev().nth(at)) else { return Ok(None) };
        if cte.is_used.replace(true) {
            self.planner.ledger.copy_plan(&cte.relation.plan)?;
            if has_part(&cte.relation.plan, is_drawn_anew)? {
                return Err(Error::unsupported(format!(
                    "{} has a volatile value, which each use would draw anew; read it once, or store it in a table",
                    display_name(&cte.name)
                )));
            }
        }
        Ok(Some(cte.relation.clone()))
    }

    fn recursive(&self, name: &str, alias: &ast::TableAlias, query: ast::Query) -> Result<Relation> {
        let ast::SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier, right } = query.body.as_ref()
        else {
            return self.query(query);
        };
        let binder = self.with_ctes(query.with.clone())?;
        let anchor = rename(binder.set_expr(left.as_ref().clone())?, alias)?;
        // Later rounds must fit the types of the first, so give them all the digits there are.
        let widen = |value: Typed| match value.data_type {
            DataType::Decimal128(_, scale) => {
                self.cast(value, ColumnType::Number { precision: 38, scale: scale.unsigned_abs() })
            }
            _ => Ok(value),
        };
        let values = anchor.columns().into_iter().map(widen).collect::<Result<_>>()?;
        let anchor = self.replace_columns(anchor, values)?;
        let fields = anchor.plan.schema().fields().iter().map(|field| field.as_ref().clone().with_nullable(true));
        let table = self.planner.ledger.unique_name(name);
        let earlier = scan(
            table.clone(),
            Arc::new(CteWorkTable::new(&table, Arc::new(Schema::new(fields.collect::<Vec<_>>())))),
        )?;
        let counted = filter(earlier.plan, ScalarUDF::from(CountRounds::default()).call(Vec::new()))?;
        let itself = Cte::new(name.to_owned(), Relation { plan: counted, names: anchor.names.clone() });
        let mut inner = binder.into_owned();
        inner.ctes.push(Rc::clone(&itself));
        let step = inner.set_expr(right.as_ref().clone())?;
        if !itself.is_used.get() {
            return self.query(query);
        }
        let is_computed_once = |part: &Expr| match part {
            Expr::ScalarSubquery(value) if !is_correlated(&value.subquery) => scans(&value.subquery, &table),
            _ => Ok(false),
        };
        if has_part(&step.plan, is_computed_once)? {
            return Err(Error::unsupported(format!(
                "{} reads itself in a subquery that does not read the outer row; join it in FROM instead",
                display_name(name)
            )));
        }
        let is_bare =
            query.order_by.is_none() && query.limit_clause.is_none() && query.fetch.is_none() && query.locks.is_empty();
        refuse_any(&[
            (!is_bare, "a clause after the last part of a recursive CTE"),
            (*set_quantifier != SetQuantifier::All, "recursion with anything but UNION ALL"),
        ])?;
        let step = self.fit_to_anchor(step, &anchor).map_err(|error| error.within(display_name(name)))?;
        let plan = LogicalPlanBuilder::from(anchor.plan).to_recursive_query(table, step.plan, false)?.build()?;
        Ok(Relation { plan, names: anchor.names })
    }

    fn fit_to_anchor(&self, step: Relation, anchor: &Relation) -> Result<Relation> {
        if step.names.len() != anchor.names.len() {
            return Err(Error::invalid("the two parts of the recursive CTE must have the same number of columns"));
        }
        let scale = |column_type: ColumnType| precision_and_scale(&column_type.to_arrow()).map(|(_, scale)| scale);
        let fit = |((value, first), name): ((Typed, Typed), &String)| match (value.column_type()?, first.column_type()?)
        {
            (None, None) => Ok(value),
            (None, Some(to)) => self.cast(value, to),
            (Some(from), Some(to))
                if common_type(from, to)? == to || scale(from).is_some_and(|own| Some(own) <= scale(to)) =>
            {
                self.cast(value, to)
            }
            (Some(from), _) => Err(Error::invalid(format!(
                "{} becomes {from} in the recursive part; cast it to that in the first part",
                display_name(name)
            ))),
        };
        let values =
            step.columns().into_iter().zip(anchor.columns()).zip(&anchor.names).map(fit).collect::<Result<_>>()?;
        self.replace_columns(step, values)
    }

    pub(super) fn replace_columns(&self, relation: Relation, values: Vec<Typed>) -> Result<Relation> {
        let values =
            relation.names.iter().map(String::as_str).zip(values.into_iter().map(|value| value.expr)).collect();
        Ok(Relation { plan: self.compute(relation.plan, Vec::new(), values)?, names: relation.names })
    }
}

/// Subqueries count too.
fn has_step(plan: &LogicalPlan, is_it: impl Fn(&LogicalPlan) -> PlanResult<bool>) -> PlanResult<bool> {
    let look =
        |step: &LogicalPlan| Ok(if is_it(step)? { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue });
    Ok(plan.apply_with_subqueries(look)? == TreeNodeRecursion::Stop)
}

fn has_part(plan: &LogicalPlan, is_it: impl Fn(&Expr) -> PlanResult<bool>) -> PlanResult<bool> {
    has_step(plan, |step| step.expressions().iter().try_fold(false, |has, expr| Ok(has || expr.exists(&is_it)?)))
}

fn scans(plan: &LogicalPlan, table: &str) -> PlanResult<bool> {
    has_step(plan, |step| Ok(matches!(step, LogicalPlan::TableScan(scan) if scan.table_name.table() == table)))
}

fn is_drawn_anew(part: &Expr) -> PlanResult<bool> {
    let Expr::ScalarFunction(call) = part else { return Ok(false) };
    // These are volatile only to keep the optimiser off them.
    let is_steady = call.func.inner().is::<CountRounds>() || call.func.inner().is::<Opaque>();
    Ok(call.func.signature().volatility == Volatility::Volatile && !is_steady)
}
