//! The pools of one open database, and the thread that keeps them up with the clock and the catalog.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam::channel::{RecvTimeoutError, Sender, bounded};
use parking_lot::{Condvar, Mutex};

use super::meter::{Meter, day_of};
use super::pool::{Pool, SECOND};
use crate::catalog::{Catalog, Durability, Reader, Usage, UsageKey, Warehouse};
use crate::error::Result;
use crate::store::no_thread;

const KEEPER_INTERVAL: Duration = Duration::from_secs(1);
/// The most metered time that a crash loses.
const FLUSH_INTERVAL: u64 = 10 * SECOND as u64;

/// Costs nothing until a warehouse is started.
pub(crate) struct Warehouses {
    pub(super) shared: Arc<Shared>,
    /// The database's, of which local workers take shares.
    memory_limit: Arc<AtomicU64>,
    keeper: Mutex<Option<Keeper>>,
}

struct Keeper {
    /// Dropping it ends the thread.
    stop: Sender<()>,
    thread: JoinHandle<()>,
    process: u32,
}

/// It outlives the database while a result is being read.
pub(super) struct Shared {
    catalog: Arc<Catalog>,
    pools: Mutex<HashMap<i64, Pool>>,
    changed: Condvar,
    /// Held while it is written, so that whoever flushes next finds all of it in the catalog.
    unwritten: Mutex<Meter>,
}

/// A warehouse, as this open database has it.
pub(crate) struct Status {
    pub warehouse: Warehouse,
    pub is_suspended: bool,
    pub clusters: usize,
    pub running: usize,
    pub queued: usize,
    pub process_ids: Vec<u32>,
}

impl Warehouses {
    pub fn new(catalog: Arc<Catalog>, memory_limit: Arc<AtomicU64>) -> Self {
        let (pools, changed, unwritten) = Default::default();
        Self { shared: Arc::new(Shared { catalog, pools, changed, unwritten }), memory_limit, keeper: Mutex::default() }
    }

    pub(super) fn catalog(&self) -> &Catalog {
        &self.shared.catalog
    }

    pub(super) fn memory_limit(&self) -> u64 {
        self.memory_limit.load(Ordering::Relaxed)
    }

    /// For one that was just created or resumed. Its processes wait for a statement.
    pub fn start(&self, warehouse: &Warehouse) -> Result<()> {
        self.with_pool(warehouse, Pool::start)
    }

    /// Acts on changes to the catalog now, which the keeper would do within a second.
    pub fn catch_up(&self) -> Result<()> {
        self.shared.catch_up().map(drop)
    }

    /// In order of name.
    pub fn statuses(&self) -> Result<Vec<Status>> {
        let status = |warehouse: Warehouse| {
            let look = |pool: &Pool| {
                (pool.is_suspended(), pool.running(), pool.queued(), pool.crews().cloned().collect::<Vec<_>>())
            };
            let here = self.shared.update(|pools| pools.get(&warehouse.id).map(look));
            let (is_suspended, running, queued, crews) = here.unwrap_or((warehouse.is_suspended, 0, 0, Vec::new()));
            let process_ids = crews.iter().flat_map(|crew| crew.process_ids()).collect();
            Status { warehouse, is_suspended, clusters: crews.len(), running, queued, process_ids }
        };
        Ok(self.shared.catch_up()?.into_iter().map(status).collect())
    }

    /// All that was used here up to now, and what other processes have written.
    pub fn usage(&self) -> Result<Vec<(UsageKey, Usage)>> {
        self.catch_up()?;
        self.shared.flush()?;
        self.shared.catalog.read(Reader::warehouse_usage)
    }

    pub(super) fn with_pool<T>(&self, warehouse: &Warehouse, work: impl FnOnce(&mut Pool) -> T) -> Result<T> {
        self.ensure_keeper()?;
        let now = self.shared.catalog.clock.now_micros();
        Ok(self.shared.update(|pools| {
            let pool = pools.entry(warehouse.id).or_insert_with(|| Pool::new(warehouse.clone(), now));
            pool.follow(warehouse);
            work(pool)
        }))
    }

    fn ensure_keeper(&self) -> Result<()> {
        let mut keeper = self.keeper.lock();
        if keeper.is_some() {
            return Ok(());
        }
        let (shared, (stop, stopped)) = (self.shared.clone(), bounded(0));
        let keep = move || {
            let mut flushed_at = shared.catalog.clock.now_micros();
            while stopped.recv_timeout(KEEPER_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if let Err(error) = shared.tend(&mut flushed_at) {
                    tracing::warn!(%error, "warehouses could not reach the catalog, and will try again");
                }
            }
        };
        let thread = std::thread::Builder::new().name("firndb-warehouses".into()).spawn(keep);
        let thread = thread.map_err(no_thread)?;
        *keeper = Some(Keeper { stop, thread, process: std::process::id() });
        Ok(())
    }
}

impl Drop for Warehouses {
    fn drop(&mut self) {
        let Some(keeper) = self.keeper.get_mut().take() else { return };
        // A forked child has no keeper to wait for. That thread's share of the pools keeps them from being dropped.
        if keeper.process != std::process::id() {
            return std::mem::forget(keeper);
        }
        drop(keeper.stop);
        _ = keeper.thread.join();
    }
}

impl Shared {
    /// Brings all pools up to the present, and lets `work` change them.
    pub fn update<T>(&self, work: impl FnOnce(&mut HashMap<i64, Pool>) -> T) -> T {
        let mut pools = self.pools.lock();
        let now = self.catalog.clock.now_micros();
        pools.values_mut().for_each(|pool| pool.advance(now));
        let outcome = work(&mut pools);
        let dismissed: Vec<_> = pools.values_mut().flat_map(|pool| std::mem::take(&mut pool.dismissed)).collect();
        drop(pools);
        drop(dismissed);
        outcome
    }

    /// Wakes the queued statements, one of which may now run.
    pub fn announce_change(&self) {
        self.changed.notify_all();
    }

    /// Sleeps while `is_still` holds of a pool, for at most so long.
    pub fn await_change(&self, id: i64, longest: Duration, is_still: impl FnOnce(&Pool) -> bool) {
        let mut pools = self.pools.lock();
        if pools.get(&id).is_some_and(is_still) {
            self.changed.wait_for(&mut pools, longest);
        }
    }

    fn tend(&self, flushed_at: &mut i64) -> Result<()> {
        if self.update(|pools| pools.values().any(|pool| pool.crews().len() > 0)) {
            self.catch_up()?;
        }
        let now = self.catalog.clock.now_micros();
        if now.abs_diff(*flushed_at) >= FLUSH_INTERVAL {
            self.flush()?;
            *flushed_at = now;
        }
        Ok(())
    }

    /// Returns the catalog's warehouses.
    fn catch_up(&self) -> Result<Vec<Warehouse>> {
        // A pool that appears during the read may be of a warehouse too new to be in it.
        let known: Vec<i64> = self.pools.lock().keys().copied().collect();
        let (all, mut unwritten) = (self.catalog.read(Reader::warehouses)?, Meter::default());
        self.update(|pools| {
            pools.retain(|id, pool| match all.iter().find(|latest| latest.id == *id) {
                None if known.contains(id) => {
                    pool.stop();
                    unwritten.absorb(std::mem::take(&mut pool.meter));
                    pool.crews().len() > 0 || !pool.dismissed.is_empty()
                }
                latest => {
                    latest.into_iter().for_each(|latest| pool.follow(latest));
                    true
                }
            });
        });
        self.announce_change();
        if !unwritten.entries.is_empty() {
            self.unwritten.lock().absorb(unwritten);
        }
        Ok(all)
    }

    fn flush(&self) -> Result<()> {
        let mut unwritten = self.unwritten.lock();
        self.update(|pools| pools.values_mut().for_each(|pool| unwritten.absorb(std::mem::take(&mut pool.meter))));
        if unwritten.entries.is_empty() {
            return Ok(());
        }
        self.catalog.write(Durability::Deferred, |writer| {
            unwritten.entries.iter().try_for_each(|(key, usage)| writer.add_warehouse_usage(key, usage))?;
            writer.expire_warehouse_usage(day_of(self.catalog.clock.now_micros()))
        })?;
        unwritten.entries.clear();
        Ok(())
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let is_used = !self.pools.get_mut().is_empty() || !self.unwritten.get_mut().entries.is_empty();
        if is_used && let Err(error) = self.flush() {
            tracing::warn!(%error, "the last use of warehouses was left out of their metering");
        }
    }
}
