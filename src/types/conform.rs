//! Turns the caller's Arrow data into exactly what a column stores, or says why it cannot be.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, Int64Array, StructArray, make_array, new_null_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type, TimeUnit};
use arrow::util::display::array_value_to_string;

use super::key::normalize_float;
use super::{Column, ColumnType};
use crate::error::{Error, Result};

pub(super) const STRICT: CastOptions<'static> =
    CastOptions { safe: false, format_options: arrow::util::display::FormatOptions::new() };

/// Converts between types of one family. Decimals round to the column's scale, and times are cut to its precision.
pub(crate) fn conform(array: &ArrayRef, column: &Column) -> Result<ArrayRef> {
    if column.not_null && array.logical_null_count() > 0 {
        return Err(Error::violation(format!("column {column} is NOT NULL and cannot take NULL; give it a value")));
    }
    to_type(array, column.column_type).map_err(|cause| {
        Error::bad_value(format!(
            "column {column} is {}: {cause}; change the value, or widen the column",
            column.column_type
        ))
    })
}

fn to_type(array: &ArrayRef, wanted: ColumnType) -> Result<ArrayRef> {
    use ColumnType as Type;
    let data_type = wanted.to_arrow();
    if array.data_type().is_null() {
        return Ok(new_null_array(&data_type, array.len()));
    }
    if wanted.is_semi_structured() {
        return super::variant::to_variants(array, wanted);
    }
    let same_family = ColumnType::from_arrow(array.data_type()).is_some_and(|given| match (given, wanted) {
        (Type::Int | Type::Number { .. }, Type::Number { .. } | Type::Float)
        | (Type::Number { scale: 0, .. }, Type::Int) => true,
        _ => std::mem::discriminant(&given) == std::mem::discriminant(&wanted),
    });
    if !same_family {
        return Err(Error::invalid(format!("it cannot take values of type {}", array.data_type())));
    }
    if let Type::TimestampTz { precision } = wanted {
        return cut_zoned(array.as_struct(), precision);
    }
    if let Some(precision) = wanted.fraction_digits() {
        return cut_fraction(array, data_type, precision);
    }
    let array =
        if *array.data_type() == data_type { array.clone() } else { cast_with_options(array, &data_type, &STRICT)? };
    let misfit = match wanted {
        Type::Float => {
            return Ok(Arc::new(array.as_primitive::<Float64Type>().unary::<_, Float64Type>(normalize_float)));
        }
        Type::Number { precision, .. } => {
            let (values, limit) = (array.as_primitive::<Decimal128Type>().values(), 10u128.pow(precision.into()));
            // The bits of all magnitudes together usually prove that each fits.
            let ceiling = values.iter().fold(0, |all, value| all | (value ^ value >> 127)) as u128 + 1;
            (ceiling >= limit).then(|| first_valid(&array, |row| values[row].unsigned_abs() >= limit)).flatten()
        }
        Type::Varchar { length } => {
            let (strings, length) = (array.as_string::<i32>(), length as usize);
            let too_long = |text: &str| {
                text.len() > length && (text.len() > Type::MAX_VALUE_BYTES as usize || text.chars().count() > length)
            };
            (strings.values().len() > length).then(|| first_valid(&array, |row| too_long(strings.value(row)))).flatten()
        }
        Type::Binary { length } => {
            first_valid(&array, |row| array.as_binary::<i32>().value(row).len() > length as usize)
        }
        _ => None,
    };
    let Some(row) = misfit else { return Ok(array) };
    let array = array.slice(row, 1);
    // Arrow would print a decimal cut to the precision that it exceeds.
    let shown: ArrayRef = match data_type {
        DataType::Decimal128(_, scale) => {
            Arc::new(array.as_primitive::<Decimal128Type>().clone().with_data_type(DataType::Decimal128(38, scale)))
        }
        // Only the start is shown, and spelling out the rest would take seconds.
        DataType::Binary => {
            Arc::new(BinaryArray::from_iter_values(array.as_binary::<i32>().value(0).chunks(30).take(1)))
        }
        _ => array,
    };
    let text: String = array_value_to_string(&shown, 0)?.chars().take(60).collect();
    let problem = if matches!(wanted, Type::Number { .. }) { "out of range" } else { "too long" };
    Err(Error::invalid(format!("'{text}' is {problem}")))
}

fn first_valid(array: &dyn Array, holds: impl Fn(usize) -> bool) -> Option<usize> {
    (0..array.len()).find(|&row| holds(row) && array.is_valid(row))
}

/// Cuts towards the past, unlike Arrow's cast, which would move times before 1970 forward.
fn cut_fraction(array: &ArrayRef, data_type: DataType, precision: u8) -> Result<ArrayRef> {
    let digits = |data_type: &DataType| match data_type {
        DataType::Timestamp(unit, _) | DataType::Time32(unit) | DataType::Time64(unit) => match unit {
            TimeUnit::Second => 0,
            TimeUnit::Millisecond => 3,
            TimeUnit::Microsecond => 6,
            TimeUnit::Nanosecond => 9,
        },
        _ => 0u32,
    };
    if let DataType::Dictionary(_, values) = array.data_type() {
        return cut_fraction(&cast_with_options(array, values, &STRICT)?, data_type, precision);
    }
    let (given, stored) = (digits(array.data_type()), digits(&data_type));
    let kept = given.min(precision.into());
    if *array.data_type() == data_type && kept == given {
        return Ok(array.clone());
    }
    let (divisor, factor) = (10i64.pow(given - kept), 10i64.pow(stored - kept));
    let ticks: Int64Array =
        cast_with_options(array, &DataType::Int64, &STRICT)?.as_primitive::<Int64Type>().try_unary(|ticks| {
            ticks.div_euclid(divisor).checked_mul(factor).ok_or_else(|| Error::invalid("a time is out of range"))
        })?;
    Ok(make_array(ticks.into_data().into_builder().data_type(data_type).build()?))
}

fn cut_zoned(array: &StructArray, precision: u8) -> Result<ArrayRef> {
    let DataType::Struct(fields) = (ColumnType::TimestampTz { precision }).to_arrow() else {
        return Err(Error::internal("a zoned time is no struct"));
    };
    let instant = cut_fraction(array.column(0), fields[0].data_type().clone(), precision)?;
    Ok(Arc::new(StructArray::try_new(fields, vec![instant, array.column(1).clone()], array.nulls().cloned())?))
}
