//! The catalog: names, logs, locations of bytes, locks and pins, and the one atomic commit.
//!
//! All SQL text lives in this folder. The rest of the engine sees [`Reader`], [`Writer`] and [`Commit`].

mod audit;
mod blobs;
mod clustering;
mod commit;
mod connections;
mod counters;
mod directory;
mod dynamic;
mod exports;
mod format;
mod group;
mod known_objects;
mod lineage;
mod loaded_files;
mod loads;
mod locks;
mod logs;
mod object;
mod objects;
mod page;
mod pins;
mod pool;
mod reader;
mod receipt;
mod record;
mod refreshes;
mod routine;
mod search;
mod sqlite;
mod stage;
mod storage;
mod task;
mod task_graph;
mod task_runs;
mod vfs;
mod warehouse_usage;
mod warehouses;

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

pub(crate) use blobs::{DATA_DIRECTORY, Staging, writer_of};
pub(crate) use clustering::{Clustering, KeyTerm};
pub(crate) use commit::Commit;
pub(crate) use connections::CATALOG_FILE;
use connections::Connections;
pub(crate) use directory::{Directory, Scope};
pub(crate) use dynamic::{Dynamic, Flavor, Lag, Offset, RefreshMode, Refreshed, Suspension};
pub(crate) use exports::ExportRecord;
pub(crate) use lineage::Lineage;
pub(crate) use loaded_files::{LoadedFile, PipeFile};
pub(crate) use loads::{Load, LoadJob, LoadStatus, RejectedRow};
pub(crate) use locks::{HeldLock, Patience};
pub(crate) use logs::Horizon;
pub use object::ObjectKind;
pub(crate) use object::{
    Check, Definition, Dropped, KeyConstraint, Lifetime, Object, Publication, Reference, SequenceDefinition,
    StreamDefinition, TableDefinition, ViewDefinition,
};
pub(crate) use pins::Pin;
pub(crate) use reader::{Durability, Reader, Writer};
pub(crate) use refreshes::{Ending, Refresh, RefreshAction, RefreshState, RefreshTrigger};
pub(crate) use routine::{Parameter, Returns, Routine, signatures, type_family};
pub(crate) use search::{SearchDefinition, SearchTarget};
pub(crate) use stage::{
    FormatOptions, OptionValue, PipeDefinition, PipeState, STAGES_DIRECTORY, StageDefinition, stage_directory,
};
pub(crate) use task::{Activity, Condition, Overlap, Task, TaskDefinition};
pub(crate) use task_graph::{TaskGraph, TaskSet};
pub(crate) use task_runs::{Attempt, Origin, RootState, RunState, TaskRun};
pub(crate) use warehouse_usage::{Usage, UsageKey};
pub(crate) use warehouses::{Scaling, Warehouse, WarehouseDefinition, WarehouseSize};

use crate::error::Result;
use crate::store::{Blob, Clock, Disk, Lease, LeaseId, Storage};
use crate::version::{Stamp, StatementId, Version};

pub(crate) struct Catalog {
    /// This machine's directory.
    pub disk: Disk,
    pub storage: Storage,
    pub clock: Arc<dyn Clock>,
    /// Random, and fixed when the database is created.
    pub identity: i64,
    connections: Connections,
    pins: Arc<pins::Pins>,
    states: logs::States,
    uncommitted_blobs: blobs::Uncommitted,
    reserved_ids: Mutex<(Range<u64>, u64)>,
}

impl Catalog {
    /// Opens the database in a directory, creating it if the directory is missing or empty.
    pub fn open(disk: Disk, storage: Option<&str>, clock: Arc<dyn Clock>) -> Result<Self> {
        let (connections, identity) = format::open_or_create(&disk, storage, clock.now_micros())?;
        let storage = connections.read(|reader| reader.storage(storage, &disk))?;
        disk.create_directory(DATA_DIRECTORY)?;
        disk.create_directory(Lease::DIRECTORY)?;
        Ok(Self {
            pins: Arc::new(pins::Pins::new(Lease::acquire(&disk)?)),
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
            reader.copy_to(target, key).map(|()| copied)
        })
    }

    pub fn new_lease(&self) -> Result<Lease> {
        Lease::acquire(&self.disk)
    }

    /// Once false, false for ever.
    pub fn is_alive(&self, lease: LeaseId) -> Result<bool> {
        lease.is_alive(&self.disk)
    }

    pub fn shrink(&self) -> Result<()> {
        self.connections.shrink()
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
