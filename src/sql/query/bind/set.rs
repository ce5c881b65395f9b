//! UNION, INTERSECT, EXCEPT and VALUES: rows from several places, brought to common types.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::{NullEquality, ScalarValue};
use datafusion::datasource::MemTable;
use datafusion::logical_expr::{Expr, Join, JoinConstraint, JoinType, LogicalPlan, Union};
use datafusion::sql::sqlparser::ast::{self, SetOperator, SetQuantifier};

use super::from::scan;
use super::typed::Typed;
use super::{Binder, Relation, check_width, project, unsupported};
use crate::error::{Error, Result};

impl Binder<'_> {
    pub(super) fn set_expr(&self, body: ast::SetExpr) -> Result<Relation> {
        let _level = self.planner.ledger.descend()?;
        match body {
            ast::SetExpr::Select(select) => self.select(*select, None),
            ast::SetExpr::Query(query) => self.query(*query),
            ast::SetExpr::Values(values) => self.values(values),
            ast::SetExpr::SetOperation { left, op, set_quantifier, right } => {
                let operands = chain(*left, op, set_quantifier).into_iter().chain([*right]);
                self.combine(op, set_quantifier, operands.map(|operand| self.set_expr(operand)).collect::<Result<_>>()?)
            }
            other => Err(unsupported(format_args!("{other} as a query"))),
        }
    }

    pub(super) fn combine(
        &self,
        operator: SetOperator,
        quantifier: SetQuantifier,
        operands: Vec<Relation>,
    ) -> Result<Relation> {
        let keeps_duplicates = match (operator, quantifier) {
            (_, SetQuantifier::None | SetQuantifier::Distinct) => false,
            (SetOperator::Union, SetQuantifier::All) => true,
            _ => return Err(unsupported(format_args!("{operator} {quantifier}"))),
        };
        let names = operands.first().map(|first| first.names.clone()).unwrap_or_default();
        let rows = self.unify_columns(operands.iter().map(Relation::columns).collect(), &operator.to_string())?;
        let rows = transpose(rows).into_iter().zip(operands.into_iter().map(|operand| operand.plan));
        let plan = if operator == SetOperator::Union {
            let unique: Vec<_> = names.iter().map(|name| self.planner.ledger.unique_name(name)).collect();
            let named =
                |row: Vec<Typed>| row.into_iter().zip(&unique).map(|(value, name)| value.expr.alias(name)).collect();
            let inputs = rows.map(|(row, plan)| project(named(row), plan).map(Arc::new));
            LogicalPlan::Union(Union::try_new_with_loose_types(inputs.collect::<Result<_>>()?)?)
        } else {
            let kind = if operator == SetOperator::Intersect { JoinType::LeftSemi } else { JoinType::LeftAnti };
            let named = |row: Vec<Typed>| {
                names.iter().map(String::as_str).zip(row.into_iter().map(|value| value.expr)).collect()
            };
            let inputs = rows.map(|(row, plan)| self.compute(plan, Vec::new(), named(row)));
            let joined = inputs.reduce(|left, right| self.join_on_all_columns(left?, right?, kind));
            joined.ok_or_else(|| Error::internal("a set operation has no operands"))??
        };
        let relation = Relation { plan, names };
        if keeps_duplicates { Ok(relation) } else { self.distinct(relation) }
    }

    fn join_on_all_columns(&self, left: LogicalPlan, right: LogicalPlan, kind: JoinType) -> Result<LogicalPlan> {
        self.planner.ledger.count_table()?;
        // The join lists every matching pair, which is quadratic if both sides repeat a row.
        let right = self.distinct(Relation::of(right))?.plan;
        let keys = |plan: &LogicalPlan| -> Result<Vec<Expr>> {
            super::columns_of(plan.schema()).into_iter().map(|column| Ok(self.key(column)?.expr)).collect()
        };
        let on = keys(&left)?.into_iter().zip(keys(&right)?).collect();
        let nulls = NullEquality::NullEqualsNull;
        Ok(LogicalPlan::Join(Join::try_new(
            left.into(),
            right.into(),
            on,
            None,
            kind,
            JoinConstraint::On,
            nulls,
            false,
        )?))
    }

    /// Turns rows into columns, each of one type.
    fn unify_columns(&self, rows: Vec<Vec<Typed>>, clause: &str) -> Result<Vec<Vec<Typed>>> {
        let width = rows.first().map_or(0, Vec::len);
        check_width(width)?;
        if let Some((at, row)) = rows.iter().enumerate().find(|(_, row)| row.len() != width) {
            let (ordinal, count) = (at + 1, row.len());
            return Err(Error::invalid(format!(
                "part {ordinal} of {clause} has {count} columns and the first has {width}; give each the same number"
            )));
        }
        let unify =
            |(at, column)| self.unify(column).map_err(|error| error.within(format_args!("column {at} of {clause}")));
        (1..).zip(transpose(rows)).map(unify).collect()
    }

    /// The rows are computed while planning, so that the optimiser need not walk thousands of literals.
    fn values(&self, values: ast::Values) -> Result<Relation> {
        let bind = |row: Vec<ast::Expr>| row.into_iter().map(|expr| self.constant_expr(expr)).collect();
        let rows = values.rows.into_iter().map(|row| bind(row.content)).collect::<Result<_>>()?;
        let mut arrays = Vec::new();
        for (ordinal, column) in (1..).zip(self.unify_columns(rows, "VALUES")?) {
            let values: Vec<_> =
                column.into_iter().map(|value| self.planner.evaluate(value.expr)).collect::<Result<_>>()?;
            arrays.push((format!("COLUMN{ordinal}"), ScalarValue::iter_to_array(values)?, true));
        }
        if arrays.is_empty() {
            return Err(Error::invalid("a row of VALUES is empty; give it at least one value"));
        }
        let batch = RecordBatch::try_from_iter_with_nullable(arrays)?;
        scan(self.planner.ledger.unique_name("VALUES"), Arc::new(MemTable::try_new(batch.schema(), vec![vec![batch]])?))
    }
}

/// The operands of a chain of one operator, found without recursion.
fn chain(mut rest: ast::SetExpr, operator: SetOperator, quantifier: SetQuantifier) -> Vec<ast::SetExpr> {
    let mut operands = Vec::new();
    loop {
        match rest {
            ast::SetExpr::SetOperation { left, op, set_quantifier, right }
                if (op, set_quantifier) == (operator, quantifier) =>
            {
                operands.push(*right);
                rest = *left;
            }
            first => return std::iter::once(first).chain(operands.into_iter().rev()).collect(),
        }
    }
}

fn transpose(rows: Vec<Vec<Typed>>) -> Vec<Vec<Typed>> {
    let mut columns = vec![Vec::new(); rows.first().map_or(0, Vec::len)];
    for row in rows {
        columns.iter_mut().zip(row).for_each(|(column, value)| column.push(value));
    }
    columns
}
