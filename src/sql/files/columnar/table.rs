//! `read_parquet`: the columns of Parquet files, each in the type that holds all its values.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::common::stats::Precision;
use tempfile::TempPath;

use super::column_type;
use super::fit::Fitter;
use super::parquet::Footer;
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use crate::sql::files::compression::unpacked_copy;
use crate::sql::files::parallel::THREADS;
use crate::sql::files::source::{BATCH_ROWS, Chunk, FileColumn, Files, ReadRequest};
use crate::sql::files::values::{Rules, Target};
use crate::sql::files::{match_columns, paths};
use crate::types::{ColumnType, display_name};

const MAX_LANES: usize = 4;

pub(crate) fn open(
    paths: Vec<PathBuf>,
    options: &[(String, ScalarValue)],
    monitor: &Monitor,
) -> Result<Arc<dyn Files>> {
    if let Some((option, _)) = options.first() {
        return Err(Error::invalid(format!("read_parquet has no options; remove {option}")));
    }
    let mut files: Vec<ParquetFile> = Vec::new();
    let mut columns: Vec<FileColumn> = Vec::new();
    for path in paths {
        monitor.check_cancelled()?;
        let mut file = ParquetFile::open(path, monitor)?;
        if let Some(first) = files.first() {
            file.positions = match_columns((&first.path, &first.names()), (&file.path, &file.names()))?;
            for (column, &position) in columns.iter_mut().zip(&file.positions) {
                let Ok(expected) = column.column_type else { continue };
                column.column_type = file.column(position).column_type.and_then(|found| {
                    let (name, here, there) = (display_name(&column.name), file.path.display(), first.path.display());
                    (found == expected).then_some(found).ok_or_else(|| {
                        Error::invalid(format!(
                            "column {name} is {expected} in {there} but {found} in {here}; read these files separately"
                        ))
                    })
                });
            }
        } else {
            columns = file.positions.iter().map(|&position| file.column(position)).collect();
        }
        files.push(file);
    }
    Ok(Arc::new(ParquetFiles { files, columns }))
}

#[derive(Debug)]
struct ParquetFiles {
    files: Vec<ParquetFile>,
    columns: Vec<FileColumn>,
}

impl Files for ParquetFiles {
    fn columns(&self) -> &[FileColumn] {
        &self.columns
    }

    fn row_count(&self) -> Precision<usize> {
        self.files.iter().fold(Precision::Exact(0), |rows, file| rows.add(&Precision::Exact(file.footer.rows)))
    }

    /// Gives the largest remaining column to the lane with the least to do.
    fn lanes(&self, columns: &[usize]) -> Vec<Vec<usize>> {
        let is_small = self.row_count().get_value().is_some_and(|&rows| rows <= BATCH_ROWS);
        let mut lanes =
            vec![(0, Vec::new()); if is_small { 1 } else { columns.len().clamp(1, THREADS.min(MAX_LANES)) }];
        let sizes = self.files.first().map(|file| file.footer.column_bytes()).unwrap_or_default();
        let mut columns = columns.to_vec();
        columns.sort_by_key(|&column| Reverse(sizes[column]));
        for column in columns {
            if let Some((bytes, lane)) = lanes.iter_mut().min() {
                *bytes = sizes[column].saturating_add(*bytes);
                lane.push(column);
            }
        }
        lanes.into_iter().map(|(_, lane)| lane).collect()
    }

    fn read(&self, request: &ReadRequest, emit: &mut dyn FnMut(Chunk) -> Result<()>) -> Result<()> {
        let target = |&column: &usize| match self.columns[column].column_type.clone()? {
            ColumnType::Varchar { .. } => Ok(Target::TEXT),
            ColumnType::Binary { .. } => Ok(Target::of(ColumnType::Binary { length: ColumnType::MAX_VALUE_BYTES })),
            other => Ok(Target::of(other)),
        };
        let targets = &request.columns.iter().map(target).collect::<Result<Vec<_>>>()?;
        let (is_present, rules) = (Some(vec![true; targets.len()]), &Rules::for_function(request.zone));
        let (fitter, mut tally) =
            (Fitter { targets, is_present, rules, binary_as_text: false }, request.tally(&self.columns));
        for file in &self.files {
            let (name, mut rows) = (file.path.display().to_string(), 0);
            let columns = request.columns.iter().map(|&column| file.positions[column]).collect();
            let (contents, _) = paths::open(file.unpacked.as_deref().unwrap_or(&file.path))?;
            for batch in file.footer.batches(contents, columns, request.limit).map_err(|error| error.within(&name))? {
                if tally.is_done() {
                    return Ok(());
                }
                let records = batch.and_then(|batch| fitter.fit(&batch, rows)).map_err(|error| error.within(&name))?;
                rows += records.len() as u64;
                tally.pass(records, &name, 0, &mut |records| emit(records.into()))?;
            }
        }
        Ok(())
    }
}

#[derive(Debug)]
struct ParquetFile {
    path: PathBuf,
    /// A plain copy, if the file is compressed as a whole.
    unpacked: Option<TempPath>,
    footer: Footer,
    /// Where each of the table's columns is in this file.
    positions: Vec<usize>,
}

impl ParquetFile {
    fn open(path: PathBuf, monitor: &Monitor) -> Result<Self> {
        let ((file, _), named) = (paths::open(&path)?, |error: Error| error.within(path.display()));
        let copy = unpacked_copy(&file, monitor).map_err(named)?;
        let footer = Footer::read(copy.as_ref().map_or(&file, |copy| copy.as_file())).map_err(named)?;
        let positions = (0..footer.schema().fields().len()).collect();
        Ok(Self { path, unpacked: copy.map(|copy| copy.into_temp_path()), footer, positions })
    }

    fn names(&self) -> Vec<String> {
        self.footer.schema().fields().iter().map(|field| field.name().clone()).collect()
    }

    fn column(&self, position: usize) -> FileColumn {
        let field = self.footer.schema().field(position);
        let column_type = column_type(field).map_err(|error| {
            let (path, name) = (self.path.display(), display_name(field.name()));
            Error::unsupported(format!("{path}: {error}, as in SELECT * EXCLUDE {name}"))
        });
        FileColumn { name: field.name().clone(), column_type }
    }
}
