//! `read_csv`: works out the columns of delimited files from a sample, then reads them as typed batches.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::array::timezone::Tz;
use datafusion::common::ScalarValue;
use datafusion::common::stats::Precision;

use super::decode::{Blanks, CsvDecoder, Width};
use super::layout::{Heading, Layout, best_sample};
use super::records::{Dialect, Record};
use super::sample::{DELIMITERS, Sample, skip_lines};
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use crate::sql::files::arguments::{Arguments, Function};
use crate::sql::files::source::{Chunk, FileColumn, Files, ReadRequest, Tally};
use crate::sql::files::text::{self, Input};
use crate::sql::files::values::{Caller, DecimalMark, Profile, Reading, Rules, Target, quoted};
use crate::sql::files::{Records, match_columns};
use crate::types::UTC;

pub(crate) fn open(paths: Vec<PathBuf>, named: &[(String, ScalarValue)], monitor: &Monitor) -> Result<Arc<dyn Files>> {
    let arguments = Arguments::parse(Function::Csv, named)?;
    let mut files: Vec<CsvFile> = Vec::new();
    for path in paths {
        monitor.check_cancelled()?;
        let (_, layout) = detect(&path, &arguments)?;
        let first = files.first().map_or((&*path, &*layout.names), |first| (&*first.path, &*first.layout.names));
        let positions = match_columns(first, (&path, &layout.names))?;
        files.push(CsvFile { path, layout, positions });
    }
    let (columns, readings, row_count) = (Vec::new(), Vec::new(), Precision::Absent);
    let mut table = CsvFiles { files, arguments, monitor: monitor.clone(), columns, readings, row_count };
    table.choose_types()?;
    Ok(Arc::new(table))
}

/// The file's text from its first row of data on.
fn detect(path: &Path, arguments: &Arguments) -> Result<(Input, Layout)> {
    let mut input = arguments.open(path)?;
    let dialect = |delimiter| Dialect {
        delimiter: vec![delimiter],
        terminator: None,
        quote: arguments.quote,
        escape: None,
        unquoted_escape: None,
        trim_space: arguments.trim_space,
        multi_line: true,
    };
    let mut read = || {
        let delimiters = arguments.delimiter.map_or(DELIMITERS.to_vec(), |delimiter| vec![delimiter]);
        skip_lines(&mut input, &Dialect { quote: None, ..dialect(b',') }, arguments.skip_lines.unwrap_or(0))?;
        let samples = delimiters.into_iter().map(|byte| Sample::read(&mut input, dialect(byte), Caller::Function));
        let sample = best_sample(samples.collect::<Result<_>>()?)?;
        let heading = Heading { has_no_title: arguments.skip_lines.is_some(), header_rows: arguments.header_rows };
        let layout = Layout::read(&mut input, sample, heading, Caller::Function)?;
        layout.ok_or_else(|| Error::invalid("the file has no rows; export it again"))
    };
    let layout = read().map_err(|error| error.within(path.display()))?;
    Ok((input, layout))
}

#[derive(Debug)]
struct CsvFile {
    path: PathBuf,
    layout: Layout,
    /// Where each of the table's columns is in this file.
    positions: Vec<usize>,
}

#[derive(Debug)]
struct CsvFiles {
    files: Vec<CsvFile>,
    arguments: Arguments,
    monitor: Monitor,
    columns: Vec<FileColumn>,
    readings: Vec<Result<Reading>>,
    row_count: Precision<usize>,
}

impl CsvFiles {
    fn choose_types(&mut self) -> Result<()> {
        let first = self.files.first().ok_or_else(|| Error::internal("there is no file to read"))?;
        let (names, conventions) = (&first.layout.names, self.arguments.conventions);
        let declared = self.arguments.declared_types(names, &first.path)?;
        let (mut profiles, mut scratch) = (vec![Profile::new(conventions); names.len()], String::new());
        let (all, targets): (Vec<_>, Vec<_>) = (0..names.len()).map(|column| (column, Target::TEXT)).unzip();
        let mut tally = Tally::new(self.arguments.sample_rows, Vec::new());
        for (number, file) in self.files.iter().enumerate() {
            self.read_file(file, (&all, &targets), UTC.parse()?, &mut tally, &mut |records| {
                for (profile, texts) in profiles.iter_mut().zip(&records.arrays) {
                    for (text, &line) in texts.as_string::<i32>().iter().zip(&records.lines) {
                        if let Some(text) = text.map(str::trim_ascii).filter(|text| !text.is_empty()) {
                            profile.add(text, (number, line), &mut scratch);
                        }
                    }
                }
                Ok(())
            })?;
        }
        self.row_count = tally.estimate(self.files.iter().map(|file| &*file.path));
        let neighbours = if first.layout.dialect.delimiter == b"," {
            Some(DecimalMark::Point)
        } else {
            profiles.iter().any(Profile::needs_decimal_comma).then_some(DecimalMark::Comma)
        };
        for ((name, profile), declared) in names.iter().zip(&profiles).zip(declared) {
            let reading = profile.reading(declared, conventions, neighbours);
            let reading = reading.map_err(|doubt| doubt.error(&self.files[doubt.place.0].path, name));
            self.columns.push(FileColumn::of(name.clone(), &reading));
            self.readings.push(reading);
        }
        Ok(())
    }

    /// Emits the rows above the footer, for as long as `tally` wants them.
    fn read_file(
        &self,
        file: &CsvFile,
        (columns, targets): (&[usize], &[Target]),
        zone: Tz,
        tally: &mut Tally,
        emit: &mut dyn FnMut(Records) -> Result<()>,
    ) -> Result<()> {
        if tally.is_done() {
            return Ok(());
        }
        let (input, Layout { dialect, width, .. }) = detect(&file.path, &self.arguments)?;
        let null_if = ["\\N".to_owned()].into_iter().chain(self.arguments.null_if.clone()).collect();
        let decoder = CsvDecoder {
            dialect: &dialect,
            width: Width { allows_fewer: self.arguments.null_padding, ..width },
            blanks: Blanks::Rows,
            empty_is_null: true,
            positions: columns.iter().map(|&column| Some(file.positions[column])).collect(),
            targets,
            rules: &Rules { null_if, ..Rules::for_function(zone) },
        };
        let (name, footer_rows) = (file.path.display().to_string(), self.arguments.footer_rows);
        // Batches wait until enough rows have followed to show that they hold none of the last.
        let (mut waiting, mut last_record) = (VecDeque::<Records>::new(), Vec::new());
        text::decode(input, &name, &decoder, &self.monitor, &mut |records, last| {
            last.clone_into(&mut last_record);
            waiting.push_back(records);
            while waiting.iter().skip(1).map(Records::len).sum::<usize>() >= footer_rows.unwrap_or(0).max(1)
                && let Some(records) = waiting.pop_front()
            {
                tally.pass(records, &name, last.len(), emit)?;
            }
            Ok(!tally.is_done())
        })?;
        let mut rows = waiting.iter().map(Records::len).sum::<usize>().saturating_sub(footer_rows.unwrap_or(0));
        if let (None, true, Some(last)) = (footer_rows, tally.wants(rows) && width.usual > 1, waiting.back()) {
            let line = last.lines.last().max(last.rejected.last().map(|rejected| &rejected.line));
            refuse_totals(&last_record, &dialect, line.copied().unwrap_or(0)).map_err(|error| error.within(&name))?;
        }
        for mut records in waiting {
            records.truncate(rows);
            rows -= records.len();
            tally.pass(records, &name, last_record.len(), emit)?;
        }
        Ok(())
    }
}

/// Read as data, a row of totals would double every sum.
fn refuse_totals(text: &[u8], dialect: &Dialect, line: u64) -> Result<()> {
    let mut record = Record::new(text);
    let texts = record.read(dialect, 0, true).map(|()| record.texts()).unwrap_or_default();
    let label = texts.iter().find(|text| !text.is_empty()).map_or("", String::as_str);
    if matches!(label.trim_end_matches(':').to_lowercase().as_str(), "total" | "totals" | "grand total") {
        return Err(Error::invalid(format!(
            "line {line} starts with {} and looks like a row of totals; \
             pass skip_footer => 1 to drop it, or skip_footer => 0 to read it as data",
            quoted(label)
        )));
    }
    Ok(())
}

impl Files for CsvFiles {
    fn columns(&self) -> &[FileColumn] {
        &self.columns
    }

    fn row_count(&self) -> Precision<usize> {
        self.row_count
    }

    fn read(&self, request: &ReadRequest, emit: &mut dyn FnMut(Chunk) -> Result<()>) -> Result<()> {
        let (targets, mut tally) = (request.targets(&self.readings)?, request.tally(&self.columns));
        self.files.iter().try_for_each(|file| {
            self.read_file(file, (&request.columns, &targets), request.zone, &mut tally, &mut |rows| emit(rows.into()))
        })
    }
}
