//! Snowflake's casts, on Arrow arrays. Every cast, written or implied, comes through here.
//!
//! Numbers round half away from zero; fractions of a second are cut; nothing else is ever lost silently.

mod moment;
mod number;
mod parse_time;
#[cfg(test)]
mod tests;
mod text;
mod variant;

use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, PrimitiveArray, new_null_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{ArrowPrimitiveType, DataType};
use serde::{Deserialize, Serialize};

pub(crate) use self::moment::{Moment, moments, moments_to_array};
pub(crate) use self::number::{divide_rounding, parse_decimal, power_of_ten, precision_and_scale};
pub(crate) use self::variant::convert_variants;
use crate::error::{Error, Result};
use crate::sql::error::excerpt;
use crate::types::ColumnType;
pub(crate) use crate::types::normalize_float;
use crate::types::variant::{Variants, json_texts, to_variants};

/// What becomes of a value that cannot be converted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum OnError {
    Fail,
    Null,
}

/// Converts to `to.to_arrow()`. `zone` is the session's: it relates instants to wall-clock times.
///
/// Types that never convert, such as DATE to BOOLEAN, are an error whatever `on_error` says.
pub(crate) fn convert(array: &ArrayRef, to: ColumnType, zone: Tz, on_error: OnError) -> Result<ArrayRef> {
    if array.data_type() == &DataType::Null {
        return Ok(new_null_array(&to.to_arrow(), array.len()));
    }
    let from = column_type_of(array.data_type())?;
    check_convertible(from, to)?;
    if to == ColumnType::Variant || (to == from && to.is_semi_structured()) {
        return to_variants(array, to);
    }
    let source = if *array.data_type() == from.to_arrow() {
        Arc::clone(array)
    } else if from.is_semi_structured() {
        to_variants(array, from)?
    } else {
        let options = CastOptions { safe: on_error == OnError::Null, ..CastOptions::default() };
        cast_with_options(array, &from.to_arrow(), &options)?
    };
    if let Some(values) = Variants::of(&source) {
        return convert_variants(values.iter(), to, zone, on_error);
    }
    let conversion = Conversion { source, from, to, zone, on_error };
    match to {
        ColumnType::Boolean => conversion.boolean(),
        ColumnType::Int => conversion.int(),
        ColumnType::Number { precision, scale } => conversion.number(precision, scale),
        ColumnType::Float => conversion.float(),
        ColumnType::Varchar { length } => conversion.varchar(length as usize),
        ColumnType::Binary { length } => conversion.binary(length as usize),
        _ => conversion.temporal(),
    }
}

/// Values as results show them: as a cast to VARCHAR spells them, but a VARIANT as JSON text.
pub(crate) fn display(array: &ArrayRef, zone: Tz) -> Result<ArrayRef> {
    match Variants::of(array) {
        Some(_) => Ok(Arc::new(json_texts(array)?)),
        None => convert(array, ColumnType::Varchar { length: u32::MAX }, zone, OnError::Fail),
    }
}

/// The column type that holds the values of an Arrow type.
pub(crate) fn column_type_of(data_type: &DataType) -> Result<ColumnType> {
    ColumnType::from_arrow(data_type).ok_or_else(|| {
        Error::unsupported(format!("values of the Arrow type {data_type} are not supported; leave them out"))
    })
}

/// Refuses a pair of types between which there is no cast.
pub(crate) fn check_convertible(from: ColumnType, to: ColumnType) -> Result<()> {
    use ColumnType::*;
    match (from, to) {
        (Varchar { .. }, Object | Array) => {
            Err(Error::invalid(format!("{from} cannot be converted to {to}; read JSON text with PARSE_JSON")))
        }
        (Varchar { .. } | Variant, _)
        | (_, Varchar { .. } | Variant)
        | (Object, Object)
        | (Array, Array)
        | (Binary { .. }, Binary { .. })
        | (Time { .. }, Time { .. })
        | (Date, Date)
        | (Boolean | Int | Number { .. } | Float, Boolean | Int | Number { .. } | Float)
        | (Int | Number { .. } | Date, Timestamp { .. } | TimestampLtz { .. } | TimestampTz { .. })
        | (
            Timestamp { .. } | TimestampLtz { .. } | TimestampTz { .. },
            Date | Time { .. } | Timestamp { .. } | TimestampLtz { .. } | TimestampTz { .. },
        ) => Ok(()),
        _ => Err(Error::invalid(format!("{from} cannot be converted to {to}; use a value of another type"))),
    }
}

/// Why one value did not convert.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    Unrecognized,
    OutOfRange,
}

struct Conversion {
    /// Of the Arrow type of `from`.
    source: ArrayRef,
    from: ColumnType,
    to: ColumnType,
    zone: Tz,
    on_error: OnError,
}

impl Conversion {
    /// Converts each of `values`, which stand for the rows of the source, and deals with those that fail.
    fn each<In, Out, Collected: FromIterator<Option<Out>>>(
        &self,
        values: impl IntoIterator<Item = Option<In>>,
        convert: impl Fn(In) -> Result<Out, Fault>,
    ) -> Result<Collected> {
        let mut first_fault = None;
        let converted = values
            .into_iter()
            .enumerate()
            .map(|(row, value)| convert(value?).inspect_err(|fault| _ = first_fault.get_or_insert((row, *fault))).ok());
        let converted = converted.collect();
        match first_fault {
            Some((row, fault)) if self.on_error == OnError::Fail => Err(self.error(row, fault)),
            _ => Ok(converted),
        }
    }

    fn primitives<In, Out: ArrowPrimitiveType>(
        &self,
        values: impl IntoIterator<Item = Option<In>>,
        convert: impl Fn(In) -> Result<Out::Native, Fault>,
    ) -> Result<ArrayRef> {
        let converted: PrimitiveArray<Out> = self.each(values, convert)?;
        Ok(Arc::new(converted.with_data_type(self.to.to_arrow())))
    }

    fn boolean(&self) -> Result<ArrayRef> {
        let converted: BooleanArray = match self.from {
            ColumnType::Boolean => return Ok(Arc::clone(&self.source)),
            ColumnType::Varchar { .. } => self.each(self.source.as_string::<i32>(), parse_boolean)?,
            ColumnType::Float => {
                self.each(
                    self.floats(),
                    |value| if value.is_nan() { Err(Fault::Unrecognized) } else { Ok(value != 0.0) },
                )?
            }
            _ => self.each(&self.unscaled()?, |value| Ok(value != 0))?,
        };
        Ok(Arc::new(converted))
    }

    fn error(&self, row: usize, fault: Fault) -> Error {
        use ColumnType::*;
        let text = text::spell(&self.source.slice(row, 1), self.from, self.zone);
        let value = text.iter().flatten().flatten().next().map(|text| excerpt(text, 100)).unwrap_or_default();
        let to = self.to;
        let (noun, remedy) = match to {
            Boolean => ("Boolean value", "write true or false"),
            Int | Number { .. } | Float => ("Numeric value", "write digits, with a point for the fraction"),
            Varchar { .. } => ("String", "correct it"),
            Binary { .. } => ("Binary value", "write pairs of hexadecimal digits"),
            Date => ("Date", "write it as YYYY-MM-DD, or give TO_DATE its format"),
            Time { .. } => ("Time", "write it as HH24:MI:SS"),
            _ => ("Timestamp", "write it as YYYY-MM-DD HH24:MI:SS, or give TO_TIMESTAMP its format"),
        };
        Error::bad_value(match (fault, to) {
            (Fault::Unrecognized, _) if ["NA", "N/A", "NULL", "NONE"].contains(&&*value.to_uppercase()) => {
                format!(
                    "{noun} '{value}' is not recognized; if it means NULL, give it as NULL_IF when loading the file"
                )
            }
            (Fault::Unrecognized, _) => format!("{noun} '{value}' is not recognized; {remedy}"),
            (_, Varchar { .. } | Binary { .. }) => {
                format!("{noun} '{value}' is too long for {to} and would be truncated; use a longer type")
            }
            _ if to.fraction_digits() > Some(6) => {
                format!("{noun} '{value}' is out of range for {to}, which spans 1678 to 2261; use precision 6")
            }
            _ => format!("{noun} '{value}' is out of range for {to}; use a wider type"),
        })
    }
}

fn parse_boolean(text: &str) -> Result<bool, Fault> {
    let is_among = |words: [&str; 6]| words.iter().any(|word| word.eq_ignore_ascii_case(text.trim()));
    if is_among(["true", "t", "yes", "y", "on", "1"]) {
        Ok(true)
    } else if is_among(["false", "f", "no", "n", "off", "0"]) {
        Ok(false)
    } else {
        Err(Fault::Unrecognized)
    }
}
