//! Walks encoded values in place. Unlike the library, it checks no text and gives a value's own bytes.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, StructArray};
use parquet::variant::Variant;

use super::{Datum, Variants, fields};
use crate::error::Result;
use crate::types::ColumnType;

/// The metadata of every scalar.
const NO_KEYS: [u8; 3] = [0b1_0001, 0, 0];
/// The bytes after the header for each primitive type. Binary and long strings have a length there, and then that many.
const PRIMITIVE_BYTES: [u8; 21] = [0, 0, 0, 1, 2, 4, 8, 8, 5, 9, 17, 4, 8, 8, 4, 4, 4, 8, 8, 8, 16];

/// A row's value, or one inside it.
#[derive(Clone, Copy)]
pub(crate) struct Encoded<'a> {
    metadata: &'a [u8],
    /// It may run on past the value's end.
    bytes: &'a [u8],
}

impl<'a> Variants<'a> {
    /// `None` is SQL's NULL.
    pub fn encoded(self, row: usize) -> Option<Encoded<'a>> {
        let is_valid = self.nulls.is_none_or(|nulls| nulls.is_valid(row));
        is_valid.then(|| Encoded { metadata: self.metadata.value(row), bytes: self.values.value(row) })
    }
}

/// Unsigned integers of one width, and whatever follows them.
#[derive(Clone, Copy)]
struct Integers<'a> {
    bytes: &'a [u8],
    width: usize,
}

impl<'a> Integers<'a> {
    #[inline]
    fn get(self, index: usize) -> Option<usize> {
        if self.width == 1 {
            return self.bytes.get(index).map(|byte| usize::from(*byte));
        }
        let bytes = self.bytes.get(index * self.width..(index + 1) * self.width)?;
        Some(bytes.iter().rfold(0, |number, byte| number << 8 | usize::from(*byte)))
    }

    fn after(self, count: usize) -> Option<&'a [u8]> {
        self.bytes.get(count * self.width..)
    }
}

impl<'a> Encoded<'a> {
    /// An object's keys, in order, with their values. `None` for any other value.
    pub fn fields(self) -> Option<impl Iterator<Item = (&'a [u8], Self)>> {
        const OBJECT: u8 = 2;
        let width = |bits: u8| usize::from(bits & 3) + 1;
        let (header, bytes) = self.bytes.split_first().filter(|(header, _)| *header & 3 == OBJECT)?;
        let counts = Integers { bytes, width: if header >> 6 & 1 == 1 { 4 } else { 1 } };
        let (count, ids) = (counts.get(0)?, Integers { bytes: counts.after(1)?, width: width(header >> 4) });
        let offsets = Integers { bytes: ids.after(count)?, width: width(header >> 2) };
        let values = offsets.after(count + 1)?;

        let (header, bytes) = self.metadata.split_first()?;
        // The number of keys comes before their offsets.
        let dictionary = Integers { bytes, width: width(header >> 6) };
        let keys = dictionary.after(dictionary.get(0)? + 2)?;
        Some((0..count).map_while(move |nth| {
            let id = ids.get(nth)?;
            let key = keys.get(dictionary.get(id + 1)?..dictionary.get(id + 2)?)?;
            Some((key, Self { bytes: values.get(offsets.get(nth)?..)?, ..self }))
        }))
    }

    /// `None` for an object or an array.
    pub fn scalar(self) -> Option<Scalar<'a>> {
        Scalar::first_of(self.bytes)
    }
}

/// Exactly the bytes of a value that needs no metadata.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Scalar<'a>(&'a [u8]);

impl<'a> Scalar<'a> {
    /// The one that the bytes begin with.
    #[inline]
    pub fn first_of(bytes: &'a [u8]) -> Option<Self> {
        let (header, rest) = bytes.split_first()?;
        let length = match (header & 3, usize::from(header >> 2)) {
            (0, 15 | 16) => 4 + Integers { bytes: rest, width: 4 }.get(0)?,
            (0, kind) => usize::from(*PRIMITIVE_BYTES.get(kind)?),
            (1, length) => length,
            _ => return None,
        };
        bytes.get(..=length).map(Self)
    }

    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    /// The UTF-8 of a string.
    #[inline]
    pub fn text(self) -> Option<&'a [u8]> {
        match self.0 {
            [header, text @ ..] if header & 3 == 1 => Some(text),
            [header, _, _, _, _, text @ ..] if header >> 2 == 16 => Some(text),
            _ => None,
        }
    }

    /// The digits and scale of an exact number.
    #[inline]
    pub fn number(self) -> Option<(i128, u8)> {
        let (digits, scale) = match self.0 {
            [header, digits @ ..] if header & 3 == 0 && (3..=6).contains(&(header >> 2)) => (digits, 0),
            [header, scale, digits @ ..] if header & 3 == 0 && (8..=10).contains(&(header >> 2)) => (digits, *scale),
            _ => return None,
        };
        let (top, rest) = digits.split_last()?;
        Some((rest.iter().rfold(i128::from(*top as i8), |number, byte| number << 8 | i128::from(*byte)), scale))
    }

    pub fn datum(self) -> Result<Datum<'a>> {
        Datum::read(Variant::try_new(&NO_KEYS, self.0)?)
    }

    /// A VARIANT column of these.
    pub fn column(scalars: &[Option<Self>]) -> Result<ArrayRef> {
        let metadata = scalars.iter().map(|scalar| if scalar.is_some() { &NO_KEYS[..] } else { &[] });
        let values = scalars.iter().map(|scalar| scalar.map_or(&[][..], Self::bytes));
        let parts: Vec<ArrayRef> =
            vec![Arc::new(BinaryArray::from_iter_values(metadata)), Arc::new(BinaryArray::from_iter_values(values))];
        let nulls = scalars.iter().map(Option::is_some).collect();
        Ok(Arc::new(StructArray::try_new(fields(ColumnType::Variant), parts, Some(nulls))?))
    }
}
