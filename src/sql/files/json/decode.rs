//! The one JSON reader: makes a row of each record, whole or field by field.

use std::ops::Range;

use super::fields::{self, Field, Value, after_space};
use super::framing::{Framing, Position, after_record, closes};
use crate::error::{Error, Result};
use crate::sql::files::format::{ByName, Source};
use crate::sql::files::text::{self, Batch, Decoded, Decoder, Ending, line_end};
use crate::sql::files::values::{Caller, ColumnBuilder, Rules, Target, quoted};
use crate::sql::files::{Records, Wanted};
use crate::types::ColumnType;
use crate::types::variant::{Datum, Duplicates};

/// A record that is still unfinished after so much text is not parsed again until its end is in sight.
const LONG_RECORD_BYTES: usize = 3 << 20;

#[derive(Clone, Copy, Debug)]
pub(crate) struct JsonFormat {
    pub strip_outer_array: bool,
    pub strip_null_values: bool,
    pub multi_line: bool,
    pub duplicates: Duplicates,
}

/// What a record becomes.
pub(super) enum Shape {
    /// Its text, in one column.
    Text,
    /// Its value, in at most one column.
    Whole,
    /// Its fields. If there are `known` keys, any other is an error.
    Fields { wanted: ByName, known: Option<ByName> },
}

pub(crate) fn read(
    format: &JsonFormat,
    source: Source,
    wanted: &Wanted,
    emit: &mut dyn FnMut(Records) -> Result<()>,
) -> Result<()> {
    let shape = wanted.by_name().map_or(Shape::Whole, |wanted| Shape::Fields { wanted, known: None });
    decode(format, source, &shape, &wanted.targets(), &mut |records, _| emit(records).map(|()| true))
}

pub(super) fn decode(
    format: &JsonFormat,
    source: Source,
    shape: &Shape,
    targets: &[Target],
    emit: text::Emit,
) -> Result<()> {
    let framing = Framing::of(source.contents.text(), format, source.rules.caller);
    let decoder = JsonDecoder { format, framing, shape, targets, rules: source.rules };
    text::decode(source.contents, source.name, &decoder, source.monitor, emit)
}

struct JsonDecoder<'a> {
    format: &'a JsonFormat,
    framing: Framing,
    shape: &'a Shape,
    targets: &'a [Target],
    rules: &'a Rules,
}

impl Decoder for JsonDecoder<'_> {
    type State = Position;

    fn cut(&self, text: &[u8]) -> Option<(usize, Position)> {
        self.framing.cut(text)
    }

    fn decode(&self, text: &[u8], position: &mut Position, is_last: bool) -> Result<Decoded> {
        let (batch, slots) = (Batch::new(text, self.targets, self.rules), vec![None; self.targets.len()]);
        let mut chunk = Chunk { decoder: self, text, is_last, batch, fields: Vec::new(), keys: Vec::new(), slots };
        let mut at = 0;
        let ending = loop {
            match self.framing.seek(text, &mut at, position, is_last).and_then(|()| chunk.read_record(at, *position)) {
                Ok(next) => at = next,
                Err(ending) => break ending,
            }
            if *position != Position::Outside {
                *position = Position::AfterItem;
            }
        };
        chunk.batch.finish(at, ending)
    }

    fn long_record_remedy(&self) -> &'static str {
        self.rules.caller.pick("split it, or set STRIP_OUTER_ARRAY = TRUE if it is an array of rows", "split it")
    }
}

struct Chunk<'a> {
    decoder: &'a JsonDecoder<'a>,
    text: &'a [u8],
    is_last: bool,
    batch: Batch<'a>,
    fields: Vec<Field<'a>>,
    /// The latest key at each position in a record, and its column. Most records repeat the one before.
    keys: Vec<(Vec<u8>, Option<usize>)>,
    /// The field for each column.
    slots: Vec<Option<usize>>,
}

impl Chunk<'_> {
    /// Returns where to look for the next.
    fn read_record(&mut self, start: usize, position: Position) -> Result<usize, Ending> {
        let (JsonDecoder { format, shape, .. }, text) = (self.decoder, self.text);
        if self.batch.is_full() {
            return Err(Ending::BatchIsFull);
        }
        if start == 0 && text.len() > LONG_RECORD_BYTES && !self.is_last && !self.may_end() {
            return Err(Ending::OutOfText);
        }
        let is_divided = !matches!(shape, Shape::Whole);
        let (datum, end) = match is_divided.then(|| fields::read(text, start, format.duplicates, &mut self.fields)) {
            Some(Some(end)) => (None, end),
            _ => match Datum::parse_first(&text[start..], format.duplicates) {
                Ok((datum, length)) => (Some(datum), start + length),
                Err(fault) if start + fault.offset == text.len() && !self.is_last => return Err(Ending::OutOfText),
                Err(fault) => return self.pass_broken(start..start + fault.offset, fault.error, position),
            },
        };
        let next = match position {
            Position::Outside => after_record(text, end, self.is_last)?,
            _ if end == text.len() && !self.is_last => return Err(Ending::OutOfText),
            _ => Some(end),
        };
        let Some(next) = next else {
            return self.pass_broken(start..end, Error::invalid("invalid JSON: more follows the value"), position);
        };
        if self.batch.begin(start..end)? {
            if !format.multi_line && line_end(&text[..end], start) < end {
                self.batch.reject(start, "the value spans several lines; set MULTI_LINE = TRUE".into());
            } else {
                self.add(datum, start..end);
            }
        }
        Ok(next)
    }

    fn may_end(&self) -> bool {
        closes(self.text) || (self.decoder.framing.is_lines && line_end(self.text, 0) < self.text.len())
    }

    /// `datum` is `None` if the record is in `fields`.
    fn add(&mut self, datum: Option<Datum<'_>>, span: Range<usize>) {
        let (JsonDecoder { format, shape, rules, .. }, record) = (self.decoder, &self.text[span.clone()]);
        match (shape, datum) {
            (Shape::Text, _) => self.batch.columns.iter_mut().for_each(|column| column.push_text(record, span.start)),
            (Shape::Whole, Some(mut datum)) => {
                if format.strip_null_values {
                    strip_nulls(&mut datum);
                }
                self.batch.columns.iter_mut().for_each(|column| column.push_whole(&datum, span.start));
            }
            (Shape::Fields { wanted, known }, None) => match self.assign(wanted, known.as_ref()) {
                Ok(()) => {
                    for (column, slot) in self.batch.columns.iter_mut().zip(&self.slots) {
                        match slot {
                            Some(nth) => push(column, &mut self.fields[*nth], format, rules),
                            None => column.push_null(),
                        }
                    }
                }
                Err((at, message)) => self.batch.reject(at, message),
            },
            (_, datum) => {
                let remedy = match (rules.caller, datum) {
                    (Caller::Function, _) => "pass sample_size => -1 to choose the columns from all rows",
                    (_, Some(Datum::Array(_))) if !format.strip_outer_array => "set STRIP_OUTER_ARRAY = TRUE",
                    _ => "load it into one VARIANT column",
                };
                self.batch.reject(span.start, format!("{} is not an object; {remedy}", quoted(record)));
            }
        }
    }

    /// Fills `slots`.
    fn assign(&mut self, wanted: &ByName, known: Option<&ByName>) -> Result<(), (usize, String)> {
        self.slots.fill(None);
        for (nth, Field { key, at, .. }) in self.fields.iter().enumerate() {
            if self.keys.get(nth).is_none_or(|(expected, _)| **expected != **key) {
                let name = String::from_utf8_lossy(key);
                if known.is_some_and(|known| known.find(&name).is_none()) {
                    let remedy = "pass sample_size => -1 to choose the columns from all rows";
                    return Err((*at, format!("the key {} is in none of the first rows; {remedy}", quoted(key))));
                }
                if nth == self.keys.len() {
                    self.keys.push(Default::default());
                }
                self.keys[nth].0.clear();
                self.keys[nth].0.extend_from_slice(key);
                self.keys[nth].1 = wanted.find(&name);
            }
            let earlier = self.keys[nth].1.and_then(|column| self.slots[column].replace(nth));
            if earlier.is_some() && self.decoder.format.duplicates == Duplicates::Refuse {
                let remedy = self.duplicate_remedy();
                return Err((*at, format!("an object has the duplicate key {}; give it once{remedy}", quoted(key))));
            }
        }
        Ok(())
    }

    fn duplicate_remedy(&self) -> &'static str {
        self.decoder.rules.caller.pick(", or set ALLOW_DUPLICATE = TRUE", ", or pass allow_duplicate => TRUE")
    }

    /// Rejects the record that was good for the extent of `read`, and returns where the next one starts.
    fn pass_broken(&mut self, read: Range<usize>, error: Error, position: Position) -> Result<usize, Ending> {
        let (text, start) = (self.text, read.start);
        let lenient = Datum::parse_first(&text[start..], Duplicates::KeepLast).map(|(_, length)| start + length);
        let end_of_line = line_end(text, start);
        let is_only_line = self.is_last && after_space(text, end_of_line) == text.len();
        let (end, message) = match lenient {
            Ok(end) if Datum::parse(&text[start..end], self.decoder.format.duplicates).is_err() => {
                let next = if position == Position::Outside { after_record(text, end, self.is_last)? } else { None };
                (next.unwrap_or(end), format!("{error}{}", self.duplicate_remedy()))
            }
            Err(fault) if start + fault.offset == text.len() && !self.is_last => return Err(Ending::OutOfText),
            _ if position == Position::Outside && (self.decoder.framing.is_lines || is_only_line) => {
                if end_of_line == text.len() && !self.is_last {
                    return Err(Ending::OutOfText);
                }
                (end_of_line, format!("{error} in {}", quoted(&text[start..end_of_line])))
            }
            _ => {
                let near = &text[start.max(read.end.saturating_sub(30))..];
                let message = match str::from_utf8(&text[read]) {
                    Ok(_) => format!("{error} near {}, in the record that starts here", quoted(near)),
                    Err(_) => self.decoder.rules.caller.invalid_text(&quoted(near)),
                };
                return Err(Ending::Lost(Error::new(error.kind(), message)));
            }
        };
        if self.batch.begin(start..end)? {
            self.batch.reject(read.end, message);
        }
        Ok(end)
    }
}

#[inline]
fn push(column: &mut ColumnBuilder, field: &mut Field, format: &JsonFormat, rules: &Rules) {
    let (Target { column_type, reading }, at) = (column.target(), field.at);
    // A type chosen from a sample promises that no value changes its kind.
    if let Some(reading) = reading.as_ref().filter(|reading| !reading.is_declared)
        && let Some(misfit) = other_kind(&field.value, *column_type)
        && !matches!(field.value, Value::String(text) if rules.spells_null(text))
    {
        return column.push_bad(at, reading.misfit(&misfit));
    }
    match &mut field.value {
        Value::String(text) => column.push_string(text, at),
        Value::Number(text) => column.push_text(text, at),
        Value::Other(Datum::Null) if format.strip_null_values => column.push_null(),
        Value::Other(datum) => {
            if format.strip_null_values {
                strip_nulls(datum);
            }
            column.push_datum(datum, at);
        }
    }
}

/// The value's text, if it is not of the kind from which the type could have been chosen.
#[inline]
fn other_kind(value: &Value, column_type: ColumnType) -> Option<String> {
    let is_numeric = matches!(column_type, ColumnType::Int | ColumnType::Number { .. } | ColumnType::Float);
    let is_textual = !is_numeric && column_type != ColumnType::Boolean;
    match value {
        _ if column_type == ColumnType::Variant => None,
        Value::String(text) => (!is_textual).then(|| format!("\"{}\"", String::from_utf8_lossy(text))),
        Value::Number(text) => (!is_numeric).then(|| String::from_utf8_lossy(text).into_owned()),
        Value::Other(Datum::Null | Datum::Undefined) => None,
        Value::Other(Datum::Text(_)) if is_textual => None,
        Value::Other(Datum::Float(_)) if is_numeric => None,
        Value::Other(Datum::Boolean(_)) if column_type == ColumnType::Boolean => None,
        Value::Other(datum) => Some(datum.to_string()),
    }
}

/// As in Snowflake, an array keeps the places of its nulls.
fn strip_nulls(datum: &mut Datum<'_>) {
    match datum {
        Datum::Null => *datum = Datum::Undefined,
        Datum::Array(items) => items.iter_mut().for_each(strip_nulls),
        Datum::Object(pairs) => {
            pairs.retain(|(_, value)| *value != Datum::Null);
            pairs.iter_mut().for_each(|(_, value)| strip_nulls(value));
        }
        _ => {}
    }
}
