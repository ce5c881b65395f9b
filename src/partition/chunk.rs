//! One column of one block, decoded into the form in which it is cached and filtered.

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::buffer::NullBuffer;
use arrow::compute::{cast, concat, take};
use arrow::datatypes::DataType;

use super::Narrow;
use crate::error::Result;
use crate::types::Keys;

pub(crate) enum Chunk {
    Narrow(Narrow),
    /// Strings as positions in a dictionary, which the blocks of a row group share. No entry is NULL.
    Coded {
        codes: Narrow,
        entries: ArrayRef,
    },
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
            Self::Narrow(narrow) | Self::Coded { codes: narrow, .. } => narrow.nulls.as_ref(),
            Self::Arrow(array) => array.nulls(),
        }
    }

    pub fn memory_bytes(&self) -> usize {
        match self {
            Self::Narrow(narrow) => narrow.memory_bytes(),
            Self::Coded { codes, entries } => codes.memory_bytes() + entries.get_array_memory_size(),
            Self::Arrow(array) => array.get_array_memory_size(),
        }
    }

    /// The given rows, or all, in `data_type`, which may be wider than the type they were written in.
    pub fn to_array(&self, data_type: &DataType, rows: Option<&UInt32Array>) -> Result<ArrayRef> {
        let positions = rows.map(|rows| &rows.values()[..]);
        let array = match self {
            Self::Narrow(narrow) => return Narrow::joined(&[(narrow, positions)], data_type),
            Self::Coded { codes, entries } => {
                take(entries, &Narrow::joined(&[(codes, positions)], &DataType::UInt32)?, None)?
            }
            Self::Arrow(array) => rows.map_or_else(|| Ok(array.clone()), |rows| take(array, rows, None))?,
        };
        Ok(if array.data_type() == data_type { array } else { cast(&array, data_type)? })
    }

    /// The same of several chunks, as one array. For a few rows of each, an array apiece would be most of the work.
    pub fn joined(parts: &[(&Self, Option<&UInt32Array>)], data_type: &DataType) -> Result<ArrayRef> {
        let narrow = parts.iter().map(|(chunk, rows)| match chunk {
            Self::Narrow(narrow) => Some((narrow, rows.map(|rows| &rows.values()[..]))),
            _ => None,
        });
        if let Some(narrow) = narrow.collect::<Option<Vec<_>>>() {
            return Narrow::joined(&narrow, data_type);
        }
        let arrays: Vec<_> =
            parts.iter().map(|(chunk, rows)| chunk.to_array(data_type, *rows)).collect::<Result<_>>()?;
        Ok(concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
    }
}
