//! Binds a window's order and frame.
//!
//! DataFusion reads the offsets of a RANGE by rules of its own, rounds them to the key's type, and takes any that it
//! cannot add for UNBOUNDED. So it gets a key and offsets that it can always add exactly.

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{SortExpr, WindowFrame, cast};
use datafusion::sql::sqlparser::ast::{self, WindowFrameBound, WindowFrameUnits};

use super::Binder;
use super::literal::interval_steps;
use super::order::direction;
use super::typed::Typed;
use crate::error::{Error, Result};
use crate::sql::constant::Constant;
use crate::sql::convert::precision_and_scale;
use crate::sql::functions::{DAY, Part, Unit};
use crate::types::ColumnType;

/// Any date plus or minus this many days or months is still one that DataFusion can compute.
const MAX_CALENDAR_STEPS: i128 = 1_000_000;
const DAYS_IN_SHORTEST_MONTH: i128 = 28;

impl Binder<'_> {
    pub(super) fn order_and_frame(
        &self,
        keys: Vec<ast::OrderByExpr>,
        mut frame: Option<ast::WindowFrame>,
        bind: impl Fn(ast::Expr) -> Result<Typed>,
    ) -> Result<(Vec<SortExpr>, WindowFrame)> {
        let is_range = frame.as_ref().is_some_and(|frame| frame.units == WindowFrameUnits::Range);
        let mut offsets: Vec<&mut ast::Expr> = frame.iter_mut().flat_map(offsets_of).collect();
        if !is_range {
            for offset in offsets.drain(..) {
                let rows = Constant::new("the offset of the window frame", self.amount(offset)?).whole::<i64>()?;
                *offset = number(rows.to_string());
            }
        } else if !offsets.is_empty() && keys.len() != 1 {
            return Err(Error::invalid("a RANGE with an offset needs one key; give the window's ORDER BY exactly one"));
        }
        let sort_key = |key: ast::OrderByExpr| {
            let ((ascends, nulls_first), value) = (direction(&key)?, bind(key.expr)?);
            let value = if offsets.is_empty() { self.peer_key(value)? } else { self.range_key(value, &mut offsets)? };
            Ok(value.expr.sort(ascends, nulls_first))
        };
        let mut order: Vec<SortExpr> = keys.into_iter().map(sort_key).collect::<Result<_>>()?;
        let frame = match frame {
            Some(frame) => WindowFrame::try_from(frame)?,
            None => WindowFrame::new((!order.is_empty()).then_some(false)),
        };
        frame.regularize_order_bys(&mut order)?;
        Ok((order, frame))
    }

    /// DataFusion has no RANGE frames over bytes or times of day. Their digits and their nanoseconds sort alike.
    fn peer_key(&self, value: Typed) -> Result<Typed> {
        let value = self.order_key(value)?;
        match value.data_type {
            DataType::Binary => self.cast(value, ColumnType::Varchar { length: u32::MAX }),
            DataType::Time64(_) => Ok(recast(value, DataType::Int64)),
            _ => Ok(value),
        }
    }

    /// Restates the offsets in the terms of the key that it returns.
    fn range_key(&self, value: Typed, offsets: &mut [&mut ast::Expr]) -> Result<Typed> {
        use ColumnType::*;
        match value.column_type()?.unwrap_or(Int) {
            kind @ (Int | Number { .. } | Float) => {
                let (precision, own_scale) = precision_and_scale(&kind.to_arrow()).unwrap_or_default();
                let (mut whole, mut scale) = (precision - own_scale, own_scale);
                for offset in offsets {
                    let amount = self.amount(offset)?;
                    let digits = precision_and_scale(&amount.data_type());
                    if digits.is_none() && kind != Float {
                        return Err(Error::invalid(format!(
                            "the RANGE's offset {offset} is not exact; cast it to NUMBER"
                        )));
                    }
                    let (its_precision, its_scale) = digits.unwrap_or_default();
                    (whole, scale) = (whole.max(its_precision - its_scale), scale.max(its_scale));
                    **offset = number(amount.to_string());
                }
                Ok(if kind == Float { value } else { widened(value, whole, scale) })
            }
            Date => restate_for_dates(offsets).map(|()| value),
            kind @ (Time { .. } | Timestamp { .. } | TimestampLtz { .. } | TimestampTz { .. }) => {
                let value = self.key(value)?;
                let is_in_micros = matches!(value.data_type, DataType::Timestamp(TimeUnit::Microsecond, _));
                for offset in offsets {
                    let nanos = self.fixed_length(offset, kind)?;
                    let micros = || format!("{}.{:03}", nanos / 1000, nanos % 1000);
                    **offset = number(if is_in_micros { micros() } else { nanos.to_string() });
                }
                Ok(widened(recast(value, DataType::Int64), 34, if is_in_micros { 3 } else { 0 }))
            }
            other => Err(Error::invalid(format!(
                "a RANGE with an offset cannot be ordered by {other}; cast the key to a number, date or timestamp"
            ))),
        }
    }

    fn amount(&self, offset: &ast::Expr) -> Result<ScalarValue> {
        let amount = if let ast::Expr::Interval(_) = offset { None } else { Some(self.constant(offset.clone())?) };
        let is_size = |amount: &ScalarValue| {
            let float = amount.cast_to(&DataType::Float64);
            amount.data_type().is_numeric()
                && matches!(float, Ok(ScalarValue::Float64(Some(size))) if (0.0..f64::INFINITY).contains(&size))
        };
        amount.filter(is_size).ok_or_else(|| {
            Error::invalid(format!("{offset} cannot be this window frame's offset; give a number of at least 0"))
        })
    }

    /// In nanoseconds. DataFusion only ever moves a frame forward, and a step on the calendar can move it back: a month
    /// before 01:00 on March 31 is earlier than a month before 23:00 on March 30.
    fn fixed_length(&self, offset: &ast::Expr, kind: ColumnType) -> Result<i128> {
        let days_vary = matches!(kind, ColumnType::TimestampLtz { .. }) && !self.planner.engine.has_fixed_offset();
        let varies = |remedy| {
            Error::unsupported(format!("a RANGE over {kind} cannot take {offset}, whose length varies; {remedy}"))
        };
        let length = |(amount, unit)| match unit {
            Unit::Months(_) => Err(varies("give it in days, or cast the key to DATE")),
            Unit::Days(_) if days_vary => Err(varies("give it in hours, or cast the key to TIMESTAMP_NTZ")),
            Unit::Days(days) => Ok(amount * i128::from(days) * i128::from(DAY)),
            Unit::Nanos(nanos) => Ok(amount * i128::from(nanos)),
        };
        steps(offset, kind)?.into_iter().map(length).sum()
    }
}

fn offsets_of(frame: &mut ast::WindowFrame) -> impl Iterator<Item = &mut ast::Expr> {
    frame.end_bound.iter_mut().chain([&mut frame.start_bound]).filter_map(|bound| match bound {
        WindowFrameBound::Preceding(offset) | WindowFrameBound::Following(offset) => offset.as_deref_mut(),
        WindowFrameBound::CurrentRow => None,
    })
}

fn steps(offset: &ast::Expr, kind: ColumnType) -> Result<Vec<(i128, Unit)>> {
    let ast::Expr::Interval(interval) = offset else {
        return Err(Error::invalid("a RANGE over dates or times needs a unit; write INTERVAL '1 day' PRECEDING"));
    };
    let step = |(amount, unit): (i64, String)| match amount {
        0.. => Ok((amount.into(), Part::named(&unit)?.unit(kind)?)),
        _ => Err(Error::invalid(format!("the RANGE's offset {offset} is negative; swap PRECEDING and FOLLOWING"))),
    };
    interval_steps(interval)?.into_iter().map(step).collect()
}

fn restate_for_dates(offsets: &mut [&mut ast::Expr]) -> Result<()> {
    let (mut months, mut days) = (None, None);
    for offset in offsets {
        let refusal = |remedy| Error::unsupported(format!("a RANGE over DATE cannot take {offset}; {remedy}"));
        let (amount, unit) = match steps(offset, ColumnType::Date)?[..] {
            [(amount, Unit::Months(size))] => (*months.insert(amount * i128::from(size)), "months"),
            [(amount, Unit::Days(size))] => (*days.insert(amount * i128::from(size)), "days"),
            _ => return Err(refusal("give one amount of days, weeks, months or years, or cast the key to TIMESTAMP")),
        };
        if amount > MAX_CALENDAR_STEPS {
            return Err(refusal("write UNBOUNDED"));
        }
        // DataFusion takes any months for longer than any days, and fails on a frame that ends before it starts.
        if months.zip(days).is_some_and(|(months, days)| days > months * DAYS_IN_SHORTEST_MONTH) {
            return Err(refusal("give both of its offsets in days, or both in months"));
        }
        **offset = number(format!("{amount} {unit}"));
    }
    Ok(())
}

/// DataFusion reads the text as a value of the key's type, or as an interval.
fn number(text: String) -> ast::Expr {
    ast::Expr::value(ast::Value::Number(text, false))
}

/// With room for the sum of two numbers of so many digits.
fn widened(value: Typed, whole: u8, scale: u8) -> Typed {
    let wide =
        if whole + scale < 38 { DataType::Decimal128(38, scale as i8) } else { DataType::Decimal256(76, scale as i8) };
    recast(value, wide)
}

fn recast(value: Typed, data_type: DataType) -> Typed {
    Typed::new(cast(value.expr, data_type.clone()), data_type)
}
