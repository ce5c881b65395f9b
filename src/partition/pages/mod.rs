//! Decodes the commonest pages straight into chunks: integers, and strings with a small dictionary.
//!
//! The Parquet library would first build every value at its full width. It still finds and decompresses the
//! pages, and decodes whatever is declined here, which is also how a malformed page gets its error.

mod bits;

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, StringArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::DataType;
use parquet::basic::{Encoding, Type as PhysicalType};
use parquet::column::page::{Page, PageReader};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::page_index::offset_index::PageLocation;
use parquet::file::serialized_reader::SerializedPageReader;

use super::{Chunk, Narrow};
use crate::store::SealedBytes;

/// Each chunk counts the whole dictionary against the cache, and a filter tests all of it.
const MAX_STRING_DICTIONARY_BYTES: usize = 32 << 10;

/// One column of one row group.
pub(super) struct Pages<'a> {
    pub metadata: &'a ColumnChunkMetaData,
    pub locations: &'a [PageLocation],
    pub data_type: &'a DataType,
    pub rows: usize,
}

enum Dictionary {
    Integers(Narrow),
    Strings(ArrayRef),
}

impl Pages<'_> {
    /// A chunk for each of the ascending ranges of rows, if each is exactly one page of a kind that is handled.
    pub fn decode(
        &self,
        bytes: &SealedBytes,
        blocks: impl Iterator<Item = std::ops::Range<usize>>,
    ) -> Option<Vec<Chunk>> {
        let dictionary_bytes = (self.locations.first()?.offset as u64).checked_sub(self.metadata.byte_range().0)?;
        let is_handled = match self.metadata.column_type() {
            PhysicalType::INT32 | PhysicalType::INT64 => true,
            PhysicalType::BYTE_ARRAY => (1..=MAX_STRING_DICTIONARY_BYTES as u64).contains(&dictionary_bytes),
            _ => false,
        };
        if !is_handled || self.data_type.is_nested() || self.metadata.column_descr().max_def_level() > 1 {
            return None;
        }
        let locations = Some(self.locations.to_vec());
        let mut reader =
            SerializedPageReader::new(Arc::new(bytes.clone()), self.metadata, self.rows, locations).ok()?;
        let dictionary =
            if dictionary_bytes > 0 { Some(self.dictionary(reader.get_next_page().ok()??)?) } else { None };
        let mut starts = self.locations.iter().map(|page| page.first_row_index as usize);
        let decode = |block: std::ops::Range<usize>| {
            while starts.next()? != block.start {
                reader.skip_next_page().ok()?;
            }
            self.chunk(reader.get_next_page().ok()??, block.len(), dictionary.as_ref())
        };
        blocks.map(decode).collect()
    }

    fn dictionary(&self, page: Page) -> Option<Dictionary> {
        let Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, .. } = page else { return None };
        if self.metadata.column_type() != PhysicalType::BYTE_ARRAY {
            return Some(Dictionary::Integers(self.narrow(self.plain(&buf, num_values as usize)?, None)));
        }
        let mut rest = Some(&buf[..]).filter(|buf| buf.len() <= MAX_STRING_DICTIONARY_BYTES)?;
        let mut next = || {
            let length = u32::from_le_bytes(*rest.split_off(..4)?.first_chunk()?);
            rest.split_off(..length as usize)
        };
        let entries = BinaryArray::from((0..num_values).map(|_| next()).collect::<Option<Vec<_>>>()?);
        Some(Dictionary::Strings(match self.data_type {
            DataType::Utf8 => Arc::new(StringArray::try_from_binary(entries).ok()?),
            _ => Arc::new(entries),
        }))
    }

    fn chunk(&self, page: Page, rows: usize, dictionary: Option<&Dictionary>) -> Option<Chunk> {
        let Page::DataPage { buf, num_values, encoding, def_level_encoding: Encoding::RLE, .. } = page else {
            return None;
        };
        let mut body = Some(&buf[..]).filter(|_| num_values as usize == rows)?;
        let nulls = if self.metadata.column_descr().max_def_level() == 1 { nulls(&mut body, rows)? } else { None };
        let count = rows - nulls.as_ref().map_or(0, NullBuffer::null_count);
        let values = match encoding {
            Encoding::RLE_DICTIONARY => {
                let width = usize::from(*body.split_off_first()?);
                let codes = spread(bits::runs(body, width, count)?, nulls.as_ref());
                return Some(match dictionary? {
                    Dictionary::Integers(entries) => Chunk::Narrow(entries.pick(&codes, nulls)?),
                    Dictionary::Strings(entries) => Chunk::Coded {
                        codes: Narrow::of_codes(&codes, entries.len(), nulls)?,
                        entries: entries.clone(),
                    },
                });
            }
            _ if self.metadata.column_type() == PhysicalType::BYTE_ARRAY => return None,
            Encoding::DELTA_BINARY_PACKED => bits::deltas(body, count)?,
            Encoding::PLAIN => self.plain(body, count)?,
            _ => return None,
        };
        Some(Chunk::Narrow(self.narrow(spread(values, nulls.as_ref()), nulls)))
    }

    fn plain(&self, bytes: &[u8], count: usize) -> Option<Vec<i64>> {
        Some(match self.metadata.column_type() {
            PhysicalType::INT32 => {
                bytes.as_chunks().0.get(..count)?.iter().map(|v| i32::from_le_bytes(*v).into()).collect()
            }
            _ => bytes.as_chunks().0.get(..count)?.iter().map(|value| i64::from_le_bytes(*value)).collect(),
        })
    }

    fn narrow(&self, values: Vec<i64>, nulls: Option<NullBuffer>) -> Narrow {
        match self.metadata.column_type() {
            PhysicalType::INT32 => Narrow::new(&values, nulls.as_ref(), |value| i64::from(value as i32)),
            _ => Narrow::new(&values, nulls.as_ref(), |value| value),
        }
    }
}

/// Takes the definition levels off the front of a page.
fn nulls(page: &mut &[u8], rows: usize) -> Option<Option<NullBuffer>> {
    let length = u32::from_le_bytes(*page.split_off(..4)?.first_chunk()?);
    let runs = page.split_off(..length as usize)?;
    if bits::starts_with_ones(runs, rows) {
        return Some(None);
    }
    let levels = bits::runs(runs, 1, rows)?;
    let nulls = NullBuffer::new(BooleanBuffer::collect_bool(rows, |row| levels[row] == 1));
    Some(Some(nulls).filter(|nulls| nulls.null_count() > 0))
}

/// Pages hold no value for a NULL, and chunks do.
fn spread<T: Copy + Default>(values: Vec<T>, nulls: Option<&NullBuffer>) -> Vec<T> {
    let Some(nulls) = nulls else { return values };
    let mut all = vec![T::default(); nulls.len()];
    nulls.valid_indices().zip(values).for_each(|(row, value)| all[row] = value);
    all
}
