//! Reads a log entry, and refuses figures that no table can have, so that later arithmetic need not check them.

use std::error::Error;

use super::{Edit, Entry, Recent, State};
use crate::types::MAX_PARTITION_ROWS;

const MAX_PARTITION_BYTES: u64 = 1 << 40;
const MAX_TOTAL: u64 = 1 << 62;

impl Entry {
    pub fn decode(bytes: &[u8]) -> Result<Self, Box<dyn Error>> {
        let entry = postcard::from_bytes(bytes)?;
        let is_possible = match &entry {
            Self::Change(edit, _) | Self::Rewrite(edit) => is_possible_edit(edit),
            Self::Checkpoint(state) => is_possible_state(state),
            Self::Fork { .. } | Self::Offset { .. } => true,
        };
        if is_possible { Ok(entry) } else { Err("its figures are impossible".into()) }
    }
}

pub(super) fn is_possible_size(rows: u32, bytes: u64) -> bool {
    rows <= MAX_PARTITION_ROWS && bytes <= MAX_PARTITION_BYTES
}

fn is_possible_partition(Recent { partition, .. }: &Recent) -> bool {
    is_possible_size(partition.rows, partition.bytes)
}

fn is_possible_edit(edit: &Edit) -> bool {
    edit.added.iter().all(is_possible_partition)
        && edit.removed.iter().all(|removed| removed.bytes <= MAX_PARTITION_BYTES)
}

fn is_possible_state(state: &State) -> bool {
    state.recent.iter().all(is_possible_partition)
        && state.manifests.iter().all(|summary| !summary.partition_ids.is_empty())
        && [state.rows, state.partitions, state.bytes, state.rows_since_grid].iter().all(|total| *total <= MAX_TOTAL)
}
