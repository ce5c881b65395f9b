//! What the log keeps of a reclustering, besides its partitions.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Reclustering {
    pub started_micros: i64,
    /// Replaces the table's grid.
    pub new_grid: Option<Arc<Grid>>,
}

/// The cells that a Hilbert curve runs through. It is part of a version, so that clones and later rewrites sort alike.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Grid {
    /// Identifies the clustering key that it was fitted for.
    pub key: u32,
    pub rows_fitted: u64,
    /// For each term of the key, ascending sort keys, each with the coordinate of the values up to it.
    pub axes: Vec<Vec<(Vec<u8>, u16)>>,
}
