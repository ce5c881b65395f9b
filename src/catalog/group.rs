//! Several threads' writes in one transaction, so that one sync serves them all.
//!
//! Each write runs on its own thread, after those before it, and fails alone. None is acknowledged until all are durable.

use std::sync::{Arc, OnceLock};

use super::{Durability, Reader, Writer};
use crate::error::{Error, Result};

/// Bounds how long the first waits for the others.
const MAX_WRITES: usize = 64;

pub(super) type Outcome = Arc<OnceLock<Result<()>>>;

pub(super) struct Group {
    pub reader: Reader,
    writes: usize,
    outcome: Promise,
}

/// Leaves nobody waiting if a write panics.
struct Promise(Outcome);

impl Drop for Promise {
    fn drop(&mut self) {
        self.0.get_or_init(|| Err(Error::internal("another thread panicked in the same commit")));
    }
}

impl Group {
    pub fn new(reader: Reader) -> Self {
        Self { reader, writes: 0, outcome: Promise(Outcome::default()) }
    }

    /// The outer error is one after which the transaction must not be committed.
    pub fn add<T>(
        &mut self,
        durability: Durability,
        write: impl FnOnce(&Writer<'_>) -> Result<T>,
    ) -> Result<Result<T>> {
        self.writes += 1;
        if self.writes == 1 {
            self.reader.begin_writing(durability)?;
            return write(&Writer(&self.reader)).map(Ok);
        }
        self.reader.run("SAVEPOINT one_write")?;
        let written = write(&Writer(&self.reader));
        if let Err(error) = &written {
            // After a failure of the disk, SQLite may have rolled back everything.
            self.reader.run("ROLLBACK TO one_write").map_err(|_| error.clone())?;
        }
        self.reader.run("RELEASE one_write").map(|()| written)
    }

    /// An unsynced transaction has nothing to share, and could not give a later write its sync.
    pub fn has_room(&self) -> bool {
        self.reader.writing == Some(Durability::Synced) && self.writes < MAX_WRITES
    }

    pub fn outcome(&self) -> Outcome {
        self.outcome.0.clone()
    }

    pub fn end(self, outcome: Result<()>) -> Reader {
        self.outcome.0.get_or_init(|| outcome);
        self.reader
    }
}
