//! Recognises a database's directory, or makes one, and refuses anything else untouched.

use super::connections::{CATALOG_FILE, Connections};
use super::sqlite::damaged;
use super::storage::Place;
use super::{DATA_DIRECTORY, Definition, Durability, Object, Reader, Writer, commit, vfs};
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Disk, Lease, LeaseId};
use crate::version::ObjectId;

/// "firn", in the SQLite header.
const APPLICATION_ID: i64 = 0x6669_726e;
const FORMAT_VERSION: i64 = 1;

pub(super) const FIRST_DATABASE: &str = "MAIN";
pub(super) const FIRST_SCHEMA: &str = "PUBLIC";

/// Returns the connections and the database's identity.
pub(super) fn open_or_create(disk: &Disk, storage: Option<&str>, now_micros: i64) -> Result<(Connections, i64)> {
    let root = disk.path("");
    let foreign = |found: &str| {
        Error::invalid(format!(
            "{} is not a firndb database: {found}; name a database, or an empty or new directory",
            root.display()
        ))
    };
    let names = match disk.list("") {
        Err(error) if error.kind() == ErrorKind::NotFound => disk.create_directory("").map(|()| Vec::new())?,
        Err(_) if root.is_file() => return Err(foreign("it is a file")),
        names => names?,
    };
    let has_catalog = names.iter().any(|name| name == CATALOG_FILE);
    let is_sqlites = |name: &str| matches!(name.strip_prefix(CATALOG_FILE), Some("" | "-wal" | "-shm" | "-journal"));
    let other = names.iter().find(|name| !is_sqlites(name) && !["lost+found", ".DS_Store"].contains(&name.as_str()));
    let is_ours = |name: &String| [DATA_DIRECTORY, Lease::DIRECTORY].contains(&name.as_str());
    let was_database = names.iter().filter(|name| is_ours(name)).count() == 2;
    if let Some(name) = other.filter(|_| !has_catalog && !was_database) {
        return Err(foreign(&format!("it holds {name} and no {CATALOG_FILE}")));
    }
    let create_if_blank = |connections: &Connections| {
        if connections.read(Reader::is_blank)? {
            let place = storage.map(|address| Place::prepare(address, disk)).transpose()?;
            disk.sync_own_name()?;
            connections.prepare_new_file()?;
            connections.write(Durability::Synced, |writer| {
                if writer.is_blank()? { create(writer, place.as_ref(), now_micros) } else { Ok(()) }
            })?;
            disk.sync_directory("")?;
        }
        Ok(())
    };
    let mut connections = Connections::new(disk);
    // The catalog is made first, so anything beside a missing or blank one means that it has been lost.
    let created: Result<()> = if other.is_none() { connections.creating(create_if_blank) } else { Ok(()) };
    let identity = created.and_then(|()| connections.read(identity)).map_err(|error| error.within(root.display()))?;
    Ok((connections, identity))
}

fn identity(reader: &Reader) -> Result<i64> {
    if reader.is_blank()? {
        return Err(damaged(format_args!("it is empty, or {CATALOG_FILE}-wal has been lost")));
    }
    if reader.value::<i64>("PRAGMA application_id", [])? != APPLICATION_ID {
        return Err(Error::invalid(format!(
            "{CATALOG_FILE} belongs to another program; name a firndb database, or an empty or new directory"
        )));
    }
    let version: i64 = reader.value("PRAGMA user_version", [])?;
    let needed = match version {
        FORMAT_VERSION => reader
            .optional("SELECT name FROM features", [], |row| row.get::<_, String>(0))?
            .map(|name| format!("the feature {name}")),
        _ => Some(format!("format version {version}")),
    };
    match needed {
        Some(needed) => Err(Error::unsupported(format!(
            "the database uses {needed}, which this release does not know; upgrade firndb"
        ))),
        None => reader.value("SELECT identity FROM counter", []),
    }
}

fn create(writer: &Writer<'_>, place: Option<&Place>, now_micros: i64) -> Result<()> {
    writer.execute_script(&format!(
        "PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};"
    ))?;
    vfs::creating_tables(|| writer.execute_script(include_str!("schema.sql")))?;
    writer.execute("INSERT INTO counter VALUES (?, 0, 0, 3, 0, 0, 0, 0)", [LeaseId::random()])?;
    writer.set_storage(place)?;
    let commit = commit::begin(writer, now_micros, LeaseId::random())?;
    let (database, schema) = (ObjectId(1), ObjectId(2));
    commit.create(Object::new(database, ObjectId::ROOT, FIRST_DATABASE, Definition::Database))?;
    commit.create(Object::new(schema, database, FIRST_SCHEMA, Definition::Schema))
}
