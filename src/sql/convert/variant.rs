//! Casts out of a VARIANT. Each value converts as one of its own type would, and JSON's null becomes NULL.

use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{
    ArrayRef, BinaryArray, BooleanArray, Date32Array, Decimal128Array, Float64Array, Int64Array, StringArray,
    new_null_array,
};
use arrow::compute::{cast, interleave};
use arrow::datatypes::Date32Type;
use chrono::{DateTime, NaiveTime, Timelike, Utc};
use parquet::variant::Variant;

use super::{OnError, check_convertible, convert};
use crate::error::{Error, Result};
use crate::sql::error::excerpt;
use crate::types::ColumnType;
use crate::types::variant::{Datum, VariantColumn};

/// Like [`convert`], for values that are read in place.
pub(crate) fn convert_variants<'a>(
    values: impl Iterator<Item = Option<Variant<'a, 'a>>>,
    to: ColumnType,
    zone: Tz,
    on_error: OnError,
) -> Result<ArrayRef> {
    let datums = values.map(|value| value.map_or(Ok(Datum::Undefined), Datum::read));
    if to.is_semi_structured() { to_containers(datums, to, on_error) } else { to_scalars(datums, to, zone, on_error) }
}

fn misfit(datum: &Datum<'_>, to: ColumnType) -> Error {
    let value = datum.to_string();
    let value = excerpt(&value, 100);
    Error::invalid(format!("the VARIANT value {value} cannot be cast to {to}; use TRY_CAST, or test it with TYPEOF"))
}

fn to_containers<'a>(
    datums: impl Iterator<Item = Result<Datum<'a>>>,
    to: ColumnType,
    on_error: OnError,
) -> Result<ArrayRef> {
    let mut column = VariantColumn::default();
    for datum in datums {
        let datum = datum?;
        match own_type(&datum) {
            own if to == ColumnType::Variant || own == Some(to) => column.push(&datum)?,
            Some(_) if on_error == OnError::Fail => return Err(misfit(&datum, to)),
            _ => column.push_null(),
        }
    }
    column.finish(to)
}

/// Sorts the values by their own types, converts each sort as a whole, and puts them back in order.
fn to_scalars<'a>(
    datums: impl Iterator<Item = Result<Datum<'a>>>,
    to: ColumnType,
    zone: Tz,
    on_error: OnError,
) -> Result<ArrayRef> {
    const NULL: (usize, usize) = (0, 0);
    let mut sorts: Vec<(ColumnType, Vec<Datum<'a>>)> = Vec::new();
    let mut places = Vec::with_capacity(datums.size_hint().0);
    for datum in datums {
        let datum = datum?;
        let Some(own) = own_type(&datum) else {
            places.push(NULL);
            continue;
        };
        match sorts.iter_mut().zip(1..).find(|((sort, _), _)| *sort == own) {
            Some(((_, members), at)) => {
                places.push((at, members.len()));
                members.push(datum);
            }
            None if check_convertible(own, to).is_ok() => {
                sorts.push((own, vec![datum]));
                places.push((sorts.len(), 0));
            }
            None if on_error == OnError::Null => places.push(NULL),
            None => return Err(misfit(&datum, to)),
        }
    }
    let mut converted = vec![new_null_array(&to.to_arrow(), 1)];
    for (own, members) in &sorts {
        converted.push(convert(&plain_array(members, *own)?, to, zone, on_error)?);
    }
    match &converted[..] {
        [_, only] if only.len() == places.len() => Ok(Arc::clone(only)),
        _ => Ok(interleave(&converted.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &places)?),
    }
}

/// `None` for the two kinds of null.
fn own_type(datum: &Datum<'_>) -> Option<ColumnType> {
    let precision = |nanos: u32| if nanos.is_multiple_of(1000) { 6 } else { 9 };
    Some(match datum {
        Datum::Null | Datum::Undefined => return None,
        Datum::Boolean(_) => ColumnType::Boolean,
        Datum::Number { digits, scale: 0 } if i64::try_from(*digits).is_ok() => ColumnType::Int,
        Datum::Number { scale, .. } => ColumnType::Number { precision: 38, scale: *scale },
        Datum::Float(_) => ColumnType::Float,
        Datum::Text(_) => ColumnType::VARCHAR,
        Datum::Binary(_) => ColumnType::BINARY,
        Datum::Date(_) => ColumnType::Date,
        Datum::Time(_) => ColumnType::Time { precision: 9 },
        Datum::Timestamp(time) => ColumnType::Timestamp { precision: precision(time.nanosecond()) },
        Datum::Instant(time) => ColumnType::TimestampLtz { precision: precision(time.nanosecond()) },
        Datum::Array(_) => ColumnType::Array,
        Datum::Object(_) => ColumnType::Object,
    })
}

/// The values, which are all of the type `own`, as a column of it. Arrays and objects become their JSON text.
fn plain_array(datums: &[Datum<'_>], own: ColumnType) -> Result<ArrayRef> {
    macro_rules! column {
        ($array:ty, $($pattern:pat => $value:expr),+) => {
            datums.iter().map(|datum| match datum { $($pattern => $value,)+ _ => None }).collect::<$array>()
        };
    }
    let ticks = |time: DateTime<Utc>| match own.fraction_digits() {
        Some(9) => time.timestamp_nanos_opt(),
        _ => Some(time.timestamp_micros()),
    };
    Ok(match own {
        ColumnType::Boolean => Arc::new(column!(BooleanArray, Datum::Boolean(value) => Some(*value))),
        ColumnType::Number { .. } => Arc::new(
            column!(Decimal128Array, Datum::Number { digits, .. } => Some(*digits)).with_data_type(own.to_arrow()),
        ),
        ColumnType::Float => Arc::new(column!(Float64Array, Datum::Float(value) => Some(*value))),
        ColumnType::Varchar { .. } => Arc::new(column!(StringArray, Datum::Text(text) => Some(&**text))),
        ColumnType::Binary { .. } => Arc::new(column!(BinaryArray, Datum::Binary(bytes) => Some(&**bytes))),
        ColumnType::Date => {
            Arc::new(column!(Date32Array, Datum::Date(date) => Some(Date32Type::from_naive_date(*date))))
        }
        ColumnType::Array | ColumnType::Object => {
            Arc::new(StringArray::from_iter_values(datums.iter().map(Datum::to_string)))
        }
        _ => {
            let counts = column!(Int64Array,
                Datum::Number { digits, .. } => i64::try_from(*digits).ok(),
                Datum::Time(time) => (*time - NaiveTime::MIN).num_nanoseconds(),
                Datum::Timestamp(time) => ticks(time.and_utc()),
                Datum::Instant(time) => ticks(*time)
            );
            cast(&counts, &own.to_arrow())?
        }
    })
}
