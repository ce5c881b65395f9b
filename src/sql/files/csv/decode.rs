//! The one CSV reader: checks each record against the file's layout, and sends its fields to their columns.

use super::records::{Dialect, Field, Record, Stop};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::MAX_CSV_FIELDS;
use crate::sql::files::text::{Batch, Decoded, Decoder, Ending};
use crate::sql::files::values::{Caller, Rules, Target, quoted};
use crate::types::ColumnType;

/// How many lines at the end of a chunk are tried as the start of a record.
const CUT_LINES: usize = 100;

/// How many fields a record has.
#[derive(Clone, Copy, Debug)]
pub(super) struct Width {
    pub usual: usize,
    pub allows_fewer: bool,
    pub allows_more: bool,
    /// More than `usual` if lines end in a delimiter.
    pub with_empty: usize,
}

/// Which rows without values are passed over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Blanks {
    None,
    Lines,
    /// Also rows of bare delimiters, as spreadsheets save them.
    Rows,
}

pub(super) struct CsvDecoder<'a> {
    pub dialect: &'a Dialect,
    pub width: Width,
    pub blanks: Blanks,
    pub empty_is_null: bool,
    /// The field that fills each target, if any does.
    pub positions: Vec<Option<usize>>,
    pub targets: &'a [Target],
    pub rules: &'a Rules,
}

impl Decoder for CsvDecoder<'_> {
    type State = ();

    fn cut(&self, text: &[u8]) -> Option<(usize, ())> {
        let mut record = Record::new(text);
        let is_line_start = |&at: &usize| match &self.dialect.terminator {
            Some(terminator) => text[..at].ends_with(terminator),
            None => matches!(text[at - 1..], [b'\n', ..] | [b'\r', ..=9 | 11.., ..]),
        };
        let starts = (1..text.len()).rev().filter(is_line_start).take(CUT_LINES);
        let is_usual = |&at: &usize| record.read(self.dialect, at, false).is_ok() && self.is_usual(&record);
        starts.clone().find(is_usual).or_else(|| starts.clone().next()).map(|at| (at, ()))
    }

    fn decode(&self, text: &[u8], (): &mut (), is_last: bool) -> Result<Decoded> {
        let (mut batch, mut record, mut at) = (Batch::new(text, self.targets, self.rules), Record::new(text), 0);
        let ending = loop {
            let next = match record.read(self.dialect, at, is_last) {
                _ if at == text.len() => Err(Ending::OutOfText),
                _ if batch.is_full() => Err(Ending::BatchIsFull),
                Ok(()) => self.add(&record, text, &mut batch).map(|()| record.next),
                Err(stop) => self.pass_broken(text, at, stop, is_last, &mut batch),
            };
            match next {
                Ok(next) => at = next,
                Err(ending) => break ending,
            }
        };
        batch.finish(at, ending)
    }

    fn long_record_remedy(&self) -> &'static str {
        "look for a quote that is never closed"
    }
}

impl CsvDecoder<'_> {
    fn is_usual(&self, record: &Record) -> bool {
        (self.width.usual..=self.width.with_empty).contains(&record.len())
    }

    fn add(&self, record: &Record, text: &[u8], batch: &mut Batch) -> Result<(), Ending> {
        let is_skipped = self.blanks == Blanks::Rows || (self.blanks == Blanks::Lines && record.len() == 1);
        if (is_skipped && record.is_blank()) || !batch.begin(record.span.clone())? {
            return Ok(());
        }
        if record.len() != self.width.usual
            && let Some(message) = self.wrong_width(record, text)
        {
            batch.reject(record.span.start, message);
            return Ok(());
        }
        for (column, position) in batch.columns.iter_mut().zip(&self.positions) {
            let field = position.filter(|&position| position < record.len()).map(|position| record.field(position));
            match field.and_then(|field| Some((self.value(field, column.target().column_type)?, field.at))) {
                Some((text, at)) => column.push_text(text, at),
                None => column.push_null(),
            }
        }
        Ok(())
    }

    /// `None` is NULL. Quotes protect the empty string and `\N`, so that every text has a spelling.
    #[inline]
    fn value<'a>(&self, field: Field<'a>, to: ColumnType) -> Option<&'a [u8]> {
        if self.rules.spells_null(field.text) && !(field.is_literal && field.text == b"\\N") {
            return None;
        }
        if matches!(to, ColumnType::Varchar { .. } | ColumnType::Binary { .. }) {
            return (!field.text.is_empty() || field.is_literal || !self.empty_is_null).then_some(field.text);
        }
        Some(field.text.trim_ascii()).filter(|text| !matches!(*text, b"" | b"\\N") || !self.empty_is_null)
    }

    fn wrong_width(&self, record: &Record, text: &[u8]) -> Option<String> {
        let (Width { usual, allows_fewer, allows_more, with_empty }, fields) = (self.width, record.len());
        let is_padded = fields <= with_empty && record.extent() <= usual;
        let remedy = match self.rules.caller {
            _ if (fields < usual && allows_fewer) || (fields > usual && (allows_more || is_padded)) => return None,
            Caller::Copy if record.span.is_empty() => "remove it, or set SKIP_BLANK_LINES = TRUE",
            Caller::Copy => "mend the line, check FIELD_DELIMITER, or set ERROR_ON_COLUMN_COUNT_MISMATCH = FALSE",
            Caller::Function if fields < usual => {
                "mend the line, or pass null_padding => TRUE to fill it with NULLs or skip_footer => 1 to drop a last line"
            }
            Caller::Function => {
                "quote the values that hold the delimiter, or pass delimiter => 'x', or skip => n to drop title lines"
            }
        };
        let (noun, shown) = (if fields == 1 { "field" } else { "fields" }, quoted(&text[record.span.clone()]));
        Some(format!("the row has {fields} {noun} but the number of columns is {usual}: {shown}; {remedy}"))
    }

    /// Rejects a record with broken quoting, and returns where the next one starts.
    fn pass_broken(
        &self,
        text: &[u8],
        start: usize,
        stop: Stop,
        is_last: bool,
        batch: &mut Batch,
    ) -> Result<usize, Ending> {
        let (Stop::NeverClosed(at) | Stop::GoesOnAfterQuote(at)) = stop else {
            return Err(explain(stop, text, self.rules.caller).map_or(Ending::OutOfText, Ending::Lost));
        };
        let error = explain(stop, text, self.rules.caller).ok_or(Ending::OutOfText)?;
        let line = |from| self.dialect.line(text, from, is_last).ok_or(Ending::OutOfText);
        let (mut end, mut next) = line(at)?;
        let quotes = text[at..end].iter().filter(|&&byte| Some(byte) == self.dialect.quote).count();
        // After an odd quote, the next lines may be the rest of a value. Only their width can show them to be records.
        if quotes % 2 == 1 && self.dialect.multi_line {
            let mut record = Record::new(text);
            while next < text.len() {
                match record.read(self.dialect, next, is_last) {
                    _ if self.width.usual < 2 => return Err(Ending::Lost(error)),
                    Err(Stop::NeedsMoreText) => return Err(Ending::OutOfText),
                    Ok(()) if self.is_usual(&record) => break,
                    _ => (end, next) = line(next)?,
                }
            }
        }
        if batch.begin(start..end)? {
            batch.reject(at, error.to_string());
        }
        Ok(next)
    }
}

/// `None` if more text might mend it.
pub(super) fn explain(stop: Stop, text: &[u8], caller: Caller) -> Option<Error> {
    let (at, fault) = match stop {
        Stop::NeedsMoreText => return None,
        Stop::NeverClosed(at) => (at, "opens a quote that is never closed"),
        Stop::GoesOnAfterQuote(at) => (at, "goes on after its closing quote"),
        Stop::TooManyFields => {
            let message = format!("the record has more than {MAX_CSV_FIELDS} fields; check the delimiter");
            return Some(Error::new(ErrorKind::LimitExceeded, message));
        }
    };
    let value = quoted(&text[at..crate::sql::files::text::line_end(text, at)]);
    let option = caller.pick("name their ESCAPE, or set FIELD_OPTIONALLY_ENCLOSED_BY = NONE", "or pass quote => ''");
    Some(Error::invalid(format!("{value} {fault}; double the quotes inside a value, {option} if quotes are data")))
}
