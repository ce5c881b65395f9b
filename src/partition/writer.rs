//! Cuts a stream of rows into partitions, in arrival order.
//!
//! Row groups are encoded on the workers while more rows arrive, and finished files are synced there too.
//! Memory is a few row groups and files, however many rows pass.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use bytes::Bytes;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use serde::{Deserialize, Serialize};

use super::encode::{EncodedColumn, FileSchema, encoding_failed, estimate_distinct};
use super::encoding_choice::Choices;
use super::paths::{DirectoryWriter, PathChoice, ShreddedRowGroup};
use super::{ColumnStats, IndexBuilder, Partition};
use crate::Monitor;
use crate::error::{Error, Result};
use crate::store::{BlobSink, Pipeline, Workers};
use crate::types::{Column, ColumnId, ColumnPath, IndexKey, MAX_PARTITION_ROWS, PartitionId, SearchMethod, bytes_of};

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

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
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

/// A row group that the workers are encoding, a few columns to a job, so that even a lone one uses every core.
struct Encoding {
    columns: Pipeline<Vec<EncodedColumn>>,
    extras: Pipeline<(ShreddedRowGroup, Vec<IndexBuilder>)>,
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
    workers: Workers,
    choices: Option<Arc<Choices>>,
    row_groups_started: usize,
    rows_accepted: usize,
    filling: RowGroup,
    encoding: VecDeque<Encoding>,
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
            workers: workers.clone(),
            choices: None,
            row_groups_started: 0,
            rows_accepted: 0,
            filling: RowGroup::default(),
            encoding: VecDeque::new(),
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
        let bytes_per_row = bytes_of(arrays).div_ceil(rows.max(1)).max(1);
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

    pub fn finish(self) -> Result<Vec<Partition>> {
        Self::finish_all(vec![self])
    }

    /// The partitions of each writer in turn. Their last rows are encoded, and their last files synced, side by side.
    pub fn finish_all(mut writers: Vec<Self>) -> Result<Vec<Partition>> {
        writers.iter_mut().try_for_each(Self::start_encoding)?;
        for writer in &mut writers {
            while let Some(row_group) = writer.encoding.pop_front() {
                writer.append(row_group)?;
            }
            writer.close_file()?;
        }
        writers.iter_mut().try_for_each(|writer| writer.storing.pop().transpose().map(drop))?;
        Ok(writers.into_iter().flat_map(|writer| writer.finished).collect())
    }

    fn start_encoding(&mut self) -> Result<()> {
        self.monitor.check_cancelled()?;
        let RowGroup { batches, rows, raw_bytes } = std::mem::take(&mut self.filling);
        if rows == 0 {
            return Ok(());
        }
        let (block_rows, is_large) = (self.layout.block_rows as usize, raw_bytes > HAND_OVER_BYTES);
        let kept = self.choices.take().filter(|_| !self.row_groups_started.is_multiple_of(ROW_GROUPS_PER_CHOICE));
        let choices = kept.unwrap_or_else(|| Arc::new(Choices::new(&batches, rows, raw_bytes, block_rows)));
        self.choices = Some(choices.clone());
        self.row_groups_started += 1;
        let (mut columns, mut extras) = (Pipeline::new(&self.workers), Pipeline::new(&self.workers));
        let (batches, width) = (Arc::new(batches), self.schema.ids.len());
        let per_job = width.div_ceil(raw_bytes.div_ceil(HAND_OVER_BYTES).clamp(1, 2 * self.workers.threads())).max(1);
        for first in (0..width).step_by(per_job) {
            let (schema, batches, choices) = (self.schema.clone(), batches.clone(), choices.clone());
            let encode = move |column: usize| {
                let arrays: Vec<ArrayRef> = batches.iter().map(|batch| batch[column].clone()).collect();
                EncodedColumn::new(&schema, column, &arrays, choices.style(&schema, column)?)
            };
            columns.submit(is_large, move || (first..width.min(first + per_job)).map(encode).collect());
        }
        let (schema, indexed, paths) = (self.schema.clone(), self.indexed.clone(), self.paths.next(&batches, rows));
        extras.submit(is_large && !(indexed.is_empty() && paths.is_empty()), move || {
            let index = |(position, method): &(usize, SearchMethod)| {
                let arrays: Vec<&ArrayRef> = batches.iter().map(|batch| &batch[*position]).collect();
                IndexBuilder::of_row_group(&arrays, *method, block_rows)
            };
            let indexes = indexed.iter().map(index).collect::<Result<_>>()?;
            Ok((ShreddedRowGroup::new(&paths, &schema.ids, &batches, block_rows)?, indexes))
        });
        self.encoding.push_back(Encoding { columns, extras, rows, raw_bytes });
        if self.encoding.len() > self.max_encoding
            && let Some(row_group) = self.encoding.pop_front()
        {
            self.append(row_group)?;
        }
        Ok(())
    }

    fn append(&mut self, mut row_group: Encoding) -> Result<()> {
        let columns: Vec<_> = std::iter::from_fn(|| row_group.columns.pop()).collect::<Result<_>>()?;
        let (shredded, indexes) =
            row_group.extras.pop().ok_or_else(|| Error::internal("a row group is incomplete"))??;
        if self.open.as_ref().is_some_and(|file| file.rows + row_group.rows > self.layout.partition_rows as usize) {
            self.close_file()?;
        }
        let mut file = self.open.take().map_or_else(|| self.start_file(row_group.raw_bytes), Ok)?;
        let mut group_writer = file.writer.next_row_group().map_err(encoding_failed)?;
        for (encoded, (stats, hashes)) in columns.into_iter().flatten().zip(&mut file.columns) {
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
        file.paths.append(shredded, file.rows as u32, &mut file.writer)?;
        file.indexes.iter_mut().zip(indexes).for_each(|(index, later)| index.extend(later));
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
        let properties = Arc::new(WriterProperties::builder().set_created_by("firndb".to_owned()).build());
        Ok(OpenFile {
            writer: SerializedFileWriter::new(buffer, self.schema.parquet.root_schema_ptr(), properties)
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
