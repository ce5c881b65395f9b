//! Reads a CSV file as a file format describes it, and objects where the file is plainly something else.

use arrow::array::AsArray;

use super::decode::{Blanks, CsvDecoder, Width};
use super::layout::{Heading, Layout};
use super::records::Dialect;
use super::sample::{DELIMITERS, Sample, skip_lines};
use crate::error::{Error, Result};
use crate::sql::files::format::Source;
use crate::sql::files::text::{self, Input};
use crate::sql::files::values::{Caller, Conventions, Profile, Target};
use crate::sql::files::{Records, SAMPLE_ROWS, Wanted};
use crate::types::ColumnType;

#[derive(Clone, Debug)]
pub(crate) struct CsvFormat {
    pub dialect: Dialect,
    pub is_delimiter_stated: bool,
    pub is_trimming_stated: bool,
    /// What ends a record that is written.
    pub terminator: String,
    pub skip_header: usize,
    pub parse_header: bool,
    pub blanks: Blanks,
    pub empty_is_null: bool,
    pub checks_count: bool,
}

impl CsvFormat {
    /// Leaves `input` at the first row of data. `None` if there are no rows at all.
    fn layout(&self, input: &mut Input, columns_wanted: usize) -> Result<Option<Layout>> {
        skip_lines(input, &self.dialect, self.skip_header.saturating_sub(1))?;
        let mut sample = Sample::read(input, self.dialect.clone(), Caller::Copy)?;
        if !self.is_delimiter_stated {
            self.refuse_other_delimiters(input, &sample, columns_wanted)?;
        }
        // If even the header has them, the spaces are layout rather than data.
        let has_header = self.parse_header || self.skip_header > 0;
        if has_header
            && !self.is_trimming_stated
            && sample.rows.len() > 1
            && sample.rows.iter().all(|row| row.is_spaced)
        {
            return Err(Error::invalid(
                "a space follows each delimiter; set TRIM_SPACE = TRUE, or TRIM_SPACE = FALSE if the spaces are data",
            ));
        }
        if self.parse_header {
            let heading = Heading { has_no_title: false, header_rows: Some(1) };
            return Layout::read(input, sample, heading, Caller::Copy);
        }
        skip_lines(input, &self.dialect, self.skip_header.min(1))?;
        let usual = sample.width;
        let names = (1..=usual).map(|position| format!("c{position}")).collect();
        sample.rows.drain(..self.skip_header.min(1).min(sample.rows.len()));
        let ends_in_delimiter = sample.rows.iter().all(|row| row.extent < usual);
        let with_empty = if ends_in_delimiter { usual } else { 0 };
        let width = Width { usual, with_empty, allows_fewer: false, allows_more: false };
        Ok(Some(Layout { dialect: sample.dialect, names, width }))
    }

    /// Where the count of columns does not give it away, each line of such a file would load as one value.
    fn refuse_other_delimiters(&self, input: &mut Input, sample: &Sample, columns_wanted: usize) -> Result<()> {
        if sample.table_rows() == sample.rows.len() && sample.fault.is_none() {
            return Ok(());
        }
        for delimiter in &DELIMITERS[1..] {
            let other =
                Sample::read(input, Dialect { delimiter: vec![*delimiter], ..self.dialect.clone() }, Caller::Copy)?;
            let fewest_rows = if columns_wanted > 1 { 1 } else { 2 };
            if other.table_rows() > sample.table_rows() && other.table_rows() >= fewest_rows && other.fault.is_none() {
                let delimiter = delimiter.escape_ascii();
                return Err(Error::invalid(format!(
                    "the fields seem to be separated by '{delimiter}'; set FIELD_DELIMITER = '{delimiter}', \
                     or FIELD_DELIMITER = ',' if that is data"
                )));
            }
        }
        Ok(())
    }

    fn decode(
        &self,
        source: Source,
        width: Width,
        (positions, targets): (Vec<Option<usize>>, &[Target]),
        emit: text::Emit,
    ) -> Result<()> {
        let (dialect, blanks, empty_is_null, rules) = (&self.dialect, self.blanks, self.empty_is_null, source.rules);
        let decoder = CsvDecoder { dialect, width, blanks, empty_is_null, positions, targets, rules };
        text::decode(source.contents, source.name, &decoder, source.monitor, emit)
    }
}

pub(crate) fn read(
    format: &CsvFormat,
    mut source: Source,
    wanted: &Wanted,
    emit: &mut dyn FnMut(Records) -> Result<()>,
) -> Result<()> {
    let (targets, name) = (wanted.targets(), source.name);
    if matches!(wanted, Wanted::Names { .. }) && !format.parse_header {
        return Err(Error::invalid("MATCH_BY_COLUMN_NAME needs the names in a CSV file; set PARSE_HEADER = TRUE"));
    }
    let layout = format.layout(&mut source.contents, targets.len()).map_err(|error| error.within(name))?;
    let Some(Layout { names, mut width, .. }) = layout else { return Ok(()) };
    let (positions, checks_count) = match wanted {
        Wanted::Positions { checks_count, .. } => ((0..targets.len()).map(Some).collect(), *checks_count),
        Wanted::Names { .. } => (wanted.positions_in(&names).map_err(|error| error.within(name))?, true),
    };
    if checks_count && matches!(wanted, Wanted::Positions { .. }) {
        width.usual = targets.len();
        width.with_empty = width.with_empty.min(width.usual + 1);
    }
    let is_lenient = !(checks_count && format.checks_count);
    let with_empty = width.with_empty.max(width.usual);
    let width = Width { with_empty, allows_fewer: is_lenient, allows_more: is_lenient, ..width };
    format.decode(source, width, (positions, &targets), &mut |mut records, _| {
        let first = records.rejected.first_mut().filter(|first| first.row_number == 1 && !format.parse_header);
        if let Some(first) = first.filter(|first| !first.record.contains(|c: char| c.is_ascii_digit())) {
            first.message += &format!("; if the line is a title or header, set SKIP_HEADER = {}", first.line);
        }
        emit(records).map(|()| true)
    })
}

pub(crate) fn infer(format: &CsvFormat, mut source: Source) -> Result<Vec<(String, ColumnType)>> {
    let (name, formats) = (source.name, &source.rules.formats);
    let layout = format.layout(&mut source.contents, 1).map_err(|error| error.within(name))?;
    let Some(Layout { names, width, .. }) = layout else { return Ok(Vec::new()) };
    let is_lenient = !format.checks_count;
    let with_empty = width.with_empty.max(width.usual);
    let width = Width { with_empty, allows_fewer: is_lenient, allows_more: is_lenient, ..width };
    let described = [ColumnType::Date, ColumnType::Timestamp { precision: 6 }, ColumnType::Time { precision: 9 }];
    let described: Vec<_> = described.into_iter().filter_map(|to| Some((to, formats.of(to)?))).collect();
    // Each column's profile, and the formats that have read all its values, if it has any.
    let mut columns = vec![(Profile::new(Conventions::default()), None::<Vec<usize>>); names.len()];
    let (positions, mut scratch) = ((0..names.len()).map(Some).collect(), String::new());
    format.decode(source, width, (positions, &vec![Target::TEXT; names.len()]), &mut |records, _| {
        if let Some(rejected) = records.rejected.first() {
            return Err(rejected.error(name, None));
        }
        for ((profile, fitting), texts) in columns.iter_mut().zip(&records.arrays) {
            for text in texts.as_string::<i32>().iter().flatten().map(str::trim).filter(|text| !text.is_empty()) {
                profile.add(text, (0, 0), &mut scratch);
                let fitting = fitting.get_or_insert_with(|| (0..described.len()).collect());
                fitting.retain(|&nth| described[nth].1.read(text).is_some());
            }
        }
        Ok(records.row_numbers.last() < Some(&(SAMPLE_ROWS as u64)))
    })?;
    let types = columns.iter().map(|(profile, fitting)| {
        let described = fitting.iter().flatten().next().map(|&nth| described[nth].0);
        let found = || profile.loadable_type().filter(|&found| formats.of(found).is_none());
        described.or_else(found).unwrap_or(ColumnType::VARCHAR)
    });
    Ok(names.into_iter().zip(types).collect())
}
