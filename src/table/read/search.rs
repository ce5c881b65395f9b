//! Brings a table's search indexes to its scans.

use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::{Source, Task};
use crate::catalog::Catalog;
use crate::error::Result;
use crate::monitor::Technique;
use crate::partition::SearchIndex;
use crate::prune::Filter;
use crate::store::SealedBytes;
use crate::types::{IndexKey, PartitionId};

/// The indexes that are open. That one is missing is not remembered, since any process may build it.
pub(crate) struct OpenIndexes {
    open: Cache<IndexKey, Arc<SearchIndex>, ByMemory>,
    /// A larger index is read from the disk for each search.
    max_resident_bytes: usize,
}

#[derive(Clone)]
struct ByMemory;

impl Weighter<IndexKey, Arc<SearchIndex>> for ByMemory {
    fn weight(&self, _: &IndexKey, index: &Arc<SearchIndex>) -> u64 {
        index.memory_bytes() as u64
    }
}

impl OpenIndexes {
    pub fn new(budget_bytes: u64) -> Self {
        // The cache has up to 32 shards, and keeps nothing that would fill one.
        Self {
            open: Cache::with_weighter(1024, budget_bytes, ByMemory),
            max_resident_bytes: budget_bytes as usize / 40,
        }
    }

    pub fn close_files(&self) {
        self.open.clear();
    }

    fn get(&self, catalog: &Catalog, key: IndexKey) -> Result<Option<Arc<SearchIndex>>> {
        if let Some(index) = self.open.get(&key) {
            return Ok(Some(index));
        }
        let open = |bytes: SealedBytes| {
            SearchIndex::open(if bytes.len() <= self.max_resident_bytes { bytes.fetch_all()? } else { bytes })
        };
        let opened = catalog.open_index(key)?.map(open).transpose()?.map(Arc::new);
        Ok(opened.inspect(|index| self.open.insert(key, index.clone())))
    }
}

impl Source {
    /// Which of these runs of a partition's rows may hold one that passes the filter.
    pub(super) fn search(
        &self,
        partition: PartitionId,
        zones: &[Range<u32>],
        filter: &Filter,
    ) -> Result<BooleanBuffer> {
        let search = &self.table.table_definition()?.search;
        if search.targets.is_empty() {
            return Ok(BooleanBuffer::new_set(zones.len()));
        }
        let attempt = || {
            filter.search(zones, &|column, method| match search.has(column, method) {
                true => self.engine.indexes.get(&self.engine.catalog, IndexKey { partition, column, method }),
                false => Ok(None),
            })
        };
        // No pin protects an index, so it may have been dropped and vacuumed since the catalog named it.
        attempt().or_else(|_| {
            self.engine.indexes.close_files();
            attempt()
        })
    }

    /// Whether the indexes leave any row of these tasks, which are of one partition.
    #[cfg(feature = "workers")]
    pub(crate) fn may_find(&self, tasks: &[Task], filter: &Filter) -> Result<bool> {
        let zones: Vec<_> = tasks.iter().map(|task| task.positions.clone()).collect();
        let possible = self.search(tasks[0].partition, &zones, filter).map_err(|error| self.blame(error))?;
        Ok(possible.count_set_bits() > 0)
    }

    /// Leaves out the tasks that an index rules out, without opening their partitions.
    pub(super) fn searched(&self, tasks: Vec<Task>, filter: &Filter) -> Result<Vec<Task>> {
        if filter.keeps_all() || self.table.table_definition()?.search.targets.is_empty() {
            return Ok(tasks);
        }
        let mut kept = Vec::new();
        for group in tasks.chunk_by(|one, next| one.partition == next.partition) {
            self.monitor.check_cancelled()?;
            let (partition, zones) = (group[0].partition, group.iter().map(|task| task.positions.clone()));
            let possible =
                self.search(partition, &zones.collect::<Vec<_>>(), filter).map_err(|error| self.blame(error))?;
            if possible.count_set_bits() == 0 {
                self.monitor.record_skip(partition.0, Technique::Search);
            }
            kept.extend(possible.set_indices().map(|index| group[index].clone()));
        }
        Ok(kept)
    }
}
