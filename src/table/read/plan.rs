//! Plans a scan into tasks.

use std::ops::Deref;
use std::sync::Arc;

use super::task::ChangeLabel;
use super::{Changes, ScanWork, Snapshot, Source, Task};
use crate::error::Result;
use crate::partition::Selection;
use crate::prune::{Candidate, Filter, select_partitions};
use crate::types::{Column, PartitionId, arrow_schema};

/// What a scan reads from.
#[derive(Clone)]
pub(crate) enum Rows {
    Snapshot(Snapshot),
    Changes(Changes),
}

pub(crate) struct ScanPlan {
    pub source: Source,
    pub work: Arc<ScanWork>,
}

impl Deref for ScanPlan {
    type Target = ScanWork;

    fn deref(&self) -> &ScanWork {
        &self.work
    }
}

impl Rows {
    pub fn source(&self) -> &Source {
        match self {
            Self::Snapshot(snapshot) => &snapshot.source,
            Self::Changes(changes) => &changes.source,
        }
    }

    pub fn source_mut(&mut self) -> &mut Source {
        match self {
            Self::Snapshot(snapshot) => &mut snapshot.source,
            Self::Changes(changes) => &mut changes.source,
        }
    }

    /// The columns that a scan returns unless told otherwise.
    pub fn columns(&self) -> Vec<Column> {
        match self {
            Self::Snapshot(snapshot) => snapshot.columns().to_vec(),
            Self::Changes(changes) => changes.columns(),
        }
    }

    pub fn partition_count(&self) -> u64 {
        match self {
            Self::Snapshot(snapshot) => snapshot.partition_count(),
            Self::Changes(changes) => changes.table_partitions,
        }
    }

    pub fn plan(&self, columns: Vec<Column>, filter: Filter, prunes: bool) -> Result<Arc<ScanPlan>> {
        let source = self.source();
        let pruning = if prunes { &filter } else { &Filter::ALL };
        let (mut tasks, candidates) = match self {
            Self::Snapshot(snapshot) => {
                let candidates = select_partitions(&snapshot.state, pruning, &source.engine.manifests)
                    .map_err(|error| source.blame(error))?;
                (candidates.iter().flat_map(|candidate| source.tasks_of(candidate)).collect(), candidates)
            }
            Self::Changes(changes) => {
                let tasks = changes.tasks(&columns)?;
                let verdict = pruning.judge_each(&tasks, Task::label_stats);
                let kept =
                    |index: usize| Task { matches_entirely: verdict.certain.value(index), ..tasks[index].clone() };
                (verdict.possible.set_indices().map(kept).collect::<Vec<_>>(), Vec::new())
            }
        };
        tasks.iter_mut().for_each(|task| task.matches_entirely &= prunes);
        let kept = tasks.chunk_by(|one, next| one.partition == next.partition).count() as u64;
        let monitor = source.monitor.begin_scan(source.table.full_name(), self.partition_count(), kept);
        let source = Source { monitor, ..source.clone() };
        let tasks = source.searched(tasks, pruning)?;
        Ok(source.plan(columns, filter, tasks, candidates, prunes))
    }
}

impl Source {
    pub(crate) fn plan(
        &self,
        columns: Vec<Column>,
        filter: Filter,
        tasks: Vec<Task>,
        candidates: Vec<Candidate>,
        prunes: bool,
    ) -> Arc<ScanPlan> {
        self.monitor.record(|stats| stats.rows_planned += tasks.iter().map(Task::rows).sum::<u64>());
        let work = ScanWork {
            partitions: self.engine.partitions.clone(),
            table: self.table.clone(),
            monitor: self.monitor.clone(),
            fills_cache: self.fills_cache,
            source: Some(self.clone()),
            filter,
            tasks,
            candidates,
            schema: arrow_schema(&columns),
            columns,
            prunes,
        };
        Arc::new(ScanPlan { source: self.clone(), work: Arc::new(work) })
    }

    pub(crate) fn tasks_of(&self, Candidate { partition, matches_entirely }: &Candidate) -> Vec<Task> {
        let mut tasks = self.split(partition.id, partition.rows, partition.selection(), None);
        tasks.iter_mut().for_each(|task| task.matches_entirely = *matches_entirely);
        tasks
    }

    /// A task for each row group's worth of a partition, so that even one partition is read on every core.
    pub(super) fn split(
        &self,
        partition: PartitionId,
        rows: u32,
        selection: Selection,
        change: Option<ChangeLabel>,
    ) -> Vec<Task> {
        let step = self.engine.thresholds.layout.row_group_rows;
        let task = |start: u32| Task {
            partition,
            positions: start..rows.min(start + step),
            selection: selection.clone(),
            matches_entirely: false,
            change,
        };
        (0..rows).step_by(step as usize).map(task).filter(|task| task.rows() > 0).collect()
    }
}
