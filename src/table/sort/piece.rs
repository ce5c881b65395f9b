//! Sorts as many rows as suit the processor's caches, and holds them narrowed until they are merged.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, RecordBatch, UInt32Array};
use arrow::compute::{concat, take};
use arrow::datatypes::SchemaRef;

use super::MakeKeys;
use super::merge::Run;
use crate::error::Result;
use crate::partition::Chunk;

/// A merge has one slice of each piece at its full width.
const SLICES: usize = 32;
const MIN_SLICE_ROWS: usize = 256;

pub(super) struct Piece {
    schema: SchemaRef,
    columns: Vec<Chunk>,
    rows: usize,
}

impl Piece {
    /// Reorders one column at a time, which is then in the processor's cache, and frees each as it goes.
    pub fn sort(batches: Vec<RecordBatch>, keys: &MakeKeys, schema: SchemaRef) -> Result<Self> {
        let joined = |arrays: Vec<ArrayRef>| concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>());
        let keys = joined(batches.iter().map(|batch| Ok(Arc::new(keys(batch)?) as ArrayRef)).collect::<Result<_>>()?)?;
        let order = ascending(keys.as_binary());
        let mut columns = vec![Vec::new(); schema.fields().len() - 1];
        for batch in batches {
            columns.iter_mut().zip(batch.columns()).for_each(|(column, array)| column.push(array.clone()));
        }
        let sorted = |column: Result<ArrayRef, _>| Ok(Chunk::new(take(&column?, &order, None)?));
        let columns = columns.into_iter().map(joined).chain([Ok(keys)]).map(sorted).collect::<Result<_>>()?;
        Ok(Self { schema, columns, rows: order.len() })
    }

    fn slice_rows(&self) -> usize {
        self.rows.div_ceil(SLICES).max(MIN_SLICE_ROWS).min(self.rows)
    }

    /// While it is being merged.
    pub fn memory_bytes(&self) -> usize {
        let widths = self.schema.fields().iter().filter_map(|field| field.data_type().primitive_width());
        self.columns.iter().map(Chunk::memory_bytes).sum::<usize>() + widths.sum::<usize>() * self.slice_rows()
    }

    pub fn into_run(self) -> Run {
        let step = self.slice_rows();
        Box::new((0..self.rows).step_by(step).map(move |start| self.slice(start, step.min(self.rows - start))))
    }

    fn slice(&self, start: usize, length: usize) -> Result<RecordBatch> {
        let rows = UInt32Array::from_iter_values(start as u32..(start + length) as u32);
        let columns = self.columns.iter().zip(self.schema.fields()).map(|(column, field)| match column {
            Chunk::Arrow(array) => Ok(array.slice(start, length)),
            narrowed => narrowed.to_array(field.data_type(), Some(&rows)),
        });
        Ok(RecordBatch::try_new(self.schema.clone(), columns.collect::<Result<_>>()?)?)
    }
}

/// Most keys are settled by their first eight bytes, which compare as one integer.
fn ascending(keys: &BinaryArray) -> UInt32Array {
    let prefix =
        |key: &[u8]| key.iter().zip((0..8).rev()).fold(0, |all, (byte, at)| all | u64::from(*byte) << (8 * at));
    let mut rows: Vec<(u64, u32)> = (0..keys.len()).map(|row| (prefix(keys.value(row)), row as u32)).collect();
    rows.sort_by_key(|(prefix, _)| *prefix);
    if keys.offsets().lengths().any(|length| length > 8) {
        for tied in rows.chunk_by_mut(|a, b| a.0 == b.0) {
            tied.sort_by_key(|(_, row)| keys.value(*row as usize));
        }
    }
    UInt32Array::from_iter_values(rows.into_iter().map(|(_, row)| row))
}
