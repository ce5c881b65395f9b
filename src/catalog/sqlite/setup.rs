//! How SQLite is set up, and what its failures mean.

use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::{CATALOG_FILE, vfs};
use crate::error::{Error, ErrorKind, Result};

/// Closing the connection leaves the log as it was found, until the caller has seen that the catalog is whole.
pub(super) fn open(path: &Path, may_create: bool) -> Result<Connection> {
    let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    flags.set(OpenFlags::SQLITE_OPEN_CREATE, may_create);
    let connection = Connection::open_with_flags_and_vfs(path, flags, vfs::name()?.as_c_str())?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.busy_handler(Some(wait_for_turn))?;
    connection.set_prepared_statement_cache_capacity(128);
    vfs::reserve_trailers(&connection)?;
    // A short log is soon written over, and a sync that need not grow the file takes half as long.
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA wal_autocheckpoint = 300")?;
    Ok(connection)
}

pub(super) fn is_damaged_page(cause: &rusqlite::Error) -> bool {
    cause.sqlite_error().is_some_and(|error| error.extended_code == vfs::DAMAGED_PAGE)
}

pub(super) fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::corrupt(format_args!("the catalog {CATALOG_FILE}"), cause)
}

/// A catalog transaction lasts about one sync, so polls start short. They give up after about ten minutes.
pub(super) fn wait_for_turn(attempt: i32) -> bool {
    std::thread::sleep(Duration::from_micros(if attempt < 200 { 100 } else { 1000 }));
    attempt < 600_000
}

#[doc(hidden)]
impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        let catalog = format!("the catalog {CATALOG_FILE}");
        match cause.sqlite_error_code() {
            _ if is_damaged_page(&cause) => {
                damaged(format_args!("a page of it or of {CATALOG_FILE}-wal is missing or fails its checksum"))
            }
            _ if cause
                .sqlite_error()
                .is_some_and(|it| it.extended_code == rusqlite::ffi::SQLITE_CONSTRAINT_TRIGGER) =>
            {
                Self::invalid(cause.to_string())
            }
            Some(ErrorCode::DatabaseBusy) => Self::new(
                ErrorKind::Locked,
                format!("another process has held {catalog} for ten minutes; resume or end that process"),
            ),
            None | Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) => damaged(cause),
            Some(_) => Self::new(
                ErrorKind::Io,
                format!("cannot use {catalog}: {cause}; check the disk's space and permissions"),
            ),
        }
    }
}
