//! Values as text: spelled out, then quoted or escaped for their format.

use std::borrow::Cow;

use arrow::array::timezone::Tz;
use arrow::array::{Array, AsArray, RecordBatch, StringArray};
use arrow::datatypes::DataType;

use crate::Result;
use crate::sql::convert::display;

/// One value of a result.
#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    /// `None` is NULL.
    pub text: Option<&'a str>,
    data_type: &'a DataType,
}

/// A batch with every value spelled out.
pub(super) struct Cells {
    columns: Vec<(StringArray, DataType)>,
    rows: usize,
}

impl Cells {
    pub fn new(batch: &RecordBatch, zone: Tz) -> Result<Self> {
        let columns = batch.columns().iter().map(|values| {
            let texts = display(values, zone)?;
            Ok((texts.as_string::<i32>().clone(), values.data_type().clone()))
        });
        Ok(Self { columns: columns.collect::<Result<_>>()?, rows: batch.num_rows() })
    }

    pub fn rows(&self) -> impl Iterator<Item = impl Iterator<Item = Cell<'_>>> {
        (0..self.rows).map(|row| {
            let columns = self.columns.iter();
            columns
                .map(move |(texts, data_type)| Cell { text: texts.is_valid(row).then(|| texts.value(row)), data_type })
        })
    }
}

impl Cell<'_> {
    pub fn push_json(self, out: &mut String) {
        let is_literal = self.data_type.is_numeric() || *self.data_type == DataType::Boolean;
        match self.text {
            None => out.push_str("null"),
            Some(text) if is_literal && !matches!(text, "NaN" | "inf" | "-inf") => out.push_str(text),
            Some(text) => out.push_str(&json_string(text)),
        }
    }
}

pub(super) fn json_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// NULL is an empty field. Quotes keep an empty string, outer spaces and `\N` from being read back as something else.
pub(super) fn push_csv(text: Option<&str>, out: &mut String) {
    let Some(text) = text else { return };
    if matches!(text, "" | "\\N") || text.trim() != text || text.contains([',', '"', '\n', '\r']) {
        out.extend(["\"", &text.replace('"', "\"\""), "\""]);
    } else {
        out.push_str(text);
    }
}

/// Replaces what a terminal would obey rather than show, in a way that leaves JSON valid. Line feeds stay.
pub(super) fn printable(text: &str) -> Cow<'_, str> {
    let reorders = |character| matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_obeyed = |character: char| (character.is_control() && character != '\n') || reorders(character);
    if !text.contains(is_obeyed) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\t' | '\r' => shown.extend(character.escape_default()),
            _ if is_obeyed(character) => shown.push_str(&format!("\\u{:04x}", u32::from(character))),
            _ => shown.push(character),
        }
    }
    shown.into()
}
