//! `read_csv`: works out the columns of delimited files from a sample, then reads them as typed batches.

mod infer;
mod layout;
mod options;
mod records;
mod rows;
mod spelling;

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{Array, ArrayRef, StringBuilder};
use datafusion::common::ScalarValue;
use datafusion::common::stats::Precision;

use self::infer::{Ambiguity, Profile, Reading};
use self::layout::Layout;
use self::options::Options;
use self::records::excerpt;
use self::rows::Rows;
use self::spelling::DecimalMark;
use super::match_columns;
use super::scan::{BATCH_BYTES, BATCH_ROWS, Chunk, FileColumn, Files, ReadRequest};
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use crate::sql::convert::{OnError, convert};
use crate::types::{ColumnType, display_name, suggestion};

pub(super) fn open(paths: Vec<PathBuf>, named: &[(String, ScalarValue)], monitor: &Monitor) -> Result<Arc<dyn Files>> {
    let options = Options::parse(named)?;
    let mut files: Vec<CsvFile> = Vec::new();
    for path in paths {
        monitor.check_cancelled()?;
        let layout = Layout::detect(&path, &options)?;
        let first = files.first().map_or((&*path, &*layout.names), |first| (&*first.path, &*first.layout.names));
        let positions = match_columns(first, (&path, &layout.names))?;
        files.push(CsvFile { path, layout, positions });
    }
    let first = files.first().ok_or_else(|| Error::internal("there is no file to read"))?;
    let declared = declared_types(first, &options)?;
    let (profiles, row_count) = sample(&files, declared.len(), &options, monitor)?;

    let neighbours = if first.layout.dialect.delimiter == b',' {
        Some(DecimalMark::Point)
    } else {
        profiles.iter().any(Profile::needs_decimal_comma).then_some(DecimalMark::Comma)
    };
    let (mut columns, mut readings) = (Vec::new(), Vec::new());
    for ((name, profile), declared) in first.layout.names.iter().zip(&profiles).zip(declared) {
        let reading = profile.reading(declared, &options, neighbours).map_err(|Ambiguity { place, message }| {
            let as_text = format!("{} VARCHAR", display_name(name)).replace('\'', "''");
            files[place.0].value_error(place.1, name, &format!("{message}, or types => '{as_text}' to keep the text"))
        });
        columns.push(FileColumn { name: name.clone(), column_type: reading.clone().map(|known| known.column_type) });
        readings.push(reading);
    }
    Ok(Arc::new(CsvFiles { files, options, columns, readings, row_count }))
}

/// The type that the options give each column, if any.
fn declared_types(file: &CsvFile, options: &Options) -> Result<Vec<Option<ColumnType>>> {
    let names = file.layout.names.iter().map(String::as_str);
    let mut declared = vec![options.all_varchar.then_some(ColumnType::VARCHAR); names.len()];
    for (name, column_type) in &options.types {
        let position = name.find(names.clone()).ok_or_else(|| {
            let (path, hint) = (file.path.display(), suggestion(&name.text, names.clone()));
            Error::invalid(format!("types names the column {}, which {path} lacks{hint}", display_name(&name.text)))
        })?;
        declared[position] = Some(*column_type);
    }
    Ok(declared)
}

/// Profiles the first rows, and counts the rows or estimates them from the bytes left over.
fn sample(
    files: &[CsvFile],
    columns: usize,
    options: &Options,
    monitor: &Monitor,
) -> Result<(Vec<Profile>, Precision<usize>)> {
    let mut profiles = vec![Profile::new(options); columns];
    let (mut count, mut bytes_read, mut scratch) = (0, 0, String::new());
    for (file_number, file) in files.iter().enumerate() {
        let mut rows = Rows::open(&file.path, &file.layout, options)?;
        while let Some(row) = rows.next_row()? {
            monitor.check_cancelled()?;
            if count == options.sample_rows {
                let bytes: u64 = files.iter().filter_map(|file| file.path.metadata().ok()).map(|file| file.len()).sum();
                let estimate = count as f64 * bytes as f64 / (bytes_read + rows.bytes_read()) as f64;
                return Ok((profiles, Precision::Inexact(estimate as usize)));
            }
            count += 1;
            for (profile, &position) in profiles.iter_mut().zip(&file.positions) {
                if let Some(text) = options.value(row.field(position)).map(str::trim).filter(|text| !text.is_empty()) {
                    profile.add(text, (file_number, row.line), &mut scratch);
                }
            }
        }
        bytes_read += rows.bytes_read();
    }
    Ok((profiles, Precision::Exact(count)))
}

#[derive(Debug)]
struct CsvFile {
    path: PathBuf,
    layout: Layout,
    /// Where each of the table's columns is in this file.
    positions: Vec<usize>,
}

impl CsvFile {
    fn value_error(&self, line: u64, column: &str, message: &str) -> Error {
        Error::invalid(format!("{}: line {line}, column {}: {message}", self.path.display(), display_name(column)))
    }
}

#[derive(Debug)]
struct CsvFiles {
    files: Vec<CsvFile>,
    options: Options,
    columns: Vec<FileColumn>,
    readings: Vec<Result<Reading>>,
    row_count: Precision<usize>,
}

impl Files for CsvFiles {
    fn columns(&self) -> &[FileColumn] {
        &self.columns
    }

    fn row_count(&self) -> Precision<usize> {
        self.row_count
    }

    fn read(&self, request: &ReadRequest, emit: &mut dyn FnMut(Chunk) -> Result<()>) -> Result<()> {
        let mut rows_wanted = request.limit;
        for file in &self.files {
            let builders = request.columns.iter().map(|&column| {
                let (name, reading) = (&self.columns[column].name, self.readings[column].clone()?);
                let (position, texts) = (file.positions[column], StringBuilder::with_capacity(0, 0));
                Ok(ColumnBuilder { file, name, position, reading, texts, scratch: String::new() })
            });
            let mut builders = builders.collect::<Result<Vec<_>>>()?;
            let mut rows = Rows::open(&file.path, &file.layout, &self.options)?;
            loop {
                let (mut lines, end) = (Vec::new(), rows.bytes_read() + BATCH_BYTES as u64);
                while lines.len() < BATCH_ROWS.min(rows_wanted) && rows.bytes_read() < end {
                    let Some(row) = rows.next_row()? else { break };
                    lines.push(row.line);
                    for builder in &mut builders {
                        builder.push(self.options.value(row.field(builder.position)), row.line)?;
                    }
                }
                if lines.is_empty() {
                    break;
                }
                let arrays = builders.iter_mut().map(|builder| builder.finish(&lines, request.zone));
                emit(Chunk { rows: lines.len(), arrays: arrays.collect::<Result<_>>()? })?;
                rows_wanted -= lines.len();
            }
        }
        Ok(())
    }
}

/// Gathers one column of a batch as text in SQL's spelling, then casts it.
struct ColumnBuilder<'a> {
    file: &'a CsvFile,
    name: &'a str,
    position: usize,
    reading: Reading,
    texts: StringBuilder,
    scratch: String,
}

impl ColumnBuilder<'_> {
    fn push(&mut self, value: Option<&str>, line: u64) -> Result<()> {
        let is_text = matches!(self.reading.column_type, ColumnType::Varchar { .. });
        match if is_text { value } else { value.map(str::trim).filter(|text| !text.is_empty()) } {
            None => self.texts.append_null(),
            Some(text) => match self.reading.respell(text, &mut self.scratch) {
                Some(respelled) => self.texts.append_value(respelled),
                None => return Err(self.misfit(text, line)),
            },
        }
        Ok(())
    }

    fn finish(&mut self, lines: &[u64], zone: Tz) -> Result<ArrayRef> {
        let texts = self.texts.finish();
        let values = convert(&(Arc::new(texts.clone()) as ArrayRef), self.reading.column_type, zone, OnError::Null)?;
        if values.null_count() > texts.null_count()
            && let Some(row) = (0..texts.len()).find(|&row| values.is_null(row) && texts.is_valid(row))
        {
            return Err(self.misfit(texts.value(row), lines[row]));
        }
        Ok(values)
    }

    fn misfit(&self, text: &str, line: u64) -> Error {
        let remedy = if self.reading.is_declared {
            "; mend the value, or give the column another type"
        } else {
            ", the type of the first rows; pass sample_size => -1 to choose types from all rows, or set it with types"
        };
        let message = format!("{} does not fit {}{remedy}", excerpt(text), self.reading.column_type);
        self.file.value_error(line, self.name, &message)
    }
}
