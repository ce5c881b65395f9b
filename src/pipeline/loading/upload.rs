//! Adds files to a stage. Each is written and synced under another name, and gets its own only when all are complete.

use std::collections::BTreeSet;
use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use tempfile::TempPath;

use super::stage::{Stage, UNFINISHED};
use crate::catalog::DATA_DIRECTORY;
use crate::error::{Error, ErrorKind, Result};
use crate::store::{FileLease, FileOperation};

/// Dropping it deletes what has not been published.
pub(super) struct Upload<'a> {
    stage: &'a Stage,
    /// Each with its path and its place to be.
    files: Vec<(TempPath, String, PathBuf)>,
    /// Tells a vacuum whether the unfinished files of an internal stage are still wanted.
    lease: FileLease,
}

impl<'a> Upload<'a> {
    pub fn new(stage: &'a Stage) -> Result<Self> {
        Ok(Self { stage, files: Vec::new(), lease: FileLease::acquire(&stage.database)? })
    }

    /// Begins the file of a checked path. Hand it to [`Self::complete`] once it is written.
    pub fn begin(&mut self, path: &str) -> Result<File> {
        let (stage, name) = (self.stage, format!("{}-{}.scratch", self.files.len(), self.lease.id));
        let place = stage.place(path)?;
        let (disk, directory, name) = match stage.is_internal {
            true => (&stage.database, DATA_DIRECTORY, name),
            false => (&stage.root, "", format!("{UNFINISHED}{name}")),
        };
        disk.create_directory(directory)?;
        let file = disk.perform(FileOperation::Write, directory, |directory| {
            let mut builder = tempfile::Builder::new();
            builder.prefix(&name).rand_bytes(0).permissions(Permissions::from_mode(0o666)).tempfile_in(directory)
        })?;
        let (file, unfinished) = file.into_parts();
        self.files.push((unfinished, path.to_owned(), place));
        Ok(file)
    }

    /// Returns the size of the file that was begun last.
    pub fn complete(&self, file: &File) -> Result<u64> {
        let path = self.files.last().map_or("", |(_, path, _)| path);
        self.stage
            .root
            .perform(FileOperation::Sync, path, |_| file.sync_all().and_then(|()| Ok(file.metadata()?.len())))
    }

    pub fn failed(&self, path: &str, cause: &std::io::Error) -> Error {
        match cause.kind() {
            std::io::ErrorKind::AlreadyExists => already_exists(self.stage, path),
            _ => Error::new(ErrorKind::Io, format!("cannot write {}: {cause}", self.stage.shown(path))),
        }
    }

    /// If this fails, the new files are gone again, except for those that have replaced others.
    pub fn publish(mut self, overwrites: bool) -> Result<()> {
        let mut added = Vec::new();
        self.name_files(overwrites, &mut added)
            .inspect_err(|_| added.iter().for_each(|place| _ = std::fs::remove_file(place)))
    }

    fn name_files(&mut self, overwrites: bool, added: &mut Vec<PathBuf>) -> Result<()> {
        let (root, files) = (&self.stage.root, std::mem::take(&mut self.files));
        let directory_of = |path: &str| path.rsplit_once('/').map_or("", |(directory, _)| directory).to_owned();
        let directories: BTreeSet<String> = files.iter().map(|(_, path, _)| directory_of(path)).collect();
        directories.iter().try_for_each(|directory| root.create_directory(directory))?;
        for (unfinished, path, place) in files {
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
