//! Writes values in their one spelling. The library's builder makes a hash map for every object, and sorts no keys.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryBuilder, NullBufferBuilder, StructArray};
use arrow::datatypes::Date32Type;
use chrono::{DateTime, Timelike, Utc};

use super::datum::check_depth;
use super::{Datum, fields};
use crate::error::{Error, Result};
use crate::limits::{MAX_VALUE_BYTES, at_most};
use crate::types::{ColumnType, normalize_float};

/// Builds a VARIANT, OBJECT or ARRAY column.
#[derive(Default)]
pub(crate) struct VariantColumn {
    metadata: BinaryBuilder,
    values: BinaryBuilder,
    is_valid: Vec<bool>,
    scratch: Vec<u8>,
    offsets: Vec<usize>,
}

impl VariantColumn {
    /// Adds nothing if it fails. `Undefined` is NULL.
    pub fn push(&mut self, datum: &Datum<'_>) -> Result<()> {
        if matches!(datum, Datum::Undefined) {
            self.push_null();
            return Ok(());
        }
        let mut keys = Vec::new();
        collect_keys(datum, 0, &mut keys)?;
        keys.sort_unstable();
        keys.dedup();
        self.scratch.clear();
        self.offsets.clear();
        write_dictionary(&keys, &mut self.scratch);
        let value_start = self.scratch.len();
        Encoder { keys: &keys, out: &mut self.scratch, offsets: &mut self.offsets }.write(datum)?;
        at_most(MAX_VALUE_BYTES as usize, self.scratch.len(), "bytes in a VARIANT", "split the value")?;
        at_most(
            i32::MAX as usize,
            self.bytes() + self.scratch.len(),
            "bytes of VARIANTs in a batch",
            "use smaller values",
        )?;
        self.metadata.append_value(&self.scratch[..value_start]);
        self.values.append_value(&self.scratch[value_start..]);
        self.is_valid.push(true);
        Ok(())
    }

    pub fn rows(&self) -> usize {
        self.is_valid.len()
    }

    pub fn bytes(&self) -> usize {
        self.metadata.values_slice().len() + self.values.values_slice().len()
    }

    pub fn push_null(&mut self) {
        self.metadata.append_value([]);
        self.values.append_value([]);
        self.is_valid.push(false);
    }

    /// The caller answers for an OBJECT column holding only objects, and an ARRAY column only arrays.
    pub fn finish(&mut self, kind: ColumnType) -> Result<ArrayRef> {
        let mut nulls = NullBufferBuilder::new(self.is_valid.len());
        nulls.append_slice(&std::mem::take(&mut self.is_valid));
        let parts: Vec<ArrayRef> = vec![Arc::new(self.metadata.finish()), Arc::new(self.values.finish())];
        Ok(Arc::new(StructArray::try_new(fields(kind), parts, nulls.finish())?))
    }
}

fn collect_keys<'d>(datum: &'d Datum<'_>, depth: usize, keys: &mut Vec<&'d str>) -> Result<()> {
    match datum {
        Datum::Array(items) => {
            check_depth(depth + 1)?;
            items.iter().try_for_each(|item| collect_keys(item, depth + 1, keys))
        }
        Datum::Object(pairs) => {
            check_depth(depth + 1)?;
            keys.extend(pairs.iter().map(|(key, _)| &**key));
            pairs.iter().try_for_each(|(_, value)| collect_keys(value, depth + 1, keys))
        }
        _ => Ok(()),
    }
}

/// The bytes that a count or offset needs.
fn width(largest: usize) -> usize {
    (largest.max(1).ilog2() as usize / 8 + 1).min(4)
}

fn put(out: &mut Vec<u8>, number: usize, width: usize) {
    out.extend_from_slice(&(number as u32).to_le_bytes()[..width]);
}

fn write_dictionary(sorted_keys: &[&str], out: &mut Vec<u8>) {
    const VERSION_1_SORTED: u8 = 0b1_0001;
    let width = width(sorted_keys.iter().map(|key| key.len()).sum::<usize>().max(sorted_keys.len()));
    out.push(VERSION_1_SORTED | (width as u8 - 1) << 6);
    put(out, sorted_keys.len(), width);
    let mut end = 0;
    put(out, end, width);
    for key in sorted_keys {
        end += key.len();
        put(out, end, width);
    }
    sorted_keys.iter().for_each(|key| out.extend_from_slice(key.as_bytes()));
}

/// The encoding's ids of primitive types.
#[derive(Clone, Copy)]
enum Primitive {
    Null = 0,
    True = 1,
    False = 2,
    Int8 = 3,
    Int16 = 4,
    Int32 = 5,
    Int64 = 6,
    Double = 7,
    Decimal4 = 8,
    Decimal8 = 9,
    Decimal16 = 10,
    Date = 11,
    InstantMicros = 12,
    TimestampMicros = 13,
    Binary = 15,
    String = 16,
    Time = 17,
    InstantNanos = 18,
    TimestampNanos = 19,
    Uuid = 20,
}

struct Encoder<'a> {
    keys: &'a [&'a str],
    out: &'a mut Vec<u8>,
    /// Of the elements of every container that is open.
    offsets: &'a mut Vec<usize>,
}

impl Encoder<'_> {
    fn write(&mut self, datum: &Datum<'_>) -> Result<()> {
        const SHORT_STRING: u8 = 1;
        match datum {
            Datum::Null => self.primitive(Primitive::Null, &[]),
            Datum::Undefined => self.primitive(Primitive::Uuid, &[0; 16]),
            Datum::Boolean(value) => self.primitive(if *value { Primitive::True } else { Primitive::False }, &[]),
            Datum::Number { digits, scale } => self.number(*digits, *scale),
            Datum::Float(value) => self.primitive(Primitive::Double, &normalize_float(*value).to_le_bytes()),
            Datum::Text(text) if text.len() < 64 => {
                self.out.push((text.len() as u8) << 2 | SHORT_STRING);
                self.out.extend_from_slice(text.as_bytes());
            }
            Datum::Text(text) => self.with_length(Primitive::String, text.as_bytes()),
            Datum::Binary(bytes) => self.with_length(Primitive::Binary, bytes),
            Datum::Date(date) => self.primitive(Primitive::Date, &Date32Type::from_naive_date(*date).to_le_bytes()),
            Datum::Time(time) if time.nanosecond() % 1000 == 0 => {
                let micros =
                    i64::from(time.num_seconds_from_midnight()) * 1_000_000 + i64::from(time.nanosecond() / 1000);
                self.primitive(Primitive::Time, &micros.to_le_bytes());
            }
            Datum::Time(time) => {
                return Err(Error::invalid(format!("a VARIANT cannot hold the time {time}; cast it to TIME(6) first")));
            }
            Datum::Timestamp(time) => self.ticks(time.and_utc(), Primitive::TimestampMicros, Primitive::TimestampNanos),
            Datum::Instant(instant) => self.ticks(*instant, Primitive::InstantMicros, Primitive::InstantNanos),
            Datum::Array(items) => self.container(items.iter(), None)?,
            Datum::Object(pairs) => {
                let id = |key: &str| self.keys.binary_search(&key).unwrap_or_default();
                let ids: Vec<usize> = pairs.iter().map(|(key, _)| id(key)).collect();
                self.container(pairs.iter().map(|(_, value)| value), Some(&ids))?;
            }
        }
        Ok(())
    }

    fn primitive(&mut self, kind: Primitive, bytes: &[u8]) {
        self.out.push((kind as u8) << 2);
        self.out.extend_from_slice(bytes);
    }

    fn with_length(&mut self, kind: Primitive, bytes: &[u8]) {
        self.primitive(kind, &(bytes.len() as u32).to_le_bytes());
        self.out.extend_from_slice(bytes);
    }

    fn number(&mut self, digits: i128, scale: u8) {
        use Primitive::*;
        let fits = |bytes: u32| matches!(digits >> (8 * bytes - 1), 0 | -1);
        let has_digits = |most: u8| scale <= most && digits.unsigned_abs() < 10u128.pow(most.into());
        let whole =
            [(Int8, 1), (Int16, 2), (Int32, 4), (Int64, 8)].into_iter().find(|(_, bytes)| scale == 0 && fits(*bytes));
        if let Some((kind, bytes)) = whole {
            return self.primitive(kind, &digits.to_le_bytes()[..bytes as usize]);
        }
        let (kind, bytes) = if has_digits(9) {
            (Decimal4, 4)
        } else if has_digits(18) {
            (Decimal8, 8)
        } else {
            (Decimal16, 16)
        };
        self.primitive(kind, &[scale]);
        self.out.extend_from_slice(&digits.to_le_bytes()[..bytes]);
    }

    fn ticks(&mut self, time: DateTime<Utc>, in_micros: Primitive, in_nanos: Primitive) {
        match time.timestamp_nanos_opt().filter(|nanos| nanos % 1000 != 0) {
            Some(nanos) => self.primitive(in_nanos, &nanos.to_le_bytes()),
            None => self.primitive(in_micros, &time.timestamp_micros().to_le_bytes()),
        }
    }

    /// The header's widths depend on the elements, so it is written after them and then moved in front.
    fn container<'d>(
        &mut self,
        elements: impl Iterator<Item = &'d Datum<'d>>,
        key_ids: Option<&[usize]>,
    ) -> Result<()> {
        const OBJECT: u8 = 2;
        const ARRAY: u8 = 3;
        let (start, first) = (self.out.len(), self.offsets.len());
        for element in elements {
            self.offsets.push(self.out.len() - start);
            self.write(element)?;
        }
        let (count, size) = (self.offsets.len() - first, self.out.len() - start);
        let (is_large, offset_width) = (count > 255, width(size));
        let id_width = width(key_ids.and_then(|ids| ids.last().copied()).unwrap_or(0));
        let sizes = match key_ids {
            Some(_) => (u8::from(is_large) << 4 | (id_width as u8 - 1) << 2) << 2 | OBJECT,
            None => u8::from(is_large) << 4 | ARRAY,
        };
        self.out.push(sizes | (offset_width as u8 - 1) << 2);
        put(self.out, count, if is_large { 4 } else { 1 });
        key_ids.into_iter().flatten().for_each(|id| put(self.out, *id, id_width));
        self.offsets.drain(first..).chain([size]).for_each(|offset| put(self.out, offset, offset_width));
        self.out[start..].rotate_left(size);
        Ok(())
    }
}
