//! Merges sorted runs of batches. The last column of every batch is its rows' sort keys.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use arrow::array::{Array, AsArray, BinaryArray, RecordBatch};
use arrow::compute::interleave_record_batch;

use crate::error::Result;
use crate::store::{Pipeline, Workers};

const MAX_BATCH_ROWS: usize = 8192;

/// No batch in it is empty.
pub(super) type Run = Box<dyn Iterator<Item = Result<RecordBatch>>>;

pub(super) fn sort_keys(batch: &RecordBatch) -> &BinaryArray {
    batch.column(batch.num_columns() - 1).as_binary()
}

pub(super) fn bytes_of(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|array| array.to_data().get_slice_memory_size().unwrap_or(0)).sum()
}

/// `picks` are pairs of a batch and a row in it.
pub(super) fn gather(batches: &[RecordBatch], picks: &[(usize, usize)]) -> Result<RecordBatch> {
    Ok(interleave_record_batch(&batches.iter().collect::<Vec<_>>(), picks)?)
}

struct Cursor {
    /// Rows with equal keys keep the order of their runs, which compresses better than any other.
    rank: usize,
    rest: Run,
    batch: RecordBatch,
    keys: BinaryArray,
    bytes_per_row: usize,
    row: usize,
    /// Which output last drew on this batch, and the batch's place among that output's sources.
    source_of: Option<(usize, usize)>,
}

impl Cursor {
    fn start(rank: usize, mut rest: Run) -> Result<Option<Box<Self>>> {
        let Some(batch) = rest.next().transpose()? else { return Ok(None) };
        let (keys, bytes_per_row) = (sort_keys(&batch).clone(), bytes_of(&batch) / batch.num_rows());
        Ok(Some(Box::new(Self { rank, rest, batch, keys, bytes_per_row, row: 0, source_of: None })))
    }
}

/// The least key is the greatest cursor, as the heap needs.
impl Ord for Cursor {
    fn cmp(&self, other: &Self) -> Ordering {
        (other.keys.value(other.row), other.rank).cmp(&(self.keys.value(self.row), self.rank))
    }
}

impl PartialOrd for Cursor {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cursor {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cursor {}

/// Gives `emit` all rows in order, in batches of about `batch_bytes` at most. This thread only compares keys;
/// the workers copy the rows.
pub(super) fn merge(
    runs: Vec<Run>,
    batch_bytes: usize,
    workers: &Workers,
    mut emit: impl FnMut(RecordBatch) -> Result<()>,
) -> Result<()> {
    let started = runs.into_iter().enumerate().filter_map(|(rank, run)| Cursor::start(rank, run).transpose());
    let mut cursors: BinaryHeap<Box<Cursor>> = started.collect::<Result<_>>()?;
    let (mut gathering, mut output) = (Pipeline::new(workers), 0);
    while !cursors.is_empty() {
        let (mut sources, mut picks, mut bytes) = (Vec::new(), Vec::new(), 0);
        let has_room = |rows: usize, bytes: usize| rows < MAX_BATCH_ROWS && bytes < batch_bytes;
        while has_room(picks.len(), bytes)
            && let Some(mut cursor) = cursors.pop()
        {
            let source = cursor.source_of.filter(|(of, _)| *of == output).map_or(sources.len(), |(_, source)| source);
            if source == sources.len() {
                sources.push(cursor.batch.clone());
                cursor.source_of = Some((output, source));
            }
            while cursor.row < cursor.keys.len()
                && has_room(picks.len(), bytes)
                && cursors.peek().is_none_or(|next| cursor > *next)
            {
                picks.push((source, cursor.row));
                bytes += cursor.bytes_per_row;
                cursor.row += 1;
            }
            let is_spent = cursor.row == cursor.keys.len();
            cursors.extend(if is_spent { Cursor::start(cursor.rank, cursor.rest)? } else { Some(cursor) });
        }
        output += 1;
        gathering.submit(!cursors.is_empty(), move || gather(&sources, &picks));
        if gathering.len() > 2 * workers.threads() {
            gathering.pop().map_or(Ok(()), |batch| emit(batch?))?;
        }
    }
    std::iter::from_fn(|| gathering.pop()).try_for_each(|batch| emit(batch?))
}
