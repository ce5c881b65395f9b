//! The catalog as a SQLite file in the database's directory, with locked files for leases.

mod connection;
mod page;
mod receipt;
mod setup;
mod vfs;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use self::connection::SqliteConnection;
#[cfg(feature = "postgres")]
pub(super) use self::connection::create_copy;
use self::receipt::{Receipt, lost_commits};
use self::setup::damaged;
use super::backend::{Backend, Connection, Holder};
use super::connections::Connections;
use super::format::known_version;
use super::pool::close_inherited;
use super::{Durability, Reader};
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Disk, FileLease, FileOperation, Lease, LeaseId};

pub(crate) const CATALOG_FILE: &str = "firndb.catalog";

pub(super) struct CatalogFile {
    disk: Disk,
    receipt: Arc<Receipt>,
    may_create: AtomicBool,
}

impl CatalogFile {
    pub fn new(disk: &Disk) -> Self {
        Self { disk: disk.clone(), receipt: Arc::new(Receipt::new(disk)), may_create: false.into() }
    }

    /// Only during `create` is a missing or empty catalog anything but damage.
    pub fn creating<T>(&self, create: impl FnOnce() -> T) -> T {
        self.may_create.store(true, Ordering::Relaxed);
        let outcome = self.receipt.withheld(create);
        self.may_create.store(false, Ordering::Relaxed);
        outcome
    }

    pub fn prepare_new_file(&self) -> Result<()> {
        self.disk.announce(FileOperation::Write, CATALOG_FILE)?;
        self.open()?.enter_write_ahead_mode()
    }

    fn open(&self) -> Result<SqliteConnection> {
        let (path, may_create) = (self.disk.path(CATALOG_FILE), self.may_create.load(Ordering::Relaxed));
        close_inherited(&path)?;
        match path.metadata() {
            _ if may_create => {}
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => return Err(damaged("the file is missing")),
            // SQLite would take it for a new one, and delete its log. It counts a single byte as nothing.
            Ok(metadata) if metadata.len() <= 1 => return Err(damaged("it is empty")),
            _ => {}
        }
        let had_log = self.disk.path(&format!("{CATALOG_FILE}-wal")).try_exists().unwrap_or(true);
        let connection = SqliteConnection::open(&path, may_create, Some(self.receipt.clone()))?;
        if let Err(refusal) = known_version(&connection) {
            // A log that was there stays as it is. One that SQLite has just made is empty, and goes.
            if !had_log {
                _ = connection.checkpoint_on_close();
            }
            return Err(refusal);
        }
        if let Some(acknowledged) = self.receipt.read()
            && (connection.is_blank()? || connection.transactions()? < acknowledged)
        {
            return Err(lost_commits());
        }
        connection.checkpoint_on_close().map(|()| connection.syncing_before_it_writes(self.disk.clone()))
    }
}

impl Backend for CatalogFile {
    fn connect(&self) -> Result<Box<dyn Connection>> {
        Ok(Box::new(self.open()?))
    }

    fn new_holder(&self) -> Result<Arc<dyn Holder>> {
        self.disk.create_directory(FileLease::DIRECTORY)?;
        Ok(Arc::new(FileLease::acquire(&self.disk)?))
    }

    fn is_alive(&self, _: &Connections, lease: LeaseId) -> Result<bool> {
        FileLease::is_alive(&self.disk, lease)
    }

    fn least_posted(&self, _: &Connections) -> Result<Option<u64>> {
        FileLease::least_posted(&self.disk)
    }

    fn shrink(&self, connections: &Connections) -> Result<()> {
        connections.write(Durability::Deferred, |writer| writer.run("PRAGMA incremental_vacuum"))?;
        self.open()?.empty_log()
    }

    /// Reads every page in use from the disk. Mended bits count.
    fn verify_pages(&self) -> Vec<Error> {
        let sql = "PRAGMA integrity_check(10)";
        let findings = || Reader::new(self.connect()?).all(sql, [], |row| row.get::<_, String>(0));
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
}

impl Holder for FileLease {
    fn id(&self) -> LeaseId {
        self.id
    }

    fn new_lease(self: Arc<Self>) -> Result<Lease> {
        let lease = Self::acquire(&self.disk)?;
        Ok(Lease::new(lease.id, self.id, lease))
    }

    fn post(&self, number: u64) -> Result<()> {
        Self::post(self, number)
    }
}
