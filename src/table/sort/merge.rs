//! Merges sorted runs of batches. The last column of every batch is its rows' sort keys.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::ops::Range;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, BinaryArray, Capacities, MutableArrayData, RecordBatch, make_array,
};
use arrow::compute::interleave_record_batch;
use arrow::datatypes::DataType;

use crate::error::Result;
use crate::store::{Pipeline, Workers};
use crate::types::bytes_of;

const MAX_BATCH_ROWS: usize = 8192;
/// Stretches of fewer rows than this, on average, are quicker to copy row by row.
const MIN_STRETCH_ROWS: usize = 8;

/// No batch in it is empty.
pub(super) type Run = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// A batch, by its position, and some rows of it.
type Stretch = (usize, Range<usize>);

fn gather(batches: &[RecordBatch], stretches: &[Stretch], rows: usize) -> Result<RecordBatch> {
    if rows < MIN_STRETCH_ROWS * stretches.len() {
        let picks = stretches.iter().flat_map(|(batch, rows)| rows.clone().map(|row| (*batch, row)));
        return Ok(interleave_record_batch(&batches.iter().collect::<Vec<_>>(), &picks.collect::<Vec<_>>())?);
    }
    let column = |column: usize| -> Result<ArrayRef> {
        let sources: Vec<ArrayData> = batches.iter().map(|batch| batch.column(column).to_data()).collect();
        let bytes = |(batch, rows): &Stretch| {
            let offsets = sources[*batch].buffer::<i32>(0);
            (offsets[rows.end] - offsets[rows.start]) as usize
        };
        let capacities = match sources[0].data_type() {
            DataType::Utf8 | DataType::Binary => Capacities::Binary(rows, Some(stretches.iter().map(bytes).sum())),
            _ => Capacities::Array(rows),
        };
        let mut copy = MutableArrayData::with_capacities(sources.iter().collect(), false, capacities);
        stretches.iter().try_for_each(|(batch, rows)| copy.try_extend(*batch, rows.start, rows.end))?;
        Ok(make_array(copy.freeze()))
    };
    let columns = (0..batches[0].num_columns()).map(column).collect::<Result<_>>()?;
    Ok(RecordBatch::try_new(batches[0].schema(), columns)?)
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
        let keys = batch.column(batch.num_columns() - 1).as_binary().clone();
        let bytes_per_row = bytes_of(batch.columns()).div_ceil(batch.num_rows());
        Ok(Some(Box::new(Self { rank, rest, batch, keys, bytes_per_row, row: 0, source_of: None })))
    }

    /// Where its rows stop coming before the other's, or `limit`. Steps double, and then halve.
    fn end_before(&self, other: &Self, limit: usize) -> usize {
        let theirs = (other.keys.value(other.row), other.rank);
        let is_before = |row| row < limit && (self.keys.value(row), self.rank) < theirs;
        let (mut last, mut step) = (self.row, 1);
        while is_before(last + step) {
            (last, step) = (last + step, step * 2);
        }
        while step > 1 {
            step /= 2;
            last += if is_before(last + step) { step } else { 0 };
        }
        last + 1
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
        let (mut sources, mut stretches, mut rows, mut bytes) = (Vec::new(), Vec::new(), 0, 0);
        while rows < MAX_BATCH_ROWS
            && bytes < batch_bytes
            && let Some(mut cursor) = cursors.pop()
        {
            let source = cursor.source_of.filter(|(of, _)| *of == output).map_or(sources.len(), |(_, source)| source);
            if source == sources.len() {
                sources.push(cursor.batch.clone());
                cursor.source_of = Some((output, source));
            }
            let room = (MAX_BATCH_ROWS - rows).min((batch_bytes - bytes).div_ceil(cursor.bytes_per_row));
            let limit = cursor.keys.len().min(cursor.row + room);
            let stretch = cursor.row..cursors.peek().map_or(limit, |next| cursor.end_before(next, limit));
            rows += stretch.len();
            bytes += stretch.len() * cursor.bytes_per_row;
            cursor.row = stretch.end;
            stretches.push((source, stretch));
            let is_spent = cursor.row == cursor.keys.len();
            cursors.extend(if is_spent { Cursor::start(cursor.rank, cursor.rest)? } else { Some(cursor) });
        }
        output += 1;
        gathering.submit(!cursors.is_empty(), move || gather(&sources, &stretches, rows));
        if gathering.len() > 2 * workers.threads() {
            gathering.pop().map_or(Ok(()), |batch| emit(batch?))?;
        }
    }
    std::iter::from_fn(|| gathering.pop()).try_for_each(|batch| emit(batch?))
}
