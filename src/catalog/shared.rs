//! Opens or creates a database whose catalog is shared, and moves a local one there.

use std::sync::Arc;

use super::backend::Backend;
use super::connections::Connections;
use super::format::{Homes, create, identity};
use super::link::{LINK_FILE, Link};
#[cfg(feature = "postgres")]
use super::postgres::server_at;
use super::storage::Place;
use super::{Catalog, Durability, Reader, Writer, transfer};
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Disk, FileLease, Storage};

#[cfg(not(feature = "postgres"))]
fn server_at(_: &str) -> Result<(Arc<dyn Backend>, String)> {
    Err(Error::unsupported("a shared catalog needs PostgreSQL; build firndb with the `postgres` feature"))
}

/// `link` is what the directory has been opened as before. Returns the connections and the database's identity.
pub(super) fn open(disk: &Disk, link: Option<Link>, homes: Homes<'_>, now_micros: i64) -> Result<(Connections, i64)> {
    let url = homes.catalog.or(link.as_ref().map(|link| &*link.catalog)).unwrap_or_default();
    let (backend, catalog): (Arc<dyn Backend>, String) = server_at(url)?;
    let connections = Connections::new(disk, backend);
    if connections.read(Reader::is_blank)? {
        let Some(address) = homes.storage.filter(|_| link.is_none()) else {
            let remedy = "correct its URL or, to create one, name its storage too and use a new directory";
            return Err(Error::new(ErrorKind::NotFound, format!("there is no database in {catalog}; {remedy}")));
        };
        let place = Place::prepare(address, disk)?;
        connections.write(Durability::Synced, |writer| {
            if writer.is_blank()? { create(writer, Some(&place), now_micros) } else { Ok(()) }
        })?;
    }
    let found = Link { identity: connections.read(identity).map_err(|error| error.within(&catalog))?, catalog };
    if link.as_ref().is_some_and(|link| link.identity != found.identity) {
        let (directory, catalog) = (disk.path(""), &found.catalog);
        let cause = format!("{} belongs to another database than the one in {catalog}", directory.display());
        return Err(Error::invalid(format!("{cause}; open that with a new directory")));
    }
    if link.as_ref() != Some(&found) {
        found.write(disk)?;
    }
    Ok((connections, found.identity))
}

impl Catalog {
    /// Moves the rows to a shared catalog, and links the directory to it. If the files are to go elsewhere too,
    /// `copy_files` takes them there.
    pub fn move_to(
        &self,
        url: &str,
        storage: Option<&str>,
        copy_files: impl FnOnce(&Storage) -> Result<()>,
    ) -> Result<()> {
        if self.disk.list("")?.iter().any(|name| name == LINK_FILE) {
            return Err(Error::invalid("the catalog is shared already; to move it again, move a backup of it"));
        }
        self.require_sole_user()?;
        if storage.is_none() && self.read(Reader::place)?.is_none() {
            return Err(Error::invalid("other machines cannot reach this directory's files; name a storage for them"));
        }
        let (backend, catalog) = server_at(url)?;
        let target = Connections::new(&self.disk, backend);
        let vacant = |reader: &Reader| {
            let taken = format!("{catalog} already holds a database; name another schema with ?schema=");
            if reader.is_blank()? { Ok(()) } else { Err(Error::new(ErrorKind::AlreadyExists, taken)) }
        };
        target.read(vacant)?;
        let place = storage.map(|address| Place::prepare(address, &self.disk)).transpose()?;
        // The write keeps everything still, a process that has opened the database since included.
        self.write(Durability::Synced, |source| {
            if let Some(place) = &place {
                copy_files(&place.open(&self.disk)?)?;
            }
            self.require_sole_user()?;
            target.write(Durability::Synced, |copy| {
                vacant(copy)?;
                copy.connection.create_tables()?;
                transfer::copy_rows(source, copy)?;
                place.as_ref().map_or(Ok(()), |place| copy.set_storage(Some(place)))
            })?;
            source.retire()?;
            Link { catalog: catalog.clone(), identity: self.identity }.write(&self.disk)
        })
    }

    fn require_sole_user(&self) -> Result<()> {
        let cause = "the database is in use, and others would go on reading the old copy; close them first";
        if FileLease::count_alive(&self.disk)? > 1 { Err(Error::new(ErrorKind::Locked, cause)) } else { Ok(()) }
    }
}

impl Writer<'_> {
    /// Refuses commits, and locks too: a vacuum here would take the shared database's new files for orphans.
    fn retire(&self) -> Result<()> {
        let refusal = "SELECT RAISE(ABORT, 'this database has moved to a shared catalog; open it again')";
        self.run(&format!("CREATE TRIGGER no_commits BEFORE UPDATE OF version ON counter BEGIN {refusal}; END"))?;
        self.run(&format!("CREATE TRIGGER no_locks BEFORE INSERT ON locks BEGIN {refusal}; END"))
    }
}
