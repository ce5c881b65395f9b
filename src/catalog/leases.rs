//! Leases, and what happens when the process that holds them is cut off from a shared catalog.
//!
//! Others then take it for dead: they clear its locks, delete its uncommitted files and vacuum past its pins. So
//! whatever began before the loss must not read or commit after it, while what begins afterwards starts afresh.

use std::sync::Arc;

use super::pins::Pins;
use super::{Catalog, Pin, Reader, Writer};
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Lease, LeaseId};

pub(super) fn holder_lost() -> Error {
    Error::new(
        ErrorKind::Conflict,
        "the connection to the catalog was lost, and with it the locks and snapshots of this work; \
         nothing was committed, so end any open transaction and run it again",
    )
}

impl Catalog {
    /// Tries `work` once more if it finds that the holder has been lost.
    pub(super) fn with_holder<T>(&self, work: impl Fn(&Arc<Pins>) -> Result<T>) -> Result<T> {
        let pins = self.living_pins()?;
        work(&pins).or_else(|error| if pins.holder.is_lost() { work(&self.living_pins()?) } else { Err(error) })
    }

    fn living_pins(&self) -> Result<Arc<Pins>> {
        let mut pins = self.pins.lock();
        if pins.holder.is_lost() {
            self.connections.refuse_if_forked()?;
            *pins = Pins::new(self.connections.backend.new_holder()?);
        }
        Ok(pins.clone())
    }

    pub fn new_lease(&self) -> Result<Lease> {
        self.with_holder(|pins| pins.holder.clone().new_lease())
    }

    /// Once false, false for ever.
    pub fn is_alive(&self, lease: LeaseId) -> Result<bool> {
        self.connections.backend.is_alive(&self.connections, lease)
    }

    /// Like [`Self::read`], for versions that only the pin keeps from a vacuum.
    pub fn read_under<T>(&self, pin: &Pin, read: impl FnOnce(&Reader) -> Result<T>) -> Result<T> {
        self.connections.read_under(Some(pin.holder().clone()), read)
    }
}

impl Writer<'_> {
    /// Fails unless the pin, and every pin and lease that this process has taken since, is in force.
    pub fn confirm(&self, pin: &Pin) -> Result<()> {
        self.connection.confirm(&**pin.holder())
    }
}
