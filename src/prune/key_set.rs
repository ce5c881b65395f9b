//! The keys of an IN list or of a merge's source.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::types::{Key, KeyRef};

/// Up to this many keys, searching them is quicker than hashing.
const MAX_KEYS_TO_SEARCH: usize = 4;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct KeySet {
    sorted: Vec<Key>,
    #[serde(skip)]
    hashes: OnceLock<ahash::HashSet<u64>>,
}

impl KeySet {
    pub fn new(mut keys: Vec<Key>) -> Self {
        keys.sort_unstable();
        keys.dedup();
        Self { sorted: keys, hashes: OnceLock::new() }
    }

    pub fn all(&self) -> &[Key] {
        &self.sorted
    }

    /// The keys from `min` to `max`, both included.
    pub fn between(&self, min: KeyRef<'_>, max: KeyRef<'_>) -> &[Key] {
        let from_min = &self.sorted[self.sorted.partition_point(|key| key.as_ref() < min)..];
        &from_min[..from_min.partition_point(|key| key.as_ref() <= max)]
    }

    pub fn contains(&self, wanted: KeyRef<'_>) -> bool {
        if self.sorted.len() <= MAX_KEYS_TO_SEARCH {
            return self.sorted.iter().any(|key| key.as_ref() == wanted);
        }
        let hash = |key: KeyRef<'_>| ahash::RandomState::with_seeds(1, 2, 3, 4).hash_one(key);
        let hashes = self.hashes.get_or_init(|| self.sorted.iter().map(|key| hash(key.as_ref())).collect());
        hashes.contains(&hash(wanted)) && self.sorted.binary_search_by(|key| key.as_ref().cmp(&wanted)).is_ok()
    }
}
