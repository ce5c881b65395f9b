//! A record for each of some paths, left encoded: edits and manifests hold many, and a query asks for few.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::PathStats;
use crate::error::{Error, Result};
use crate::partition::ColumnStats;
use crate::types::{ColumnId, ColumnPath, Derivation};

/// Each path and then its record, in postcard, and each with its length in front.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct PathMap<Bytes = Vec<u8>>(pub Bytes);

fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(Error::internal)
}

impl PathMap {
    pub(super) fn insert(&mut self, path: &ColumnPath, record: &impl Serialize) -> Result<()> {
        self.0.extend(encode(&(&encode(path)?[..], &encode(record)?[..]))?);
        Ok(())
    }

    /// The statistics of several zones together, for the paths that all of them know.
    pub fn merge_stats(zones: &[PathMap<&[u8]>]) -> Result<Self> {
        let mut merged = Self::default();
        let Some((first, others)) = zones.split_first() else { return Ok(merged) };
        let mut common: ahash::HashMap<&[u8], PathStats> =
            first.entries().filter_map(|(path, stats)| Some((path, postcard::from_bytes(stats).ok()?))).collect();
        for zone in others {
            let mut earlier = std::mem::take(&mut common);
            common.extend(zone.entries().filter_map(|(path, stats)| {
                Some((path, earlier.remove(path)?.merge(&postcard::from_bytes(stats).ok()?)))
            }));
        }
        for (path, stats) in first.entries().filter_map(|(path, _)| common.remove_entry(path)) {
            merged.0.extend(encode(&(path, &encode(&stats)?[..]))?);
        }
        Ok(merged)
    }
}

impl<Bytes: AsRef<[u8]>> PathMap<Bytes> {
    fn entries(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let mut rest = self.0.as_ref();
        std::iter::from_fn(move || {
            let (entry, later) = postcard::take_from_bytes(rest).ok()?;
            rest = later;
            Some(entry)
        })
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = ColumnPath> {
        self.entries().filter_map(|(path, _)| postcard::from_bytes(path).ok())
    }

    pub(super) fn get<Record: DeserializeOwned>(&self, path: &ColumnPath) -> Option<Record> {
        let wanted = encode(path).ok()?;
        postcard::from_bytes(self.entries().find(|(path, _)| *path == wanted)?.1).ok()
    }

    /// For a map of statistics, as are the next.
    pub fn stats(&self, column: &Derivation) -> ColumnStats {
        let known = self.get::<PathStats>(&column.path);
        known.map_or_else(|| ColumnStats::unknown(ColumnId::PATH), |stats| stats.seen_as(column.facet))
    }

    /// Whether pruning by these figures keeps every row that `inner` describes.
    pub fn covers(&self, inner: &PathMap<&[u8]>) -> bool {
        self.paths().all(|path| {
            self.get::<PathStats>(&path).zip(inner.get(&path)).is_some_and(|(ours, theirs)| ours.covers(&theirs))
        })
    }
}
