//! Copies a database as of one instant, with its history, while writers and vacuums go on.
//!
//! The catalog gets its name last, so a copy that was cut short is refused as a whole and never read in part.

use std::collections::BTreeMap;
use std::path::Path;

use crate::catalog::{CATALOG_FILE, DATA_DIRECTORY, Pin, STAGES_DIRECTORY};
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Blob, Disk, FileOperation, Location, SealedBytes, Storage, scheme_of};
use crate::table::Database;
use crate::version::Version;

const UNFINISHED_CATALOG: &str = "backup.unfinished";

/// What [`Database::backup`] copied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BackupReport {
    /// The last commit that the copy holds.
    pub version: Version,
    /// Files written, the catalog among them.
    pub files: u64,
    /// Their size.
    pub bytes: u64,
}

impl Database {
    /// Writes a copy that opens as a database into a directory that is missing or empty. It holds every commit up to
    /// the start of the call, with all history, streams, dropped tables and internal stages, and is synced before the call returns.
    /// Data is verified as it is copied. Vacuums free nothing meanwhile.
    pub fn backup(&self, directory: impl AsRef<Path>) -> Result<BackupReport> {
        if directory.as_ref().to_str().and_then(scheme_of).is_some() {
            return Err(Error::unsupported("a backup cannot go to a URL; name a local directory"));
        }
        let target = self.engine().catalog.disk.elsewhere(directory.as_ref())?;
        claim(&target, &self.engine().catalog.disk)?;
        let copy = |frozen: Pin| self.copy_to(&target).map_err(|error| frozen.check().err().unwrap_or(error));
        self.hold_all_history().and_then(copy).map_err(|error| {
            discard(&target);
            error.within(format_args!("nothing was backed up to {}", target.path("").display()))
        })
    }

    fn copy_to(&self, target: &Disk) -> Result<BackupReport> {
        let catalog = &self.engine().catalog;
        // Before the catalog, so that a file which is loaded and purged meanwhile is in one of the two.
        let staged =
            catalog.storage.copy_tree(STAGES_DIRECTORY, &Storage::Directory(target.clone()), STAGES_DIRECTORY)?;
        let (version, in_files) = catalog.copy_to(target, UNFINISHED_CATALOG)?;
        let mut files: BTreeMap<String, Vec<(usize, Blob)>> = BTreeMap::new();
        for blob in in_files {
            if let Location::File { key, offset } = blob.location.clone() {
                files.entry(key).or_default().push((offset as usize, blob));
            }
        }
        let bytes = target.size(UNFINISHED_CATALOG)? + staged.iter().sum::<u64>();
        let mut report = BackupReport { version, files: (files.len() + staged.len()) as u64 + 1, bytes };
        target.create_directory(DATA_DIRECTORY)?;
        for (key, blobs) in files {
            // The parts of a pack that nothing needs any more have no checksums, and become zeros.
            let mut contents = Vec::new();
            for (offset, blob) in blobs {
                let bytes = SealedBytes::open(&catalog.storage.uncached(), blob)?.read_all()?;
                contents.resize(contents.len().max(offset + bytes.len()), 0);
                contents[offset..offset + bytes.len()].copy_from_slice(&bytes);
            }
            target.write_new(&key, &contents)?;
            report.bytes += contents.len() as u64;
        }
        target.sync_directory(DATA_DIRECTORY)?;
        target.rename(UNFINISHED_CATALOG, CATALOG_FILE)?;
        target.sync_directory("").map(|()| report)
    }
}

/// What cannot be removed stays, and without a catalog is no database.
fn discard(target: &Disk) {
    let data =
        target.list(DATA_DIRECTORY).unwrap_or_default().into_iter().map(|name| format!("{DATA_DIRECTORY}/{name}"));
    [CATALOG_FILE, UNFINISHED_CATALOG]
        .map(String::from)
        .into_iter()
        .chain(data)
        .for_each(|key| _ = target.remove(&key));
    _ = target.remove_tree(STAGES_DIRECTORY);
    _ = target.perform(FileOperation::Remove, DATA_DIRECTORY, |path| std::fs::remove_dir(path));
}

/// Makes the directory this backup's own, so that a failure can empty it.
fn claim(target: &Disk, source: &Disk) -> Result<()> {
    let root = target.path("");
    let real = |path: &Path| path.canonicalize().ok();
    if root.ancestors().filter_map(real).any(|outer| Some(outer) == real(&source.path(""))) {
        return Err(Error::invalid(format!("{} is inside the database; back up to somewhere else", root.display())));
    }
    target.create_directory("")?;
    if let Some(name) = target.list("")?.iter().find(|name| *name != "lost+found") {
        let message = format!("{} already holds {name}; back up to an empty or new directory", root.display());
        return Err(Error::new(ErrorKind::AlreadyExists, message));
    }
    // Of two backups that both found it empty, only one creates this.
    target.write_new(UNFINISHED_CATALOG, &[])
}
