//! The unit of a scan: some rows of one partition. Reading it prunes blocks, filters, and builds the survivors.

use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Int64Type};
use serde::{Deserialize, Serialize};

use super::ScanWork;
use crate::error::Result;
use crate::partition::{Chunk, ColumnStats, PartitionFile, Selection, StatsColumn};
use crate::prune::Filter;
use crate::types::{Column, ColumnId, Key, PartitionId, record_batch, row_id_text};
use crate::version::Stamp;

/// Batches that a selective filter leaves smaller than this are joined.
const MIN_BATCH_ROWS: usize = 4096;

/// Plain data, so that it can be sent to wherever it is read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Task {
    pub partition: PartitionId,
    pub positions: Range<u32>,
    pub selection: Selection,
    pub matches_entirely: bool,
    pub change: Option<ChangeLabel>,
}

/// What happened to the rows of a task that reads changes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ChangeLabel {
    pub is_insert: bool,
    pub is_update: bool,
    pub stamp: Stamp,
}

impl Task {
    /// The rows before filtering.
    pub fn rows(&self) -> u64 {
        self.selection.count(self.positions.clone())
    }

    /// The value of a column that is the same in all of the task's rows.
    fn label(&self, column: &Column) -> Option<Key> {
        let change = self.change?;
        Some(match column.id {
            ColumnId::ACTION => Key::Bytes(if change.is_insert { b"INSERT" } else { b"DELETE" }.into()),
            ColumnId::IS_UPDATE => Key::Int(change.is_update.into()),
            ColumnId::VERSION => Key::Int(change.stamp.version.0.into()),
            ColumnId::COMMITTED_AT => Key::Int(change.stamp.micros.into()),
            _ => return None,
        })
    }

    /// What is known of a column without opening the partition.
    pub(super) fn label_stats(&self, column: &Column) -> ColumnStats {
        match self.label(column) {
            Some(key) => ColumnStats { range: Some((key.clone(), key)), values: 1, ..ColumnStats::empty(column.id) },
            None => ColumnStats::unknown(column.id),
        }
    }
}

/// Is offered the chunks of each block and a mask of its rows that pass. If it takes them, they are not built.
pub(crate) type Absorber<'a> = dyn Fn(&[&Chunk], &BooleanBuffer) -> bool + 'a;

/// Which of the rows that pass a reader needs as batches.
#[derive(Clone, Copy, Default)]
pub(crate) struct Demand<'a> {
    /// Reading may stop once it has this many.
    pub limit: Option<usize>,
    pub absorber: Option<&'a Absorber<'a>>,
}

impl ScanWork {
    /// Reads the task's rows that pass the filter.
    pub(super) fn read_task(&self, task: &Task, filter: &Filter, demand: Demand<'_>) -> Result<Vec<RecordBatch>> {
        self.monitor.check_cancelled()?;
        let filter = if task.matches_entirely { &Filter::ALL } else { filter };
        let batches = match self.columns.is_empty() && filter.keeps_all() {
            true => vec![record_batch(&self.schema, Vec::new(), task.rows() as usize)?],
            false => self.read_blocks(task, filter, demand).map_err(|error| self.blame(error))?,
        };
        self.monitor.record(|stats| stats.rows_visited += task.rows());
        Ok(batches)
    }

    fn read_blocks(
        &self,
        task: &Task,
        filter: &Filter,
        Demand { limit, absorber }: Demand<'_>,
    ) -> Result<Vec<RecordBatch>> {
        let file = self.partitions.file(task.partition)?;
        let mut survivors = self.surviving_rows(task, &file, filter)?;
        let mut wanted = limit.unwrap_or(usize::MAX);
        survivors.retain(|(_, mask)| {
            let rows = mask.count_set_bits().min(wanted);
            wanted -= rows;
            rows > 0
        });
        let blocks: Vec<usize> = survivors.iter().map(|(block, _)| *block).collect();
        self.partitions.read_ahead(&file, &self.columns, &blocks)?;
        // Labels and the text of ids are made only for the rows that survive, which in a stream can be one of a block.
        let stored = |column: &Column| match column.id {
            _ if task.label(column).is_some() => Ok(Vec::new()),
            ColumnId::ROW_ID_TEXT => self.chunks(task, &file, &Column::row_id(), &blocks),
            _ => self.chunks(task, &file, column, &blocks),
        };
        let chunks: Vec<Vec<_>> = self.columns.iter().map(stored).collect::<Result<_>>()?;
        let is_as_stored = |column: &Column| task.label(column).is_none() && column.id != ColumnId::ROW_ID_TEXT;
        let absorber = absorber.filter(|_| self.columns.iter().all(is_as_stored));
        let build = |pieces: &[(usize, Option<UInt32Array>)], rows: usize| {
            let columns = self.columns.iter().zip(self.schema.fields());
            let arrays = chunks.iter().zip(columns).map(|(chunks, (column, field))| {
                let parts = || Vec::from_iter(pieces.iter().map(|(index, taken)| (&*chunks[*index], taken.as_ref())));
                match task.label(column) {
                    Some(label) => label.repeat(column.column_type, rows),
                    None if column.id == ColumnId::ROW_ID_TEXT => row_id_texts(&parts()),
                    None => Chunk::joined(&parts(), field.data_type()),
                }
            });
            record_batch(&self.schema, arrays.collect::<Result<_>>()?, rows)
        };
        let (mut batches, mut pieces, mut rows) = (Vec::new(), Vec::new(), 0);
        for (index, (_, mask)) in survivors.iter().enumerate() {
            if absorber.is_some_and(|absorb| absorb(&Vec::from_iter(chunks.iter().map(|it| &*it[index])), mask)) {
                continue;
            }
            let passing = mask.count_set_bits();
            let is_partial = passing < mask.len() && !chunks.is_empty();
            pieces.push((index, is_partial.then(|| UInt32Array::from_iter_values(mask.set_indices_u32()))));
            rows += passing;
            if rows >= MIN_BATCH_ROWS {
                batches.push(build(&take(&mut pieces), take(&mut rows))?);
            }
        }
        if rows > 0 {
            batches.push(build(&pieces, rows)?);
        }
        Ok(batches)
    }

    /// The blocks that may hold rows, in order, each with the rows that are selected and pass.
    fn surviving_rows(
        &self,
        task: &Task,
        file: &PartitionFile,
        filter: &Filter,
    ) -> Result<Vec<(usize, BooleanBuffer)>> {
        let range =
            file.block_at(task.positions.start)..file.blocks.len().min(file.block_at(task.positions.end - 1) + 1);
        let verdict = filter.judge(range.len(), &|column| {
            let is_stored_or_implied =
                self.prunes && task.label(column).is_none() && column.id != ColumnId::ROW_ID_TEXT;
            is_stored_or_implied.then(|| StatsColumn::new(&file.block_stats(column, range.clone()))).flatten()
        });
        let (mut survivors, mut doubtful_blocks, mut doubtful_masks) = (Vec::new(), Vec::new(), Vec::new());
        let zones: Vec<_> = file.blocks[range.clone()].iter().map(|block| block.positions.clone()).collect();
        let possible = match self.source.as_ref().filter(|_| self.prunes) {
            Some(source) => &verdict.possible & &source.search(task.partition, &zones, filter)?,
            None => verdict.possible.clone(),
        };
        self.monitor.record_blocks(range.len(), range.len() - possible.count_set_bits());
        for offset in possible.set_indices() {
            let block = range.start + offset;
            let mask = task.selection.mask(file.blocks[block].positions.clone(), &task.positions);
            if verdict.certain.value(offset) {
                survivors.push((block, mask));
            } else {
                doubtful_blocks.push(block);
                doubtful_masks.push(mask);
            }
        }
        filter
            .retain(&doubtful_blocks, &mut doubtful_masks, &|column, blocks| self.chunks(task, file, column, blocks))?;
        survivors.extend(doubtful_blocks.into_iter().zip(doubtful_masks));
        survivors.sort_by_key(|(block, _)| *block);
        Ok(survivors)
    }

    fn chunks(&self, task: &Task, file: &PartitionFile, column: &Column, blocks: &[usize]) -> Result<Vec<Arc<Chunk>>> {
        let of_arrays = |arrays: &mut dyn Iterator<Item = Result<ArrayRef>>| {
            arrays.map(|array| Ok(Arc::new(Chunk::Arrow(array?)))).collect()
        };
        if let Some(label) = task.label(column) {
            return of_arrays(
                &mut blocks.iter().map(|block| label.repeat(column.column_type, file.blocks[*block].positions.len())),
            );
        }
        if column.id == ColumnId::ROW_ID_TEXT {
            return of_arrays(
                &mut self.chunks(task, file, &Column::row_id(), blocks)?.iter().map(|ids| row_id_texts(&[(ids, None)])),
            );
        }
        self.partitions.read(file, column, blocks, &self.monitor, self.fills_cache)
    }
}

fn row_id_texts(ids: &[(&Chunk, Option<&UInt32Array>)]) -> Result<ArrayRef> {
    let ids = Chunk::joined(ids, &DataType::Int64)?;
    Ok(Arc::new(StringArray::from_iter_values(
        ids.as_primitive::<Int64Type>().values().iter().map(|id| row_id_text(*id)),
    )))
}
