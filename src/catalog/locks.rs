//! Locks on objects, granted in the order asked, across threads and processes.
//!
//! A request is a numbered ticket held under the transaction's lease. Tickets of dead leases are cleared by
//! whoever finds them in the way.

use std::collections::HashSet;
use std::time::Duration;

use rusqlite::params;

use super::leases::holder_lost;
use super::{Catalog, Durability, Reader, Writer};
use crate::Monitor;
use crate::error::{Error, ErrorKind, Result};
use crate::monitor::WAITING;
use crate::store::{Lease, LeaseId};
use crate::version::ObjectId;

const FIRST_PAUSE: Duration = Duration::from_micros(200);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);
const NOTICEABLE_WAIT: Duration = Duration::from_secs(1);

/// How long a request waits, and what can call it off.
pub(crate) struct Patience<'a> {
    pub timeout: Duration,
    pub monitor: &'a Monitor,
    /// The engine's own housekeeping holds a lock briefly, and nobody's timeout runs while only it is in the way.
    pub for_upkeep: bool,
}

#[derive(Clone, Copy)]
struct Ticket {
    number: i64,
    object: ObjectId,
    lease: LeaseId,
    for_upkeep: bool,
}

impl Ticket {
    fn waits_for(&self, other: &Self) -> bool {
        other.object == self.object && other.number < self.number
    }
}

/// A lock outside any transaction, which pins no version.
pub(crate) struct HeldLock<'a> {
    catalog: &'a Catalog,
    lease: Lease,
}

impl HeldLock<'_> {
    /// Writes to the catalog, unless the lock has passed to another because this process was taken for dead.
    pub fn write<T>(&self, durability: Durability, write: impl FnOnce(&Writer<'_>) -> Result<T>) -> Result<T> {
        self.catalog.write(durability, |writer| {
            let is_held = writer.value("SELECT EXISTS (SELECT 1 FROM locks WHERE lease = ?)", [self.lease.id()])?;
            if is_held { write(writer) } else { Err(holder_lost()) }
        })
    }
}

impl Drop for HeldLock<'_> {
    fn drop(&mut self) {
        self.catalog.unlock_all(self.lease.id());
    }
}

impl Catalog {
    pub fn hold_lock(&self, object: ObjectId, name: &str, patience: &Patience<'_>) -> Result<HeldLock<'_>> {
        let lease = self.new_lease()?;
        self.lock(lease.id(), &[], object, name, patience).map(|()| HeldLock { catalog: self, lease })
    }

    /// For a lease that is about to end. If this fails, its end frees the locks all the same.
    pub fn unlock_all(&self, lease: LeaseId) {
        let _ = self.write(Durability::Deferred, |writer| writer.release_locks(lease));
    }

    /// Waits for the lock on an object, which `lease` must not hold yet. `callers` are the leases of transactions
    /// that cannot go on until this one has ended. `name` is for messages.
    pub fn lock(
        &self,
        lease: LeaseId,
        callers: &[LeaseId],
        object: ObjectId,
        name: &str,
        patience: &Patience<'_>,
    ) -> Result<()> {
        let (number, queue) = self.write(Durability::Deferred, |writer| {
            // A ticket is left behind if withdrawing it failed.
            writer.withdraw(lease, object)?;
            let sql = "INSERT INTO locks (object, lease, for_upkeep) VALUES (?, ?, ?) RETURNING ticket";
            Ok((writer.value(sql, params![object, lease, patience.for_upkeep])?, writer.tickets()?))
        })?;
        let outcome = self.await_turn(
            Ticket { number, object, lease, for_upkeep: patience.for_upkeep },
            callers,
            queue,
            name,
            patience,
        );
        if outcome.is_err() {
            let _ = self.write(Durability::Deferred, |writer| writer.withdraw(lease, object));
        }
        outcome
    }

    fn await_turn(
        &self,
        mine: Ticket,
        callers: &[LeaseId],
        mut queue: Vec<Ticket>,
        name: &str,
        patience: &Patience<'_>,
    ) -> Result<()> {
        let (started, mut is_announced) = (self.clock.now_micros(), false);
        loop {
            if !queue.iter().any(|other| mine.waits_for(other)) {
                return Ok(());
            }
            if !self.clear_dead(&queue)? {
                if callers.iter().any(|caller| awaited(mine, &queue, i64::MAX).contains(caller)) {
                    return Err(Error::new(
                        ErrorKind::Locked,
                        format!(
                            "deadlock: the lock on {name} waits for the caller's transaction, which waits for this \
                             one; end that before the call, or leave out BEGIN TRANSACTION here"
                        ),
                    ));
                }
                if closes_cycle(mine, &queue) {
                    let message = format!(
                        "deadlock: {name} is locked by a transaction that waits for this one; roll back, then try again"
                    );
                    return Err(Error::new(ErrorKind::Locked, message));
                }
                patience.monitor.check_cancelled()?;
                let waited = Duration::from_micros((self.clock.now_micros() - started).max(0) as u64);
                if waited >= patience.timeout
                    && queue.iter().any(|other| mine.waits_for(other) && (mine.for_upkeep || !other.for_upkeep))
                {
                    let seconds = patience.timeout.as_secs_f64();
                    let cause = format!(
                        "{name} is locked by another transaction, and the lock timeout of {seconds} s has passed"
                    );
                    return Err(Error::new(
                        ErrorKind::Locked,
                        format!("{cause}; try again when that has ended, or raise LOCK_TIMEOUT"),
                    ));
                }
                if waited >= NOTICEABLE_WAIT && !std::mem::replace(&mut is_announced, true) {
                    tracing::debug!(target: WAITING, "{name} is locked by another transaction; waiting for that to end");
                }
                self.clock.sleep((waited / 16).clamp(FIRST_PAUSE, LONGEST_PAUSE));
            }
            queue = self.read(Reader::tickets)?;
        }
    }

    /// Returns whether there were any.
    fn clear_dead(&self, queue: &[Ticket]) -> Result<bool> {
        let mut cleared = false;
        for lease in queue.iter().map(|ticket| ticket.lease).collect::<HashSet<_>>() {
            if !self.is_alive(lease)? {
                self.write(Durability::Deferred, |writer| writer.release_locks(lease))?;
                cleared = true;
            }
        }
        Ok(cleared)
    }
}

/// Whether `mine` is the newest request in a ring of transactions that wait for each other.
fn closes_cycle(mine: Ticket, queue: &[Ticket]) -> bool {
    awaited(mine, queue, mine.number).contains(&mine.lease)
}

/// The leases for which `mine` waits, directly or through requests that are numbered below `before`.
fn awaited(mine: Ticket, queue: &[Ticket], before: i64) -> HashSet<LeaseId> {
    let (mut reached, mut waiting) = (HashSet::new(), vec![mine]);
    while let Some(request) = waiting.pop() {
        for ahead in queue.iter().filter(|other| request.waits_for(other)) {
            if reached.insert(ahead.lease) {
                waiting.extend(queue.iter().filter(|ticket| ticket.lease == ahead.lease && ticket.number < before));
            }
        }
    }
    reached
}

impl Reader {
    fn tickets(&self) -> Result<Vec<Ticket>> {
        self.all("SELECT ticket, object, lease, for_upkeep FROM locks", [], |row| {
            Ok(Ticket { number: row.get(0)?, object: row.get(1)?, lease: row.get(2)?, for_upkeep: row.get(3)? })
        })
    }
}

impl Writer<'_> {
    /// Returns how many tickets the lease had.
    pub fn release_locks(&self, lease: LeaseId) -> Result<usize> {
        self.execute("DELETE FROM locks WHERE lease = ?", [lease])
    }

    fn withdraw(&self, lease: LeaseId, object: ObjectId) -> Result<()> {
        self.execute("DELETE FROM locks WHERE lease = ? AND object = ?", params![lease, object]).map(drop)
    }
}
