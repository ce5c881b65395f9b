//! Leases and pins as advisory locks on a connection of their own.
//!
//! The server frees them when that connection ends, and ends it if it falls silent. A process can outlive that, so its
//! transactions ask the server whether it has happened, inside the very transaction that relies on the answer.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio_postgres::Client;

use super::address::Address;
use super::session::Session;
use crate::catalog::backend::Holder;
use crate::error::Result;
use crate::store::{Lease, LeaseId, network};

/// Of a pin's two 32-bit keys, the version takes this many bits, and a mark of the schema the rest.
pub(super) const VERSION_BITS: u32 = 40;
const NOTHING_POSTED: u64 = (1 << VERSION_BITS) - 1;
const BEATS_PER_LEASE: u32 = 4;

/// The high bits of the pins of one schema. Two schemas that share them only delay each other's vacuums.
pub(super) fn pin_mark(address: &Address) -> u64 {
    u64::from(crc32fast::hash(address.schema.as_bytes()) >> 8 | 1 << 23)
}

pub(super) struct LockHolder {
    id: LeaseId,
    session: Session,
    mark: u64,
    posted: AtomicU64,
}

impl LockHolder {
    pub fn open(address: &Arc<Address>) -> Result<Self> {
        let (id, millis) = (LeaseId::random(), address.lease.as_millis());
        let settings = format!("SET idle_session_timeout = {millis}; SELECT pg_advisory_lock({})", id.0);
        let session = Session::open(address, address.lease, &settings)?;
        network()?.spawn(beat(Arc::downgrade(&session.client), address.lease / BEATS_PER_LEASE));
        Ok(Self { id, session, mark: pin_mark(address), posted: NOTHING_POSTED.into() })
    }

    /// What is held after a failure is not known, so all of it is given up.
    fn run(&self, statements: &str) -> Result<()> {
        self.session.ask(statements).map(drop).inspect_err(|_| self.give_up())
    }
}

async fn beat(client: Weak<Client>, interval: Duration) {
    loop {
        tokio::time::sleep(interval).await;
        let Some(client) = client.upgrade() else { return };
        if client.check_connection().await.is_err() {
            return;
        }
    }
}

impl Holder for LockHolder {
    fn id(&self) -> LeaseId {
        self.id
    }

    fn is_lost(&self) -> bool {
        self.session.is_closed()
    }

    fn give_up(&self) {
        if !self.is_lost() {
            self.session.close();
        }
    }

    fn new_lease(self: Arc<Self>) -> Result<Lease> {
        let id = LeaseId::random();
        self.run(&format!("SELECT pg_advisory_lock({})", id.0))?;
        Ok(Lease::new(id, self.id, Held { id, holder: self }))
    }

    fn post(&self, number: u64) -> Result<()> {
        let number = number.min(NOTHING_POSTED);
        let call = |function: &str, number: u64| {
            let keys = self.mark << VERSION_BITS | number;
            let call = format!("SELECT pg_advisory_{function}_shared({}, {});", (keys >> 32) as i32, keys as i32);
            if number == NOTHING_POSTED { String::new() } else { call }
        };
        self.run(&(call("lock", number) + &call("unlock", self.posted.swap(number, Ordering::Relaxed))))
    }
}

struct Held {
    id: LeaseId,
    holder: Arc<LockHolder>,
}

impl Drop for Held {
    fn drop(&mut self) {
        _ = self.holder.run(&format!("SELECT pg_advisory_unlock({})", self.id.0));
    }
}
