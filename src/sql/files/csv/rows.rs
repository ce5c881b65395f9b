//! The data rows of one file: the records between its header and its footer, each checked against its layout.

use std::collections::VecDeque;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use super::layout::{Layout, open_records};
use super::options::Options;
use super::records::{Record, RecordReader, excerpt};
use crate::error::{Error, Result};

pub(super) struct Rows<'a> {
    path: &'a Path,
    layout: &'a Layout,
    options: &'a Options,
    reader: RecordReader<BufReader<File>>,
    /// Records read early, to know which are the last.
    ahead: VecDeque<Record>,
    current: Record,
}

impl<'a> Rows<'a> {
    pub fn open(path: &'a Path, layout: &'a Layout, options: &'a Options) -> Result<Self> {
        let mut reader = open_records(path, layout.dialect, layout.skip_lines)?;
        let mut current = Record::default();
        for _ in 0..layout.header_rows {
            if !reader.read(&mut current).map_err(|error| error.within(path.display()))? {
                break;
            }
        }
        Ok(Self { path, layout, options, reader, ahead: VecDeque::new(), current })
    }

    pub fn bytes_read(&self) -> u64 {
        self.reader.bytes_read()
    }

    pub fn next_row(&mut self) -> Result<Option<&Record>> {
        let found = self.advance().map_err(|error| error.within(self.path.display()))?;
        Ok(found.then_some(&self.current))
    }

    fn advance(&mut self) -> Result<bool> {
        while self.ahead.len() <= self.options.footer_rows.unwrap_or(1) && self.reader.read(&mut self.current)? {
            self.ahead.push_back(std::mem::take(&mut self.current));
        }
        if self.ahead.len() <= self.options.footer_rows.unwrap_or(0) {
            return Ok(false);
        }
        self.current = self.ahead.pop_front().unwrap_or_default();
        if self.ahead.is_empty() && self.options.footer_rows.is_none() {
            self.refuse_totals()?;
        }
        self.check_width()?;
        Ok(true)
    }

    /// Read as data, a row of totals would double every sum.
    fn refuse_totals(&self) -> Result<()> {
        let label = self.current.texts().find(|text| !text.is_empty()).unwrap_or_default();
        let words = label.trim_end_matches(':').to_lowercase();
        if self.layout.names.len() > 1 && matches!(words.as_str(), "total" | "totals" | "grand total") {
            let (line, label) = (self.current.line, excerpt(label));
            return Err(Error::invalid(format!(
                "line {line} starts with {label} and looks like a row of totals; \
                 pass skip_footer => 1 to drop it, or skip_footer => 0 to read it as data"
            )));
        }
        Ok(())
    }

    fn check_width(&self) -> Result<()> {
        let (row, columns) = (&self.current, self.layout.names.len());
        let remedy = if row.len() < columns && !self.options.null_padding {
            "mend the line, or pass null_padding => TRUE to fill it with NULLs or skip_footer => 1 to drop a last line"
        } else if row.len() > self.layout.max_fields || row.extent() > columns {
            "quote the values that hold the delimiter, or pass delimiter => 'x', or skip => n to drop title lines"
        } else {
            return Ok(());
        };
        let delimiter = char::from(self.layout.dialect.delimiter).to_string();
        let text = excerpt(&row.texts().collect::<Vec<_>>().join(&delimiter));
        let (line, fields, first_line) = (row.line, row.len(), self.layout.skip_lines + 1);
        let noun = if fields == 1 { "field" } else { "fields" };
        Err(Error::invalid(format!(
            "line {line} has {fields} {noun} but line {first_line} has {columns} columns: {text}; {remedy}"
        )))
    }
}
