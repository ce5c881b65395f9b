//! Comparisons, IN lists and LIKE.
//!
//! Pruning reads only a bare column against literals of its own type. So a constant is moved to the type of what it
//! is compared with, and the operator adjusted, wherever that gives the same answer for every row.

use arrow::datatypes::{DataType, TimeUnit, i256};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, Like, Operator, ScalarUDF, binary_expr, cast, lit};

use super::Binder;
use super::typed::{Typed, common_type, digits_to_hold};
use crate::error::Result;
use crate::limits::{MAX_LIST_ITEMS, at_most};
use crate::sql::convert::power_of_ten;
use crate::sql::query::kernels::LikePattern;
use crate::types::ColumnType;

impl Binder<'_> {
    pub(super) fn compare(&self, left: Typed, operator: Operator, right: Typed) -> Result<Expr> {
        let (left, right) = (self.key(self.fold(left))?, self.key(self.fold(right))?);
        let (value, operator, other) = match (left.expr.as_literal(), right.expr.as_literal()) {
            (Some(_), None) => (right, operator.swap().unwrap_or(operator), left),
            _ => (left, operator, right),
        };
        let sees_nulls = matches!(operator, Operator::IsDistinctFrom | Operator::IsNotDistinctFrom);
        if !sees_nulls && (value.is_null() || other.is_null()) {
            return Ok(unknown());
        }
        let other = self.in_terms_of(other, &value)?;
        if value.data_type != other.data_type
            && !sees_nulls
            && let Some(place) = other.expr.as_literal().and_then(|literal| Place::find(literal, &value.data_type))
        {
            return Ok(place.compare(value.expr, operator));
        }
        let [left, right] = self.comparable(value, other)?;
        Ok(binary_expr(left.expr, operator, right.expr))
    }

    /// Gives a literal the meaning it has beside `value`, though perhaps not yet its type.
    fn in_terms_of(&self, other: Typed, value: &Typed) -> Result<Typed> {
        use ColumnType::*;
        let (Some(_), Some(from), Some(to)) = (other.expr.as_literal(), other.column_type()?, value.column_type()?)
        else {
            return Ok(other);
        };
        match (from, to) {
            (Varchar { .. }, Int | Number { .. }) => Ok(other.spelled_number().unwrap_or(other)),
            (Date, TimestampLtz { .. }) => self.cast(other, TimestampLtz { precision: 6 }),
            (Timestamp { precision }, TimestampLtz { .. }) => self.cast(other, TimestampLtz { precision }),
            // Where clocks are never changed, wall-clock times are in the order of their instants.
            (TimestampLtz { precision }, Date | Timestamp { .. }) if self.planner.engine.has_fixed_offset() => {
                self.cast(other, Timestamp { precision })
            }
            _ => Ok(other),
        }
    }

    /// Brings two values to one type in which they compare exactly.
    pub(super) fn comparable(&self, left: Typed, right: Typed) -> Result<[Typed; 2]> {
        let (left, right) = (self.key(left)?, self.key(right)?);
        if left.is_semi_structured() || right.is_semi_structured() {
            return self.scalars_to_compare(left, right);
        }
        let common = match (left.column_type()?, right.column_type()?) {
            (Some(left_type), Some(right_type)) => {
                if let Some((whole, scale)) = digits_to_hold(left_type, right_type)
                    && whole + scale > 38
                {
                    let wide = DataType::Decimal256(76, scale as i8);
                    return Ok([left, right].map(|value| Typed::new(cast(value.expr, wide.clone()), wide.clone())));
                }
                common_type(left_type, right_type)?
            }
            (left_type, right_type) => left_type.or(right_type).unwrap_or(ColumnType::Int),
        };
        Ok([self.cast(left, common)?, self.cast(right, common)?])
    }

    pub(super) fn in_list(&self, value: &Typed, items: Vec<Typed>) -> Result<Expr> {
        let (mut lists, mut others) = (Vec::<(Expr, Vec<Expr>)>::new(), Vec::new());
        for item in items {
            match self.compare(self.planner.ledger.copy(value)?, Operator::Eq, item)? {
                Expr::BinaryExpr(equal) if equal.op == Operator::Eq && equal.right.as_literal().is_some() => {
                    match lists.iter_mut().find(|(tested, _)| *tested == *equal.left) {
                        Some((_, literals)) => literals.push(*equal.right),
                        None => lists.push((*equal.left, vec![*equal.right])),
                    }
                }
                // That includes NULL, which DataFusion loses when it merges lists.
                other if others.last() != Some(&other) => others.push(other),
                _ => {}
            }
            at_most(MAX_LIST_ITEMS, others.len(), "items after IN that are not constants", "put them in a table")?;
        }
        if !lists.is_empty() {
            others.retain(|other| *other != never(value.expr.clone()));
        }
        let lists = lists.into_iter().map(|(tested, literals)| tested.in_list(literals, false));
        Ok(connect(lists.chain(others).collect(), Operator::Or))
    }

    pub(super) fn like(&self, text: Typed, pattern: Typed, escape: Option<char>, ignores_case: bool) -> Result<Expr> {
        let (text, pattern) = (self.cast(text, ColumnType::VARCHAR)?, self.cast(pattern, ColumnType::VARCHAR)?);
        let pattern = ScalarUDF::from(LikePattern { escape }).call(vec![pattern.expr]);
        Ok(Expr::Like(Like::new(false, Box::new(text.expr), Box::new(pattern), None, ignores_case)))
    }
}

pub(super) fn unknown() -> Expr {
    lit(ScalarValue::Boolean(None))
}

/// A comparison that no value satisfies, and that is NULL for NULL like any other.
fn never(value: Expr) -> Expr {
    value.is_null().and(unknown())
}

/// Joins conditions with AND or OR, in order, in a tree of the least depth.
pub(super) fn connect(mut conditions: Vec<Expr>, operator: Operator) -> Expr {
    if conditions.len() <= 1 {
        return conditions.pop().unwrap_or_else(|| lit(operator == Operator::And));
    }
    let later = conditions.split_off(conditions.len().div_ceil(2));
    binary_expr(connect(conditions, operator), operator, connect(later, operator))
}

/// Where a literal lies among the values of another type.
enum Place {
    At(ScalarValue),
    /// Between this value and the next.
    After(ScalarValue),
    BelowAll,
    AboveAll,
}

impl Place {
    fn find(literal: &ScalarValue, data_type: &DataType) -> Option<Self> {
        let (literal_kind, position) = position_of(literal, data_type)?;
        let step = Step::of(data_type).filter(|step| step.kind == literal_kind)?;
        let remainder = position.checked_rem(step.size)?;
        let floor = position.checked_div(step.size)? - i256::from(i64::from(remainder.is_negative()));
        Some(match floor.to_i128().and_then(|count| value_at(count, data_type)) {
            Some(value) if remainder == i256::ZERO => Self::At(value),
            Some(value) => Self::After(value),
            None if position.is_negative() => Self::BelowAll,
            None => Self::AboveAll,
        })
    }

    fn compare(self, value: Expr, operator: Operator) -> Expr {
        use Operator::*;
        let holds = match (self, operator) {
            (Self::At(literal), _) => return binary_expr(value, operator, lit(literal)),
            (Self::After(floor), Lt | LtEq) => return value.lt_eq(lit(floor)),
            (Self::After(floor), Gt | GtEq) => return value.gt(lit(floor)),
            (_, NotEq) | (Self::BelowAll, Gt | GtEq) | (Self::AboveAll, Lt | LtEq) => true,
            _ => false,
        };
        if holds { value.is_not_null().or(unknown()) } else { never(value) }
    }
}

#[derive(PartialEq)]
enum Kind {
    Number,
    WallClock,
    Instant,
}

/// The distance between neighbouring values of a type, in the finest unit of its kind.
struct Step {
    kind: Kind,
    size: i256,
}

impl Step {
    fn of(data_type: &DataType) -> Option<Self> {
        let (kind, size) = match data_type {
            DataType::Int64 => (Kind::Number, power_of_ten(37)),
            DataType::Decimal128(_, scale) => (Kind::Number, power_of_ten(37_u8.checked_sub(scale.unsigned_abs())?)),
            DataType::Date32 => (Kind::WallClock, 86_400 * power_of_ten(9)),
            DataType::Timestamp(unit, zone) => {
                let kind = if zone.is_some() { Kind::Instant } else { Kind::WallClock };
                (kind, if *unit == TimeUnit::Nanosecond { 1 } else { 1000 })
            }
            _ => return None,
        };
        Some(Self { kind, size: i256::from_i128(size) })
    }
}

fn position_of(literal: &ScalarValue, among: &DataType) -> Option<(Kind, i256)> {
    let count = match *literal {
        ScalarValue::Decimal128(count, ..) => count?,
        ScalarValue::Date32(days) => days?.into(),
        ScalarValue::Int64(count)
        | ScalarValue::TimestampMicrosecond(count, _)
        | ScalarValue::TimestampNanosecond(count, _) => count?.into(),
        // Beyond this, neighbouring integers become the same float.
        ScalarValue::Float64(Some(float)) if *among == DataType::Int64 && float.abs() < 9e15 => {
            let floor = i256::from(float.floor() as i64).checked_mul(Step::of(among)?.size)?;
            return Some((Kind::Number, floor + i256::from(i64::from(float.fract() != 0.0))));
        }
        _ => return None,
    };
    let step = Step::of(&literal.data_type())?;
    Some((step.kind, i256::from_i128(count).checked_mul(step.size)?))
}

/// The value that is `count` steps from zero, if the type reaches so far.
fn value_at(count: i128, data_type: &DataType) -> Option<ScalarValue> {
    Some(match data_type {
        DataType::Decimal128(precision, scale) => {
            let fits = count.unsigned_abs() < power_of_ten(*precision).unsigned_abs();
            ScalarValue::Decimal128(Some(fits.then_some(count)?), *precision, *scale)
        }
        DataType::Date32 => ScalarValue::Date32(Some(count.try_into().ok()?)),
        DataType::Timestamp(TimeUnit::Nanosecond, zone) => {
            ScalarValue::TimestampNanosecond(Some(count.try_into().ok()?), zone.clone())
        }
        DataType::Timestamp(_, zone) => ScalarValue::TimestampMicrosecond(Some(count.try_into().ok()?), zone.clone()),
        _ => ScalarValue::Int64(Some(count.try_into().ok()?)),
    })
}
