//! `read_json`: a column for each key of the sampled objects.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::timezone::Tz;
use datafusion::common::ScalarValue;
use datafusion::common::stats::Precision;

use super::JsonFormat;
use super::decode::{Shape, decode};
use super::survey::{Survey, WHOLE_COLUMN};
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use crate::sql::files::arguments::{Arguments, Function};
use crate::sql::files::format::{ByName, Source};
use crate::sql::files::source::{Chunk, FileColumn, Files, ReadRequest, Tally};
use crate::sql::files::unique_names;
use crate::sql::files::values::{Reading, Rules};
use crate::types::{ColumnType, UTC};

pub(crate) fn open(paths: Vec<PathBuf>, named: &[(String, ScalarValue)], monitor: &Monitor) -> Result<Arc<dyn Files>> {
    let arguments = Arguments::parse(Function::Json, named)?;
    let (strip_outer_array, duplicates) = (arguments.strip_outer_array, arguments.duplicates);
    let format = JsonFormat { strip_outer_array, strip_null_values: false, multi_line: true, duplicates };
    let reader = Reader { paths, arguments, format, monitor: monitor.clone() };
    let (mut survey, mut tally) =
        (Survey::new(reader.arguments.conventions), Tally::new(reader.arguments.sample_rows, Vec::new()));
    reader.each_file(UTC.parse()?, &mut tally, |file, source, tally| survey.add_file(&format, source, file, tally))?;

    let first = reader.paths.first().map_or(Path::new(""), PathBuf::as_path);
    if tally.is_empty() {
        return Err(Error::invalid("the file has no rows, from which to choose columns").within(first.display()));
    }
    let is_whole = survey.has_non_objects || survey.keys.is_empty();
    let keys: Vec<String> = survey.keys.iter().map(|key| key.name.clone()).filter(|_| !is_whole).collect();
    let names = if is_whole { vec![WHOLE_COLUMN.to_owned()] } else { unique_names(keys.iter().map(String::as_str)) };
    let declared = reader.arguments.declared_types(&names, first)?;
    let reading = |(column, declared): (usize, Option<ColumnType>)| match is_whole {
        true => Ok(Reading::plain(declared.unwrap_or(ColumnType::Variant), true)),
        false => survey
            .reading(&survey.keys[column], declared)
            .map_err(|doubt| doubt.error(&reader.paths[doubt.place.0], &names[column])),
    };
    let readings: Vec<_> = declared.into_iter().enumerate().map(reading).collect();
    let columns = names.into_iter().zip(&readings).map(|(name, reading)| FileColumn::of(name, reading)).collect();
    let row_count = tally.estimate(reader.paths.iter().map(PathBuf::as_path));
    Ok(Arc::new(JsonFiles { reader, keys, columns, readings, row_count }))
}

#[derive(Debug)]
struct Reader {
    paths: Vec<PathBuf>,
    arguments: Arguments,
    format: JsonFormat,
    monitor: Monitor,
}

impl Reader {
    fn each_file(
        &self,
        zone: Tz,
        tally: &mut Tally,
        mut read: impl FnMut(usize, Source, &mut Tally) -> Result<()>,
    ) -> Result<()> {
        let rules = &Rules { null_if: self.arguments.null_if.iter().cloned().collect(), ..Rules::for_function(zone) };
        for (file, path) in self.paths.iter().enumerate() {
            if !tally.is_done() {
                let (contents, name) = (self.arguments.open(path)?, &path.display().to_string());
                read(file, Source { contents, name, rules, monitor: &self.monitor }, tally)?;
            }
        }
        Ok(())
    }
}

#[derive(Debug)]
struct JsonFiles {
    reader: Reader,
    /// Of the columns. There are none if the one column holds whole records.
    keys: Vec<String>,
    columns: Vec<FileColumn>,
    readings: Vec<Result<Reading>>,
    row_count: Precision<usize>,
}

impl Files for JsonFiles {
    fn columns(&self) -> &[FileColumn] {
        &self.columns
    }

    fn row_count(&self) -> Precision<usize> {
        self.row_count
    }

    fn read(&self, request: &ReadRequest, emit: &mut dyn FnMut(Chunk) -> Result<()>) -> Result<()> {
        let targets = request.targets(&self.readings)?;
        let shape = if self.keys.is_empty() {
            Shape::Whole
        } else {
            let wanted = ByName::new(request.columns.iter().map(|&column| &self.keys[column]), false);
            Shape::Fields { wanted, known: Some(ByName::new(&self.keys, false)) }
        };
        self.reader.each_file(request.zone, &mut request.tally(&self.columns), |_, source, tally| {
            let name = source.name;
            decode(&self.reader.format, source, &shape, &targets, &mut |records, last| {
                tally.pass(records, name, last.len(), &mut |records| emit(records.into()))?;
                Ok(!tally.is_done())
            })
        })
    }
}
