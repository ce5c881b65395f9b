//! Adds files to a stage. Each is written and synced under another name, and gets its own only when all are complete.

use std::collections::BTreeSet;
use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use tempfile::TempPath;

use super::in_bucket::InBucket;
use super::in_directory::{InDirectory, UNFINISHED};
use super::stage::{Home, Stage};
use crate::catalog::DATA_DIRECTORY;
use crate::error::{Error, ErrorKind, Result};
use crate::store::{FileOperation, Lease};

/// Dropping it deletes what has not been published.
pub(super) struct Upload<'a> {
    stage: &'a Stage,
    /// Each with its path.
    files: Vec<(TempPath, String)>,
    /// Tells a vacuum whether the unfinished files in the database are still wanted.
    lease: Lease,
}

impl<'a> Upload<'a> {
    pub fn new(stage: &'a Stage) -> Result<Self> {
        Ok(Self { stage, files: Vec::new(), lease: stage.catalog.new_lease()? })
    }

    /// Begins the file of a checked path. Hand it to [`Self::complete`] once it is written.
    pub fn begin(&mut self, path: &str) -> Result<File> {
        let (stage, name) = (self.stage, format!("{}-{}.scratch", self.files.len(), self.lease.id()));
        let (disk, directory, name) = match &stage.home {
            Home::Bucket(bucket) => bucket.key(stage, path).map(|_| (&stage.catalog.disk, DATA_DIRECTORY, name))?,
            Home::Directory(home) => {
                home.place(stage, path)?;
                match stage.catalog.storage.as_directory().filter(|_| stage.is_internal) {
                    Some(storage) => (storage, DATA_DIRECTORY, name),
                    None => (&home.root, "", format!("{UNFINISHED}{name}")),
                }
            }
        };
        disk.create_directory(directory)?;
        let file = disk.perform(FileOperation::Write, directory, |directory| {
            let mut builder = tempfile::Builder::new();
            builder.prefix(&name).rand_bytes(0).permissions(Permissions::from_mode(0o666)).tempfile_in(directory)
        })?;
        let (file, unfinished) = file.into_parts();
        self.files.push((unfinished, path.to_owned()));
        Ok(file)
    }

    /// Returns the size of the file that was begun last.
    pub fn complete(&self, file: &File) -> Result<u64> {
        let path = self.files.last().map_or("", |(_, path)| path);
        if let Home::Directory(home) = &self.stage.home {
            home.root.perform(FileOperation::Sync, path, |_| file.sync_all())?;
        }
        Ok(file.metadata().map_err(|cause| self.failed(path, &cause))?.len())
    }

    pub fn failed(&self, path: &str, cause: &std::io::Error) -> Error {
        match cause.kind() {
            std::io::ErrorKind::AlreadyExists => already_exists(self.stage, path),
            _ => Error::new(ErrorKind::Io, format!("cannot write {}: {cause}", self.stage.shown(path))),
        }
    }

    /// If this fails, the new files are gone again, except for those that have replaced others.
    pub fn publish(mut self, overwrites: bool) -> Result<()> {
        match &self.stage.home {
            Home::Directory(home) => {
                let mut added = Vec::new();
                let named = self.name_files(home, overwrites, &mut added);
                named.inspect_err(|_| added.iter().for_each(|place| _ = std::fs::remove_file(place)))
            }
            Home::Bucket(home) => {
                let mut added = Vec::new();
                self.send_files(home, overwrites, &mut added).inspect_err(|_| _ = home.bucket.requests.remove(&added))
            }
        }
    }

    fn send_files(&self, home: &InBucket, overwrites: bool, added: &mut Vec<String>) -> Result<()> {
        for (unfinished, path) in &self.files {
            let (key, requests) = (home.key(self.stage, path)?, &home.bucket.requests);
            let is_new = !overwrites || requests.find(&key)?.is_none();
            let file = File::open(unfinished).map_err(|cause| self.failed(path, &cause))?;
            match requests.upload(&key, &file, overwrites) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => return Err(already_exists(self.stage, path)),
                sent => sent?,
            };
            added.extend(is_new.then_some(key));
        }
        Ok(())
    }

    fn name_files(&mut self, home: &InDirectory, overwrites: bool, added: &mut Vec<PathBuf>) -> Result<()> {
        let (root, files) = (&home.root, std::mem::take(&mut self.files));
        let directory_of = |path: &str| path.rsplit_once('/').map_or("", |(directory, _)| directory).to_owned();
        let directories: BTreeSet<String> = files.iter().map(|(_, path)| directory_of(path)).collect();
        directories.iter().try_for_each(|directory| root.create_directory(directory))?;
        for (unfinished, path) in files {
            let place = home.place(self.stage, &path)?;
            root.announce(FileOperation::Write, &path)?;
            let is_new = !place.exists();
            let named = if overwrites { unfinished.persist(&place) } else { unfinished.persist_noclobber(&place) };
            named.map_err(|failure| self.failed(&path, &failure.error))?;
            added.extend(is_new.then_some(place));
        }
        directories.iter().try_for_each(|directory| root.sync_directory(directory))
    }
}

pub(super) fn already_exists(stage: &Stage, path: &str) -> Error {
    let message = format!("{} already exists; use another path, or OVERWRITE = TRUE", stage.shown(path));
    Error::new(ErrorKind::AlreadyExists, message)
}
