//! Chooses a version's partitions for a filter: first whole manifests by their summaries, then their rows.

use super::{Filter, Verdict};
use crate::error::Result;
use crate::partition::{ColumnStats, StatsColumn};
use crate::types::Column;
use crate::version::{Live, Manifests, State};

/// A partition that may hold rows for the filter.
#[derive(Clone)]
pub(crate) struct Candidate {
    pub partition: Live,
    pub matches_entirely: bool,
}

impl Filter {
    pub fn judge_each<T>(&self, zones: &[T], stats: impl Fn(&T, &Column) -> ColumnStats) -> Verdict {
        self.judge(zones.len(), &|column| {
            StatsColumn::new(&zones.iter().map(|zone| stats(zone, column)).collect::<Vec<_>>())
        })
    }
}

pub(crate) fn select_partitions(state: &State, filter: &Filter, manifests: &Manifests) -> Result<Vec<Candidate>> {
    let mut candidates = Vec::new();
    for index in filter.judge_each(&state.manifests, |summary, column| summary.stats(column)).possible.set_indices() {
        let manifest = manifests.get(state.manifests[index].id)?;
        let verdict = filter.judge(manifest.ids.len(), &|column| manifest.stats_column(column));
        for row in verdict.possible.set_indices() {
            let matches_entirely = verdict.certain.value(row);
            candidates.extend(state.listed(&manifest, row)?.map(|partition| Candidate { partition, matches_entirely }));
        }
    }
    let verdict = filter.judge_each(&state.recent, |recent, column| recent.partition.stats(column));
    let candidate = |index| Candidate {
        partition: Live::from(&state.recent[index]),
        matches_entirely: verdict.certain.value(index),
    };
    candidates.extend(verdict.possible.set_indices().map(candidate));
    Ok(candidates)
}
