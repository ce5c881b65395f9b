//! One SQLite connection.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rusqlite::backup::Backup;
use rusqlite::config::DbConfig;
use rusqlite::types::{FromSql, ValueRef};
use rusqlite::{ErrorCode, ToSql};

use super::receipt::Receipt;
use super::setup::{self, is_damaged_page, wait_for_turn};
use super::{CATALOG_FILE, vfs};
use crate::catalog::backend::{Connection, Holder, Visitor};
use crate::catalog::format::{FORMAT_VERSION, SCHEMA};
use crate::catalog::reader::outcome_unknown;
use crate::catalog::row::{Cells, Row};
use crate::catalog::{Durability, Reader, Writer};
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Disk, FileOperation};

/// "firn", in the SQLite header.
const APPLICATION_ID: i64 = 0x6669_726e;

pub(super) struct SqliteConnection {
    sqlite: rusqlite::Connection,
    durability: Cell<Durability>,
    receipt: Option<Arc<Receipt>>,
    /// The directory, until the log's name in it is known to be synced.
    unsynced: RefCell<Option<Disk>>,
}

impl SqliteConnection {
    pub fn open(path: &Path, may_create: bool, receipt: Option<Arc<Receipt>>) -> Result<Self> {
        let sqlite = setup::open(path, may_create)?;
        Ok(Self { sqlite, durability: Durability::Synced.into(), receipt, unsynced: None.into() })
    }

    /// SQLite syncs the name of a new log too, but ignores a failure, and would go on to commit to that log.
    pub fn syncing_before_it_writes(self, directory: Disk) -> Self {
        Self { unsynced: Some(directory).into(), ..self }
    }

    pub fn checkpoint_on_close(&self) -> Result<()> {
        Ok(self.sqlite.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false).map(drop)?)
    }

    fn run(&self, sql: &str) -> Result<()> {
        self.query(sql, &[], &mut |_| Ok(true))
    }

    fn value<T: FromSql>(&self, sql: &str) -> Result<T> {
        Ok(self.sqlite.prepare_cached(sql)?.query_row([], |row| row.get(0))?)
    }

    pub fn is_blank(&self) -> Result<bool> {
        self.value("SELECT NOT EXISTS (SELECT 1 FROM sqlite_schema)")
    }

    pub fn transactions(&self) -> Result<i64> {
        self.value("SELECT transactions FROM counter")
    }

    /// SQLite does not wait its turn for this, so we do.
    pub fn enter_write_ahead_mode(&self) -> Result<()> {
        // SQLite answers before it writes, so a failure shows only after the row.
        let enter = || -> rusqlite::Result<Vec<String>> {
            self.sqlite.execute_batch("PRAGMA auto_vacuum = INCREMENTAL")?;
            self.sqlite.prepare("PRAGMA journal_mode = WAL")?.query_map([], |row| row.get(0))?.collect()
        };
        let mut attempt = 0;
        let modes = loop {
            match enter() {
                Err(cause) if cause.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && wait_for_turn(attempt) => {
                    attempt += 1;
                }
                outcome => break outcome?,
            }
        };
        let refusal = format!("{CATALOG_FILE} cannot have a write-ahead log here; use a local file system");
        if modes == ["wal"] { Ok(()) } else { Err(Error::new(ErrorKind::Io, refusal)) }
    }

    /// It would block writers while it waited for readers, so it does not wait.
    pub fn empty_log(self) -> Result<()> {
        self.sqlite.busy_handler(None)?;
        self.run("PRAGMA wal_checkpoint(TRUNCATE)")
    }

    /// A commit whose sync failed is whole in the write-ahead log. No reader sees it, but recovery from a crash
    /// would, until the next transaction takes its place.
    fn overwrite_log_tail(&self) -> Result<()> {
        self.roll_back()?;
        self.run("BEGIN IMMEDIATE")?;
        // SQLite writes this page even though the value is the same.
        let version: i64 = self.value("PRAGMA user_version")?;
        Ok(self.sqlite.execute_batch(&format!("PRAGMA user_version = {version}; COMMIT"))?)
    }
}

impl Connection for SqliteConnection {
    fn begin_reading(&self, _: Option<&dyn Holder>) -> Result<()> {
        self.run("BEGIN")
    }

    fn begin_writing(&self, durability: Durability) -> Result<()> {
        self.unsynced.borrow().iter().try_for_each(|directory| directory.sync_directory(""))?;
        self.unsynced.take();
        if self.durability.get() != durability {
            let level = if durability == Durability::Synced { "FULL" } else { "NORMAL" };
            self.sqlite.pragma_update(None, "synchronous", level)?;
            self.durability.set(durability);
        }
        // A deferred transaction that later writes would fail at once instead of waiting its turn.
        self.run("BEGIN IMMEDIATE")
    }

    fn query(&self, sql: &str, params: &[&dyn ToSql], visit: Visitor<'_>) -> Result<()> {
        let mut statement = self.sqlite.prepare_cached(sql)?;
        let mut rows = statement.query(params)?;
        while let Some(row) = rows.next()?
            && visit(&Row(row))?
        {}
        Ok(())
    }

    fn execute(&self, sql: &str, params: &[&dyn ToSql]) -> Result<usize> {
        Ok(self.sqlite.prepare_cached(sql)?.execute(params)?)
    }

    fn commit(&self) -> Result<()> {
        // Unsynced transactions count too, so that no part of the log can be replayed without its count.
        self.execute("UPDATE counter SET transactions = transactions + 1", &[])?;
        let mut commit = self.sqlite.prepare_cached("COMMIT")?;
        if self.durability.get() == Durability::Deferred {
            return Ok(commit.execute([]).map(drop)?);
        }
        let transactions = self.transactions()?;
        let Err(cause) = vfs::gathering_until_sync(|| commit.execute([])) else {
            self.receipt.iter().for_each(|receipt| receipt.write(transactions));
            return Ok(());
        };
        let is_settled = cause.sqlite_error_code() == Some(ErrorCode::DiskFull) || self.overwrite_log_tail().is_ok();
        Err(if is_settled { cause.into() } else { outcome_unknown(cause.into()) })
    }

    fn roll_back(&self) -> Result<()> {
        if self.sqlite.is_autocommit() { Ok(()) } else { self.run("ROLLBACK") }
    }

    fn format_version(&self) -> Result<Option<i64>> {
        if self.is_blank()? {
            return Ok(None);
        }
        if self.value::<i64>("PRAGMA application_id")? != APPLICATION_ID {
            return Err(Error::invalid(format!(
                "{CATALOG_FILE} belongs to another program; name a firndb database, or an empty or new directory"
            )));
        }
        self.value("PRAGMA user_version").map(Some)
    }

    fn create_tables(&self) -> Result<()> {
        let header = format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION}");
        self.sqlite.execute_batch(&header)?;
        Ok(vfs::creating_tables(|| self.sqlite.execute_batch(SCHEMA))?)
    }

    fn copy_to(&self, _: &Reader, target: &Disk, key: &str) -> Result<()> {
        target.announce(FileOperation::Write, key)?;
        let mut copy = Self::open(&target.path(key), true, None)?;
        copy.checkpoint_on_close()?;
        Backup::new(&self.sqlite, &mut copy.sqlite)?.run_to_completion(i32::MAX, Duration::ZERO, None)?;
        // A copy has its files beside it.
        copy.run("DELETE FROM storage")?;
        copy.sqlite.close().map_err(|(_, cause)| cause.into())
    }

    /// Closing empties the log into the catalog. If the log turns out damaged halfway, the catalog is left part old
    /// and part new, perhaps with the new count, and SQLite would not say so.
    fn before_closing(&self) {
        if self.sqlite.execute_batch("PRAGMA wal_checkpoint(PASSIVE)").is_err_and(|cause| is_damaged_page(&cause)) {
            self.receipt.iter().for_each(|receipt| receipt.write(i64::MAX));
        }
    }
}

/// Makes a synced catalog, complete in one file, of what `fill` writes into its empty tables.
#[cfg_attr(not(feature = "postgres"), allow(dead_code))]
pub(in crate::catalog) fn create_copy(path: &Path, fill: impl FnOnce(&Writer<'_>) -> Result<()>) -> Result<()> {
    let copy = SqliteConnection::open(path, true, None)?;
    copy.checkpoint_on_close()?;
    copy.enter_write_ahead_mode()?;
    let mut copy = Reader::new(Box::new(copy));
    copy.begin_writing(Durability::Synced)?;
    copy.connection.create_tables()?;
    fill(&Writer(&copy))?;
    copy.connection.commit()?;
    copy.run("PRAGMA wal_checkpoint(TRUNCATE)")
}

impl Cells for rusqlite::Row<'_> {
    fn width(&self) -> usize {
        self.as_ref().column_count()
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.as_ref().column_index(name).ok()
    }

    fn cell(&self, position: usize) -> Result<ValueRef<'_>> {
        Ok(self.get_ref(position)?)
    }
}
