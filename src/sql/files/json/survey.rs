//! Works out the columns of JSON records from a sample.

use std::collections::HashMap;

use arrow::array::AsArray;

use super::JsonFormat;
use super::decode::{Shape, decode};
use super::fields::{self, Field, Value};
use crate::error::{Error, Result};
use crate::limits::{MAX_COLUMNS, at_most};
use crate::sql::files::SAMPLE_ROWS;
use crate::sql::files::format::Source;
use crate::sql::files::source::Tally;
use crate::sql::files::values::{Ambiguity, Conventions, DecimalMark, Profile, Reading, Rules, Target};
use crate::types::ColumnType;
use crate::types::variant::{Datum, Duplicates};

/// The one column of records that are not all objects.
pub(super) const WHOLE_COLUMN: &str = "VALUE";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Boolean,
    Number,
    String,
    /// Nested, or mixed.
    Any,
}

pub(super) struct Key {
    pub name: String,
    /// `None` while every value is null.
    values: Option<(Kind, Profile)>,
}

#[derive(Default)]
pub(super) struct Survey {
    conventions: Conventions,
    /// In the order in which they first appear.
    pub keys: Vec<Key>,
    positions: HashMap<Vec<u8>, usize>,
    pub has_non_objects: bool,
    scratch: String,
}

impl Survey {
    pub fn new(conventions: Conventions) -> Self {
        Self { conventions: Conventions { decimal_mark: Some(DecimalMark::Point), ..conventions }, ..Self::default() }
    }

    /// `file` is its position among the files that are read.
    pub fn add_file(&mut self, format: &JsonFormat, source: Source, file: usize, tally: &mut Tally) -> Result<()> {
        let (name, rules) = (source.name, source.rules);
        decode(format, source, &Shape::Text, &[Target::TEXT], &mut |records, last| {
            tally.pass(records, name, last.len(), &mut |records| {
                let mut fields = Vec::new();
                let texts = records.arrays.iter().flat_map(|texts| texts.as_string::<i32>().iter().flatten());
                for (text, &line) in texts.zip(&records.lines) {
                    match fields::read(text.as_bytes(), 0, Duplicates::KeepLast, &mut fields) {
                        Some(_) => self.add(&fields, (file, line), rules).map_err(|error| error.within(name))?,
                        None => self.has_non_objects = true,
                    }
                }
                Ok(())
            })?;
            Ok(!tally.is_done())
        })
    }

    fn add(&mut self, fields: &[Field], place: (usize, u64), rules: &Rules) -> Result<()> {
        for (nth, Field { key, value, .. }) in fields.iter().enumerate() {
            let is_in_order = self.keys.get(nth).is_some_and(|usual| usual.name.as_bytes() == &**key);
            let position = if is_in_order { Some(nth) } else { self.positions.get(&**key).copied() };
            let position = position.unwrap_or(self.keys.len());
            if position == self.keys.len() {
                at_most(
                    MAX_COLUMNS,
                    position + 1,
                    "keys that become columns",
                    "COPY the file into one VARIANT column",
                )?;
                self.positions.insert(key.to_vec(), position);
                self.keys.push(Key { name: String::from_utf8_lossy(key).into_owned(), values: None });
            }
            let (kind, text) = match value {
                Value::Other(Datum::Null | Datum::Undefined) => continue,
                Value::String(text) if rules.spells_null(text) => continue,
                Value::String(text) => (Kind::String, *text),
                Value::Other(Datum::Text(text)) => (Kind::String, text.as_bytes()),
                Value::Number(text) => (Kind::Number, *text),
                Value::Other(Datum::Float(_)) => (Kind::Number, &b"1e0"[..]),
                Value::Other(Datum::Boolean(_)) => (Kind::Boolean, &b"true"[..]),
                Value::Other(_) => (Kind::Any, &b""[..]),
            };
            let profile = if kind == Kind::String { Profile::of_strings } else { Profile::new };
            let (seen, profile) = self.keys[position].values.get_or_insert_with(|| (kind, profile(self.conventions)));
            if *seen != kind {
                *seen = Kind::Any;
            } else if !profile.is_text() {
                profile.add(str::from_utf8(text).unwrap_or_default(), place, &mut self.scratch);
            }
        }
        Ok(())
    }

    pub fn reading(&self, key: &Key, declared: Option<ColumnType>) -> Result<Reading, Ambiguity> {
        let any = Reading::plain(declared.unwrap_or(ColumnType::Variant), declared.is_some());
        let Some((kind @ (Kind::Boolean | Kind::Number | Kind::String), profile)) = &key.values else { return Ok(any) };
        let reading = profile.reading(declared, self.conventions, None)?;
        let is_unfit = *kind == Kind::Number && reading.column_type == ColumnType::VARCHAR;
        Ok(if is_unfit { any } else { reading })
    }
}

pub(crate) fn infer(format: &JsonFormat, source: Source) -> Result<Vec<(String, ColumnType)>> {
    let (mut survey, formats) = (Survey::new(Conventions::default()), &source.rules.formats);
    survey.add_file(format, source, 0, &mut Tally::new(SAMPLE_ROWS, Vec::new()))?;
    if survey.has_non_objects {
        return Err(Error::invalid(
            "only objects have columns to infer; set STRIP_OUTER_ARRAY = TRUE if a file is an array of them",
        ));
    }
    let column_type = |key: &Key| match &key.values {
        None | Some((Kind::Any, _)) => ColumnType::Variant,
        Some((kind, profile)) => {
            let otherwise = if *kind == Kind::String { ColumnType::VARCHAR } else { ColumnType::Variant };
            profile.loadable_type().filter(|&found| formats.of(found).is_none()).unwrap_or(otherwise)
        }
    };
    Ok(survey.keys.iter().map(|key| (key.name.clone(), column_type(key))).collect())
}
