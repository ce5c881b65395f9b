//! Reads single rows by address, decoding only the blocks that hold them.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, UInt32Array, make_comparator, new_empty_array};
use arrow::compute::{SortOptions, concat, take};

use super::Source;
use crate::error::{Error, Result};
use crate::store::Pipeline;
use crate::types::{Column, ColumnId, RowAddress};

const HAND_OVER_ROWS: usize = 256;
/// So few that their values stay in the processor's cache.
const PAIRS_PER_JOB: usize = 4 << 10;

type Pair = (RowAddress, RowAddress);

impl Source {
    /// One array for each column, with the rows in the order of `addresses`.
    pub fn gather(&self, columns: &[Column], addresses: &[RowAddress]) -> Result<Vec<ArrayRef>> {
        self.gather_on(true, columns, addresses)
    }

    /// Unless it `hands_over`, this thread does all of the work, as it must if it is a worker itself.
    fn gather_on(&self, hands_over: bool, columns: &[Column], addresses: &[RowAddress]) -> Result<Vec<ArrayRef>> {
        self.monitor.check_cancelled()?;
        let (sorted, reorder) = in_order(addresses);
        let by_partition: Vec<&[RowAddress]> = sorted.chunk_by(|a, b| a.partition() == b.partition()).collect();
        let hands_over = hands_over && (columns.len() > 1 || by_partition.len() > 1);
        let mut reading = Pipeline::new(&self.engine.workers);
        for column in columns {
            for rows in &by_partition {
                let (source, column, rows) = (self.clone(), column.clone(), rows.to_vec());
                reading.submit(hands_over && rows.len() >= HAND_OVER_ROWS, move || {
                    source.gather_ascending(&column, &rows).map_err(|error| source.blame(error))
                });
            }
        }
        let assemble = |column: &Column| {
            let pieces: Vec<Vec<ArrayRef>> =
                std::iter::from_fn(|| reading.pop()).take(by_partition.len()).collect::<Result<_>>()?;
            if pieces.is_empty() {
                return Ok(new_empty_array(&column.column_type.to_arrow()));
            }
            let joined = concat(&pieces.iter().flatten().map(AsRef::as_ref).collect::<Vec<_>>())?;
            Ok(reorder.as_ref().map_or(Ok(joined.clone()), |reorder| take(&joined, reorder, None))?)
        };
        columns.iter().map(assemble).collect()
    }

    /// The rows of one partition, as one array for each block.
    fn gather_ascending(&self, column: &Column, rows: &[RowAddress]) -> Result<Vec<ArrayRef>> {
        let Some(first) = rows.first() else { return Ok(Vec::new()) };
        let file = self.engine.partitions.file(first.partition())?;
        if column.id == ColumnId::ROW_ID && !file.stores(column.id) {
            return Ok(vec![Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.0)))]);
        }
        let (mut blocks, mut offsets, mut rest) = (Vec::new(), Vec::new(), rows);
        while let Some(next) = rest.first() {
            let block = file.block_at(next.position());
            let positions =
                &file.blocks.get(block).ok_or_else(|| Error::internal("a row lies beyond its partition"))?.positions;
            let (inside, later) = rest.split_at(rest.partition_point(|row| row.position() < positions.end));
            blocks.push(block);
            offsets.push(UInt32Array::from_iter_values(inside.iter().map(|row| row.position() - positions.start)));
            rest = later;
        }
        let chunks = self.engine.partitions.chunks(&file, column, &blocks, &self.monitor)?;
        let data_type = column.column_type.to_arrow();
        chunks.iter().zip(&offsets).map(|(chunk, offsets)| chunk.to_array(&data_type, Some(offsets))).collect()
    }

    /// The pairs whose two rows are equal in every column, in the order of their second rows. A column is read only
    /// for pairs that are still equal, so those in `first`, which the caller reads anyway, often settle the matter.
    pub fn equal_pairs(&self, mut pairs: Vec<Pair>, first: &[Column]) -> Result<Vec<Pair>> {
        // The first rows may lie all over the table, and no two jobs should decode the same blocks.
        pairs.sort_unstable();
        let mut columns = self.columns.to_vec();
        columns.sort_by_key(|column| !first.iter().any(|wanted| wanted.id == column.id));
        let (columns, mut comparing) = (Arc::<[Column]>::from(columns), Pipeline::new(&self.engine.workers));
        for some in pairs.chunks(PAIRS_PER_JOB) {
            let (source, columns, some) = (self.clone(), columns.clone(), some.to_vec());
            comparing.submit(pairs.len() > PAIRS_PER_JOB, move || source.equal_in(&columns, some));
        }
        let mut equal = std::iter::from_fn(|| comparing.pop()).collect::<Result<Vec<_>>>()?.concat();
        equal.sort_unstable_by_key(|(_, second)| *second);
        Ok(equal)
    }

    fn equal_in(&self, columns: &[Column], mut undecided: Vec<Pair>) -> Result<Vec<Pair>> {
        for column in columns {
            if undecided.is_empty() {
                break;
            }
            // Each side is usually in order already, which the two together are not.
            let (ones, others): (Vec<_>, Vec<_>) = undecided.iter().copied().unzip();
            let values = |rows| self.gather_on(false, std::slice::from_ref(column), rows).map(|mut all| all.pop());
            let Some((ones, others)) = values(&ones)?.zip(values(&others)?) else { continue };
            let compare = make_comparator(&ones, &others, SortOptions::default())?;
            let mut is_equal = (0..undecided.len()).map(|pair| compare(pair, pair).is_eq());
            undecided.retain(|_| is_equal.next() == Some(true));
        }
        Ok(undecided)
    }
}

/// The addresses in order and, unless they were already, the place that each has there.
fn in_order(addresses: &[RowAddress]) -> (Cow<'_, [RowAddress]>, Option<UInt32Array>) {
    if addresses.is_sorted() {
        return (addresses.into(), None);
    }
    let mut order: Vec<u32> = (0..addresses.len() as u32).collect();
    order.sort_by_key(|index| addresses[*index as usize]);
    let mut places = vec![0; order.len()];
    order.iter().enumerate().for_each(|(place, index)| places[*index as usize] = place as u32);
    (order.iter().map(|index| addresses[*index as usize]).collect(), Some(places.into()))
}
