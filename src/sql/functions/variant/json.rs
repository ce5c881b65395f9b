//! JSON text, conversions among the semi-structured types, and paths that are known only row by row.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use parquet::variant::Variant;

use super::{ARRAY, OBJECT, VARIANT};
use crate::error::{Error, Result};
use crate::sql::convert::{OnError, convert_variants, display};
use crate::sql::functions::call::{Call, quoted};
use crate::sql::functions::parse_path;
use crate::sql::functions::scalar::{Function, TEXT, function};
use crate::types::ColumnType;
use crate::types::variant::{Datum, Duplicates, JsonError, Step, Variants, follow};

/// These take text, like most functions.
pub(super) const PARSERS: &[Function] = &[
    function("PARSE_JSON|TRY_PARSE_JSON(text [, duplicates])", VARIANT, parse_json),
    function("CHECK_JSON(text)", TEXT, check_json),
    function("JSON_EXTRACT_PATH_TEXT(text, path)", TEXT, extract_text),
];

pub(super) const FUNCTIONS: &[Function] = &[
    function("TO_JSON(value)", TEXT, to_json),
    function("TO_VARIANT(value)", VARIANT, |call| call.spread(call.argument(0, call.result)?)),
    function("TO_OBJECT(value)", OBJECT, |call| call.spread(call.argument(0, call.result)?)),
    function("TO_ARRAY(value)", ARRAY, to_array),
    function("STRIP_NULL_VALUE(value)", VARIANT, strip_null),
    function("GET|GET_IGNORE_CASE(container, key_or_index)", VARIANT, get),
    function("GET_PATH(container, path)", VARIANT, get_path),
];

/// Blank text is NULL.
fn parse(text: &str, duplicates: Duplicates) -> Result<Datum<'_>> {
    if text.trim().is_empty() {
        return Ok(Datum::Undefined);
    }
    Datum::parse(text.as_bytes(), duplicates)
        .map_err(|JsonError { offset, error }| error.within(format_args!("at byte {offset} of {}", quoted(text))))
}

fn parse_json(call: &Call) -> Result<ArrayRef> {
    let (texts, modes) = (call.text(0)?, call.text_or(1, "s")?);
    call.datums(|row| {
        let duplicates = match modes.at(row) {
            "s" => Duplicates::Refuse,
            "d" => Duplicates::KeepLast,
            other => {
                let remedy = "use 'd' to keep the last of duplicate keys, or 's' to refuse them";
                return Err(Error::invalid(format!("{} is not a mode; {remedy}", quoted(other))));
            }
        };
        match parse(texts.at(row), duplicates) {
            Err(_) if call.on_error() == OnError::Null => Ok(Datum::Undefined),
            parsed => parsed,
        }
    })
}

fn check_json(call: &Call) -> Result<ArrayRef> {
    let texts = call.text(0)?;
    let fault = |row| Ok(parse(texts.at(row), Duplicates::Refuse).err().map(|error| error.to_string()));
    Ok(Arc::new(call.optional::<_, StringArray>(fault)?))
}

fn extract_text(call: &Call) -> Result<ArrayRef> {
    let (texts, paths) = (call.text(0)?, call.text(1)?);
    let paths = call.prepare(&[1], |row| parse_path(paths.at(row)))?;
    let parsed = call.datums_of(ColumnType::Variant, |row| parse(texts.at(row), Duplicates::Refuse))?;
    let parsed = Variants::of(&parsed).into_iter().flat_map(Variants::iter);
    let found = parsed.enumerate().map(|(row, value)| follow(value?, paths.at(row)));
    convert_variants(found, call.result, call.zone, OnError::Fail)
}

fn to_json(call: &Call) -> Result<ArrayRef> {
    call.spread(display(&call.argument(0, ColumnType::Variant)?, call.zone)?)
}

fn to_array(call: &Call) -> Result<ArrayRef> {
    let values = call.variants(0)?;
    call.datums(|row| {
        Ok(match values.datum(row)? {
            Datum::Null => Datum::Undefined,
            array @ Datum::Array(_) => array,
            other => Datum::Array(vec![other]),
        })
    })
}

fn strip_null(call: &Call) -> Result<ArrayRef> {
    let values = call.variants(0)?;
    call.datums(|row| values.datum(row).map(|datum| if datum == Datum::Null { Datum::Undefined } else { datum }))
}

fn get(call: &Call) -> Result<ArrayRef> {
    let (containers, keys, ignores_case) = (call.containers(0)?, call.variants(1)?, call.name != "get");
    call.datums(|row| {
        let found = match (containers.at(row), keys.datum(row)?) {
            (Some(Variant::Object(object)), Datum::Text(key)) => object.get(&key).or_else(|| {
                let key = ignores_case.then(|| key.to_lowercase())?;
                object.iter().find(|(own, _)| own.to_lowercase() == key).map(|(_, value)| value)
            }),
            (_, Datum::Text(_) | Datum::Null) | (None, _) => None,
            (Some(container), index) => follow(container, &[Step::Index(position(&index)?)]),
        };
        found.map_or(Ok(Datum::Undefined), Datum::read)
    })
}

fn position(index: &Datum<'_>) -> Result<usize> {
    match *index {
        Datum::Number { digits: digits @ 0.., scale: 0 } => Ok(digits.try_into().unwrap_or(usize::MAX)),
        Datum::Float(value) if value >= 0.0 && value.fract() == 0.0 => Ok(value as usize),
        _ => Err(Error::invalid(format!(
            "{} is neither a key nor an index; give a string, or a whole number from 0",
            quoted(&index.to_string())
        ))),
    }
}

fn get_path(call: &Call) -> Result<ArrayRef> {
    let (containers, paths) = (call.containers(0)?, call.text(1)?);
    let paths = call.prepare(&[1], |row| parse_path(paths.at(row)))?;
    call.datums(|row| {
        containers.at(row).and_then(|value| follow(value, paths.at(row))).map_or(Ok(Datum::Undefined), Datum::read)
    })
}
