//! The order of semi-structured values, as keys that compare byte by byte.
//!
//! Booleans come first, then numbers, strings, bytes, dates, times, timestamps, instants, arrays, objects and null.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, BinaryBuilder};
use arrow::datatypes::Float64Type;
use chrono::{DateTime, Datelike, NaiveTime, Utc};

use crate::error::Result;
use crate::sql::functions::call::Call;
use crate::sql::functions::scalar::{Function, Returns, function};
use crate::types::ColumnType;
use crate::types::variant::{Datum, Duplicates, Variants};

const KEY: Returns = Returns::Always(ColumnType::BINARY);
const END: u8 = 0;

pub(super) const FUNCTIONS: &[Function] = &[
    function("ORDER$KEY(value)", KEY, |call| call.spread(sort_keys(&call.argument(0, ColumnType::Variant)?)?)),
    function("NUMBER$KEY(value)", KEY, number_keys),
];

/// Values that are not semi-structured are their own keys.
pub(in crate::sql::functions) fn sort_keys(array: &ArrayRef) -> Result<ArrayRef> {
    let Some(values) = Variants::of(array) else { return Ok(Arc::clone(array)) };
    let (mut keys, mut key) = (BinaryBuilder::new(), Vec::new());
    for value in values.iter() {
        key.clear();
        keys.append_option(value.map(Datum::read).transpose()?.map(|datum| {
            write(&datum, &mut key);
            &key
        }));
    }
    Ok(Arc::new(keys.finish()))
}

/// The key of the number that each value would be cast to, if no type limited its digits.
fn number_keys(call: &Call) -> Result<ArrayRef> {
    let (values, floats) = (call.variants(0)?, call.spread(call.argument(0, ColumnType::Float)?)?);
    let floats = floats.as_primitive::<Float64Type>();
    let keys: BinaryArray = call.optional(|row| {
        let datum = values.datum(row)?;
        let spelled = match &datum {
            Datum::Text(text) => Datum::parse(text.as_bytes(), Duplicates::Refuse).ok(),
            _ => None,
        };
        Ok(floats.is_valid(row).then(|| match spelled.as_ref().unwrap_or(&datum) {
            exact @ Datum::Number { .. } => sort_key(exact),
            _ => sort_key(&Datum::Float(floats.value(row))),
        }))
    })?;
    Ok(Arc::new(keys))
}

pub(super) fn sort_key(datum: &Datum<'_>) -> Vec<u8> {
    let mut key = Vec::with_capacity(24);
    write(datum, &mut key);
    key
}

/// No key begins with another, so those of an array's elements can simply follow each other.
fn write(datum: &Datum<'_>, key: &mut Vec<u8>) {
    let nanos =
        |time: DateTime<Utc>| i128::from(time.timestamp()) * 1_000_000_000 + i128::from(time.timestamp_subsec_nanos());
    match datum {
        Datum::Boolean(value) => key.extend([1, u8::from(*value)]),
        Datum::Float(f64::NEG_INFINITY) => key.push(2),
        Datum::Number { digits, scale } => write_number(3, *digits, -i16::from(*scale), key),
        Datum::Float(value) if value.is_finite() => {
            let (digits, exponent) = shortest_decimal(*value).unwrap_or_default();
            write_number(3, digits, exponent, key);
        }
        Datum::Float(value) => key.extend([4, u8::from(value.is_nan())]),
        Datum::Text(text) => write_bytes(5, text.as_bytes(), key),
        Datum::Binary(bytes) => write_bytes(6, bytes, key),
        Datum::Date(date) => write_number(7, date.num_days_from_ce().into(), 0, key),
        Datum::Time(time) => {
            write_number(8, (*time - NaiveTime::MIN).num_nanoseconds().unwrap_or_default().into(), 0, key);
        }
        Datum::Timestamp(time) => write_number(9, nanos(time.and_utc()), 0, key),
        Datum::Instant(time) => write_number(10, nanos(*time), 0, key),
        Datum::Array(items) => {
            key.push(11);
            items.iter().for_each(|item| write(item, key));
            key.push(END);
        }
        Datum::Object(pairs) => {
            key.push(12);
            for (name, value) in pairs {
                write_bytes(1, name.as_bytes(), key);
                write(value, key);
            }
            key.push(END);
        }
        Datum::Null => key.push(13),
        Datum::Undefined => key.push(14),
    }
}

/// A float counts as the digits that it prints as, so that `1.1e0` equals `1.1`.
fn shortest_decimal(value: f64) -> Option<(i128, i16)> {
    let text = format!("{value:e}");
    let (mantissa, exponent) = text.split_once('e')?;
    let fraction = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i16);
    Some((mantissa.replace('.', "").parse().ok()?, exponent.parse::<i16>().ok()? - fraction))
}

/// `digits` times ten to the power of `exponent`: its sign, the place of its first digit, and its digits.
fn write_number(rank: u8, digits: i128, exponent: i16, key: &mut Vec<u8>) {
    key.extend([rank, (digits.signum() + 1) as u8]);
    let Some(first) = digits.unsigned_abs().checked_ilog10() else { return };
    let place = (exponent + first as i16).cast_unsigned() ^ 0x8000;
    let aligned = digits.unsigned_abs() * 10u128.pow(37u32.saturating_sub(first));
    let reverse = if digits < 0 { u8::MAX } else { 0 };
    key.extend(place.to_be_bytes().into_iter().chain(aligned.to_be_bytes()).map(|byte| byte ^ reverse));
}

fn write_bytes(rank: u8, bytes: &[u8], key: &mut Vec<u8>) {
    key.push(rank);
    for &byte in bytes {
        key.push(byte);
        if byte == END {
            key.push(u8::MAX);
        }
    }
    key.extend([END, END]);
}
