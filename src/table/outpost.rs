//! What a worker has in place of open databases: their storage, and one cache for the partitions of all of them.

use std::collections::HashMap;
use std::sync::Arc;

use quick_cache::sync::Cache;

use super::engine::{cache_budget, default_memory_limit};
use crate::error::{Error, Result};
use crate::partition::{Layout, PartitionCache};
use crate::store::{Blob, BlobSource, Disk, SealedBytes, Storage, Workers};

const MAX_STORAGES_OPEN: usize = 256;

/// What a worker may use. A size that is left out has the default that it has for a database.
pub(crate) struct Allowance {
    pub threads: usize,
    pub memory_bytes: Option<u64>,
    pub disk_cache_bytes: Option<u64>,
}

pub(crate) struct Outpost {
    disk: Disk,
    disk_cache_bytes: Option<u64>,
    storages: Cache<String, Storage>,
    pub(super) partitions: PartitionCache,
    pub workers: Workers,
    /// What sorts, joins and writes may use.
    pub working_memory: u64,
}

impl Outpost {
    /// `disk` is the worker's own directory.
    pub fn new(disk: Disk, Allowance { threads, memory_bytes, disk_cache_bytes }: Allowance) -> Self {
        let memory_limit = memory_bytes.unwrap_or_else(default_memory_limit);
        let nothing = Arc::new(Located { storage: Storage::Directory(disk.clone()), blobs: HashMap::new() });
        Self {
            disk,
            disk_cache_bytes,
            storages: Cache::new(MAX_STORAGES_OPEN),
            partitions: PartitionCache::new(nothing, Layout::STANDARD.block_rows, cache_budget(memory_limit)),
            workers: Workers::new(threads),
            working_memory: memory_limit / 2,
        }
    }

    pub(super) fn storage(&self, address: &str) -> Result<Storage> {
        let limit = |storage: &Storage| self.disk_cache_bytes.into_iter().for_each(|bytes| storage.limit_cache(bytes));
        self.storages.get_or_insert_with(address, || Storage::open(address, &self.disk).inspect(limit))
    }
}

/// Blobs that a coordinator has looked up.
pub(super) struct Located {
    pub storage: Storage,
    pub blobs: HashMap<u64, Blob>,
}

impl BlobSource for Located {
    fn open_blob(&self, id: u64) -> Result<SealedBytes> {
        let blob = self.blobs.get(&id).ok_or_else(|| Error::internal("a task came without its partition"))?;
        SealedBytes::open(&self.storage, blob.clone())
    }
}
