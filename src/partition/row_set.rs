//! Sets of rows across partitions, by address or by id.

use std::collections::{BTreeMap, BTreeSet};

use roaring::RoaringBitmap;

use super::Positions;
use crate::types::{PartitionId, RowAddress};

/// No partition in it has an empty set.
#[derive(Clone, Debug, Default)]
pub(crate) struct RowSet(BTreeMap<PartitionId, RoaringBitmap>);

impl RowSet {
    /// Returns whether the row is new to the set.
    pub fn insert(&mut self, row: RowAddress) -> bool {
        self.0.entry(row.partition()).or_default().insert(row.position())
    }

    pub fn insert_all(&mut self, partition: PartitionId, positions: &RoaringBitmap) {
        if !positions.is_empty() {
            *self.0.entry(partition).or_default() |= positions;
        }
    }

    pub fn contains(&self, row: RowAddress) -> bool {
        self.get(row.partition()).is_some_and(|positions| positions.contains(row.position()))
    }

    pub fn get(&self, partition: PartitionId) -> Option<&RoaringBitmap> {
        self.0.get(&partition)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (PartitionId, &RoaringBitmap)> {
        self.0.iter().map(|(partition, positions)| (*partition, positions))
    }

    pub fn partitions(&self) -> BTreeSet<PartitionId> {
        self.0.keys().copied().collect()
    }

    pub fn len(&self) -> u64 {
        self.0.values().map(RoaringBitmap::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn without(&self, other: &Self) -> Self {
        let remaining = |(partition, ours): (PartitionId, &RoaringBitmap)| {
            (partition, other.get(partition).map_or_else(|| ours.clone(), |theirs| ours - theirs))
        };
        Self(self.iter().map(remaining).filter(|(_, positions)| !positions.is_empty()).collect())
    }
}

impl FromIterator<RowAddress> for RowSet {
    fn from_iter<I: IntoIterator<Item = RowAddress>>(rows: I) -> Self {
        let mut rows = Vec::from_iter(rows);
        rows.sort();
        rows.dedup();
        let of_partition = |rows: &[RowAddress]| {
            let positions = RoaringBitmap::from_sorted_iter(rows.iter().map(|row| row.position()));
            Some((rows.first()?.partition(), positions.ok()?))
        };
        Self(rows.chunk_by(|a, b| a.partition() == b.partition()).filter_map(of_partition).collect())
    }
}

impl FromIterator<(PartitionId, Positions)> for RowSet {
    fn from_iter<I: IntoIterator<Item = (PartitionId, Positions)>>(parts: I) -> Self {
        let mut set = Self::default();
        parts.into_iter().for_each(|(partition, positions)| set.insert_all(partition, &positions));
        set
    }
}
