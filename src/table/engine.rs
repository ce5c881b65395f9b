//! What all connections to one open database share, and the options that shape it.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use arrow::array::{ArrayRef, RecordBatch};
use serde::{Deserialize, Serialize};

use super::read::OpenIndexes;
use super::write::Backlogs;
use crate::catalog::{Catalog, Homes};
use crate::error::Result;
use crate::partition::{Layout, PartitionCache};
use crate::store::{Clock, Disk, FaultInjector, SystemClock, Workers};
use crate::types::{Column, ColumnPath, ColumnType};
use crate::version::Manifests;

/// How to open a database. The defaults suit most uses.
///
/// ```
/// use firndb::{Database, Options};
/// # let directory = tempfile::tempdir()?;
///
/// let db = Database::open_with(directory.path(), &Options::default().memory_limit(2 << 30).threads(4))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Options {
    memory_limit: Option<u64>,
    threads: Option<usize>,
    pub(super) lock_timeout: Duration,
    clock: Arc<dyn Clock>,
    faults: Option<Arc<dyn FaultInjector>>,
    thresholds: Thresholds,
    catalog: Option<String>,
    storage: Option<String>,
    disk_cache: Option<u64>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            memory_limit: None,
            threads: None,
            lock_timeout: Duration::from_secs(12 * 60 * 60),
            clock: Arc::new(SystemClock),
            faults: None,
            thresholds: Thresholds::STANDARD,
            catalog: None,
            storage: None,
            disk_cache: None,
        }
    }
}

impl Options {
    /// Bounds caches, sorts and merges together. The default is half of the machine's memory.
    #[must_use]
    pub fn memory_limit(self, bytes: u64) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// How many threads encode and decode. The default is one for each core.
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// How long a writer waits for a lock before it fails. The default is twelve hours.
    #[must_use]
    pub fn lock_timeout(self, lock_timeout: Duration) -> Self {
        Self { lock_timeout, ..self }
    }

    /// Shares the database through PostgreSQL, as in `postgresql://user@host/name`. Its directory then holds only what
    /// is this machine's own, and remembers the URL but no password. A new database needs a [`storage`](Self::storage) too.
    #[must_use]
    pub fn catalog(self, url: impl Into<String>) -> Self {
        Self { catalog: Some(url.into()), ..self }
    }

    /// Where a new database keeps its data files: a URL such as `s3://bucket/prefix`, or a directory. The database
    /// remembers it. The default is its own directory.
    #[must_use]
    pub fn storage(self, address: impl Into<String>) -> Self {
        Self { storage: Some(address.into()), ..self }
    }

    /// Bounds the copies of data files that a database in a bucket keeps in its own directory. The default is 8 GiB.
    #[must_use]
    pub fn disk_cache(self, bytes: u64) -> Self {
        Self { disk_cache: Some(bytes), ..self }
    }

    /// Replaces the system's clock.
    #[must_use]
    pub fn clock(self, clock: Arc<dyn Clock>) -> Self {
        Self { clock, ..self }
    }

    /// For firndb's own tests: shows every file operation to `faults` first.
    #[doc(hidden)]
    #[must_use]
    pub fn fault_injector(self, faults: Arc<dyn FaultInjector>) -> Self {
        Self { faults: Some(faults), ..self }
    }

    /// For firndb's own tests: makes pages, row groups, manifests and the intervals between checkpoints so small that
    /// a few rows reach every path of the engine. Answers stay the same, and everything is slower.
    #[doc(hidden)]
    #[must_use]
    pub fn tiny_thresholds(self) -> Self {
        Self { thresholds: Thresholds::TINY, ..self }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Thresholds {
    pub layout: Layout,
    /// A partition or manifest of up to this many bytes is stored in the catalog.
    pub inline_bytes: usize,
    pub entries_per_checkpoint: u32,
    /// Fewer partitions than this are not worth a manifest.
    pub min_partitions_to_list: usize,
    pub partitions_per_manifest: usize,
    /// Partitions of fewer rows than one of these are folded with others of their size.
    pub small_rows: [u32; 2],
    pub min_partitions_to_fold: usize,
    /// A refresh keeps a change of up to this many bytes in memory, if the limit allows.
    #[cfg(feature = "sql")]
    pub held_change_bytes: usize,
}

impl Thresholds {
    const STANDARD: Self = Self {
        layout: Layout::STANDARD,
        inline_bytes: 32 << 10,
        entries_per_checkpoint: 64,
        min_partitions_to_list: 64,
        partitions_per_manifest: 1024,
        small_rows: [2 << 10, 64 << 10],
        min_partitions_to_fold: 32,
        #[cfg(feature = "sql")]
        held_change_bytes: 256 << 20,
    };
    const TINY: Self = Self {
        layout: Layout { block_rows: 4, row_group_rows: 10, ..Layout::STANDARD },
        inline_bytes: 1 << 10,
        entries_per_checkpoint: 4,
        min_partitions_to_list: 2,
        partitions_per_manifest: 4,
        small_rows: [3, 6],
        min_partitions_to_fold: 2,
        #[cfg(feature = "sql")]
        held_change_bytes: 500,
    };
}

/// What a CHECK or DEFAULT expression may depend on besides the row.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ExpressionContext {
    pub now_micros: i64,
    pub time_zone: String,
}

/// SQL, ready to be evaluated on batches of the columns that it was compiled for.
pub(crate) struct RowExpression {
    pub used_columns: Vec<usize>,
    pub used_paths: Vec<ColumnPath>,
    pub result: ColumnType,
    /// What it was compiled to, unless that can give two values for one row.
    pub stable_form: Option<String>,
    pub evaluate: Box<Evaluate>,
}

type Evaluate = dyn Fn(&RecordBatch) -> Result<ArrayRef> + Send + Sync;

/// The SQL layer's part in constraints and defaults. It is handed in, so that the core builds without it.
/// Given no type for the result, the expression keeps its own.
pub(crate) type CompileExpression =
    fn(&str, &[Column], Option<ColumnType>, &ExpressionContext) -> Result<RowExpression>;

pub(crate) struct Engine {
    pub catalog: Arc<Catalog>,
    pub partitions: PartitionCache,
    pub manifests: Manifests,
    pub indexes: OpenIndexes,
    pub backlogs: Backlogs,
    pub workers: Workers,
    #[cfg(feature = "sql")]
    pub warehouses: Arc<crate::warehouse::Warehouses>,
    pub thresholds: Thresholds,
    pub compile_expression: CompileExpression,
    memory_limit: Arc<AtomicU64>,
}

/// The share of the memory limit that decoded data may take. The rest is for work in progress.
pub(super) fn cache_budget(memory_limit: u64) -> u64 {
    memory_limit / 3
}

impl Engine {
    pub fn open(path: &Path, options: &Options, compile_expression: CompileExpression) -> Result<Self> {
        let disk = Disk::new(path, options.faults.clone())?;
        let homes = Homes { catalog: options.catalog.as_deref(), storage: options.storage.as_deref() };
        let catalog = Arc::new(Catalog::open(disk, homes, options.clock.clone())?);
        options.disk_cache.inspect(|bytes| catalog.storage.limit_cache(*bytes));
        let memory_limit = options.memory_limit.unwrap_or_else(default_memory_limit);
        let shared_limit = Arc::new(AtomicU64::new(memory_limit));
        let threads = options.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        Ok(Self {
            partitions: PartitionCache::new(
                catalog.clone(),
                options.thresholds.layout.block_rows,
                cache_budget(memory_limit),
            ),
            manifests: Manifests::new(catalog.clone(), memory_limit / 8),
            indexes: OpenIndexes::new(memory_limit / 16),
            #[cfg(feature = "sql")]
            warehouses: Arc::new(crate::warehouse::Warehouses::new(catalog.clone(), shared_limit.clone())),
            catalog,
            backlogs: Backlogs::default(),
            workers: Workers::new(threads),
            thresholds: options.thresholds,
            compile_expression,
            memory_limit: shared_limit,
        })
    }

    pub fn memory_limit(&self) -> u64 {
        self.memory_limit.load(Ordering::Relaxed)
    }

    pub fn set_memory_limit(&self, bytes: u64) {
        self.memory_limit.store(bytes, Ordering::Relaxed);
        self.partitions.set_budget(cache_budget(bytes));
    }

    /// What sorts, joins and merges may use.
    pub fn working_memory(&self) -> u64 {
        self.memory_limit() / 2
    }
}

pub(super) fn default_memory_limit() -> u64 {
    machine_memory() / 2
}

fn machine_memory() -> u64 {
    const IF_UNKNOWN: u64 = 2 << 30;
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let total = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    if total == 0 { IF_UNKNOWN } else { total }
}
