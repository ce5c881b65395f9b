//! Identities of partitions and rows.

use serde::{Deserialize, Serialize};

const POSITION_BITS: u32 = 22;

/// A position must fit beside its partition's id in one 64-bit integer.
pub(crate) const MAX_PARTITION_ROWS: u32 = 1 << POSITION_BITS;

/// Names a partition in the whole database, wherever its bytes are. Never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct PartitionId(pub u64);

/// Where a row is stored. A row's id is the address at which it was first written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RowAddress(pub i64);

impl RowAddress {
    pub fn new(partition: PartitionId, position: u32) -> Self {
        Self((partition.0 << POSITION_BITS | u64::from(position)) as i64)
    }

    pub fn partition(self) -> PartitionId {
        PartitionId(self.0 as u64 >> POSITION_BITS)
    }

    pub fn position(self) -> u32 {
        self.0 as u32 & (MAX_PARTITION_ROWS - 1)
    }
}

/// Forty hexadecimal digits, which is what Snowflake's users expect to hold.
pub(crate) fn row_id_text(id: i64) -> String {
    format!("000000000000000000000000{id:016x}")
}
