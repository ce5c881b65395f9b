//! Folds what has happened since the last checkpoint into manifests, rewriting only those that it touched.

use std::collections::BTreeSet;

use super::manifest::ManifestSummary;
use super::state::Recent;
use super::{Live, Manifest, Manifests, State};
use crate::error::Result;
use crate::store::BlobSink;
use crate::types::{Column, PartitionId};

impl State {
    /// The same partitions, with nothing outstanding against a manifest, and the recent ones that are
    /// `settled` listed in manifests of up to `capacity` partitions.
    pub fn fold(
        &self,
        settled: impl Fn(&Recent) -> bool,
        columns: &[Column],
        capacity: usize,
        manifests: &Manifests,
        sink: &dyn BlobSink,
    ) -> Result<Self> {
        let (to_list, recent): (Vec<Recent>, Vec<Recent>) = self.recent.iter().cloned().partition(settled);
        let touched: BTreeSet<PartitionId> = self.removed.iter().chain(self.deleted.keys()).copied().collect();
        let mut output = Output { summaries: Vec::new(), waiting: Vec::new(), columns, capacity, sink };
        for (index, summary) in self.manifests.iter().enumerate() {
            let has_neighbour_to_join =
                !output.waiting.is_empty() || (index + 1 == self.manifests.len() && !to_list.is_empty());
            let joins_neighbour = has_neighbour_to_join && (summary.partitions as usize) < capacity / 2;
            let is_touched = touched.range(summary.partition_ids.clone()).next().is_some()
                && manifests.get(summary.id)?.ids.iter().any(|id| touched.contains(&PartitionId(*id)));
            if is_touched || joins_neighbour {
                output.extend(self.all_listed(&manifests.get(summary.id)?)?)?;
            } else {
                output.flush()?;
                output.summaries.push(summary.clone());
            }
        }
        output.extend(to_list.iter().map(Live::from))?;
        output.flush()?;
        Ok(Self {
            manifests: output.summaries.into(),
            removed: BTreeSet::new(),
            deleted: Default::default(),
            recent,
            last_change: self.last_change.clone(),
            offsets: self.offsets.clone(),
            grid: self.grid.clone(),
            entries_since_checkpoint: 0,
            ..*self
        })
    }
}

struct Output<'a> {
    summaries: Vec<ManifestSummary>,
    waiting: Vec<Live>,
    columns: &'a [Column],
    capacity: usize,
    sink: &'a dyn BlobSink,
}

impl Output<'_> {
    fn extend(&mut self, partitions: impl IntoIterator<Item = Live>) -> Result<()> {
        for partition in partitions {
            self.waiting.push(partition);
            if self.waiting.len() == self.capacity {
                self.flush()?;
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        if !self.waiting.is_empty() {
            self.summaries.push(Manifest::write(&std::mem::take(&mut self.waiting), self.columns, self.sink)?);
        }
        Ok(())
    }
}
