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
use crate::types::{IndexKey, PartitionId};

/// Each open index may hold a memory mapping, and a process is allowed only some tens of thousands.
const MAX_OPEN_INDEXES: u64 = 8192;

/// The indexes that are open. That one is missing is not remembered, since any process may build it.
pub(crate) struct OpenIndexes(Cache<IndexKey, Arc<SearchIndex>, AtLeast>);

#[derive(Clone)]
struct AtLeast(u64);

impl Weighter<IndexKey, Arc<SearchIndex>> for AtLeast {
    fn weight(&self, _: &IndexKey, index: &Arc<SearchIndex>) -> u64 {
        // Only a small index is in our memory. The system pages the others in and out.
        self.0.max((index.stored_bytes() as u64).min(32 << 10))
    }
}

impl OpenIndexes {
    pub fn new(budget_bytes: u64) -> Self {
        Self(Cache::with_weighter(1024, budget_bytes, AtLeast(budget_bytes / MAX_OPEN_INDEXES)))
    }

    /// Lets go of every mapping, so that deleted files give their space back.
    pub fn close_files(&self) {
        self.0.clear();
    }

    fn get(&self, catalog: &Catalog, key: IndexKey) -> Result<Option<Arc<SearchIndex>>> {
        if let Some(index) = self.0.get(&key) {
            return Ok(Some(index));
        }
        let opened = catalog.open_index(key)?.map(SearchIndex::open).transpose()?.map(Arc::new);
        Ok(opened.inspect(|index| self.0.insert(key, index.clone())))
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
        filter.search(zones, &|column, method| match search.has(column, method) {
            true => self.engine.indexes.get(&self.engine.catalog, IndexKey { partition, column, method }),
            false => Ok(None),
        })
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
