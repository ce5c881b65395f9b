//! Inserts that another process encodes and stores, for this one to commit.
//!
//! The files bear ids that this process has reserved and the name of its transaction's lease. So to a vacuum they are
//! the transaction's own: safe while it lives, and orphans afterwards unless it has committed them.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

use super::writer::partition_writer;
use super::{RowRules, TableWriter};
use crate::catalog::{DATA_DIRECTORY, Lineage, data_file_key};
use crate::error::{Error, ErrorKind, Result};
use crate::monitor::Monitor;
use crate::partition::{Layout, Partition};
use crate::store::{Blob, BlobSink, LeaseId, Location, Storage};
use crate::table::engine::CompileExpression;
use crate::table::{Engine, ExpressionContext, Outpost};
use crate::types::{Column, ColumnDefault, IndexKey};

/// What one worker may hand back for the catalog to hold. It writes files beyond it.
const MAX_INLINE_BYTES: usize = 8 << 20;

/// All that it takes to write rows of one table.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Delegation {
    storage: String,
    lease: LeaseId,
    pub table: Arc<Lineage>,
    columns: Arc<[Column]>,
    /// Of the columns that the rows have. The others take their defaults.
    positions: Vec<usize>,
    context: ExpressionContext,
    pub layout: Layout,
    inline_bytes: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Written {
    partitions: Vec<Partition>,
    blobs: Vec<(Blob, Option<IndexKey>)>,
    /// Deleted with this, unless they have been handed on.
    #[serde(skip)]
    files: Files,
}

#[derive(Default)]
struct Files(Option<Storage>, Vec<String>);

impl Drop for Files {
    /// A file that cannot be deleted now is left for a vacuum.
    fn drop(&mut self) {
        _ = self.0.as_ref().map(|storage| storage.remove(&self.1));
    }
}

impl Written {
    /// Makes it this process's part to delete the files, should they go no further.
    pub fn take_charge(&mut self, storage: &Storage) {
        let key = |(blob, _): &(Blob, _)| {
            if let Location::File { key, .. } = &blob.location { Some(key.clone()) } else { None }
        };
        self.files = Files(Some(storage.clone()), self.blobs.iter().filter_map(key).collect());
    }

    /// A worker that has only a copy of the storage reads it without fault, but what it writes there would be lost.
    pub fn ensure_within_reach(&self) -> Result<()> {
        let Files(Some(storage), keys) = &self.files else { return Ok(()) };
        match keys.first() {
            Some(key) if storage.size(key)?.is_none() => Err(Error::invalid(format!(
                "a worker stored {}, but this process cannot find it; give the workers the same storage, not a copy",
                storage.shown(key)
            ))),
            _ => Ok(()),
        }
    }

    pub fn hand_on(&mut self) {
        self.files.0 = None;
    }
}

impl TableWriter {
    /// `None` if the rows need values that only the catalog can give.
    pub fn delegation(&self, positions: &[usize]) -> Result<Option<Delegation>> {
        let source = &self.snapshot.source;
        let is_counted = |(position, column): (usize, &Column)| {
            matches!(column.default, Some(ColumnDefault::Identity { .. } | ColumnDefault::Sequence(_)))
                && !positions.contains(&position)
        };
        if source.columns.iter().enumerate().any(is_counted) {
            return Ok(None);
        }
        Ok(Some(Delegation {
            storage: source.engine.catalog.storage.address(),
            lease: self.staging.lease()?,
            table: source.table.clone(),
            columns: source.columns.clone(),
            positions: positions.to_vec(),
            context: self.rules.context.clone(),
            layout: source.engine.thresholds.layout,
            inline_bytes: source.engine.thresholds.inline_bytes,
        }))
    }

    pub fn engine(&self) -> &Arc<Engine> {
        &self.snapshot.source.engine
    }

    pub fn adopt(&mut self, written: Written) -> Result<()> {
        written.blobs.into_iter().try_for_each(|(blob, index)| self.staging.adopt(blob, index))?;
        for partition in written.partitions {
            self.snapshot.source.monitor.record(|stats| {
                stats.partitions_written += 1;
                stats.bytes_written += partition.bytes;
            });
            self.inserted += u64::from(partition.rows);
            self.adopted.push(partition);
        }
        Ok(())
    }
}

impl Delegation {
    /// Those that the rows have.
    pub fn given_columns(&self) -> Vec<Column> {
        self.positions.iter().map(|position| self.columns[*position].clone()).collect()
    }

    /// How many ids so many rows are unlikely to outgrow.
    pub fn ids_for(&self, rows: u64) -> Result<u64> {
        let definition = self.table.table_definition()?;
        let partition_rows = definition.max_partition_rows.unwrap_or(u32::MAX).min(self.layout.row_group_rows);
        Ok((16 + 2 * rows / u64::from(partition_rows.max(1))) * (1 + definition.search.targets.len() as u64))
    }

    /// Stores the rows, which are in the types of their columns. `None` if the ids are too few for them.
    pub fn write(
        &self,
        outpost: &Outpost,
        compile: CompileExpression,
        ids: Range<u64>,
        batches: impl Iterator<Item = Result<RecordBatch>>,
    ) -> Result<Option<Written>> {
        let storage = outpost.storage(&self.storage)?;
        let written = Written { files: Files(Some(storage.clone()), Vec::new()), ..Written::default() };
        let state = Mutex::new(SinkState { ids, lacks_ids: false, inline_bytes: 0, written });
        let sink = Arc::new(Sink { storage, lease: self.lease, inline_limit: self.inline_bytes, state });
        let write = || {
            let rules = RowRules::detached(&self.table, &self.columns, self.context.clone(), compile)?;
            let (table, columns, memory_bytes) = (&self.table, &self.columns, outpost.working_memory / 2);
            let mut writer = partition_writer(
                table,
                columns,
                self.layout,
                sink.clone(),
                &outpost.workers,
                memory_bytes,
                Monitor::default(),
            )?;
            for batch in batches {
                let (_, arrays, rows) = batch?.into_parts();
                if rows > 0 {
                    writer.write(&rules.admit(rules.spread(&self.positions, arrays), rows)?)?;
                }
            }
            writer.finish()
        };
        let outcome = write();
        let state = &mut *sink.state.lock();
        let written = std::mem::take(&mut state.written);
        if state.lacks_ids {
            return Ok(None);
        }
        let partitions = outcome?;
        if !written.files.1.is_empty() {
            sink.storage.sync_directory(DATA_DIRECTORY)?;
        }
        Ok(Some(Written { partitions, ..written }))
    }
}

struct Sink {
    storage: Storage,
    lease: LeaseId,
    inline_limit: usize,
    state: Mutex<SinkState>,
}

struct SinkState {
    ids: Range<u64>,
    lacks_ids: bool,
    inline_bytes: usize,
    written: Written,
}

impl Sink {
    fn put(&self, id: u64, extension: &str, bytes: Bytes, index: Option<IndexKey>) -> Result<()> {
        let mut state = self.state.lock();
        let blob = if bytes.len() <= self.inline_limit && state.inline_bytes < MAX_INLINE_BYTES {
            state.inline_bytes += bytes.len();
            Blob::describe(id, &bytes, Location::Inline(Bytes::copy_from_slice(&bytes)))
        } else {
            let key = data_file_key(id, self.lease, extension);
            state.written.files.1.push(key.clone());
            MutexGuard::unlocked(&mut state, || self.storage.write_blob(id, &key, bytes))?
        };
        state.written.blobs.push((blob, index));
        Ok(())
    }
}

impl BlobSink for Sink {
    fn new_blob_id(&self) -> Result<u64> {
        let mut state = self.state.lock();
        state.lacks_ids |= state.ids.is_empty();
        state.ids.next().ok_or_else(|| Error::new(ErrorKind::LimitExceeded, "the reserved ids are used up"))
    }

    fn put_blob(&self, id: u64, extension: &str, bytes: Bytes) -> Result<()> {
        self.put(id, extension, bytes, None)
    }

    fn put_index(&self, key: IndexKey, bytes: Bytes) -> Result<()> {
        self.put(self.new_blob_id()?, "index", bytes, Some(key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Disk;

    #[test]
    fn files_that_went_to_a_copy_of_the_storage_are_refused() -> Result<()> {
        let directories = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let [ours, copy] = directories.each_ref().map(|it| Storage::Directory(Disk::new(it.path(), None).unwrap()));
        let blob = copy.write_blob(1, "1.parquet", Bytes::from_static(b"rows"))?;
        let mut written = Written { blobs: vec![(blob, None)], ..Written::default() };
        written.take_charge(&ours);
        assert!(written.ensure_within_reach().unwrap_err().to_string().contains("not a copy"));
        written.take_charge(&copy);
        written.ensure_within_reach()
    }
}
