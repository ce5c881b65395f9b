//! The end of a query: its output columns, ORDER BY and LIMIT.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Sort};
use datafusion::sql::sqlparser::ast;

use super::group::{stray_column, substitute};
use super::scope::{Item, Scope, SourceColumn, find_item};
use super::select::Clauses;
use super::typed::Typed;
use super::{Binder, Relation, columns_of, project, refuse_any, unsupported};
use crate::error::{Error, Result};
use crate::sql::syntax;
use crate::types::ColumnType;

pub(super) struct SortKey {
    by: SortBy,
    ascends: bool,
    nulls_first: bool,
}

enum SortBy {
    Output(usize),
    Value(Box<Typed>),
}

impl SortKey {
    /// What it sorts by, unless that is an output column.
    pub fn value(&mut self) -> Option<&mut Typed> {
        if let SortBy::Value(value) = &mut self.by { Some(value) } else { None }
    }
}

/// Whether a key ascends, and whether NULLs come first. Unless it says otherwise, NULL is the largest value.
pub(super) fn direction(key: &ast::OrderByExpr) -> Result<(bool, bool)> {
    let ast::OrderByExpr { expr: _, options: ast::OrderByOptions { asc, nulls_first }, with_fill } = key;
    refuse_any(&[(with_fill.is_some(), "WITH FILL")])?;
    let ascends = asc.unwrap_or(true);
    Ok((ascends, nulls_first.unwrap_or(!ascends)))
}

/// The position in the select list that a key such as `2` stands for.
pub(super) fn ordinal(key: &ast::Expr, count: usize, clause: &str) -> Result<Option<usize>> {
    let ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) = key else {
        return Ok(None);
    };
    match digits.parse::<usize>() {
        Ok(ordinal) if (1..=count).contains(&ordinal) => Ok(Some(ordinal - 1)),
        _ => Err(Error::invalid(format!(
            "{clause} {digits} is not in the select list; use a position from 1 to {count}"
        ))),
    }
}

impl Binder<'_> {
    pub(super) fn order_by(&self, clause: Option<ast::OrderBy>, scope: Scope) -> Result<Vec<SortKey>> {
        let keys = match clause {
            None => return Ok(Vec::new()),
            Some(ast::OrderBy { kind: ast::OrderByKind::Expressions(keys), interpolate: None }) => keys,
            Some(other) => return Err(unsupported(other)),
        };
        let sort_key = |key: ast::OrderByExpr| {
            let (ascends, nulls_first) = direction(&key)?;
            let output = match &key.expr {
                ast::Expr::Identifier(name) => find_item(scope.items, &syntax::identifier(name), |_| true)?,
                other => ordinal(other, scope.items.len(), "ORDER BY")?,
            };
            let by = match output {
                Some(at) => SortBy::Output(at),
                None => SortBy::Value(Box::new(self.clause(key.expr, Scope { prefers_aliases: true, ..scope })?)),
            };
            Ok(SortKey { by, ascends, nulls_first })
        };
        keys.into_iter().map(sort_key).collect()
    }

    /// ORDER BY after a UNION, VALUES or brackets, where it sees only the output.
    pub(super) fn order_relation(&self, relation: Relation, clause: Option<ast::OrderBy>) -> Result<Relation> {
        if clause.is_none() {
            return Ok(relation);
        }
        let items = items_of(&relation);
        let columns: Vec<_> =
            items.iter().map(|item| SourceColumn::new(item.name.clone(), item.value.clone())).collect();
        let mut keys = self.order_by(clause, Scope { items: &items, ..Scope::of(&columns) })?;
        for value in keys.iter_mut().filter_map(SortKey::value) {
            value.clone().per_row("this ORDER BY")?;
        }
        self.ordered(relation.plan, items, keys)
    }

    pub(super) fn ordered_distinct(&self, plan: LogicalPlan, clauses: Clauses) -> Result<Relation> {
        let Clauses { items, mut order, .. } = clauses;
        let selected: Vec<_> = items.iter().map(|item| item.value.expr.clone()).collect();
        let relation = self.distinct(self.ordered(plan, items, Vec::new())?)?;
        let computed: Vec<_> = selected.into_iter().zip(relation.plan.schema().columns()).collect();
        for value in order.iter_mut().filter_map(SortKey::value) {
            substitute(&mut value.expr, &computed)?;
            if stray_column(&value.expr, &relation.plan, None)?.is_some() {
                return Err(Error::invalid(
                    "with DISTINCT, ORDER BY can use only the selected values; select the key too",
                ));
            }
        }
        let items = items_of(&relation);
        self.ordered(relation.plan, items, order)
    }

    /// Computes the output, sorted.
    pub(super) fn ordered(&self, plan: LogicalPlan, items: Vec<Item>, keys: Vec<SortKey>) -> Result<Relation> {
        let (names, values): (Vec<_>, Vec<_>) = items.into_iter().map(|item| (item.name, item.value.expr)).unzip();
        let mut values: Vec<_> = names.iter().map(String::as_str).zip(values).collect();
        let mut positions = Vec::new();
        for key in &keys {
            positions.push(match &key.by {
                SortBy::Output(at) => *at,
                SortBy::Value(value) => {
                    values.push(("SORT", value.expr.clone()));
                    values.len() - 1
                }
            });
        }
        let mut plan = self.compute(plan, Vec::new(), values)?;
        if !keys.is_empty() {
            let columns = columns_of(plan.schema());
            let sort = |(key, at): (&SortKey, usize)| {
                Ok(self.order_key(columns[at].clone())?.expr.sort(key.ascends, key.nulls_first))
            };
            let expr = keys.iter().zip(positions).map(sort).collect::<Result<_>>()?;
            plan = LogicalPlan::Sort(Sort { expr, input: plan.into(), fetch: None });
            if columns.len() > names.len() {
                plan = project(
                    columns.into_iter().take(names.len()).map(|column| column.expr).collect::<Vec<Expr>>(),
                    plan,
                )?;
            }
        }
        Ok(Relation { plan, names })
    }

    pub(super) fn top(&self, relation: Relation, top: Option<ast::Top>) -> Result<Relation> {
        let count = match top {
            None => None,
            Some(ast::Top { with_ties: false, percent: false, quantity: Some(quantity) }) => match quantity {
                ast::TopQuantity::Constant(count) => Some(count.min(i64::MAX.unsigned_abs()) as usize),
                ast::TopQuantity::Expr(count) => self.row_count(count, "TOP")?,
            },
            Some(other) => return Err(unsupported(other)),
        };
        limit(relation, None, count)
    }

    pub(super) fn limit_clauses(
        &self,
        relation: Relation,
        clause: Option<ast::LimitClause>,
        fetch: Option<ast::Fetch>,
    ) -> Result<Relation> {
        let (count, offset) = match clause {
            None => (None, None),
            Some(ast::LimitClause::LimitOffset { limit, offset, limit_by }) if limit_by.is_empty() => (limit, offset),
            Some(other) => return Err(unsupported(other.to_string().trim())),
        };
        let count = match (count, fetch) {
            (None, None) => None,
            (Some(count), None) => self.row_count(count, "LIMIT")?,
            (None, Some(ast::Fetch { with_ties: false, percent: false, quantity })) => {
                quantity.map_or(Ok(Some(1)), |count| self.row_count(count, "FETCH"))?
            }
            (_, Some(other)) => return Err(unsupported(other)),
        };
        limit(relation, offset.map_or(Ok(None), |offset| self.row_count(offset.value, "OFFSET"))?, count)
    }

    /// `None` for NULL or an empty string, which mean no limit.
    fn row_count(&self, count: ast::Expr, clause: &str) -> Result<Option<usize>> {
        let count = self.constant(count)?;
        if count.is_null() || count.try_as_str() == Some(Some("")) {
            return Ok(None);
        }
        Ok(Some(self.whole_number(count, clause)? as usize))
    }

    pub(super) fn whole_number(&self, count: ScalarValue, clause: &str) -> Result<i64> {
        let rounded = self.cast(Typed::literal(count), ColumnType::Int)?;
        match self.planner.evaluate(rounded.expr).map_err(|error| error.within(clause))? {
            ScalarValue::Int64(Some(count @ 0..)) => Ok(count),
            other => Err(Error::invalid(format!("{clause} is {other}; give a number of rows, from 0 up"))),
        }
    }
}

fn items_of(relation: &Relation) -> Vec<Item> {
    relation.names.iter().cloned().zip(relation.columns()).map(|(name, value)| Item::new(name, value)).collect()
}

fn limit(relation: Relation, skip: Option<usize>, count: Option<usize>) -> Result<Relation> {
    if skip.is_none() && count.is_none() {
        return Ok(relation);
    }
    Ok(Relation { plan: LogicalPlanBuilder::from(relation.plan).limit(skip.unwrap_or(0), count)?.build()?, ..relation })
}
