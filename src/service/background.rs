//! The background service: threads that take turns at their duties until it is stopped.
//!
//! Upkeep shares one thread. A duty that must be prompt has its own, so that no rewrite or vacuum holds it up.

use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam::channel::{Receiver, RecvTimeoutError, Sender, bounded, unbounded};

use super::VacuumReport;
use super::clustering::AutomaticClustering;
use crate::Monitor;
use crate::error::{Error, ErrorKind, Result};
use crate::table::Database;

/// One table that stays locked must not hold up the others for long.
const LOCK_TIMEOUT: Duration = Duration::from_secs(60);
const REST_WHILE_AWAITED: Duration = Duration::from_millis(5);

/// How the background service works. The defaults suit most uses.
#[derive(Clone, Debug)]
#[must_use]
pub struct ServiceOptions {
    poll_interval: Duration,
    vacuum_interval: Duration,
    budget_bytes: u64,
}

impl Default for ServiceOptions {
    fn default() -> Self {
        Self { poll_interval: Duration::from_secs(1), vacuum_interval: Duration::from_secs(600), budget_bytes: 1 << 30 }
    }
}

impl ServiceOptions {
    /// How long it rests, in real time, once it has found nothing to do, unless a task is scheduled sooner. It
    /// notices changes to streams and tasks this often. The default is a second.
    pub fn poll_interval(self, poll_interval: Duration) -> Self {
        Self { poll_interval, ..self }
    }

    /// How often it vacuums, by the database's clock. The default is every ten minutes, beginning at once.
    pub fn vacuum_interval(self, vacuum_interval: Duration) -> Self {
        Self { vacuum_interval, ..self }
    }

    /// About how many stored bytes of one table it rewrites before it commits and moves on. The default is 1 GiB.
    pub fn budget_bytes(self, budget_bytes: u64) -> Self {
        Self { budget_bytes, ..self }
    }
}

/// Something that the service does again and again.
pub(crate) trait Duty: Send {
    /// Does a bounded part of what is due, and returns whether more may be due at once.
    fn take_turn(&mut self, database: &Database, monitor: &Monitor) -> Result<bool>;

    /// How long after its last turn something falls due, if it knows.
    fn next_turn_in(&self) -> Option<Duration> {
        None
    }

    /// Whether work that it began on other threads was still going on at its last turn.
    fn has_work_under_way(&self) -> bool {
        false
    }
}

/// Runs a database's tasks, pipes and refreshes, and reclusters, compacts and vacuums it, on threads of its own, until
/// it is stopped or dropped. The first three need the `sql` feature.
///
/// It reports what it does, and what fails, through `tracing`. Several may run on one database, in any processes.
#[derive(Debug)]
#[must_use = "the service stops when this is dropped"]
pub struct Service {
    monitor: Monitor,
    /// Upkeep comes last, so that catching up leaves it nothing that the others wrote.
    workers: Vec<(Sender<Sender<()>>, JoinHandle<()>)>,
}

impl Database {
    /// Starts the background service. Nothing runs in the background otherwise.
    pub fn start_service(&self, options: &ServiceOptions) -> Result<Service> {
        let mut service = Service { monitor: Monitor::default(), workers: Vec::new() };
        for duty in crate::pipeline_duties() {
            service.start_worker(self.connect(), vec![duty], options)?;
        }
        let (database, clustering) = (self.connect(), AutomaticClustering::new(options.budget_bytes));
        let vacuuming = Vacuuming { interval: options.vacuum_interval, last_micros: None };
        database.set_lock_timeout(LOCK_TIMEOUT);
        service.start_worker(database, vec![Box::new(clustering), Box::new(vacuuming)], options)?;
        Ok(service)
    }
}

impl Service {
    fn start_worker(&mut self, database: Database, duties: Vec<Box<dyn Duty>>, options: &ServiceOptions) -> Result<()> {
        let (requests, inbox) = unbounded();
        let worker = Worker { database, monitor: self.monitor.clone(), duties, poll_interval: options.poll_interval };
        let thread = std::thread::Builder::new().name("firndb-service".into()).spawn(move || worker.run(&inbox));
        let thread = thread.map_err(|cause| Error::new(ErrorKind::Io, format!("cannot start the service: {cause}")))?;
        self.workers.push((requests, thread));
        Ok(())
    }

    /// Wakes the service, and returns once the tasks that are due have run and nothing more is worth doing.
    pub fn catch_up(&self) -> Result<()> {
        self.workers.iter().try_for_each(|(requests, _)| {
            let (reply, is_idle) = bounded(1);
            requests
                .send(reply)
                .ok()
                .and_then(|()| is_idle.recv().ok())
                .ok_or_else(|| Error::internal("the service has ended"))
        })
    }

    /// Whether its threads still live, which they do unless a fault in firndb has ended one.
    pub fn is_running(&self) -> bool {
        self.workers.iter().all(|(_, thread)| !thread.is_finished())
    }

    /// Cuts short the tasks that are running, abandons any rewrite that has not committed, and waits for the threads to
    /// end. Dropping it does the same.
    pub fn stop(self) {}
}

impl Drop for Service {
    fn drop(&mut self) {
        self.monitor.cancel();
        for (requests, thread) in self.workers.drain(..) {
            drop(requests);
            let _ = thread.join();
        }
    }
}

struct Worker {
    database: Database,
    monitor: Monitor,
    duties: Vec<Box<dyn Duty>>,
    poll_interval: Duration,
}

impl Worker {
    fn run(mut self, inbox: &Receiver<Sender<()>>) {
        let mut waiting: Vec<Sender<()>> = Vec::new();
        loop {
            self.work_until_idle();
            if !self.duties.iter().any(|duty| duty.has_work_under_way()) {
                waiting.drain(..).for_each(|reply| _ = reply.send(()));
            }
            let longest = if waiting.is_empty() { self.poll_interval } else { REST_WHILE_AWAITED };
            let rest = self.duties.iter().filter_map(|duty| duty.next_turn_in()).fold(longest, Duration::min);
            match inbox.recv_timeout(rest) {
                Err(RecvTimeoutError::Disconnected) => return,
                request => waiting.extend(request),
            }
        }
    }

    fn work_until_idle(&mut self) {
        let mut has_more = true;
        while std::mem::take(&mut has_more) && self.monitor.check_cancelled().is_ok() {
            for duty in &mut self.duties {
                match duty.take_turn(&self.database, &self.monitor) {
                    Ok(more) => has_more |= more,
                    Err(error) if error.kind() == ErrorKind::Cancelled => return,
                    Err(error) => tracing::warn!("{error}"),
                }
            }
            self.monitor.forget_figures();
        }
    }
}

struct Vacuuming {
    interval: Duration,
    last_micros: Option<i64>,
}

impl Duty for Vacuuming {
    fn take_turn(&mut self, database: &Database, monitor: &Monitor) -> Result<bool> {
        let now = database.engine().catalog.clock.now_micros();
        if self.last_micros.is_none_or(|last| Duration::from_micros(now.abs_diff(last)) >= self.interval) {
            self.last_micros = Some(now);
            let freed = database.vacuum_as_upkeep(monitor).map_err(|error| error.within("the vacuum failed"))?;
            let VacuumReport { objects_purged, files_deleted, bytes_freed } = freed;
            if freed != VacuumReport::default() {
                tracing::info!(objects_purged, files_deleted, bytes_freed, "vacuumed");
            }
        }
        Ok(false)
    }
}
