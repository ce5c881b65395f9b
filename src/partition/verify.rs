//! Holds a partition's bytes against all that its version says of it.

use arrow::array::ArrayRef;

use super::{ColumnStats, Partition, PartitionFile};
use crate::error::Result;
use crate::store::SealedBytes;
use crate::types::{Column, Keys};

impl Partition {
    /// Reads and decodes everything. Scans trust the statistics, so a bound that is too tight would lose rows.
    pub fn verify(&self, bytes: SealedBytes, block_rows: u32) -> Result<()> {
        bytes.read_all()?;
        let file = PartitionFile::open(self.id, bytes.clone(), block_rows)?;
        let rows = file.blocks.last().map_or(0, |block| block.positions.end);
        if (rows, bytes.len() as u64) != (self.rows, self.bytes) {
            let (length, listed_rows, listed_length) = (bytes.len(), self.rows, self.bytes);
            return Err(bytes.damaged(format_args!(
                "it has {rows} rows in {length} bytes, and its log lists {listed_rows} in {listed_length}"
            )));
        }
        for stats in self.columns.iter().filter(|stats| file.stores(stats.column)) {
            if !file.agrees_with(stats)? {
                return Err(bytes.damaged(format_args!("column {} contradicts its statistics", stats.column.0)));
            }
        }
        file.verify_paths(&self.paths)
    }
}

impl PartitionFile {
    fn agrees_with(&self, stats: &ColumnStats) -> Result<bool> {
        let all_blocks: Vec<usize> = (0..self.blocks.len()).collect();
        // Of a stored column, only the id matters.
        let of_blocks = self.block_stats(&Column { id: stats.column, ..Column::row_id() }, 0..all_blocks.len());
        let mut found = ColumnStats::empty(stats.column);
        for group in all_blocks.chunk_by(|a, b| self.blocks[*a].row_group == self.blocks[*b].row_group) {
            for (block, array) in group.iter().zip(self.decode(stats.column, group)?) {
                let in_block = measure(&array, stats);
                if !of_blocks[*block].covers(&in_block) {
                    return Ok(false);
                }
                found = found.merge(in_block);
            }
        }
        let has_same_range = !stats.exact || stats.range.is_none() || stats.range == found.range;
        Ok(stats.covers(&found) && has_same_range && (stats.nulls, stats.values) == (found.nulls, found.values))
    }
}

/// Looks at each value, unlike the writer, which takes Parquet's word for the bounds.
fn measure(array: &ArrayRef, like: &ColumnStats) -> ColumnStats {
    let range = Keys::of(array).and_then(|keys| {
        let present = || (0..array.len()).filter(|row| array.is_valid(*row)).map(|row| keys.get(row));
        Some((present().min()?.to_owned(), present().max()?.to_owned()))
    });
    let nulls = array.null_count() as u64;
    ColumnStats { range, nulls, values: array.len() as u64 - nulls, ..ColumnStats::empty(like.column) }
}
