//! The keys of an IN list, of a merge's source or of one side of a join.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::Span;
use crate::types::{Key, KeyRef};

/// Up to this many keys, searching them is quicker than hashing.
const MAX_KEYS_TO_SEARCH: usize = 4;
/// Integers get a bitmap if it takes no more room than the keys do.
const MAX_BITS_PER_KEY: u64 = 8 * size_of::<Key>() as u64;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct KeySet {
    sorted: Vec<Key>,
    #[serde(skip)]
    hashes: OnceLock<ahash::HashSet<u64>>,
    #[serde(skip)]
    bitmap: OnceLock<Option<Bitmap>>,
}

/// A bit for each integer from the least key to the greatest.
#[derive(Debug)]
pub(super) struct Bitmap {
    least: i64,
    words: Vec<u64>,
}

impl Bitmap {
    fn of(sorted: &[Key]) -> Option<Self> {
        let int = |key: &Key| if let Key::Int(value) = key { i64::try_from(*value).ok() } else { None };
        let least = int(sorted.first()?)?;
        let spread = int(sorted.last()?)?.abs_diff(least);
        let mut words = (spread / MAX_BITS_PER_KEY < sorted.len() as u64).then(|| vec![0; spread as usize / 64 + 1])?;
        for bit in sorted.iter().filter_map(int).map(|value| value.abs_diff(least)) {
            words[bit as usize / 64] |= 1 << (bit % 64);
        }
        Some(Self { least, words })
    }

    /// Wrapping puts values below the least beyond the end.
    #[inline]
    pub fn contains(&self, value: i64) -> bool {
        let bit = value.wrapping_sub(self.least) as u64;
        self.words.get((bit / 64) as usize).is_some_and(|word| word >> (bit % 64) & 1 == 1)
    }
}

impl KeySet {
    pub fn new(mut keys: Vec<Key>) -> Self {
        keys.sort_unstable();
        keys.dedup();
        Self { sorted: keys, hashes: OnceLock::new(), bitmap: OnceLock::new() }
    }

    pub(super) fn bitmap(&self) -> Option<&Bitmap> {
        self.bitmap.get_or_init(|| Bitmap::of(&self.sorted)).as_ref()
    }

    /// What `IN` these keys can come to for a value within the span.
    pub fn test(&self, span: &Span) -> Span {
        let is_met =
            span.range.as_ref().is_none_or(|(low, high)| !self.between(low.as_ref(), high.as_ref()).is_empty());
        Span::truth(span.has_values && is_met, span.has_values && !(is_met && span.is_point()), span.has_nulls)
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
