//! Joins, and the columns that USING and NATURAL merge.

use datafusion::logical_expr::{Expr, JoinType, Operator, when};
use datafusion::sql::sqlparser::ast::{self, BinaryOperator, JoinOperator};

use super::compare::connect;
use super::expr::{rewrite_calls, terms};
use super::from::Source;
use super::scope::{Scope, SourceColumn, covered, find_column, unknown_column};
use super::typed::Typed;
use super::{Binder, columns_of, lateral, refuse_any, unsupported};
use crate::error::Result;
use crate::sql::convert::{OnError, precision_and_scale};
use crate::sql::syntax;
use crate::types::Identifier;

impl Source {
    pub(super) fn cross_join(self, right: Self) -> Result<Self> {
        self.join(right, JoinType::Inner, None)
    }

    pub(super) fn join(mut self, right: Self, kind: JoinType, condition: Option<Expr>) -> Result<Self> {
        self.columns.extend(right.columns);
        Ok(Self { plan: lateral::join(self.plan, right.plan, kind, condition)?, columns: self.columns, counter: None })
    }
}

impl Binder<'_> {
    /// `beside` has the columns of the tables before these, which a table function may read.
    pub(super) fn joins(&self, tables: ast::TableWithJoins, beside: &[SourceColumn]) -> Result<Source> {
        tables
            .joins
            .into_iter()
            .try_fold(self.table(tables.relation, beside)?, |left, join| self.join(left, join, beside))
    }

    pub(super) fn join(&self, left: Source, join: ast::Join, beside: &[SourceColumn]) -> Result<Source> {
        let ast::Join { relation, global, join_operator } = join;
        refuse_any(&[(global, "GLOBAL")])?;
        let (kind, constraint) = match join_operator {
            JoinOperator::Join(on) | JoinOperator::Inner(on) | JoinOperator::CrossJoin(on) => (JoinType::Inner, on),
            JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => (JoinType::Left, on),
            JoinOperator::Right(on) | JoinOperator::RightOuter(on) => (JoinType::Right, on),
            JoinOperator::FullOuter(on) => (JoinType::Full, on),
            _ => return Err(unsupported("a join other than INNER, LEFT, RIGHT, FULL or CROSS")),
        };
        let right = self.table(relation, &[beside, &left.columns].concat())?;
        let pairs = match constraint {
            ast::JoinConstraint::On(condition) => {
                let condition = self.join_condition(condition, &[&left.columns[..], &right.columns].concat())?;
                return left.join(right, kind, Some(condition));
            }
            ast::JoinConstraint::None => Vec::new(),
            ast::JoinConstraint::Natural => common_columns(&left.columns, &right.columns)?,
            ast::JoinConstraint::Using(names) => {
                let pair = |name| {
                    let parts = syntax::name(name)?.0;
                    Ok((using_column(&left.columns, &parts)?, using_column(&right.columns, &parts)?))
                };
                names.iter().map(pair).collect::<Result<_>>()?
            }
        };
        self.join_using(left, right, kind, &pairs)
    }

    pub(super) fn join_condition(&self, mut condition: ast::Expr, columns: &[SourceColumn]) -> Result<Expr> {
        rewrite_calls(&mut condition)?;
        let bind = |expr| self.expr(expr, Scope::of(columns))?.per_row("ON");
        let is_stored = |value: &Typed| columns.iter().any(|column| column.is_stored && column.value == *value);
        let conditions = terms(condition, &BinaryOperator::And).into_iter().map(|term| match term {
            ast::Expr::BinaryOp { left, op: BinaryOperator::Eq, right } => {
                let (left, right) = (bind(*left)?, bind(*right)?);
                let is_right_preferred = is_stored(&right) && !is_stored(&left);
                self.join_equality(left, right, is_right_preferred)
            }
            term => self.condition(bind(term)?),
        });
        Ok(connect(conditions.collect::<Result<_>>()?, Operator::And))
    }

    fn join_equality(&self, left: Typed, right: Typed, is_right_preferred: bool) -> Result<Expr> {
        let is_plain = left.data_type == right.data_type || left.is_semi_structured() || right.is_semi_structured();
        if is_plain || !left.expr.any_column_refs() || !right.expr.any_column_refs() {
            return self.compare(left, Operator::Eq, right);
        }
        let [plain, other] =
            if is_right_preferred { self.join_keys(right, left)? } else { self.join_keys(left, right)? };
        Ok(plain.expr.eq(other.expr))
    }

    /// Brings two keys to one type, if possible that of `plain`, so that its scan can prune by the other's values.
    /// A key beyond that type becomes NULL, which in a join is as good as unequal.
    pub(super) fn join_keys(&self, plain: Typed, other: Typed) -> Result<[Typed; 2]> {
        let scales = precision_and_scale(&plain.data_type).zip(precision_and_scale(&other.data_type));
        match (scales, plain.column_type()?) {
            (Some(((_, plain_scale), (_, other_scale))), Some(to)) if plain_scale >= other_scale => {
                Ok([plain, self.cast_or(other, to, OnError::Null)?])
            }
            _ => self.comparable(plain, other),
        }
    }

    /// Each pair of positions is joined on, and becomes one column at the front.
    fn join_using(
        &self,
        mut left: Source,
        mut right: Source,
        kind: JoinType,
        pairs: &[(usize, usize)],
    ) -> Result<Source> {
        let (mut conditions, mut merged) = (Vec::new(), Vec::new());
        for &(left_at, right_at) in pairs {
            let (left, right) = (&mut left.columns[left_at], &mut right.columns[right_at]);
            conditions.push(self.join_equality(
                left.value.clone(),
                right.value.clone(),
                right.is_stored && !left.is_stored,
            )?);
            let value = match kind {
                JoinType::Right => right.value.clone(),
                JoinType::Full => self.first_present(left.value.clone(), right.value.clone())?,
                _ => left.value.clone(),
            };
            merged.push(SourceColumn::new(left.name.clone(), value));
            (left.is_replaced, right.is_replaced) = (true, true);
        }
        let is_cross = kind == JoinType::Inner && conditions.is_empty();
        let mut joined = left.join(right, kind, (!is_cross).then(|| connect(conditions, Operator::And)))?;
        if kind == JoinType::Full {
            let (kept, values) =
                (joined.plan.schema().columns(), merged.iter().map(|key| (key.name.as_str(), key.value.expr.clone())));
            joined.plan = self.compute(joined.plan, kept, values.collect())?;
            let computed = columns_of(joined.plan.schema());
            merged.iter_mut().rev().zip(computed.into_iter().rev()).for_each(|(key, value)| key.value = value);
        }
        joined.columns.splice(0..0, merged);
        Ok(joined)
    }

    fn first_present(&self, left: Typed, right: Typed) -> Result<Typed> {
        let values = self.unify(vec![left, right])?;
        let (left, right) = (&values[0], &values[1]);
        let either = when(left.expr.clone().is_not_null(), left.expr.clone()).otherwise(right.expr.clone())?;
        Ok(Typed::new(either, left.data_type.clone()))
    }
}

fn using_column(columns: &[SourceColumn], parts: &[Identifier]) -> Result<usize> {
    let names = columns.iter().map(|column| column.name.as_str());
    find_column(columns, parts)?.ok_or_else(|| unknown_column(parts, names).within("USING"))
}

/// The columns that one name, as it would be typed, finds on both sides.
fn common_columns(left: &[SourceColumn], right: &[SourceColumn]) -> Result<Vec<(usize, usize)>> {
    let mut pairs = Vec::new();
    for at in covered(left, &[]) {
        for name in [Identifier::exact(&left[at].name), Identifier::unquoted(&left[at].name)] {
            if let Some(other) = find_column(right, std::slice::from_ref(&name))?
                && find_column(left, &[name])? == Some(at)
            {
                pairs.push((at, other));
                break;
            }
        }
    }
    Ok(pairs)
}
