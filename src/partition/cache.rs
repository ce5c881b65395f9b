//! Keeps open partitions and decoded chunks within a budget. Partitions never change, so nothing goes stale.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::{Chunk, PartitionFile};
use crate::Monitor;
use crate::error::{Error, Result};
use crate::store::BlobSource;
use crate::types::{Column, ColumnId, PartitionId, RowAddress};

const ENTRY_OVERHEAD_BYTES: u64 = 160;

type ChunkKey = (PartitionId, ColumnId, usize);

#[derive(Clone)]
struct ByMemory;

impl Weighter<ChunkKey, Arc<Chunk>> for ByMemory {
    fn weight(&self, _: &ChunkKey, chunk: &Arc<Chunk>) -> u64 {
        chunk.memory_bytes() as u64 + ENTRY_OVERHEAD_BYTES
    }
}

impl Weighter<PartitionId, Arc<PartitionFile>> for ByMemory {
    fn weight(&self, _: &PartitionId, file: &Arc<PartitionFile>) -> u64 {
        file.memory_bytes() as u64 + ENTRY_OVERHEAD_BYTES
    }
}

pub(crate) struct PartitionCache {
    source: Arc<dyn BlobSource>,
    block_rows: u32,
    max_file_bytes: u64,
    files: Cache<PartitionId, Arc<PartitionFile>, ByMemory>,
    chunks: Cache<ChunkKey, Arc<Chunk>, ByMemory>,
}

impl PartitionCache {
    pub fn new(source: Arc<dyn BlobSource>, block_rows: u32, budget_bytes: u64) -> Self {
        let max_file_bytes = budget_bytes / 8;
        let files = Cache::with_weighter(1024, max_file_bytes, ByMemory);
        Self {
            source,
            block_rows,
            max_file_bytes,
            files,
            chunks: Cache::with_weighter(16 << 10, budget_bytes - max_file_bytes, ByMemory),
        }
    }

    pub fn set_budget(&self, budget_bytes: u64) {
        let file_bytes = self.max_file_bytes.min(budget_bytes / 8);
        self.files.set_capacity(file_bytes);
        self.chunks.set_capacity(budget_bytes - file_bytes);
    }

    /// Forgets the footers, among them those of deleted partitions.
    pub fn close_files(&self) {
        self.files.clear();
    }

    pub fn file(&self, id: PartitionId) -> Result<Arc<PartitionFile>> {
        self.files.get_or_insert_with(&id, || {
            Ok(Arc::new(PartitionFile::open(id, self.source.open_blob(id.0)?, self.block_rows)?))
        })
    }

    /// One chunk for each of the ascending `blocks`, whether or not the partition stores the column.
    pub fn chunks(
        &self,
        file: &PartitionFile,
        column: &Column,
        blocks: &[usize],
        monitor: &Monitor,
    ) -> Result<Vec<Arc<Chunk>>> {
        if !file.stores(column.id) {
            return blocks
                .iter()
                .map(|block| Ok(Arc::new(Chunk::Arrow(implied_values(file, column, *block)?))))
                .collect();
        }
        if !blocks.is_empty() {
            monitor.record_read(file.id.0, blocks.iter().map(|block| file.stored_bytes(column.id, *block)).sum());
        }
        let cached: Vec<_> = blocks.iter().map(|block| self.chunks.get(&(file.id, column.id, *block))).collect();
        let missing: Vec<usize> =
            blocks.iter().zip(&cached).filter(|(_, chunk)| chunk.is_none()).map(|(block, _)| *block).collect();
        let mut decoded = Vec::with_capacity(missing.len());
        for group in missing.chunk_by(|a, b| file.blocks[*a].row_group == file.blocks[*b].row_group) {
            for (block, array) in group.iter().zip(file.decode(column.id, group)?) {
                let chunk = Arc::new(Chunk::new(array));
                self.chunks.insert((file.id, column.id, *block), chunk.clone());
                decoded.push(chunk);
            }
        }
        let mut decoded = decoded.into_iter();
        cached
            .into_iter()
            .map(|chunk| chunk.or_else(|| decoded.next()).ok_or_else(|| Error::internal("a block was not decoded")))
            .collect()
    }
}

fn implied_values(file: &PartitionFile, column: &Column, block: usize) -> Result<ArrayRef> {
    let positions = file.blocks[block].positions.clone();
    match column.id {
        ColumnId::ROW_ID | ColumnId::ROW_ADDRESS => {
            Ok(Arc::new(Int64Array::from_iter_values(positions.map(|position| RowAddress::new(file.id, position).0))))
        }
        _ => column.repeat(column.initial.as_ref(), positions.len()),
    }
}
