//! Targets for stored metadata. Whatever decodes must survive being used, and being written and read again.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use roaring::RoaringBitmap;

use super::Target;
use crate::catalog::{Definition, Object, StreamDefinition, TableDefinition};
use crate::error::{Error, Result};
use crate::partition::{ColumnStats, Partition, Placement, Positions, Selection};
use crate::prune::{col, select_partitions};
use crate::store::{Blob, BlobSink, BlobSource, Disk, Location, SealedBytes, Storage};
use crate::types::{
    Column, ColumnDefault, ColumnId, ColumnType, IndexKey, Key, MAX_PARTITION_ROWS, PartitionId, arrow_schema,
};
use crate::version::{
    Change, Edit, Entry, Grid, Live, Manifests, ObjectId, Recent, Reclustering, Stamp, State, StatementId, Summary,
    Version,
};

/// Sets of deleted rows.
pub const DELETION_VECTORS: Target =
    Target { name: "deletion_vectors", seeds: deletion_vector_seeds, check: check_deletion_vector };
/// The entries of a log: edits, checkpoints and forks.
pub const EDITS: Target = Target { name: "edits", seeds: entry_seeds, check: check_entry };
/// Manifests.
pub const MANIFESTS: Target = Target { name: "manifests", seeds: manifest_seeds, check: check_manifest };
/// The catalog's records of tables and other objects.
pub const OBJECTS: Target = Target { name: "objects", seeds: object_seeds, check: check_object };

fn deletion_vector_seeds() -> Vec<Vec<u8>> {
    let sets = [positions([]), positions([1, 5, 70_000]), positions(9..300_000), positions((0..9000).step_by(2))];
    sets.iter().map(Positions::to_bytes).collect()
}

fn check_deletion_vector(bytes: &[u8]) -> bool {
    let Ok(deleted) = Positions::from_bytes(bytes) else { return false };
    assert_eq!(Positions::from_bytes(&deleted.to_bytes()).unwrap(), deleted);
    let live = Positions::all_except(MAX_PARTITION_ROWS, Some(&deleted));
    assert_eq!(live.len() + deleted.len(), u64::from(MAX_PARTITION_ROWS));
    let start = deleted.max().unwrap_or(0).saturating_sub(200);
    let block = start..start + 256;
    for (selection, is_wanted) in
        [(Selection::Except(deleted.clone()), false), (Selection::Only(deleted.clone()), true)]
    {
        let mask = selection.mask(block.clone(), &block);
        assert!(mask.iter().eq(block.clone().map(|row| deleted.contains(row) == is_wanted)));
        assert_eq!(selection.count(block.clone()), mask.count_set_bits() as u64);
    }
    true
}

fn entry_seeds() -> Vec<Vec<u8>> {
    let (mut state, _) = table();
    state.apply(&edit());
    let grid = Grid { key: 1, rows_fitted: 100, axes: vec![vec![(vec![1, 2], 3)]] };
    let reclustering = Some(Reclustering { started_micros: 1, new_grid: Some(Arc::new(grid)) });
    let entries = [
        Entry::Change(edit(), summary()),
        Entry::Rewrite(Edit { reclustering, ..edit() }),
        Entry::Checkpoint(Arc::new(state)),
        Entry::Fork { log: ObjectId(3), version: Version(7), summary: summary() },
    ];
    entries.iter().map(|entry| postcard::to_stdvec(entry).unwrap()).collect()
}

fn check_entry(bytes: &[u8]) -> bool {
    let Ok(entry) = Entry::decode(bytes) else { return false };
    let encoded = postcard::to_stdvec(&entry).unwrap();
    assert_eq!(postcard::to_stdvec(&Entry::decode(&encoded).unwrap()).unwrap(), encoded);
    if let Entry::Change(edit, _) | Entry::Rewrite(edit) = &entry {
        edit.row_changes();
    }
    let (mut state, blobs) = table();
    state.advance(Stamp::default(), &entry);
    state.advance(Stamp::default(), &Entry::Change(edit(), summary()));
    exercise(&state, &blobs).is_ok()
}

fn manifest_seeds() -> Vec<Vec<u8>> {
    table().1.0.lock().iter().map(|bytes| bytes.to_vec()).collect()
}

fn check_manifest(bytes: &[u8]) -> bool {
    let (mut state, blobs) = table();
    blobs.0.lock()[0] = Bytes::copy_from_slice(bytes);
    state.apply(&edit());
    exercise(&state, &blobs).is_ok()
}

fn object_seeds() -> Vec<Vec<u8>> {
    let table = TableDefinition { columns: columns(), last_column_id: 3, ..TableDefinition::default() };
    let stream = StreamDefinition {
        source: ObjectId(3),
        tables: vec![ObjectId(3)],
        meanings: Default::default(),
        offset: Stamp::default().version,
        append_only: true,
        shows_initial_rows: false,
    };
    let object = |definition| serde_json::to_vec(&Object::new(ObjectId(3), ObjectId(2), "T", definition)).unwrap();
    [Definition::Schema, Definition::Table(table), Definition::Stream(stream)].map(object).into()
}

fn check_object(bytes: &[u8]) -> bool {
    let Ok(object) = Object::decode(bytes) else { return false };
    assert_eq!(Object::decode(&serde_json::to_vec(&object).unwrap()).unwrap(), object);
    if let Definition::Table(table) = &object.definition {
        arrow_schema(&table.columns);
        for column in &table.columns {
            _ = column.repeat(column.initial.as_ref(), 2);
            _ = col(&column.name).ge(1).bind(&table.columns);
        }
    }
    true
}

/// Prunes a version, looks up its partitions, and lists them in new manifests, which must keep every live row.
fn exercise(state: &State, blobs: &Arc<Blobs>) -> Result<()> {
    let (manifests, columns) = (Manifests::new(blobs.clone(), 1 << 20), columns());
    for predicate in [
        col("N").between(2, 40).or(col("S").is_null()),
        col("N").is_in([1, 15, 25, 35, 45, 99]),
        !col("S").is_in(["a", "m", "z"]),
        col("S").starts_with("b").and(col("ADDED").ne(1)),
    ] {
        select_partitions(state, &predicate.bind(&columns).unwrap(), &manifests)?;
    }
    state.find(&manifests, &BTreeSet::from([PartitionId(1), PartitionId(4)]))?;
    let all = state.all(&manifests)?;
    Edit::between(&[], &all).row_changes();
    let mut relisted = State::empty(state.last_change.clone());
    relisted.recent =
        all.iter().map(|live| Recent { partition: live.partition(), deleted: live.deleted.clone() }).collect();
    let relisted = relisted.fold(|_| true, &columns, 3, &manifests, &**blobs)?.all(&manifests).unwrap();
    let rows = |partitions: &[Live]| partitions.iter().map(|live| (live.id, live.live_positions())).collect::<Vec<_>>();
    assert_eq!(rows(&relisted), rows(&all));
    state.fold(|_| true, &columns, 3, &manifests, &**blobs)?;
    Ok(())
}

fn columns() -> Vec<Column> {
    let number = ColumnType::Number { precision: 9, scale: 2 };
    let added = Column {
        default: Some(ColumnDefault::Constant(Key::Int(100))),
        initial: Some(Key::Int(100)),
        ..Column::new(ColumnId(3), "ADDED", number)
    };
    vec![Column::new(ColumnId(1), "N", ColumnType::Int), Column::new(ColumnId(2), "S", ColumnType::VARCHAR), added]
}

/// Five partitions in two manifests.
fn table() -> (State, Arc<Blobs>) {
    let mut state = State::empty(Change { stamp: Stamp::default(), summary: summary() });
    let mut load = Edit::default();
    (1..=5).for_each(|id| load.add(partition(id), (id == 2).then(|| positions([3, 4]))));
    state.apply(&load);
    let blobs = Arc::new(Blobs::default());
    (state.fold(|_| true, &columns()[..2], 3, &Manifests::new(blobs.clone(), 0), &*blobs).unwrap(), blobs)
}

fn edit() -> Edit {
    let mut edit = Edit::default();
    edit.add(partition(1), None);
    let first = Live::from(&edit.added.remove(0));
    edit.remove(&first);
    edit.deleted.push((PartitionId(2), positions([7])));
    edit.add(partition(6), Some(positions(0..5)));
    edit
}

fn partition(id: u8) -> Partition {
    let stats = |column, least, greatest| ColumnStats {
        range: Some((least, greatest)),
        nulls: 1,
        values: 9,
        distinct: 9,
        ..ColumnStats::empty(ColumnId(column))
    };
    let least = i128::from(id) * 10;
    let columns = vec![
        stats(1, Key::Int(least), Key::Int(least + 9)),
        stats(2, Key::Bytes(vec![b'a' + id]), Key::Bytes(vec![b'n', id])),
    ];
    Partition {
        id: PartitionId(id.into()),
        rows: 10,
        bytes: 500,
        columns,
        paths: Default::default(),
        placement: Some(Placement::default()),
    }
}

fn positions(rows: impl IntoIterator<Item = u32>) -> Positions {
    RoaringBitmap::from_iter(rows).into()
}

fn summary() -> Summary {
    Summary::new(StatementId([0; 16]), "INSERT")
}

/// Blobs in memory, numbered from 0, whose checksums always hold.
#[derive(Default)]
struct Blobs(Mutex<Vec<Bytes>>);

impl BlobSource for Blobs {
    fn open_blob(&self, id: u64) -> Result<SealedBytes> {
        let bytes = self.0.lock().get(id as usize).cloned().ok_or_else(|| Error::corrupt(id, "it is missing"))?;
        SealedBytes::open(
            &Storage::Directory(Disk::new(Path::new("/"), None)?),
            Blob::describe(id, &bytes, Location::Inline(bytes.clone())),
        )
    }
}

impl BlobSink for Blobs {
    fn new_blob_id(&self) -> Result<u64> {
        Ok(self.0.lock().len() as u64)
    }

    fn put_blob(&self, _: u64, _: &str, bytes: Bytes) -> Result<()> {
        self.0.lock().push(bytes);
        Ok(())
    }

    fn put_index(&self, _: IndexKey, _: Bytes) -> Result<()> {
        Err(Error::internal("a checkpoint writes no index"))
    }
}
