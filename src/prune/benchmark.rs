//! Prunes among a million partitions. Only their manifests are made, as writing the partitions would take too long.
//!
//! That needs the crate's internals, so the work is here and `benches/million.rs` prints its figures.

use std::collections::HashMap;
use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;

use super::{col, select_partitions};
use crate::error::{Error, Result};
use crate::partition::{ColumnStats, Partition};
use crate::store::{Blob, BlobSink, BlobSource, Disk, Location, SealedBytes, Storage};
use crate::types::{Column, ColumnId, ColumnType, IndexKey, Key, PartitionId};
use crate::version::{Change, Edit, Manifests, Stamp, State, StatementId, Summary};

const PARTITIONS: u64 = 1_000_000;
const ROWS_EACH: u64 = 1000;

#[derive(Default)]
struct InMemory(Mutex<HashMap<u64, Blob>>);

impl BlobSink for InMemory {
    fn new_blob_id(&self) -> Result<u64> {
        Ok(self.0.lock().len() as u64)
    }

    fn put_blob(&self, id: u64, _: &str, bytes: Bytes) -> Result<()> {
        self.0.lock().insert(id, Blob::describe(id, &bytes, Location::Inline(bytes.clone())));
        Ok(())
    }

    fn put_index(&self, _: IndexKey, _: Bytes) -> Result<()> {
        Err(Error::internal("manifests have no search index"))
    }
}

impl BlobSource for InMemory {
    fn open_blob(&self, id: u64) -> Result<SealedBytes> {
        SealedBytes::open(&Storage::Directory(Disk::new(&std::env::temp_dir(), None)?), self.0.lock()[&id].clone())
    }
}

/// One column rises with the partitions. The other has as narrow ranges, but in no order that manifests could use.
fn partition(id: u64, columns: &[Column; 2]) -> Partition {
    let stats = |(column, rank): (&Column, u64)| {
        let range = (Key::Int((rank * ROWS_EACH).into()), Key::Int(((rank + 1) * ROWS_EACH - 1).into()));
        ColumnStats { range: Some(range), values: ROWS_EACH, ..ColumnStats::empty(column.id) }
    };
    let columns = columns.iter().zip([id, id * 7919 % PARTITIONS]).map(stats).collect();
    Partition {
        id: PartitionId(id),
        rows: ROWS_EACH as u32,
        bytes: 1,
        columns,
        paths: Default::default(),
        placement: None,
    }
}

/// How long each way of finding 100 partitions takes, by label. Not part of the API.
#[doc(hidden)]
pub fn time_pruning_a_million_partitions() -> Result<Vec<(String, Duration)>> {
    let mut times = Vec::new();
    let columns = [(1, "ORDERED"), (2, "SCATTERED")].map(|(id, name)| Column::new(ColumnId(id), name, ColumnType::Int));
    let summary = Summary::new(StatementId([0; 16]), "CREATE");
    let (mut state, mut edit) = (State::empty(Change { stamp: Stamp::default(), summary }), Edit::default());
    (0..PARTITIONS).for_each(|id| edit.add(partition(id, &columns), None));
    state.apply(&edit);
    let blobs = Arc::new(InMemory::default());
    let manifests = Manifests::new(blobs.clone(), 1 << 30);
    let listed = state.fold(|_| true, &columns, 1024, &manifests, blobs.as_ref())?;
    for column in &columns {
        let filter = col(column.name()).between(500_000_000, 500_099_999).bind(&columns)?;
        manifests.close_files();
        let mut timed = |label: &str, count: &dyn Fn() -> Result<usize>| {
            let start = Instant::now();
            let kept = black_box(count()?);
            times.push((format!("{column}, {label}"), start.elapsed()));
            if kept == 100 { Ok(()) } else { Err(Error::internal(format_args!("{kept} partitions were kept"))) }
        };
        let pruned = || Ok(select_partitions(&listed, &filter, &manifests)?.len());
        timed("opening manifests", &pruned)?;
        timed("manifests open", &pruned)?;
        timed("one by one", &|| {
            let verdicts = state.recent.chunks(1).map(|one| filter.judge_each(one, |it, by| it.partition.stats(by)));
            Ok(verdicts.filter(|verdict| verdict.possible.value(0)).count())
        })?;
    }
    Ok(times)
}
