//! The catalog: names, logs, locations of bytes, locks and pins, and the one atomic commit.
//!
//! All SQL text lives in this folder. The rest of the engine sees [`Reader`], [`Writer`] and [`Commit`], whichever
//! database lies behind `backend.rs`.

mod activity;
mod audit;
mod backend;
mod blobs;
mod commit;
mod connections;
mod counters;
mod format;
mod group;
mod leases;
mod link;
mod locks;
mod logs;
mod objects;
mod pins;
mod pool;
#[cfg(feature = "postgres")]
mod postgres;
mod reader;
mod record;
mod row;
mod shared;
mod sqlite;
mod storage;
mod transfer;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use parking_lot::Mutex;

pub(crate) use activity::exports::ExportRecord;
pub(crate) use activity::loaded_files::{LoadedFile, PipeFile};
pub(crate) use activity::loads::{Load, LoadJob, LoadStatus, RejectedRow};
pub(crate) use activity::refreshes::{Ending, Refresh, RefreshAction, RefreshState, RefreshTrigger};
pub(crate) use activity::task_runs::{Attempt, Origin, RootState, RunState, TaskRun};
pub(crate) use activity::warehouse_usage::{Usage, UsageKey};
pub(crate) use activity::warehouses::{Scaling, Warehouse, WarehouseDefinition, WarehouseSize};
#[cfg(feature = "workers")]
pub(crate) use blobs::data_file_key;
pub(crate) use blobs::{DATA_DIRECTORY, Originals, Staging, writer_of};
pub(crate) use commit::Commit;
use connections::Connections;
pub(crate) use format::Homes;
pub(crate) use locks::{HeldLock, Patience};
pub(crate) use logs::Horizon;
pub(crate) use objects::clustering::{Clustering, KeyTerm};
pub(crate) use objects::directory::{Directory, Scope};
pub(crate) use objects::dynamic::{Dynamic, Flavor, Lag, Offset, RefreshMode, Refreshed, Suspension};
pub(crate) use objects::lineage::Lineage;
pub use objects::object::ObjectKind;
pub(crate) use objects::object::{
    Check, Definition, Dropped, KeyConstraint, Lifetime, Meanings, Object, Publication, Reference, SequenceDefinition,
    StreamDefinition, TableDefinition, ViewDefinition,
};
pub(crate) use objects::routine::{Parameter, Returns, Routine, signatures, type_family};
pub(crate) use objects::search::{SearchDefinition, SearchTarget};
pub(crate) use objects::stage::{
    FormatOptions, OptionValue, PipeDefinition, PipeState, STAGES_DIRECTORY, StageDefinition, stage_directory,
};
pub(crate) use objects::task::{Activity, Condition, Overlap, Task, TaskDefinition};
pub(crate) use objects::task_graph::{TaskGraph, TaskSet};
pub(crate) use pins::Pin;
pub(crate) use reader::{Durability, Reader, Writer};
pub(crate) use sqlite::CATALOG_FILE;

use crate::error::Result;
use crate::store::{Blob, Clock, Disk, Storage};
use crate::version::{Stamp, StatementId, Version};

pub(crate) struct Catalog {
    /// This machine's directory.
    pub disk: Disk,
    pub storage: Storage,
    pub clock: Arc<dyn Clock>,
    /// Random, and fixed when the database is created.
    pub identity: i64,
    connections: Connections,
    /// Replaced when their holder is lost.
    pins: Mutex<Arc<pins::Pins>>,
    last_head: AtomicU64,
    states: logs::States,
    uncommitted_blobs: blobs::Uncommitted,
    reserved_ids: Mutex<(Range<u64>, u64)>,
}

impl Catalog {
    /// Opens the database in a directory, creating it if the directory is missing or empty.
    pub fn open(disk: Disk, homes: Homes<'_>, clock: Arc<dyn Clock>) -> Result<Self> {
        let (connections, identity) = format::open_or_create(&disk, homes, clock.now_micros())?;
        let storage = connections.read(|reader| reader.storage(homes.storage, &disk))?;
        disk.create_directory(DATA_DIRECTORY)?;
        Ok(Self {
            pins: pins::Pins::new(connections.backend.new_holder()?).into(),
            last_head: AtomicU64::new(0),
            disk,
            storage,
            clock,
            identity,
            connections,
            states: logs::States::default(),
            uncommitted_blobs: blobs::Uncommitted::default(),
            reserved_ids: Mutex::new((0..0, 16)),
        })
    }

    /// Runs `read` on one consistent view of the catalog, without waiting for writers.
    pub fn read<T>(&self, read: impl FnOnce(&Reader) -> Result<T>) -> Result<T> {
        self.connections.read(read)
    }

    /// Runs `write` atomically, outside the history of versions. It must do no other I/O.
    pub fn write<T>(&self, durability: Durability, write: impl FnOnce(&Writer<'_>) -> Result<T>) -> Result<T> {
        self.connections.write(durability, write)
    }

    /// Writes a synced copy of the catalog over an empty file. Returns its version, and the blobs that it has in files.
    pub fn copy_to(&self, target: &Disk, key: &str) -> Result<(Version, Vec<Blob>)> {
        self.read(|reader| {
            let copied = (reader.head()?.version, reader.blobs_in_files()?);
            reader.connection.copy_to(reader, target, key).map(|()| copied)
        })
    }

    pub fn shrink(&self) -> Result<()> {
        self.connections.backend.shrink(&self.connections)
    }

    /// An id for a partition, manifest or object, never given before.
    pub fn new_id(&self) -> Result<u64> {
        const MAX_BLOCK: u64 = 1024;
        let (reserved, block) = &mut *self.reserved_ids.lock();
        if reserved.is_empty() {
            // No sync: a commit that uses these ids comes later in the log, and its sync covers this too.
            *reserved = self.write(Durability::Deferred, |writer| writer.reserve_ids(*block))?;
            *block = MAX_BLOCK.min(*block * 2);
        }
        reserved.start += 1;
        Ok(reserved.start - 1)
    }

    pub fn new_statement_id(&self, head: Stamp) -> StatementId {
        StatementId::new(head.version, self.identity)
    }

    /// The present, which is never before the latest commit.
    pub fn now(&self, head: Stamp) -> i64 {
        self.clock.now_micros().max(head.micros)
    }
}
