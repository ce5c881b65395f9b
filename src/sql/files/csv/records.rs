//! Reads the records of delimited text, knowing nothing of headers or types.
//!
//! `csv_core` divides the fields but accepts any input. This adds what loading needs: which fields were quoted,
//! line numbers, a size limit, and refusal of the broken quoting that would silently join or alter values.

use std::io::BufRead;
use std::ops::Range;

use csv_core::ReadFieldResult;

use crate::error::{Error, ErrorKind, Result};
use crate::limits::{MAX_CSV_FIELDS, MAX_CSV_RECORD_BYTES};

/// How fields are written.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dialect {
    pub delimiter: u8,
    pub quote: Option<u8>,
    /// Whether spaces around a field, outside its quotes, are dropped.
    pub trim_space: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Field<'a> {
    pub text: &'a str,
    pub quoted: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Record {
    /// The line on which the record starts, counted from 1.
    pub line: u64,
    /// Whether blank rows came just before it.
    pub follows_blank: bool,
    text: String,
    fields: Vec<(Range<usize>, bool)>,
}

impl Record {
    pub fn len(&self) -> usize {
        self.fields.len()
    }

    /// A field past the last is empty.
    pub fn field(&self, position: usize) -> Field<'_> {
        let (range, quoted) = self.fields.get(position).cloned().unwrap_or_default();
        Field { text: self.text.get(range).unwrap_or_default(), quoted }
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|position| self.field(position).text.trim())
    }

    /// The number of fields, leaving out empty ones at the end.
    pub fn extent(&self) -> usize {
        self.fields.iter().rposition(|(range, _)| !range.is_empty()).map_or(0, |last| last + 1)
    }

    fn is_blank(&self) -> bool {
        (0..self.len()).map(|position| self.field(position)).all(|field| !field.quoted && field.text.trim().is_empty())
    }
}

pub(crate) struct RecordReader<R> {
    input: R,
    dialect: Dialect,
    parser: csv_core::Reader,
    line: u64,
    bytes_read: u64,
    record_start: u64,
    scratch: Box<[u8; 4096]>,
    /// The current quoted field as it was written.
    written: Vec<u8>,
}

impl<R: BufRead> RecordReader<R> {
    pub fn new(input: R, dialect: Dialect) -> Self {
        let mut builder = csv_core::ReaderBuilder::new();
        builder.delimiter(dialect.delimiter).quoting(dialect.quote.is_some()).quote(dialect.quote.unwrap_or(b'"'));
        let (parser, scratch) = (builder.build(), Box::new([0; 4096]));
        Self { input, dialect, parser, line: 1, bytes_read: 0, record_start: 0, scratch, written: Vec::new() }
    }

    pub fn bytes_read(&self) -> u64 {
        self.bytes_read
    }

    /// Passes over whole lines, whatever they hold.
    pub fn skip_lines(&mut self, count: u64) -> Result<()> {
        let target = self.line.saturating_add(count);
        while self.line < target && self.peek()?.is_some() {
            if !self.skip_line_end()? {
                self.consume(1);
            }
        }
        Ok(())
    }

    /// Reads the next record that is not blank into `record`, or returns false at the end.
    /// An error starts with its line.
    pub fn read(&mut self, record: &mut Record) -> Result<bool> {
        // The parser would drop the mark too, but only after we had looked for an opening quote.
        if self.bytes_read == 0 && self.input.fill_buf().map_err(failed)?.starts_with("\u{feff}".as_bytes()) {
            self.consume(3);
        }
        let expected_line = self.line;
        loop {
            self.skip_padding()?;
            if self.skip_line_end()? {
                continue;
            }
            if self.peek()?.is_none() {
                return Ok(false);
            }
            record.line = self.line;
            record.follows_blank = self.line > expected_line;
            self.read_fields(record)?;
            if !record.is_blank() {
                return Ok(true);
            }
        }
    }

    fn read_fields(&mut self, record: &mut Record) -> Result<()> {
        let mut bytes = std::mem::take(&mut record.text).into_bytes();
        bytes.clear();
        record.fields.clear();
        self.record_start = self.bytes_read;
        loop {
            let (start, line, column) = (bytes.len(), self.line, record.len() + 1);
            let quoted = self.skip_padding()?.is_some_and(|first| Some(first) == self.dialect.quote);
            let closer = self.read_field(&mut bytes, quoted);
            let closer = closer.map_err(|error| error.within(format_args!("line {line}, column {column}")))?;
            record.fields.push((start..bytes.len(), quoted));
            // Keeps halves of a character in neighbouring fields from passing as a whole one.
            bytes.push(b',');
            if closer != self.dialect.delimiter {
                self.end_line(closer)?;
                break;
            }
            if record.len() == MAX_CSV_FIELDS {
                let message = format!("line {line} has more than {MAX_CSV_FIELDS} fields; check the delimiter");
                return Err(Error::new(ErrorKind::LimitExceeded, message));
            }
        }
        record.text = String::from_utf8(bytes).map_err(|error| {
            let at = error.utf8_error().valid_up_to();
            let column = record.fields.partition_point(|(range, _)| range.end <= at);
            let value = record.fields.get(column).and_then(|(range, _)| error.as_bytes().get(range.clone()));
            let value = excerpt(&String::from_utf8_lossy(value.unwrap_or_default()));
            let place = format!("line {}, column {}", record.line, column + 1);
            Error::invalid(format!("{place}: {value} is not UTF-8 text; save the file with the UTF-8 encoding"))
        })?;
        Ok(())
    }

    /// Appends the field's value to `bytes`, and returns the delimiter or line end that closed it.
    fn read_field(&mut self, bytes: &mut Vec<u8>, quoted: bool) -> Result<u8> {
        let start = bytes.len();
        self.written.clear();
        let closer = loop {
            let buffered = self.input.fill_buf().map_err(failed)?;
            // A line end closes the last field unless it is inside quotes, which the parser would forgive.
            let (input, at_end) = if buffered.is_empty() { (&b"\n"[..], true) } else { (buffered, false) };
            let (outcome, taken, given) = self.parser.read_field(input, &mut *self.scratch);
            bytes.extend_from_slice(&self.scratch[..given]);
            let last = input[..taken].last().copied();
            if quoted {
                self.written.extend_from_slice(&input[..taken]);
            }
            self.consume(if at_end { 0 } else { taken });
            if self.bytes_read - self.record_start > MAX_CSV_RECORD_BYTES {
                let limit = MAX_CSV_RECORD_BYTES >> 20;
                let message = format!("the record is longer than {limit} MiB; look for a quote that is never closed");
                return Err(Error::new(ErrorKind::LimitExceeded, message));
            }
            match (outcome, last) {
                (ReadFieldResult::Field { .. }, Some(closer)) => break closer,
                _ if at_end => return Err(bad_quoting(&self.written, "opens a quote that is never closed")),
                _ => {}
            }
        };
        let padding = |text: &[u8]| text.iter().rev().take_while(|&&byte| byte == b' ').count();
        if let (true, Some(quote)) = (quoted, self.dialect.quote) {
            self.written.pop();
            let spaces = padding(&self.written);
            self.written.truncate(self.written.len() - spaces);
            bytes.truncate(bytes.len().saturating_sub(spaces).max(start));
            let value = &bytes[start..];
            let doubled = value.iter().filter(|&&byte| byte == quote).count();
            if self.written.last() != Some(&quote) || self.written.len() != value.len() + doubled + 2 {
                return Err(bad_quoting(&self.written, "goes on after its closing quote"));
            }
            let ends_line = |pair: &&[u8]| matches!(pair, [b'\r', _] | [b'\n', _]) && *pair != b"\r\n";
            self.line += self.written.windows(2).filter(ends_line).count() as u64;
        } else if self.dialect.trim_space {
            bytes.truncate(bytes.len() - padding(&bytes[start..]));
        }
        Ok(closer)
    }

    /// Returns the byte after the padding.
    fn skip_padding(&mut self) -> Result<Option<u8>> {
        loop {
            match self.peek()? {
                Some(b' ') if self.dialect.trim_space && self.dialect.delimiter != b' ' => self.consume(1),
                next => return Ok(next),
            }
        }
    }

    fn skip_line_end(&mut self) -> Result<bool> {
        let Some(first @ (b'\r' | b'\n')) = self.peek()? else { return Ok(false) };
        self.consume(1);
        self.end_line(first)?;
        Ok(true)
    }

    fn end_line(&mut self, first: u8) -> Result<()> {
        self.line += 1;
        if first == b'\r' && self.peek()? == Some(b'\n') {
            self.consume(1);
        }
        Ok(())
    }

    fn peek(&mut self) -> Result<Option<u8>> {
        Ok(self.input.fill_buf().map_err(failed)?.first().copied())
    }

    fn consume(&mut self, count: usize) {
        self.input.consume(count);
        self.bytes_read += count as u64;
    }
}

fn failed(cause: std::io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot read: {cause}"))
}

fn bad_quoting(written: &[u8], fault: &str) -> Error {
    let value = excerpt(String::from_utf8_lossy(written).trim_end());
    Error::invalid(format!("{value} {fault}; double the quotes inside a value, or pass quote => '' if quotes are data"))
}

/// The start of a value, quoted for a message of one line.
pub(super) fn excerpt(value: &str) -> String {
    format!("'{}'", crate::sql::error::excerpt(value, 60).replace(char::is_control, " "))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each record as its line and its fields, with quoted ones in brackets.
    fn read(input: impl BufRead) -> Result<Vec<String>> {
        let mut reader = RecordReader::new(input, Dialect { delimiter: b',', quote: Some(b'"'), trim_space: true });
        let (mut record, mut records) = (Record::default(), Vec::new());
        while reader.read(&mut record)? {
            let fields = (0..record.len()).map(|position| match record.field(position) {
                Field { text, quoted: true } => format!("[{text}]"),
                Field { text, quoted: false } => text.to_owned(),
            });
            records.push(format!("{}:{}", record.line, fields.collect::<Vec<_>>().join("|")));
        }
        Ok(records)
    }

    #[test]
    fn records_keep_their_quoting_and_lines_wherever_the_buffer_ends() {
        let text = "\u{feff}\"a\",,\"\"\r\n\r\n , \n\"x\r\n\"\"y\"\" \" , 5\" ,é\rlast,";
        for capacity in 3..20 {
            let records = read(std::io::BufReader::with_capacity(capacity, text.as_bytes())).unwrap();
            assert_eq!(records, ["1:[a]||[]", "4:[x\r\n\"y\" ]|5\"|é", "6:last|"]);
        }
    }

    #[test]
    fn broken_quoting_and_encoding_are_refused_with_their_place() {
        for (text, expected) in [
            (&b"a\nb,\"c\nd"[..], "line 2, column 2: '\"c d' opens a quote"),
            (b"\"a\"b,c", "line 1, column 1: '\"a\"b' goes on"),
            (b"\"say \"hi\" now\"", "line 1, column 1: '\"say \"hi\" now\"' goes on"),
            (b"a\nb,caf\xc3,\xa9", "line 2, column 2: 'caf\u{fffd}' is not UTF-8"),
        ] {
            let message = read(text).unwrap_err().to_string();
            assert!(message.starts_with(expected), "{message}");
        }
    }

    #[test]
    fn an_endless_record_is_refused() {
        for byte in [b'x', b','] {
            let endless = std::io::BufReader::new(std::io::repeat(byte));
            assert_eq!(read(endless).unwrap_err().kind(), ErrorKind::LimitExceeded);
        }
    }
}
