//! Single values, and where they fall among the values that a column can hold.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::kernels::cast_utils::Parser;
use arrow::datatypes::{DataType, Date32Type, Time64NanosecondType, TimeUnit};
use chrono::{NaiveDate, NaiveDateTime, Utc};

use super::{Column, ColumnType, Key, KeyRef, Keys, float_key};
use crate::error::{Error, Result};

const NANOS_PER_DAY: i128 = 86_400_000_000_000;

/// A constant in a [`Predicate`](crate::Predicate), an assignment or a default.
///
/// Rust's numbers, strings and options convert with `into`. Text such as `"2026-01-31"` or `"0.05"` also
/// stands for a date, a time or an exact number where the column is one.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// SQL's NULL.
    Null,
    /// True or false.
    Boolean(bool),
    /// An exact number.
    Number {
        /// The number times ten to the power of `scale`.
        digits: i128,
        /// How many of the digits follow the point.
        scale: u8,
    },
    /// A floating-point number.
    Float(f64),
    /// A string.
    Text(String),
    /// A byte string.
    Binary(Vec<u8>),
    /// Days since 1970.
    Date(i32),
    /// Nanoseconds since midnight.
    Time(i64),
    /// Nanoseconds since 1970.
    Timestamp(i128),
}

/// The nearest keys at or below a value and at or above it. They are equal if the column can hold the value.
pub(crate) struct Neighbours {
    pub floor: Key,
    pub ceiling: Key,
}

impl Value {
    /// One element of an array whose type is that of some [`ColumnType`].
    pub(crate) fn from_array(array: &dyn Array, index: usize) -> Option<Self> {
        if array.data_type().is_null() || array.is_null(index) {
            return Some(Self::Null);
        }
        Some(match (array.data_type(), Keys::of(array)?.get(index)) {
            (DataType::Utf8, _) => Self::Text(array.as_string::<i32>().value(index).to_owned()),
            (_, KeyRef::Bytes(bytes)) => Self::Binary(bytes.to_vec()),
            (DataType::Float64, _) => Self::Float(array.as_primitive::<arrow::datatypes::Float64Type>().value(index)),
            (DataType::Boolean, KeyRef::Int(value)) => Self::Boolean(value != 0),
            (DataType::Int64, KeyRef::Int(digits)) => Self::Number { digits, scale: 0 },
            (DataType::Decimal128(_, scale), KeyRef::Int(digits)) => {
                Self::Number { digits, scale: (*scale).try_into().ok()? }
            }
            (DataType::Date32, KeyRef::Int(days)) => Self::Date(days as i32),
            (DataType::Time64(TimeUnit::Nanosecond), KeyRef::Int(nanos)) => Self::Time(nanos as i64),
            (DataType::Timestamp(TimeUnit::Microsecond, _), KeyRef::Int(micros)) => Self::Timestamp(micros * 1000),
            (DataType::Timestamp(TimeUnit::Nanosecond, _), KeyRef::Int(nanos)) => Self::Timestamp(nanos),
            _ => return None,
        })
    }

    /// Places the value in the column's order, without rounding it. `None` for NULL.
    pub(crate) fn neighbours(&self, column: &Column) -> Result<Option<Neighbours>> {
        if *self == Self::Null {
            return Ok(None);
        }
        let mismatch = || {
            Error::invalid(format!(
                "column {column} is {} and cannot take {self:?}; give a value of that type",
                column.column_type
            ))
        };
        self.locate(column.column_type).map(Some).ok_or_else(mismatch)
    }

    fn locate(&self, column_type: ColumnType) -> Option<Neighbours> {
        use ColumnType as Type;
        let exactly = |key: Key| Neighbours { floor: key.clone(), ceiling: key };
        Some(match (self, column_type) {
            (Self::Boolean(value), Type::Boolean) => exactly(Key::Int((*value).into())),
            (Self::Text(text), Type::Varchar { .. }) => exactly(Key::Bytes(text.clone().into_bytes())),
            (Self::Binary(bytes), Type::Binary { .. }) => exactly(Key::Bytes(bytes.clone())),
            (Self::Float(value), Type::Float) => exactly(Key::Int(float_key(*value).into())),
            (Self::Number { digits, scale }, Type::Float) => {
                Self::Float(format!("{digits}e-{scale}").parse().ok()?).locate(column_type)?
            }
            (Self::Number { digits, scale }, Type::Int) => rescale(*digits, *scale, 0),
            (Self::Number { digits, scale }, Type::Number { scale: wanted, .. }) => rescale(*digits, *scale, wanted),
            // A float is read as it prints, so that 0.05 finds the decimal 0.05.
            (Self::Float(value), Type::Int | Type::Number { .. }) => {
                parse_number(&value.to_string())?.locate(column_type)?
            }
            (Self::Date(days), Type::Date) => exactly(Key::Int((*days).into())),
            (Self::Date(days), Type::Timestamp { .. } | Type::TimestampLtz { .. }) => {
                Self::Timestamp(i128::from(*days) * NANOS_PER_DAY).locate(column_type)?
            }
            (Self::Time(nanos), Type::Time { .. }) => exactly(Key::Int((*nanos).into())),
            (Self::Timestamp(nanos), Type::Date) => divide(*nanos, NANOS_PER_DAY),
            (Self::Timestamp(nanos), Type::Timestamp { precision } | Type::TimestampLtz { precision }) => {
                divide(*nanos, if precision > 6 { 1 } else { 1000 })
            }
            (Self::Text(text), Type::Int | Type::Number { .. }) => parse_number(text)?.locate(column_type)?,
            (Self::Text(text), Type::Time { .. }) => {
                Self::Time(Time64NanosecondType::parse(text)?).locate(column_type)?
            }
            (Self::Text(text), Type::Date | Type::Timestamp { .. } | Type::TimestampLtz { .. }) => {
                let instant = arrow::compute::kernels::cast_utils::string_to_datetime(&Utc, text).ok()?;
                Self::from(instant.naive_utc()).locate(column_type)?
            }
            _ => return None,
        })
    }

    /// The key under which the column would store the value. Refused if that would change the value.
    pub(crate) fn stored_key(&self, column: &Column) -> Result<Option<Key>> {
        let Some(Neighbours { floor, ceiling }) = self.neighbours(column)? else { return Ok(None) };
        let array = floor.repeat(column.column_type, 1)?;
        let stored = Keys::of(&super::conform(&array, column)?).map(|keys| keys.get(0).to_owned());
        if stored != Some(ceiling) {
            return Err(Error::invalid(format!(
                "{self:?} does not fit column {column}, which is {}; round it, or widen the column",
                column.column_type
            )));
        }
        Ok(stored)
    }

    /// The value as the column would store it, `len` times.
    pub(crate) fn repeat(&self, column: &Column, len: usize) -> Result<ArrayRef> {
        column.repeat(self.stored_key(column)?.as_ref(), len)
    }
}

fn parse_number(text: &str) -> Option<Value> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let all_digits = fraction.bytes().all(|byte| byte.is_ascii_digit());
    Some(Value::Number {
        digits: format!("{whole}{fraction}").parse().ok().filter(|_| all_digits)?,
        scale: fraction.len().try_into().ok()?,
    })
}

/// Saturation is safe: the limits of `i128` lie beyond every 38-digit number.
fn rescale(digits: i128, from: u8, to: u8) -> Neighbours {
    let factor = 10i128.saturating_pow(from.abs_diff(to).into());
    if to >= from { divide(digits.saturating_mul(factor), 1) } else { divide(digits, factor) }
}

fn divide(value: i128, unit: i128) -> Neighbours {
    let floor = value.div_euclid(unit);
    Neighbours { floor: Key::Int(floor), ceiling: Key::Int(floor + i128::from(value.rem_euclid(unit) != 0)) }
}

macro_rules! value_from {
    ($($source:ty => |$value:ident| $conversion:expr;)*) => {
        $(impl From<$source> for Value {
            fn from($value: $source) -> Self {
                $conversion
            }
        })*
    };
}

value_from! {
    bool => |value| Self::Boolean(value);
    i32 => |value| Self::Number { digits: value.into(), scale: 0 };
    i64 => |value| Self::Number { digits: value.into(), scale: 0 };
    f64 => |value| Self::Float(value);
    &str => |value| Self::Text(value.to_owned());
    String => |value| Self::Text(value);
    Vec<u8> => |value| Self::Binary(value);
    NaiveDate => |value| Self::Date(Date32Type::from_naive_date(value));
    NaiveDateTime => |value| {
        Self::Timestamp(i128::from(value.and_utc().timestamp()) * 1_000_000_000 + i128::from(value.and_utc().timestamp_subsec_nanos()))
    };
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
