//! Adds one snapshot to an export: its files, then manifests of how they differ from the last one's, then metadata.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::directory::{ExportDirectory, METADATA};
use super::history::{History, Snapshot, history_key};
use super::manifest::{Content, Entry, File, Manifest, Status, encode_list};
use super::metadata::{VERSION_HINT, metadata_key, table_json};
use super::schema::{Field, schema_json};
use super::{data_file, delete_file, metrics};
use crate::error::{Error, ErrorKind, Result};
use crate::store::LeaseId;
use crate::table::{self, Source};
use crate::version::Live;

/// A file of the new snapshot, and what its metrics are made from.
type Placed<T> = (File, T);

/// Returns the history, which ends in the new snapshot.
pub(super) fn add(rows: &table::Snapshot, directory: &mut ExportDirectory) -> Result<History> {
    let (source, mut history) = (&rows.source, History::read(directory)?);
    let fields: Vec<Field> = rows.columns().iter().map(|it| Field::of(it, &history.schemas)).collect::<Result<_>>()?;
    let mut snapshot = begin(rows, history.schema_id(&fields), history.snapshots.last())?;
    directory.prepare()?;

    let (mut data, mut deletes): (Vec<Placed<Live>>, Vec<Placed<String>>) = Default::default();
    for partition in rows.partitions()? {
        source.monitor.check_cancelled()?;
        let file = data_file::place(source, &fields, &partition, directory)?;
        if let Some(deleted) = partition.deleted.as_ref().filter(|deleted| !deleted.is_empty()) {
            deletes.push((delete_file::place(&partition, deleted, &file, directory)?, directory.uri(&file.key)));
        }
        data.push((file, partition));
    }

    let schema = schema_json(snapshot.schema_id, &fields);
    let mut lister = Lister { source, schema, snapshot: &snapshot, directory, manifests: &mut history.manifests };
    lister.relist(Content::Data, &data, |partition| metrics::of_data(partition, &source.columns, &fields))?;
    lister.relist(Content::Deletes, &deletes, |data_uri| metrics::of_deletes(data_uri))?;
    snapshot.summary = summarize(&history.manifests, snapshot.id);
    let list = encode_list(&history.manifests, &snapshot, history.snapshots.last(), directory)?;
    directory.put(&snapshot.manifest_list, &list)?;
    history.snapshots.push(snapshot);
    commit(&history, directory).map(|()| history)
}

fn begin(rows: &table::Snapshot, schema_id: usize, parent: Option<&Snapshot>) -> Result<Snapshot> {
    let table = rows.source.table.table();
    // A table that replaces another under its name takes over its export.
    if let Some(other) = parent.filter(|last| last.table != table.object.id && last.table_name != table.full_name()) {
        return Err(Error::new(
            ErrorKind::AlreadyExists,
            format!("the directory holds an export of {}; choose another, or DROP EXPORT first", other.table_name),
        ));
    }
    let (id, now) = (LeaseId::random().0 & i64::MAX, rows.source.engine.catalog.clock.now_micros() / 1000);
    Ok(Snapshot {
        id,
        sequence: parent.map_or(0, |parent| parent.sequence) + 1,
        // Readers find a snapshot by its time.
        millis: parent.map_or(now, |parent| now.max(parent.millis + 1)),
        schema_id,
        manifest_list: format!("{METADATA}/snap-{id}.avro"),
        summary: Vec::new(),
        table: table.object.id,
        table_name: table.full_name(),
        version: rows.version(),
        rows: rows.row_count(),
    })
}

/// Some readers look past the hint for a later metadata file, so all that one names is durable before it appears.
fn commit(history: &History, directory: &mut ExportDirectory) -> Result<()> {
    let current = history.snapshots.last().ok_or_else(|| Error::internal("an export has no snapshot"))?;
    directory.put(&history_key(current.sequence), &history.encode()?)?;
    directory.sync()?;
    directory.put(&metadata_key(current.sequence), table_json(history, current, directory).to_string().as_bytes())?;
    directory.publish(VERSION_HINT, current.sequence.to_string().as_bytes())?;
    // The one just before stays for whoever is listing exports meanwhile.
    _ = directory.disk.remove(&history_key(current.sequence.saturating_sub(2)));
    Ok(())
}

struct Lister<'a> {
    source: &'a Source,
    schema: Value,
    snapshot: &'a Snapshot,
    directory: &'a mut ExportDirectory,
    manifests: &'a mut Vec<Manifest>,
}

impl Lister<'_> {
    /// Makes the manifests of one kind list exactly these files. One that is well filled and still right is kept.
    fn relist<T>(&mut self, content: Content, files: &[Placed<T>], metrics: impl Fn(&T) -> Value) -> Result<()> {
        let capacity = self.source.engine.thresholds.partitions_per_manifest;
        let Snapshot { id: snapshot_id, sequence, .. } = *self.snapshot;
        let wanted: HashMap<&str, &Placed<T>> = files.iter().map(|placed| (placed.0.key.as_str(), placed)).collect();
        let stays = |entry: &Entry| wanted.get(entry.file.key.as_str()).is_some_and(|(file, _)| *file == entry.file);
        let is_kept = |manifest: &Manifest| manifest.live().count() > capacity / 2 && manifest.live().all(stays);

        let earlier = self.manifests.iter().filter(|manifest| manifest.content == content);
        let carried = |entry: &Entry| match stays(entry) {
            true => Entry { status: Status::Existing, ..entry.clone() },
            false => Entry { status: Status::Deleted, snapshot_id, ..entry.clone() },
        };
        let mut entries: Vec<Entry> =
            earlier.clone().filter(|manifest| !is_kept(manifest)).flat_map(Manifest::live).map(carried).collect();
        let listed: HashSet<&String> =
            earlier.flat_map(Manifest::live).filter(|entry| stays(entry)).map(|entry| &entry.file.key).collect();
        let added = files.iter().filter(|(file, _)| !listed.contains(&file.key));
        entries.extend(added.map(|(file, _)| Entry {
            file: file.clone(),
            status: Status::Added,
            snapshot_id,
            sequence,
        }));

        self.manifests.retain(|manifest| manifest.content != content || is_kept(manifest));
        for (number, entries) in entries.chunks(capacity).enumerate() {
            self.source.monitor.check_cancelled()?;
            let key = format!("{METADATA}/{snapshot_id}-m{}-{number}.avro", content as u8);
            let manifest = Manifest { key, bytes: 0, content, snapshot_id, sequence, entries: entries.to_vec() };
            let of_file = |file: &File| wanted.get(file.key.as_str()).map_or(Value::Null, |(_, it)| metrics(it));
            let bytes = self.directory.put(&manifest.key, &manifest.encode(&self.schema, self.directory, of_file)?)?;
            self.manifests.push(Manifest { bytes, ..manifest });
        }
        Ok(())
    }
}

fn summarize(manifests: &[Manifest], snapshot_id: i64) -> Vec<(String, String)> {
    let files = |content: Content, wanted: &dyn Fn(&Entry) -> bool| {
        let entries = manifests.iter().filter(|it| it.content == content).flat_map(|manifest| &manifest.entries);
        let files = entries.filter(|entry| wanted(entry)).map(|entry| &entry.file);
        files.fold([0; 3], |[count, rows, bytes], file| [count + 1, rows + file.rows, bytes + file.bytes])
    };
    let changed = |content, status| files(content, &|it| it.status == status && it.snapshot_id == snapshot_id);
    let total = |content| files(content, &|entry| entry.status != Status::Deleted);
    let ([data_files, records, data_bytes], [delete_files, deletes, delete_bytes]) =
        (total(Content::Data), total(Content::Deletes));
    let ([added_files, added_records, _], [removed_files, removed_records, _]) =
        (changed(Content::Data, Status::Added), changed(Content::Data, Status::Deleted));
    let [added_deletes, removed_deletes] = [Status::Added, Status::Deleted].map(|it| changed(Content::Deletes, it)[0]);
    let operation = if removed_files + added_deletes + removed_deletes == 0 { "append" } else { "overwrite" };
    let figures = [
        ("added-data-files", added_files),
        ("added-records", added_records),
        ("deleted-data-files", removed_files),
        ("deleted-records", removed_records),
        ("added-delete-files", added_deletes),
        ("removed-delete-files", removed_deletes),
        ("total-data-files", data_files),
        ("total-records", records),
        ("total-delete-files", delete_files),
        ("total-position-deletes", deletes),
        ("total-equality-deletes", 0),
        ("total-files-size", data_bytes + delete_bytes),
    ];
    let figures = figures.map(|(name, figure)| (name.to_owned(), figure.to_string()));
    [("operation".to_owned(), operation.to_owned())].into_iter().chain(figures).collect()
}
