//! An export's directory: whose it is, and how files enter and leave it.
//!
//! The catalog lists a directory before anything is written there, so a crash leaves an export that can be dropped.
//! Nothing is changed or deleted in a directory that lacks the export's marker. A file that has its name is whole.

use std::fs;
use std::path::{Component, Path, PathBuf};

use twox_hash::XxHash64;

use crate::Monitor;
use crate::catalog::{Catalog, Durability, ExportRecord, HeldLock, Patience, Reader};
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Disk, FileOperation};
use crate::table::Database;
use crate::version::ObjectId;

pub(super) const DATA: &str = "data";
pub(super) const METADATA: &str = "metadata";
const UNFINISHED: &str = "metadata/unfinished";

/// A path that nobody else exports to, or drops, while this lives.
pub(super) struct Place<'a> {
    catalog: &'a Catalog,
    path: String,
    _lock: HeldLock<'a>,
}

impl<'a> Place<'a> {
    pub fn lock(database: &'a Database, directory: &Path, monitor: &Monitor) -> Result<Self> {
        let not_text =
            |_| Error::invalid(format!("Iceberg needs paths in UTF-8, unlike {}; choose another", directory.display()));
        let path = real_path(directory)?.into_os_string().into_string().map_err(not_text)?;
        // Far above the ids that objects are given.
        let id = ObjectId(1 << 62 | XxHash64::oneshot(0, path.as_bytes()) >> 2);
        let (catalog, timeout) = (&database.engine().catalog, database.lock_timeout());
        let lock =
            catalog.hold_lock(id, &format!("the export {path}"), &Patience { timeout, monitor, for_upkeep: false })?;
        Ok(Self { catalog, path, _lock: lock })
    }

    pub fn recorded(&self) -> Result<Option<ExportDirectory>> {
        let record = self.catalog.read(Reader::exports)?.into_iter().find(|record| record.directory == self.path);
        record.map(|record| ExportDirectory::of(&self.catalog.disk, &record)).transpose()
    }

    /// The export that is here, or else a new one.
    pub fn claim(&self) -> Result<ExportDirectory> {
        if let Some(directory) = self.recorded()?
            && directory.is_marked()?
        {
            return Ok(directory);
        }
        let record = ExportRecord { directory: self.path.clone(), uuid: uuid::Uuid::new_v4().to_string() };
        let directory = ExportDirectory::of(&self.catalog.disk, &record)?;
        self.refuse_if_taken(&directory.disk)?;
        let directory = ExportDirectory { is_new: true, keeps_root: Path::new(&self.path).exists(), ..directory };
        let mark = || {
            self.catalog.write(Durability::Synced, |writer| writer.record_export(&record))?;
            directory.disk.create_directory("")?;
            directory.disk.write_new(&directory.marker(), &[])?;
            directory.disk.sync_directory("")
        };
        mark().inspect_err(|_| self.undo(&directory)).map(|()| directory)
    }

    fn refuse_if_taken(&self, disk: &Disk) -> Result<()> {
        let path = Path::new(&self.path);
        if path.starts_with(real_path(&self.catalog.disk.path(""))?) {
            return Err(Error::invalid(format!("{} is inside the database; export to somewhere else", self.path)));
        }
        let mut others = self.catalog.read(Reader::exports)?.into_iter().map(|other| other.directory);
        if let Some(outer) = others.find(|other| *other != self.path && path.starts_with(other)) {
            return Err(Error::invalid(format!(
                "{} is inside the export {outer}; export to somewhere else",
                self.path
            )));
        }
        match disk.list_if_present("")?.iter().find(|name| !["lost+found", ".DS_Store"].contains(&name.as_str())) {
            Some(name) => Err(Error::new(
                ErrorKind::AlreadyExists,
                format!(
                    "{} holds {name} and is not an export of this database; export to an empty or new directory",
                    self.path
                ),
            )),
            None => Ok(()),
        }
    }

    /// Takes back what a failed export wrote. What cannot be deleted now goes when the export is dropped.
    pub fn undo(&self, directory: &ExportDirectory) {
        if directory.remove_pending().is_ok() && directory.is_new {
            _ = self.release(directory);
        }
    }

    /// Deletes the export's files, then forgets it.
    pub fn release(&self, directory: &ExportDirectory) -> Result<()> {
        if directory.is_marked()? {
            // Metadata first, so that readers find no table instead of one that lacks files.
            [METADATA, DATA].into_iter().try_for_each(|tree| directory.disk.remove_tree(tree))?;
            directory.disk.remove(&directory.marker())?;
        }
        if !directory.keeps_root {
            // It stays if the user has put anything else there.
            _ = directory.disk.perform(FileOperation::Remove, "", |path| fs::remove_dir(path));
        }
        self.catalog.write(Durability::Synced, |writer| writer.forget_export(&self.path))
    }
}

/// The one spelling of a path, even if its end does not exist.
fn real_path(path: &Path) -> Result<PathBuf> {
    if path.as_os_str().is_empty() || path.to_string_lossy().contains("://") {
        let message = format!("'{}' is not a local directory; give a path such as '/lake/orders'", path.display());
        return Err(Error::invalid(message));
    }
    let mut real = PathBuf::new();
    for component in std::path::absolute(path).map_err(|cause| Error::io("open", path, &cause))?.components() {
        match component {
            Component::ParentDir => _ = real.pop(),
            _ => real.push(component),
        }
        real = real.canonicalize().unwrap_or(real);
    }
    Ok(real)
}

pub(super) struct ExportDirectory {
    pub disk: Disk,
    /// The Iceberg table's.
    pub uuid: String,
    /// The directory as Iceberg's metadata spells it.
    pub location: String,
    /// Whether a failure should leave no export at all.
    is_new: bool,
    keeps_root: bool,
    /// What this export has added and not yet published, oldest first.
    pending: Vec<String>,
    linked: u64,
    /// The size of each data file written.
    written: Vec<u64>,
}

impl ExportDirectory {
    pub fn of(database: &Disk, ExportRecord { directory, uuid }: &ExportRecord) -> Result<Self> {
        // Readers decode no escapes in a URI, and some end its path at these.
        let scheme = if directory.contains(['#', '?']) { "" } else { "file://" };
        Ok(Self {
            disk: database.elsewhere(Path::new(directory))?,
            uuid: uuid.clone(),
            location: format!("{scheme}{directory}"),
            is_new: false,
            keeps_root: false,
            pending: Vec::new(),
            linked: 0,
            written: Vec::new(),
        })
    }

    fn marker(&self) -> String {
        format!("firndb-{}.export", self.uuid)
    }

    pub fn is_marked(&self) -> Result<bool> {
        Ok(self.disk.path("").is_dir() && self.size(&self.marker())?.is_some())
    }

    pub fn uri(&self, key: &str) -> String {
        format!("{}/{key}", self.location)
    }

    pub fn prepare(&self) -> Result<()> {
        [DATA, METADATA].into_iter().try_for_each(|key| self.disk.create_directory(key))?;
        self.disk.remove(UNFINISHED)
    }

    /// `None` if there is no such file.
    pub fn size(&self, key: &str) -> Result<Option<u64>> {
        match self.disk.size(key) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            size => size.map(Some),
        }
    }

    /// Returns whether it could, which it cannot across file systems or on one without hard links.
    pub fn link(&mut self, original: &Path, key: &str) -> Result<bool> {
        let is_linked =
            self.disk.perform(FileOperation::Write, key, |path| Ok(fs::hard_link(original, path).is_ok()))?;
        if is_linked {
            self.pending.push(key.to_owned());
            self.linked += 1;
        }
        Ok(is_linked)
    }

    /// Returns the file's size.
    pub fn put(&mut self, key: &str, bytes: &[u8]) -> Result<u64> {
        self.replace(key, bytes)?;
        self.pending.push(key.to_owned());
        self.written.extend(key.starts_with(DATA).then_some(bytes.len() as u64));
        Ok(bytes.len() as u64)
    }

    fn replace(&self, key: &str, bytes: &[u8]) -> Result<()> {
        self.disk.write_new(UNFINISHED, bytes)?;
        self.disk.rename(UNFINISHED, key)
    }

    /// Makes the names of the files so far durable.
    pub fn sync(&self) -> Result<()> {
        [DATA, METADATA].into_iter().try_for_each(|key| self.disk.sync_directory(key))
    }

    /// Replaces the file that readers start from. Nothing is taken back after that.
    pub fn publish(&mut self, key: &str, bytes: &[u8]) -> Result<()> {
        self.sync()?;
        self.replace(key, bytes)?;
        self.is_new = false;
        self.pending.clear();
        let synced = self.disk.sync_directory(METADATA);
        synced.map_err(|error| error.within("the snapshot was added, but a power cut could hide it"))
    }

    /// Newest first, so that no metadata outlasts a file that it names.
    fn remove_pending(&self) -> Result<()> {
        _ = self.disk.remove(UNFINISHED);
        self.pending.iter().rev().try_for_each(|key| {
            self.disk.remove(key)?;
            if key.starts_with(METADATA) { self.disk.sync_directory(METADATA) } else { Ok(()) }
        })
    }

    /// The data files linked and written, and the size of those written.
    pub fn data_added(&self) -> (u64, u64, u64) {
        (self.linked, self.written.len() as u64, self.written.iter().sum())
    }
}
