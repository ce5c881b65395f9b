//! Semi-structured values, in Parquet's variant encoding.
//!
//! A value has one spelling: its keys are sorted, its dictionary holds only those, and each number is as short as it
//! can be. So two values are equal if their bytes are, and grouping, joining and netting need to know nothing of them.

mod bytes;
mod datum;
mod encode;
mod from_arrow;
mod json;
mod path;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, RecordBatch, StructArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use parquet::variant::Variant;

pub(crate) use self::bytes::{Encoded, Scalar};
pub(crate) use self::datum::{Datum, Duplicates};
pub(crate) use self::encode::VariantColumn;
pub(crate) use self::from_arrow::{datums, is_encoded, to_variants};
pub(crate) use self::json::JsonError;
pub use self::json::json_texts;
pub(crate) use self::path::{Step, follow, is_undefined};
use super::ColumnType;
use crate::error::Result;

/// On the `value` field. It tells the three types apart, and our own spelling from any other writer's.
const KIND_KEY: &str = "firndb.variant";

pub(super) fn fields(kind: ColumnType) -> Fields {
    let value =
        Field::new("value", DataType::Binary, false).with_metadata([(KIND_KEY.into(), kind.to_string())].into());
    Fields::from(vec![Field::new("metadata", DataType::Binary, false), value])
}

/// Takes the mark of our own spelling off a caller's columns, so that writing them validates and respells them.
pub(crate) fn unmarked(batch: RecordBatch) -> Result<RecordBatch> {
    if batch.columns().iter().all(|array| kind_of(array.data_type()).is_none()) {
        return Ok(batch);
    }
    let plain = |(field, array): (&FieldRef, &ArrayRef)| {
        if kind_of(array.data_type()).is_none() {
            return Ok((field.name().clone(), array.clone()));
        }
        let (parts, arrays, nulls) = array.as_struct().clone().into_parts();
        let parts = parts.iter().map(|part| Field::new(part.name(), DataType::Binary, false)).collect();
        Ok((field.name().clone(), Arc::new(StructArray::try_new(parts, arrays, nulls)?) as ArrayRef))
    };
    let columns: Vec<_> = batch.schema_ref().fields().iter().zip(batch.columns()).map(plain).collect::<Result<_>>()?;
    Ok(RecordBatch::try_from_iter(columns)?)
}

/// The semi-structured type that has exactly this Arrow type.
pub(crate) fn kind_of(data_type: &DataType) -> Option<ColumnType> {
    let DataType::Struct(given) = data_type else { return None };
    let kind = match given.get(1)?.metadata().get(KIND_KEY)?.as_str() {
        "OBJECT" => ColumnType::Object,
        "ARRAY" => ColumnType::Array,
        _ => ColumnType::Variant,
    };
    (fields(kind) == *given).then_some(kind)
}

/// The values of a VARIANT, OBJECT or ARRAY column, read in place.
#[derive(Clone, Copy)]
pub(crate) struct Variants<'a> {
    metadata: &'a BinaryArray,
    values: &'a BinaryArray,
    nulls: Option<&'a NullBuffer>,
}

impl<'a> Variants<'a> {
    pub fn of(array: &'a dyn Array) -> Option<Self> {
        kind_of(array.data_type()).and(array.as_struct_opt()).map(Self::in_parts)
    }

    /// For a column whose type has been checked, which costs too much to do for each row.
    pub fn in_parts(parts: &'a StructArray) -> Self {
        Self { metadata: parts.column(0).as_binary(), values: parts.column(1).as_binary(), nulls: parts.nulls() }
    }

    /// `None` is SQL's NULL.
    pub fn get(self, row: usize) -> Option<Variant<'a, 'a>> {
        let is_valid = self.nulls.is_none_or(|nulls| nulls.is_valid(row));
        is_valid.then(|| Variant::new(self.metadata.value(row), self.values.value(row)))
    }

    /// The metadata and the value of a row that is not NULL.
    pub fn bytes(self, row: usize) -> [&'a [u8]; 2] {
        [self.metadata.value(row), self.values.value(row)]
    }

    pub fn iter(self) -> impl Iterator<Item = Option<Variant<'a, 'a>>> {
        (0..self.values.len()).map(move |row| self.get(row))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The JSON as it reads back, once the library has validated every byte of its encoding.
    fn stored(json: &str) -> (String, Vec<u8>) {
        let mut column = VariantColumn::default();
        column.push(&Datum::parse(json.as_bytes(), Duplicates::Refuse).unwrap()).unwrap();
        let array = column.finish(ColumnType::Variant).unwrap();
        let Variants { metadata, values, .. } = Variants::of(&array).unwrap();
        let read = Datum::read(Variant::try_new(metadata.value(0), values.value(0)).unwrap()).unwrap();
        (read.to_string(), [metadata.value(0), values.value(0)].concat())
    }

    #[test]
    fn values_of_every_width_read_back_unchanged() {
        let wide = (0..300).map(|key| format!(r#""{key:03}":"{}""#, "é".repeat(key))).collect::<Vec<_>>().join(",");
        let long = format!("[{}]", ["[1]"; 70_000].join(","));
        let numbers = "[0,-128,128,-32769,2147483648,9223372036854775808,-0.05,12345678901.5,1.5e0,NaN,undefined,null]";
        for json in [&format!("{{{wide}}}"), &long, numbers, r#"{"":{},"a":[{"":"\"\n"}],"b":true}"#] {
            assert_eq!(stored(json).0, json);
        }
    }

    #[test]
    fn equal_values_have_equal_bytes() {
        assert_eq!(stored(r#"{"b": 1.50, "a": [2.0, -0]}"#), stored(r#"{"a":[2,0],"b":1.5}"#));
    }
}
