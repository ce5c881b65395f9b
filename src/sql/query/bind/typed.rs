//! Bound expressions, and how they are brought to a type.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Expr, ScalarUDF, lit};

use super::subquery::subquery_of;
use super::{Binder, literal};
use crate::error::{Error, Result};
use crate::sql::convert::{OnError, check_convertible, column_type_of, convert, precision_and_scale};
use crate::sql::query::kernels::Cast;
use crate::types::ColumnType;

/// What a string that is not a constant becomes where it meets an INT or a NUMBER.
const TEXT_AS_NUMBER: ColumnType = ColumnType::Number { precision: 38, scale: 12 };

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Typed {
    pub expr: Expr,
    pub data_type: DataType,
}

impl Typed {
    pub fn new(expr: Expr, data_type: DataType) -> Self {
        Self { expr, data_type }
    }

    pub fn literal(value: impl Into<ScalarValue>) -> Self {
        let value = value.into();
        Self { data_type: value.data_type(), expr: lit(value) }
    }

    pub fn boolean(expr: Expr) -> Self {
        Self::new(expr, DataType::Boolean)
    }

    /// `None` for an untyped NULL.
    pub fn column_type(&self) -> Result<Option<ColumnType>> {
        (!self.data_type.is_null()).then(|| column_type_of(&self.data_type)).transpose()
    }

    pub fn is_text(&self) -> bool {
        self.data_type == DataType::Utf8
    }

    pub fn is_timestamp_tz(&self) -> bool {
        matches!(ColumnType::from_arrow(&self.data_type), Some(ColumnType::TimestampTz { .. }))
    }

    pub fn is_null(&self) -> bool {
        self.expr.as_literal().is_some_and(ScalarValue::is_null)
    }

    pub fn has_aggregate(&self) -> bool {
        contains(&self.expr, |node| matches!(node, Expr::AggregateFunction(_)))
    }

    pub fn has_window(&self) -> bool {
        contains(&self.expr, |node| matches!(node, Expr::WindowFunction(_)))
    }

    pub fn without_windows(self, place: &str) -> Result<Self> {
        if self.has_window() {
            let message = format!("a window function is not allowed in {place}; use QUALIFY or a subquery");
            return Err(Error::invalid(message));
        }
        Ok(self)
    }

    /// Refuses what needs more than one row.
    pub fn per_row(self, place: &str) -> Result<Self> {
        if self.has_aggregate() {
            let message = format!("an aggregate function is not allowed in {place}; use HAVING or a subquery");
            return Err(Error::invalid(message));
        }
        self.without_windows(place)
    }

    fn is_constant(&self) -> bool {
        !contains(&self.expr, |node| {
            let reads_rows = matches!(
                node,
                Expr::Column(_) | Expr::OuterReferenceColumn(..) | Expr::AggregateFunction(_) | Expr::WindowFunction(_)
            );
            reads_rows || node.is_volatile_node() || subquery_of(node).is_some()
        })
    }

    /// A string literal that spells a number, as that number.
    pub fn spelled_number(&self) -> Option<Self> {
        literal::number(self.expr.as_literal()?.try_as_str()??.trim()).ok().map(Self::literal)
    }
}

pub(super) fn contains(expr: &Expr, is_wanted: impl Fn(&Expr) -> bool) -> bool {
    expr.exists(|node| Ok(is_wanted(node))).unwrap_or(true)
}

impl Binder<'_> {
    pub(super) fn cast(&self, value: Typed, to: ColumnType) -> Result<Typed> {
        self.cast_or(value, to, OnError::Fail)
    }

    pub(super) fn cast_or(&self, value: Typed, to: ColumnType, on_error: OnError) -> Result<Typed> {
        match value.column_type()? {
            Some(from) if from == to && value.data_type == to.to_arrow() => return Ok(value),
            Some(from) => check_convertible(from, to)?,
            None => return Ok(Typed::literal(ScalarValue::try_from(to.to_arrow())?)),
        }
        self.convert(value, to, on_error)
    }

    /// A literal that does not convert is left to fail when it runs, as it may sit in a branch that no row takes.
    fn convert(&self, value: Typed, to: ColumnType, on_error: OnError) -> Result<Typed> {
        if let Some(literal) = value.expr.as_literal()
            && let Ok(converted) = convert(&literal.to_array()?, to, self.zone, on_error)
        {
            return Ok(Typed::literal(ScalarValue::try_from_array(&converted, 0)?));
        }
        Ok(Typed::new(ScalarUDF::from(Cast::new(to, on_error)).call(vec![value.expr]), to.to_arrow()))
    }

    /// Brings a value from a file, a function or the session to our types and our spelling of floats.
    pub(super) fn adopt(&self, value: Typed) -> Result<Typed> {
        match ColumnType::from_arrow(&value.data_type).filter(|_| !value.data_type.is_null()) {
            Some(ColumnType::Float) => self.convert(value, ColumnType::Float, OnError::Fail),
            Some(to) => self.cast(value, to),
            None => Ok(value),
        }
    }

    /// The same value, which the optimiser now believes may be NULL.
    pub(super) fn nullable(&self, value: Typed) -> Result<Typed> {
        match value.column_type()? {
            Some(ColumnType::Varchar { .. }) => {
                self.convert(value, ColumnType::Varchar { length: ColumnType::MAX_VALUE_BYTES }, OnError::Fail)
            }
            Some(own) => self.convert(value, own, OnError::Fail),
            None => Ok(Typed::literal(ScalarValue::Null)),
        }
    }

    pub(super) fn condition(&self, value: Typed) -> Result<Expr> {
        Ok(self.cast(value, ColumnType::Boolean)?.expr)
    }

    /// What a value is compared and grouped by: for a TIMESTAMP_TZ, its instant.
    pub(super) fn key(&self, value: Typed) -> Result<Typed> {
        match value.column_type()? {
            Some(ColumnType::TimestampTz { precision }) => self.cast(value, ColumnType::TimestampLtz { precision }),
            _ => Ok(value),
        }
    }

    /// A constant as a literal. One that fails is left to fail when it runs.
    pub(super) fn fold(&self, value: Typed) -> Typed {
        if value.expr.as_literal().is_some() || !value.is_constant() {
            return value;
        }
        self.planner.evaluate(value.expr.clone()).map_or(value, Typed::literal)
    }

    /// Brings values to the one type that holds them all, as for the branches of CASE or UNION.
    pub(super) fn unify(&self, mut values: Vec<Typed>) -> Result<Vec<Typed>> {
        if values.iter().any(|value| value.data_type.is_numeric()) {
            for value in &mut values {
                if let Some(number) = value.spelled_number() {
                    *value = number;
                }
            }
        }
        let mut common = None;
        for next in values.iter().filter_map(|value| value.column_type().transpose()) {
            let next = next?;
            common = Some(common.map_or(Ok(next), |common| common_type(common, next))?);
        }
        let Some(common) = common else { return Ok(values) };
        values.into_iter().map(|value| self.cast(value, common)).collect()
    }
}

pub(crate) fn common_type(left: ColumnType, right: ColumnType) -> Result<ColumnType> {
    let no_common_type =
        || Error::invalid(format!("{left} and {right} cannot be compared or combined; cast one of them"));
    if left == right {
        Ok(left)
    } else {
        absorb(left, right).or_else(|| absorb(right, left)).ok_or_else(no_common_type)
    }
}

/// The common type, if it is of the kind of `stronger`.
fn absorb(stronger: ColumnType, weaker: ColumnType) -> Option<ColumnType> {
    use ColumnType::*;
    let precision = stronger.fraction_digits().max(weaker.fraction_digits()).unwrap_or_default();
    Some(match (stronger, weaker) {
        // A VARIANT holds every number exactly, which no NUMBER does.
        (Variant, Int | Number { .. } | Object | Array) | (Object, Array) => Variant,
        (Int | Number { .. }, Variant) | (Object | Array | Variant, _) => return None,
        (_, Variant) => stronger,
        (Int | Number { .. }, Varchar { .. }) => absorb(stronger, TEXT_AS_NUMBER)?,
        (Int | Number { .. }, Int | Number { .. }) => {
            let (whole, scale) = digits_to_hold(stronger, weaker)?;
            Number { precision: (whole + scale).min(38), scale }
        }
        (Binary { .. }, _) => return None,
        (_, Varchar { .. }) | (Float | Boolean, Int | Number { .. }) => stronger,
        (Timestamp { .. }, Date | Timestamp { .. }) => Timestamp { precision },
        (TimestampLtz { .. }, Date | Timestamp { .. } | TimestampLtz { .. }) => TimestampLtz { precision },
        (TimestampTz { .. }, Date | Timestamp { .. } | TimestampLtz { .. } | TimestampTz { .. }) => {
            TimestampTz { precision }
        }
        _ => return None,
    })
}

/// The digits before and after the point that hold every value of two INT or NUMBER types.
pub(super) fn digits_to_hold(left: ColumnType, right: ColumnType) -> Option<(u8, u8)> {
    let (left, right) = (precision_and_scale(&left.to_arrow())?, precision_and_scale(&right.to_arrow())?);
    Some(((left.0 - left.1).max(right.0 - right.1), left.1.max(right.1)))
}
