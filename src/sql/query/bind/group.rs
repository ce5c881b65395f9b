//! The stages that look at several rows at once: GROUP BY with HAVING, windows with QUALIFY, and DISTINCT.

use arrow::datatypes::DataType;
use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::functions_aggregate::first_last::first_value_udaf;
use datafusion::logical_expr::utils::{find_aggregate_exprs, find_window_exprs, grouping_set_to_exprlist};
use datafusion::logical_expr::{Aggregate, Expr, GroupingSet, LogicalPlan, LogicalPlanBuilder, Window};
use datafusion::sql::sqlparser::ast;

use super::order::ordinal;
use super::scope::{Scope, SourceColumn};
use super::select::Clauses;
use super::subquery::{filter, subquery_of};
use super::typed::Typed;
use super::{Binder, Relation, refuse_any};
use crate::error::{Error, Result};
use crate::types::display_name;

impl Binder<'_> {
    pub(super) fn group_by(&self, clause: ast::GroupByExpr, scope: Scope) -> Result<Vec<Typed>> {
        let (ast::GroupByExpr::All(modifiers) | ast::GroupByExpr::Expressions(_, modifiers)) = &clause;
        refuse_any(&[(!modifiers.is_empty(), "GROUP BY … WITH")])?;
        let ast::GroupByExpr::Expressions(keys, _) = clause else {
            let values = scope.items.iter().map(|item| &item.value);
            return Ok(values.filter(|value| !value.has_aggregate() && !value.has_window()).cloned().collect());
        };
        keys.into_iter().map(|key| self.grouping_element(key, scope)).collect()
    }

    fn grouping_element(&self, element: ast::Expr, scope: Scope) -> Result<Typed> {
        let set = |keys: Vec<ast::Expr>| -> Result<Vec<Expr>> {
            let keys = keys.into_iter().map(|key| self.group_key(key, scope)).collect::<Result<Vec<_>>>()?;
            refuse_any(&[(keys.iter().any(Typed::is_timestamp_tz), "TIMESTAMP_TZ in a grouping set")])?;
            Ok(keys.into_iter().map(|key| key.expr).collect())
        };
        let single_keys = |sets: Vec<Vec<ast::Expr>>| {
            refuse_any(&[(sets.iter().any(|set| set.len() != 1), "a list inside ROLLUP or CUBE")])?;
            refuse_any(&[(sets.len() > 12, "ROLLUP or CUBE of more than 12 keys")])?;
            let keys = set(sets.concat())?;
            let repeats = keys.iter().enumerate().any(|(place, key)| keys[..place].contains(key));
            refuse_any(&[(repeats, "a repeated key in ROLLUP or CUBE")]).map(|()| keys)
        };
        let sets = match element {
            ast::Expr::Rollup(keys) => GroupingSet::Rollup(single_keys(keys)?),
            ast::Expr::Cube(keys) => GroupingSet::Cube(single_keys(keys)?),
            ast::Expr::GroupingSets(sets) => {
                GroupingSet::GroupingSets(sets.into_iter().map(set).collect::<Result<_>>()?)
            }
            key => return self.group_key(key, scope),
        };
        Ok(Typed::new(Expr::GroupingSet(sets), DataType::Null))
    }

    fn group_key(&self, key: ast::Expr, scope: Scope) -> Result<Typed> {
        match ordinal(&key, scope.items.len(), "GROUP BY")? {
            Some(at) => scope.items[at].value.clone(),
            None => self.clause(key, scope)?,
        }
        .per_row("GROUP BY")
    }

    pub(super) fn grouped(
        &self,
        plan: LogicalPlan,
        clauses: &mut Clauses,
        columns: &[SourceColumn],
    ) -> Result<LogicalPlan> {
        let groups = std::mem::take(&mut clauses.groups);
        let calls = find_aggregate_exprs(clauses.exprs().map(|expr| &*expr));
        if groups.is_empty() && calls.is_empty() {
            return clauses.having.take().into_iter().try_fold(plan, |plan, having| filter(plan, having.expr));
        }
        let (plan, computed) = self.aggregated(plan, groups, calls)?;
        for expr in clauses.exprs() {
            substitute(expr, &computed)?;
            if let Some(stray) = stray_column(expr, &plan, Some(columns))? {
                let source = columns.iter().find(|column| column.value.expr.column_refs().contains(&stray));
                let name = source.map_or("a value of single rows".to_owned(), |column| display_name(&column.name));
                return Err(Error::invalid(format!(
                    "{name} is not a valid group by expression; add it to GROUP BY, or put it in an aggregate function"
                )));
            }
        }
        clauses.having.take().into_iter().try_fold(plan, |plan, having| filter(plan, having.expr))
    }

    /// Also returns each group key and each call with the column that holds it.
    fn aggregated(
        &self,
        plan: LogicalPlan,
        groups: Vec<Typed>,
        calls: Vec<Expr>,
    ) -> Result<(LogicalPlan, Vec<(Expr, Column)>)> {
        let (mut keys, mut calls) =
            (Vec::new(), calls.into_iter().map(|call| (call.clone(), call)).collect::<Vec<_>>());
        for group in groups {
            if group.is_timestamp_tz() {
                // Equal instants are one group, which shows the offset of any one of its rows.
                calls.push((group.expr.clone(), first_value_udaf().call(vec![group.expr.clone()])));
            }
            let key = self.key(group)?.expr;
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        // An alias would hide a call from the rule that speeds up COUNT(DISTINCT), so only clashing names get one.
        let mut names = std::collections::HashSet::new();
        let named = calls.iter().map(|(_, call)| match names.insert(call.schema_name().to_string()) {
            true => call.clone(),
            false => call.clone().alias(self.planner.ledger.unique_name("AGGREGATE")),
        });
        let aggregate = Aggregate::try_new(plan.into(), keys, named.collect())?;
        let columns = aggregate.schema.columns();
        let keys = grouping_set_to_exprlist(&aggregate.group_expr)?.into_iter().cloned().zip(columns.clone());
        let computed =
            calls.into_iter().rev().map(|(meant, _)| meant).zip(columns.into_iter().rev()).chain(keys).collect();
        Ok((LogicalPlan::Aggregate(aggregate), computed))
    }

    pub(super) fn distinct(&self, relation: Relation) -> Result<Relation> {
        let mut columns = relation.columns();
        let Relation { plan, names } = relation;
        if !columns.iter().any(Typed::is_timestamp_tz) {
            return Ok(Relation { plan: LogicalPlanBuilder::from(plan).distinct()?.build()?, names });
        }
        let (plan, computed) = self.aggregated(plan, columns.clone(), Vec::new())?;
        columns.iter_mut().try_for_each(|column| substitute(&mut column.expr, &computed))?;
        let values = names.iter().map(String::as_str).zip(columns.into_iter().map(|column| column.expr)).collect();
        Ok(Relation { plan: self.compute(plan, Vec::new(), values)?, names })
    }

    pub(super) fn windowed(&self, plan: LogicalPlan, clauses: &mut Clauses) -> Result<LogicalPlan> {
        if clauses.qualify.is_some() && find_window_exprs(clauses.exprs().map(|expr| &*expr)).is_empty() {
            return Err(Error::invalid("QUALIFY needs a window function, in it or in the select list; use WHERE"));
        }
        let plan = self.compute_windows(plan, clauses.exprs().collect())?;
        clauses.qualify.take().into_iter().try_fold(plan, |plan, qualify| filter(plan, qualify.expr))
    }

    /// Computes the window calls in `exprs`, together where they sort alike, and puts their columns in their place.
    pub(super) fn compute_windows(&self, mut plan: LogicalPlan, exprs: Vec<&mut Expr>) -> Result<LogicalPlan> {
        let sorting = |call: &Expr| match call {
            Expr::WindowFunction(call) => Some((call.params.partition_by.clone(), call.params.order_by.clone())),
            _ => None,
        };
        let mut pending = find_window_exprs(exprs.iter().map(|expr| &**expr));
        let mut computed = Vec::new();
        while let Some(first) = pending.first().map(sorting) {
            let alike = pending.extract_if(.., |call| sorting(call) == first).map(|call| {
                let name = self.planner.ledger.unique_name("WINDOW");
                computed.push((call.clone(), Column::from_name(&name)));
                call.alias(name)
            });
            plan = LogicalPlan::Window(Window::try_new(alike.collect(), plan.into())?);
            self.planner.ledger.count_table()?;
        }
        exprs.into_iter().try_for_each(|expr| substitute(expr, &computed))?;
        Ok(plan)
    }
}

/// Replaces the largest parts of `expr` that are already computed with their columns.
pub(super) fn substitute(expr: &mut Expr, computed: &[(Expr, Column)]) -> Result<()> {
    if computed.is_empty() {
        return Ok(());
    }
    let replaced = std::mem::take(expr).transform_down(|node| {
        Ok(match computed.iter().find(|(source, _)| *source == node) {
            Some((_, column)) => Transformed::new(Expr::Column(column.clone()), true, TreeNodeRecursion::Jump),
            None => Transformed::no(node),
        })
    });
    *expr = replaced?.data;
    Ok(())
}

/// A column that `expr` reads and `plan` lacks. Subqueries count where they read from `sources`.
pub(super) fn stray_column(
    expr: &Expr,
    plan: &LogicalPlan,
    sources: Option<&[SourceColumn]>,
) -> Result<Option<Column>> {
    let mut read: Vec<_> = expr.column_refs().into_iter().cloned().collect();
    expr.apply(|node| {
        for outer in subquery_of(node).iter().flat_map(|subquery| &subquery.outer_ref_columns) {
            if let Expr::OuterReferenceColumn(_, column) = outer
                && sources
                    .is_none_or(|sources| sources.iter().any(|source| source.value.expr.try_as_col() == Some(column)))
            {
                read.push(column.clone());
            }
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(read.into_iter().filter(|column| !plan.schema().has_column(column)).min())
}
