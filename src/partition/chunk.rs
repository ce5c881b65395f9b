//! One column of one block, decoded.
//!
//! Integers, decimals, dates and times are kept as the narrowest offsets from their minimum. That makes the
//! cache several times denser than Arrow would, and filters compare many values per instruction.

use arrow::array::{Array, ArrayData, ArrayRef, UInt32Array, make_array};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::compute::{cast, take};
use arrow::datatypes::{ArrowNativeType, DataType};

use crate::error::Result;
use crate::types::Keys;

pub(crate) enum Offsets {
    U8(Vec<u8>),
    U16(Vec<u16>),
    U32(Vec<u32>),
    U64(Vec<u64>),
}

/// Evaluates `$body` with `$values` bound to the slice of offsets, whatever their width.
macro_rules! with_offsets {
    ($narrow:expr, |$values:ident| $body:expr) => {
        match &$narrow.offsets {
            $crate::partition::Offsets::U8($values) => $body,
            $crate::partition::Offsets::U16($values) => $body,
            $crate::partition::Offsets::U32($values) => $body,
            $crate::partition::Offsets::U64($values) => $body,
        }
    };
}
pub(crate) use with_offsets;

pub(crate) struct Narrow {
    pub min: i64,
    pub max: i64,
    /// Arbitrary under a NULL.
    pub offsets: Offsets,
    nulls: Option<NullBuffer>,
}

pub(crate) enum Chunk {
    Narrow(Narrow),
    Arrow(ArrayRef),
}

impl Chunk {
    pub fn new(array: ArrayRef) -> Self {
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
        let narrow = match Keys::of(&array) {
            Some(Keys::Int32(values)) => Narrow::new(&values, nulls, i64::from),
            Some(Keys::Int64(values)) => Narrow::new(&values, nulls, |value| value),
            Some(Keys::Int128(values)) if values.iter().all(|value| i64::try_from(*value).is_ok()) => {
                Narrow::new(&values, nulls, |value| value as i64)
            }
            _ => return Self::Arrow(array),
        };
        Self::Narrow(narrow)
    }

    pub fn nulls(&self) -> Option<&NullBuffer> {
        match self {
            Self::Narrow(narrow) => narrow.nulls.as_ref(),
            Self::Arrow(array) => array.nulls(),
        }
    }

    pub fn memory_bytes(&self) -> usize {
        match self {
            Self::Narrow(narrow) => {
                with_offsets!(narrow, |offsets| size_of_val(&offsets[..]))
                    + self.nulls().map_or(0, |nulls| nulls.buffer().len())
            }
            Self::Arrow(array) => array.get_array_memory_size(),
        }
    }

    /// The given rows, or all, in `data_type`, which may be wider than the type they were written in.
    pub fn to_array(&self, data_type: &DataType, rows: Option<&UInt32Array>) -> Result<ArrayRef> {
        match self {
            Self::Narrow(narrow) => narrow.to_array(data_type, rows.map(|rows| &rows.values()[..])),
            Self::Arrow(array) => {
                let array = rows.map_or_else(|| Ok(array.clone()), |rows| take(array, rows, None))?;
                Ok(if array.data_type() == data_type { array } else { cast(&array, data_type)? })
            }
        }
    }
}

impl Narrow {
    fn new<T: Copy + Ord>(values: &[T], nulls: Option<&NullBuffer>, to_i64: impl Fn(T) -> i64) -> Self {
        let widen = |(min, max): (T, T), value: T| (min.min(value), max.max(value));
        let range = match nulls {
            None => values.first().map(|first| values.iter().copied().fold((*first, *first), widen)),
            Some(nulls) => {
                let mut valid = nulls.valid_indices().map(|row| values[row]);
                valid.next().map(|first| valid.fold((first, first), widen))
            }
        };
        let (min, max) = range.map_or((0, 0), |(min, max)| (to_i64(min), to_i64(max)));
        let offsets = values.iter().map(|value| to_i64(*value).wrapping_sub(min) as u64);
        let offsets = match max.abs_diff(min) {
            0..=0xff => Offsets::U8(offsets.map(|offset| offset as u8).collect()),
            0x100..=0xffff => Offsets::U16(offsets.map(|offset| offset as u16).collect()),
            0x1_0000..=0xffff_ffff => Offsets::U32(offsets.map(|offset| offset as u32).collect()),
            _ => Offsets::U64(offsets.collect()),
        };
        Self { min, max, offsets, nulls: nulls.cloned() }
    }

    fn to_array(&self, data_type: &DataType, rows: Option<&[u32]>) -> Result<ArrayRef> {
        let (buffer, width) = match data_type {
            DataType::Date32 => (self.widen(rows, |value| value as i32), 4),
            DataType::Decimal128(..) => (self.widen(rows, i128::from), 16),
            _ => (self.widen(rows, |value| value), 8),
        };
        let nulls = match (&self.nulls, rows) {
            (Some(nulls), Some(rows)) => Some(rows.iter().map(|row| nulls.is_valid(*row as usize)).collect()),
            (nulls, _) => nulls.clone(),
        };
        Ok(make_array(
            ArrayData::builder(data_type.clone()).len(buffer.len() / width).add_buffer(buffer).nulls(nulls).build()?,
        ))
    }

    fn widen<T: ArrowNativeType>(&self, rows: Option<&[u32]>, convert: impl Fn(i64) -> T) -> Buffer {
        fn collect<O: Copy + Into<u64>, T>(offsets: &[O], rows: Option<&[u32]>, value: impl Fn(u64) -> T) -> Vec<T> {
            match rows {
                Some(rows) => rows.iter().map(|row| value(offsets[*row as usize].into())).collect(),
                None => offsets.iter().map(|offset| value((*offset).into())).collect(),
            }
        }
        let min = self.min;
        Buffer::from_vec(with_offsets!(self, |offsets| collect(offsets, rows, |offset| convert(
            min.wrapping_add_unsigned(offset)
        ))))
    }
}
