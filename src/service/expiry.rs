//! Decides what history has expired: which objects are gone for good, and how far each log's horizon advances.

use std::collections::{HashMap, HashSet};

use crate::catalog::{Directory, Horizon, Lineage, Object, ObjectKind};
use crate::error::{ErrorKind, Result};
use crate::store::LeaseId;
use crate::table::{Engine, kept_start, stream_starts, version_before};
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
        .filter_map(|owner| engine.catalog.is_alive(owner).map(|alive| (!alive).then_some(owner)).transpose())
        .collect()
}

pub(super) fn plan(
    engine: &Engine,
    directory: Directory<'_>,
    dead_owners: &HashSet<LeaseId>,
    least_pinned: Version,
) -> Result<Expiry> {
    let (kept, purged) = survivors(directory, dead_owners)?;
    let (mut horizons, mut longest_days) = (HashMap::new(), 0);
    for lineage in &kept {
        let days = lineage.retention_days();
        let kept_days = if lineage.object.logs().is_empty() { days } else { days + lineage.failsafe_days() };
        longest_days = longest_days.max(kept_days);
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
    // A transaction reads a stream as it was when it began, however far others have consumed it since.
    let kept: HashMap<ObjectId, Lineage> = kept.into_iter().map(|lineage| (lineage.object.id, lineage)).collect();
    for record in directory.reader.objects_since(least_pinned)? {
        let offsets = record.dynamic().and_then(|dynamic| dynamic.refreshed.as_ref()).map(|it| &it.offsets);
        for (log, after, _) in offsets.into_iter().flatten().flat_map(|offset| offset.stretches(Version::END)) {
            if let Some((table, version)) = kept.get(&log).zip(kept_start(engine, directory, log, after)?) {
                longest_days = longest_days.max(table.days_kept_for_streams());
                horizons.entry(log).and_modify(|horizon| horizon.kept_from = horizon.kept_from.min(version));
            }
        }
        let Some(stream) = kept.get(&record.id).filter(|_| record.kind() == ObjectKind::Stream) else { continue };
        for (table, version) in held_by(engine, directory, &Lineage { object: record, ..stream.clone() }, &kept)? {
            longest_days = longest_days.max(table.days_kept_for_streams());
            horizons.entry(table.object.id).and_modify(|horizon| horizon.kept_from = horizon.kept_from.min(version));
        }
    }
    Ok(Expiry { purged, horizons, history_from: version_before(directory, longest_days)? })
}

/// The tables whose history a stream needs, each with the version from which it does.
fn held_by(
    engine: &Engine,
    directory: Directory<'_>,
    stream: &Lineage,
    kept: &HashMap<ObjectId, Lineage>,
) -> Result<Vec<(Lineage, Version)>> {
    let definition = stream.stream_definition()?;
    let followed = definition.tables.iter().map(|table| kept.get(table)).collect::<Option<Vec<_>>>();
    let (Some(tables), Some(source)) = (followed, kept.get(&definition.source)) else { return Ok(Vec::new()) };
    if tables.iter().chain([&source]).any(|followed| followed.is_dropped()) {
        // It may yet be brought back, and the stream with it.
        let held = |table: &Lineage| {
            Ok((table.clone(), definition.offset.max(version_before(directory, table.days_kept_for_streams())?)))
        };
        return tables.into_iter().map(held).collect();
    }
    match stream_starts(engine, directory, stream) {
        Err(stale) if stale.kind() == ErrorKind::HistoryUnavailable => Ok(Vec::new()),
        starts => Ok(starts?.1.into_iter().map(|start| (start.table, start.version)).collect()),
    }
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
