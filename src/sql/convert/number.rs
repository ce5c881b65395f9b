//! Casts to INT, NUMBER and FLOAT, and the decimal arithmetic beneath them.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Decimal128Array, Float64Array};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};

use super::{Conversion, Fault};
use crate::error::Result;
use crate::types::ColumnType;
use crate::types::normalize_float;

/// Floats hold every integer below this.
const EXACT_IN_FLOAT: i64 = 1 << 53;

impl Conversion {
    pub(super) fn int(&self) -> Result<ArrayRef> {
        if self.from == ColumnType::Int {
            return Ok(Arc::clone(&self.source));
        }
        self.scaled::<Int64Type>(0, |value| i64::try_from(value).ok())
    }

    pub(super) fn number(&self, precision: u8, scale: u8) -> Result<ArrayRef> {
        if self.from == self.to {
            return Ok(Arc::clone(&self.source));
        }
        if let Some((from_precision, from_scale)) = precision_and_scale(self.source.data_type())
            && scale >= from_scale
            && precision.saturating_sub(scale) >= from_precision - from_scale
        {
            let (values, factor) = (self.unscaled()?, power_of_ten(scale - from_scale));
            let values = if factor == 1 { values } else { values.unary(|value| value.wrapping_mul(factor)) };
            return Ok(Arc::new(values.with_data_type(self.to.to_arrow())));
        }
        let limit = power_of_ten(precision).unsigned_abs();
        self.scaled::<Decimal128Type>(scale, |value| (value.unsigned_abs() < limit).then_some(value))
    }

    /// Brings each value to `scale`, and passes its digits to `fit`.
    fn scaled<Out: arrow::datatypes::ArrowPrimitiveType>(
        &self,
        scale: u8,
        fit: impl Fn(i128) -> Option<Out::Native>,
    ) -> Result<ArrayRef> {
        let fit = |value| fit(value).ok_or(Fault::OutOfRange);
        match self.from {
            ColumnType::Varchar { .. } => {
                self.primitives::<_, Out>(self.source.as_string::<i32>(), |text| fit(parse_decimal(text, scale)?))
            }
            ColumnType::Float => self.primitives::<_, Out>(self.floats(), |value| fit(float_to_decimal(value, scale)?)),
            _ => self.primitives::<_, Out>(&self.unscaled()?, |value| fit(rescale(value, self.source_scale(), scale)?)),
        }
    }

    pub(super) fn float(&self) -> Result<ArrayRef> {
        let converted: Float64Array = match self.from {
            ColumnType::Float => {
                let is_normal = |value: &f64| normalize_float(*value).to_bits() == value.to_bits();
                if self.floats().values().iter().fold(true, |all, value| all & is_normal(value)) {
                    return Ok(Arc::clone(&self.source));
                }
                self.floats().unary(normalize_float)
            }
            ColumnType::Varchar { .. } => self.each(self.source.as_string::<i32>(), parse_float)?,
            ColumnType::Int => self.source.as_primitive::<Int64Type>().unary(|value| value as f64),
            _ => self.unscaled()?.unary(|value| decimal_to_float(value, self.source_scale())),
        };
        Ok(Arc::new(converted))
    }

    pub(super) fn floats(&self) -> &Float64Array {
        self.source.as_primitive::<Float64Type>()
    }

    /// The digits of a BOOLEAN, INT or NUMBER source.
    pub(super) fn unscaled(&self) -> Result<Decimal128Array> {
        Ok(match self.from {
            ColumnType::Number { .. } => self.source.as_primitive::<Decimal128Type>().clone(),
            _ => arrow::compute::cast(&self.source, &DataType::Int64)?.as_primitive::<Int64Type>().unary(i128::from),
        })
    }

    pub(super) fn source_scale(&self) -> u8 {
        precision_and_scale(self.source.data_type()).map_or(0, |(_, scale)| scale)
    }
}

/// The digits that an INT or NUMBER can have, in all and after the point.
pub(crate) fn precision_and_scale(data_type: &DataType) -> Option<(u8, u8)> {
    match data_type {
        DataType::Int64 => Some((19, 0)),
        DataType::Decimal128(precision, scale) => Some((*precision, scale.unsigned_abs())),
        _ => None,
    }
}

/// Saturates above 38 digits.
pub(crate) fn power_of_ten(exponent: u8) -> i128 {
    10_i128.saturating_pow(exponent.into())
}

/// Rounds half away from zero. `None` if the divisor is zero.
pub(crate) fn divide_rounding(dividend: i128, divisor: i128) -> Option<i128> {
    let quotient = dividend.checked_div(divisor)?;
    let remainder = (dividend - quotient * divisor).unsigned_abs();
    let is_half_or_more = remainder >= divisor.unsigned_abs() - remainder;
    Some(quotient + i128::from(is_half_or_more) * dividend.signum() * divisor.signum())
}

fn rescale(value: i128, from: u8, to: u8) -> Result<i128, Fault> {
    let factor = power_of_ten(from.abs_diff(to));
    if to >= from { value.checked_mul(factor) } else { divide_rounding(value, factor) }.ok_or(Fault::OutOfRange)
}

/// The nearest float.
fn decimal_to_float(value: i128, scale: u8) -> f64 {
    match i64::try_from(value) {
        Ok(small) if small.unsigned_abs() < EXACT_IN_FLOAT.unsigned_abs() && scale <= 18 => {
            small as f64 / 10_i64.pow(scale.into()) as f64
        }
        // Dividing would round twice.
        _ => format!("{value}e-{scale}").parse().unwrap_or(f64::NAN),
    }
}

fn float_to_decimal(value: f64, scale: u8) -> Result<i128, Fault> {
    let scaled = value * 10_f64.powi(scale.into());
    if !value.is_finite() {
        Err(Fault::OutOfRange)
    } else if scaled.abs() < 1e12 && (scaled.abs().fract() - 0.5).abs() > 0.01 {
        Ok(i128::from(scaled.round() as i64))
    } else if scale == 0 && value.abs() >= EXACT_IN_FLOAT as f64 && value.abs() < 1e19 {
        Ok(value as i128)
    } else {
        // The product's own rounding could show, so go by the digits that the float prints as.
        parse_decimal(&format!("{value:e}"), scale)
    }
}

fn parse_float(text: &str) -> Result<f64, Fault> {
    match text.trim().parse::<f64>() {
        Ok(value) if value.is_infinite() && text.contains(|c: char| c.is_ascii_digit()) => Err(Fault::OutOfRange),
        Ok(value) => Ok(normalize_float(value)),
        Err(_) => Err(Fault::Unrecognized),
    }
}

/// The digits of a number such as `-1.5e3`, rounded to `scale`.
pub(crate) fn parse_decimal(text: &str, scale: u8) -> Result<i128, Fault> {
    let text = text.trim();
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().map_err(|_| Fault::Unrecognized)?),
        None => (unsigned, 0),
    };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = || whole.bytes().chain(fraction.bytes());
    if digits().next().is_none() || !digits().all(|digit| digit.is_ascii_digit()) {
        return Err(Fault::Unrecognized);
    }
    let Ok(kept) = usize::try_from(whole.len() as i64 + i64::from(exponent) + i64::from(scale)) else {
        return Ok(0);
    };
    let padding = std::iter::repeat_n(b'0', 40);
    let push = |value: i128, digit: u8| value.checked_mul(10)?.checked_add((digit - b'0').into());
    let magnitude = digits().chain(padding).take(kept).try_fold(0, push);
    let rounds_up = digits().nth(kept) >= Some(b'5');
    let magnitude = magnitude.and_then(|value| value.checked_add(rounds_up.into())).ok_or(Fault::OutOfRange)?;
    Ok(if text.starts_with('-') { -magnitude } else { magnitude })
}
