//! An open partition: its blocks, their statistics, and decoding them.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, Schema};
use bytes::{Buf, Bytes};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection, RowSelectionPolicy,
};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_schema};
use parquet::errors::ParquetError;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaDataReader};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::reader::{ChunkReader, Length};

use super::pages::Pages;
use super::parquet_stats::page_range;
use super::paths::{DIRECTORY_KEY, Directory};
use super::writer::NAN_COLUMNS_KEY;
use super::{Chunk, ColumnStats};
use crate::error::Result;
use crate::store::SealedBytes;
use crate::types::{Column, ColumnId, PartitionId};

const USUAL_FOOTER_BYTES: usize = 8 << 10;

pub(crate) struct Block {
    pub row_group: usize,
    pub positions: Range<u32>,
}

struct StoredColumn {
    root: usize,
    leaves: Range<usize>,
    has_nans: bool,
    block_stats: OnceLock<Vec<ColumnStats>>,
}

/// The verified pages behind some blocks of one column.
struct Fetched<'a> {
    stored: &'a StoredColumn,
    row_group: usize,
    blocks: &'a [usize],
    selection: RowSelection,
    bytes: SealedBytes,
}

pub(crate) struct PartitionFile {
    pub id: PartitionId,
    /// In order of position. None crosses a row group.
    pub blocks: Vec<Block>,
    block_rows: usize,
    row_group_starts: Vec<u32>,
    pub(super) bytes: SealedBytes,
    pub(super) paths: Directory,
    metadata: ArrowReaderMetadata,
    columns: HashMap<ColumnId, StoredColumn>,
}

impl PartitionFile {
    pub fn open(id: PartitionId, bytes: SealedBytes, block_rows: u32) -> Result<Self> {
        let metadata = {
            let tail = bytes.fetch(std::iter::once(bytes.len().saturating_sub(USUAL_FOOTER_BYTES)..bytes.len()))?;
            read_footer(&tail).map_err(|cause| bytes.unreadable(cause))?
        };
        let (mut blocks, mut row_group_starts, mut start) = (Vec::new(), Vec::new(), 0);
        for (row_group, group) in metadata.metadata().row_groups().iter().enumerate() {
            let end = start + group.num_rows() as u32;
            blocks.extend(
                (start..end)
                    .step_by(block_rows as usize)
                    .map(|first| Block { row_group, positions: first..end.min(first + block_rows) }),
            );
            row_group_starts.push(start);
            start = end;
        }
        let footer_entries = metadata.metadata().file_metadata().key_value_metadata();
        let in_footer = |key| footer_entries?.iter().find(|entry| entry.key == key)?.value.as_deref();
        let with_nans = in_footer(NAN_COLUMNS_KEY).unwrap_or_default();
        let paths = Directory::new(in_footer(DIRECTORY_KEY), &bytes)?;
        let schema = metadata.parquet_schema();
        let mut columns = HashMap::new();
        for leaf in 0..schema.num_columns() {
            let info = schema.get_column_root(leaf).get_basic_info();
            if !info.has_id() {
                return Err(bytes.damaged("a column has no field id"));
            }
            let column = columns.entry(ColumnId(info.id() as u32)).or_insert_with(|| StoredColumn {
                root: schema.get_column_root_idx(leaf),
                leaves: leaf..leaf,
                has_nans: with_nans.split(',').any(|listed| listed.parse() == Ok(info.id())),
                block_stats: OnceLock::new(),
            });
            column.leaves.end = leaf + 1;
        }
        Ok(Self { id, blocks, block_rows: block_rows as usize, row_group_starts, bytes, paths, metadata, columns })
    }

    pub fn stores(&self, column: ColumnId) -> bool {
        self.columns.contains_key(&column)
    }

    pub fn memory_bytes(&self) -> usize {
        2 * self.metadata.metadata().memory_size() + self.bytes.memory_bytes() + self.paths.memory_bytes()
    }

    /// The index of the block that holds a position.
    pub fn block_at(&self, position: u32) -> usize {
        self.blocks.partition_point(|block| block.positions.end <= position)
    }

    /// The block's share of the column's stored bytes.
    pub fn stored_bytes(&self, column: ColumnId, block: usize) -> u64 {
        let block = &self.blocks[block];
        let group = self.metadata.metadata().row_group(block.row_group);
        let leaves = self.columns.get(&column).map_or(0..0, |stored| stored.leaves.clone());
        let whole: i64 = leaves.map(|leaf| group.column(leaf).compressed_size()).sum();
        (whole as u64 * block.positions.len() as u64).div_ceil(group.num_rows() as u64)
    }

    /// Bounds for each of the blocks, from the page index. The counts tell only whether they are zero.
    pub fn block_stats(&self, column: &Column, blocks: Range<usize>) -> Vec<ColumnStats> {
        if let Some(derivation) = &column.derivation {
            return self.path_stats(derivation, blocks);
        }
        let Some(stored) = self.columns.get(&column.id) else {
            return self.blocks[blocks]
                .iter()
                .map(|block| ColumnStats::absent(column, self.id, block.positions.clone()))
                .collect();
        };
        let of_block =
            |block| self.stats_of_pages(column.id, stored, block).unwrap_or_else(|| ColumnStats::unknown(column.id));
        stored.block_stats.get_or_init(|| self.blocks.iter().map(of_block).collect())[blocks].to_vec()
    }

    fn stats_of_pages(&self, column: ColumnId, stored: &StoredColumn, block: &Block) -> Option<ColumnStats> {
        let metadata = self.metadata.metadata();
        let index = metadata.column_index()?.get(block.row_group)?.get(stored.leaves.start)?;
        let pages = metadata.offset_index()?.get(block.row_group)?.get(stored.leaves.start)?.page_locations();
        if stored.has_nans || stored.leaves.len() > 1 || matches!(index, ColumnIndexMetaData::NONE) {
            return None;
        }
        let rows = self.rows_in_group(block);
        let first = pages.partition_point(|page| page.first_row_index as usize <= rows.start).checked_sub(1)?;
        let end = pages.partition_point(|page| (page.first_row_index as usize) < rows.end);
        let of_page = |page| ColumnStats {
            range: page_range(index, page),
            nulls: index.null_count(page).unwrap_or(1) as u64,
            values: u64::from(!index.is_null_page(page)),
            ..ColumnStats::empty(column)
        };
        (first..end).map(of_page).reduce(ColumnStats::merge)
    }

    fn rows_in_group(&self, block: &Block) -> Range<usize> {
        let start = self.row_group_starts[block.row_group];
        (block.positions.start - start) as usize..(block.positions.end - start) as usize
    }

    /// Where the selected rows' pages are, and the dictionary that comes before the first page.
    fn page_ranges(&self, row_group: usize, leaf: usize, selection: &RowSelection) -> Vec<Range<u64>> {
        let metadata = self.metadata.metadata();
        let (start, length) = metadata.row_group(row_group).column(leaf).byte_range();
        let index = metadata.offset_index().and_then(|index| index.get(row_group)?.get(leaf));
        let pages = index.map_or(&[][..], |index| index.page_locations());
        let before_pages = start..pages.first().map_or(start + length, |first| first.offset as u64);
        selection.scan_ranges(pages).into_iter().chain(Some(before_pages).filter(|range| !range.is_empty())).collect()
    }

    /// Reads just the pages of a stored column that hold these ascending blocks of one row group.
    fn fetch<'a>(&'a self, column: ColumnId, blocks: &'a [usize]) -> Result<Option<Fetched<'a>>> {
        let Some(stored) = self.columns.get(&column).filter(|_| !blocks.is_empty()) else { return Ok(None) };
        let (row_group, selection) = self.selection(blocks);
        let bytes = self.bytes.fetch(self.column_ranges(stored, row_group, &selection))?;
        Ok(Some(Fetched { stored, row_group, blocks, selection, bytes }))
    }

    /// Has the pages of all of these columns fetched together from a bucket.
    pub(super) fn read_ahead(&self, columns: &[ColumnId], blocks: &[usize]) -> Result<()> {
        let mut ranges = Vec::new();
        for group in blocks.chunk_by(|a, b| self.blocks[*a].row_group == self.blocks[*b].row_group) {
            let (row_group, selection) = self.selection(group);
            let stored = columns.iter().filter_map(|column| self.columns.get(column));
            ranges.extend(stored.flat_map(|stored| self.column_ranges(stored, row_group, &selection)));
        }
        self.bytes.read_ahead(ranges)
    }

    /// The row group of one or more blocks, and their rows in it.
    fn selection(&self, blocks: &[usize]) -> (usize, RowSelection) {
        let row_group = self.blocks[blocks[0]].row_group;
        let group_rows = self.metadata.metadata().row_group(row_group).num_rows() as usize;
        let ranges = blocks.iter().map(|block| self.rows_in_group(&self.blocks[*block]));
        (row_group, RowSelection::from_consecutive_ranges(ranges, group_rows))
    }

    fn column_ranges(
        &self,
        stored: &StoredColumn,
        row_group: usize,
        selection: &RowSelection,
    ) -> impl Iterator<Item = Range<usize>> {
        let pages = stored.leaves.clone().flat_map(move |leaf| self.page_ranges(row_group, leaf, selection));
        pages.map(|range| range.start as usize..range.end as usize)
    }

    /// Decodes a stored column for ascending blocks of one row group.
    pub(super) fn chunks(&self, column: ColumnId, blocks: &[usize]) -> Result<Vec<Chunk>> {
        let Some(fetched) = self.fetch(column, blocks)? else { return Ok(Vec::new()) };
        match self.decode_directly(&fetched) {
            Some(chunks) => Ok(chunks),
            None => Ok(self.decode_by_library(fetched)?.into_iter().map(Chunk::new).collect()),
        }
    }

    /// The same values, as the Parquet library alone reads them.
    pub(super) fn decode(&self, column: ColumnId, blocks: &[usize]) -> Result<Vec<ArrayRef>> {
        self.fetch(column, blocks)?.map_or(Ok(Vec::new()), |fetched| self.decode_by_library(fetched))
    }

    fn decode_directly(&self, Fetched { stored, row_group, blocks, bytes, .. }: &Fetched<'_>) -> Option<Vec<Chunk>> {
        let (metadata, leaf) = (self.metadata.metadata(), stored.leaves.start);
        let pages = Pages {
            metadata: metadata.row_group(*row_group).column(leaf),
            locations: metadata.offset_index()?.get(*row_group)?.get(leaf)?.page_locations(),
            data_type: self.metadata.schema().field(stored.root).data_type(),
            rows: metadata.row_group(*row_group).num_rows() as usize,
        };
        pages.decode(bytes, blocks.iter().map(|block| self.rows_in_group(&self.blocks[*block])))
    }

    fn decode_by_library(&self, fetched: Fetched<'_>) -> Result<Vec<ArrayRef>> {
        let Fetched { stored, row_group, blocks, selection, bytes } = fetched;
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, self.metadata.clone())
            .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), [stored.root]))
            .with_row_groups(vec![row_group])
            .with_row_selection(selection)
            .with_row_selection_policy(RowSelectionPolicy::Selectors)
            .with_batch_size(self.block_rows)
            .build()
            .map_err(|cause| self.bytes.damaged(cause))?;
        let arrays: Vec<ArrayRef> = reader
            .map(|batch| batch.map(|batch| batch.column(0).clone()))
            .collect::<Result<_, _>>()
            .map_err(|cause| self.bytes.damaged(cause))?;
        if !arrays.iter().map(|array| array.len()).eq(blocks.iter().map(|block| self.blocks[*block].positions.len())) {
            return Err(self.bytes.damaged("its pages do not hold the rows that its footer lists"));
        }
        Ok(arrays)
    }
}

fn read_footer(bytes: &SealedBytes) -> parquet::errors::Result<ArrowReaderMetadata> {
    let metadata =
        ParquetMetaDataReader::new().with_page_index_policy(PageIndexPolicy::Optional).parse_and_finish(bytes)?;
    let stored = parquet_to_arrow_schema(metadata.file_metadata().schema_descr(), None)?;
    // Short decimals are stored as integers; widening them to 128 bits only to narrow them again is wasted work.
    let as_stored = |field: &Arc<Field>| match *field.data_type() {
        DataType::Decimal128(precision @ 2..=9, scale) => {
            Field::clone(field).with_data_type(DataType::Decimal32(precision, scale))
        }
        DataType::Decimal128(precision @ ..=18, scale) => {
            Field::clone(field).with_data_type(DataType::Decimal64(precision, scale))
        }
        _ => Field::clone(field),
    };
    let schema = Schema::new(stored.fields().iter().map(as_stored).collect::<Vec<_>>());
    ArrowReaderMetadata::try_new(Arc::new(metadata), ArrowReaderOptions::new().with_schema(Arc::new(schema)))
}

impl SealedBytes {
    /// Why Parquet could not read these bytes: our own failure to fetch them, or else damage.
    pub fn unreadable(&self, cause: ParquetError) -> crate::Error {
        match cause {
            ParquetError::External(cause) => cause.downcast().map_or_else(|other| self.damaged(other), |ours| *ours),
            other => self.damaged(other),
        }
    }
}

impl Length for SealedBytes {
    fn len(&self) -> u64 {
        SealedBytes::len(self) as u64
    }
}

impl ChunkReader for SealedBytes {
    type T = bytes::buf::Reader<Bytes>;

    /// With a page index, Parquet calls this only for the last few bytes.
    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(self.get_bytes(start, SealedBytes::len(self).saturating_sub(start as usize))?.reader())
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        self.read(start as usize..(start as usize).saturating_add(length))
            .map_err(|error| ParquetError::External(Box::new(error)))
    }
}
