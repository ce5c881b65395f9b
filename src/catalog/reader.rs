//! One SQLite connection: its queries, and the beginning and end of its transactions.

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::time::Duration;

use rusqlite::backup::Backup;
use rusqlite::config::DbConfig;
use rusqlite::types::{FromSql, FromSqlResult, ToSqlOutput, ValueRef};
use rusqlite::{CachedStatement, Connection, ErrorCode, OptionalExtension, Params, Row, ToSql};

use super::known_objects::KnownObjects;
use super::{sqlite, vfs};
use crate::error::{Error, Result};
use crate::store::{Disk, FileOperation, LeaseId};
use crate::version::{ObjectId, Version};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Durability {
    /// On disk before the call returns.
    Synced,
    /// Atomic, but lost with the power unless a synced transaction follows.
    Deferred,
}

pub(crate) struct Reader {
    pub(super) connection: Connection,
    pub(super) durability: Durability,
    /// A read begins its transaction at its first query, as what is already known may spare it any.
    is_to_begin: Cell<bool>,
    /// What it sees may then never be committed, and must not be cached.
    pub(super) is_writing: bool,
    pub(super) known_objects: RefCell<KnownObjects>,
}

pub(crate) struct Writer<'a>(pub(super) &'a Reader);

impl Deref for Writer<'_> {
    type Target = Reader;

    fn deref(&self) -> &Reader {
        self.0
    }
}

impl Reader {
    pub(super) fn new(connection: Connection) -> Self {
        let (is_to_begin, known_objects) = Default::default();
        Self { connection, durability: Durability::Synced, is_to_begin, is_writing: false, known_objects }
    }

    fn statement(&self, sql: &str) -> Result<CachedStatement<'_>> {
        if self.is_to_begin.get() {
            self.connection.prepare_cached("BEGIN")?.execute([])?;
            self.is_to_begin.set(false);
        }
        Ok(self.connection.prepare_cached(sql)?)
    }

    /// Shows `read` one consistent view.
    pub(super) fn reading<T>(&self, read: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        self.is_to_begin.set(true);
        let outcome = read(self)?;
        if !self.is_to_begin.take() {
            self.run("COMMIT")?;
        }
        Ok(outcome)
    }

    pub(super) fn begin_writing(&mut self, durability: Durability) -> Result<()> {
        if self.durability != durability {
            let level = if durability == Durability::Synced { "FULL" } else { "NORMAL" };
            self.connection.pragma_update(None, "synchronous", level)?;
            self.durability = durability;
        }
        self.is_writing = true;
        // A deferred transaction that later writes would fail at once instead of waiting its turn.
        self.run("BEGIN IMMEDIATE")
    }

    /// Rolls back whatever is still open.
    pub(super) fn reset(&mut self) -> Result<()> {
        (self.is_to_begin, self.is_writing) = Default::default();
        if self.connection.is_autocommit() { Ok(()) } else { self.run("ROLLBACK") }
    }

    pub(super) fn optional<T>(
        &self,
        sql: &str,
        params: impl Params,
        map: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.statement(sql)?.query_row(params, map).optional()?)
    }

    pub(super) fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<T> {
        Ok(self.statement(sql)?.query_row(params, |row| row.get(0))?)
    }

    /// Visits rows until `visit` returns false.
    pub(super) fn visit(
        &self,
        sql: &str,
        params: impl Params,
        mut visit: impl FnMut(&Row<'_>) -> Result<bool>,
    ) -> Result<()> {
        let mut statement = self.statement(sql)?;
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
        // A copy has its files beside it.
        copy.execute("DELETE FROM storage", [])?;
        copy.close().map_err(|(_, cause)| cause.into())
    }

    pub(super) fn is_blank(&self) -> Result<bool> {
        self.value("SELECT NOT EXISTS (SELECT 1 FROM sqlite_schema)", [])
    }

    pub(super) fn transactions(&self) -> Result<i64> {
        self.value("SELECT transactions FROM counter", [])
    }

    pub(super) fn run(&self, sql: &str) -> Result<()> {
        self.visit(sql, [], |_| Ok(true))
    }

    pub(super) fn commit(&self) -> Result<()> {
        let mut statement = self.statement("COMMIT")?;
        let outcome = match self.durability {
            Durability::Synced => vfs::gathering_until_sync(|| statement.execute([])),
            Durability::Deferred => statement.execute([]),
        };
        let Err(cause) = outcome else { return Ok(()) };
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
        Ok(self.statement(sql)?.execute(params)?)
    }

    pub(super) fn execute_script(&self, sql: &str) -> Result<()> {
        Ok(self.connection.execute_batch(sql)?)
    }
}

pub(super) fn outcome_unknown(error: Error) -> Error {
    error.within("the commit may or may not have taken effect; look before running it again")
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
