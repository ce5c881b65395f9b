//! Completes updated rows from their old versions, and writes them.
//!
//! Updates usually come in the table's order, and go straight through. If they keep coming back to blocks that they
//! have left, the rest are sorted by address first. Otherwise a large table would be decoded again for every batch,
//! and its updated rows would lose the order that scans prune by.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryArray, Int64Array, RecordBatch};
use arrow::datatypes::Int64Type;

use super::RowRules;
use crate::catalog::Staging;
use crate::error::Result;
use crate::partition::PartitionWriter;
use crate::table::{Sorter, Source};
use crate::types::{Column, RowAddress, arrow_schema, record_batch};

/// Coming back to a block counts only after so many visits to others, since threads take turns.
const RECENT_VISITS: usize = 64;
const MAX_REVISITS: usize = 64;
/// Each set of assigned columns has its own sort, with this share of the working memory.
const SORT_SHARE: u64 = 4;
const MAX_SORTS: usize = 2;

pub(super) struct Updates {
    source: Source,
    staging: Arc<Staging>,
    writer: Option<PartitionWriter>,
    /// How many visits had gone before the latest to each block.
    visited_blocks: ahash::HashMap<i64, usize>,
    visits: usize,
    revisits: usize,
    /// By the positions of the assigned columns. The rows' addresses come last.
    sorts: Vec<(Vec<usize>, Sorter)>,
}

impl Updates {
    pub fn new(source: &Source, staging: &Arc<Staging>) -> Self {
        let (writer, visited_blocks, visits, revisits, sorts) = Default::default();
        Self { source: source.clone(), staging: staging.clone(), writer, visited_blocks, visits, revisits, sorts }
    }

    /// `values` are for the columns at `positions`.
    pub fn add(
        &mut self,
        rules: &RowRules,
        rows: Int64Array,
        positions: &[usize],
        values: Vec<ArrayRef>,
    ) -> Result<()> {
        if !self.are_scattered(rows.values()) {
            return self.write(rules, rows.values(), positions, values);
        }
        let columns: Vec<Column> = positions.iter().map(|position| self.source.columns[*position].clone()).collect();
        let conform = |(values, column)| rules.conform(values, column);
        let (mut arrays, length): (Vec<_>, _) =
            (values.iter().zip(&columns).map(conform).collect::<Result<_>>()?, rows.len());
        arrays.push(Arc::new(rows));
        let batch = record_batch(&arrow_schema(&[columns, vec![Column::row_address()]].concat()), arrays, length)?;
        let sort = self.sorts.iter().position(|(assigned, _)| assigned == positions).unwrap_or(self.sorts.len());
        if sort == self.sorts.len() {
            // Further sorts get less and less, so that together they are bounded too.
            let budget = self.source.engine.working_memory() / SORT_SHARE / (1 + sort / MAX_SORTS).pow(2) as u64;
            let keys = |batch: &RecordBatch| {
                Ok(BinaryArray::from_iter_values(addresses(batch).iter().map(|address| address.to_be_bytes())))
            };
            self.sorts.push((positions.to_vec(), Sorter::new(&self.source, budget as usize, keys)));
        }
        self.sorts[sort].1.push(batch)
    }

    /// The writer, with every row handed to it.
    pub fn finish(mut self, rules: &RowRules) -> Result<Option<PartitionWriter>> {
        for (positions, sorter) in std::mem::take(&mut self.sorts) {
            sorter.finish(|batch| {
                self.write(rules, addresses(&batch), &positions, batch.columns()[..positions.len()].to_vec())
            })?;
        }
        Ok(self.writer)
    }

    fn are_scattered(&mut self, rows: &[i64]) -> bool {
        if self.revisits <= MAX_REVISITS {
            let block_bits = self.source.engine.thresholds.layout.block_rows.ilog2();
            let mut blocks: Vec<i64> = rows.iter().map(|address| address >> block_bits).collect();
            blocks.dedup();
            blocks.sort_unstable();
            blocks.dedup();
            for block in blocks {
                let earlier = self.visited_blocks.insert(block, self.visits);
                self.revisits += usize::from(earlier.is_some_and(|earlier| self.visits - earlier > RECENT_VISITS));
                self.visits += 1;
            }
        }
        self.revisits > MAX_REVISITS
    }

    fn write(&mut self, rules: &RowRules, rows: &[i64], positions: &[usize], values: Vec<ArrayRef>) -> Result<()> {
        let mut given = rules.spread(positions, values);
        let columns = self.source.columns.iter().zip(&given);
        let unassigned = columns.filter(|(_, array)| array.is_none()).map(|(column, _)| column.clone());
        let (wanted, rows): (Vec<_>, Vec<_>) =
            (unassigned.chain([Column::row_id()]).collect(), rows.iter().copied().map(RowAddress).collect());
        let mut kept = self.source.gather(&wanted, &rows)?.into_iter();
        given.iter_mut().filter(|array| array.is_none()).for_each(|array| *array = kept.next());
        let mut arrays = rules.admit(given, rows.len())?;
        arrays.extend(kept);
        let writer = self.writer.take().map_or_else(|| self.source.partition_writer(true, &self.staging), Ok)?;
        self.writer.insert(writer).write(&arrays)
    }
}

fn addresses(batch: &RecordBatch) -> &[i64] {
    batch.column(batch.num_columns() - 1).as_primitive::<Int64Type>().values()
}
