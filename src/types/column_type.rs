//! The types a column can have, and the one Arrow type that carries each.

use std::fmt;

use arrow::datatypes::{DataType, Field, Fields, TimeUnit};
use serde::{Deserialize, Serialize};

use super::variant;
use crate::error::{Error, Result};

/// The zone on stored instants. An offset, unlike a name, needs no time zone database.
pub(crate) const UTC: &str = "+00:00";

/// The type of a column. `precision` on times counts the digits kept after the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the variants' fields are described with the variants")]
pub enum ColumnType {
    /// Arrow `Boolean`.
    Boolean,
    /// Arrow `Int64`.
    Int,
    /// An exact decimal of up to 38 digits: Arrow `Decimal128`.
    Number { precision: u8, scale: u8 },
    /// Arrow `Float64`. NaN equals itself and is above every number; `-0.0` is `0.0`.
    Float,
    /// At most `length` characters: Arrow `Utf8`.
    Varchar { length: u32 },
    /// At most `length` bytes: Arrow `Binary`.
    Binary { length: u32 },
    /// Arrow `Date32`.
    Date,
    /// Arrow `Time64` in nanoseconds.
    Time { precision: u8 },
    /// A wall-clock time: Arrow `Timestamp` without a zone, in nanoseconds if `precision` is above 6, else microseconds.
    Timestamp { precision: u8 },
    /// An instant: Arrow `Timestamp` in UTC.
    TimestampLtz { precision: u8 },
    /// An instant with its own offset: an Arrow struct of `instant` and `offset_minutes`.
    TimestampTz { precision: u8 },
    /// Any value, with its type, in Parquet's variant encoding: an Arrow struct of binary `metadata` and `value`.
    /// It also takes Arrow's scalars, lists, structs and maps.
    Variant,
    /// A `Variant` that maps strings to values.
    Object,
    /// A `Variant` that is a list of values.
    Array,
}

impl ColumnType {
    /// `VARCHAR` with no length given.
    pub const VARCHAR: Self = Self::Varchar { length: 16 << 20 };
    /// `BINARY` with no length given.
    pub const BINARY: Self = Self::Binary { length: 8 << 20 };
    pub(crate) const MAX_VALUE_BYTES: u32 = crate::limits::MAX_VALUE_BYTES;

    /// The Arrow type in which scans return this column.
    pub fn to_arrow(self) -> DataType {
        let unit = |precision| if precision > 6 { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Int => DataType::Int64,
            Self::Number { precision, scale } => DataType::Decimal128(precision, scale as i8),
            Self::Float => DataType::Float64,
            Self::Varchar { .. } => DataType::Utf8,
            Self::Binary { .. } => DataType::Binary,
            Self::Date => DataType::Date32,
            Self::Time { .. } => DataType::Time64(TimeUnit::Nanosecond),
            Self::Timestamp { precision } => DataType::Timestamp(unit(precision), None),
            Self::TimestampLtz { precision } => DataType::Timestamp(unit(precision), Some(UTC.into())),
            Self::TimestampTz { precision } => DataType::Struct(Fields::from(vec![
                Field::new("instant", Self::TimestampLtz { precision }.to_arrow(), true),
                Field::new("offset_minutes", DataType::Int32, true),
            ])),
            Self::Variant | Self::Object | Self::Array => DataType::Struct(variant::fields(self)),
        }
    }

    /// The column type that holds every value of an Arrow type, if there is one.
    pub(crate) fn from_arrow(data_type: &DataType) -> Option<Self> {
        use DataType::*;
        Some(match data_type {
            Boolean => Self::Boolean,
            Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 => Self::Int,
            UInt64 => Self::Number { precision: 20, scale: 0 },
            Float16 | Float32 | Float64 => Self::Float,
            Decimal32(precision, scale)
            | Decimal64(precision, scale)
            | Decimal128(precision, scale)
            | Decimal256(precision, scale) => {
                let whole_zeros = scale.min(&0).unsigned_abs();
                let number = Self::Number {
                    precision: precision.saturating_add(whole_zeros),
                    scale: scale.max(&0).unsigned_abs(),
                };
                number.validate().ok()?
            }
            Null | Utf8 | LargeUtf8 | Utf8View => Self::VARCHAR,
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Self::BINARY,
            Date32 | Date64 => Self::Date,
            Time32(_) | Time64(_) => Self::Time { precision: 9 },
            Timestamp(unit, zone) => {
                let precision = if *unit == TimeUnit::Nanosecond { 9 } else { 6 };
                if zone.is_some() { Self::TimestampLtz { precision } } else { Self::Timestamp { precision } }
            }
            Dictionary(_, values) => Self::from_arrow(values)?,
            Struct(fields) if variant::is_encoded(fields) => variant::kind_of(data_type).unwrap_or(Self::Variant),
            Struct(_) => [6, 9]
                .map(|precision| Self::TimestampTz { precision })
                .into_iter()
                .find(|zoned| zoned.to_arrow() == *data_type)
                .unwrap_or(Self::Object),
            Map(..) => Self::Object,
            List(_) | LargeList(_) | ListView(_) | LargeListView(_) | FixedSizeList(..) => Self::Array,
            Union(..) => Self::Variant,
            _ => return None,
        })
    }

    pub(crate) fn is_semi_structured(self) -> bool {
        matches!(self, Self::Variant | Self::Object | Self::Array)
    }

    /// Refuses parameters that no column can have.
    pub(crate) fn validate(self) -> Result<Self> {
        let rule = match self {
            Self::Number { precision, .. } if !(1..=38).contains(&precision) => "the precision must be from 1 to 38",
            Self::Number { precision, scale } if scale > precision.min(37) => {
                "the scale can be at most 37, and at most the precision"
            }
            Self::Varchar { length } | Self::Binary { length } if !(1..=Self::MAX_VALUE_BYTES).contains(&length) => {
                "the length must be from 1 to 134217728"
            }
            _ if self.fraction_digits() > Some(9) => "the precision must be from 0 to 9",
            _ => return Ok(self),
        };
        Err(Error::invalid(format!("{self} is not a valid type: {rule}")))
    }

    /// The digits kept after the second, for the types that have seconds.
    pub(crate) fn fraction_digits(self) -> Option<u8> {
        match self {
            Self::Time { precision }
            | Self::Timestamp { precision }
            | Self::TimestampLtz { precision }
            | Self::TimestampTz { precision } => Some(precision),
            _ => None,
        }
    }

    /// Whether every value of `narrower` is the same value of this type, so that no partition need be rewritten.
    pub(crate) fn widens(self, narrower: Self) -> bool {
        match (narrower, self) {
            (Self::Number { precision: old, scale: old_scale }, Self::Number { precision, scale }) => {
                precision >= old && scale == old_scale
            }
            (Self::Int, Self::Number { precision, scale }) => precision >= 19 && scale == 0,
            (Self::Number { precision, scale }, Self::Int) => precision <= 18 && scale == 0,
            (Self::Varchar { length: old }, Self::Varchar { length })
            | (Self::Binary { length: old }, Self::Binary { length }) => length >= old,
            _ => self.to_arrow() == narrower.to_arrow() && self.fraction_digits() >= narrower.fraction_digits(),
        }
    }
}

impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean => write!(f, "BOOLEAN"),
            Self::Int => write!(f, "INT"),
            Self::Number { precision, scale } => write!(f, "NUMBER({precision},{scale})"),
            Self::Float => write!(f, "FLOAT"),
            Self::Varchar { length } => write!(f, "VARCHAR({length})"),
            Self::Binary { length } => write!(f, "BINARY({length})"),
            Self::Date => write!(f, "DATE"),
            Self::Time { precision } => write!(f, "TIME({precision})"),
            Self::Timestamp { precision } => write!(f, "TIMESTAMP_NTZ({precision})"),
            Self::TimestampLtz { precision } => write!(f, "TIMESTAMP_LTZ({precision})"),
            Self::TimestampTz { precision } => write!(f, "TIMESTAMP_TZ({precision})"),
            Self::Variant => write!(f, "VARIANT"),
            Self::Object => write!(f, "OBJECT"),
            Self::Array => write!(f, "ARRAY"),
        }
    }
}
