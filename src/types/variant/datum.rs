//! A semi-structured value as a tree, which is how one is built and taken apart.

use std::borrow::Cow;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use parquet::variant::Variant;

use crate::error::{Error, Result};
use crate::limits::{MAX_VARIANT_DEPTH, at_most};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Datum<'a> {
    /// JSON's null.
    Null,
    /// SQL's NULL inside an array. Parquet has no such value, so it is stored as the nil UUID.
    Undefined,
    Boolean(bool),
    /// From [`Self::number`].
    Number {
        digits: i128,
        scale: u8,
    },
    Float(f64),
    Text(Cow<'a, str>),
    Binary(Cow<'a, [u8]>),
    Date(NaiveDate),
    Time(NaiveTime),
    Timestamp(NaiveDateTime),
    Instant(DateTime<Utc>),
    Array(Vec<Datum<'a>>),
    /// From [`Self::object`].
    Object(Vec<(Cow<'a, str>, Datum<'a>)>),
}

/// What a key that an object has twice means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Duplicates {
    Refuse,
    KeepLast,
}

pub(super) fn check_depth(depth: usize) -> Result<()> {
    at_most(MAX_VARIANT_DEPTH, depth, "arrays and objects inside one another", "flatten the value")
}

impl<'a> Datum<'a> {
    /// `digits` times ten to the power of minus `scale`, without zeros at the end of its fraction.
    pub fn number(mut digits: i128, mut scale: u8) -> Self {
        while scale > 0 && digits % 10 == 0 {
            (digits, scale) = (digits / 10, scale - 1);
        }
        Self::Number { digits, scale }
    }

    /// Sorts the keys.
    pub fn object(mut pairs: Vec<(Cow<'a, str>, Self)>, duplicates: Duplicates) -> Result<Self> {
        pairs.sort_by(|a, b| a.0.cmp(&b.0));
        if let Some(twice) = pairs.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            if duplicates == Duplicates::Refuse {
                let key: String = twice[0].0.chars().take(60).collect();
                return Err(Error::invalid(format!("an object has the duplicate key {key:?}; give it once")));
            }
            pairs.reverse();
            pairs.dedup_by(|a, b| a.0 == b.0);
            pairs.reverse();
        }
        Ok(Self::Object(pairs))
    }

    pub fn read(variant: Variant<'a, 'a>) -> Result<Self> {
        Self::read_within(variant, 0)
    }

    fn read_within(variant: Variant<'a, 'a>, depth: usize) -> Result<Self> {
        let inner = |value| Self::read_within(value, depth + 1);
        Ok(match variant {
            Variant::Null => Self::Null,
            Variant::BooleanTrue => Self::Boolean(true),
            Variant::BooleanFalse => Self::Boolean(false),
            Variant::Int8(value) => Self::number(value.into(), 0),
            Variant::Int16(value) => Self::number(value.into(), 0),
            Variant::Int32(value) => Self::number(value.into(), 0),
            Variant::Int64(value) => Self::number(value.into(), 0),
            Variant::Decimal4(value) => Self::number(value.integer().into(), value.scale()),
            Variant::Decimal8(value) => Self::number(value.integer().into(), value.scale()),
            Variant::Decimal16(value) => Self::number(value.integer(), value.scale()),
            Variant::Float(value) => Self::Float(value.into()),
            Variant::Double(value) => Self::Float(value),
            Variant::String(text) => Self::Text(text.into()),
            Variant::ShortString(text) => Self::Text(<&str>::from(text).into()),
            Variant::Binary(bytes) => Self::Binary(bytes.into()),
            Variant::Uuid(uuid) if uuid.is_nil() => Self::Undefined,
            Variant::Uuid(uuid) => Self::Text(uuid.to_string().into()),
            Variant::Date(date) => Self::Date(date),
            Variant::Time(time) => Self::Time(time),
            Variant::TimestampNtzMicros(time) | Variant::TimestampNtzNanos(time) => Self::Timestamp(time),
            Variant::TimestampMicros(instant) | Variant::TimestampNanos(instant) => Self::Instant(instant),
            Variant::List(list) => {
                check_depth(depth + 1)?;
                Self::Array(list.iter().map(inner).collect::<Result<_>>()?)
            }
            Variant::Object(object) => {
                check_depth(depth + 1)?;
                let pairs = object.iter().map(|(key, value)| Ok((key.into(), inner(value)?)));
                Self::object(pairs.collect::<Result<_>>()?, Duplicates::Refuse)?
            }
        })
    }

    pub fn into_owned(self) -> Datum<'static> {
        match self {
            Self::Null => Datum::Null,
            Self::Undefined => Datum::Undefined,
            Self::Boolean(value) => Datum::Boolean(value),
            Self::Number { digits, scale } => Datum::Number { digits, scale },
            Self::Float(value) => Datum::Float(value),
            Self::Text(text) => Datum::Text(text.into_owned().into()),
            Self::Binary(bytes) => Datum::Binary(bytes.into_owned().into()),
            Self::Date(date) => Datum::Date(date),
            Self::Time(time) => Datum::Time(time),
            Self::Timestamp(time) => Datum::Timestamp(time),
            Self::Instant(instant) => Datum::Instant(instant),
            Self::Array(items) => Datum::Array(items.into_iter().map(Self::into_owned).collect()),
            Self::Object(pairs) => Datum::Object(
                pairs.into_iter().map(|(key, value)| (key.into_owned().into(), value.into_owned())).collect(),
            ),
        }
    }
}
