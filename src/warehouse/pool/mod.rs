//! One warehouse's queue and clusters: who runs where, and when clusters start and stop.
//!
//! It does no I/O and is told the time. Whatever falls due happens at its own moment, however late the pool hears of
//! that, so neither the state nor the meter depends on how often it is asked.

#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::Arc;

use super::crew::Crew;
use super::meter::{Meter, Service};
use crate::catalog::{Scaling, Warehouse};

pub(super) const SECOND: i64 = 1_000_000;
/// How long a cluster beyond the minimum outlives its last statement.
const STANDARD_LINGER: i64 = 120 * SECOND;
const ECONOMY_LINGER: i64 = 360 * SECOND;
/// What the waits of the queued statements must add up to before ECONOMY starts a cluster.
const ECONOMY_BACKLOG: i64 = 360 * SECOND;

pub(super) type Ticket = u64;

struct Request {
    ticket: Ticket,
    service: Service,
    queued_at: i64,
}

struct Cluster {
    /// From 1. The lowest are those that the minimum keeps.
    number: u32,
    crew: Arc<Crew>,
    running: Vec<Request>,
    /// Whose statement ended last, and when. That service is what keeps the cluster up, so the idle time is its.
    last_use: (Service, i64),
    /// It takes no more statements, and stops after those that it has.
    is_retiring: bool,
}

pub(super) enum Standing {
    Queued,
    Running {
        cluster: u32,
        crew: Arc<Crew>,
    },
    /// The warehouse was suspended or dropped while it waited.
    TurnedAway,
}

pub(super) struct Pool {
    pub warehouse: Warehouse,
    pub meter: Meter,
    /// Of clusters that have stopped. Ending their processes takes time, so it is left to the caller.
    pub dismissed: Vec<Arc<Crew>>,
    now: i64,
    clusters: Vec<Cluster>,
    queue: VecDeque<Request>,
    is_started: bool,
    /// Whether it suspended itself for want of work.
    has_dozed: bool,
    last_used_at: i64,
}

impl Pool {
    pub fn new(warehouse: Warehouse, now: i64) -> Self {
        Self {
            warehouse,
            meter: Meter::default(),
            dismissed: Vec::new(),
            now,
            clusters: Vec::new(),
            queue: VecDeque::new(),
            is_started: false,
            has_dozed: false,
            last_used_at: now,
        }
    }

    pub fn is_suspended(&self) -> bool {
        self.warehouse.is_suspended || self.has_dozed
    }

    pub fn crews(&self) -> impl ExactSizeIterator<Item = &Arc<Crew>> {
        self.clusters.iter().map(|cluster| &cluster.crew)
    }

    pub fn running(&self) -> usize {
        self.clusters.iter().map(|cluster| cluster.running.len()).sum()
    }

    pub fn queued(&self) -> usize {
        self.queue.len()
    }

    /// Comes up to the present. A clock that steps back counts as standing still.
    pub fn advance(&mut self, now: i64) {
        while self.now < now {
            let lingering = self.clusters.iter().map(|cluster| self.stops_at(cluster));
            let next = lingering.chain([self.dozes_at(), self.grows_at()]).flatten().fold(now, i64::min);
            for cluster in &self.clusters {
                let running: Vec<Service> = cluster.running.iter().map(|request| request.service).collect();
                self.meter.charge(&self.warehouse.name, self.now..next, &running, cluster.last_use.0);
            }
            self.now = next;
            self.settle();
        }
    }

    /// Takes on the catalog's record, unless it has seen a later one.
    pub fn follow(&mut self, latest: &Warehouse) {
        if latest.revision <= self.warehouse.revision {
            return;
        }
        let before = std::mem::replace(&mut self.warehouse, latest.clone());
        let (old, new) = (&before.definition, &latest.definition);
        let is_rebuilt = (old.size(), &old.workers) != (new.size(), &new.workers);
        for cluster in &mut self.clusters {
            cluster.is_retiring |= is_rebuilt || cluster.number > new.max_clusters();
        }
        if latest.resumptions != before.resumptions {
            (self.has_dozed, self.last_used_at) = (false, self.now);
        }
        if latest.is_suspended { self.stop() } else { self.settle() }
    }

    /// Has no effect while the catalog says that it is suspended.
    pub fn start(&mut self) {
        if !self.warehouse.is_suspended {
            (self.is_started, self.has_dozed, self.last_used_at) = (true, false, self.now);
            self.settle();
        }
    }

    /// Turns the queue away, and lets the running statements finish.
    pub fn stop(&mut self) {
        self.is_started = false;
        self.queue.clear();
        self.clusters.iter_mut().for_each(|cluster| cluster.is_retiring = true);
        self.settle();
    }

    /// Whether it has suspended itself, and may not resume by itself.
    pub fn awaits_resume(&self) -> bool {
        self.has_dozed && !self.warehouse.definition.auto_resume()
    }

    pub fn enqueue(&mut self, ticket: Ticket, service: Service) {
        if !self.warehouse.is_suspended {
            self.queue.push_back(Request { ticket, service, queued_at: self.now });
            self.start();
        }
    }

    pub fn standing(&self, ticket: Ticket) -> Standing {
        let is_it = |request: &Request| request.ticket == ticket;
        match self.clusters.iter().find(|cluster| cluster.running.iter().any(is_it)) {
            Some(cluster) => Standing::Running { cluster: cluster.number, crew: cluster.crew.clone() },
            None if self.queue.iter().any(is_it) => Standing::Queued,
            None => Standing::TurnedAway,
        }
    }

    /// The statement has ended, or gives up waiting.
    pub fn leave(&mut self, ticket: Ticket, bytes_scanned: u64) {
        self.queue.retain(|request| request.ticket != ticket);
        for cluster in &mut self.clusters {
            let Some(position) = cluster.running.iter().position(|request| request.ticket == ticket) else { continue };
            let service = cluster.running.remove(position).service;
            (cluster.last_use, self.last_used_at) = ((service, self.now), self.now);
            let usage = self.meter.entry(&self.warehouse.name, service, self.now);
            usage.statements += 1;
            usage.bytes_scanned += bytes_scanned as i64;
        }
        self.settle();
    }

    /// Does all that is due. Afterwards every deadline lies in the future.
    fn settle(&mut self) {
        let now = self.now;
        let is_due = |deadline: Option<i64>| deadline.is_some_and(|deadline| deadline <= now);
        if is_due(self.dozes_at()) {
            self.has_dozed = true;
            return self.stop();
        }
        while self.is_started && self.free_number() <= self.warehouse.definition.min_clusters() {
            self.add_cluster();
        }
        self.dispatch();
        while is_due(self.grows_at()) {
            self.add_cluster();
            self.dispatch();
        }
        while let Some(position) = self.clusters.iter().position(|cluster| is_due(self.stops_at(cluster))) {
            self.dismissed.push(self.clusters.remove(position).crew);
        }
    }

    /// Spreads statements over the clusters that stay, and packs them into the others so that those can empty.
    fn dispatch(&mut self) {
        let definition = &self.warehouse.definition;
        let (level, kept) = (definition.concurrency() as usize, definition.min_clusters());
        let preference = |cluster: &&mut Cluster| match cluster.number <= kept {
            true => (cluster.running.len(), cluster.number),
            false => (usize::MAX, cluster.number),
        };
        let has_room = |cluster: &&mut Cluster| !cluster.is_retiring && cluster.running.len() < level;
        while let Some(cluster) = self.clusters.iter_mut().filter(has_room).min_by_key(preference)
            && let Some(request) = self.queue.pop_front()
        {
            cluster.running.push(request);
        }
    }

    fn free_number(&self) -> u32 {
        let is_taken = |number: u32| self.clusters.iter().any(|it| !it.is_retiring && it.number == number);
        (1..=u32::MAX).find(|number| !is_taken(*number)).unwrap_or(u32::MAX)
    }

    fn add_cluster(&mut self) {
        self.clusters.push(Cluster {
            number: self.free_number(),
            crew: Arc::new(Crew::new(&self.warehouse.definition)),
            running: Vec::new(),
            last_use: (self.queue.front().map_or(Service::Query, |request| request.service), self.now),
            is_retiring: false,
        });
    }

    fn dozes_at(&self) -> Option<i64> {
        let seconds = self.warehouse.definition.auto_suspend_seconds()?;
        let is_idle = self.is_started && self.queue.is_empty() && self.running() == 0;
        is_idle.then(|| self.last_used_at.saturating_add(i64::from(seconds) * SECOND))
    }

    fn grows_at(&self) -> Option<i64> {
        let definition = &self.warehouse.definition;
        if self.queue.is_empty() || self.free_number() > definition.max_clusters() {
            return None;
        }
        let waited: i64 = self.queue.iter().map(|request| self.now - request.queued_at).sum();
        let lacking = match definition.scaling() {
            Scaling::Standard => 0,
            Scaling::Economy => (ECONOMY_BACKLOG - waited).max(0) as u64,
        };
        Some(self.now.saturating_add(lacking.div_ceil(self.queue.len() as u64) as i64))
    }

    fn stops_at(&self, cluster: &Cluster) -> Option<i64> {
        let definition = &self.warehouse.definition;
        let linger = match definition.scaling() {
            _ if !cluster.running.is_empty() => return None,
            _ if cluster.is_retiring => 0,
            _ if cluster.number <= definition.min_clusters() => return None,
            Scaling::Standard => STANDARD_LINGER,
            Scaling::Economy => ECONOMY_LINGER,
        };
        Some(cluster.last_use.1.saturating_add(linger))
    }
}
