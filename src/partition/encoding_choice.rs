//! Chooses a column's Parquet encoding by trying the candidates on a sample.

use std::sync::OnceLock;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use parquet::basic::Encoding;

use super::encode::{EncodedChunk, FileSchema, Style};
use crate::error::Result;
use crate::types::Keys;

/// Below this many rows no encoding saves enough to pay for choosing it.
const MIN_ROWS_TO_CHOOSE: usize = 256;
const MIN_BYTES_TO_COMPRESS: usize = 2 << 10;
const SAMPLE_ROWS: usize = 8192;
/// Candidates are listed quickest to read first, and a later one must be this much smaller to win.
const REQUIRED_GAIN: f64 = 0.92;

fn candidates(data_type: &DataType) -> &'static [Encoding] {
    use Encoding::*;
    match data_type {
        _ if data_type.is_nested() => &[],
        DataType::Boolean => &[],
        DataType::Utf8 | DataType::Binary => &[RLE_DICTIONARY, DELTA_LENGTH_BYTE_ARRAY, DELTA_BYTE_ARRAY],
        DataType::Float64 => &[RLE_DICTIONARY, PLAIN, BYTE_STREAM_SPLIT],
        DataType::Decimal128(19.., _) => &[RLE_DICTIONARY, PLAIN],
        _ => &[RLE_DICTIONARY, DELTA_BINARY_PACKED, PLAIN],
    }
}

/// How to write a row group and those that follow it. Each column's trials run on the first thread that asks.
pub(super) struct Choices {
    /// The row group's first batches.
    sample: Vec<Vec<ArrayRef>>,
    sample_rows: usize,
    rows: usize,
    plain: Style,
    chosen: Vec<OnceLock<Result<Style>>>,
}

impl Choices {
    /// For a row group of `rows` rows and `bytes` bytes.
    pub fn new(batches: &[Vec<ArrayRef>], rows: usize, bytes: usize, page_rows: usize) -> Self {
        // A small row group must not spend longer on the trials than on itself.
        let sample_rows = if rows < MIN_ROWS_TO_CHOOSE { 0 } else { SAMPLE_ROWS.min(rows / 8) };
        let mut wanted = sample_rows;
        let first_rows = |batch: &Vec<ArrayRef>| {
            let taken = wanted.min(batch.first()?.len());
            wanted -= taken;
            (taken > 0).then(|| batch.iter().map(|array| array.slice(0, taken)).collect())
        };
        Self {
            sample: batches.iter().map_while(first_rows).collect(),
            sample_rows,
            rows,
            plain: Style { encoding: Encoding::PLAIN, compresses: bytes >= MIN_BYTES_TO_COMPRESS, page_rows },
            chosen: batches.first().into_iter().flatten().map(|_| OnceLock::new()).collect(),
        }
    }

    pub fn style(&self, schema: &FileSchema, column: usize) -> Result<Style> {
        self.chosen[column].get_or_init(|| self.choose(schema, column)).clone()
    }

    fn choose(&self, schema: &FileSchema, column: usize) -> Result<Style> {
        let sample: Vec<ArrayRef> = self.sample.iter().map(|batch| batch[column].clone()).collect();
        let mut best = (self.plain, f64::INFINITY);
        for &encoding in sample.first().map_or(&[][..], |array| candidates(array.data_type())) {
            if encoding == Encoding::RLE_DICTIONARY && 2 * count_distinct(&sample) > self.sample_rows {
                continue;
            }
            let style = Style { encoding, ..self.plain };
            let size: f64 = schema.encode(column, &sample, style)?.iter().map(|chunk| self.predicted_size(chunk)).sum();
            if size < best.1 * REQUIRED_GAIN {
                best = (style, size);
            }
        }
        Ok(best.0)
    }

    /// What the row group's rows would take, if they are like the sample.
    fn predicted_size(&self, sample: &EncodedChunk) -> f64 {
        let (closed, growth) = (sample.close(), self.rows as f64 / self.sample_rows as f64);
        // What is not a data page is the dictionary, which is written once however many rows use it.
        let pages = closed.offset_index.iter().flat_map(|index| index.page_locations());
        let data: f64 = pages.map(|page| f64::from(page.compressed_page_size)).sum();
        closed.metadata.compressed_size() as f64 + data * (growth - 1.0)
    }
}

fn count_distinct(arrays: &[ArrayRef]) -> usize {
    let hasher = ahash::RandomState::with_seeds(1, 2, 3, 4);
    let mut hashes = ahash::HashSet::<u64>::default();
    for (keys, rows) in arrays.iter().filter_map(|array| Some((Keys::of(array)?, array.len()))) {
        hashes.extend((0..rows).map(|row| hasher.hash_one(keys.get(row))));
    }
    hashes.len()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::Int64Array;

    use super::*;
    use crate::types::{Column, ColumnId, ColumnType};

    #[test]
    fn few_distinct_values_get_a_dictionary_and_ascending_ones_deltas() {
        let (rows, mut random) = (64 << 10, fastrand::Rng::with_seed(1));
        let columns = [(1, "few"), (2, "ascending")].map(|(id, name)| Column::new(ColumnId(id), name, ColumnType::Int));
        let few: ArrayRef = Arc::new(Int64Array::from_iter_values((0..rows).map(|_| random.i64(0..11))));
        let batches = [vec![few, Arc::new(Int64Array::from_iter_values(0..rows))]];
        let (choices, schema) =
            (Choices::new(&batches, rows as usize, 1 << 20, 8192), FileSchema::new(&columns).unwrap());
        let chosen = [0, 1].map(|column| choices.style(&schema, column).unwrap().encoding);
        assert_eq!(chosen, [Encoding::RLE_DICTIONARY, Encoding::DELTA_BINARY_PACKED]);
    }
}
