//! The first rows of a file, as one delimiter divides them.

use std::collections::BTreeMap;

use super::decode::explain;
use super::records::{Dialect, Record, Stop};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::MAX_RECORD_BYTES;
use crate::sql::files::text::Input;
use crate::sql::files::values::Caller;

/// The delimiters that are detected.
pub(super) const DELIMITERS: [u8; 4] = *b",;\t|";
const SAMPLE_ROWS: usize = 100;
const SAMPLE_BYTES: usize = 1 << 20;

pub(super) struct Row {
    /// Where it starts in the input's text, and where the next does.
    pub start: usize,
    pub next: usize,
    pub follows_blank: bool,
    pub is_spaced: bool,
    pub texts: Vec<String>,
    /// The number of fields, leaving out empty ones at the end.
    pub extent: usize,
}

impl Row {
    /// A field past the last is empty.
    pub fn text(&self, position: usize) -> &str {
        self.texts.get(position).map_or("", String::as_str)
    }
}

pub(super) struct Sample {
    pub dialect: Dialect,
    /// Without the blank ones.
    pub rows: Vec<Row>,
    /// What stopped the reading early. It may only mean that the delimiter is wrong.
    pub fault: Option<Error>,
    /// The commonest number of fields, and how many rows have it.
    pub width: usize,
    regular_rows: usize,
}

impl Sample {
    pub fn read(input: &mut Input, dialect: Dialect, caller: Caller) -> Result<Self> {
        let (mut rows, mut fault, mut at) = (Vec::<Row>::new(), None, 0);
        while rows.len() < SAMPLE_ROWS && (at < SAMPLE_BYTES || rows.len() < 2) {
            let (text, is_whole) = (input.text(), input.is_whole());
            let mut record = Record::new(text);
            match record.read(&dialect, at, is_whole) {
                _ if is_whole && at == text.len() => break,
                Ok(()) if record.is_blank() => at = record.next,
                Ok(()) => {
                    let (follows_blank, next) = (at > rows.last().map_or(0, |row| row.next), record.next);
                    let (texts, extent, is_spaced) = (record.texts(), record.extent(), record.is_spaced());
                    rows.push(Row { start: at, next, follows_blank, is_spaced, texts, extent });
                    at = next;
                }
                Err(stop) => {
                    let error = explain(stop, text, caller);
                    if error.is_some() || !input.grow()? {
                        let error = error.unwrap_or_else(too_long);
                        fault = Some(error.within(format_args!("line {}", input.line_at(at))));
                        break;
                    }
                }
            }
        }
        let mut widths = BTreeMap::new();
        rows.iter().for_each(|row| *widths.entry(row.texts.len()).or_insert(0) += 1);
        let (width, regular_rows) = widths.into_iter().max_by_key(|&(_, count)| count).unwrap_or_default();
        Ok(Self { dialect, rows, fault, width, regular_rows })
    }

    /// How well the delimiter explains the rows: how many it divides, and how many of those alike.
    pub fn score(&self) -> (usize, usize) {
        let divided = self.rows.iter().filter(|row| row.texts.len() > 1).count();
        let divides_first = self.rows.first().is_some_and(|row| row.texts.len() > 1);
        if self.width > 1 { (divided, self.regular_rows) } else { (usize::from(divides_first), 0) }
    }

    /// How many rows it divides alike, if that is nearly all of them.
    pub fn table_rows(&self) -> usize {
        if self.width > 1 && self.regular_rows * 3 >= self.rows.len() * 2 { self.regular_rows } else { 0 }
    }
}

fn too_long() -> Error {
    let limit = MAX_RECORD_BYTES >> 20;
    let message = format!("the record is longer than {limit} MiB; look for a quote that is never closed");
    Error::new(ErrorKind::LimitExceeded, message)
}

/// Passes over lines, blank ones too. One that is a well-formed record may have line ends inside quotes.
pub(super) fn skip_lines(input: &mut Input, dialect: &Dialect, count: usize) -> Result<()> {
    let mut skipped = 0;
    while skipped < count && !(input.is_whole() && input.text().is_empty()) {
        let mut record = Record::new(input.text());
        let next = match record.read(dialect, 0, input.is_whole()) {
            Ok(()) => Some(record.next),
            Err(Stop::NeedsMoreText) if input.text().len() <= MAX_RECORD_BYTES => None,
            Err(_) => dialect.line(input.text(), 0, input.is_whole()).map(|(_, next)| next),
        };
        match next {
            Some(next) => {
                input.skip(next);
                skipped += 1;
            }
            None if input.grow()? => {}
            None => return Err(too_long().within(format_args!("line {}", input.line_at(0)))),
        }
    }
    Ok(())
}
