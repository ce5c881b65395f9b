//! Writes the commonest column chunks itself, a page at a time: integers of up to 64 bits, and strings.
//!
//! The Parquet library takes values one by one, and compares each with the bounds. Whatever is not handled here is
//! left to it.

use arrow::array::{Array, ArrayRef, BinaryArray, BooleanArray};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::compute::{concat, filter};
use bytes::Bytes;
use parquet::basic::{Compression, Encoding, Type as PhysicalType, ZstdLevel};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, ColumnIndexBuilder, OffsetIndexBuilder};
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::dictionary;
use super::encode::Style;
use super::packing::{self, Width};
use crate::types::{Key, Keys};

/// Longer strings would have to be cut to serve as bounds.
pub(super) const MAX_BOUND_BYTES: usize = 64;
/// A chunk is compressed only if that saves one byte in this many. Packed random numbers seldom do.
const LEAST_SAVING: usize = 16;

/// The values of a page, encoded.
pub(super) struct Packed {
    pub bytes: Vec<u8>,
    /// `None` if there are no values.
    pub bounds: Option<(Key, Key)>,
}

pub(super) struct PackedChunk {
    /// Its plain entries, and how many they are.
    pub dictionary: Option<(Vec<u8>, usize)>,
    pub pages: Vec<Packed>,
}

impl Packed {
    pub fn of_integers(bytes: Vec<u8>, bounds: Option<(i64, i64)>) -> Self {
        Self { bytes, bounds: bounds.map(|(min, max)| (Key::Int(min.into()), Key::Int(max.into()))) }
    }

    pub fn of_strings(bytes: Vec<u8>, bounds: Option<(&[u8], &[u8])>) -> Self {
        Self { bytes, bounds: bounds.map(|(min, max)| (Key::Bytes(min.to_vec()), Key::Bytes(max.to_vec()))) }
    }
}

/// The chunk's bytes and their description, or `None` if it is not of a kind that this module writes.
pub(super) fn write(
    arrays: &[ArrayRef],
    column: &ColumnDescPtr,
    style: Style,
) -> Result<Option<(Bytes, ColumnCloseResult)>> {
    let width = match column.physical_type() {
        PhysicalType::INT32 => Some(Width::Four),
        PhysicalType::INT64 => Some(Width::Eight),
        PhysicalType::BYTE_ARRAY => None,
        _ => return Ok(None),
    };
    let pages = in_pages(arrays, style.page_rows)?;
    let present = |page: &ArrayRef| match nulls_of(page) {
        Some(nulls) => Ok(Keys::of(&filter(page, &BooleanArray::new(nulls.inner().clone(), None))?)),
        None => Ok(Keys::of(page)),
    };
    let Some(values) = pages.iter().map(present).collect::<Result<Option<Vec<Keys>>>>()? else { return Ok(None) };
    let packed = match width {
        Some(width) => pack_integers(values, width, style.encoding),
        None => pack_strings(values, style.encoding),
    };
    packed.map(|packed| assemble(packed, &pages, column, style)).transpose()
}

fn nulls_of(page: &ArrayRef) -> Option<&NullBuffer> {
    page.nulls().filter(|nulls| nulls.null_count() > 0)
}

fn in_pages(arrays: &[ArrayRef], page_rows: usize) -> Result<Vec<ArrayRef>> {
    let (mut pages, mut room): (Vec<Vec<ArrayRef>>, _) = (Vec::new(), 0);
    for array in arrays {
        let mut start = 0;
        while start < array.len() {
            if room == 0 {
                pages.push(Vec::new());
                room = page_rows;
            }
            let taken = room.min(array.len() - start);
            pages.last_mut().into_iter().for_each(|page| page.push(array.slice(start, taken)));
            (start, room) = (start + taken, room - taken);
        }
    }
    pages.iter().map(|pieces| Ok(concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)).collect()
}

fn pack_integers(pages: Vec<Keys>, width: Width, encoding: Encoding) -> Option<PackedChunk> {
    let widened = |keys| match keys {
        Keys::Int32(narrow) => Some(Vec::from_iter(narrow.iter().map(|value| i64::from(*value))).into()),
        Keys::Int64(same) => Some(same),
        Keys::Int128(decimals) => Some(Vec::from_iter(decimals.iter().map(|value| *value as i64)).into()),
        _ => None,
    };
    let pages = pages.into_iter().map(widened);
    let pack = match encoding {
        Encoding::RLE_DICTIONARY => return dictionary::of_integers(&pages.collect::<Option<Vec<_>>>()?, width),
        Encoding::DELTA_BINARY_PACKED => packing::deltas,
        Encoding::PLAIN => packing::plain_integers,
        _ => return None,
    };
    let page = |values: ScalarBuffer<i64>| Packed::of_integers(pack(&values, width), packing::bounds(&values));
    Some(PackedChunk { dictionary: None, pages: pages.map(|values| values.map(page)).collect::<Option<_>>()? })
}

fn pack_strings(pages: Vec<Keys>, encoding: Encoding) -> Option<PackedChunk> {
    let strings = |keys| if let Keys::Bytes(strings) = keys { Some(strings) } else { None };
    let pages: Vec<BinaryArray> = pages.into_iter().map(strings).collect::<Option<_>>()?;
    let pack: fn(&BinaryArray) -> Vec<u8> = match encoding {
        Encoding::RLE_DICTIONARY => return dictionary::of_strings(&pages),
        Encoding::DELTA_LENGTH_BYTE_ARRAY => packing::lengths_then_bytes,
        Encoding::PLAIN => |strings| packing::plain_strings(strings.iter().flatten()),
        _ => return None,
    };
    let page = |strings: &BinaryArray| {
        let bounds = string_bounds(strings);
        let is_short = bounds.is_none_or(|(min, max)| min.len().max(max.len()) <= MAX_BOUND_BYTES);
        is_short.then(|| Packed::of_strings(pack(strings), bounds))
    };
    Some(PackedChunk { dictionary: None, pages: pages.iter().map(page).collect::<Option<_>>()? })
}

/// Most strings are seen to lie between the bounds by their first eight bytes, which compare as one integer.
fn string_bounds(strings: &BinaryArray) -> Option<(&[u8], &[u8])> {
    let (bytes, first) = (strings.value_data(), strings.iter().next()??);
    let (mut min, mut max, mut least_head, mut greatest_head) = (first, first, u64::MAX, 0);
    for ends in strings.value_offsets().windows(2) {
        let (start, end) = (ends[0] as usize, ends[1] as usize);
        let head = (dictionary::head(&bytes[start..], end - start) as u64).swap_bytes();
        if head <= least_head {
            (min, least_head) = (min.min(&bytes[start..end]), head);
        }
        if head >= greatest_head {
            (max, greatest_head) = (max.max(&bytes[start..end]), head);
        }
    }
    Some((min, max))
}

/// Which rows have a value, and then those values.
fn with_levels(page: &ArrayRef, values: Vec<u8>) -> Vec<u8> {
    let mut levels = Vec::new();
    if let Some(nulls) = nulls_of(page) {
        packing::packed_run(page.len(), &mut levels);
        levels.extend_from_slice(&nulls.inner().sliced()[..page.len().div_ceil(8)]);
    } else {
        packing::varint((page.len() as u64) << 1, &mut levels);
        levels.push(1);
    }
    [&(levels.len() as u32).to_le_bytes()[..], &levels, &values].concat()
}

/// The dictionary and the data pages compressed, unless the dictionary and the largest page show too little gain.
fn compressed(dictionary: Option<&[u8]>, pages: &[Vec<u8>]) -> Result<Option<Vec<Vec<u8>>>> {
    let Some((largest, sample)) = pages.iter().enumerate().max_by_key(|(_, page)| page.len()) else { return Ok(None) };
    let mut compressor = zstd::bulk::Compressor::new(ZstdLevel::default().compression_level())?;
    let mut all = Vec::from_iter(dictionary.map(|plain| compressor.compress(plain)).transpose()?);
    let mut tried = compressor.compress(sample)?;
    let before = dictionary.map_or(0, <[u8]>::len) + sample.len() * pages.len();
    if all.first().map_or(0, Vec::len) + tried.len() * pages.len() > before - before / LEAST_SAVING {
        return Ok(None);
    }
    for (index, page) in pages.iter().enumerate() {
        all.push(if index == largest { std::mem::take(&mut tried) } else { compressor.compress(page)? });
    }
    Ok(Some(all))
}

fn assemble(
    PackedChunk { dictionary, pages: packed }: PackedChunk,
    pages: &[ArrayRef],
    column: &ColumnDescPtr,
    style: Style,
) -> Result<(Bytes, ColumnCloseResult)> {
    let (physical_type, (dictionary, entries)) = (column.physical_type(), dictionary.unzip());
    let body = |page, values| if column.max_def_level() > 0 { with_levels(page, values) } else { values };
    let (bodies, bounds): (Vec<_>, Vec<_>) =
        packed.into_iter().zip(pages).map(|(packed, page)| (body(page, packed.bytes), packed.bounds)).unzip();
    let shrunk = if style.compresses { compressed(dictionary.as_deref(), &bodies)? } else { None };
    let compression =
        if shrunk.is_some() { Compression::ZSTD(ZstdLevel::default()) } else { Compression::UNCOMPRESSED };
    let plain_sizes: Vec<usize> = dictionary.iter().chain(&bodies).map(Vec::len).collect();
    let stored = shrunk.unwrap_or_else(|| dictionary.into_iter().chain(bodies).collect());
    let mut output = TrackedWrite::new(Vec::with_capacity(stored.iter().map(|page| page.len() + 32).sum()));
    let mut writer = SerializedPageWriter::new(&mut output);
    let mut stored = stored.into_iter().map(Bytes::from).zip(plain_sizes);
    let (mut data_offset, mut uncompressed) = (0, 0);
    if let Some(entries) = entries
        && let Some((buf, plain_size)) = stored.next()
    {
        let page =
            Page::DictionaryPage { buf, num_values: entries as u32, encoding: Encoding::PLAIN, is_sorted: false };
        let written = writer.write_page(CompressedPage::new(page, plain_size))?;
        (data_offset, uncompressed) = (written.compressed_size, written.uncompressed_size);
    }
    let (mut bounds_index, mut offsets) = (ColumnIndexBuilder::new(physical_type), OffsetIndexBuilder::new());
    for (((buf, plain_size), rows), bounds) in stored.zip(pages).zip(&bounds) {
        let page = Page::DataPage {
            buf,
            num_values: rows.len() as u32,
            encoding: style.encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let written = writer.write_page(CompressedPage::new(page, plain_size))?;
        let (min, max) =
            bounds.as_ref().map(|(min, max)| (spell(min, physical_type), spell(max, physical_type))).unzip();
        bounds_index.append(min.is_none(), min.unwrap_or_default(), max.unwrap_or_default(), rows.null_count() as i64);
        offsets.append_row_count(rows.len() as i64);
        offsets.append_offset_and_size(written.offset as i64, written.compressed_size as i32);
        uncompressed += written.uncompressed_size;
    }
    writer.close()?;
    let bytes = Bytes::from(output.into_inner()?);
    let (rows, nulls) =
        (pages.iter().map(Array::len).sum::<usize>(), pages.iter().map(Array::null_count).sum::<usize>());
    let encodings = entries.map(|_| Encoding::PLAIN).into_iter().chain([Encoding::RLE, style.encoding]);
    let metadata = ColumnChunkMetaData::builder(column.clone())
        .set_compression(compression)
        .set_encodings(encodings.collect())
        .set_num_values(rows as i64)
        .set_total_compressed_size(bytes.len() as i64)
        .set_total_uncompressed_size(uncompressed as i64)
        .set_dictionary_page_offset(entries.map(|_| 0))
        .set_data_page_offset(data_offset as i64)
        .set_statistics(statistics(&bounds, nulls as u64, physical_type))
        .build()?;
    let closed = ColumnCloseResult {
        bytes_written: bytes.len() as u64,
        rows_written: rows as u64,
        metadata,
        bloom_filter: None,
        column_index: Some(bounds_index.build()?),
        offset_index: Some(offsets.build()),
    };
    Ok((bytes, closed))
}

/// A bound as the page index holds it.
fn spell(bound: &Key, physical_type: PhysicalType) -> Vec<u8> {
    match bound {
        Key::Int(value) => value.to_le_bytes()[..if physical_type == PhysicalType::INT32 { 4 } else { 8 }].to_vec(),
        Key::Bytes(bytes) => bytes.clone(),
    }
}

fn statistics(page_bounds: &[Option<(Key, Key)>], nulls: u64, physical_type: PhysicalType) -> Statistics {
    let all = || page_bounds.iter().flatten();
    let (min, max) = (all().map(|(min, _)| min).min(), all().map(|(_, max)| max).max());
    let int = |bound: &Key| if let Key::Int(value) = bound { Some(*value as i64) } else { None };
    let (narrow, bytes) = (|bound| int(bound).map(|value| value as i32), |bound| spell(bound, physical_type).into());
    match physical_type {
        PhysicalType::INT32 => Statistics::int32(min.and_then(narrow), max.and_then(narrow), None, Some(nulls), false),
        PhysicalType::INT64 => Statistics::int64(min.and_then(int), max.and_then(int), None, Some(nulls), false),
        _ => Statistics::byte_array(min.map(bytes), max.map(bytes), None, Some(nulls), false),
    }
}
