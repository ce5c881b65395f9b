//! Builds one column of a batch. Plain values are stored as they come; the others are set aside and cast together.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Date32Array, Decimal128Array, Float64Array, Int64Array, NullBufferBuilder,
    StringArray, StringBuilder, make_array, new_null_array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::interleave;

use super::{Fault, Rules, Target, plain, quoted};
use crate::error::{Error, Result};
use crate::sql::convert::{OnError, convert};
use crate::sql::functions::TimeFormat;
use crate::types::ColumnType;
use crate::types::variant::{Datum, Duplicates, VariantColumn};

enum Values {
    Int(Vec<i64>),
    Number {
        values: Vec<i128>,
        precision: u8,
        scale: u8,
    },
    Float(Vec<f64>),
    Boolean(Vec<bool>),
    Date(Vec<i32>),
    Timestamp {
        values: Vec<i64>,
        precision: u8,
        is_instant: bool,
    },
    Text {
        bytes: Vec<u8>,
        offsets: Vec<i32>,
        length: usize,
    },
    Variant(Box<VariantColumn>),
    /// Every value is set aside.
    None,
}

/// The `at` of a value is its offset in the text, to be named if the value turns out to be bad.
pub(crate) struct ColumnBuilder<'a> {
    target: &'a Target,
    rules: &'a Rules,
    time_format: Option<TimeFormat>,
    values: Values,
    nulls: NullBufferBuilder,
    aside: StringBuilder,
    /// The row and the offset of each value set aside.
    aside_places: Vec<(usize, usize)>,
    faults: Vec<Fault>,
    scratch: String,
}

impl<'a> ColumnBuilder<'a> {
    pub fn new(target: &'a Target, rules: &'a Rules) -> Self {
        let time_format = rules.formats.of(target.column_type);
        let values = match target.column_type {
            _ if time_format.is_some() => Values::None,
            ColumnType::Int => Values::Int(Vec::new()),
            _ if target.reading.is_some_and(|reading| reading.has_decimal_comma()) => Values::None,
            ColumnType::Number { precision, scale } => Values::Number { values: Vec::new(), precision, scale },
            ColumnType::Float => Values::Float(Vec::new()),
            ColumnType::Boolean => Values::Boolean(Vec::new()),
            ColumnType::Date => Values::Date(Vec::new()),
            ColumnType::Timestamp { precision } => {
                Values::Timestamp { values: Vec::new(), precision, is_instant: false }
            }
            ColumnType::TimestampLtz { precision } => {
                Values::Timestamp { values: Vec::new(), precision, is_instant: true }
            }
            ColumnType::Varchar { length } => Values::Text { bytes: Vec::new(), offsets: vec![0], length: length as _ },
            other if other.is_semi_structured() => Values::Variant(Box::default()),
            _ => Values::None,
        };
        let (nulls, aside) = (NullBufferBuilder::new(0), StringBuilder::with_capacity(0, 0));
        let (aside_places, faults, scratch) = Default::default();
        Self { target, rules, time_format, values, nulls, aside, aside_places, faults, scratch }
    }

    pub fn target(&self) -> &'a Target {
        self.target
    }

    pub fn push_null(&mut self) {
        match &mut self.values {
            Values::Int(values) | Values::Timestamp { values, .. } => values.push(0),
            Values::Number { values, .. } => values.push(0),
            Values::Float(values) => values.push(0.0),
            Values::Boolean(values) => values.push(false),
            Values::Date(values) => values.push(0),
            Values::Text { bytes, offsets, .. } => offsets.push(bytes.len() as i32),
            Values::Variant(values) => values.push_null(),
            Values::None => {}
        }
        self.nulls.append_null();
    }

    pub fn push_bad(&mut self, at: usize, message: String) {
        self.faults.push(Fault { row: self.nulls.len(), column: None, at, message });
        self.push_null();
    }

    /// `text` is UTF-8. For a semi-structured column it is JSON.
    #[inline]
    pub fn push_text(&mut self, text: &[u8], at: usize) {
        let stored = match &mut self.values {
            Values::Int(values) => plain::int(text).map(|value| values.push(value)),
            Values::Number { values, precision, scale } => {
                plain::number(text, *precision, *scale).map(|value| values.push(value))
            }
            Values::Float(values) => plain::float(text).map(|value| values.push(value)),
            Values::Boolean(values) => plain::boolean(text).map(|value| values.push(value)),
            Values::Date(values) => plain::date(text).map(|value| values.push(value)),
            Values::Timestamp { values, precision, is_instant } => {
                plain::timestamp(text, *precision, *is_instant).map(|value| values.push(value))
            }
            Values::Text { bytes, offsets, length } => (text.len() <= *length).then(|| {
                bytes.extend_from_slice(text);
                offsets.push(bytes.len() as i32);
            }),
            Values::Variant(_) | Values::None => None,
        };
        match stored {
            Some(()) => self.nulls.append_non_null(),
            None => self.set_aside(&String::from_utf8_lossy(text), at),
        }
    }

    fn set_aside(&mut self, mut text: &str, at: usize) {
        let to = self.target.column_type;
        match self.values {
            Values::Variant(_) => {
                return match Datum::parse(text.as_bytes(), Duplicates::Refuse) {
                    Ok(datum) => self.push_variant(&datum, at),
                    Err(fault) => {
                        self.push_bad(at, format!("{} is not a value for {to}: {}", quoted(text), fault.error))
                    }
                };
            }
            Values::Text { length, .. } if self.rules.truncates_strings => {
                text = text.char_indices().nth(length).map_or(text, |(end, _)| &text[..end]);
            }
            _ => {}
        }
        let respelled = match &self.target.reading {
            Some(reading) => reading.respell(text, &mut self.scratch).ok_or_else(|| reading.misfit(text)),
            None => self.rules.formats.respell(text, to, self.time_format.as_ref(), &mut self.scratch),
        };
        match respelled {
            Ok(respelled) => {
                self.aside.append_value(respelled);
                self.aside_places.push((self.nulls.len(), at));
                self.push_null();
            }
            Err(message) => self.push_bad(at, message),
        }
    }

    /// A string of a format that has types of its own. It is UTF-8.
    #[inline]
    pub fn push_string(&mut self, text: &[u8], at: usize) {
        let text = if self.rules.trim_space { text.trim_ascii() } else { text };
        match self.values {
            _ if self.rules.spells_null(text) => self.push_null(),
            Values::Variant(_) => self.push_variant(&Datum::Text(String::from_utf8_lossy(text)), at),
            _ => self.push_text(text, at),
        }
    }

    /// A whole record, to which the rules for strings in fields do not apply.
    pub fn push_whole(&mut self, datum: &Datum<'_>, at: usize) {
        match self.values {
            Values::Variant(_) if !matches!(datum, Datum::Undefined) => self.push_variant(datum, at),
            _ => self.push_datum(datum, at),
        }
    }

    pub fn push_datum(&mut self, datum: &Datum<'_>, at: usize) {
        match (datum, self.target.column_type) {
            (Datum::Null, ColumnType::Variant) if self.target.reading.is_none() => self.push_variant(datum, at),
            (Datum::Null | Datum::Undefined, _) => self.push_null(),
            (Datum::Text(text), _) => self.push_string(text.as_bytes(), at),
            (_, to) if to.is_semi_structured() => self.push_variant(datum, at),
            (Datum::Boolean(value), _) => self.push_text(if *value { b"true" } else { b"false" }, at),
            _ => self.push_text(datum.to_string().trim_matches('"').as_bytes(), at),
        }
    }

    fn push_variant(&mut self, datum: &Datum<'_>, at: usize) {
        let Values::Variant(values) = &mut self.values else { return self.push_null() };
        let outcome = match (self.target.column_type, datum) {
            (ColumnType::Variant, _)
            | (ColumnType::Object, Datum::Object(_))
            | (ColumnType::Array, Datum::Array(_)) => values.push(datum).map_err(|error| error.to_string()),
            (_, Datum::Null) => return self.push_null(),
            (to, _) => Err(format!("{} is not an {to}; make the column a VARIANT", quoted(datum.to_string()))),
        };
        match outcome {
            Ok(()) => self.nulls.append_non_null(),
            Err(message) => self.push_bad(at, message),
        }
    }

    /// Bad values are NULL in the array.
    pub fn finish(mut self) -> Result<(ArrayRef, Vec<Fault>)> {
        let (to, rows) = (self.target.column_type, self.nulls.len());
        let stored = self.stored()?;
        if self.aside_places.is_empty() {
            return Ok((stored, self.faults));
        }
        let texts: ArrayRef = Arc::new(self.aside.finish());
        let cast = convert(&texts, to, self.rules.zone, OnError::Null)?;
        let mut sources: Vec<(usize, usize)> = (0..rows).map(|row| (0, row)).collect();
        for (nth, &(row, at)) in self.aside_places.iter().enumerate() {
            sources[row] = (1, nth);
            if cast.is_null(nth) {
                let message = self.explain(&texts.slice(nth, 1));
                self.faults.push(Fault { row, column: None, at, message });
            }
        }
        Ok((interleave(&[&stored, &cast], &sources)?, self.faults))
    }

    fn stored(&mut self) -> Result<ArrayRef> {
        let (to, rows, nulls) = (self.target.column_type, self.nulls.len(), self.nulls.finish());
        Ok(match std::mem::replace(&mut self.values, Values::None) {
            Values::Int(values) | Values::Timestamp { values, .. } => {
                let counts = Int64Array::try_new(values.into(), nulls)?.into_data();
                make_array(counts.into_builder().data_type(to.to_arrow()).build()?)
            }
            Values::Number { values, .. } => {
                Arc::new(Decimal128Array::try_new(values.into(), nulls)?.with_data_type(to.to_arrow()))
            }
            Values::Float(values) => Arc::new(Float64Array::try_new(values.into(), nulls)?),
            Values::Boolean(values) => Arc::new(BooleanArray::new(values.into(), nulls)),
            Values::Date(values) => Arc::new(Date32Array::try_new(values.into(), nulls)?),
            Values::Text { bytes, .. } if bytes.len() > i32::MAX as usize => return Err(Error::batch_too_large()),
            Values::Text { bytes, offsets, .. } => {
                Arc::new(StringArray::try_new(OffsetBuffer::new(offsets.into()), bytes.into(), nulls)?)
            }
            Values::Variant(mut values) => values.finish(to)?,
            Values::None => new_null_array(&to.to_arrow(), rows),
        })
    }

    /// Why the one value in `text` does not cast.
    fn explain(&self, text: &ArrayRef) -> String {
        let (to, value) = (self.target.column_type, text.as_string::<i32>().value(0));
        if let Some(reading) = &self.target.reading {
            return reading.misfit(value);
        }
        let cause = convert(text, to, self.rules.zone, OnError::Fail).err().map(|error| error.to_string());
        match cause.unwrap_or_default() {
            cause if self.rules.formats.option(to).is_some() && cause.contains("' is not recognized;") => {
                self.rules.formats.unrecognized(value, to)
            }
            cause if matches!(to, ColumnType::Varchar { .. }) => format!("{cause}, or set TRUNCATECOLUMNS = TRUE"),
            cause => cause,
        }
    }
}
