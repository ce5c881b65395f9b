//! Reads Parquet's statistics of column chunks and pages as keys.
//!
//! Parquet leaves NaN out of its bounds, so callers must account for NaNs themselves.

use parquet::basic::Type as PhysicalType;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::statistics::Statistics;

use crate::types::{Key, float_key};

fn int(value: impl Into<i128>) -> Key {
    Key::Int(value.into())
}

/// Our only fixed-length arrays are decimals: big-endian two's complement.
fn from_bytes(bytes: &[u8], physical_type: PhysicalType) -> Key {
    if physical_type != PhysicalType::FIXED_LEN_BYTE_ARRAY {
        return Key::Bytes(bytes.to_vec());
    }
    let sign = if bytes.first().is_some_and(|byte| *byte >= 0x80) { -1 } else { 0 };
    Key::Int(bytes.iter().fold(sign, |value, byte| value << 8 | i128::from(*byte)))
}

pub(super) fn chunk_range(statistics: &Statistics) -> Option<(Key, Key)> {
    Some(match statistics {
        Statistics::Boolean(typed) => (int(*typed.min_opt()?), int(*typed.max_opt()?)),
        Statistics::Int32(typed) => (int(*typed.min_opt()?), int(*typed.max_opt()?)),
        Statistics::Int64(typed) => (int(*typed.min_opt()?), int(*typed.max_opt()?)),
        Statistics::Double(typed) => (int(float_key(*typed.min_opt()?)), int(float_key(*typed.max_opt()?))),
        Statistics::ByteArray(_) | Statistics::FixedLenByteArray(_) => {
            let key = |bytes| from_bytes(bytes, statistics.physical_type());
            (key(statistics.min_bytes_opt()?), key(statistics.max_bytes_opt()?))
        }
        Statistics::Float(_) | Statistics::Int96(_) => return None,
    })
}

pub(super) fn page_range(index: &ColumnIndexMetaData, page: usize) -> Option<(Key, Key)> {
    use ColumnIndexMetaData as Index;
    let bytes = |typed: &parquet::file::page_index::column_index::ByteArrayColumnIndex, physical_type| {
        Some((from_bytes(typed.min_value(page)?, physical_type), from_bytes(typed.max_value(page)?, physical_type)))
    };
    Some(match index {
        Index::BOOLEAN(typed) => (int(*typed.min_value(page)?), int(*typed.max_value(page)?)),
        Index::INT32(typed) => (int(*typed.min_value(page)?), int(*typed.max_value(page)?)),
        Index::INT64(typed) => (int(*typed.min_value(page)?), int(*typed.max_value(page)?)),
        Index::DOUBLE(typed) => (int(float_key(*typed.min_value(page)?)), int(float_key(*typed.max_value(page)?))),
        Index::BYTE_ARRAY(typed) => bytes(typed, PhysicalType::BYTE_ARRAY)?,
        Index::FIXED_LEN_BYTE_ARRAY(typed) => bytes(typed, PhysicalType::FIXED_LEN_BYTE_ARRAY)?,
        Index::NONE | Index::FLOAT(_) | Index::INT96(_) => return None,
    })
}
