//! A planned scan's tasks, with all that reading them takes. None of it needs the catalog.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use super::{Demand, Source, Task, blame};
use crate::catalog::Lineage;
use crate::error::{Error, Result};
use crate::monitor::{Monitor, Technique};
use crate::partition::PartitionCache;
use crate::prune::{Candidate, Filter};
use crate::types::Column;

pub(crate) struct ScanWork {
    pub partitions: PartitionCache,
    pub table: Arc<Lineage>,
    pub monitor: Monitor,
    pub fills_cache: bool,
    /// Holds the pin, and has the search indexes. A worker has none.
    pub source: Option<Source>,
    pub filter: Filter,
    /// In the table's order.
    pub tasks: Vec<Task>,
    /// The partitions behind the tasks, when they are a version's.
    pub candidates: Vec<Candidate>,
    pub(super) columns: Vec<Column>,
    pub(super) schema: SchemaRef,
    /// Off only to check that pruning changes no answer.
    pub(super) prunes: bool,
}

impl ScanWork {
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub fn blame(&self, error: Error) -> Error {
        match &self.source {
            Some(source) => source.blame(error),
            None => blame(error, &self.table),
        }
    }

    /// With a `limit` it may stop once it has that many rows.
    pub fn read(&self, task: &Task, limit: Option<usize>) -> Result<Vec<RecordBatch>> {
        self.read_narrowed(task, None, Demand { limit, absorber: None })
    }

    /// Reads with a further filter, if a technique has come by one since planning.
    pub fn read_narrowed(
        &self,
        task: &Task,
        narrowing: Option<&(Technique, Filter)>,
        demand: Demand<'_>,
    ) -> Result<Vec<RecordBatch>> {
        let Some((technique, further)) = narrowing else {
            return self.read_filtered(task, &self.filter, Technique::Filter, demand);
        };
        let own = if task.matches_entirely { Filter::ALL } else { self.filter.clone() };
        let task = Task { matches_entirely: false, ..task.clone() };
        self.read_filtered(&task, &Filter::and(vec![further.clone(), own]), *technique, demand)
    }

    /// Counts a task as done without reading it.
    pub fn skip(&self, task: &Task, technique: Technique) {
        self.monitor.record(|stats| stats.rows_visited += task.rows());
        self.monitor.record_skip(task.partition.0, technique);
    }

    fn read_filtered(
        &self,
        task: &Task,
        filter: &Filter,
        technique: Technique,
        demand: Demand<'_>,
    ) -> Result<Vec<RecordBatch>> {
        let batches = self.read_task(task, filter, demand)?;
        // This counts only if no column of the partition turns out to be read.
        let spared_by = if batches.is_empty() { technique } else { Technique::Metadata };
        self.monitor.record_skip(task.partition.0, spared_by);
        Ok(batches)
    }
}
