//! Sorts rows within a budget of memory, keeping the order of those with equal keys.
//!
//! The workers sort pieces whose columns are small enough for the processor's caches, and the pieces are merged, so
//! no step fetches rows from all over memory. Only the pieces that the budget has no room for go to scratch files.

mod merge;
mod piece;

use std::collections::VecDeque;
use std::io::Seek;
use std::sync::Arc;

use arrow::array::{BinaryArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;

use self::merge::{Run, merge};
use self::piece::Piece;
use super::Source;
use crate::error::{Error, Result};
use crate::store::Pipeline;
use crate::types::bytes_of;

const MAX_PIECE_BYTES: usize = 32 << 20;
const MAX_BATCH_BYTES: usize = 4 << 20;
/// How many scratch files of one size are merged into a larger one, which bounds the files that are open at once.
const FAN_IN: usize = 100;
/// The first roomful is spilled in so many steps, so that a sort that nearly fits writes little. Later spills empty the
/// room, which keeps the files few.
const FIRST_SPILLS: usize = 4;

type MakeKeys = dyn Fn(&RecordBatch) -> Result<BinaryArray> + Send + Sync;

pub(crate) struct Sorter {
    source: Source,
    keys: Arc<MakeKeys>,
    /// The rows' columns, then the sort key.
    schema: SchemaRef,
    piece_bytes: usize,
    batch_bytes: usize,
    /// For sorted pieces.
    room: usize,
    filling: Vec<RecordBatch>,
    filling_bytes: usize,
    sorting: Pipeline<Piece>,
    /// Oldest first, and all newer than what is spilled.
    held: VecDeque<Piece>,
    held_bytes: usize,
    /// Each scratch file, with the number of merges behind it.
    spilled: Vec<(usize, Run)>,
}

impl Sorter {
    /// `keys` gives each row of a batch a string of bytes to sort by.
    pub fn new(
        source: &Source,
        budget: usize,
        keys: impl Fn(&RecordBatch) -> Result<BinaryArray> + Send + Sync + 'static,
    ) -> Self {
        // Besides those being sorted, one is being filled and one handed over.
        let unsorted = source.engine.workers.threads() + 2;
        let piece_bytes = (budget / (4 * unsorted)).min(MAX_PIECE_BYTES);
        Self {
            source: source.clone(),
            keys: Arc::new(keys),
            schema: Arc::new(Schema::empty()),
            piece_bytes,
            batch_bytes: (budget / (2 * FAN_IN)).clamp(1, MAX_BATCH_BYTES),
            room: budget - unsorted * piece_bytes,
            filling: Vec::new(),
            filling_bytes: 0,
            sorting: Pipeline::new(&source.engine.workers),
            held: VecDeque::new(),
            held_bytes: 0,
            spilled: Vec::new(),
        }
    }

    /// All batches must have one schema.
    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        if self.schema.fields().is_empty() {
            let key = Arc::new(Field::new("key", DataType::Binary, false));
            self.schema =
                Arc::new(Schema::new(batch.schema().fields().iter().cloned().chain([key]).collect::<Vec<_>>()));
        }
        if batch.num_rows() > 0 {
            self.filling_bytes += bytes_of(batch.columns());
            self.filling.push(batch);
        }
        if self.filling_bytes > self.piece_bytes {
            self.start_piece(true);
            self.hold_pieces(self.source.engine.workers.threads())?;
        }
        Ok(())
    }

    /// Gives `emit` all rows in order.
    pub fn finish(mut self, mut emit: impl FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        self.start_piece(false);
        self.hold_pieces(0)?;
        // Each scratch file is read a batch at a time, beside the pieces that are still held.
        while !self.spilled.is_empty()
            && !self.held.is_empty()
            && self.held_bytes + self.spilled.len() * self.batch_bytes > self.room
        {
            self.spill_oldest()?;
        }
        let runs = self.spilled.into_iter().map(|(_, run)| run).chain(self.held.into_iter().map(Piece::into_run));
        merge(runs.collect(), self.batch_bytes, &self.source.engine.workers, |mut batch| {
            batch.remove_column(batch.num_columns() - 1);
            emit(batch)
        })
    }

    fn start_piece(&mut self, hand_over: bool) {
        let (batches, keys, schema) = (std::mem::take(&mut self.filling), self.keys.clone(), self.schema.clone());
        self.filling_bytes = 0;
        if !batches.is_empty() {
            self.sorting.submit(hand_over, move || Piece::sort(batches, &*keys, schema));
        }
    }

    /// Waits until no more than so many pieces are being sorted.
    fn hold_pieces(&mut self, unsorted: usize) -> Result<()> {
        while self.sorting.len() > unsorted
            && let Some(piece) = self.sorting.pop().transpose()?
        {
            while self.held_bytes > self.room {
                self.spill_oldest()?;
            }
            self.held_bytes += piece.memory_bytes();
            self.held.push_back(piece);
        }
        Ok(())
    }

    fn spill_oldest(&mut self) -> Result<()> {
        let (mut runs, mut freed) = (Vec::new(), 0);
        let wanted = if self.spilled.len() < FIRST_SPILLS { self.room / FIRST_SPILLS } else { usize::MAX };
        while freed <= wanted
            && let Some(piece) = self.held.pop_front()
        {
            freed += piece.memory_bytes();
            runs.push(piece.into_run());
        }
        self.held_bytes -= freed;
        self.spill(runs, 0)
    }

    /// Merges runs into a scratch file.
    fn spill(&mut self, runs: Vec<Run>, tier: usize) -> Result<()> {
        let source = &self.source;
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
        self.spilled.push((tier, Box::new(reader.map(|batch| Ok(batch?)))));
        let Some(first) = self.spilled.len().checked_sub(FAN_IN).filter(|first| self.spilled[*first].0 == tier) else {
            return Ok(());
        };
        let runs = self.spilled.drain(first..).map(|(_, run)| run).collect();
        self.spill(runs, tier + 1)
    }
}
