//! Encodes the columns of a row group, on any thread, and gathers their statistics.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Field, FieldRef, Float64Type, Schema, SchemaRef};
use bytes::Bytes;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::arrow::{ArrowSchemaConverter, PARQUET_FIELD_ID_META_KEY};
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::types::{ColumnPath, SchemaDescriptor};
use parquet::variant::VariantType;

use super::parquet_stats::chunk_range;
use super::{ColumnStats, page_writer};
use crate::error::{Error, Result};
use crate::types::variant::kind_of;
use crate::types::{Column, ColumnId, Key, Keys, float_key};

/// One row in this many is hashed for the estimate of distinct values.
const SAMPLE_STRIDE: usize = 128;

pub(super) fn encoding_failed(cause: ParquetError) -> Error {
    Error::internal(format_args!("cannot encode a partition: {cause}"))
}

/// How to write a column's chunk.
#[derive(Clone, Copy)]
pub(super) struct Style {
    pub encoding: Encoding,
    pub compresses: bool,
    pub page_rows: usize,
}

/// The columns of a partition, as Arrow and Parquet see them.
pub(super) struct FileSchema {
    pub ids: Vec<ColumnId>,
    pub parquet: SchemaDescriptor,
    arrow: SchemaRef,
    /// The position of each column's first leaf.
    leaves: Vec<usize>,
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
            let id = HashMap::from([(PARQUET_FIELD_ID_META_KEY.to_owned(), column.id.0.to_string())]);
            let field = column.field().with_name(name).with_metadata(id);
            if column.column_type.is_semi_structured() { field.with_extension_type(VariantType) } else { field }
        };
        let arrow = Arc::new(Schema::new(columns.iter().map(with_id).collect::<Vec<_>>()));
        let parquet = ArrowSchemaConverter::new().convert(&arrow).map_err(encoding_failed)?;
        let mut leaves: Vec<usize> = (0..parquet.num_columns()).collect();
        leaves.dedup_by_key(|leaf| parquet.get_column_root_idx(*leaf));
        Ok(Self { ids: columns.iter().map(|column| column.id).collect(), parquet, arrow, leaves })
    }

    /// One chunk for each leaf of the column at this position.
    pub fn encode(&self, column: usize, arrays: &[ArrayRef], style: Style) -> Result<Vec<EncodedChunk>> {
        let field = &self.arrow.fields()[column];
        if !field.data_type().is_nested()
            && let Some((bytes, closed)) =
                page_writer::write(arrays, &self.parquet.column(self.leaves[column]), style).map_err(encoding_failed)?
        {
            return Ok(vec![EncodedChunk::Own(bytes, closed)]);
        }
        encode_by_library(field, arrays, style).map_err(encoding_failed)
    }
}

fn encode_by_library(
    field: &FieldRef,
    arrays: &[ArrayRef],
    style: Style,
) -> parquet::errors::Result<Vec<EncodedChunk>> {
    let alone = Arc::new(Schema::new([field.clone()]));
    let root = ArrowSchemaConverter::new().convert(&alone)?.root_schema_ptr();
    let template = SerializedFileWriter::new(std::io::sink(), root, Arc::new(properties(field, style)))?;
    let mut writers = ArrowRowGroupWriterFactory::new(&template, alone).create_column_writers(0)?;
    for array in arrays {
        writers.iter_mut().zip(&compute_leaves(field, array)?).try_for_each(|(writer, leaf)| writer.write(leaf))?;
    }
    writers.into_iter().map(|writer| writer.close().map(EncodedChunk::Library)).collect()
}

fn properties(field: &Field, Style { encoding, compresses, page_rows }: Style) -> WriterProperties {
    let has_dictionary = encoding == Encoding::RLE_DICTIONARY;
    let properties = WriterProperties::builder()
        .set_dictionary_enabled(has_dictionary)
        .set_encoding(if has_dictionary { Encoding::PLAIN } else { encoding })
        .set_data_page_row_count_limit(page_rows)
        .set_write_batch_size(page_rows.min(1024))
        .set_compression(if compresses { Compression::ZSTD(ZstdLevel::default()) } else { Compression::UNCOMPRESSED });
    if kind_of(field.data_type()).is_none() {
        return properties.set_statistics_enabled(EnabledStatistics::Page).build();
    }
    // Documents of one shape have the same metadata, and the bounds of encoded bytes say nothing.
    let metadata = ColumnPath::new(vec![field.name().clone(), "metadata".to_owned()]);
    properties.set_column_dictionary_enabled(metadata, true).set_statistics_enabled(EnabledStatistics::None).build()
}

pub(super) enum EncodedChunk {
    Library(ArrowColumnChunk),
    Own(Bytes, ColumnCloseResult),
}

impl EncodedChunk {
    pub fn close(&self) -> &ColumnCloseResult {
        match self {
            Self::Library(chunk) => chunk.close(),
            Self::Own(_, closed) => closed,
        }
    }

    /// Parquet's bounds leave NaN out, so other readers would skip a chunk's NaNs by them.
    pub fn drop_bounds(&mut self) -> parquet::errors::Result<()> {
        let closed = match self {
            Self::Library(chunk) => chunk.close_mut(),
            Self::Own(_, closed) => closed,
        };
        closed.metadata = closed.metadata.clone().into_builder().clear_statistics().build()?;
        closed.column_index = None;
        Ok(())
    }

    pub fn append_to_row_group(
        self,
        row_group: &mut SerializedRowGroupWriter<'_, Vec<u8>>,
    ) -> parquet::errors::Result<()> {
        match self {
            Self::Library(chunk) => chunk.append_to_row_group(row_group),
            Self::Own(bytes, closed) => row_group.append_column(&bytes, closed),
        }
    }
}

pub(super) struct EncodedColumn {
    pub chunks: Vec<EncodedChunk>,
    pub stats: ColumnStats,
    pub sampled_hashes: Vec<u64>,
}

impl EncodedColumn {
    pub fn new(schema: &FileSchema, column: usize, arrays: &[ArrayRef], style: Style) -> Result<Self> {
        let chunks = schema.encode(column, arrays, style)?;
        Ok(Self { stats: column_stats(schema.ids[column], arrays, &chunks), sampled_hashes: sample(arrays), chunks })
    }
}

fn column_stats(column: ColumnId, arrays: &[ArrayRef], chunks: &[EncodedChunk]) -> ColumnStats {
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
fn sample(arrays: &[ArrayRef]) -> Vec<u64> {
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
