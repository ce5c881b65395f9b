//! What a rewrite records of a partition, so that the next one can tell whether it is already in order.

use serde::{Deserialize, Serialize};

/// Only the choice of what to rewrite and the measures of clustering read this. No scan does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Placement {
    /// Identifies the order that the rows are sorted in, if they are.
    pub order: Option<u32>,
    /// The sort keys of the first and last row.
    pub range: (Vec<u8>, Vec<u8>),
    /// The partition's level: the rows of the sorted run that it belongs to.
    pub run_rows: u64,
    /// It had no room for more data, however small it is once compressed.
    pub is_full: bool,
}
