//! Where a partition keeps its shredded paths: between its row groups, where other Parquet readers do not look.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;

use arrow::array::ArrayRef;
use bytes::Bytes;
use parquet::file::metadata::KeyValue;
use parquet::file::writer::SerializedFileWriter;
use serde::{Deserialize, Serialize};

use super::{PathMap, PathStats, ShreddedRowGroup};
use crate::error::{Error, Result};
use crate::partition::{ColumnStats, PartitionFile};
use crate::store::SealedBytes;
use crate::types::variant::{Datum, Scalar, Step, VariantColumn, Variants, follow};
use crate::types::{ColumnId, ColumnPath, ColumnType, Derivation};

/// The footer key that says where the directory is.
pub(in crate::partition) const DIRECTORY_KEY: &str = "firndb.paths";
/// Stands in a copy for a row that lacks the path. No scalar begins with it.
pub(super) const MISSING: u8 = 0xff;
/// Longer values are much of their documents, so a copy would cost more than it saves.
pub(super) const MAX_COPY_BYTES_PER_ROW: usize = 64;

/// One path in one block.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::partition) struct PathBlock {
    pub(super) positions: Range<u32>,
    pub(super) stats: PathStats,
    /// Where the rows' scalars are, end to end and compressed.
    pub copy: Option<Range<usize>>,
}

impl PathBlock {
    pub fn is_all_missing(&self) -> bool {
        self.stats.missing == self.positions.len() as u64
    }
}

#[derive(Default)]
pub(in crate::partition) struct DirectoryWriter(BTreeMap<ColumnPath, Vec<PathBlock>>);

impl DirectoryWriter {
    /// `earlier_rows` are those of the file before this row group.
    pub fn append(
        &mut self,
        row_group: ShreddedRowGroup,
        earlier_rows: u32,
        file: &mut SerializedFileWriter<Vec<u8>>,
    ) -> Result<()> {
        let offset = file.bytes_written();
        let moved = |PathBlock { positions, stats, copy }| PathBlock {
            positions: earlier_rows + positions.start..earlier_rows + positions.end,
            stats,
            copy: copy.map(|copy| offset + copy.start..offset + copy.end),
        };
        for (path, blocks) in row_group.paths {
            self.0.entry(path).or_default().extend(blocks.into_iter().map(moved));
        }
        file.write_all(&row_group.copies).map_err(Error::internal)
    }

    /// Gives the statistics of the paths that were shredded in all of the file's rows.
    pub fn finish(self, rows: usize, file: &mut SerializedFileWriter<Vec<u8>>) -> Result<PathMap> {
        let (mut directory, mut totals) = (PathMap::default(), PathMap::default());
        for (path, blocks) in &self.0 {
            if blocks.iter().map(|block| block.positions.len()).sum::<usize>() == rows {
                totals.insert(path, &blocks.iter().fold(PathStats::default(), |all, block| all.merge(&block.stats)))?;
            }
            if !matches!(&blocks[..], [PathBlock { copy: None, positions, .. }] if positions.len() == rows) {
                directory.insert(path, blocks)?;
            }
        }
        if !directory.0.is_empty() {
            let place = format!("{}..{}", file.bytes_written(), file.bytes_written() + directory.0.len());
            file.write_all(&directory.0).map_err(Error::internal)?;
            file.append_key_value_metadata(KeyValue::new(DIRECTORY_KEY.to_owned(), place));
        }
        Ok(totals)
    }
}

/// The blocks of each path, read when a path is first asked for.
pub(in crate::partition) struct Directory {
    place: Range<usize>,
    loaded: OnceLock<PathMap<Bytes>>,
}

impl Directory {
    /// `entry` is the footer's value for [`DIRECTORY_KEY`].
    pub fn new(entry: Option<&str>, file: &SealedBytes) -> Result<Self> {
        let parse = |(start, end): (&str, &str)| Some(start.parse().ok()?..end.parse().ok()?);
        let place: Option<Range<usize>> = entry.unwrap_or("0..0").split_once("..").and_then(parse);
        let place = place.filter(|place| place.end <= file.len());
        Ok(Self {
            place: place.ok_or_else(|| file.damaged("its footer misplaces its paths"))?,
            loaded: OnceLock::new(),
        })
    }

    pub fn memory_bytes(&self) -> usize {
        self.place.len()
    }
}

impl PartitionFile {
    pub(super) fn directory(&self) -> Result<&PathMap<Bytes>> {
        let Directory { place, loaded } = &self.paths;
        if let Some(directory) = loaded.get() {
            return Ok(directory);
        }
        let bytes = if place.is_empty() { Bytes::new() } else { self.bytes.read(place.clone())? };
        Ok(loaded.get_or_init(|| PathMap(bytes)))
    }

    /// What each of the blocks has of the path.
    pub(in crate::partition) fn path_blocks(
        &self,
        path: &ColumnPath,
        blocks: impl Iterator<Item = usize>,
    ) -> Result<Vec<Option<PathBlock>>> {
        let listed: Vec<PathBlock> = self.directory()?.get(path).unwrap_or_default();
        let find = |wanted: &Range<u32>| {
            let at = listed.partition_point(|block| block.positions.start < wanted.start);
            listed.get(at).filter(|block| block.positions == *wanted).cloned()
        };
        Ok(blocks.map(|block| find(&self.blocks[block].positions)).collect())
    }

    /// A directory that cannot be read rules nothing out, and reading the rows then reports it.
    pub(in crate::partition) fn path_stats(&self, column: &Derivation, blocks: Range<usize>) -> Vec<ColumnStats> {
        let listed = self.path_blocks(&column.path, blocks.clone()).unwrap_or_else(|_| vec![None; blocks.len()]);
        let stats = |block: Option<PathBlock>| Some(block?.stats.seen_as(column.facet));
        listed.into_iter().map(|block| stats(block).unwrap_or_else(|| ColumnStats::unknown(ColumnId::PATH))).collect()
    }

    pub(in crate::partition) fn decode_copy(&self, copy: Range<usize>, rows: usize) -> Result<ArrayRef> {
        let bytes = zstd::bulk::decompress(&self.bytes.read(copy)?, rows * MAX_COPY_BYTES_PER_ROW)
            .map_err(|cause| self.bytes.damaged(cause))?;
        let (mut scalars, mut rest) = (Vec::with_capacity(rows), &bytes[..]);
        while let Some(scalar) = Scalar::first_of(rest).map(Some).or((rest.first() == Some(&MISSING)).then_some(None)) {
            rest = &rest[scalar.map_or(1, |scalar| scalar.bytes().len())..];
            scalars.push(scalar);
        }
        if scalars.len() != rows || !rest.is_empty() {
            return Err(self.bytes.damaged("the copy of a path does not hold the rows of its block"));
        }
        Scalar::column(&scalars)
    }
}

/// Finds a path's values in the documents themselves.
pub(in crate::partition) fn values_at(documents: &ArrayRef, path: &ColumnPath) -> Result<ArrayRef> {
    let documents = Variants::of(documents).ok_or_else(|| Error::internal("a path leads into no VARIANT"))?;
    let (steps, mut values) = (Vec::from_iter(path.keys.iter().cloned().map(Step::Key)), VariantColumn::default());
    for document in documents.iter() {
        values.push(&document.and_then(|it| follow(it, &steps)).map_or(Ok(Datum::Undefined), Datum::read)?)?;
    }
    values.finish(ColumnType::Variant)
}
