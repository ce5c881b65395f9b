//! Gives an export a data file for each partition: the partition itself if Iceberg can read it, or else its rows
//! written anew. Either way every row keeps its position, so later deletions change no data file.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowWriter, parquet_to_arrow_schema};
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use serde::Serialize;
use twox_hash::XxHash64;

use super::directory::{DATA, ExportDirectory};
use super::manifest::File;
use super::metrics::nan_count;
use super::schema::{Field, Type};
use super::values::convert;
use crate::error::{Error, Result};
use crate::prune::{Candidate, Filter};
use crate::store::{Location, SealedBytes};
use crate::table::{Batches, Source};
use crate::types::{Column, ColumnId, record_batch};
use crate::version::Live;

const ROW_GROUP_ROWS: usize = 128 << 10;

/// The columns of a partition, each with its Iceberg type if it is stored as one.
type Stored = HashMap<ColumnId, Option<Type>>;

/// `fields` are those of the source's columns.
pub(super) fn place(
    source: &Source,
    fields: &[Field],
    partition: &Live,
    directory: &mut ExportDirectory,
) -> Result<File> {
    let catalog = &source.engine.catalog;
    let blob = catalog.read(|reader| reader.blob(partition.id.0))?;
    let bytes = SealedBytes::open(&catalog.storage, blob.clone())?;
    let stored = stored_columns(&bytes)?;
    let columns = || source.columns.iter().zip(fields);
    // Readers trip over a column of a foreign type even if it has been dropped.
    let is_readable = stored.values().all(Option::is_some) && columns().all(|pair| is_read_rightly(pair, &stored));
    let rewritten = columns().filter(|(column, _)| stored.contains_key(&column.id) || column.initial.is_some());
    let rewritten = rewritten.map(|(column, field)| (field.id, column.column_type, &column.initial));
    // A restored backup gives out ids again, so the id alone does not tell the contents.
    let key = file_key(partition, "data", &(&blob.checksums, (!is_readable).then(|| Vec::from_iter(rewritten))))?;
    let own_file = match &blob.location {
        Location::File { key, .. } if key.ends_with(".parquet") => {
            catalog.storage.as_directory().map(|disk| disk.path(key))
        }
        _ => None,
    };
    let size = match (directory.size(&key)?, own_file) {
        (Some(size), _) => size,
        _ if !is_readable => directory.put(&key, &rewrite(source, fields, partition)?)?,
        (_, Some(original)) if directory.link(&original, &key)? => blob.length,
        _ => directory.put(&key, &bytes.read_all()?)?,
    };
    Ok(File { key, bytes: size, rows: partition.rows.into() })
}

/// A name that is the same whenever the contents are, so that snapshots share the file.
pub(super) fn file_key(partition: &Live, kind: &str, contents: &impl Serialize) -> Result<String> {
    let hash = XxHash64::oneshot(0, &postcard::to_stdvec(contents).map_err(Error::internal)?);
    Ok(format!("{DATA}/{}-{kind}-{hash:016x}.parquet", partition.id.0))
}

fn stored_columns(bytes: &SealedBytes) -> Result<Stored> {
    let footer = ParquetMetaDataReader::new().parse_and_finish(bytes).map_err(|cause| bytes.unreadable(cause))?;
    let parquet = footer.file_metadata().schema_descr();
    let arrow = parquet_to_arrow_schema(parquet, None).map_err(|cause| bytes.damaged(cause))?;
    let roots = parquet.root_schema().get_fields().iter().map(|root| root.get_basic_info()).zip(arrow.fields());
    let identified = roots.filter(|(root, _)| root.has_id());
    Ok(identified.map(|(root, field)| (ColumnId(root.id() as u32), Type::of_stored(field.data_type()))).collect())
}

fn is_read_rightly((column, field): (&Column, &Field), stored: &Stored) -> bool {
    match stored.get(&column.id) {
        Some(held) => field.id == column.id.0 && held.is_some_and(|held| field.field_type.promotes(held)),
        // Format version 2 has no defaults: a missing column is NULL.
        None => column.initial.is_none(),
    }
}

fn rewrite(source: &Source, fields: &[Field], partition: &Live) -> Result<Vec<u8>> {
    let mut whole = Candidate { partition: partition.clone(), matches_entirely: true };
    whole.partition.deleted = None;
    let plan = source.plan(source.columns.to_vec(), Filter::ALL, source.tasks_of(&whole), Vec::new(), true);
    let schema = Arc::new(Schema::new(Vec::from_iter(fields.iter().map(Field::to_arrow))));
    let converted = |batch: RecordBatch| {
        let arrays = batch.columns().iter().zip(&*source.columns).map(|(values, it)| convert(values, it.column_type));
        record_batch(&schema, arrays.collect::<Result<_>>()?, batch.num_rows())
    };
    let with_nans = source.columns.iter().filter(|column| nan_count(&partition.stats(column), column) > 0);
    encode(&schema, with_nans.map(Column::name), Batches::new(plan).map(|batch| converted(batch?)))
}

/// The `unbounded` columns get no statistics.
pub(super) fn encode<'a>(
    schema: &SchemaRef,
    unbounded: impl IntoIterator<Item = &'a str>,
    batches: impl Iterator<Item = Result<RecordBatch>>,
) -> Result<Vec<u8>> {
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_max_row_group_row_count(Some(ROW_GROUP_ROWS));
    let properties = unbounded.into_iter().fold(properties, |properties, name| {
        properties.set_column_statistics_enabled(name.into(), EnabledStatistics::None)
    });
    let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), schema.clone(), options).map_err(Error::internal)?;
    for batch in batches {
        writer.write(&batch?).map_err(Error::internal)?;
    }
    writer.into_inner().map_err(Error::internal)
}
