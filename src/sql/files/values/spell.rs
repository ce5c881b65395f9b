//! Spells the values of a column for a text file.

use arrow::array::timezone::Tz;
use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::DataType;

use super::{Rules, Target};
use crate::error::{Error, Result};
use crate::sql::convert::{OnError, column_type_of, convert, moments};
use crate::types::variant::datums;
use crate::types::{ColumnType, UTC};

/// Semi-structured values become JSON.
pub(crate) fn spell(array: &ArrayRef, rules: &Rules) -> Result<StringArray> {
    let from = column_type_of(array.data_type())?;
    if from.is_semi_structured() {
        return Ok(datums(array)?.into_iter().map(|datum| datum.map(|datum| datum.to_string())).collect());
    }
    if matches!(from, ColumnType::Binary { .. }) && rules.formats.binary_is_text {
        let texts = cast_with_options(array, &DataType::Utf8, &CastOptions { safe: false, ..CastOptions::default() });
        let texts = texts.map_err(|_| Error::invalid("a binary value is not UTF-8 text; set BINARY_FORMAT = HEX"))?;
        return Ok(texts.as_string().clone());
    }
    let (mut zone, format) = (rules.zone, rules.formats.of(from));
    if matches!(from, ColumnType::TimestampLtz { .. }) || format.is_some() {
        let array = convert(array, from, zone, OnError::Fail)?;
        // Zones were once offset by odd seconds, which a written offset leaves out.
        if moments(&array, from, zone).iter().flatten().any(|it| it.offset_seconds.unwrap_or(0) % 60 != 0) {
            zone = UTC.parse::<Tz>()?;
        }
        if let Some(format) = format {
            let write = |moment| {
                let mut text = String::new();
                let too_far = |_| Error::invalid(format!("a {from} value lies too far from the present to be written"));
                format.write(moment, &mut text).map(|()| text).map_err(too_far)
            };
            return moments(&array, from, zone).into_iter().map(|moment| moment.map(write).transpose()).collect();
        }
    }
    Ok(convert(array, Target::TEXT.column_type, zone, OnError::Fail)?.as_string().clone())
}
