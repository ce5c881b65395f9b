//! Which partitions, manifests and search indexes a log needs, from some version on.

use std::collections::{HashMap, HashSet};

use crate::catalog::{Definition, Reader};
use crate::error::Result;
use crate::table::Engine;
use crate::types::PartitionId;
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

/// The blobs of the indexes that some table defines, on the partitions that its logs keep from their cuts on.
pub(super) fn needed_indexes(
    engine: &Engine,
    reader: &Reader,
    cuts: &HashMap<ObjectId, Version>,
) -> Result<HashSet<u64>> {
    let (objects, mut blobs) = (reader.all_objects()?, HashSet::new());
    for table in &objects {
        let Definition::Table(definition) = &table.definition else { continue };
        if definition.search.targets.is_empty() {
            continue;
        }
        let mut needed = Needed::default();
        let with_references = objects.iter().filter(|object| object.id == table.id || object.parent == table.id);
        for log in with_references.flat_map(|object| object.logs()) {
            cuts.get(&log).map_or(Ok(()), |cut| needed.add_log(engine, reader, log, *cut))?;
        }
        for partition in needed.partitions.into_keys() {
            for target in &definition.search.targets {
                blobs.extend(reader.index_blob(target.key(PartitionId(partition)))?);
            }
        }
    }
    Ok(blobs)
}
