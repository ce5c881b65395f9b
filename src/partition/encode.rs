//! Encodes one row group, on any thread, and gathers its statistics.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Field, Float64Type, Schema, SchemaRef};
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::arrow::{ArrowSchemaConverter, PARQUET_FIELD_ID_META_KEY};
use parquet::errors::ParquetError;
use parquet::file::properties::{WriterProperties, WriterPropertiesPtr};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::TypePtr;

use super::ColumnStats;
use super::parquet_stats::chunk_range;
use crate::error::{Error, Result};
use crate::types::{Column, ColumnId, Key, Keys, float_key};

/// One row in this many is hashed for the estimate of distinct values.
const SAMPLE_STRIDE: usize = 128;

pub(super) fn encoding_failed(cause: ParquetError) -> Error {
    Error::internal(format_args!("cannot encode a partition: {cause}"))
}

/// The columns of a partition, as Arrow and Parquet see them.
pub(super) struct FileSchema {
    pub ids: Vec<ColumnId>,
    pub arrow: SchemaRef,
    pub parquet: TypePtr,
}

impl FileSchema {
    pub fn new(columns: &[Column]) -> Result<Self> {
        let with_id = |column: &Column| -> Field {
            // Encodings are chosen by name, and a table made from a stream has a column named like the hidden one.
            let mut name = column.name.clone();
            while column.id == ColumnId::ROW_ID
                && columns.iter().any(|other| other.id != column.id && other.name == name)
            {
                name.push('_');
            }
            column
                .field()
                .with_name(name)
                .with_metadata(HashMap::from([(PARQUET_FIELD_ID_META_KEY.to_owned(), column.id.0.to_string())]))
        };
        Self::from_fields(columns.iter().map(|column| column.id).collect(), columns.iter().map(with_id).collect())
    }

    pub fn from_fields(ids: Vec<ColumnId>, fields: Vec<Field>) -> Result<Self> {
        let arrow = Arc::new(Schema::new(fields));
        let parquet = ArrowSchemaConverter::new().convert(&arrow).map_err(encoding_failed)?.root_schema_ptr();
        Ok(Self { ids, arrow, parquet })
    }

    /// One chunk for each leaf column. `batches` holds one array per column for each batch.
    pub fn encode(
        &self,
        batches: &[Vec<ArrayRef>],
        properties: WriterPropertiesPtr,
    ) -> parquet::errors::Result<Vec<Vec<ArrowColumnChunk>>> {
        let template = SerializedFileWriter::new(std::io::sink(), self.parquet.clone(), properties)?;
        let mut writers =
            ArrowRowGroupWriterFactory::new(&template, self.arrow.clone()).create_column_writers(0)?.into_iter();
        let encode_column = |(index, field): (usize, &Arc<Field>)| {
            let mut leaf_writers = Vec::new();
            for batch in batches {
                let leaves = compute_leaves(field, &batch[index])?;
                leaf_writers.extend(writers.by_ref().take(leaves.len() - leaf_writers.len()));
                leaf_writers.iter_mut().zip(&leaves).try_for_each(|(writer, leaf)| writer.write(leaf))?;
            }
            leaf_writers.into_iter().map(|writer| writer.close()).collect()
        };
        self.arrow.fields().iter().enumerate().map(encode_column).collect()
    }
}

pub(super) struct EncodedColumn {
    pub chunks: Vec<ArrowColumnChunk>,
    pub stats: ColumnStats,
    pub sampled_hashes: Vec<u64>,
}

pub(super) fn encode_row_group(
    schema: &FileSchema,
    batches: &[Vec<ArrayRef>],
    properties: Arc<WriterProperties>,
) -> Result<Vec<EncodedColumn>> {
    let encoded = schema.encode(batches, properties).map_err(encoding_failed)?;
    let describe = |(index, chunks): (usize, Vec<ArrowColumnChunk>)| {
        let arrays: Vec<&ArrayRef> = batches.iter().map(|batch| &batch[index]).collect();
        EncodedColumn {
            stats: column_stats(schema.ids[index], &arrays, &chunks),
            sampled_hashes: sample(&arrays),
            chunks,
        }
    };
    Ok(encoded.into_iter().enumerate().map(describe).collect())
}

fn column_stats(column: ColumnId, arrays: &[&ArrayRef], chunks: &[ArrowColumnChunk]) -> ColumnStats {
    let nulls: u64 = arrays.iter().map(|array| array.null_count() as u64).sum();
    let values = arrays.iter().map(|array| array.len() as u64).sum::<u64>() - nulls;
    let floats = arrays.iter().filter(|array| *array.data_type() == DataType::Float64);
    let nans = floats
        .flat_map(|array| array.as_primitive::<Float64Type>().iter().flatten())
        .filter(|value| value.is_nan())
        .count() as u64;
    let statistics = match chunks {
        [only_leaf] => only_leaf.close().metadata.statistics(),
        _ => None,
    };
    let mut range = statistics.and_then(chunk_range);
    if nans > 0 {
        let nan = Key::Int(float_key(f64::NAN).into());
        range = if nans == values { Some((nan.clone(), nan)) } else { range.map(|(min, _)| (min, nan)) };
    }
    let is_cut = matches!(range, Some((Key::Bytes(_), _)))
        && statistics.is_some_and(|bounds| !bounds.min_is_exact() || !bounds.max_is_exact());
    ColumnStats { column, range, exact: !is_cut, nulls, values, nans, distinct: 0 }
}

/// Takes runs of neighbouring rows, so that a sorted column shows its repeats.
fn sample(arrays: &[&ArrayRef]) -> Vec<u64> {
    const RUN: usize = 32;
    let hasher = ahash::RandomState::with_seeds(1, 2, 3, 4);
    let mut hashes = Vec::new();
    for array in arrays {
        let Some(keys) = Keys::of(array) else { break };
        let rows = (0..array.len()).step_by(RUN * SAMPLE_STRIDE).flat_map(|start| start..array.len().min(start + RUN));
        hashes.extend(rows.filter(|row| array.is_valid(*row)).map(|row| hasher.hash_one(keys.get(row))));
    }
    hashes
}

/// The first-order jackknife: the more of the sample was seen only once, the more was never seen.
pub(super) fn estimate_distinct(mut sampled_hashes: Vec<u64>, values: u64) -> u64 {
    if sampled_hashes.is_empty() {
        return values;
    }
    sampled_hashes.sort_unstable();
    let runs = || sampled_hashes.chunk_by(|a, b| a == b);
    let (sampled, seen, seen_once) =
        (sampled_hashes.len() as f64, runs().count() as f64, runs().filter(|run| run.len() == 1).count() as f64);
    (sampled * seen / (sampled - seen_once + seen_once * sampled / values as f64)).round() as u64
}
