//! Pins, which keep a version from being vacuumed while someone reads it.
//!
//! A reader pins, then checks the horizon. A vacuum advances the horizon, then reads the pins. Whichever
//! order they interleave in, one sees the other.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;

use super::backend::Holder;
use super::leases::holder_lost;
use super::{Catalog, Reader};
use crate::error::Result;
use crate::store::LeaseId;
use crate::version::{Stamp, Version};

pub(super) struct Pins {
    pub holder: Arc<dyn Holder>,
    counts: Mutex<BTreeMap<Version, usize>>,
}

impl Pins {
    pub fn new(holder: Arc<dyn Holder>) -> Arc<Self> {
        Arc::new(Self { holder, counts: Mutex::default() })
    }

    fn pin(self: &Arc<Self>, version: Version) -> Result<Pin> {
        let mut counts = self.counts.lock();
        if counts.first_key_value().is_none_or(|(least, _)| version < *least) {
            self.holder.post(version.0)?;
        }
        *counts.entry(version).or_default() += 1;
        Ok(Pin { pins: self.clone(), version })
    }
}

/// Keeps every table readable at this version and all later ones.
pub(crate) struct Pin {
    pins: Arc<Pins>,
    version: Version,
}

impl Pin {
    pub(super) fn holder(&self) -> &Arc<dyn Holder> {
        &self.pins.holder
    }

    /// Fails if the pin is known to have been lost.
    pub fn check(&self) -> Result<()> {
        if self.pins.holder.is_lost() { Err(holder_lost()) } else { Ok(()) }
    }

    /// Equals the [`Lease::holder`](crate::store::Lease::holder) of the leases that are lost if and when it is.
    pub fn holder_id(&self) -> LeaseId {
        self.pins.holder.id()
    }
}

impl Catalog {
    /// The caller must check afterwards that the version has not already expired.
    pub fn pin(&self, version: Version) -> Result<Pin> {
        self.with_holder(|pins| pins.pin(version))
    }

    /// The latest commit, pinned. No horizon can have passed it, since it is read under an earlier pin.
    pub fn pin_head(&self) -> Result<(Stamp, Pin)> {
        self.with_holder(|pins| {
            let earlier = pins.pin(Version(self.last_head.load(Ordering::Relaxed)))?;
            let head = self.read_under(&earlier, Reader::head)?;
            self.note_head(head.version);
            Ok((head, pins.pin(head.version)?))
        })
    }

    pub(super) fn note_head(&self, committed: Version) {
        self.last_head.fetch_max(committed.0, Ordering::Relaxed);
    }

    /// The oldest version that any living process has pinned.
    pub fn least_pinned(&self) -> Result<Version> {
        Ok(self.connections.backend.least_posted(&self.connections)?.map_or(Version::END, Version))
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        let mut counts = self.pins.counts.lock();
        if let Some(count) = counts.get_mut(&self.version).filter(|count| **count > 1) {
            *count -= 1;
            return;
        }
        counts.remove(&self.version);
        let least = counts.first_key_value().map_or(Version::END, |(least, _)| *least);
        if least > self.version {
            // A failure leaves the old pin showing, which only delays a vacuum.
            let _ = self.pins.holder.post(least.0);
        }
    }
}
