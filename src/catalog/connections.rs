//! SQLite connections and transactions.

use std::ops::Deref;
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::backup::Backup;
use rusqlite::config::DbConfig;
use rusqlite::types::{FromSql, FromSqlResult, ToSqlOutput, ValueRef};
use rusqlite::{Connection, ErrorCode, OptionalExtension, Params, Row, ToSql};

use super::receipt::{Receipt, lost_commits};
use super::sqlite::{self, damaged, is_damaged_page, wait_for_turn};
use super::vfs;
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
        let mut copy = sqlite::open(&target.path(key), true)?;
        copy.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
        Backup::new(&self.connection, &mut copy)?.run_to_completion(i32::MAX, Duration::ZERO, None)?;
        copy.close().map_err(|(_, cause)| cause.into())
    }

    pub(super) fn is_blank(&self) -> Result<bool> {
        self.value("SELECT NOT EXISTS (SELECT 1 FROM sqlite_schema)", [])
    }

    fn transactions(&self) -> Result<i64> {
        self.value("SELECT transactions FROM counter", [])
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
    receipt: Receipt,
    may_create: bool,
}

impl Connections {
    pub fn new(disk: &Disk) -> Self {
        Self {
            disk: disk.clone(),
            idle: Mutex::default(),
            writing: Mutex::default(),
            process: std::process::id(),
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
            // Unsynced transactions count too, so that no part of the log can be replayed without its count.
            Writer(reader).execute("UPDATE counter SET transactions = transactions + 1", [])?;
            let to_note = (synced && !self.may_create).then(|| reader.transactions()).transpose()?;
            let announce = |operation| if synced { self.disk.announce(operation, CATALOG_FILE) } else { Ok(()) };
            announce(FileOperation::Commit)?;
            reader.commit()?;
            announce(FileOperation::Acknowledge)?;
            if let Some(transactions) = to_note {
                self.receipt.write(transactions);
            }
            Ok(outcome)
        })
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
        let path = self.disk.path(CATALOG_FILE);
        match path.metadata() {
            _ if self.may_create => {}
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => return Err(damaged("the file is missing")),
            // SQLite would take it for a new one, and delete its log. It counts a single byte as nothing.
            Ok(metadata) if metadata.len() <= 1 => return Err(damaged("it is empty")),
            _ => {}
        }
        let reader = Reader { connection: sqlite::open(&path, self.may_create)?, durability: Durability::Synced };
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

pub(super) fn outcome_unknown(error: Error) -> Error {
    error.within("the commit may or may not have taken effect; look before running it again")
}

impl Drop for Connections {
    /// Closing empties the log into the catalog. If the log turns out damaged halfway, the catalog is left part old
    /// and part new, perhaps with the new count, and SQLite would not say so.
    fn drop(&mut self) {
        let is_ours = self.is_in_own_process();
        let Some(reader) = self.idle.get_mut().last().filter(|_| is_ours) else { return };
        if reader.connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)").is_err_and(|cause| is_damaged_page(&cause))
        {
            self.receipt.write(i64::MAX);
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
