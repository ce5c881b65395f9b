//! SQLite connections and transactions.

use std::ops::Deref;
use std::path::Path;
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::backup::Backup;
use rusqlite::types::{FromSql, FromSqlResult, ToSqlOutput, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Params, Row, ToSql};

use crate::error::{Error, ErrorKind, Result};
use crate::store::{Disk, FileOperation, LeaseId};
use crate::version::{ObjectId, Version};

pub(crate) const CATALOG_FILE: &str = "firndb.catalog";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Durability {
    /// On disk before the call returns.
    Synced,
    /// Atomic, but lost with the power unless a synced transaction follows.
    Deferred,
}

pub(crate) struct Reader {
    connection: Connection,
    durability: Durability,
}

pub(crate) struct Writer<'a>(&'a Reader);

impl Deref for Writer<'_> {
    type Target = Reader;

    fn deref(&self) -> &Reader {
        self.0
    }
}

impl Reader {
    pub(super) fn optional<T>(
        &self,
        sql: &str,
        params: impl Params,
        map: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_row(params, map).optional()?)
    }

    pub(super) fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<T> {
        Ok(self.connection.prepare_cached(sql)?.query_row(params, |row| row.get(0))?)
    }

    /// Visits rows until `visit` returns false.
    pub(super) fn visit(
        &self,
        sql: &str,
        params: impl Params,
        mut visit: impl FnMut(&Row<'_>) -> Result<bool>,
    ) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let mut rows = statement.query(params)?;
        while let Some(row) = rows.next()?
            && visit(row)?
        {}
        Ok(())
    }

    pub(super) fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        mut map: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.visit(sql, params, |row| map(row).map(|item| all.push(item)).map(|()| true))?;
        Ok(all)
    }

    /// Copies the pages that this transaction sees.
    pub(super) fn copy_to(&self, target: &Disk, key: &str) -> Result<()> {
        target.announce(FileOperation::Write, key)?;
        let mut copy = connect(&target.path(key))?;
        Backup::new(&self.connection, &mut copy)?.run_to_completion(i32::MAX, Duration::ZERO, None)?;
        copy.close().map_err(|(_, cause)| cause.into())
    }

    fn run(&self, sql: &str) -> Result<()> {
        self.visit(sql, [], |_| Ok(true))
    }

    fn commit(&self) -> Result<()> {
        let Err(cause) = self.connection.prepare_cached("COMMIT")?.execute([]) else { return Ok(()) };
        let is_incomplete = cause.sqlite_error_code() == Some(ErrorCode::DiskFull);
        let is_settled = self.durability == Durability::Deferred || is_incomplete || self.overwrite_log_tail().is_ok();
        Err(if is_settled { cause.into() } else { outcome_unknown(cause.into()) })
    }

    /// A commit whose sync failed is whole in the write-ahead log. No reader sees it, but recovery from a crash
    /// would, until the next transaction takes its place.
    fn overwrite_log_tail(&self) -> Result<()> {
        if !self.connection.is_autocommit() {
            self.run("ROLLBACK")?;
        }
        self.run("BEGIN IMMEDIATE")?;
        // SQLite writes this page even though the value is the same.
        let version: i64 = self.value("PRAGMA user_version", [])?;
        Ok(self.connection.execute_batch(&format!("PRAGMA user_version = {version}; COMMIT"))?)
    }
}

impl Writer<'_> {
    /// Returns the number of rows changed.
    pub(super) fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(params)?)
    }

    pub(super) fn execute_script(&self, sql: &str) -> Result<()> {
        Ok(self.connection.execute_batch(sql)?)
    }
}

pub(super) struct Connections {
    disk: Disk,
    idle: Mutex<Vec<Reader>>,
    /// Threads queue here, which is quicker and fairer than polling SQLite's lock.
    writing: Mutex<()>,
    process: u32,
}

impl Connections {
    pub fn new(disk: &Disk) -> Self {
        Self { disk: disk.clone(), idle: Mutex::default(), writing: Mutex::default(), process: std::process::id() }
    }

    pub fn read<T>(&self, read: impl FnOnce(&Reader) -> Result<T>) -> Result<T> {
        self.disk.announce(FileOperation::Read, CATALOG_FILE)?;
        self.with_connection(|reader| {
            reader.run("BEGIN")?;
            let outcome = read(reader)?;
            reader.run("COMMIT")?;
            Ok(outcome)
        })
    }

    pub fn write<T>(&self, durability: Durability, write: impl FnOnce(&Writer<'_>) -> Result<T>) -> Result<T> {
        self.disk.announce(FileOperation::Write, CATALOG_FILE)?;
        self.with_connection(|reader| {
            let _turn = self.writing.lock();
            let synced = durability == Durability::Synced;
            if reader.durability != durability {
                reader.connection.pragma_update(None, "synchronous", if synced { "FULL" } else { "NORMAL" })?;
                reader.durability = durability;
            }
            // A deferred transaction that later writes would fail at once instead of waiting its turn.
            reader.run("BEGIN IMMEDIATE")?;
            let outcome = write(&Writer(reader))?;
            let announce = |operation| if synced { self.disk.announce(operation, CATALOG_FILE) } else { Ok(()) };
            announce(FileOperation::Commit)?;
            reader.commit()?;
            announce(FileOperation::Acknowledge)?;
            Ok(outcome)
        })
    }

    /// Puts a new catalog in write-ahead mode. SQLite does not wait its turn for this, so we do.
    pub fn prepare_new_file(&self) -> Result<()> {
        self.disk.announce(FileOperation::Write, CATALOG_FILE)?;
        self.with_connection(|reader| {
            for attempt in 0.. {
                match reader.connection.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL") {
                    Err(cause)
                        if cause.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && wait_for_turn(attempt) => {}
                    outcome => return Ok(outcome?),
                }
            }
            Ok(())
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

    pub fn is_in_own_process(&self) -> bool {
        self.process == std::process::id()
    }

    fn with_connection<T>(&self, work: impl FnOnce(&mut Reader) -> Result<T>) -> Result<T> {
        if !self.is_in_own_process() {
            return Err(Error::invalid(
                "this database was opened before the process forked; open it again in the child",
            ));
        }
        let idle = self.idle.lock().pop();
        let mut reader = idle.map_or_else(|| self.connect(), Ok)?;
        let outcome = work(&mut reader);
        if reader.connection.is_autocommit() || reader.run("ROLLBACK").is_ok() {
            self.idle.lock().push(reader);
        }
        outcome
    }

    fn connect(&self) -> Result<Reader> {
        Ok(Reader { connection: connect(&self.disk.path(CATALOG_FILE))?, durability: Durability::Synced })
    }
}

fn connect(path: &Path) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_handler(Some(wait_for_turn))?;
    connection.set_prepared_statement_cache_capacity(128);
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
    Ok(connection)
}

pub(super) fn outcome_unknown(error: Error) -> Error {
    error.within("the commit may or may not have taken effect; look before running it again")
}

/// A catalog transaction lasts about one sync, so polls start short. They give up after about ten minutes.
fn wait_for_turn(attempt: i32) -> bool {
    std::thread::sleep(Duration::from_micros(if attempt < 200 { 100 } else { 1000 }));
    attempt < 600_000
}

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        let catalog = format!("the catalog {CATALOG_FILE}");
        match cause.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy) => Self::new(
                ErrorKind::Locked,
                format!("another process has held {catalog} for ten minutes; resume or end that process"),
            ),
            None | Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) => {
                Self::corrupt(catalog, cause)
            }
            Some(_) => Self::new(
                ErrorKind::Io,
                format!("cannot use {catalog}: {cause}; check the disk's space and permissions"),
            ),
        }
    }
}

macro_rules! integer_column {
    ($($name:ident),*) => {$(
        impl ToSql for $name {
            fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
                Ok(i64::try_from(self.0).unwrap_or(i64::MAX).into())
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                value.as_i64().map(|number| Self(number as _))
            }
        }
    )*};
}

integer_column!(Version, ObjectId, LeaseId);
