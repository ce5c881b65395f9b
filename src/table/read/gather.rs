//! Reads single rows by address, decoding only the blocks that hold them.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, UInt32Array, make_comparator, new_empty_array};
use arrow::compute::{SortOptions, concat, take};

use super::Source;
use crate::error::{Error, Result};
use crate::store::Pipeline;
use crate::types::{Column, ColumnId, RowAddress};

const HAND_OVER_ROWS: usize = 256;
/// Bounds the values held at once while comparing.
const PAIRS_PER_ROUND: usize = 64 << 10;

impl Source {
    /// One array for each column, with the rows in the order of `addresses`.
    pub fn gather(&self, columns: &[Column], addresses: &[RowAddress]) -> Result<Vec<ArrayRef>> {
        self.monitor.check_cancelled()?;
        let mut order: Vec<u32> = (0..addresses.len() as u32).collect();
        order.sort_by_key(|index| addresses[*index as usize]);
        let sorted: Vec<RowAddress> = order.iter().map(|index| addresses[*index as usize]).collect();
        let by_partition: Vec<&[RowAddress]> = sorted.chunk_by(|a, b| a.partition() == b.partition()).collect();
        let is_spread = by_partition.len() > 1;
        let mut reading = Pipeline::new(&self.engine.workers);
        for column in columns {
            for rows in &by_partition {
                let (source, column, rows) = (self.clone(), column.clone(), rows.to_vec());
                reading.submit(rows.len() >= HAND_OVER_ROWS && (columns.len() > 1 || is_spread), move || {
                    source.gather_ascending(&column, &rows).map_err(|error| source.blame(error))
                });
            }
        }
        let mut place_in_sorted = vec![0; order.len()];
        order.iter().enumerate().for_each(|(place, index)| place_in_sorted[*index as usize] = place as u32);
        let reorder = (!order.is_sorted()).then(|| UInt32Array::from(place_in_sorted));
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

    /// The pairs whose two rows are equal in every column. A column is read only for pairs that are still
    /// equal, so those in `first`, which the caller reads anyway, often settle the matter.
    pub fn equal_pairs(
        &self,
        pairs: &[(RowAddress, RowAddress)],
        first: &[Column],
    ) -> Result<Vec<(RowAddress, RowAddress)>> {
        let mut columns: Vec<&Column> = self.columns.iter().collect();
        columns.sort_by_key(|column| !first.iter().any(|wanted| wanted.id == column.id));
        let mut equal = Vec::new();
        for round in pairs.chunks(PAIRS_PER_ROUND) {
            let mut undecided = round.to_vec();
            for column in &columns {
                if undecided.is_empty() {
                    break;
                }
                // Each side is usually in order already, which the two together are not.
                let (ones, others): (Vec<_>, Vec<_>) = undecided.iter().copied().unzip();
                let values =
                    |rows: &[RowAddress]| self.gather(std::slice::from_ref(column), rows).map(|mut all| all.pop());
                let Some((ones, others)) = values(&ones)?.zip(values(&others)?) else { continue };
                let compare = make_comparator(&ones, &others, SortOptions::default())?;
                let mut is_equal = (0..undecided.len()).map(|pair| compare(pair, pair).is_eq());
                undecided.retain(|_| is_equal.next() == Some(true));
            }
            equal.extend(undecided);
        }
        Ok(equal)
    }
}
