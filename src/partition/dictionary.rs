//! Writes the commonest dictionary-encoded chunks itself: short strings and close integers, without NULLs.
//!
//! The Parquet library hashes every value and compares it with the bounds. With a sorted dictionary, a page's
//! bounds are simply its least and greatest code. Any other chunk is left to the library.

use arrow::array::{Array, ArrayRef};
use bytes::Bytes;
use parquet::basic::{Compression, Encoding, Type as PhysicalType, ZstdLevel};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, ColumnIndexBuilder, OffsetIndexBuilder};
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use crate::types::Keys;

const MAX_ENTRIES: usize = 1 << 14;
/// Longer strings would have to be cut to serve as bounds.
const MAX_STRING_BYTES: usize = 64;

pub(super) struct Coded {
    /// Ascending, each as Parquet's statistics hold it.
    entries: Vec<Vec<u8>>,
    codes: Vec<u16>,
}

impl Coded {
    /// `None` unless the values are of the kind that this module writes.
    pub fn new(arrays: &[&ArrayRef], physical_type: PhysicalType) -> Option<Self> {
        let keys = arrays.iter().map(|array| Keys::of(array).filter(|_| array.null_count() == 0));
        let keys: Vec<Keys> = keys.collect::<Option<_>>()?;
        match physical_type {
            PhysicalType::BYTE_ARRAY => Self::of_strings(&keys),
            PhysicalType::INT32 => Self::of_integers(&keys, 4),
            PhysicalType::INT64 => Self::of_integers(&keys, 8),
            _ => None,
        }
    }

    fn of_integers(arrays: &[Keys], width: usize) -> Option<Self> {
        let mut values: Vec<i64> = Vec::new();
        for keys in arrays {
            match keys {
                Keys::Int32(narrow) => values.extend(narrow.iter().map(|value| i64::from(*value))),
                Keys::Int64(same) => values.extend_from_slice(same),
                Keys::Int128(decimals) => values.extend(decimals.iter().map(|value| *value as i64)),
                _ => return None,
            }
        }
        let (min, max) = bounds(&values)?;
        let spread = usize::try_from(max.abs_diff(min)).ok().filter(|spread| *spread < MAX_ENTRIES)?;
        let (mut code_of, mut entries) = (vec![0_u16; spread + 1], Vec::new());
        values.iter().for_each(|value| code_of[(value - min) as usize] = 1);
        for (offset, code) in code_of.iter_mut().enumerate().filter(|(_, occurs)| **occurs == 1) {
            *code = entries.len() as u16;
            entries.push((min + offset as i64).to_le_bytes()[..width].to_vec());
        }
        Some(Self { entries, codes: values.iter().map(|value| code_of[(value - min) as usize]).collect() })
    }

    fn of_strings(arrays: &[Keys]) -> Option<Self> {
        let (mut code_of, mut codes) = (ahash::HashMap::<&[u8], u16>::default(), Vec::new());
        // A glance at its ends finds a recent string without hashing it.
        let mut recent: [Option<(&[u8], u16)>; 256] = [None; 256];
        for keys in arrays {
            let Keys::Bytes(strings) = keys else { return None };
            for text in (0..strings.len()).map(|row| strings.value(row)) {
                let end = |byte: Option<&u8>| usize::from(byte.copied().unwrap_or(0));
                let slot = &mut recent[(end(text.first()) * 31 + end(text.last()) * 7 + text.len()) % 256];
                let code = match *slot {
                    Some((known, code))
                        if known.len() == text.len()
                            && known.first() == text.first()
                            && (text.len() < 2 || known == text) =>
                    {
                        code
                    }
                    _ if text.len() > MAX_STRING_BYTES || code_of.len() == MAX_ENTRIES => return None,
                    _ => {
                        let next = code_of.len() as u16;
                        slot.insert((text, *code_of.entry(text).or_insert(next))).1
                    }
                };
                codes.push(code);
            }
        }
        let mut sorted: Vec<(&[u8], u16)> = code_of.into_iter().collect();
        sorted.sort_unstable();
        let mut rank = vec![0; sorted.len()];
        sorted.iter().zip(0..).for_each(|((_, code), position)| rank[usize::from(*code)] = position);
        codes.iter_mut().for_each(|code| *code = rank[usize::from(*code)]);
        (!sorted.is_empty())
            .then(|| Self { entries: sorted.into_iter().map(|(text, _)| text.to_vec()).collect(), codes })
    }

    /// The chunk's bytes, and their description.
    pub fn write(&self, column: ColumnDescPtr, page_rows: usize) -> Result<(Bytes, ColumnCloseResult)> {
        let (mut output, mut compressor) = (TrackedWrite::new(Vec::new()), zstd::bulk::Compressor::new(1)?);
        let mut pages = SerializedPageWriter::new(&mut output);
        let (mut bounds_index, mut offsets) =
            (ColumnIndexBuilder::new(column.physical_type()), OffsetIndexBuilder::new());
        let plain = self.plain_entries(column.physical_type());
        let (buf, num_values) = (compressor.compress(&plain)?.into(), self.entries.len() as u32);
        let dictionary = Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false };
        let written = pages.write_page(CompressedPage::new(dictionary, plain.len()))?;
        let (data_offset, mut uncompressed) = (written.compressed_size, written.uncompressed_size);
        for codes in self.codes.chunks(page_rows) {
            let plain = data_page(codes, (self.entries.len() - 1).max(1).ilog2() + 1);
            let page = Page::DataPage {
                buf: compressor.compress(&plain)?.into(),
                num_values: codes.len() as u32,
                encoding: Encoding::RLE_DICTIONARY,
                def_level_encoding: Encoding::RLE,
                rep_level_encoding: Encoding::RLE,
                statistics: None,
            };
            let written = pages.write_page(CompressedPage::new(page, plain.len()))?;
            let (min, max) = bounds(codes).unwrap_or_default();
            bounds_index.append(
                false,
                self.entries[usize::from(min)].clone(),
                self.entries[usize::from(max)].clone(),
                0,
            );
            offsets.append_row_count(codes.len() as i64);
            offsets.append_offset_and_size(written.offset as i64, written.compressed_size as i32);
            uncompressed += written.uncompressed_size;
        }
        pages.close()?;
        let bytes = Bytes::from(output.into_inner()?);
        let metadata = ColumnChunkMetaData::builder(column.clone())
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY])
            .set_num_values(self.codes.len() as i64)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(uncompressed as i64)
            .set_dictionary_page_offset(Some(0))
            .set_data_page_offset(data_offset as i64)
            .set_statistics(self.statistics(column.physical_type()))
            .build()?;
        let closed = ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: self.codes.len() as u64,
            metadata,
            bloom_filter: None,
            column_index: Some(bounds_index.build()?),
            offset_index: Some(offsets.build()),
        };
        Ok((bytes, closed))
    }

    fn plain_entries(&self, physical_type: PhysicalType) -> Vec<u8> {
        let mut plain = Vec::new();
        for entry in &self.entries {
            if physical_type == PhysicalType::BYTE_ARRAY {
                plain.extend((entry.len() as u32).to_le_bytes());
            }
            plain.extend(entry);
        }
        plain
    }

    fn statistics(&self, physical_type: PhysicalType) -> Statistics {
        fn ends<T>(coded: &Coded, read: impl Fn(&[u8]) -> Option<T>) -> (Option<T>, Option<T>) {
            (coded.entries.first().and_then(|min| read(min)), coded.entries.last().and_then(|max| read(max)))
        }
        match physical_type {
            PhysicalType::INT32 => {
                let (min, max) = ends(self, |bytes| bytes.try_into().ok().map(i32::from_le_bytes));
                Statistics::int32(min, max, None, Some(0), false)
            }
            PhysicalType::INT64 => {
                let (min, max) = ends(self, |bytes| bytes.try_into().ok().map(i64::from_le_bytes));
                Statistics::int64(min, max, None, Some(0), false)
            }
            _ => {
                let (min, max) = ends(self, |bytes| Some(bytes.to_vec().into()));
                Statistics::byte_array(min, max, None, Some(0), false)
            }
        }
    }
}

fn bounds<T: Copy + Ord>(values: &[T]) -> Option<(T, T)> {
    let first = *values.first()?;
    Some(values.iter().fold((first, first), |(min, max), value| (min.min(*value), max.max(*value))))
}

/// One run of definition levels that says "not NULL", then the codes as one bit-packed run.
fn data_page(codes: &[u16], bit_width: u32) -> Vec<u8> {
    let levels = [varint(codes.len() << 1), vec![1]].concat();
    let (full, rest) = codes.as_chunks::<8>();
    let padded: Option<[u16; 8]> =
        (!rest.is_empty()).then(|| std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0)));
    let header = varint(codes.len().div_ceil(8) << 1 | 1);
    let mut page = [&(levels.len() as u32).to_le_bytes()[..], &levels, &[bit_width as u8], &header].concat();
    page.reserve(codes.len() * 2 + 32);
    for eight in full.iter().chain(&padded) {
        let packed = eight.iter().rev().fold(0_u128, |packed, code| packed << bit_width | u128::from(*code));
        // Copying all sixteen bytes and cutting back is quicker than a copy of varying length.
        page.extend_from_slice(&packed.to_le_bytes());
        page.truncate(page.len() - 16 + bit_width as usize);
    }
    page
}

fn varint(mut value: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}
