//! Which partitions, manifests and search indexes a log needs, from some version on.

use std::collections::{HashMap, HashSet};

use crate::catalog::{Definition, Reader};
use crate::error::{ErrorKind, Result};
use crate::table::Engine;
use crate::types::PartitionId;
use crate::version::{Entry, ObjectId, State, Version};

#[derive(Default)]
pub(super) struct Needed {
    /// Each partition's size.
    pub partitions: HashMap<u64, u64>,
    pub manifests: HashSet<u64>,
    passes_over_damage: bool,
}

impl Needed {
    /// Where a manifest is damaged, this takes every blob that it could name for a partition that is needed.
    pub fn despite_damage() -> Self {
        Self { passes_over_damage: true, ..Self::default() }
    }

    /// Adds all that reading the log at `from`, or at any later version, can touch.
    pub fn add_log(&mut self, engine: &Engine, reader: &Reader, log: ObjectId, from: Version) -> Result<()> {
        let Some(base) = reader.base(log)? else { return Ok(()) };
        let from = from.max(base.stamp.version);
        let state = engine.catalog.state(reader, log, from)?;
        self.manifests.extend(state.manifests.iter().map(|manifest| manifest.id));
        match state.all(&engine.manifests) {
            Err(error) if self.passes_over_damage && error.kind() == ErrorKind::Corrupt => {
                tracing::warn!(%error, "all that a damaged table may name is kept");
                self.add_possible(reader, &state)?;
            }
            all => self.partitions.extend(all?.iter().map(|partition| (partition.id.0, partition.bytes))),
        }
        for later in reader.entries(log, from, Version::END)? {
            match later.entry {
                Entry::Change(edit, _) | Entry::Rewrite(edit) => {
                    self.partitions
                        .extend(edit.added.iter().map(|added| (added.partition.id.0, added.partition.bytes)));
                }
                Entry::Checkpoint(state) => self.manifests.extend(state.manifests.iter().map(|manifest| manifest.id)),
                Entry::Fork { .. } | Entry::Offset { .. } => {}
            }
        }
        Ok(())
    }

    fn add_possible(&mut self, reader: &Reader, state: &State) -> Result<()> {
        let may_be_listed =
            |id| state.manifests.iter().any(|manifest| manifest.partition_ids.contains(&PartitionId(id)));
        let blobs = reader.all_blobs()?.into_iter().filter(|(id, _)| may_be_listed(*id));
        self.partitions.extend(blobs.map(|(id, (length, _))| (id, length)));
        self.partitions.extend(state.recent.iter().map(|recent| (recent.partition.id.0, recent.partition.bytes)));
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
        let mut needed = Needed::despite_damage();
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
