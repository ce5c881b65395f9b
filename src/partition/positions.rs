//! Sets of rows within one partition, such as its deletion vector.

use std::ops::{Deref, Range};
use std::sync::Arc;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;
use roaring::RoaringBitmap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::types::MAX_PARTITION_ROWS;

/// An immutable set of positions, cheap to clone, stored in Roaring's portable format.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Positions(Arc<RoaringBitmap>);

impl Positions {
    /// Every position of a partition of `rows` rows, except those in `deleted`.
    pub fn all_except(rows: u32, deleted: Option<&Self>) -> Self {
        let mut all = RoaringBitmap::new();
        all.insert_range(0..rows);
        deleted.into_iter().fold(all, |live, deleted| live - &**deleted).into()
    }

    pub fn union(a: Option<Self>, b: Option<&Self>) -> Option<Self> {
        match (a, b) {
            (Some(a), Some(b)) => Some((&*a | &**b).into()),
            (a, b) => a.or_else(|| b.cloned()),
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.serialized_size());
        // Writing to a vector cannot fail.
        let _ = self.serialize_into(&mut bytes);
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> std::io::Result<Self> {
        let bitmap = RoaringBitmap::deserialize_from(bytes)?;
        if bitmap.max() >= Some(MAX_PARTITION_ROWS) {
            return Err(std::io::Error::other("it names a row beyond the end of any partition"));
        }
        Ok(Self(Arc::new(bitmap)))
    }
}

impl From<RoaringBitmap> for Positions {
    fn from(mut bitmap: RoaringBitmap) -> Self {
        bitmap.optimize();
        Self(Arc::new(bitmap))
    }
}

impl Deref for Positions {
    type Target = RoaringBitmap;

    fn deref(&self) -> &RoaringBitmap {
        &self.0
    }
}

impl Serialize for Positions {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.to_bytes())
    }
}

impl<'de> Deserialize<'de> for Positions {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_bytes(<&[u8]>::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

/// The rows of a partition that a read is about.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Selection {
    All,
    Except(Positions),
    Only(Positions),
}

impl Selection {
    pub fn count(&self, range: Range<u32>) -> u64 {
        match self {
            Self::All => range.len() as u64,
            Self::Except(deleted) => range.len() as u64 - deleted.range_cardinality(range),
            Self::Only(wanted) => wanted.range_cardinality(range),
        }
    }

    /// One bit for each row of `block`, set if the row is selected and `within` the range.
    pub fn mask(&self, block: Range<u32>, within: &Range<u32>) -> BooleanBuffer {
        let range = block.start.max(within.start)..block.end.min(within.end);
        let (listed, listed_are_wanted) = match self {
            Self::Except(deleted) => (Some(deleted), false),
            Self::Only(wanted) if !wanted.contains_range(range.clone()) => (Some(wanted), true),
            Self::All | Self::Only(_) => (None, false),
        };
        let mut mask = BooleanBufferBuilder::new(block.len());
        mask.append_n((range.start - block.start) as usize, false);
        mask.append_n(range.len(), !listed_are_wanted);
        mask.append_n((block.end - range.end) as usize, false);
        for position in listed.into_iter().flat_map(|listed| listed.range(range.clone())) {
            mask.set_bit((position - block.start) as usize, listed_are_wanted);
        }
        mask.finish()
    }
}
