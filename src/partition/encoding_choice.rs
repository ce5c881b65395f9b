//! Chooses each column's Parquet encoding by trying the candidates on a sample.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field};
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use parquet::schema::types::ColumnPath;

use super::Layout;
use super::encode::{EncodedChunk, FileSchema, encoding_failed};
use crate::error::Result;
use crate::types::variant::kind_of;

/// Below this many rows no encoding saves enough to pay for choosing it.
const MIN_ROWS_TO_CHOOSE: usize = 256;
const MIN_BYTES_TO_COMPRESS: usize = 2 << 10;
const SAMPLE_ROWS: usize = 8192;
/// Candidates are listed quickest to read first, and a later one must be this much smaller to win.
const REQUIRED_GAIN: f64 = 0.92;

fn common_properties(layout: &Layout) -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_created_by("firndb".to_owned())
        .set_dictionary_enabled(false)
        .set_encoding(Encoding::PLAIN)
        .set_statistics_enabled(EnabledStatistics::Page)
        .set_data_page_row_count_limit(layout.block_rows as usize)
        .set_write_batch_size(layout.block_rows.min(1024) as usize)
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
}

fn candidates(data_type: &DataType) -> &'static [Encoding] {
    use Encoding::*;
    match data_type {
        DataType::Boolean => &[],
        DataType::Utf8 | DataType::Binary => &[RLE_DICTIONARY, DELTA_LENGTH_BYTE_ARRAY, DELTA_BYTE_ARRAY],
        DataType::Float64 => &[RLE_DICTIONARY, PLAIN, BYTE_STREAM_SPLIT],
        DataType::Decimal128(19.., _) => &[RLE_DICTIONARY, PLAIN],
        _ => &[RLE_DICTIONARY, DELTA_BINARY_PACKED, PLAIN],
    }
}

fn with_encoding(properties: WriterPropertiesBuilder, field: &Field, encoding: Encoding) -> WriterPropertiesBuilder {
    let path = ColumnPath::new(vec![field.name().clone()]);
    match encoding {
        Encoding::RLE_DICTIONARY => properties.set_column_dictionary_enabled(path, true),
        _ => properties.set_column_encoding(path, encoding),
    }
}

/// Documents of one shape have the same metadata, and the bounds of encoded bytes say nothing.
fn for_variant(properties: WriterPropertiesBuilder, field: &Field) -> WriterPropertiesBuilder {
    let [metadata, value] = ["metadata", "value"].map(|leaf| ColumnPath::new(vec![field.name().clone(), leaf.into()]));
    properties
        .set_column_dictionary_enabled(metadata.clone(), true)
        .set_column_statistics_enabled(metadata, EnabledStatistics::None)
        .set_column_statistics_enabled(value, EnabledStatistics::None)
}

/// The properties for a row group of `rows` rows and `bytes` bytes.
pub(super) fn choose(
    schema: &FileSchema,
    batches: &[Vec<ArrayRef>],
    rows: usize,
    bytes: usize,
    layout: &Layout,
) -> Result<WriterProperties> {
    let mut properties = common_properties(layout);
    if bytes < MIN_BYTES_TO_COMPRESS {
        properties = properties.set_compression(Compression::UNCOMPRESSED);
    }
    let semi_structured = schema.arrow.fields().iter().filter(|field| kind_of(field.data_type()).is_some());
    properties = semi_structured.fold(properties, |properties, field| for_variant(properties, field));
    if rows < MIN_ROWS_TO_CHOOSE {
        return Ok(properties.build());
    }
    for (index, field) in schema.arrow.fields().iter().enumerate().filter(|(_, field)| !field.data_type().is_nested()) {
        // A small row group must not spend longer on the trials than on itself.
        let sample = first_rows(batches.iter().map(|batch| &batch[index]), SAMPLE_ROWS.min(rows / 8))?;
        let mut best: Option<(Encoding, f64)> = None;
        for &encoding in candidates(field.data_type()) {
            let size = predicted_size(field, &sample, rows, with_encoding(common_properties(layout), field, encoding))?;
            if best.is_none_or(|(_, least)| size < least * REQUIRED_GAIN) {
                best = Some((encoding, size));
            }
        }
        if let Some((encoding, _)) = best {
            properties = with_encoding(properties, field, encoding);
        }
    }
    Ok(properties.build())
}

fn first_rows<'a>(arrays: impl Iterator<Item = &'a ArrayRef>, mut wanted: usize) -> Result<ArrayRef> {
    let mut pieces = Vec::new();
    for array in arrays {
        pieces.push(array.slice(0, wanted.min(array.len())));
        wanted = wanted.saturating_sub(array.len());
        if wanted == 0 {
            break;
        }
    }
    Ok(arrow::compute::concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
}

/// What `rows` rows like the sample would take.
fn predicted_size(field: &Field, sample: &ArrayRef, rows: usize, properties: WriterPropertiesBuilder) -> Result<f64> {
    let alone = FileSchema::from_fields(Vec::new(), vec![field.clone()])?;
    let properties = Arc::new(properties.set_statistics_enabled(EnabledStatistics::None).build());
    let chunks = alone.encode(&[vec![sample.clone()]], properties).map_err(encoding_failed)?;
    let growth = rows as f64 / sample.len() as f64;
    let predict = |chunk: &EncodedChunk| {
        let closed = chunk.close();
        if closed.metadata.dictionary_page_offset().is_some() && distinct_share(sample) > 0.5 {
            return f64::INFINITY;
        }
        // What is not a data page is the dictionary, which is written once however many rows use it.
        let pages = closed.offset_index.iter().flat_map(|index| index.page_locations());
        let data: f64 = pages.map(|page| f64::from(page.compressed_page_size)).sum();
        closed.metadata.compressed_size() as f64 + data * (growth - 1.0)
    };
    Ok(chunks.iter().flatten().map(predict).sum())
}

fn distinct_share(sample: &ArrayRef) -> f64 {
    let Some(keys) = crate::types::Keys::of(sample) else { return 1.0 };
    let distinct: ahash::HashSet<_> = (0..sample.len()).map(|row| keys.get(row)).collect();
    distinct.len() as f64 / sample.len() as f64
}

#[cfg(test)]
mod tests {
    use arrow::array::Int64Array;

    use super::*;
    use crate::types::{Column, ColumnId, ColumnType};

    #[test]
    fn few_distinct_values_get_a_dictionary_and_ascending_ones_deltas() {
        let (rows, mut random) = (64 << 10, fastrand::Rng::with_seed(1));
        let columns = [(1, "few"), (2, "ascending")].map(|(id, name)| Column::new(ColumnId(id), name, ColumnType::Int));
        let few: ArrayRef = Arc::new(Int64Array::from_iter_values((0..rows).map(|_| random.i64(0..11))));
        let batches = [vec![few, Arc::new(Int64Array::from_iter_values(0..rows))]];
        let chosen =
            choose(&FileSchema::new(&columns).unwrap(), &batches, rows as usize, 1 << 20, &Layout::STANDARD).unwrap();
        assert!(chosen.dictionary_enabled(&"few".into()));
        assert!(!chosen.dictionary_enabled(&"ascending".into()));
        assert_eq!(chosen.encoding(&"ascending".into()), Some(Encoding::DELTA_BINARY_PACKED));
    }
}
