//! Sorts a scan's rows within a budget of memory.
//!
//! The workers sort pieces that are small enough for the processor's caches, and the pieces are merged, so no step
//! fetches rows from all over memory. Only when the pieces outgrow the budget do they go to scratch files.

use std::collections::VecDeque;
use std::io::Seek;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;

use super::merge::{Run, bytes_of, gather, merge, sort_keys};
use super::order::Order;
use crate::error::{Error, Result};
use crate::partition::PartitionWriter;
use crate::store::Pipeline;
use crate::table::{ScanPlan, Task};

const MAX_PIECE_BYTES: usize = 32 << 20;
const MAX_BATCH_BYTES: usize = 4 << 20;
/// What the partition writer may hold beside the sort.
const MAX_WRITER_BYTES: usize = 256 << 20;
/// How many scratch files of one size are merged into a larger one, which bounds the files that are open at once.
const FAN_IN: usize = 32;

struct Sorter {
    plan: Arc<ScanPlan>,
    order: Arc<Order>,
    /// The scan's columns, then the sort key.
    schema: SchemaRef,
    piece_bytes: usize,
    batch_bytes: usize,
}

pub(super) fn sort_into(writer: &mut PartitionWriter, plan: Arc<ScanPlan>, order: &Arc<Order>) -> Result<()> {
    let engine = plan.source.engine.clone();
    let (working, window) = (engine.working_memory() as usize, engine.workers.threads() + 1);
    let budget = working - MAX_WRITER_BYTES.min(working / 2);
    let key = Arc::new(Field::new("key", DataType::Binary, false));
    let sorter = Arc::new(Sorter {
        schema: Arc::new(Schema::new(plan.schema().fields().iter().cloned().chain([key]).collect::<Vec<_>>())),
        piece_bytes: (budget / (4 * window)).clamp(1, MAX_PIECE_BYTES),
        batch_bytes: (budget / (4 * FAN_IN)).clamp(1, MAX_BATCH_BYTES),
        order: order.clone(),
        plan,
    });
    // A piece that is being sorted is in memory twice.
    let room = budget.saturating_sub(2 * window * sorter.piece_bytes);
    let (mut tasks, mut sorting) = (VecDeque::from(sorter.plan.tasks.clone()), Pipeline::new(&engine.workers));
    let (mut held, mut held_bytes, mut spilled): (Vec<Run>, _, _) = (Vec::new(), 0, Vec::new());
    // The width of a row is not known until some have been read.
    let mut piece_rows = 1;
    loop {
        while sorting.len() < window && !tasks.is_empty() {
            let (sorter, piece) = (sorter.clone(), sorter.next_piece(&mut tasks, piece_rows));
            sorting.submit(piece_rows > 1, move || sorter.sort_piece(&piece));
            if piece_rows == 1 {
                break;
            }
        }
        let Some(sorted) = sorting.pop() else { break };
        for batch in sorted? {
            if held_bytes > room {
                sorter.spill(std::mem::take(&mut held), 0, &mut spilled)?;
                held_bytes = 0;
            }
            let bytes = bytes_of(&batch);
            piece_rows = sorter.piece_bytes * batch.num_rows() / bytes.max(1) + 1;
            held_bytes += bytes;
            held.push(Box::new(std::iter::once(Ok(batch))));
        }
    }
    if !spilled.is_empty() {
        sorter.spill(std::mem::take(&mut held), 0, &mut spilled)?;
    }
    let runs = spilled.into_iter().map(|(_, run)| run).chain(held).collect();
    let columns = sorter.plan.columns().len();
    merge(runs, sorter.batch_bytes, &engine.workers, |batch| writer.write(&batch.columns()[..columns]))
}

impl Sorter {
    /// Takes tasks for about so many rows, in whole blocks.
    fn next_piece(&self, tasks: &mut VecDeque<Task>, mut rows: usize) -> Vec<Task> {
        let (block_rows, mut piece) = (self.plan.source.engine.thresholds.layout.block_rows as usize, Vec::new());
        while rows > 0
            && let Some(mut task) = tasks.pop_front()
        {
            let wanted = rows.next_multiple_of(block_rows);
            if wanted < task.positions.len() {
                let cut = task.positions.start + wanted as u32;
                tasks.push_front(Task { positions: cut..task.positions.end, ..task.clone() });
                task.positions.end = cut;
            }
            rows = rows.saturating_sub(task.positions.len());
            piece.push(task);
        }
        piece
    }

    /// One sorted batch, or several if the rows are much wider than expected.
    fn sort_piece(&self, tasks: &[Task]) -> Result<Vec<RecordBatch>> {
        let (mut sorted, mut batches, mut bytes) = (Vec::new(), Vec::new(), 0);
        for task in tasks {
            for batch in self.plan.read(task, None)?.into_iter().filter(|batch| batch.num_rows() > 0) {
                let mut columns = batch.columns().to_vec();
                columns.push(Arc::new(self.order.keys(self.plan.columns(), &columns)?));
                batches.push(RecordBatch::try_new(self.schema.clone(), columns)?);
                bytes += bytes_of(&batch);
                if bytes > 2 * self.piece_bytes {
                    sorted.push(sort(&std::mem::take(&mut batches))?);
                    bytes = 0;
                }
            }
        }
        if !batches.is_empty() {
            sorted.push(sort(&batches)?);
        }
        Ok(sorted)
    }

    /// Merges runs into a scratch file. `spilled` holds each file with the number of merges behind it.
    fn spill(&self, runs: Vec<Run>, tier: usize, spilled: &mut Vec<(usize, Run)>) -> Result<()> {
        let source = &self.plan.source;
        let (file, path) = source.engine.catalog.scratch_file()?;
        let failed = |cause| Error::from(cause).within(format_args!("cannot sort in {}", path.display()));
        let mut writer = StreamWriter::try_new_buffered(&file, &self.schema).map_err(failed)?;
        merge(runs, self.batch_bytes, &source.engine.workers, |batch| {
            source.monitor.check_cancelled().and_then(|()| writer.write(&batch).map_err(failed))
        })?;
        writer.finish().and_then(|()| writer.flush()).map_err(failed)?;
        drop(writer);
        (&file).rewind().map_err(|cause| Error::io("read", &path, &cause))?;
        let reader = StreamReader::try_new_buffered(file, None).map_err(failed)?;
        spilled.push((tier, Box::new(reader.map(|batch| Ok(batch?)))));
        match spilled.len().checked_sub(FAN_IN).filter(|first| spilled[*first].0 == tier) {
            Some(first) => self.spill(spilled.drain(first..).map(|(_, run)| run).collect(), tier + 1, spilled),
            None => Ok(()),
        }
    }
}

/// Most keys are settled by their first eight bytes, which compare as one integer.
fn sort(batches: &[RecordBatch]) -> Result<RecordBatch> {
    let keys: Vec<_> = batches.iter().map(sort_keys).collect();
    let (mut rows, mut has_long_keys) = (Vec::with_capacity(batches.iter().map(RecordBatch::num_rows).sum()), false);
    for (batch, keys) in keys.iter().enumerate() {
        for (row, key) in keys.iter().flatten().enumerate() {
            let prefix =
                key.iter().zip((0..8).rev()).fold(0, |prefix, (byte, at)| prefix | u64::from(*byte) << (8 * at));
            has_long_keys |= key.len() > 8;
            rows.push((prefix, batch as u32, row as u32));
        }
    }
    rows.sort_by_key(|(prefix, ..)| *prefix);
    if has_long_keys {
        for tied in rows.chunk_by_mut(|a, b| a.0 == b.0) {
            tied.sort_by_key(|(_, batch, row)| keys[*batch as usize].value(*row as usize));
        }
    }
    gather(batches, &rows.into_iter().map(|(_, batch, row)| (batch as usize, row as usize)).collect::<Vec<_>>())
}
