//! Encodes one row group, on any thread, and gathers its statistics.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Field, Float64Type, Schema, SchemaRef};
use bytes::Bytes;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::arrow::{ArrowSchemaConverter, PARQUET_FIELD_ID_META_KEY};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::properties::{WriterProperties, WriterPropertiesPtr};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::types::{ColumnDescPtr, TypePtr};
use parquet::variant::VariantType;

use super::ColumnStats;
use super::dictionary::Coded;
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
            let id = HashMap::from([(PARQUET_FIELD_ID_META_KEY.to_owned(), column.id.0.to_string())]);
            let field = column.field().with_name(name).with_metadata(id);
            if column.column_type.is_semi_structured() { field.with_extension_type(VariantType) } else { field }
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
    ) -> parquet::errors::Result<Vec<Vec<EncodedChunk>>> {
        let template = SerializedFileWriter::new(std::io::sink(), self.parquet.clone(), properties)?;
        let writers = ArrowRowGroupWriterFactory::new(&template, self.arrow.clone()).create_column_writers(0)?;
        let mut writers = writers.into_iter().zip(template.schema_descr().columns()).peekable();
        let encode_column = |(index, field): (usize, &Arc<Field>)| {
            let arrays: Vec<&ArrayRef> = batches.iter().map(|batch| &batch[index]).collect();
            let has_dictionary = |leaf: &ColumnDescPtr| template.properties().dictionary_enabled(leaf.path());
            if let Some(leaf) = writers.peek().map(|(_, leaf)| Arc::clone(leaf)).filter(has_dictionary)
                && let Some(coded) = Coded::new(&arrays, leaf.physical_type())
            {
                writers.next();
                let (bytes, closed) = coded.write(leaf, template.properties().data_page_row_count_limit())?;
                return Ok(vec![EncodedChunk::Own(bytes, closed)]);
            }
            let mut leaf_writers = Vec::new();
            for array in arrays {
                let leaves = compute_leaves(field, array)?;
                leaf_writers.extend(writers.by_ref().take(leaves.len() - leaf_writers.len()).map(|(writer, _)| writer));
                leaf_writers.iter_mut().zip(&leaves).try_for_each(|(writer, leaf)| writer.write(leaf))?;
            }
            leaf_writers.into_iter().map(|writer| writer.close().map(EncodedChunk::Library)).collect()
        };
        self.arrow.fields().iter().enumerate().map(encode_column).collect()
    }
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

pub(super) fn encode_row_group(
    schema: &FileSchema,
    batches: &[Vec<ArrayRef>],
    properties: Arc<WriterProperties>,
) -> Result<Vec<EncodedColumn>> {
    let encoded = schema.encode(batches, properties).map_err(encoding_failed)?;
    let describe = |(index, chunks): (usize, Vec<EncodedChunk>)| {
        let arrays: Vec<&ArrayRef> = batches.iter().map(|batch| &batch[index]).collect();
        EncodedColumn {
            stats: column_stats(schema.ids[index], &arrays, &chunks),
            sampled_hashes: sample(&arrays),
            chunks,
        }
    };
    Ok(encoded.into_iter().enumerate().map(describe).collect())
}

fn column_stats(column: ColumnId, arrays: &[&ArrayRef], chunks: &[EncodedChunk]) -> ColumnStats {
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

#[cfg(test)]
mod tests {
    use arrow::array::{Date32Array, Decimal128Array, Int64Array, StringArray};
    use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

    use super::*;
    use crate::partition::parquet_stats::page_range;
    use crate::types::ColumnType;

    #[test]
    fn our_dictionary_chunks_read_back_with_exact_page_bounds() {
        let mut random = fastrand::Rng::with_seed(1);
        for (rows, distinct) in [(1, 1), (9, 2), (700, 3), (1001, 300), (20_000, 9000)] {
            let ranks: Vec<i64> = (0..rows).map(|_| random.i64(0..distinct)).collect();
            let (ranks, text) =
                (|| ranks.iter().copied(), |rank| format!("{rank:x}").replace('0', "").replace('1', "é"));
            let decimals = Decimal128Array::from_iter_values(ranks().map(|rank| (rank - 5).into()));
            let arrays: Vec<ArrayRef> = vec![
                Arc::new(Int64Array::from_iter_values(ranks().map(|rank| i64::MAX - rank))),
                Arc::new(Date32Array::from_iter_values(ranks().map(|rank| rank as i32 - 2))),
                Arc::new(decimals.clone().with_precision_and_scale(6, 1).unwrap()),
                Arc::new(decimals.with_precision_and_scale(15, 2).unwrap()),
                Arc::new(StringArray::from_iter_values(ranks().map(text))),
            ];
            let column = |(array, id): (&ArrayRef, u32)| {
                Column::new(ColumnId(id), id.to_string(), ColumnType::from_arrow(array.data_type()).unwrap())
            };
            let schema = FileSchema::new(&arrays.iter().zip(1..).map(column).collect::<Vec<_>>()).unwrap();
            let properties = Arc::new(WriterProperties::builder().set_data_page_row_count_limit(100).build());
            let mut file = SerializedFileWriter::new(Vec::new(), schema.parquet.clone(), properties.clone()).unwrap();
            let mut row_group = file.next_row_group().unwrap();
            for (chunk, array) in
                schema.encode(std::slice::from_ref(&arrays), properties).unwrap().into_iter().flatten().zip(&arrays)
            {
                assert!(matches!(chunk, EncodedChunk::Own(..)));
                let keys = Keys::of(array).unwrap();
                let range = |rows: std::ops::Range<usize>| {
                    let keys = rows.map(|row| keys.get(row).to_owned());
                    keys.clone().min().zip(keys.max())
                };
                assert_eq!(chunk.close().metadata.statistics().and_then(chunk_range), range(0..rows));
                for (page, start) in (0..rows).step_by(100).enumerate() {
                    assert_eq!(
                        page_range(chunk.close().column_index.as_ref().unwrap(), page),
                        range(start..rows.min(start + 100))
                    );
                }
                chunk.append_to_row_group(&mut row_group).unwrap();
            }
            row_group.close().unwrap();
            let reader = ParquetRecordBatchReaderBuilder::try_new(Bytes::from(file.into_inner().unwrap())).unwrap();
            assert_eq!(reader.with_batch_size(rows).build().unwrap().next().unwrap().unwrap().columns(), arrays);
        }
    }
}
