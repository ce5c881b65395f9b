//! The background service: one thread that takes turns at its duties until it is stopped.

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
    /// How long it rests, in real time, once it has found nothing to do. The default is a second.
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
pub(super) trait Duty: Send {
    /// Does a bounded part of what is due, and returns whether more may be due at once.
    fn take_turn(&mut self, database: &Database, monitor: &Monitor) -> Result<bool>;
}

/// Reclusters, compacts and vacuums a database on a thread of its own, until it is stopped or dropped.
///
/// It reports what it does, and what fails, through `tracing`. Several may run on one database, in any processes.
#[derive(Debug)]
#[must_use = "the service stops when this is dropped"]
pub struct Service {
    monitor: Monitor,
    running: Option<(Sender<Sender<()>>, JoinHandle<()>)>,
}

impl Database {
    /// Starts the background service. Nothing runs in the background otherwise.
    pub fn start_service(&self, options: &ServiceOptions) -> Result<Service> {
        let (database, monitor, (requests, inbox)) = (self.connect(), Monitor::default(), unbounded());
        database.set_lock_timeout(LOCK_TIMEOUT);
        let worker = Worker {
            duties: vec![
                Box::new(AutomaticClustering::new(options.budget_bytes)),
                Box::new(Vacuuming { interval: options.vacuum_interval, last_micros: None }),
            ],
            poll_interval: options.poll_interval,
            monitor: monitor.clone(),
            database,
        };
        let thread = std::thread::Builder::new().name("firndb-service".into()).spawn(move || worker.run(&inbox));
        let thread = thread.map_err(|cause| Error::new(ErrorKind::Io, format!("cannot start the service: {cause}")))?;
        Ok(Service { monitor, running: Some((requests, thread)) })
    }
}

impl Service {
    /// Wakes the service, and returns once it has found nothing more that is worth doing.
    pub fn catch_up(&self) -> Result<()> {
        let (reply, is_idle) = bounded(1);
        let was_sent = self.running.as_ref().map(|(requests, _)| requests.send(reply).is_ok());
        was_sent.and_then(|_| is_idle.recv().ok()).ok_or_else(|| Error::internal("the service has ended"))
    }

    /// Whether its thread still lives, which it does unless a fault in firndb has ended it.
    pub fn is_running(&self) -> bool {
        self.running.as_ref().is_some_and(|(_, thread)| !thread.is_finished())
    }

    /// Abandons any rewrite that has not committed, and waits for the thread to end. Dropping it does the same.
    pub fn stop(self) {}
}

impl Drop for Service {
    fn drop(&mut self) {
        self.monitor.cancel();
        if let Some((requests, thread)) = self.running.take() {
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
        self.work_until_idle();
        loop {
            let request = inbox.recv_timeout(self.poll_interval);
            if matches!(request, Err(RecvTimeoutError::Disconnected)) {
                return;
            }
            self.work_until_idle();
            let _ = request.map(|reply| reply.send(()));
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
