//! The idle connections to one catalog, and what a forked child must do about those of its parent.
//!
//! SQLite takes a file's locks once for all of a process's connections. A child inherits that record but not the
//! locks, so a connection that it opened would go without them, and others would delete the log that it commits to.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Reader;
use crate::error::{Error, ErrorKind, Result};

static POOLS: Mutex<Vec<Weak<Pool>>> = Mutex::new(Vec::new());

pub(super) struct Pool {
    catalog: PathBuf,
    process: u32,
    pub idle: Mutex<Vec<Reader>>,
    lent: AtomicUsize,
}

impl Pool {
    pub fn new(catalog: PathBuf) -> Arc<Self> {
        let pool = Arc::new(Self { catalog, process: std::process::id(), idle: Mutex::default(), lent: 0.into() });
        let mut pools = POOLS.lock();
        pools.retain(|other| other.strong_count() > 0);
        pools.push(Arc::downgrade(&pool));
        pool
    }

    pub fn is_in_own_process(&self) -> bool {
        self.process == std::process::id()
    }

    pub fn take(&self, connect: impl FnOnce() -> Result<Reader>) -> Result<Reader> {
        self.lent.fetch_add(1, Ordering::SeqCst);
        let idle = self.idle.lock().pop();
        idle.map_or_else(connect, Ok).inspect_err(|_| _ = self.lent.fetch_sub(1, Ordering::SeqCst))
    }

    pub fn put_back(&self, mut reader: Reader) {
        if reader.reset().is_ok() {
            self.idle.lock().push(reader);
        } else {
            drop(reader);
        }
        self.lent.fetch_sub(1, Ordering::SeqCst);
    }
}

/// Closes the connections to a catalog that came with a fork, which writes nothing and leaves the parent's locks alone.
pub(super) fn close_inherited(catalog: &Path) -> Result<()> {
    let pools: Vec<_> = POOLS.lock().iter().filter_map(Weak::upgrade).collect();
    let is_same_file = |pool: &Pool| pool.catalog.canonicalize().ok() == catalog.canonicalize().ok();
    for pool in pools.iter().filter(|pool| !pool.is_in_own_process() && is_same_file(pool)) {
        // The thread that had one in hand does not exist here.
        let idle = pool.idle.try_lock().filter(|_| pool.lent.load(Ordering::SeqCst) == 0);
        let refusal = "this process was forked while another thread was using the database, so it cannot open it; \
                       start it by spawning, or fork before connecting";
        idle.ok_or_else(|| Error::new(ErrorKind::Unsupported, refusal))?.clear();
    }
    Ok(())
}
