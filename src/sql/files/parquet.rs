//! Reads Parquet files that other tools wrote, in the Arrow types of our columns.

use std::cmp::Reverse;
use std::fmt::Display;
use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Schema, TimeUnit};
use datafusion::common::ScalarValue;
use datafusion::common::stats::Precision;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::Type as PhysicalType;
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetStatisticsPolicy};

use super::scan::{BATCH_BYTES, BATCH_ROWS, Chunk, FileColumn, Files, ReadRequest};
use super::{match_columns, paths};
use crate::error::{Error, Result};
use crate::monitor::Monitor;
use crate::types::{ColumnType, display_name};

const MAX_LANES: usize = 4;

pub(super) fn open(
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
        let mut file = ParquetFile::open(path)?;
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
        self.files.iter().fold(Precision::Exact(0), |rows, file| rows.add(&Precision::Exact(file.rows)))
    }

    /// Gives the largest remaining column to the lane with the least to do.
    fn lanes(&self, columns: &[usize]) -> Vec<Vec<usize>> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let is_small = self.row_count().get_value().is_some_and(|&rows| rows <= BATCH_ROWS);
        let mut lanes = vec![(0, Vec::new()); if is_small { 1 } else { columns.len().clamp(1, cores.min(MAX_LANES)) }];
        let sizes = self.files.first().map(ParquetFile::column_bytes).unwrap_or_default();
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
        let types = request.columns.iter().map(|&column| Ok(self.columns[column].column_type.clone()?.to_arrow()));
        let types = types.collect::<Result<Vec<_>>>()?;
        let mut rows_wanted = request.limit;
        for file in &self.files {
            let rows = file.rows.min(rows_wanted);
            if rows > 0 {
                file.read(&request.columns, &types, rows, emit)?;
            }
            rows_wanted -= rows;
        }
        Ok(())
    }
}

#[derive(Debug)]
struct ParquetFile {
    path: PathBuf,
    footer: ArrowReaderMetadata,
    rows: usize,
    /// Where each of the table's columns is in this file.
    positions: Vec<usize>,
}

impl ParquetFile {
    fn open(path: PathBuf) -> Result<Self> {
        let (file, _) = paths::open(&path)?;
        let footer = decoding(&path, || read_footer(&file).and_then(int96_as_microseconds))?;
        let rows = usize::try_from(footer.metadata().file_metadata().num_rows());
        let rows = rows.map_err(|_| unreadable(&path, "its row count is impossible"))?;
        let positions = (0..footer.schema().fields().len()).collect();
        Ok(Self { path, footer, rows, positions })
    }

    fn names(&self) -> Vec<String> {
        self.footer.schema().fields().iter().map(|field| field.name().clone()).collect()
    }

    fn column(&self, position: usize) -> FileColumn {
        let field = self.footer.schema().field(position);
        let column_type = ColumnType::from_arrow(field.data_type()).ok_or_else(|| {
            let (name, path, found) = (display_name(field.name()), self.path.display(), field.data_type());
            Error::unsupported(format!(
                "column {name} of {path} has the unsupported type {found}; leave it out, as in SELECT * EXCLUDE {name}"
            ))
        });
        FileColumn { name: field.name().clone(), column_type }
    }

    /// The uncompressed size of each column.
    fn column_bytes(&self) -> Vec<usize> {
        let mut sizes = vec![0_usize; self.positions.len()];
        for (leaf, chunk) in self.footer.metadata().row_groups().iter().flat_map(|g| g.columns().iter().enumerate()) {
            if let Some(size) = sizes.get_mut(self.footer.parquet_schema().get_column_root_idx(leaf)) {
                let bytes = chunk.uncompressed_size().max(chunk.unencoded_byte_array_data_bytes().unwrap_or(0));
                *size = size.saturating_add(bytes.try_into().unwrap_or(0));
            }
        }
        sizes
    }

    fn read(
        &self,
        columns: &[usize],
        types: &[DataType],
        mut rows: usize,
        emit: &mut dyn FnMut(Chunk) -> Result<()>,
    ) -> Result<()> {
        let wanted: Vec<usize> = columns.iter().map(|&column| self.positions[column]).collect();
        // The library returns columns in the file's order.
        let mut returned = wanted.clone();
        returned.sort_unstable();
        returned.dedup();
        let row_bytes = self.column_bytes().into_iter().fold(0, usize::saturating_add) / self.rows;
        let batch_rows = (BATCH_BYTES / row_bytes.max(1)).clamp(1, BATCH_ROWS).min(rows);
        let (file, _) = paths::open(&self.path)?;
        let mut reader = decoding(&self.path, || {
            ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.footer.clone())
                .with_projection(ProjectionMask::roots(self.footer.parquet_schema(), returned.iter().copied()))
                .with_batch_size(batch_rows)
                .build()
        })?;
        let exact = CastOptions { safe: false, ..CastOptions::default() };
        while rows > 0 {
            let length = batch_rows.min(rows);
            let batch = decoding(&self.path, || reader.next().transpose())?.filter(|batch| batch.num_rows() >= length);
            let batch = batch.ok_or_else(|| unreadable(&self.path, "it holds fewer rows than its footer says"))?;
            let arrays = wanted.iter().zip(types).map(|(position, to)| {
                let at = returned.partition_point(|other| other < position);
                decoding(&self.path, || cast_with_options(&batch.column(at).slice(0, length), to, &exact))
            });
            emit(Chunk { rows: length, arrays: arrays.collect::<Result<_>>()? })?;
            rows -= length;
        }
        Ok(())
    }
}

fn read_footer(file: &File) -> parquet::errors::Result<ArrowReaderMetadata> {
    let options = ArrowReaderOptions::new().with_column_stats_policy(ParquetStatisticsPolicy::SkipAll);
    let footer = ArrowReaderMetadata::load(file, options)?;
    // Some writers leave the file's row count at zero, which the library takes as the largest size of a batch.
    let (whole, groups) = (footer.metadata().file_metadata(), footer.metadata().row_groups());
    let rows = groups.iter().try_fold(0_i64, |total, group| total.checked_add(group.num_rows())).unwrap_or(-1);
    if rows == whole.num_rows() {
        return Ok(footer);
    }
    let properties = whole.key_value_metadata().cloned();
    let whole = FileMetaData::new(whole.version(), rows, None, properties, whole.schema_descr_ptr(), None);
    ArrowReaderMetadata::try_new(Arc::new(ParquetMetaData::new(whole, groups.to_vec())), ArrowReaderOptions::new())
}

/// The library reads these legacy timestamps as nanoseconds, and wraps round on dates such as 9999-12-31.
fn int96_as_microseconds(footer: ArrowReaderMetadata) -> parquet::errors::Result<ArrowReaderMetadata> {
    let stored = footer.parquet_schema().root_schema().get_fields();
    let fields = footer.schema().fields().iter().zip(stored).map(|(field, stored)| match field.data_type() {
        DataType::Timestamp(_, zone) if stored.is_primitive() && stored.get_physical_type() == PhysicalType::INT96 => {
            Arc::new(field.as_ref().clone().with_data_type(DataType::Timestamp(TimeUnit::Microsecond, zone.clone())))
        }
        _ => field.clone(),
    });
    let schema = Schema::new(fields.collect::<Vec<_>>());
    if schema.fields() == footer.schema().fields() {
        return Ok(footer);
    }
    ArrowReaderMetadata::try_new(footer.metadata().clone(), ArrowReaderOptions::new().with_schema(Arc::new(schema)))
}

/// Runs a step of the library, which meets some damage with an error and some with a panic.
fn decoding<T, E: Display>(path: &Path, step: impl FnOnce() -> Result<T, E>) -> Result<T> {
    let outcome =
        catch_unwind(AssertUnwindSafe(step)).map_err(|_| unreadable(path, "its contents are inconsistent"))?;
    outcome.map_err(|cause| unreadable(path, cause))
}

fn unreadable(path: &Path, cause: impl Display) -> Error {
    let path = path.display();
    Error::invalid(format!("{path} is truncated, damaged or not a Parquet file ({cause}); copy or export it again"))
}
