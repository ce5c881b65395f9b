//! Pins, which keep a version from being vacuumed while someone reads it.
//!
//! A reader pins, then checks the horizon. A vacuum advances the horizon, then reads the pins. Whichever
//! order they interleave in, one sees the other.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::{Catalog, Reader};
use crate::error::Result;
use crate::store::Lease;
use crate::version::{Stamp, Version};

pub(super) struct Pins {
    lease: Lease,
    counts: Mutex<BTreeMap<Version, usize>>,
    last_head: AtomicU64,
}

impl Pins {
    pub fn new(lease: Lease) -> Self {
        Self { lease, counts: Mutex::default(), last_head: AtomicU64::new(0) }
    }

    pub fn note_head(&self, committed: Version) {
        self.last_head.fetch_max(committed.0, Ordering::Relaxed);
    }
}

/// Keeps every table readable at this version and all later ones.
pub(crate) struct Pin {
    pins: Arc<Pins>,
    version: Version,
}

impl Catalog {
    /// The caller must check afterwards that the version has not already expired.
    pub fn pin(&self, version: Version) -> Result<Pin> {
        let mut counts = self.pins.counts.lock();
        if counts.first_key_value().is_none_or(|(least, _)| version < *least) {
            self.pins.lease.post(version.0)?;
        }
        *counts.entry(version).or_default() += 1;
        Ok(Pin { pins: self.pins.clone(), version })
    }

    /// The latest commit, pinned. No horizon can have passed it, since it is read under an earlier pin.
    pub fn pin_head(&self) -> Result<(Stamp, Pin)> {
        let _earlier = self.pin(Version(self.pins.last_head.load(Ordering::Relaxed)))?;
        let head = self.read(Reader::head)?;
        self.pins.note_head(head.version);
        Ok((head, self.pin(head.version)?))
    }

    /// The oldest version that any living process has pinned.
    pub fn least_pinned(&self) -> Result<Version> {
        Ok(Lease::least_posted(&self.disk)?.map_or(Version::END, Version))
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
            let _ = self.pins.lease.post(least.0);
        }
    }
}
