//! Frees what nothing needs.
//!
//! The order is what makes it safe beside readers and writers in any process:
//! 1. Announce the new horizons, so that no new reader starts behind them.
//! 2. Read the pins, and stop short of the oldest, for the readers that had started already.
//! 3. Cut the logs there. A clone that leans on a part being cut gets a checkpoint of its own first.
//! 4. Forget the blobs that no log names.
//! 5. Delete the files that no blob names, unless their writer lives and may still commit them.

use std::collections::{HashMap, HashSet};

use super::expiry::{self, Expiry};
use super::needed::{Needed, needed_indexes};
use crate::Monitor;
use crate::catalog::{
    DATA_DIRECTORY, Directory, Durability, HeldLock, Horizon, Object, Patience, Pin, Reader, STAGES_DIRECTORY, Scope,
    Writer, stage_directory, writer_of,
};
use crate::error::Result;
use crate::store::{Journal, ResultFiles, Storage};
use crate::table::{Database, Engine};
use crate::version::{Entry, ObjectId, Version};

/// What a vacuum freed, or would free.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct VacuumReport {
    /// Objects that can no longer be brought back.
    pub objects_purged: u64,
    /// Files deleted.
    pub files_deleted: u64,
    /// The size of those files, and of the data deleted from the catalog.
    pub bytes_freed: u64,
}

/// The oldest version to keep of each log. A log that is not listed goes entirely.
type Cuts = HashMap<ObjectId, Version>;

impl Database {
    /// Expires history that is past retention and fail-safe, and deletes what nothing needs any more. It never
    /// touches what a clone, branch, tag, stream, snapshot or open transaction needs, in any process.
    pub fn vacuum(&self) -> Result<VacuumReport> {
        self.run_vacuum(false, &Monitor::default())
    }

    /// What [`vacuum`](Self::vacuum) would free now. It changes nothing.
    pub fn vacuum_dry_run(&self) -> Result<VacuumReport> {
        self.run_vacuum(true, &Monitor::default())
    }

    pub(crate) fn run_vacuum(&self, is_dry_run: bool, monitor: &Monitor) -> Result<VacuumReport> {
        let alone = self.exclude_vacuums(monitor)?;
        let engine = self.engine();
        if is_dry_run {
            return rehearse(engine);
        }
        let report = vacuum(engine, &alone)?;
        // Whoever asks for a table to be gone for good does not expect copies of its rows to stay.
        if report.objects_purged > 0 {
            ResultFiles::new(&engine.catalog.disk, &engine.catalog.clock).clear()?;
        }
        Ok(report)
    }

    /// For the background service, whose work must run out nobody's lock timeout.
    pub(super) fn vacuum_as_upkeep(&self, monitor: &Monitor) -> Result<VacuumReport> {
        vacuum(self.engine(), &self.lock_vacuum(monitor, true)?)
    }

    /// One vacuum at a time, since each reads history that another might delete.
    pub(super) fn exclude_vacuums(&self, monitor: &Monitor) -> Result<HeldLock<'_>> {
        self.lock_vacuum(monitor, false)
    }

    /// Until the pin is dropped, vacuums run but cut no log and forget no blob.
    pub(super) fn hold_all_history(&self) -> Result<Pin> {
        // One that is under way may have read the pins already.
        let _alone = self.lock_vacuum(&Monitor::default(), true)?;
        self.engine().catalog.pin(Version::default())
    }

    fn lock_vacuum(&self, monitor: &Monitor, for_upkeep: bool) -> Result<HeldLock<'_>> {
        let patience = Patience { timeout: self.lock_timeout(), monitor, for_upkeep };
        self.engine().catalog.hold_lock(ObjectId::ROOT, "the vacuum", &patience)
    }
}

pub(super) fn at_head<T>(engine: &Engine, reader: &Reader, look: impl FnOnce(Directory<'_>) -> Result<T>) -> Result<T> {
    let head = reader.head()?;
    look(Directory { reader, version: head.version, now_micros: engine.catalog.now(head), scope: &Scope::default() })
}

fn vacuum(engine: &Engine, alone: &HeldLock<'_>) -> Result<VacuumReport> {
    let catalog = &engine.catalog;
    let objects_purged = announce(engine)?;
    let least_pinned = oldest_read(engine)?;
    alone.write(Durability::Deferred, |writer| cut_logs(engine, writer, least_pinned))?;
    let (unneeded, inline_bytes) = catalog.read(|reader| {
        if least_pinned == Version::default() {
            // A backup copies every blob that was on record when it began, needed or not.
            return Ok(Default::default());
        }
        let whole_logs = reader.all_logs()?.into_iter().map(|log| (log, Version::default())).collect();
        unneeded_blobs(engine, reader, &whole_logs)
    })?;
    // Synced, so that no file is deleted while a power cut could still bring back the rows that name it.
    alone.write(Durability::Synced, |writer| {
        unneeded.iter().try_for_each(|blob| writer.delete_blob(*blob))?;
        writer.forget_deleted_indexes()
    })?;
    let mut files = unnamed_files(engine, &HashSet::new())?;
    catalog.storage.remove(&Vec::from_iter(files.iter().map(|(key, _)| key.clone())))?;
    for stage in ownerless_stages(engine, oldest_read(engine)?, &[])? {
        files.extend(catalog.storage.files_below(&stage)?);
        catalog.storage.remove_tree(&stage)?;
    }
    engine.partitions.close_files();
    engine.manifests.close_files();
    engine.indexes.close_files();
    remove_local_scratch(engine)?;
    ResultFiles::new(&catalog.disk, &catalog.clock).sweep()?;
    Journal::new(&catalog.disk).expire(catalog.clock.now_micros())?;
    catalog.shrink()?;
    Ok(report(objects_purged, &files, inline_bytes))
}

/// The oldest version that anyone is reading or may yet begin to: a reader can start once the pins have been read.
fn oldest_read(engine: &Engine) -> Result<Version> {
    let head = engine.catalog.read(Reader::head)?.version;
    Ok(engine.catalog.least_pinned()?.min(head))
}

fn rehearse(engine: &Engine) -> Result<VacuumReport> {
    let (dead_owners, least_pinned) = (expiry::dead_owners(engine)?, engine.catalog.least_pinned()?);
    let (purged, (unneeded, inline_bytes)) = engine.catalog.read(|reader| {
        let Expiry { purged, horizons, .. } =
            at_head(engine, reader, |directory| expiry::plan(engine, directory, &dead_owners, least_pinned))?;
        let mut cuts = cuts(reader, least_pinned)?;
        cuts.retain(|log, _| horizons.contains_key(log) || least_pinned != Version::END);
        for (log, cut) in &mut cuts {
            *cut = (*cut).max(horizons.get(log).map_or(Version::END, |horizon| horizon.kept_from).min(least_pinned));
        }
        Ok((purged, unneeded_blobs(engine, reader, &cuts)?))
    })?;
    let mut files = unnamed_files(engine, &unneeded)?;
    for stage in ownerless_stages(engine, least_pinned, &purged)? {
        files.extend(engine.catalog.storage.files_below(&stage)?);
    }
    Ok(report(purged.len(), &files, inline_bytes))
}

/// The directories of internal stages whose stage or table nobody can see any more.
fn ownerless_stages(engine: &Engine, least_pinned: Version, purged: &[ObjectId]) -> Result<Vec<String>> {
    let names = engine.catalog.storage.list(STAGES_DIRECTORY)?;
    let mut owners: HashSet<ObjectId> = names.iter().filter_map(|(name, _)| name.parse().ok().map(ObjectId)).collect();
    owners.remove(&ObjectId::ROOT);
    if !owners.is_empty() {
        let objects = engine.catalog.read(|reader| reader.objects_since(least_pinned))?;
        objects.iter().filter(|object| !purged.contains(&object.id)).for_each(|object| _ = owners.remove(&object.id));
    }
    Ok(owners.into_iter().map(stage_directory).collect())
}

fn report(objects_purged: usize, files: &[(String, u64)], inline_bytes: u64) -> VacuumReport {
    let bytes_freed = inline_bytes + files.iter().map(|(_, size)| size).sum::<u64>();
    VacuumReport { objects_purged: objects_purged as u64, files_deleted: files.len() as u64, bytes_freed }
}

/// Returns how many objects were purged.
fn announce(engine: &Engine) -> Result<usize> {
    let (dead_owners, oldest_read) = (expiry::dead_owners(engine)?, oldest_read(engine)?);
    engine.catalog.write(Durability::Synced, |writer| {
        let expiry = at_head(engine, writer, |directory| expiry::plan(engine, directory, &dead_owners, oldest_read))?;
        for log in writer.all_logs()? {
            let gone = Horizon { readable_from: Version::END, kept_from: Version::END };
            writer.advance_horizon(log, expiry.horizons.get(&log).copied().unwrap_or(gone))?;
        }
        writer.advance_history_from(expiry.history_from)?;
        writer.purge(&expiry.purged, engine.catalog.clock.now_micros())?;
        Ok(expiry.purged.len())
    })
}

fn cuts(reader: &Reader, least_pinned: Version) -> Result<Cuts> {
    let in_use: HashSet<ObjectId> = reader.objects_since(least_pinned)?.iter().flat_map(Object::logs).collect();
    let head = reader.head()?.version;
    let cut = |log: ObjectId| Ok((log, reader.horizon(log)?.kept_from.min(least_pinned).min(head)));
    reader.all_logs()?.into_iter().filter(|log| in_use.contains(log)).map(cut).collect()
}

fn cut_logs(engine: &Engine, writer: &Writer<'_>, least_pinned: Version) -> Result<()> {
    let cuts = cuts(writer, least_pinned)?;
    // Every state is worked out before any log changes, since one log's state may run through another.
    let mut new_bases = Vec::new();
    for (log, cut) in &cuts {
        let Some(base) = writer.base(*log)? else { continue };
        let stamp = writer.last_entry(*log, *cut)?.unwrap_or(base.stamp);
        let loses_parent =
            matches!(base.entry, Entry::Fork { log, version, .. } if cuts.get(&log).is_none_or(|cut| *cut > version));
        if stamp.version > base.stamp.version || loses_parent {
            new_bases.push((*log, stamp, engine.catalog.state(writer, *log, stamp.version)?));
        }
    }
    new_bases.into_iter().try_for_each(|(log, stamp, state)| writer.rebase_log(log, stamp, state))?;
    writer.all_logs()?.into_iter().filter(|log| !cuts.contains_key(log)).try_for_each(|log| writer.delete_log(log))?;
    writer.forget_old_refreshes(engine.catalog.clock.now_micros())?;
    writer.forget_old_task_runs(engine.catalog.clock.now_micros())?;
    writer.forget_old_loads(engine.catalog.clock.now_micros())?;
    writer.forget_history_before(writer.history_from()?.min(least_pinned))
}

/// The blobs that no log needs from its cut on, and the size of those that are inline.
fn unneeded_blobs(engine: &Engine, reader: &Reader, cuts: &Cuts) -> Result<(HashSet<u64>, u64)> {
    let mut needed = Needed::despite_damage();
    cuts.iter().try_for_each(|(log, cut)| needed.add_log(engine, reader, *log, *cut))?;
    let mut blobs = reader.all_blobs()?;
    let indexes = needed_indexes(engine, reader, cuts)?;
    blobs.retain(|id, _| !needed.contains(*id) && !indexes.contains(id));
    let inline_bytes = blobs.values().filter(|(_, file)| file.is_none()).map(|(length, _)| length).sum();
    Ok((blobs.into_keys().collect(), inline_bytes))
}

/// The key and size of each file that no blob names, other than those in `ignoring`, and that none ever can.
fn unnamed_files(engine: &Engine, ignoring: &HashSet<u64>) -> Result<Vec<(String, u64)>> {
    let storage = &engine.catalog.storage;
    let named = || -> Result<HashSet<String>> {
        let blobs = engine.catalog.read(Reader::all_blobs)?;
        Ok(blobs.into_iter().filter(|(id, _)| !ignoring.contains(id)).filter_map(|(_, (_, file))| file).collect())
    };
    // Asking after a writer can cost a round trip, which most files are spared.
    let settled = files_of_ended_writers(engine, storage, &named()?)?;
    // Read again: a writer that had ended above has committed by now, or never will.
    let named = if settled.is_empty() { HashSet::new() } else { named()? };
    let mut unnamed = Vec::new();
    for (key, size) in settled.into_iter().filter(|(key, _)| !named.contains(key)) {
        let size = if size.is_some() { size } else { storage.size(&key)? };
        unnamed.extend(size.map(|size| (key, size)));
    }
    Ok(unnamed)
}

fn files_of_ended_writers(
    engine: &Engine,
    storage: &Storage,
    except: &HashSet<String>,
) -> Result<Vec<(String, Option<u64>)>> {
    let (mut is_alive, mut settled) = (HashMap::new(), Vec::new());
    for (name, size) in storage.list(DATA_DIRECTORY)? {
        let key = format!("{DATA_DIRECTORY}/{name}");
        let Some(writer) = writer_of(&name).filter(|_| !except.contains(&key)) else { continue };
        let alive = is_alive.get(&writer).copied().map_or_else(|| engine.catalog.is_alive(writer), Ok)?;
        is_alive.insert(writer, alive);
        if !alive {
            settled.push((key, size));
        }
    }
    Ok(settled)
}

/// Scratch files stay on this machine even if the data files are elsewhere.
fn remove_local_scratch(engine: &Engine) -> Result<()> {
    let local = Storage::Directory(engine.catalog.disk.clone());
    if local.address() == engine.catalog.storage.address() {
        return Ok(());
    }
    let keys = files_of_ended_writers(engine, &local, &HashSet::new())?.into_iter().map(|(key, _)| key);
    local.remove(&Vec::from_iter(keys.filter(|key| key.ends_with(".scratch"))))
}
