//! The pool of connections to the catalog, and the order in which they write.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode};

use super::group::Group;
use super::pool::{Pool, close_inherited};
use super::receipt::{Receipt, lost_commits};
use super::sqlite::{self, damaged, is_damaged_page, wait_for_turn};
use super::{Durability, Reader, Writer, vfs};
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Disk, FileOperation};

pub(crate) const CATALOG_FILE: &str = "firndb.catalog";

pub(super) struct Connections {
    disk: Disk,
    pool: Arc<Pool>,
    /// Threads queue here, which is quicker and fairer than polling SQLite's lock.
    writing: Mutex<Option<Group>>,
    queued: AtomicUsize,
    receipt: Receipt,
    may_create: bool,
}

impl Connections {
    pub fn new(disk: &Disk) -> Self {
        Self {
            disk: disk.clone(),
            pool: Pool::new(disk.path(CATALOG_FILE)),
            writing: Mutex::default(),
            queued: AtomicUsize::new(0),
            receipt: Receipt::new(disk),
            may_create: false,
        }
    }

    /// Only during `create` is a missing or empty catalog anything but damage.
    pub fn creating<T>(&mut self, create: impl FnOnce(&Self) -> T) -> T {
        self.may_create = true;
        let outcome = create(self);
        self.may_create = false;
        outcome
    }

    pub fn read<T>(&self, read: impl FnOnce(&Reader) -> Result<T>) -> Result<T> {
        self.disk.announce(FileOperation::Read, CATALOG_FILE)?;
        self.with_connection(|reader| reader.reading(read))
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
        // Unsynced transactions count too, so that no part of the log can be replayed without its count.
        Writer(reader).execute("UPDATE counter SET transactions = transactions + 1", [])?;
        if reader.durability == Durability::Deferred {
            return reader.commit();
        }
        let to_note = (!self.may_create).then(|| reader.transactions()).transpose()?;
        self.disk.announce(FileOperation::Commit, CATALOG_FILE)?;
        reader.commit()?;
        self.disk.announce(FileOperation::Acknowledge, CATALOG_FILE)?;
        to_note.into_iter().for_each(|transactions| self.receipt.write(transactions));
        Ok(())
    }

    /// Puts a new catalog in write-ahead mode. SQLite does not wait its turn for this, so we do.
    pub fn prepare_new_file(&self) -> Result<()> {
        self.disk.announce(FileOperation::Write, CATALOG_FILE)?;
        self.with_connection(|reader| {
            let mut attempt = 0;
            let modes = loop {
                match enter_write_ahead_mode(&reader.connection) {
                    Err(cause)
                        if cause.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && wait_for_turn(attempt) =>
                    {
                        attempt += 1;
                    }
                    outcome => break outcome?,
                }
            };
            let refusal = format!("{CATALOG_FILE} cannot have a write-ahead log here; use a local file system");
            if modes == ["wal"] { Ok(()) } else { Err(Error::new(ErrorKind::Io, refusal)) }
        })
    }

    /// Gives the space of deleted rows back to the file system.
    pub fn shrink(&self) -> Result<()> {
        self.write(Durability::Deferred, |writer| writer.run("PRAGMA incremental_vacuum"))?;
        self.with_connection(|reader| {
            // Emptying the write-ahead log blocks writers while it waits for readers, so it must not wait.
            reader.connection.busy_handler(None)?;
            let outcome = reader.run("PRAGMA wal_checkpoint(TRUNCATE)");
            reader.connection.busy_handler(Some(wait_for_turn))?;
            outcome
        })
    }

    /// Reads every page in use from the disk, and returns what is wrong, mended bits included.
    pub fn verify_pages(&self) -> Vec<Error> {
        let findings = || self.connect()?.all("PRAGMA integrity_check(10)", [], |row| Ok(row.get::<_, String>(0)?));
        let (findings, mended) = vfs::noting_mended(findings);
        let mut problems = match findings {
            Ok(findings) => findings.iter().filter(|finding| *finding != "ok").map(damaged).collect(),
            Err(error) => vec![error],
        };
        problems.extend(mended.into_iter().map(|vfs::Place { is_in_log, offset }| {
            let file = format!("{CATALOG_FILE}{}", if is_in_log { "-wal" } else { "" });
            let message = format!(
                "the catalog {file} is damaged (the page at byte {offset} has a flipped bit, which reads correct); \
                 take a backup, which will be sound, and use that"
            );
            Error::new(ErrorKind::Corrupt, message)
        }));
        problems
    }

    pub fn is_in_own_process(&self) -> bool {
        self.pool.is_in_own_process()
    }

    fn refuse_if_forked(&self) -> Result<()> {
        if self.is_in_own_process() {
            return Ok(());
        }
        Err(Error::invalid("this database was opened before the process forked; open it again in the child"))
    }

    fn with_connection<T>(&self, work: impl FnOnce(&Reader) -> Result<T>) -> Result<T> {
        self.refuse_if_forked()?;
        let reader = self.take_connection()?;
        let outcome = work(&reader);
        self.pool.put_back(reader);
        outcome
    }

    fn take_connection(&self) -> Result<Reader> {
        self.pool.take(|| self.connect())
    }

    fn connect(&self) -> Result<Reader> {
        let path = self.disk.path(CATALOG_FILE);
        close_inherited(&path)?;
        match path.metadata() {
            _ if self.may_create => {}
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => return Err(damaged("the file is missing")),
            // SQLite would take it for a new one, and delete its log. It counts a single byte as nothing.
            Ok(metadata) if metadata.len() <= 1 => return Err(damaged("it is empty")),
            _ => {}
        }
        let reader = Reader::new(sqlite::open(&path, self.may_create)?);
        if let Some(acknowledged) = self.receipt.read()
            && (reader.is_blank()? || reader.transactions()? < acknowledged)
        {
            return Err(lost_commits());
        }
        reader.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
        Ok(reader)
    }
}

/// Returns the mode that is then in force. SQLite answers before it writes, so a failure shows only after the row.
fn enter_write_ahead_mode(connection: &Connection) -> rusqlite::Result<Vec<String>> {
    connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
    connection.prepare("PRAGMA journal_mode = WAL")?.query_map([], |row| row.get(0))?.collect()
}

impl Drop for Connections {
    /// Closing empties the log into the catalog. If the log turns out damaged halfway, the catalog is left part old
    /// and part new, perhaps with the new count, and SQLite would not say so.
    fn drop(&mut self) {
        let idle = self.is_in_own_process().then(|| self.pool.idle.lock());
        let Some(reader) = idle.as_ref().and_then(|idle| idle.last()) else { return };
        if reader.connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)").is_err_and(|cause| is_damaged_page(&cause))
        {
            self.receipt.write(i64::MAX);
        }
    }
}
