//! Which partitions and manifests a log needs, from some version on.

use std::collections::{HashMap, HashSet};

use crate::catalog::Reader;
use crate::error::Result;
use crate::table::Engine;
use crate::version::{Entry, ObjectId, Version};

#[derive(Default)]
pub(super) struct Needed {
    /// Each partition's size.
    pub partitions: HashMap<u64, u64>,
    pub manifests: HashSet<u64>,
}

impl Needed {
    /// Adds all that reading the log at `from`, or at any later version, can touch.
    pub fn add_log(&mut self, engine: &Engine, reader: &Reader, log: ObjectId, from: Version) -> Result<()> {
        let Some(base) = reader.base(log)? else { return Ok(()) };
        let from = from.max(base.stamp.version);
        let state = engine.catalog.state(reader, log, from)?;
        self.manifests.extend(state.manifests.iter().map(|manifest| manifest.id));
        self.partitions.extend(state.all(&engine.manifests)?.iter().map(|partition| (partition.id.0, partition.bytes)));
        for later in reader.entries(log, from, Version::END)? {
            match later.entry {
                Entry::Change(edit, _) | Entry::Rewrite(edit) => {
                    self.partitions
                        .extend(edit.added.iter().map(|added| (added.partition.id.0, added.partition.bytes)));
                }
                Entry::Checkpoint(state) => self.manifests.extend(state.manifests.iter().map(|manifest| manifest.id)),
                Entry::Fork { .. } => {}
            }
        }
        Ok(())
    }

    pub fn contains(&self, blob: u64) -> bool {
        self.partitions.contains_key(&blob) || self.manifests.contains(&blob)
    }
}
