//! Nets a run of edits by row id.
//!
//! A row was in the old version if the first thing that happened to it was a loss, and is in the new one if
//! the last was a gain. Where it went in between, by an update or a rewrite, does not matter.

use std::collections::BTreeMap;

use ahash::HashMap;
use roaring::RoaringBitmap;

use super::{Identified, Source, ids_of};
use crate::error::Result;
use crate::partition::RowSet;
use crate::types::{Column, PartitionId, RowAddress};
use crate::version::Edit;

/// The rows that one edit took away, and those that it then added.
pub(crate) struct Step {
    pub lost: Vec<Identified>,
    pub gained: Vec<Identified>,
}

#[derive(Default)]
pub(crate) struct Net {
    pub deleted: Vec<Identified>,
    pub inserted: Vec<Identified>,
    /// The same ids are in both of these.
    pub before_update: Vec<Identified>,
    pub after_update: Vec<Identified>,
}

/// The rows that the edits took away for good, and those that they added. A row that a rewrite moved in between counts
/// as two.
pub(super) fn net_addresses<'a>(edits: impl Iterator<Item = &'a Edit>) -> [BTreeMap<PartitionId, RoaringBitmap>; 2] {
    let mut net: [BTreeMap<_, RoaringBitmap>; 2] = Default::default();
    for edit in edits {
        let (lost, gained) = edit.row_changes();
        for (side, rows) in [lost, gained].iter().enumerate() {
            for (partition, positions) in rows.iter() {
                let opposite = net[1 - side].entry(partition).or_default();
                let new = positions - &*opposite;
                *opposite -= positions;
                *net[side].entry(partition).or_default() |= new;
            }
        }
    }
    net
}

fn select(rows: &[Identified], ids: &RowSet, inside: bool) -> Vec<Identified> {
    rows.iter().filter_map(|rows| rows.select(ids, inside)).collect()
}

impl Step {
    pub fn of(edit: &Edit, source: &Source) -> Result<Self> {
        let (lost, gained) = edit.row_changes();
        Ok(Self { lost: source.identify(&lost)?, gained: source.identify(&gained)? })
    }

    fn add_ids_to(&self, ids: &mut RowSet) {
        self.lost.iter().chain(&self.gained).for_each(|rows| rows.add_ids_to(ids));
    }
}

impl Net {
    /// Needs no values, so a row that came back as it was still counts as updated.
    pub fn by_id(steps: &[Step]) -> Self {
        let (mut old, mut seen_earlier) = (Vec::new(), RowSet::default());
        for step in steps {
            old.extend(select(&step.lost, &seen_earlier, false));
            step.add_ids_to(&mut seen_earlier);
        }
        let (mut new, mut seen_later) = (Vec::new(), RowSet::default());
        for step in steps.iter().rev() {
            new.extend(select(&step.gained, &seen_later, false).into_iter().rev());
            step.add_ids_to(&mut seen_later);
        }
        new.reverse();
        let (old_ids, new_ids) = (ids_of(&old), ids_of(&new));
        Self {
            deleted: select(&old, &new_ids, false),
            inserted: select(&new, &old_ids, false),
            before_update: select(&old, &new_ids, true),
            after_update: select(&new, &old_ids, true),
        }
    }

    /// Drops the updates that left every value as it was. `first` are the columns to compare first.
    pub fn without_idle_updates(mut self, source: &Source, first: &[Column]) -> Result<Self> {
        let moved = self.before_update.iter().filter(|rows| rows.has_moved());
        let old_addresses: HashMap<RowAddress, RowAddress> = moved.flat_map(Identified::rows).collect();
        let mut idle = Vec::new();
        for after in &self.after_update {
            let pairs: Vec<_> =
                after.rows().map(|(id, address)| (*old_addresses.get(&id).unwrap_or(&id), address)).collect();
            let mut equal = source.equal_pairs(pairs, first)?.into_iter().peekable();
            if equal.peek().is_some() {
                let is_idle = |(_, address): &(_, RowAddress)| equal.next_if(|(_, new)| new == address).is_some();
                idle.extend(after.rows().filter(is_idle).map(|(id, _)| id));
            }
        }
        let idle_ids = RowSet::from_iter(idle);
        if !idle_ids.is_empty() {
            self.before_update = select(&self.before_update, &idle_ids, false);
            self.after_update = select(&self.after_update, &idle_ids, false);
        }
        Ok(self)
    }
}
