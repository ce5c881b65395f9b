//! Recognises a database's directory, or makes one, and refuses anything else untouched.

use std::sync::Arc;

use super::backend::Connection;
use super::connections::Connections;
use super::link::{LINK_FILE, Link};
use super::sqlite::{CATALOG_FILE, CatalogFile};
use super::storage::Place;
use super::{DATA_DIRECTORY, Definition, Durability, Object, Reader, Writer, commit, shared};
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Disk, FileLease, LeaseId};
use crate::version::ObjectId;

pub(super) const FORMAT_VERSION: i64 = 1;
pub(super) const SCHEMA: &str = include_str!("schema.sql");

pub(super) const FIRST_DATABASE: &str = "MAIN";
pub(super) const FIRST_SCHEMA: &str = "PUBLIC";

/// Where a caller says that the parts of a database are, if not in its directory.
#[derive(Clone, Copy)]
pub(crate) struct Homes<'a> {
    pub catalog: Option<&'a str>,
    pub storage: Option<&'a str>,
}

/// Returns the connections and the database's identity.
pub(super) fn open_or_create(disk: &Disk, homes: Homes<'_>, now_micros: i64) -> Result<(Connections, i64)> {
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
    if names.iter().any(|name| name == LINK_FILE) {
        return shared::open(disk, Some(Link::read(disk)?), homes, now_micros);
    }
    let has_catalog = names.iter().any(|name| name == CATALOG_FILE);
    let is_sqlites = |name: &str| matches!(name.strip_prefix(CATALOG_FILE), Some("" | "-wal" | "-shm" | "-journal"));
    let is_litter = |name: &str| ["lost+found", ".DS_Store"].contains(&name) || name.starts_with(LINK_FILE);
    let other = names.iter().find(|name| !is_sqlites(name) && !is_litter(name));
    let is_ours = |name: &String| [DATA_DIRECTORY, FileLease::DIRECTORY].contains(&name.as_str());
    let was_database = names.iter().filter(|name| is_ours(name)).count() == 2;
    if let Some(name) = other.filter(|_| !has_catalog && !was_database) {
        return Err(foreign(&format!("it holds {name} and no {CATALOG_FILE}")));
    }
    match homes.catalog {
        Some(_) if has_catalog || was_database => Err(Error::invalid(format!(
            "{0} has a catalog of its own; name a new directory, or share this one with `firndb {0} move`",
            root.display()
        ))),
        Some(_) => shared::open(disk, None, homes, now_micros),
        // The catalog is made first, so anything beside a missing or blank one means that it has been lost.
        None => {
            open_file(disk, other.is_none(), homes.storage, now_micros).map_err(|error| error.within(root.display()))
        }
    }
}

fn open_file(disk: &Disk, may_create: bool, storage: Option<&str>, now_micros: i64) -> Result<(Connections, i64)> {
    let file = Arc::new(CatalogFile::new(disk));
    let connections = Connections::new(disk, file.clone());
    let create_if_blank = || {
        if !connections.read(Reader::is_blank)? {
            return Ok(());
        }
        let place = storage.map(|address| Place::prepare(address, disk)).transpose()?;
        disk.sync_own_name()?;
        file.prepare_new_file()?;
        connections.write(Durability::Synced, |writer| {
            if writer.is_blank()? { create(writer, place.as_ref(), now_micros) } else { Ok(()) }
        })?;
        disk.sync_directory("")
    };
    if may_create {
        file.creating(create_if_blank)?;
    }
    connections.read(identity).map(|identity| (connections, identity))
}

pub(super) fn identity(reader: &Reader) -> Result<i64> {
    if known_version(reader.begun()?)?.is_none() {
        let cause = format_args!("it is empty, or {CATALOG_FILE}-wal has been lost");
        return Err(Error::corrupt(format_args!("the catalog {CATALOG_FILE}"), cause));
    }
    reader.value("SELECT identity FROM counter", [])
}

/// `None` for a blank catalog. It must be the first to read any table, since another format may have other tables.
pub(super) fn known_version(connection: &dyn Connection) -> Result<Option<i64>> {
    let unknown = |needed: String| {
        Error::unsupported(format!("the database uses {needed}, which this release does not know; upgrade firndb"))
    };
    match connection.format_version()? {
        None => Ok(None),
        Some(FORMAT_VERSION) => {
            connection.query("SELECT name FROM features", &[], &mut |row| {
                Err(unknown(format!("the feature {}", row.get::<_, String>(0)?)))
            })?;
            Ok(Some(FORMAT_VERSION))
        }
        Some(version) => Err(unknown(format!("format version {version}"))),
    }
}

pub(super) fn create(writer: &Writer<'_>, place: Option<&Place>, now_micros: i64) -> Result<()> {
    writer.connection.create_tables()?;
    writer.execute("INSERT INTO counter VALUES (?, 0, 0, 3, 0, 0, 0, 0)", [LeaseId::random()])?;
    writer.set_storage(place)?;
    let commit = commit::begin(writer, now_micros, LeaseId::random())?;
    let (database, schema) = (ObjectId(1), ObjectId(2));
    commit.create(Object::new(database, ObjectId::ROOT, FIRST_DATABASE, Definition::Database))?;
    commit.create(Object::new(schema, database, FIRST_SCHEMA, Definition::Schema))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::fs;
    use std::path::{Path, PathBuf};

    use super::*;
    use crate::{ColumnSpec, ColumnType, Database, TableSpec};

    /// Every file with its bytes, and every directory.
    fn contents(directory: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let mut all = BTreeMap::new();
        for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
            all.extend(path.is_dir().then(|| contents(&path)).into_iter().flatten());
            all.insert(path.clone(), fs::read(path).ok());
        }
        all
    }

    #[test]
    fn a_newer_format_is_refused_by_name_and_left_untouched() -> Result<()> {
        let upgrades = [
            ("PRAGMA user_version = 2", "format version 2"),
            ("INSERT INTO features VALUES ('row_lineage')", "the feature row_lineage"),
        ];
        for (upgrade, name) in upgrades {
            let [closed, crashed] = [(); 2].map(|()| tempfile::tempdir().unwrap());
            let database = Database::open(closed.path())?;
            database.create_table("t", &TableSpec::new([ColumnSpec::new("id", ColumnType::Int)]))?;
            database.engine().catalog.write(Durability::Synced, |writer| writer.run(upgrade))?;
            for file in [CATALOG_FILE, "firndb.catalog-wal", "firndb.acknowledged"] {
                fs::copy(closed.path().join(file), crashed.path().join(file)).unwrap();
            }
            drop(database);

            for (directory, has_log) in [(closed.path(), false), (crashed.path(), true)] {
                let before = contents(directory);
                assert_eq!(before.contains_key(&directory.join("firndb.catalog-wal")), has_log);
                let error = Database::open(directory).unwrap_err();
                assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
                assert!(error.to_string().contains(name), "{error}");
                let mut after = contents(directory);
                if has_log {
                    // SQLite cannot read a log without making this index of it.
                    after.remove(&directory.join("firndb.catalog-shm"));
                }
                assert!(after == before, "{name}: {:?} became {:?}", before.keys(), after.keys());
            }
        }
        Ok(())
    }
}
