//! Keeps open partitions and decoded chunks within a budget. Partitions never change, so nothing goes stale.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, new_null_array};
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::paths::{PathBlock, values_at};
use super::{Chunk, PartitionFile};
use crate::Monitor;
use crate::error::{Error, Result};
use crate::store::BlobSource;
use crate::types::{Column, ColumnId, ColumnPath, ColumnType, PartitionId, RowAddress};

const ENTRY_OVERHEAD_BYTES: u64 = 160;
/// A larger chunk that is read alone is cached only when it is read again.
const LARGE_CHUNK_BYTES: usize = 64 << 10;
const LONE_READS_REMEMBERED: usize = 4096;

/// The number tells apart the partitions that have one id in different databases.
type FileKey = (PartitionId, u64);
/// The number is a block or, for a path, where its copy starts in the file.
type ChunkKey = (FileKey, ColumnId, usize);

#[derive(Clone)]
struct ByMemory;

impl Weighter<ChunkKey, Arc<Chunk>> for ByMemory {
    fn weight(&self, _: &ChunkKey, chunk: &Arc<Chunk>) -> u64 {
        chunk.memory_bytes() as u64 + ENTRY_OVERHEAD_BYTES
    }
}

impl Weighter<FileKey, Arc<PartitionFile>> for ByMemory {
    fn weight(&self, _: &FileKey, file: &Arc<PartitionFile>) -> u64 {
        file.memory_bytes() as u64 + ENTRY_OVERHEAD_BYTES
    }
}

/// Clones share what is cached.
#[derive(Clone)]
pub(crate) struct PartitionCache {
    source: Arc<dyn BlobSource>,
    /// For each partition, if the cache serves more than one database.
    fingerprints: Option<Arc<HashMap<PartitionId, u64>>>,
    pub block_rows: u32,
    max_file_bytes: u64,
    files: Arc<Cache<FileKey, Arc<PartitionFile>, ByMemory>>,
    chunks: Arc<Cache<ChunkKey, Arc<Chunk>, ByMemory>>,
    read_once: Arc<Cache<ChunkKey, ()>>,
}

impl PartitionCache {
    pub fn new(source: Arc<dyn BlobSource>, block_rows: u32, budget_bytes: u64) -> Self {
        let max_file_bytes = budget_bytes / 8;
        let files = Arc::new(Cache::with_weighter(1024, max_file_bytes, ByMemory));
        Self {
            source,
            fingerprints: None,
            block_rows,
            max_file_bytes,
            files,
            chunks: Arc::new(Cache::with_weighter(16 << 10, budget_bytes - max_file_bytes, ByMemory)),
            read_once: Arc::new(Cache::new(LONE_READS_REMEMBERED)),
        }
    }

    /// The same cache, for these partitions of any database. Those with one id and one fingerprint must be the same.
    #[cfg(feature = "workers")]
    pub fn serving(
        &self,
        source: Arc<dyn BlobSource>,
        block_rows: u32,
        fingerprints: HashMap<PartitionId, u64>,
    ) -> Self {
        Self { source, block_rows, fingerprints: Some(Arc::new(fingerprints)), ..self.clone() }
    }

    fn key(&self, id: PartitionId) -> FileKey {
        (id, self.fingerprints.as_ref().and_then(|known| known.get(&id).copied()).unwrap_or(0))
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
        self.files.get_or_insert_with(&self.key(id), || {
            Ok(Arc::new(PartitionFile::open(id, self.source.open_blob(id.0)?, self.block_rows)?))
        })
    }

    /// Before several columns are read from a bucket, so that they do not wait for it one after another.
    pub fn read_ahead(&self, file: &PartitionFile, columns: &[Column], blocks: &[usize]) -> Result<()> {
        let Some(first) = blocks.first().filter(|_| file.bytes.is_remote()) else { return Ok(()) };
        let is_lacking =
            |id: &ColumnId| file.stores(*id) && !self.chunks.contains_key(&(self.key(file.id), *id, *first));
        let lacking: Vec<ColumnId> = columns.iter().map(|column| column.id).filter(is_lacking).collect();
        if lacking.len() > 1 { file.read_ahead(&lacking, blocks) } else { Ok(()) }
    }

    /// One chunk for each of the ascending `blocks`, whether or not the partition stores the column.
    pub fn chunks(
        &self,
        file: &PartitionFile,
        column: &Column,
        blocks: &[usize],
        monitor: &Monitor,
    ) -> Result<Vec<Arc<Chunk>>> {
        self.read(file, column, blocks, monitor, true)
    }

    /// The same, but chunks that have to be decoded are cached only if it `keeps` them.
    pub fn read(
        &self,
        file: &PartitionFile,
        column: &Column,
        blocks: &[usize],
        monitor: &Monitor,
        keeps: bool,
    ) -> Result<Vec<Arc<Chunk>>> {
        if let Some(derivation) = &column.derivation {
            return self.path_chunks(file, &derivation.path, blocks, monitor);
        }
        if !file.stores(column.id) {
            return blocks
                .iter()
                .map(|block| Ok(Arc::new(Chunk::Arrow(implied_values(file, column, *block)?))))
                .collect();
        }
        if !blocks.is_empty() {
            monitor.record_read(file.id.0, blocks.iter().map(|block| file.stored_bytes(column.id, *block)).sum());
        }
        let key = self.key(file.id);
        let cached: Vec<_> = blocks.iter().map(|block| self.chunks.get(&(key, column.id, *block))).collect();
        let missing: Vec<usize> =
            blocks.iter().zip(&cached).filter(|(_, chunk)| chunk.is_none()).map(|(block, _)| *block).collect();
        let mut decoded = Vec::with_capacity(missing.len());
        for group in missing.chunk_by(|a, b| file.blocks[*a].row_group == file.blocks[*b].row_group) {
            for (block, chunk) in group.iter().zip(file.chunks(column.id, group)?) {
                let (chunk, key) = (Arc::new(chunk), (key, column.id, *block));
                let is_lone = blocks.len() == 1 && file.blocks.len() > 1;
                if keeps && (!is_lone || self.admits_lone(key, &chunk)) {
                    self.chunks.insert(key, chunk.clone());
                }
                decoded.push(chunk);
            }
        }
        let mut decoded = decoded.into_iter();
        cached
            .into_iter()
            .map(|chunk| chunk.or_else(|| decoded.next()).ok_or_else(|| Error::internal("a block was not decoded")))
            .collect()
    }

    /// Lookups seldom return to a block. Keeping each would push out what scans use, and have fresh memory faulted in.
    fn admits_lone(&self, key: ChunkKey, chunk: &Chunk) -> bool {
        let admits = chunk.memory_bytes() <= LARGE_CHUNK_BYTES || self.read_once.remove(&key).is_some();
        if !admits {
            self.read_once.insert(key, ());
        }
        admits
    }

    /// Reads the documents only in blocks that have no copy of the path.
    fn path_chunks(
        &self,
        file: &PartitionFile,
        path: &ColumnPath,
        blocks: &[usize],
        monitor: &Monitor,
    ) -> Result<Vec<Arc<Chunk>>> {
        let (listed, variant) = (file.path_blocks(path, blocks.iter().copied())?, ColumnType::Variant.to_arrow());
        let is_shredded = |listed: &PathBlock| listed.copy.is_some() || listed.is_all_missing();
        let listed = || blocks.iter().zip(listed.iter().map(|listed| listed.as_ref().filter(|it| is_shredded(it))));
        let whole: Vec<usize> = listed().filter(|(_, listed)| listed.is_none()).map(|(block, _)| *block).collect();
        let mut documents = self.chunks(file, &path.root(), &whole, monitor)?.into_iter();
        let chunk = |array| Arc::new(Chunk::Arrow(array));
        let read = |(block, listed): (&usize, Option<&PathBlock>)| {
            let rows = file.blocks[*block].positions.len();
            match listed.map(|listed| &listed.copy) {
                Some(Some(copy)) => {
                    monitor.record_read(file.id.0, copy.len() as u64);
                    let decode = || file.decode_copy(copy.clone(), rows).map(chunk);
                    self.chunks.get_or_insert_with(&(self.key(file.id), ColumnId::PATH, copy.start), decode)
                }
                Some(None) => Ok(chunk(new_null_array(&variant, rows))),
                None => {
                    let documents = documents.next().ok_or_else(|| Error::internal("a block was not decoded"))?;
                    values_at(&documents.to_array(&variant, None)?, path).map(chunk)
                }
            }
        };
        listed().map(read).collect()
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
