//! A session's claim on a warehouse, and each statement's turn there.
//!
//! A statement asks for its turn when it first has a table to read, which is after it has taken its locks. A turn is
//! never kept from one statement to the next, so nothing that holds one waits for a lock or for another turn.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Service;
use super::crew::Crew;
use super::pool::{Pool, SECOND, Standing, Ticket};
use super::registry::{Shared, Warehouses};
use crate::Monitor;
use crate::catalog::{Durability, Warehouse};
use crate::compute::Cluster;
use crate::error::{Error, ErrorKind, Result};
use crate::types::{Identifier, display_name};

const CANCEL_CHECK_INTERVAL: Duration = Duration::from_millis(20);

pub(crate) struct Claim {
    warehouses: Arc<Warehouses>,
    name: String,
    service: Service,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    turn: Option<Arc<Turn>>,
    /// That of a query which has been planned, until its result takes it over.
    for_result: Option<Arc<Turn>>,
    in_result: Weak<Turn>,
    visit: Visit,
}

/// What the query history says of a statement's warehouse.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Visit {
    pub warehouse: String,
    pub size: Option<String>,
    /// `None` if it needed none.
    pub cluster: Option<u32>,
    pub queued_micros: i64,
    pub provisioning_micros: i64,
}

/// The right to run on a cluster.
pub(crate) struct Turn {
    place: Mutex<Option<Place>>,
    cluster: Arc<Cluster>,
    /// Keeps the processes alive, even after the place is given up.
    _crew: Arc<Crew>,
}

/// A place in a pool's queue or on one of its clusters.
struct Place {
    shared: Arc<Shared>,
    warehouse: i64,
    ticket: Ticket,
    monitor: Monitor,
    bytes_before: u64,
}

impl Drop for Place {
    fn drop(&mut self) {
        let bytes = self.monitor.stats().bytes_scanned.saturating_sub(self.bytes_before);
        self.shared.update(|pools| pools.get_mut(&self.warehouse).map(|pool| pool.leave(self.ticket, bytes)));
        self.shared.announce_change();
    }
}

fn lacks_workers(name: &str) -> Error {
    Error::unsupported(format!(
        "warehouse {} cannot run statements in this build; build firndb with the `workers` feature",
        display_name(name)
    ))
}

fn suspended(warehouse: &Warehouse) -> Error {
    let remedy = format!("run ALTER WAREHOUSE {} RESUME", display_name(&warehouse.name));
    Error::invalid(format!("{warehouse} is suspended, and its AUTO_RESUME is off; {remedy}"))
}

impl Claim {
    pub fn new(warehouses: &Arc<Warehouses>, warehouse: &Warehouse, service: Service) -> Self {
        Self { warehouses: warehouses.clone(), name: warehouse.name.clone(), service, state: Mutex::default() }
    }

    /// For a task or dynamic table. `None` is this process, which is also what an unknown name means.
    pub fn if_known(warehouses: &Arc<Warehouses>, name: Option<&str>, service: Service) -> Result<Option<Self>> {
        let Some(name) = name else { return Ok(None) };
        let found = warehouses.catalog().read(|reader| reader.warehouse_if_any(&Identifier::lenient(name)))?;
        Ok(found.map(|warehouse| Self::new(warehouses, &warehouse, service)))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns at once if the statement has its turn already.
    pub fn await_turn(&self, monitor: &Monitor) -> Result<()> {
        let state = &mut *self.state.lock();
        if state.turn.is_none() {
            state.turn = Some(Arc::new(self.take_turn(monitor, &mut state.visit)?));
        }
        Ok(())
    }

    /// Where the statement runs, once it has its turn.
    pub fn cluster(&self) -> Option<Arc<Cluster>> {
        self.state.lock().turn.as_ref().map(|turn| turn.cluster.clone())
    }

    /// The statement has no more plans to run, for now.
    pub fn release(&self) {
        self.state.lock().turn = None;
    }

    /// The statement is a query, which runs for as long as its result is read.
    pub fn keep_for_result(&self) {
        let state = &mut *self.state.lock();
        state.for_result = state.turn.take();
        state.in_result = state.for_result.as_ref().map(Arc::downgrade).unwrap_or_default();
    }

    /// The session moves on. A result that is still open keeps its workers but not its place, or the session could
    /// queue behind itself.
    pub fn move_on(&self) {
        let open = std::mem::take(&mut self.state.lock().in_result).upgrade();
        open.into_iter().for_each(|turn| *turn.place.lock() = None);
    }

    /// Ends a statement, and gives the turn that its result must hold.
    pub fn finish_statement(&self) -> (Visit, Option<Arc<Turn>>) {
        let state = &mut *self.state.lock();
        (Visit { warehouse: self.name.clone(), ..std::mem::take(&mut state.visit) }, state.for_result.take())
    }

    fn take_turn(&self, monitor: &Monitor, visit: &mut Visit) -> Result<Turn> {
        if !cfg!(feature = "workers") {
            return Err(lacks_workers(&self.name));
        }
        let (place, number, crew) = loop {
            monitor.check_cancelled()?;
            let (asked_at, place) = (self.warehouses.catalog().clock.now_micros(), self.enqueue(monitor)?);
            if let Some((number, crew)) = self.await_cluster(&place, asked_at, visit)? {
                break (place, number, crew);
            }
        };
        (visit.cluster, visit.size) = (Some(number), crew.size().map(|size| size.name().to_owned()));
        let cluster = crew.ready(&self.name, &self.warehouses, monitor, &mut visit.provisioning_micros);
        let cluster = cluster.map_err(|error| error.within(format_args!("warehouse {}", display_name(&self.name))))?;
        Ok(Turn { place: Mutex::new(Some(place)), cluster, _crew: crew })
    }

    fn enqueue(&self, monitor: &Monitor) -> Result<Place> {
        static TICKETS: AtomicU64 = AtomicU64::new(0);
        let (warehouse, ticket) = (self.resumed()?, TICKETS.fetch_add(1, Ordering::Relaxed));
        let join = |pool: &mut Pool| (!pool.awaits_resume()).then(|| pool.enqueue(ticket, self.service));
        self.warehouses.with_pool(&warehouse, join)?.ok_or_else(|| suspended(&warehouse))?;
        Ok(Place {
            shared: self.warehouses.shared.clone(),
            warehouse: warehouse.id,
            ticket,
            monitor: monitor.clone(),
            bytes_before: monitor.stats().bytes_scanned,
        })
    }

    /// The warehouse's record, in which any order to suspend has been lifted.
    fn resumed(&self) -> Result<Warehouse> {
        let (catalog, name) = (self.warehouses.catalog(), Identifier::exact(&self.name));
        let warehouse = catalog.read(|reader| reader.warehouse_if_any(&name))?.ok_or_else(|| {
            let cause = format!("warehouse {} has been dropped or renamed", display_name(&self.name));
            Error::new(ErrorKind::NotFound, format!("{cause}; use another, or USE WAREHOUSE NONE"))
        })?;
        if !warehouse.is_suspended {
            return Ok(warehouse);
        }
        catalog.write(Durability::Synced, |writer| {
            let mut latest = writer.warehouse(&name)?;
            if latest.is_suspended && !latest.definition.auto_resume() {
                return Err(suspended(&latest));
            }
            latest.resume();
            writer.put_warehouse(latest)
        })
    }

    /// `None` if it must ask again, since the warehouse was suspended or replaced.
    fn await_cluster(&self, place: &Place, asked_at: i64, visit: &mut Visit) -> Result<Option<(u32, Arc<Crew>)>> {
        let look = |pool: &Pool| (pool.standing(place.ticket), pool.warehouse.definition.queue_timeout_seconds());
        let (queued_before, mut has_queued) = (visit.queued_micros, false);
        loop {
            let found = place.shared.update(|pools| pools.get(&place.warehouse).map(look));
            let now = self.warehouses.catalog().clock.now_micros();
            has_queued |= matches!(found, Some((Standing::Queued, _)));
            if has_queued {
                visit.queued_micros = queued_before + (now - asked_at).max(0);
            }
            let timeout = match found {
                Some((Standing::Running { cluster, crew }, _)) => return Ok(Some((cluster, crew))),
                Some((Standing::Queued, timeout)) => timeout,
                Some((Standing::TurnedAway, _)) | None => return Ok(None),
            };
            place.monitor.check_cancelled()?;
            if let Some(seconds) = timeout.filter(|seconds| visit.queued_micros >= i64::from(*seconds) * SECOND) {
                let message = format!(
                    "warehouse {} was busy for the {seconds} s of its STATEMENT_QUEUED_TIMEOUT_IN_SECONDS; try again, or \
                     raise its MAX_CONCURRENCY_LEVEL or MAX_CLUSTER_COUNT",
                    display_name(&self.name)
                );
                return Err(Error::new(ErrorKind::Locked, message));
            }
            let is_queued = |pool: &Pool| matches!(pool.standing(place.ticket), Standing::Queued);
            place.shared.await_change(place.warehouse, CANCEL_CHECK_INTERVAL, is_queued);
        }
    }
}
