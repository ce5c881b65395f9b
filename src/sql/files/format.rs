//! A file format: how COPY and INFER_SCHEMA read a file, and how COPY writes one.

use std::collections::HashMap;
use std::fmt::Display;
use std::fs::File;

use arrow::array::timezone::Tz;
use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;

use super::columnar::{self, ParquetWriter};
use super::compression::Compression;
use super::csv::{self, CsvFormat, CsvWriter};
use super::json::{self, JsonFormat, JsonWriter};
use super::options::{FileType, FormatOption, Options};
use super::text::{Charset, Input, Output};
use super::values::{Caller, Formats, Rules, Target, quoted};
use crate::catalog::OptionValue;
use crate::error::{Error, ErrorKind, Result};
use crate::monitor::Monitor;
use crate::types::{ColumnType, display_name};

/// The columns to make of each record.
#[derive(Clone, Debug)]
pub(crate) enum Wanted {
    /// CSV fields in order, NULL past the last. In the other formats, the one column takes the whole record.
    Positions { types: Vec<ColumnType>, checks_count: bool },
    /// A missing field is NULL, and an extra one is left out.
    Names { columns: Vec<(String, ColumnType)>, ignores_case: bool },
}

#[derive(Clone, Debug)]
pub(crate) struct ReadOptions {
    pub zone: Tz,
    pub truncates_strings: bool,
    pub monitor: Monitor,
}

/// A batch of good rows in the wanted types, and the bad rows met among them. Rows and lines count from 1.
pub(crate) struct Records {
    pub arrays: Vec<ArrayRef>,
    pub row_numbers: Vec<u64>,
    /// Where each row starts. In a binary format this is its number.
    pub lines: Vec<u64>,
    pub rejected: Vec<Rejected>,
}

/// A bad row, and where in the unpacked text its first fault lies.
#[derive(Clone, Debug)]
pub(crate) struct Rejected {
    pub line: u64,
    pub character: u64,
    pub byte_offset: u64,
    pub row_number: u64,
    /// Among the wanted columns.
    pub column: Option<usize>,
    /// Names the value and the remedy, but not the place.
    pub message: String,
    pub record: String,
}

pub(crate) trait FileWriter: Send {
    fn write(&mut self, batch: &RecordBatch) -> Result<()>;

    /// About how large the file is so far.
    fn bytes_written(&self) -> u64;

    fn finish(self: Box<Self>) -> Result<File>;
}

#[derive(Clone, Debug)]
pub(crate) struct FileFormat {
    options: Options,
    syntax: Syntax,
    /// `None` is AUTO.
    compression: Option<Compression>,
    charset: Charset,
    formats: Formats,
}

#[derive(Clone, Debug)]
enum Syntax {
    Csv(CsvFormat),
    Json(JsonFormat),
    Binary,
}

/// A file to read, with all that reading it takes.
pub(super) struct Source<'a, Contents = Input> {
    pub contents: Contents,
    pub name: &'a str,
    pub rules: &'a Rules,
    pub monitor: &'a Monitor,
}

impl FileFormat {
    /// Refuses any option that would not be honoured. Without TYPE, the format is CSV.
    pub fn new(given: &[(String, OptionValue)]) -> Result<Self> {
        let options = Options::new(given)?;
        let syntax = match options.file_type {
            FileType::Csv => Syntax::Csv(options.csv()?),
            FileType::Json => Syntax::Json(options.json()),
            _ => Syntax::Binary,
        };
        let (compression, charset, formats) = (options.compression(), options.charset()?, options.formats());
        Ok(Self { options, syntax, compression, charset, formats })
    }

    pub fn file_type(&self) -> FileType {
        self.options.file_type
    }

    /// Every option of this type of file, TYPE first.
    pub fn options(&self) -> Vec<FormatOption> {
        self.options.list()
    }

    /// Of the files that are written, with its dot.
    pub fn extension(&self) -> String {
        match (self.options.text("FILE_EXTENSION"), &self.syntax) {
            (Some(stated), _) => format!(".{}", stated.trim_start_matches('.')),
            (None, Syntax::Binary) => format!(".{}", self.file_type()).to_lowercase(),
            _ => format!(".{}{}", self.file_type(), self.packing().extension()).to_lowercase(),
        }
    }

    /// Emits the records in the file's order. An error is a fault of the whole file, or comes from `emit`.
    pub fn read(
        &self,
        file: File,
        name: &str,
        wanted: &Wanted,
        options: &ReadOptions,
        emit: &mut dyn FnMut(Records) -> Result<()>,
    ) -> Result<()> {
        let file_type = self.file_type();
        if file_type != FileType::Csv && matches!(wanted, Wanted::Positions { types, .. } if types.len() > 1) {
            return Err(Error::invalid(format!(
                "a {file_type} record is one VARIANT; to load several columns, set MATCH_BY_COLUMN_NAME or select paths of $1"
            )));
        }
        let rules = &Rules { truncates_strings: options.truncates_strings, ..self.rules(options.zone) };
        let source = Source { contents: file, name, rules, monitor: &options.monitor };
        match &self.syntax {
            Syntax::Csv(format) => csv::read(format, self.as_text(source)?, wanted, emit),
            Syntax::Json(format) => json::read(format, self.as_text(source)?, wanted, emit),
            Syntax::Binary => columnar::read((file_type, self.options.flag("BINARY_AS_TEXT")), source, wanted, emit),
        }
    }

    /// Columns into which the file loads with this format, judging text by its first rows.
    pub fn infer(&self, file: File, name: &str, options: &ReadOptions) -> Result<Vec<(String, ColumnType)>> {
        let source = Source { contents: file, name, rules: &self.rules(options.zone), monitor: &options.monitor };
        match &self.syntax {
            Syntax::Csv(format) => csv::infer(format, self.as_text(source)?),
            Syntax::Json(format) => json::infer(format, self.as_text(source)?),
            Syntax::Binary => columnar::infer(self.file_type(), source),
        }
    }

    /// JSON and Parquet always name their columns, whatever `has_header` says.
    pub fn writer(&self, schema: SchemaRef, has_header: bool, zone: Tz, out: File) -> Result<Box<dyn FileWriter>> {
        let (rules, output) = (self.rules(zone), |out| Output::new(out, self.packing(), self.charset.encoding));
        Ok(match (&self.syntax, self.file_type()) {
            (Syntax::Csv(format), _) => {
                let has_header = has_header || format.parse_header;
                Box::new(CsvWriter::new(format.clone(), rules, &schema, has_header, output(out)?)?)
            }
            (Syntax::Json(format), _) => Box::new(JsonWriter::new(format, rules, &schema, output(out)?)?),
            (_, FileType::Parquet) => Box::new(ParquetWriter::new(&schema, self.options.parquet_codec(), zone, out)?),
            (_, other) => {
                return Err(Error::unsupported(format!(
                    "{other} files can only be read; unload as PARQUET, CSV or JSON"
                )));
            }
        })
    }

    fn packing(&self) -> Compression {
        self.compression.unwrap_or(Compression::Gzip)
    }

    fn rules(&self, zone: Tz) -> Rules {
        let (trim_space, null_if) = (self.options.flag("TRIM_SPACE"), self.options.null_if());
        Rules {
            caller: Caller::Copy,
            zone,
            truncates_strings: false,
            formats: self.formats.clone(),
            trim_space,
            null_if,
        }
    }

    fn as_text<'a>(&self, Source { contents, name, rules, monitor }: Source<'a, File>) -> Result<Source<'a>> {
        let contents = Input::open(contents, self.compression, self.charset, Caller::Copy);
        Ok(Source { contents: contents.map_err(|error| error.within(name))?, name, rules, monitor })
    }
}

impl Wanted {
    pub(super) fn targets(&self) -> Vec<Target> {
        match self {
            Self::Positions { types, .. } => types.iter().copied().map(Target::of).collect(),
            Self::Names { columns, .. } => columns.iter().map(|&(_, column_type)| Target::of(column_type)).collect(),
        }
    }

    pub(super) fn by_name(&self) -> Option<ByName> {
        let Self::Names { columns, ignores_case } = self else { return None };
        Some(ByName::new(columns.iter().map(|(name, _)| name), *ignores_case))
    }

    /// Where each named column is among a file's.
    pub(super) fn positions_in(&self, names: &[String]) -> Result<Vec<Option<usize>>> {
        let (by_name, mut positions) = (self.by_name(), vec![None; self.targets().len()]);
        for (position, name) in names.iter().enumerate() {
            let column = by_name.as_ref().and_then(|by_name| by_name.find(name));
            if let Some(earlier) = column.and_then(|column| positions[column].replace(position)) {
                let (one, other) = (quoted(&names[earlier]), quoted(name));
                return Err(Error::invalid(format!("its columns {one} and {other} match the same column; rename one")));
            }
        }
        if positions.iter().all(Option::is_none) && !positions.is_empty() {
            let remedy = match self {
                Self::Names { ignores_case: false, .. } => {
                    "set MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE, or rename them"
                }
                _ => "rename them, or load by position",
            };
            let names = quoted(names.join(", "));
            return Err(Error::invalid(format!("none of its columns ({names}) is one of the table's; {remedy}")));
        }
        Ok(positions)
    }
}

/// Finds a field's column.
pub(super) struct ByName {
    exact: HashMap<String, usize>,
    upper_case: HashMap<String, usize>,
}

impl ByName {
    pub fn new<'a>(names: impl IntoIterator<Item = &'a String>, ignores_case: bool) -> Self {
        let names: Vec<(String, usize)> = names.into_iter().cloned().zip(0..).collect();
        let upper_case = names.iter().filter(|_| ignores_case).map(|(name, column)| (name.to_uppercase(), *column));
        Self { upper_case: upper_case.rev().collect(), exact: names.into_iter().collect() }
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        let loosely = || (!self.upper_case.is_empty()).then(|| self.upper_case.get(&name.to_uppercase())).flatten();
        self.exact.get(name).or_else(loosely).copied()
    }
}

impl Records {
    /// Good and bad.
    pub(super) fn len(&self) -> usize {
        self.row_numbers.len() + self.rejected.len()
    }

    /// Keeps the first records, good or bad.
    pub(super) fn truncate(&mut self, count: usize) {
        let first = self.row_numbers.first().into_iter().chain(self.rejected.first().map(|it| &it.row_number)).min();
        let end = first.map_or(0, |first| first.saturating_add(count as u64));
        self.rejected.retain(|rejected| rejected.row_number < end);
        let good = self.row_numbers.partition_point(|&row| row < end);
        self.row_numbers.truncate(good);
        self.lines.truncate(good);
        self.arrays.iter_mut().for_each(|array| *array = array.slice(0, good));
    }
}

impl Rejected {
    pub(super) fn error(&self, file: &str, column: Option<&str>) -> Error {
        let column = column.map(|name| format!(", column {}", display_name(name))).unwrap_or_default();
        Error::invalid(format!("{file}: line {}{column}: {}", self.line, self.message))
    }
}

pub(super) fn unwritable(cause: impl Display) -> Error {
    Error::new(ErrorKind::Io, format!("cannot write the file: {cause}"))
}
