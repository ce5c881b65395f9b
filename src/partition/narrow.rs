//! Integers, decimals, dates and times as the narrowest offsets from a minimum.
//!
//! That makes the cache several times denser than Arrow would, and filters compare many values per instruction.

use arrow::array::{ArrayData, ArrayRef, NullBufferBuilder, make_array};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::{ArrowNativeType, DataType};

use crate::error::Result;
use crate::store::vectorized;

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
    /// With `max`, bounds on the values, which need not reach them.
    pub min: i64,
    pub max: i64,
    /// Arbitrary under a NULL.
    pub offsets: Offsets,
    pub nulls: Option<NullBuffer>,
}

impl Offsets {
    /// In the narrowest width that holds `spread`.
    fn new<T: Copy>(values: &[T], spread: u64, offset: impl Fn(T) -> u64) -> Self {
        match spread {
            0..=0xff => Self::U8(map(values, |value| offset(value) as u8)),
            0x100..=0xffff => Self::U16(map(values, |value| offset(value) as u16)),
            0x1_0000..=0xffff_ffff => Self::U32(map(values, |value| offset(value) as u32)),
            _ => Self::U64(map(values, offset)),
        }
    }
}

impl Narrow {
    pub(super) fn new<T: Copy>(values: &[T], nulls: Option<&NullBuffer>, to_i64: impl Fn(T) -> i64) -> Self {
        let (mut min, mut max) = (i64::MAX, i64::MIN);
        let mut admit = |value: T| (min, max) = (min.min(to_i64(value)), max.max(to_i64(value)));
        match nulls {
            None => vectorized(
                #[inline(always)]
                || {
                    for value in values {
                        admit(*value);
                    }
                },
            ),
            Some(nulls) => nulls.valid_indices().for_each(|row| admit(values[row])),
        }
        let (min, max) = if min <= max { (min, max) } else { (0, 0) };
        let offsets = Offsets::new(values, max.abs_diff(min), |value| to_i64(value).wrapping_sub(min) as u64);
        Self { min, max, offsets, nulls: nulls.cloned() }
    }

    /// `None` unless each code is less than `entries`.
    pub(super) fn of_codes(codes: &[u16], entries: usize, nulls: Option<NullBuffer>) -> Option<Self> {
        let max = entries.checked_sub(1).filter(|max| usize::from(greatest(codes)) <= *max)?;
        Some(Self { min: 0, max: max as i64, offsets: Offsets::new(codes, max as u64, u64::from), nulls })
    }

    /// The values at these positions, if all exist.
    pub(super) fn pick(&self, codes: &[u16], nulls: Option<NullBuffer>) -> Option<Self> {
        fn pick<T: Copy + Default>(entries: &[T], codes: &[u16]) -> Option<Vec<T>> {
            (usize::from(greatest(codes)) < entries.len()).then(|| map(codes, |code| entries[usize::from(code)]))
        }
        let offsets = match &self.offsets {
            Offsets::U8(entries) => Offsets::U8(pick(entries, codes)?),
            Offsets::U16(entries) => Offsets::U16(pick(entries, codes)?),
            Offsets::U32(entries) => Offsets::U32(pick(entries, codes)?),
            Offsets::U64(entries) => Offsets::U64(pick(entries, codes)?),
        };
        Some(Self { min: self.min, max: self.max, offsets, nulls })
    }

    pub(super) fn memory_bytes(&self) -> usize {
        with_offsets!(self, |offsets| size_of_val(&offsets[..]))
            + self.nulls.as_ref().map_or(0, |nulls| nulls.buffer().len())
    }

    /// The given rows of each part, or all, in a type of 4, 8 or 16 bytes.
    pub(super) fn joined(parts: &[Part<'_>], data_type: &DataType) -> Result<ArrayRef> {
        let length = parts.iter().map(|(narrow, rows)| rows.map_or(narrow.len(), <[u32]>::len)).sum();
        let buffer = match data_type.primitive_width() {
            Some(4) => widen(parts, length, |value| value as i32),
            Some(16) => widen(parts, length, i128::from),
            _ => widen(parts, length, |value| value),
        };
        let mut valid = NullBufferBuilder::new(length);
        for (narrow, rows) in parts {
            match (&narrow.nulls, rows) {
                (None, _) => valid.append_n_non_nulls(rows.map_or(narrow.len(), <[u32]>::len)),
                (Some(nulls), None) => valid.append_buffer(nulls),
                (Some(nulls), Some(rows)) => rows.iter().for_each(|row| valid.append(nulls.is_valid(*row as usize))),
            }
        }
        Ok(make_array(
            ArrayData::builder(data_type.clone()).len(length).add_buffer(buffer).nulls(valid.finish()).build()?,
        ))
    }

    fn len(&self) -> usize {
        with_offsets!(self, |offsets| offsets.len())
    }
}

type Part<'a> = (&'a Narrow, Option<&'a [u32]>);

fn widen<T: ArrowNativeType>(parts: &[Part<'_>], length: usize, convert: impl Fn(i64) -> T) -> Buffer {
    fn extend<O: Copy + Into<u64>, T>(all: &mut Vec<T>, offsets: &[O], rows: Option<&[u32]>, value: impl Fn(u64) -> T) {
        match rows {
            Some(rows) => all.extend(rows.iter().map(|row| value(offsets[*row as usize].into()))),
            None => all.extend(offsets.iter().map(|offset| value((*offset).into()))),
        }
    }
    let mut values = Vec::with_capacity(length);
    for (narrow, rows) in parts {
        let (min, convert) = (narrow.min, &convert);
        let value = move |offset| convert(min.wrapping_add_unsigned(offset));
        with_offsets!(narrow, |offsets| extend(&mut values, offsets, *rows, value));
    }
    Buffer::from_vec(values)
}

fn greatest(codes: &[u16]) -> u16 {
    vectorized(
        #[inline(always)]
        || {
            let mut greatest = 0;
            for code in codes {
                greatest = greatest.max(*code);
            }
            greatest
        },
    )
}

fn map<T: Copy, U: Copy + Default>(values: &[T], convert: impl Fn(T) -> U) -> Vec<U> {
    let mut results = vec![U::default(); values.len()];
    vectorized(
        #[inline(always)]
        || {
            for (result, value) in results.iter_mut().zip(values) {
                *result = convert(*value);
            }
        },
    );
    results
}
