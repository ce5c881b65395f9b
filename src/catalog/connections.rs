//! The pool of connections to the catalog, and the order in which they write.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::backend::{Backend, Holder};
use super::group::Group;
use super::pool::Pool;
use super::{CATALOG_FILE, Durability, Reader, Writer};
use crate::error::{Error, Result};
use crate::store::{Disk, FileOperation};

pub(super) struct Connections {
    pub backend: Arc<dyn Backend>,
    disk: Disk,
    pool: Arc<Pool>,
    /// Threads queue here, which is quicker and fairer than waiting for the database's lock.
    writing: Mutex<Option<Group>>,
    queued: AtomicUsize,
}

impl Connections {
    pub fn new(disk: &Disk, backend: Arc<dyn Backend>) -> Self {
        let pool = Pool::new(disk.path(CATALOG_FILE));
        Self { backend, disk: disk.clone(), pool, writing: Mutex::default(), queued: AtomicUsize::new(0) }
    }

    pub fn read<T>(&self, read: impl FnOnce(&Reader) -> Result<T>) -> Result<T> {
        self.read_under(None, read)
    }

    pub fn read_under<T>(&self, holder: Option<Arc<dyn Holder>>, read: impl FnOnce(&Reader) -> Result<T>) -> Result<T> {
        self.disk.announce(FileOperation::Read, CATALOG_FILE)?;
        self.outside_transaction(|reader| {
            reader.begin_reading(holder);
            read(reader)
        })
    }

    /// Writes that queue up behind a sync share the next one.
    pub fn write<T>(&self, durability: Durability, write: impl FnOnce(&Writer<'_>) -> Result<T>) -> Result<T> {
        self.disk.announce(FileOperation::Write, CATALOG_FILE)?;
        self.refuse_if_forked()?;
        self.queued.fetch_add(1, Ordering::Relaxed);
        let mut turn = self.writing.lock();
        self.queued.fetch_sub(1, Ordering::Relaxed);
        let mut group = turn.take().map_or_else(|| self.take_connection().map(Group::new), Ok)?;
        let written = match group.add(durability, write) {
            Ok(written) => written,
            Err(error) => {
                self.pool.put_back(group.end(Err(error.clone())));
                return Err(error);
            }
        };
        let outcome = group.outcome();
        if group.has_room() && self.queued.load(Ordering::Relaxed) > 0 {
            // Whoever has the next turn commits it, or passes it on.
            *turn = Some(group);
        } else {
            let committed = self.commit(&group.reader);
            self.pool.put_back(group.end(committed));
        }
        drop(turn);
        outcome.wait().clone().and(written)
    }

    fn commit(&self, reader: &Reader) -> Result<()> {
        if reader.writing == Some(Durability::Deferred) {
            return reader.connection.commit();
        }
        self.disk.announce(FileOperation::Commit, CATALOG_FILE)?;
        reader.connection.commit()?;
        self.disk.announce(FileOperation::Acknowledge, CATALOG_FILE)
    }

    pub fn is_in_own_process(&self) -> bool {
        self.pool.is_in_own_process()
    }

    pub fn refuse_if_forked(&self) -> Result<()> {
        if self.is_in_own_process() {
            return Ok(());
        }
        Err(Error::invalid("this database was opened before the process forked; open it again in the child"))
    }

    pub fn outside_transaction<T>(&self, work: impl FnOnce(&Reader) -> Result<T>) -> Result<T> {
        self.refuse_if_forked()?;
        let reader = self.take_connection()?;
        let outcome = work(&reader);
        self.pool.put_back(reader);
        outcome
    }

    fn take_connection(&self) -> Result<Reader> {
        self.pool.take(|| self.backend.connect().map(Reader::new))
    }
}

impl Drop for Connections {
    fn drop(&mut self) {
        if self.is_in_own_process() {
            self.pool.idle.lock().last().inspect(|reader| reader.connection.before_closing());
        }
    }
}
