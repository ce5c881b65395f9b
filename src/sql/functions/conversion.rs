//! The `TO_` and `TRY_TO_` functions: casts, with an optional format.

use arrow::array::{ArrayRef, AsArray};

use super::call::{Call, Prepared, quoted};
use super::moment::{Moments, out_of_range};
use super::number_format::NumberFormat;
use super::scalar::{BOOLEAN, DATE, FLOAT, Function, Returns, TEXT, TIME, function};
use super::shape::Shape;
use super::time_format::TimeFormat;
use crate::error::{Error, Result};
use crate::sql::convert::{Moment, convert, divide_rounding, power_of_ten};
use crate::types::ColumnType;

const NUMBER: Returns = Returns::Depending(number_type);
const TIMESTAMP: Returns = Returns::Depending(timestamp_type);

pub(super) const FUNCTIONS: &[Function] = &[
    function("TO_CHAR|TO_VARCHAR(value [, format])", TEXT, to_text),
    function("TO_BOOLEAN|TRY_TO_BOOLEAN(value)", BOOLEAN, cast),
    function("TO_BINARY|TRY_TO_BINARY(hex)", Returns::Always(ColumnType::BINARY), cast),
    function("TO_DOUBLE|TRY_TO_DOUBLE(value [, format])", FLOAT, to_number),
    function("TO_NUMBER|TO_DECIMAL|TO_NUMERIC(value [, format, precision, scale])", NUMBER, to_number).rising_with(0),
    function("TRY_TO_NUMBER|TRY_TO_DECIMAL|TRY_TO_NUMERIC(value [, format, precision, scale])", NUMBER, to_number),
    function("TO_DATE|DATE(value [, format])", DATE, to_moment).rising_with(0),
    function("TRY_TO_DATE(value [, format])", DATE, to_moment),
    function("TO_TIME|TIME|TRY_TO_TIME(value [, format])", TIME, to_moment),
    function("TO_TIMESTAMP|TO_TIMESTAMP_NTZ(value [, format_or_scale])", TIMESTAMP, to_moment).rising_with(0),
    function("TRY_TO_TIMESTAMP|TRY_TO_TIMESTAMP_NTZ(value [, format])", TIMESTAMP, to_moment),
    function("TO_TIMESTAMP_LTZ|TRY_TO_TIMESTAMP_LTZ(value [, format_or_scale])", TIMESTAMP, to_moment),
    function("TO_TIMESTAMP_TZ|TRY_TO_TIMESTAMP_TZ(value [, format_or_scale])", TIMESTAMP, to_moment),
];

fn cast(call: &Call) -> Result<ArrayRef> {
    convert(&call.skipping_nulls(call.raw(0)?.clone())?, call.result, call.zone, call.on_error())
}

/// Whether a format was given, other than a constant `'AUTO'`.
fn has_format(call: &Call) -> Result<bool> {
    if !call.has(1) || !call.is_text(1) {
        return Ok(false);
    }
    let formats = call.text(1)?;
    Ok(!call.valid_rows().all(|row| formats.at(row).eq_ignore_ascii_case("auto")))
}

fn formats<T>(call: &Call, parse: fn(&str) -> Result<T>) -> Result<Prepared<T>> {
    let formats = call.text(1)?;
    call.prepare(&[1], |row| parse(formats.at(row)))
}

fn mismatch(text: &str, format: &str) -> Error {
    let (text, format) = (quoted(text), quoted(format));
    Error::invalid(format!("{text} does not match the format {format}; correct one, or use the TRY_ form to get NULL"))
}

fn takes_no_format(found: ColumnType) -> Error {
    Error::invalid(format!("this format does not apply to a value of type {found}; leave it out"))
}

fn to_text(call: &Call) -> Result<ArrayRef> {
    if call.has(1) && !call.is_text(1) {
        return Err(Error::invalid(format!("the format is of type {}; write it in quotes", call.type_of(1))));
    }
    if !has_format(call)? {
        return cast(call);
    }
    match call.type_of(0) {
        ColumnType::Int | ColumnType::Number { .. } => {
            let ((values, scale), formats) = (call.exact(0)?, formats(call, NumberFormat::new)?);
            call.texts(|row, output| {
                let (value, format) = (values.at(row), formats.at(row));
                let rounded = divide_rounding(value, power_of_ten(scale.saturating_sub(format.scale() as u8)));
                let zeros = "0".repeat(format.scale().saturating_sub(scale.into()));
                output.push(&format.write(value < 0, &format!("{}{zeros}", rounded.unwrap_or(value).unsigned_abs())))
            })
        }
        ColumnType::Float => {
            let (values, formats, plain) = (call.float(0)?, formats(call, NumberFormat::new)?, call.text(0)?);
            call.texts(|row, output| {
                let (value, format) = (values.at(row), formats.at(row));
                let digits = (value.abs() * 10f64.powi(format.scale() as i32)).round();
                if !digits.is_finite() {
                    return output.push(plain.at(row));
                }
                output.push(&format.write(value < 0.0, &digits.to_string()))
            })
        }
        ColumnType::Binary { .. } => {
            let (bytes, encoding) = (call.spread(call.argument(0, ColumnType::BINARY)?)?, call.text(1)?);
            let hex = call.spread(call.argument(0, ColumnType::VARCHAR)?)?;
            call.texts(|row, output| match encoding.at(row).to_uppercase().as_str() {
                "HEX" => output.push(hex.as_string::<i32>().value(row)),
                "UTF-8" | "UTF8" => output.push(
                    str::from_utf8(bytes.as_binary::<i32>().value(row))
                        .map_err(|_| Error::invalid("the bytes are not UTF-8; use the format 'HEX'"))?,
                ),
                other => Err(Error::unsupported(format!("{} is not supported; use 'HEX' or 'UTF-8'", quoted(other)))),
            })
        }
        found @ (ColumnType::Varchar { .. } | ColumnType::Boolean) => Err(takes_no_format(found)),
        _ => {
            let (times, formats) = (Moments::of(call, 0)?, formats(call, |format| Ok(TimeFormat::new(format)))?);
            let mut text = String::new();
            call.texts(|row, output| {
                text.clear();
                formats.at(row).write(times.at(row), &mut text).map_err(|_| out_of_range())?;
                output.push(&text)
            })
        }
    }
}

fn number_type(shape: &Shape) -> Result<ColumnType> {
    let first = if matches!(shape.type_of(1), ColumnType::Varchar { .. }) { 2 } else { 1 };
    let digits = |index, default| {
        shape.small_int_or(index, default).filter(|_| !shape.has(first + 2)).ok_or_else(|| {
            Error::invalid("the precision and scale must come last, as literals from 0 to 38, as in (value, 10, 2)")
        })
    };
    ColumnType::Number { precision: digits(first, 38)?, scale: digits(first + 1, 0)? }.validate()
}

fn to_number(call: &Call) -> Result<ArrayRef> {
    if !has_format(call)? {
        return cast(call);
    }
    if !call.is_text(0) {
        return Err(takes_no_format(call.type_of(0)));
    }
    let (text, spelt, formats) = (call.text(0)?, call.text(1)?, formats(call, NumberFormat::new)?);
    let plain = call.texts(|row, output| {
        output.push(&formats.at(row).read(text.at(row)).ok_or_else(|| mismatch(text.at(row), spelt.at(row)))?)
    })?;
    convert(&plain, call.result, call.zone, call.on_error())
}

fn timestamp_type(shape: &Shape) -> Result<ColumnType> {
    let precision = match shape.type_of(0) {
        ColumnType::Time { .. } => 6,
        found => found.fraction_digits().unwrap_or(6),
    };
    Ok(match shape.name.rsplit('_').next() {
        Some("ltz") => ColumnType::TimestampLtz { precision },
        Some("tz") => ColumnType::TimestampTz { precision },
        _ => ColumnType::Timestamp { precision },
    })
}

fn to_moment(call: &Call) -> Result<ArrayRef> {
    if call.has(1) && !call.is_text(1) {
        return from_epoch(call);
    }
    if !has_format(call)? {
        return cast(call);
    }
    if !call.is_text(0) {
        return Err(takes_no_format(call.type_of(0)));
    }
    let (text, spelt) = (call.text(0)?, call.text(1)?);
    let formats = formats(call, |format| Ok(TimeFormat::new(format)))?;
    call.moments(&|row| formats.at(row).read(text.at(row)).ok_or_else(|| mismatch(text.at(row), spelt.at(row))))
}

/// A count since 1970 in a unit that has `scale` digits to the second.
fn from_epoch(call: &Call) -> Result<ArrayRef> {
    if !call.name.contains("timestamp") || !matches!(call.type_of(0), ColumnType::Int | ColumnType::Number { .. }) {
        return Err(Error::invalid("a scale applies only to a number turned into a timestamp; give a format as text"));
    }
    let ((counts, own_scale), scales) = (call.exact(0)?, call.int(1)?);
    call.moments(&|row| {
        let scale = match scales.at(row) {
            scale @ 0..=9 => own_scale + scale as u8,
            other => return Err(Error::invalid(format!("the scale {other} is not valid; use 0 to 9"))),
        };
        let factor = power_of_ten(scale.abs_diff(9));
        let nanos =
            if scale > 9 { Some(counts.at(row).div_euclid(factor)) } else { counts.at(row).checked_mul(factor) };
        let utc = Moment::from_count(0, 1).plus_nanos(nanos.ok_or_else(out_of_range)?)?;
        Ok(if matches!(call.result, ColumnType::Timestamp { .. }) { utc } else { utc.utc_in(call.zone) })
    })
}
