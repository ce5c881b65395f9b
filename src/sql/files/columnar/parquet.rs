//! The one reader of Parquet files that other tools wrote, with allowances for their known quirks.

use std::fs::File;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::Type as PhysicalType;
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetStatisticsPolicy};
use parquet::schema::types::ColumnDescPtr;

use super::write::CREATED_BY;
use super::{Batches, damaged, decoding, dremio};
use crate::error::Result;
use crate::sql::files::FileType::Parquet;
use crate::sql::files::source::{BATCH_BYTES, BATCH_ROWS};

#[derive(Debug)]
pub(super) struct Footer {
    metadata: ArrowReaderMetadata,
    pub rows: usize,
}

impl Footer {
    pub fn read(file: &File) -> Result<Self> {
        let options = ArrowReaderOptions::new().with_column_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let read = || {
            let footer = ArrowReaderMetadata::load(file, options).or_else(|error| {
                ArrowReaderMetadata::try_new(Arc::new(dremio::read_footer(file).ok_or(error)?), Default::default())
            });
            footer.and_then(mended).and_then(int96_as_microseconds)
        };
        let metadata = decoding(Parquet, read)?;
        let rows = usize::try_from(metadata.metadata().file_metadata().num_rows());
        Ok(Self { rows: rows.map_err(|_| damaged(Parquet, "its row count is impossible"))?, metadata })
    }

    pub fn schema(&self) -> &SchemaRef {
        self.metadata.schema()
    }

    pub fn is_ours(&self) -> bool {
        self.metadata.metadata().file_metadata().created_by().is_some_and(|writer| writer.starts_with(CREATED_BY))
    }

    /// The uncompressed size of each column.
    pub fn column_bytes(&self) -> Vec<usize> {
        let mut sizes = vec![0_usize; self.schema().fields().len()];
        for (leaf, chunk) in self.metadata.metadata().row_groups().iter().flat_map(|g| g.columns().iter().enumerate()) {
            if let Some(size) = sizes.get_mut(self.metadata.parquet_schema().get_column_root_idx(leaf)) {
                let bytes = chunk.uncompressed_size().max(chunk.unencoded_byte_array_data_bytes().unwrap_or(0));
                *size = size.saturating_add(bytes.try_into().unwrap_or(0));
            }
        }
        sizes
    }

    /// At most `limit` rows. Batches end at the same rows whatever the columns.
    pub fn batches(&self, file: File, columns: Vec<usize>, limit: usize) -> Result<Batches> {
        // The library returns columns in the file's order.
        let mut returned = columns.clone();
        returned.sort_unstable();
        returned.dedup();
        let order: Vec<usize> = columns.iter().map(|column| returned.partition_point(|other| other < column)).collect();
        let mut rows = self.rows.min(limit);
        let row_bytes = self.column_bytes().into_iter().fold(0, usize::saturating_add) / self.rows.max(1);
        let batch_rows = (BATCH_BYTES / row_bytes.max(1)).min(rows).clamp(1, BATCH_ROWS);
        let mut reader = decoding(Parquet, || {
            ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.metadata.clone())
                .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), returned))
                .with_batch_size(batch_rows)
                .build()
        })?;
        let mut next = move |length: usize| {
            let batch = decoding(Parquet, || reader.next().transpose())?.filter(|batch| batch.num_rows() >= length);
            let batch = batch.ok_or_else(|| damaged(Parquet, "it holds fewer rows than its footer says"))?;
            Ok(batch.project(&order)?.slice(0, length))
        };
        Ok(Box::new(std::iter::from_fn(move || {
            let length = batch_rows.min(rows);
            rows -= length;
            (length > 0).then(|| next(length))
        })))
    }
}

/// Some writers leave at zero the file's row count, or the offset of a dictionary that a column does not have.
fn mended(footer: ArrowReaderMetadata) -> ParquetResult<ArrowReaderMetadata> {
    let (whole, groups) = (footer.metadata().file_metadata(), footer.metadata().row_groups());
    let rows = groups.iter().try_fold(0_i64, |total, group| total.checked_add(group.num_rows())).unwrap_or(-1);
    let mut chunks = groups.iter().flat_map(|group| group.columns());
    if rows == whole.num_rows() && chunks.all(|chunk| chunk.dictionary_page_offset() != Some(0)) {
        return Ok(footer);
    }
    let mut groups = groups.to_vec();
    for chunk in groups.iter_mut().flat_map(|group| group.columns_mut()) {
        let offset = chunk.dictionary_page_offset().filter(|&offset| offset != 0);
        *chunk = chunk.clone().into_builder().set_dictionary_page_offset(offset).build()?;
    }
    let properties = whole.key_value_metadata().cloned();
    let whole = FileMetaData::new(whole.version(), rows, None, properties, whole.schema_descr_ptr(), None);
    ArrowReaderMetadata::try_new(Arc::new(ParquetMetaData::new(whole, groups)), ArrowReaderOptions::new())
}

/// The library reads these legacy timestamps as nanoseconds, and wraps round on dates such as 9999-12-31.
fn int96_as_microseconds(footer: ArrowReaderMetadata) -> ParquetResult<ArrowReaderMetadata> {
    fn retyped(field: &Field, leaves: &mut std::slice::Iter<ColumnDescPtr>) -> Arc<Field> {
        let data_type = match field.data_type() {
            DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| retyped(field, leaves)).collect()),
            DataType::List(item) => DataType::List(retyped(item, leaves)),
            DataType::LargeList(item) => DataType::LargeList(retyped(item, leaves)),
            DataType::FixedSizeList(item, size) => DataType::FixedSizeList(retyped(item, leaves), *size),
            DataType::Map(entries, is_sorted) => DataType::Map(retyped(entries, leaves), *is_sorted),
            leaf => match (leaves.next().map(|stored| stored.physical_type()), leaf) {
                (Some(PhysicalType::INT96), DataType::Timestamp(_, zone)) => {
                    DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
                }
                _ => leaf.clone(),
            },
        };
        Arc::new(field.clone().with_data_type(data_type))
    }
    let mut leaves = footer.parquet_schema().columns().iter();
    let schema =
        Schema::new(footer.schema().fields().iter().map(|field| retyped(field, &mut leaves)).collect::<Vec<_>>());
    if schema.fields() == footer.schema().fields() {
        return Ok(footer);
    }
    ArrowReaderMetadata::try_new(footer.metadata().clone(), ArrowReaderOptions::new().with_schema(Arc::new(schema)))
}
