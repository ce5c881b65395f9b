//! Casts to VARCHAR and BINARY.

use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{ArrayRef, AsArray, BinaryArray, StringArray};
use arrow::datatypes::{DataType, Float64Type};

use super::{Conversion, Fault, Moment, moments, normalize_float};
use crate::error::{Error, Result};
use crate::types::ColumnType;

impl Conversion {
    pub(super) fn varchar(&self, length: usize) -> Result<ArrayRef> {
        let texts = spell(&self.source, self.from, self.zone)?;
        if texts.values().len() <= length || texts.offsets().lengths().all(|bytes| bytes <= length) {
            return Ok(Arc::new(texts));
        }
        let fit = |text| if str::chars(text).count() <= length { Ok(text) } else { Err(Fault::OutOfRange) };
        Ok(Arc::new(self.each::<_, _, StringArray>(&texts, fit)?))
    }

    pub(super) fn binary(&self, length: usize) -> Result<ArrayRef> {
        let fit = |bytes: Vec<u8>| if bytes.len() <= length { Ok(bytes) } else { Err(Fault::OutOfRange) };
        let converted: BinaryArray = match self.source.as_binary_opt::<i32>() {
            Some(values) if values.offsets().lengths().all(|bytes| bytes <= length) => values.clone(),
            Some(values) => self.each(values, |bytes| fit(bytes.to_vec()))?,
            None => {
                self.each(self.source.as_string::<i32>(), |text| fit(parse_hex(text).ok_or(Fault::Unrecognized)?))?
            }
        };
        Ok(Arc::new(converted))
    }
}

/// Each value as text that converts back to it.
pub(super) fn spell(array: &ArrayRef, from: ColumnType, zone: Tz) -> Result<StringArray> {
    Ok(match from {
        ColumnType::Boolean | ColumnType::Int | ColumnType::Number { .. } | ColumnType::Varchar { .. } => {
            arrow::compute::cast(array, &DataType::Utf8)?.as_string::<i32>().clone()
        }
        ColumnType::Float => array.as_primitive::<Float64Type>().iter().map(|value| value.map(spell_float)).collect(),
        ColumnType::Binary { .. } => {
            let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02X}")).collect::<String>();
            array.as_binary::<i32>().iter().map(|bytes| bytes.map(hex)).collect()
        }
        _ => {
            let too_far = || Error::invalid(format!("a {from} value lies too far from the present to be shown"));
            let spell = |moment| spell_moment(moment, from).ok_or_else(too_far);
            moments(array, from, zone).into_iter().map(|moment| moment.map(spell).transpose()).collect::<Result<_>>()?
        }
    })
}

fn spell_float(value: f64) -> String {
    match value.abs() {
        size if size.is_finite() && size >= 1e15 => format!("{value:e}").replace('e', "e+"),
        size if size > 0.0 && size < 1e-5 => format!("{value:e}"),
        _ => normalize_float(value).to_string(),
    }
}

fn spell_moment(moment: Moment, from: ColumnType) -> Option<String> {
    const CYCLE_SECONDS: i64 = 146_097 * 86_400;
    let Some(clock) = moment.wall_clock() else {
        // Files can hold years that chrono cannot, but the calendar repeats every 400.
        let near = spell_moment(Moment { seconds: moment.seconds.rem_euclid(CYCLE_SECONDS), ..moment }, from)?;
        let year = near.get(..4)?.parse::<i64>().ok()? + moment.seconds.div_euclid(CYCLE_SECONDS) * 400;
        return Some(format!("{year:+}{}", near.get(4..)?));
    };
    // chrono prints a fraction in groups of three digits, as many as it needs.
    let fraction = if moment.nanos == 0 { ".000" } else { "" };
    Some(match (from, moment.offset_seconds) {
        (ColumnType::Date, _) => clock.date().to_string(),
        (ColumnType::Time { .. }, _) => clock.time().to_string(),
        (_, None) => format!("{clock}{fraction}"),
        (_, Some(offset)) => {
            let (sign, minutes) = (if offset < 0 { '-' } else { '+' }, offset.unsigned_abs() / 60);
            format!("{clock}{fraction} {sign}{:02}{:02}", minutes / 60, minutes % 60)
        }
    })
}

fn parse_hex(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    text.as_bytes().chunks(2).map(|pair| Some((digit(pair.first()?)? * 16 + digit(pair.get(1)?)?) as u8)).collect()
}
