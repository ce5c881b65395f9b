//! Finds where the table is in a file: its delimiter, any title above it, and its header.
//!
//! Only the first rows are consulted. A wrong guess cannot pass unnoticed, since every row must then fit the layout.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use super::infer::is_typed;
use super::options::Options;
use super::records::{Dialect, Record, RecordReader, excerpt};
use crate::error::{Error, Result};
use crate::sql::files::{paths, unique_names};

const DELIMITERS: [u8; 4] = *b",;\t|";
const SAMPLE_ROWS: usize = 100;
const SAMPLE_BYTES: u64 = 1 << 20;

#[derive(Debug)]
pub(super) struct Layout {
    pub dialect: Dialect,
    pub skip_lines: u64,
    pub header_rows: usize,
    pub names: Vec<String>,
    /// More than there are names if rows end in a delimiter.
    pub max_fields: usize,
}

pub(super) fn open_records(path: &Path, dialect: Dialect, skip_lines: u64) -> Result<RecordReader<BufReader<File>>> {
    let mut reader = RecordReader::new(BufReader::with_capacity(64 << 10, paths::open(path)?.0), dialect);
    reader.skip_lines(skip_lines)?;
    Ok(reader)
}

impl Layout {
    pub fn detect(path: &Path, options: &Options) -> Result<Self> {
        let delimiters = options.delimiter.map_or(DELIMITERS.to_vec(), |delimiter| vec![delimiter]);
        let samples = delimiters.into_iter().map(|delimiter| Sample::read(path, options, delimiter));
        let samples = samples.collect::<Result<Vec<_>>>()?;
        best_sample(samples).and_then(|sample| Self::of(sample, options)).map_err(|e| e.within(path.display()))
    }

    fn of(sample: Sample, options: &Options) -> Result<Self> {
        let title_rows = if options.skip_lines.is_some() { 0 } else { sample.title_rows(options) };
        let Some((first, below)) = sample.rows[title_rows..].split_first() else {
            return Err(sample.fault.unwrap_or_else(|| Error::invalid("the file has no rows; export it again")));
        };
        let header_rows = match options.header_rows {
            Some(rows) => rows,
            None => count_header_rows(first, below)?,
        };
        // A last column with neither name nor values is only a delimiter at the end of each line.
        let used = below.iter().map(Record::extent).fold(first.extent(), usize::max).clamp(1, first.len());
        let columns = if header_rows == 0 { first.len() } else { used };
        let written = first.texts().take(columns).map(|text| if header_rows == 0 { "" } else { text });
        Ok(Self {
            dialect: sample.dialect,
            skip_lines: first.line - 1,
            header_rows,
            names: unique_names(written),
            max_fields: below.iter().map(Record::len).min().unwrap_or(0).max(first.len()),
        })
    }
}

/// The first rows of a file, as one delimiter divides them.
struct Sample {
    dialect: Dialect,
    rows: Vec<Record>,
    /// What stopped the reading early. It may only mean that the delimiter is wrong.
    fault: Option<Error>,
    /// The commonest number of fields, and how many rows have it.
    width: usize,
    regular_rows: usize,
}

impl Sample {
    fn read(path: &Path, options: &Options, delimiter: u8) -> Result<Self> {
        let dialect = options.dialect(delimiter);
        let mut reader = open_records(path, dialect, options.skip_lines.unwrap_or(0) as u64)?;
        let (mut rows, mut fault, end) = (Vec::new(), None, reader.bytes_read() + SAMPLE_BYTES);
        let mut widths = BTreeMap::new();
        while rows.len() < SAMPLE_ROWS && (reader.bytes_read() < end || rows.len() < 2) {
            let mut record = Record::default();
            if !reader.read(&mut record).map_err(|error| fault = Some(error)).unwrap_or(false) {
                break;
            }
            *widths.entry(record.len()).or_insert(0) += 1;
            rows.push(record);
        }
        let (width, regular_rows) = widths.into_iter().max_by_key(|&(_, count)| count).unwrap_or_default();
        Ok(Self { dialect, rows, fault, width, regular_rows })
    }

    /// How well the delimiter explains the rows: how many it divides, and how many of those alike.
    fn score(&self) -> (usize, usize) {
        let divided = self.rows.iter().filter(|row| row.len() > 1).count();
        let divides_first = self.rows.first().is_some_and(|row| row.len() > 1);
        if self.width > 1 { (divided, self.regular_rows) } else { (usize::from(divides_first), 0) }
    }

    /// The rows above the header. Dropping a row of data would be silent, so there must be evidence for it.
    fn title_rows(&self, options: &Options) -> usize {
        let is_regular = |row: &Record| row.len() == self.width;
        let extent = self.rows.iter().filter(|row| is_regular(row)).map(Record::extent).max().unwrap_or(0);
        let start = self.rows.iter().position(|row| is_regular(row) && row.extent() == extent).unwrap_or(0);
        let (above, [header, below @ ..]) = self.rows.split_at(start) else { return 0 };
        if options.header_rows == Some(0) || header.texts().any(is_typed) {
            return 0;
        }
        let is_set_apart = header.follows_blank && above.iter().all(|row| row.extent() < extent || !is_regular(row));
        let is_narrow = above.iter().all(|row| row.extent() * 2 <= extent);
        let heads_values = below.iter().any(|row| row.texts().any(is_typed));
        let is_caption = |row: &Record| row.extent() == 1 && (extent > 2 || row.field(0).text == "sep=");
        let is_title = is_set_apart || (is_narrow && heads_values) || above.iter().all(is_caption);
        if is_title { start } else { 0 }
    }
}

fn best_sample(samples: Vec<Sample>) -> Result<Sample> {
    let best = samples.iter().map(Sample::score).max().unwrap_or_default();
    let mut leaders = samples.into_iter().filter(|sample| sample.score() == best);
    match (leaders.next(), leaders.next()) {
        (Some(one), Some(other)) if best != (0, 0) => {
            let [one, other] = [one, other].map(|sample| sample.dialect.delimiter.escape_ascii());
            Err(Error::invalid(format!(
                "the delimiter is ambiguous; pass delimiter => '{one}' or delimiter => '{other}'"
            )))
        }
        (leader, _) => leader.ok_or_else(|| Error::internal("no delimiter was tried")),
    }
}

fn count_header_rows(first: &Record, below: &[Record]) -> Result<usize> {
    if let Some(value) = first.texts().find(|text| is_typed(text)) {
        // Tables are often headed by years or dates, after a column of labels.
        let is_year = |text: &str| text.parse().is_ok_and(|year: u16| (1900..2100).contains(&year));
        if is_typed(first.field(0).text.trim()) && !first.texts().all(is_year) {
            return Ok(0);
        }
        let (line, value) = (first.line, excerpt(value));
        return Err(Error::invalid(format!(
            "line {line} could be a header or data, as it holds {value}; pass header => TRUE or header => FALSE"
        )));
    }
    match below {
        [second, data @ ..] if labels_values(second, data) => {
            let (line, skip) = (second.line, second.line - 1);
            Err(Error::invalid(format!(
                "line {line} looks like a second header row; pass header => 2 to drop it, \
                 skip => {skip} to take the names from it, or header => TRUE to read it as data"
            )))
        }
        _ => Ok(1),
    }
}

/// Whether `row` holds only words, set above columns of values as names or units are, and not as `n/a` is.
fn labels_values(row: &Record, data: &[Record]) -> bool {
    let holds_values = |column: usize| {
        let mut texts = data.iter().map(|row| row.field(column).text.trim()).filter(|text| !text.is_empty());
        texts.clone().next().is_some() && texts.all(is_typed)
    };
    let labels = row.texts().enumerate().filter(|&(column, text)| !matches!(text, "" | "\\N") && holds_values(column));
    let labels: HashSet<&str> = labels.map(|(_, text)| text).collect();
    !row.texts().any(is_typed) && labels.len() > usize::from(!row.field(0).text.is_empty())
}
