//! Functions on numbers. INT and NUMBER arguments give exact results; any other is read as FLOAT.

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::compute::nullif;
use arrow::datatypes::{Decimal128Type, Float64Type};

use super::call::{Call, Numbers, quoted};
use super::scalar::{FLOAT, Function, Returns, function};
use super::shape::Shape;
use crate::error::{Error, Result};
use crate::sql::convert::{divide_rounding, power_of_ten, precision_and_scale};
use crate::sql::query::{Arithmetic, Operation};
use crate::types::ColumnType::{self, Float, Int, Number};

const SAME: Returns = Returns::Depending(|shape| numeric(shape.type_of(0)));
const ROUNDED: Returns = Returns::Depending(rounded_type);

/// Marks the variant of a rounding function whose scale is not a literal. The optimiser may yet make it one, and the
/// type of the result must not change when it does.
pub(super) const ANY_SCALE: &str = "$ANY_SCALE";

pub(super) const FUNCTIONS: &[Function] = &[
    function("ROUND|ROUND$ANY_SCALE(number [, scale, mode])", ROUNDED, |call| round(call, Rounding::HalfAway))
        .rising_with(0),
    function("FLOOR|FLOOR$ANY_SCALE(number [, scale])", ROUNDED, |call| round(call, Rounding::Down)).rising_with(0),
    function("CEIL|CEIL$ANY_SCALE(number [, scale])", ROUNDED, |call| round(call, Rounding::Up)).rising_with(0),
    function("TRUNC|TRUNCATE|TRUNC$ANY_SCALE|TRUNCATE$ANY_SCALE(number [, scale])", ROUNDED, |call| {
        round(call, Rounding::TowardZero)
    })
    .rising_with(0),
    function("ABS(number)", SAME, |call| either(call, i128::abs, f64::abs)),
    function("SIGN(number)", Returns::Depending(sign_type), sign).rising_with(0),
    function("DIV0(dividend, divisor)", Returns::Depending(quotient_type), divide_or_zero),
    function("SQRT(number)", FLOAT, |call| real(call, f64::sqrt, |number| number < 0.0)),
    function("LN(number)", FLOAT, |call| real(call, f64::ln, |number| number <= 0.0)),
    function("EXP(number)", FLOAT, |call| real(call, f64::exp, |_| false)),
    function("PI()", FLOAT, |call| call.floats(|_| Ok(std::f64::consts::PI))),
    function("POWER|POW(base, exponent)", FLOAT, power),
    function("MEDIAN$OF(number)", Returns::Depending(halvable_type), |call| call.argument(0, call.result)),
];

fn numeric(found: ColumnType) -> Result<ColumnType> {
    match found {
        Int | Number { .. } | Float => Ok(found),
        ColumnType::Varchar { .. } => Ok(Float),
        _ => Err(Error::invalid(format!("{found} is not a number; pass one"))),
    }
}

#[derive(Clone, Copy)]
enum Rounding {
    HalfAway,
    HalfEven,
    Down,
    Up,
    TowardZero,
}

impl Rounding {
    fn named(mode: &str) -> Result<Self> {
        match mode.to_uppercase().as_str() {
            "HALF_AWAY_FROM_ZERO" => Ok(Self::HalfAway),
            "HALF_TO_EVEN" => Ok(Self::HalfEven),
            _ => Err(Error::invalid(format!(
                "{} is not a mode; use 'HALF_AWAY_FROM_ZERO' or 'HALF_TO_EVEN'",
                quoted(mode)
            ))),
        }
    }

    /// `unit` is positive.
    fn divide(self, digits: i128, unit: i128) -> Option<i128> {
        match self {
            Self::HalfAway => divide_rounding(digits, unit),
            Self::HalfEven if (digits % unit).abs() == unit - (digits % unit).abs() => {
                Some(digits / unit + digits / unit % 2)
            }
            Self::HalfEven => divide_rounding(digits, unit),
            Self::Down => Some(digits.div_euclid(unit)),
            Self::Up => Some(-(-digits).div_euclid(unit)),
            Self::TowardZero => Some(digits / unit),
        }
    }

    fn float(self, value: f64, scale: i64) -> f64 {
        let whole = match self {
            Self::HalfAway => f64::round,
            Self::HalfEven => f64::round_ties_even,
            Self::Down => f64::floor,
            Self::Up => f64::ceil,
            Self::TowardZero => f64::trunc,
        };
        let factor = 10f64.powf(scale.unsigned_abs().min(308) as f64);
        match scale {
            ..0 => whole(value / factor) * factor,
            // From here on floats have no fraction, and scaling back would only add error.
            _ if scale > 308 || (value * factor).abs() >= (1u64 << 52) as f64 => value,
            _ => whole(value * factor) / factor,
        }
    }
}

fn rounded_type(shape: &Shape) -> Result<ColumnType> {
    let found = numeric(shape.type_of(0))?;
    let Number { precision, scale } = found else { return Ok(found) };
    let wanted = if shape.has(1) { shape.int(1).filter(|_| !shape.name.contains('$')) } else { Some(0) };
    Ok(match wanted {
        None => Number { precision: 38, scale },
        Some(wanted) if wanted >= scale.into() => found,
        Some(wanted) => {
            let (kept, zeros) = (wanted.max(0) as u8, wanted.clamp(-38, 0).unsigned_abs() as u8);
            Number { precision: ((precision - scale).max(zeros) + 1 + kept).min(38), scale: kept }
        }
    })
}

fn round(call: &Call, default: Rounding) -> Result<ArrayRef> {
    let (wanted, modes) = (call.int_or(1, 0)?, call.text_or(2, "")?);
    let rounding = call.prepare(&[2], |row| if call.has(2) { Rounding::named(modes.at(row)) } else { Ok(default) })?;
    let result_scale = match call.result {
        Number { scale, .. } => scale,
        Int => 0,
        _ => {
            let values = call.float(0)?;
            return call.floats(|row| Ok(rounding.at(row).float(values.at(row), wanted.at(row))));
        }
    };
    let (values, scale) = call.exact(0)?;
    let factors = call.prepare(&[1], |row| {
        let wanted = wanted.at(row).clamp(-100, scale.into());
        let gap_to = |scale: u8| (i64::from(scale) - wanted).max(0) as u8;
        Ok((gap_to(scale), power_of_ten(gap_to(scale)), power_of_ten(gap_to(result_scale))))
    })?;
    call.exacts(|row| {
        let (dropped, unit, zeros) = *factors.at(row);
        // Such a unit does not fit in 128 bits, and every value is less than half of it.
        let digits = if dropped > 38 { values.at(row).signum() } else { values.at(row) };
        Ok(rounding.at(row).divide(digits, unit).and_then(|units| units.checked_mul(zeros)))
    })
}

fn either(call: &Call, exact: fn(i128) -> i128, float: fn(f64) -> f64) -> Result<ArrayRef> {
    if call.result == Float {
        return real(call, float, |_| false);
    }
    let (values, _) = call.exact(0)?;
    call.exacts(|row| Ok(Some(exact(values.at(row)))))
}

fn sign_type(shape: &Shape) -> Result<ColumnType> {
    Ok(if numeric(shape.type_of(0))? == Float { Float } else { Int })
}

fn sign(call: &Call) -> Result<ArrayRef> {
    either(call, i128::signum, |number| if number == 0.0 { 0.0 } else { number.signum() })
}

fn quotient_type(shape: &Shape) -> Result<ColumnType> {
    let digits =
        |index: usize| Ok::<_, Error>(precision_and_scale(&numeric(shape.types[index].unwrap_or(Int))?.to_arrow()));
    Ok(digits(0)?.zip(digits(1)?).map_or(Float, |(dividend, divisor)| {
        let (precision, scale) = Operation::Divide.precision_and_scale(dividend, divisor);
        Number { precision: precision.min(38), scale }
    }))
}

fn divide_or_zero(call: &Call) -> Result<ArrayRef> {
    let operand = |index| match call.type_of(index) {
        _ if call.result == Float => call.argument(index, Float),
        Int => call.argument(index, Number { precision: 19, scale: 0 }),
        number => call.argument(index, number),
    };
    let (divisors, approximately) = (operand(1)?, call.float(1)?);
    let zeros = BooleanArray::from_iter((0..divisors.len()).map(|row| approximately.at(row) == 0.0));
    let division = Arithmetic { operation: Operation::Divide, result: call.result };
    let quotients = call.spread(division.apply(&operand(0)?, &nullif(&divisors, &zeros)?)?)?;
    if call.result == Float {
        let values = Numbers::of::<Float64Type>(&quotients);
        return call.floats(|row| Ok(if quotients.is_valid(row) { values.at(row) } else { 0.0 }));
    }
    let values = Numbers::of::<Decimal128Type>(&quotients);
    call.exacts(|row| Ok(Some(if quotients.is_valid(row) { values.at(row) } else { 0 })))
}

fn real(call: &Call, compute: fn(f64) -> f64, undefined: fn(f64) -> bool) -> Result<ArrayRef> {
    let values = call.float(0)?;
    call.floats(|row| match values.at(row) {
        value if undefined(value) => {
            Err(Error::invalid(format!("there is no result for {value}; pass a positive number")))
        }
        value => Ok(compute(value)),
    })
}

fn power(call: &Call) -> Result<ArrayRef> {
    let (base, exponent) = (call.float(0)?, call.float(1)?);
    call.floats(|row| Ok(base.at(row).powf(exponent.at(row))))
}

/// A median may lie between two values, so it has three more digits after the point.
fn halvable_type(shape: &Shape) -> Result<ColumnType> {
    Ok(match numeric(shape.type_of(0))? {
        Int => Number { precision: 22, scale: 3 },
        Number { precision, scale } => Number { precision: (precision + 3).min(38), scale: (scale + 3).min(37) },
        other => other,
    })
}
