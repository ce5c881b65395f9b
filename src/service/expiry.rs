//! Decides what history has expired: which objects are gone for good, and how far each log's horizon advances.

use std::collections::{HashMap, HashSet};

use crate::catalog::{Definition, Directory, Horizon, Lineage, Object, ObjectKind};
use crate::error::{ErrorKind, Result};
use crate::store::LeaseId;
use crate::table::{Engine, STREAM_EXTENSION_DAYS, stream_start, version_before};
use crate::version::{ObjectId, Version};

pub(super) struct Expiry {
    /// Beyond UNDROP and recovery.
    pub purged: Vec<ObjectId>,
    /// For every log that is still needed.
    pub horizons: HashMap<ObjectId, Horizon>,
    pub history_from: Version,
}

/// The owners of temporary objects whose connections have ended.
pub(super) fn dead_owners(engine: &Engine) -> Result<HashSet<LeaseId>> {
    let owners: HashSet<LeaseId> =
        engine.catalog.read(|reader| reader.all_objects())?.iter().filter_map(Object::owner).collect();
    owners
        .into_iter()
        .filter_map(|owner| owner.is_alive(&engine.catalog.disk).map(|alive| (!alive).then_some(owner)).transpose())
        .collect()
}

pub(super) fn plan(engine: &Engine, directory: Directory<'_>, dead_owners: &HashSet<LeaseId>) -> Result<Expiry> {
    let (kept, purged) = survivors(directory, dead_owners)?;
    let (mut horizons, mut longest_days) = (HashMap::new(), 0);
    for lineage in &kept {
        let days = lineage.retention_days();
        let kept_days = if lineage.object.logs().is_empty() { days } else { days + lineage.failsafe_days() };
        longest_days = longest_days.max(if lineage.object.kind() == ObjectKind::Stream {
            STREAM_EXTENSION_DAYS
        } else {
            kept_days
        });
        for log in lineage.object.logs() {
            horizons.insert(
                log,
                Horizon {
                    readable_from: version_before(directory, days)?,
                    kept_from: version_before(directory, kept_days)?,
                },
            );
        }
    }
    for stream in &kept {
        let Definition::Stream(definition) = &stream.object.definition else { continue };
        let Some(horizon) = horizons.get_mut(&definition.table) else { continue };
        let holds_from = match stream_start(engine, directory, stream) {
            Ok((_, start)) => start,
            // The table may yet be brought back, and the stream with it.
            Err(_) if directory.live(definition.table)?.is_none() => definition.offset.version,
            Err(stale) if stale.kind() == ErrorKind::HistoryUnavailable => continue,
            Err(error) => return Err(error),
        };
        horizon.kept_from = horizon.kept_from.min(holds_from);
    }
    Ok(Expiry { purged, horizons, history_from: version_before(directory, longest_days)? })
}

/// Splits the objects into those that stay and those that go.
fn survivors(directory: Directory<'_>, dead_owners: &HashSet<LeaseId>) -> Result<(Vec<Lineage>, Vec<ObjectId>)> {
    let objects = directory.reader.all_objects()?;
    let mut needed: HashMap<ObjectId, Lineage> = HashMap::new();
    for object in &objects {
        let Some(lineage) = directory.lineage(object.id)? else { continue };
        let is_abandoned =
            lineage.outwards().any(|object| object.owner().is_some_and(|owner| dead_owners.contains(&owner)));
        let further_days = if object.logs().is_empty() { 0 } else { lineage.failsafe_days() };
        if is_abandoned
            || object.has_expired(directory.now_micros)
            || lineage.is_dropped_beyond(further_days, directory.now_micros)
        {
            continue;
        }
        // A container stays while any table in it can be recovered.
        for depth in 0..lineage.containers.len() {
            let container = || Lineage {
                object: lineage.containers[depth].clone(),
                containers: lineage.containers[..depth].to_vec(),
            };
            needed.entry(lineage.containers[depth].id).or_insert_with(container);
        }
        needed.insert(object.id, lineage);
    }
    let purged = objects.iter().map(|object| object.id).filter(|id| !needed.contains_key(id)).collect();
    Ok((needed.into_values().collect(), purged))
}
