//! Any Arrow data as semi-structured values: lists become arrays, and structs and maps objects.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, StructArray};
use arrow::compute::cast_with_options;
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Field, Fields, Float64Type, Int64Type, Time64NanosecondType, TimeUnit,
    TimestampMicrosecondType, TimestampNanosecondType,
};
use arrow::temporal_conversions::{date32_to_datetime, time64ns_to_time};
use chrono::DateTime;
use parquet::variant::{VariantArray, unshred_variant};

use super::datum::check_depth;
use super::{Datum, Duplicates, VariantColumn, Variants, fields, kind_of};
use crate::error::{Error, Result};
use crate::types::ColumnType;
use crate::types::conform::STRICT;

/// `None` is SQL's NULL.
type Datums = Vec<Option<Datum<'static>>>;

/// Whether a struct is in Parquet's variant encoding, by any writer, shredded or not.
pub(crate) fn is_encoded(fields: &Fields) -> bool {
    let is_bytes = |name| {
        use DataType::{Binary, BinaryView, LargeBinary};
        fields.find(name).is_some_and(|(_, field)| matches!(field.data_type(), Binary | LargeBinary | BinaryView))
    };
    let is_shredded = fields.find("typed_value").is_some();
    is_bytes("metadata")
        && fields.len() > 1
        && fields.len() == 1 + usize::from(is_bytes("value")) + usize::from(is_shredded)
}

/// A column of the semi-structured type `kind`. For OBJECT and ARRAY, JSON's null is NULL and all else must fit.
pub(crate) fn to_variants(array: &ArrayRef, kind: ColumnType) -> Result<ArrayRef> {
    if kind_of(array.data_type()).is_some_and(|given| given == kind || kind == ColumnType::Variant) {
        let (_, parts, nulls) = array.as_struct().clone().into_parts();
        return Ok(Arc::new(StructArray::try_new(fields(kind), parts, nulls)?));
    }
    let mut column = VariantColumn::default();
    for datum in datums(array)? {
        match (kind, datum) {
            (_, None) | (ColumnType::Object | ColumnType::Array, Some(Datum::Null)) => column.push_null(),
            (ColumnType::Variant, Some(datum))
            | (ColumnType::Object, Some(datum @ Datum::Object(_)))
            | (ColumnType::Array, Some(datum @ Datum::Array(_))) => column.push(&datum)?,
            (_, Some(other)) => {
                let shown: String = other.to_string().chars().take(60).collect();
                return Err(Error::invalid(format!("{shown} is not an {kind}")));
            }
        }
    }
    column.finish(kind)
}

/// Each row's value. A NULL inside a list, struct or map becomes JSON's null.
pub(crate) fn datums(array: &ArrayRef) -> Result<Datums> {
    within(array, 0)
}

fn within(array: &ArrayRef, depth: usize) -> Result<Datums> {
    check_depth(depth)?;
    let inner =
        |array: &ArrayRef| Ok::<_, Error>(within(array, depth + 1)?.into_iter().map(|it| it.unwrap_or(Datum::Null)));
    let cast = |to: &DataType| within(&cast_with_options(array, to, &STRICT)?, depth);
    let nulls = array.logical_nulls();
    let unless_null = |row, datum| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then_some(datum);
    let rows = 0..array.len();
    match (array.data_type(), ColumnType::from_arrow(array.data_type())) {
        (DataType::Null, _) => Ok(vec![None; array.len()]),
        (DataType::Dictionary(_, values), _) => cast(values),
        (DataType::RunEndEncoded(_, values), _) => cast(values.data_type()),
        (DataType::Struct(_), Some(ColumnType::TimestampTz { .. })) => {
            let instants = within(array.as_struct().column(0), depth)?;
            Ok(rows.zip(instants).map(|(row, instant)| unless_null(row, instant?)).collect())
        }
        (DataType::Struct(fields), _) if is_encoded(fields) => decoded(array),
        (DataType::Struct(fields), _) => {
            let mut columns: Vec<_> = array.as_struct().columns().iter().map(inner).collect::<Result<_>>()?;
            let object = |row| {
                let values = columns.iter_mut().filter_map(Iterator::next);
                let pairs = fields.iter().map(|field| field.name().clone().into()).zip(values).collect();
                Ok(unless_null(row, Datum::object(pairs, Duplicates::Refuse)?))
            };
            rows.map(object).collect()
        }
        (DataType::LargeList(_), _) => {
            let (list, offsets) = (array.as_list::<i64>(), array.as_list::<i64>().offsets());
            let (first, end) = (offsets[0] as usize, offsets[list.len()] as usize);
            let mut items = inner(&list.values().slice(first, end - first))?;
            let of_row = |(row, length)| unless_null(row, Datum::Array(items.by_ref().take(length).collect()));
            Ok(offsets.lengths().enumerate().map(of_row).collect())
        }
        (
            DataType::List(item)
            | DataType::ListView(item)
            | DataType::LargeListView(item)
            | DataType::FixedSizeList(item, _),
            _,
        ) => cast(&DataType::LargeList(Arc::new(Field::clone(item).with_nullable(true)))),
        (DataType::Map(..), _) => {
            let (map, offsets) = (array.as_map(), array.as_map().offsets());
            let entries = map.entries().slice(offsets[0] as usize, (offsets[map.len()] - offsets[0]) as usize);
            let keys = cast_with_options(entries.column(0), &DataType::Utf8, &STRICT)?;
            let keys = keys.as_string::<i32>().iter().map(|key| key.unwrap_or_default().to_owned().into());
            let mut pairs = keys.zip(inner(entries.column(1))?);
            let object = |(row, length)| {
                Ok(unless_null(row, Datum::object(pairs.by_ref().take(length).collect(), Duplicates::Refuse)?))
            };
            offsets.lengths().enumerate().map(object).collect()
        }
        (DataType::Union(..), _) => {
            rows.map(|row| Ok(within(&array.as_union().value(row), depth + 1)?.pop().flatten())).collect()
        }
        (_, Some(scalar)) => scalars(&cast_with_options(array, &scalar.to_arrow(), &STRICT)?),
        (other, None) => Err(Error::unsupported(format!("a VARIANT cannot hold the Arrow type {other}; leave it out"))),
    }
}

fn decoded(array: &ArrayRef) -> Result<Datums> {
    fn owned(variants: Variants<'_>) -> Result<Datums> {
        variants.iter().map(|variant| variant.map(|it| Datum::read(it).map(Datum::into_owned)).transpose()).collect()
    }
    if let Some(own) = Variants::of(array) {
        return owned(own);
    }
    // The library's validation recurses without a limit, and reading without it panics on bad bytes.
    let foreign = || {
        let plain = unshred_variant(&VariantArray::try_new(array)?)?;
        let [metadata, values] = [plain.metadata_column(), plain.value_column()]
            .map(|bytes| cast_with_options(bytes, &DataType::Binary, &STRICT));
        let (metadata, values) = (metadata?, values?);
        owned(Variants { metadata: metadata.as_binary(), values: values.as_binary(), nulls: plain.nulls() })
    };
    catch_unwind(AssertUnwindSafe(foreign))
        .unwrap_or_else(|_| Err(Error::invalid("a value is not a valid Parquet variant")))
}

/// `array` has the Arrow type of a scalar column.
fn scalars(array: &ArrayRef) -> Result<Datums> {
    fn each<T: ArrowPrimitiveType>(
        array: &ArrayRef,
        datum: impl Fn(T::Native) -> Option<Datum<'static>>,
    ) -> Result<Datums> {
        let too_far = || Error::invalid("a date or time is too far from the present for a VARIANT");
        array
            .as_primitive::<T>()
            .iter()
            .map(|value| value.map(|value| datum(value).ok_or_else(too_far)).transpose())
            .collect()
    }
    let has_zone = matches!(array.data_type(), DataType::Timestamp(_, Some(_)));
    let moment = |time: DateTime<_>| if has_zone { Datum::Instant(time) } else { Datum::Timestamp(time.naive_utc()) };
    match array.data_type() {
        DataType::Boolean => Ok(array.as_boolean().iter().map(|value| value.map(Datum::Boolean)).collect()),
        DataType::Utf8 => {
            Ok(array.as_string::<i32>().iter().map(|text| Some(Datum::Text(text?.to_owned().into()))).collect())
        }
        DataType::Binary => {
            Ok(array.as_binary::<i32>().iter().map(|bytes| Some(Datum::Binary(bytes?.to_vec().into()))).collect())
        }
        DataType::Int64 => each::<Int64Type>(array, |value| Some(Datum::number(value.into(), 0))),
        DataType::Decimal128(_, scale) => {
            each::<Decimal128Type>(array, |digits| Some(Datum::number(digits, *scale as u8)))
        }
        DataType::Float64 => each::<Float64Type>(array, |value| Some(Datum::Float(value))),
        DataType::Date32 => each::<Date32Type>(array, |days| Some(Datum::Date(date32_to_datetime(days)?.date()))),
        DataType::Time64(_) => each::<Time64NanosecondType>(array, |nanos| time64ns_to_time(nanos).map(Datum::Time)),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            each::<TimestampNanosecondType>(array, |nanos| Some(moment(DateTime::from_timestamp_nanos(nanos))))
        }
        DataType::Timestamp(..) => {
            each::<TimestampMicrosecondType>(array, |micros| DateTime::from_timestamp_micros(micros).map(moment))
        }
        other => Err(Error::internal(format_args!("{other} is no column's type"))),
    }
}
