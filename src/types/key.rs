//! The one order in which values are compared, whatever their type.
//!
//! Every ordered value is an integer or a byte string, compared in the obvious way. Statistics and filters
//! both hold these keys, so widening a column's type leaves them valid.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BooleanArray, Decimal128Array, Float64Array, Int32Array, Int64Array,
    make_array,
};
use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, DataType};
use serde::{Deserialize, Serialize};

use super::ColumnType;
use crate::error::Result;

/// A value's place in its column's order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Key {
    /// A boolean, an integer, a decimal's digits, a count of days or ticks, or a [`float_key`].
    Int(i128),
    Bytes(Vec<u8>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum KeyRef<'a> {
    Int(i128),
    Bytes(&'a [u8]),
}

/// Floats that are one number become one float: every NaN the same positive NaN, and `-0.0` zero.
pub(crate) fn normalize_float(value: f64) -> f64 {
    if value.is_nan() { f64::NAN } else { value + 0.0 }
}

/// An integer that sorts as the float does, with NaN on top.
pub(crate) fn float_key(value: f64) -> i64 {
    flip_if_negative(normalize_float(value).to_bits() as i64)
}

fn flip_if_negative(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

impl Key {
    pub fn as_ref(&self) -> KeyRef<'_> {
        match self {
            Self::Int(value) => KeyRef::Int(*value),
            Self::Bytes(bytes) => KeyRef::Bytes(bytes),
        }
    }

    /// The least key above this one.
    pub fn successor(self) -> Self {
        match self {
            Self::Int(value) => Self::Int(value.saturating_add(1)),
            Self::Bytes(bytes) => Self::Bytes([bytes, vec![0]].concat()),
        }
    }

    /// The value that has this key in a column of the given type, `len` times.
    pub fn repeat(&self, column_type: ColumnType, len: usize) -> Result<ArrayRef> {
        Self::array(std::iter::repeat_n(self, len), column_type)
    }

    /// The values that have these keys in a column of the given type.
    pub fn array<'a>(keys: impl Iterator<Item = &'a Self>, column_type: ColumnType) -> Result<ArrayRef> {
        let retyped = |array: &dyn Array| {
            Ok(make_array(array.to_data().into_builder().data_type(column_type.to_arrow()).build()?))
        };
        let int = |key: &Self| if let Self::Int(value) = key { *value } else { 0 };
        match column_type {
            ColumnType::Varchar { .. } | ColumnType::Binary { .. } => {
                let bytes = |key: &'a Self| if let Self::Bytes(bytes) = key { Some(bytes) } else { None };
                retyped(&keys.map(bytes).collect::<BinaryArray>())
            }
            ColumnType::Boolean => Ok(Arc::new(BooleanArray::new(keys.map(|key| int(key) != 0).collect(), None))),
            ColumnType::Float => {
                let float = |key| f64::from_bits(flip_if_negative(int(key) as i64) as u64);
                retyped(&Float64Array::from_iter_values(keys.map(float)))
            }
            ColumnType::Number { .. } => retyped(&Decimal128Array::from_iter_values(keys.map(int))),
            ColumnType::Date => retyped(&Int32Array::from_iter_values(keys.map(|key| int(key) as i32))),
            _ => retyped(&Int64Array::from_iter_values(keys.map(|key| int(key) as i64))),
        }
    }
}

impl KeyRef<'_> {
    pub fn to_owned(self) -> Key {
        match self {
            Self::Int(value) => Key::Int(value),
            Self::Bytes(bytes) => Key::Bytes(bytes.to_vec()),
        }
    }
}

/// An array seen as keys, without copying. The key under a NULL is arbitrary.
#[derive(Clone, Debug)]
pub(crate) enum Keys {
    Boolean(BooleanBuffer),
    Int32(ScalarBuffer<i32>),
    Int64(ScalarBuffer<i64>),
    Int128(ScalarBuffer<i128>),
    Float(ScalarBuffer<f64>),
    Bytes(BinaryArray),
}

impl Keys {
    /// `None` for a type that has no keys.
    pub fn of(array: &dyn Array) -> Option<Self> {
        fn values<T: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
            let data = array.to_data();
            ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
        }
        Some(match array.data_type() {
            DataType::Boolean => Self::Boolean(array.as_boolean().values().clone()),
            DataType::Date32 | DataType::Decimal32(..) => Self::Int32(values(array)),
            DataType::Int64 | DataType::Decimal64(..) | DataType::Time64(_) | DataType::Timestamp(..) => {
                Self::Int64(values(array))
            }
            DataType::Decimal128(..) => Self::Int128(values(array)),
            DataType::Float64 => Self::Float(values(array)),
            DataType::Utf8 => Self::Bytes(array.as_string::<i32>().clone().into()),
            DataType::Binary => Self::Bytes(array.as_binary::<i32>().clone()),
            _ => return None,
        })
    }

    #[inline]
    pub fn get(&self, index: usize) -> KeyRef<'_> {
        match self {
            Self::Boolean(values) => KeyRef::Int(values.value(index).into()),
            Self::Int32(values) => KeyRef::Int(values[index].into()),
            Self::Int64(values) => KeyRef::Int(values[index].into()),
            Self::Int128(values) => KeyRef::Int(values[index]),
            Self::Float(values) => KeyRef::Int(float_key(values[index]).into()),
            Self::Bytes(values) => KeyRef::Bytes(values.value(index)),
        }
    }

    /// Which keys are less than `limit`.
    pub fn below(&self, limit: &Key) -> BooleanBuffer {
        match (self, limit) {
            (Self::Int128(values), Key::Int(limit)) => {
                BooleanBuffer::collect_bool(values.len(), |index| values[index] < *limit)
            }
            _ => self.test(|key| key < limit.as_ref()),
        }
    }

    pub fn test(&self, holds: impl Fn(KeyRef<'_>) -> bool) -> BooleanBuffer {
        BooleanBuffer::collect_bool(self.len(), |index| holds(self.get(index)))
    }

    fn len(&self) -> usize {
        match self {
            Self::Boolean(values) => values.len(),
            Self::Int32(values) => values.len(),
            Self::Int64(values) => values.len(),
            Self::Int128(values) => values.len(),
            Self::Float(values) => values.len(),
            Self::Bytes(values) => values.len(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn float_keys_put_nan_on_top_and_join_the_zeros() {
        let ascending = [f64::NEG_INFINITY, -1.5, -f64::MIN_POSITIVE, 0.0, 1.5, f64::INFINITY, f64::NAN];
        assert!(ascending.map(float_key).is_sorted_by(|a, b| a < b));
        assert_eq!(float_key(-0.0), float_key(0.0));
        assert_eq!(float_key(-f64::NAN), float_key(f64::NAN));
    }
}
