//! The files of a stage that lies in a file system. Symbolic links are never followed.

use std::fs::{self, File, Metadata};
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Path, PathBuf};

use super::stage::{Listing, STAGED, Stage};
use super::staged_file::{FileState, StagedFile};
use crate::error::{Error, Result};
use crate::store::{Disk, FileOperation};

/// Begins the name of a file that we are still writing.
pub(super) const UNFINISHED: &str = ".firndb-";

#[derive(Clone)]
pub(super) struct InDirectory {
    pub root: Disk,
    /// An external stage may lie around the database's directories, whose files are not the stage's.
    pub reserved: Vec<PathBuf>,
}

/// The directories that a listing went through, each with its state if that can be relied on.
#[derive(Default)]
pub(crate) struct Directories(Vec<(PathBuf, Option<FileState>)>);

impl Directories {
    /// Whether another listing would find the same names.
    pub fn are_unchanged(&self) -> bool {
        !self.0.is_empty() && self.0.iter().all(|(place, state)| state.is_some() && directory_state(place) == *state)
    }
}

fn directory_state(place: &Path) -> Option<FileState> {
    fs::metadata(place).ok().map(|found| FileState::of(&found)).filter(|state| state.is_past_its_tick())
}

/// Without links, as far as it exists.
pub(super) fn real_path(path: &Path) -> PathBuf {
    let resolved = |outer: &Path| Some(outer.canonicalize().ok()?.join(path.strip_prefix(outer).ok()?));
    path.ancestors().find_map(resolved).unwrap_or_else(|| path.to_owned()).components().collect()
}

fn inspect(place: &Path) -> Result<Option<Metadata>> {
    match fs::symlink_metadata(place) {
        Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => Ok(None),
        found => found.map(Some).map_err(|cause| Error::io("read", place, &cause)),
    }
}

pub(super) fn file_at(path: &str, place: PathBuf) -> Result<Option<StagedFile>> {
    let found = inspect(&place)?.filter(Metadata::is_file);
    Ok(found.map(|found| StagedFile { path: path.to_owned(), state: FileState::of(&found), place, tag: None }))
}

impl InDirectory {
    /// Where the file or directory of a checked path is or would be.
    pub fn place(&self, stage: &Stage, path: &str) -> Result<PathBuf> {
        let mut place = self.root.path("");
        for part in stage.stored_name(path).split_terminator('/') {
            place.push(part);
            let cause = match inspect(&place)? {
                Some(found) if found.is_symlink() => "a symbolic link",
                _ if self.reserved.contains(&place) => "the database's own directory",
                _ => continue,
            };
            return Err(stage.leads_outside(path, place.display(), cause));
        }
        Ok(place)
    }

    /// The regular files below `start` whose paths begin with the prefix and are `wanted`.
    pub fn list(&self, stage: &Stage, start: &str, prefix: &str, wanted: &dyn Fn(&str) -> bool) -> Result<Listing> {
        let (mut listing, mut unvisited) = (Listing::default(), vec![(start.to_owned(), self.place(stage, start)?)]);
        while let Some((directory, place)) = unvisited.pop() {
            listing.directories.0.push((place.clone(), directory_state(&place)));
            self.root.announce(FileOperation::List, &directory)?;
            let failed = |cause| Error::io("list the directory", &place, &cause);
            let entries = match fs::read_dir(&place) {
                Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => continue,
                entries => entries.map_err(failed)?,
            };
            for entry in entries {
                let entry = entry.map_err(failed)?;
                let path = format!("{directory}{}", entry.file_name().to_string_lossy());
                if entry.file_type().map_err(failed)?.is_dir() {
                    let is_ours = !self.reserved.contains(&entry.path()) && entry.file_name() != "lost+found";
                    unvisited.extend((is_ours && path.starts_with(prefix)).then(|| (path + "/", entry.path())));
                    continue;
                }
                let is_whole = !path[directory.len()..].starts_with(UNFINISHED);
                let path = if stage.is_internal { path.strip_suffix(STAGED) } else { is_whole.then_some(&*path) };
                if let Some(path) = path.filter(|path| path.starts_with(prefix) && wanted(path)) {
                    listing.files.extend(file_at(path, entry.path())?);
                }
            }
        }
        Ok(listing)
    }

    /// `None` if it is gone.
    pub fn open(&self, stage: &Stage, file: &StagedFile) -> Result<Option<(File, FileState)>> {
        let Some(present) = file_at(&file.path, file.place.clone())? else { return Ok(None) };
        self.root.announce(FileOperation::Read, &file.path)?;
        let opened = File::open(&file.place).and_then(|opened| Ok((FileState::of(&opened.metadata()?), opened)));
        match opened {
            Err(cause) if cause.kind() == NotFound => Ok(None),
            Err(cause) => Err(Error::io("read", &file.place, &cause)),
            Ok((state, opened)) if state.serial == present.state.serial => Ok(Some((opened, state))),
            Ok(_) => Err(stage.changed(file)),
        }
    }

    pub fn remove(&self, file: &StagedFile) -> Result<()> {
        self.root.announce(FileOperation::Remove, &file.path)?;
        match fs::remove_file(&file.place) {
            Err(cause) if cause.kind() != NotFound => Err(Error::io("delete", &file.place, &cause)),
            _ => Ok(()),
        }
    }
}
