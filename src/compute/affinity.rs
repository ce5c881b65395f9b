//! Which worker reads a partition: the same one each time, so that its caches stay warm.
//!
//! Rendezvous hashing gives that, but shares out a few partitions unevenly. So those of a small table are placed in
//! the table's order, each with its favourite among the workers that are not ahead. Appending moves none of them.

use std::collections::HashMap;

use twox_hash::XxHash64;
use url::Url;

use crate::types::PartitionId;

/// A worker is ahead once it has this fraction more rows than the one with the fewest.
const LEAD_DIVISOR: u64 = 8;

pub(crate) struct Affinity {
    seeds: Vec<u64>,
    placed: HashMap<PartitionId, usize>,
}

impl Affinity {
    /// Chance alone spreads more than this many evenly enough.
    pub const MAX_PARTITIONS_PLACED: u64 = 1024;

    /// `partitions` are all those of a small table, with their rows, whatever a query prunes; or none.
    pub fn new(workers: &[Url], partitions: impl IntoIterator<Item = (PartitionId, u32)>) -> Self {
        let seeds = workers.iter().map(|worker| XxHash64::oneshot(0, worker.as_str().as_bytes())).collect();
        let (mut affinity, mut loads) = (Self { seeds, placed: HashMap::new() }, vec![0_u64; workers.len()]);
        for (partition, rows) in partitions {
            let least = loads.iter().copied().min().unwrap_or(0);
            let worker = affinity.favourite(partition, |worker| loads[worker] <= least + least / LEAD_DIVISOR);
            loads[worker] += u64::from(rows);
            affinity.placed.insert(partition, worker);
        }
        affinity
    }

    /// A position among the workers.
    pub fn worker_of(&self, partition: PartitionId) -> usize {
        self.placed.get(&partition).copied().unwrap_or_else(|| self.favourite(partition, |_| true))
    }

    fn favourite(&self, partition: PartitionId, is_eligible: impl Fn(usize) -> bool) -> usize {
        let liking = |worker: &usize| XxHash64::oneshot(self.seeds[*worker], &partition.0.to_le_bytes());
        (0..self.seeds.len()).filter(|worker| is_eligible(*worker)).max_by_key(liking).unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn workers(count: u16) -> Vec<Url> {
        (1..=count).map(|port| format!("http://127.0.0.1:{port}").parse().unwrap()).collect()
    }

    fn places(workers: &[Url], ids: std::ops::Range<u64>, is_small: bool) -> Vec<usize> {
        let affinity = Affinity::new(workers, ids.clone().filter(|_| is_small).map(|id| (PartitionId(id), 1000)));
        ids.map(|id| affinity.worker_of(PartitionId(id))).collect()
    }

    #[test]
    fn a_dozen_partitions_are_halved_and_stay_where_they_are_when_more_arrive() {
        for first in 0..100 {
            let dozen = places(&workers(2), first..first + 12, true);
            assert_eq!(dozen.iter().sum::<usize>(), 6);
            assert_eq!(places(&workers(2), first..first + 40, true)[..12], dozen);
        }
    }

    #[test]
    fn a_new_worker_takes_its_share_of_a_large_table_and_nothing_else_moves() {
        let (before, after) = (places(&workers(3), 0..4000, false), places(&workers(4), 0..4000, false));
        let moved: Vec<_> = before.iter().zip(&after).filter(|(before, after)| before != after).collect();
        assert!(moved.iter().all(|(_, after)| **after == 3));
        assert!((900..1100).contains(&moved.len()), "{}", moved.len());
    }
}
