//! Gathers the records of one chunk of text, and parts the good from the bad.

use std::ops::Range;

use super::place::Cursor;
use super::{Decoded, Ending};
use crate::error::Result;
use crate::limits::MAX_RECORD_BYTES;
use crate::sql::files::values::{ColumnBuilder, Fault, Rules, Target, quoted, sift};
use crate::sql::files::{Records, Rejected};

/// Reached only by records that leave most columns out. A row costs as much as `ROW_CELLS` values.
const MAX_CELLS: usize = 4 << 20;
const ROW_CELLS: usize = 16;

pub(crate) struct Batch<'a> {
    text: &'a [u8],
    rules: &'a Rules,
    /// Where the first bytes that are not UTF-8 lie, from the latest record on.
    invalid_at: usize,
    pub columns: Vec<ColumnBuilder<'a>>,
    /// Of every record, good or bad.
    spans: Vec<Range<usize>>,
    faults: Vec<Fault>,
}

impl<'a> Batch<'a> {
    pub fn new(text: &'a [u8], targets: &'a [Target], rules: &'a Rules) -> Self {
        let columns = targets.iter().map(|target| ColumnBuilder::new(target, rules)).collect();
        Self { text, rules, invalid_at: first_invalid(text, 0), columns, spans: Vec::new(), faults: Vec::new() }
    }

    pub fn is_full(&self) -> bool {
        self.spans.len() * (self.columns.len() + ROW_CELLS) >= MAX_CELLS
    }

    /// Starts a row, and says whether it is text. If so it needs a value in every column, or else to be rejected.
    pub fn begin(&mut self, span: Range<usize>) -> Result<bool, Ending> {
        if span.len() > MAX_RECORD_BYTES {
            return Err(Ending::RecordIsTooLong);
        }
        if self.invalid_at < span.start {
            self.invalid_at = first_invalid(self.text, span.start);
        }
        let is_text = self.invalid_at >= span.end;
        self.spans.push(span.clone());
        if !is_text {
            let around = &self.text[span.start.max(self.invalid_at.saturating_sub(30))..span.end];
            self.reject(self.invalid_at, self.rules.caller.invalid_text(&quoted(around)));
        }
        Ok(is_text)
    }

    /// Rejects the row just begun, which has no values yet.
    pub fn reject(&mut self, at: usize, message: String) {
        self.faults.push(Fault { row: self.spans.len() - 1, column: None, at, message });
        self.columns.iter_mut().for_each(ColumnBuilder::push_null);
    }

    /// `end` is where decoding stopped.
    pub fn finish(mut self, end: usize, ending: Ending) -> Result<Decoded> {
        let mut arrays = Vec::with_capacity(self.columns.len());
        for (column, builder) in self.columns.into_iter().enumerate() {
            let (array, faults) = builder.finish()?;
            arrays.push(array);
            self.faults.extend(faults.into_iter().map(|fault| Fault { column: Some(column), ..fault }));
        }
        let arrays = sift(arrays, self.spans.len(), &mut self.faults)?;
        let mut records = Records { arrays, row_numbers: Vec::new(), lines: Vec::new(), rejected: Vec::new() };
        let (mut cursor, mut faults) = (Cursor::new(self.text), self.faults.into_iter().peekable());
        for (row, span) in self.spans.iter().enumerate() {
            let row_number = row as u64 + 1;
            let Some(Fault { column, at, message, .. }) = faults.next_if(|fault| fault.row == row) else {
                records.lines.push(cursor.lines_before(span.start) + 1);
                records.row_numbers.push(row_number);
                continue;
            };
            let place = cursor.place(at.clamp(span.start, span.end));
            let (line, character, byte_offset) = (place.lines + 1, place.characters + 1, place.bytes);
            let record = String::from_utf8_lossy(&self.text[span.clone()]).into_owned();
            records.rejected.push(Rejected { line, character, byte_offset, row_number, column, message, record });
        }
        Ok(Decoded { records, last_record: self.spans.pop().unwrap_or_default(), end: cursor.place(end), ending })
    }
}

fn first_invalid(text: &[u8], from: usize) -> usize {
    simdutf8::compat::from_utf8(&text[from..]).err().map_or(text.len(), |error| from + error.valid_up_to())
}
