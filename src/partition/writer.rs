//! Cuts a stream of rows into partitions, in arrival order.
//!
//! Row groups are encoded on the workers while more rows arrive, and finished files are synced there too.
//! Memory is a few row groups and files, however many rows pass.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use bytes::Bytes;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use super::encode::{EncodedColumn, FileSchema, encode_row_group, encoding_failed, estimate_distinct};
use super::paths::{DirectoryWriter, PathChoice, ShreddedRowGroup};
use super::{ColumnStats, IndexBuilder, Partition, encoding_choice};
use crate::Monitor;
use crate::error::Result;
use crate::store::{BlobSink, Pipeline, Workers};
use crate::types::{Column, ColumnId, ColumnPath, IndexKey, MAX_PARTITION_ROWS, PartitionId, SearchMethod};

/// The footer key that lists the ids of columns with NaNs, whose page bounds mislead.
pub(super) const NAN_COLUMNS_KEY: &str = "firndb.nan_columns";

const PARTITION_BYTES: usize = 16 << 20;
/// Bounds what a reader decodes from one partition, however well it compresses.
const PARTITION_RAW_BYTES: usize = 256 << 20;
const ROW_GROUP_RAW_BYTES: usize = 16 << 20;
/// Work smaller than this is not worth another thread.
const HAND_OVER_BYTES: usize = 256 << 10;
/// How many row groups use one choice of encodings before the data is sampled again.
const ROW_GROUPS_PER_CHOICE: usize = 48;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub block_rows: u32,
    pub row_group_rows: u32,
    pub partition_rows: u32,
}

impl Layout {
    pub const STANDARD: Self = Self { block_rows: 8192, row_group_rows: 64 << 10, partition_rows: MAX_PARTITION_ROWS };
}

#[derive(Default)]
struct RowGroup {
    batches: Vec<Vec<ArrayRef>>,
    rows: usize,
    raw_bytes: usize,
}

struct EncodedRowGroup {
    columns: Vec<EncodedColumn>,
    shredded: ShreddedRowGroup,
    indexes: Vec<IndexBuilder>,
    rows: usize,
    raw_bytes: usize,
}

struct OpenFile {
    writer: SerializedFileWriter<Vec<u8>>,
    columns: Vec<(ColumnStats, Vec<u64>)>,
    paths: DirectoryWriter,
    indexes: Vec<IndexBuilder>,
    rows: usize,
    raw_bytes: usize,
}

pub(crate) struct PartitionWriter {
    schema: Arc<FileSchema>,
    /// The position of each column to index, and how.
    indexed: Arc<[(usize, SearchMethod)]>,
    paths: PathChoice,
    layout: Layout,
    sink: Arc<dyn BlobSink>,
    monitor: Monitor,
    max_encoding: usize,
    properties: Option<Arc<WriterProperties>>,
    row_groups_started: usize,
    rows_accepted: usize,
    filling: RowGroup,
    encoding: Pipeline<EncodedRowGroup>,
    open: Option<OpenFile>,
    /// Each job gives back its file's bytes, so that a later file needs no fresh pages.
    storing: Pipeline<Bytes>,
    spare_buffer: Vec<u8>,
    finished: Vec<Partition>,
}

impl PartitionWriter {
    pub fn new(
        columns: &[Column],
        layout: Layout,
        sink: Arc<dyn BlobSink>,
        workers: &Workers,
        memory_bytes: u64,
        monitor: Monitor,
    ) -> Result<Self> {
        Ok(Self {
            schema: Arc::new(FileSchema::new(columns)?),
            indexed: Arc::default(),
            paths: PathChoice::new(columns),
            layout,
            sink,
            monitor,
            max_encoding: workers.threads().min(memory_bytes as usize / ROW_GROUP_RAW_BYTES),
            properties: None,
            row_groups_started: 0,
            rows_accepted: 0,
            filling: RowGroup::default(),
            encoding: Pipeline::new(workers),
            open: None,
            storing: Pipeline::new(workers),
            spare_buffer: Vec::new(),
            finished: Vec::new(),
        })
    }

    /// Also writes a search index of these columns for each partition.
    pub fn indexing(mut self, targets: impl Iterator<Item = (ColumnId, SearchMethod)>) -> Self {
        let position = |column| self.schema.ids.iter().position(|id| *id == column);
        self.indexed = targets.filter_map(|(column, method)| Some((position(column)?, method))).collect();
        self
    }

    /// Shreds these paths besides the frequent ones.
    pub fn shredding(mut self, paths: Vec<ColumnPath>) -> Self {
        self.paths.require(paths);
        self
    }

    /// Takes one array for each column, already in the column's type.
    pub fn write(&mut self, arrays: &[ArrayRef]) -> Result<()> {
        let rows = arrays.first().map_or(0, |array| array.len());
        let bytes: usize = arrays.iter().map(|array| array.to_data().get_slice_memory_size().unwrap_or(0)).sum();
        let bytes_per_row = bytes.div_ceil(rows.max(1)).max(1);
        let partition_rows = self.layout.partition_rows as usize;
        let mut start = 0;
        while start < rows {
            let rows_left = (self.layout.row_group_rows as usize - self.filling.rows)
                .min(partition_rows - self.rows_accepted % partition_rows);
            let room = rows_left.min((ROW_GROUP_RAW_BYTES - self.filling.raw_bytes).div_ceil(bytes_per_row));
            // Parquet ends a page only between writes, so a write stops where a block does.
            let block_rows = self.layout.block_rows as usize;
            let taken = room.min(rows - start).min(block_rows - self.filling.rows % block_rows);
            self.filling.batches.push(arrays.iter().map(|array| array.slice(start, taken)).collect());
            self.filling.rows += taken;
            self.filling.raw_bytes += taken * bytes_per_row;
            self.rows_accepted += taken;
            start += taken;
            if taken == room {
                self.start_encoding()?;
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<Partition>> {
        self.start_encoding()?;
        while let Some(row_group) = self.encoding.pop() {
            self.append(row_group?)?;
        }
        self.close_file()?;
        self.storing.pop().transpose()?;
        Ok(self.finished)
    }

    fn start_encoding(&mut self) -> Result<()> {
        self.monitor.check_cancelled()?;
        let RowGroup { batches, rows, raw_bytes } = std::mem::take(&mut self.filling);
        if rows == 0 {
            return Ok(());
        }
        let properties =
            match self.properties.take().filter(|_| !self.row_groups_started.is_multiple_of(ROW_GROUPS_PER_CHOICE)) {
                Some(chosen) => chosen,
                None => Arc::new(encoding_choice::choose(&self.schema, &batches, rows, raw_bytes, &self.layout)?),
            };
        self.properties = Some(properties.clone());
        self.row_groups_started += 1;
        let (schema, indexed, block_rows) = (self.schema.clone(), self.indexed.clone(), self.layout.block_rows);
        let paths = self.paths.next(&batches, rows);
        self.encoding.submit(raw_bytes > HAND_OVER_BYTES, move || {
            let index = |(position, method): &(usize, SearchMethod)| {
                let arrays: Vec<&ArrayRef> = batches.iter().map(|batch| &batch[*position]).collect();
                IndexBuilder::of_row_group(&arrays, *method, block_rows as usize)
            };
            let indexes = indexed.iter().map(index).collect::<Result<_>>()?;
            let shredded = ShreddedRowGroup::new(&paths, &schema.ids, &batches, block_rows as usize)?;
            let columns = encode_row_group(&schema, &batches, properties)?;
            Ok(EncodedRowGroup { columns, shredded, indexes, rows, raw_bytes })
        });
        if self.encoding.len() > self.max_encoding
            && let Some(row_group) = self.encoding.pop()
        {
            self.append(row_group?)?;
        }
        Ok(())
    }

    fn append(&mut self, row_group: EncodedRowGroup) -> Result<()> {
        if self.open.as_ref().is_some_and(|file| file.rows + row_group.rows > self.layout.partition_rows as usize) {
            self.close_file()?;
        }
        let mut file = self.open.take().map_or_else(|| self.start_file(row_group.raw_bytes), Ok)?;
        let mut group_writer = file.writer.next_row_group().map_err(encoding_failed)?;
        for (encoded, (stats, hashes)) in row_group.columns.into_iter().zip(&mut file.columns) {
            for mut chunk in encoded.chunks {
                if encoded.stats.nans > 0 {
                    chunk.drop_bounds().map_err(encoding_failed)?;
                }
                chunk.append_to_row_group(&mut group_writer).map_err(encoding_failed)?;
            }
            *stats = encoded.stats.merge(stats.clone());
            hashes.extend(encoded.sampled_hashes);
        }
        let group_bytes = group_writer.close().map_err(encoding_failed)?.compressed_size() as usize;
        file.paths.append(row_group.shredded, file.rows as u32, &mut file.writer)?;
        file.indexes.iter_mut().zip(row_group.indexes).for_each(|(index, later)| index.extend(later));
        file.rows += row_group.rows;
        file.raw_bytes += row_group.raw_bytes;
        let is_full =
            file.writer.bytes_written() + group_bytes / 2 >= PARTITION_BYTES || file.raw_bytes >= PARTITION_RAW_BYTES;
        self.open = Some(file);
        if is_full { self.close_file() } else { Ok(()) }
    }

    fn start_file(&mut self, first_raw_bytes: usize) -> Result<OpenFile> {
        // Growing by doubling would hold twice a full file at its peak.
        let mut buffer = std::mem::take(&mut self.spare_buffer);
        buffer.clear();
        buffer.reserve(if first_raw_bytes > 4 << 20 { PARTITION_BYTES + PARTITION_BYTES / 4 } else { 0 });
        let properties = self.properties.clone().unwrap_or_default();
        Ok(OpenFile {
            writer: SerializedFileWriter::new(buffer, self.schema.parquet.clone(), properties)
                .map_err(encoding_failed)?,
            columns: self.schema.ids.iter().map(|id| (ColumnStats::empty(*id), Vec::new())).collect(),
            paths: DirectoryWriter::default(),
            indexes: self.indexed.iter().map(|_| IndexBuilder::default()).collect(),
            rows: 0,
            raw_bytes: 0,
        })
    }

    fn close_file(&mut self) -> Result<()> {
        let Some(mut file) = self.open.take() else { return Ok(()) };
        let estimate = |(stats, hashes): (ColumnStats, _)| ColumnStats {
            distinct: estimate_distinct(hashes, stats.values),
            ..stats
        };
        let columns: Vec<ColumnStats> = file.columns.into_iter().map(estimate).collect();
        let with_nans: Vec<String> =
            columns.iter().filter(|stats| stats.nans > 0).map(|stats| stats.column.0.to_string()).collect();
        if !with_nans.is_empty() {
            file.writer.append_key_value_metadata(KeyValue::new(NAN_COLUMNS_KEY.to_owned(), with_nans.join(",")));
        }
        let paths = file.paths.finish(file.rows, &mut file.writer)?;
        let bytes = Bytes::from(file.writer.into_inner().map_err(encoding_failed)?);
        let partition = Partition {
            id: PartitionId(self.sink.new_blob_id()?),
            rows: file.rows as u32,
            bytes: bytes.len() as u64,
            columns,
            paths,
            placement: None,
        };
        self.monitor.record(|stats| {
            stats.partitions_written += 1;
            stats.bytes_written += partition.bytes;
        });
        let (sink, id) = (self.sink.clone(), partition.id.0);
        let key = |(position, method): &(usize, SearchMethod)| IndexKey {
            partition: partition.id,
            column: self.schema.ids[*position],
            method: *method,
        };
        let indexes: Vec<_> = self.indexed.iter().map(key).zip(file.indexes).collect();
        self.finished.push(partition);
        self.spare_buffer = self.storing.pop().transpose()?.map(Vec::from).unwrap_or_default();
        self.storing.submit(bytes.len() > HAND_OVER_BYTES, move || {
            sink.put_blob(id, "parquet", bytes.clone())?;
            indexes.into_iter().try_for_each(|(key, index)| sink.put_index(key, index.finish().into()))?;
            Ok(bytes)
        });
        Ok(())
    }
}
