//! Where a stage's files are. With `upload`, this is all that knows that they lie in a file system.
//!
//! No path leaves its stage: `..` and absolute paths are refused, and symbolic links are never followed.

use std::fs::{self, File, Metadata};
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use twox_hash::XxHash64;

use crate::catalog::stage_directory;
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Disk, FileOperation};
use crate::version::ObjectId;

const FILE_SCHEME: &str = "file://";
/// Ends the name of each file of an internal stage, so that none passes for a partition.
const STAGED: &str = ".staged";
/// Begins the name of a file that we are still writing.
pub(super) const UNFINISHED: &str = ".firndb-";
const NANOS_PER_SECOND: i64 = 1_000_000_000;

#[derive(Clone)]
pub(crate) struct Stage {
    pub(super) root: Disk,
    pub(super) database: Disk,
    pub is_internal: bool,
    /// Goes before a path where it is shown.
    pub label: String,
    /// Goes before a path in load history. Two stages on one directory have the same.
    identity: String,
    /// An external stage may lie around the database, whose files are not the stage's.
    real_database: PathBuf,
}

#[derive(Clone, Debug)]
pub(crate) struct StagedFile {
    /// Within its stage.
    pub path: String,
    pub state: FileState,
    place: PathBuf,
}

/// All that changes when a file is written or replaced, short of its contents.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct FileState {
    pub bytes: u64,
    modified_nanos: i64,
    /// Unlike the time of modification, no program can set this back.
    changed_nanos: i64,
    pub(super) inode: u64,
}

impl FileState {
    pub(super) fn of(metadata: &Metadata) -> Self {
        let nanos = |seconds: i64, nanos| seconds.saturating_mul(NANOS_PER_SECOND).saturating_add(nanos);
        Self {
            bytes: metadata.len(),
            modified_nanos: nanos(metadata.mtime(), metadata.mtime_nsec()),
            changed_nanos: nanos(metadata.ctime(), metadata.ctime_nsec()),
            inode: metadata.ino(),
        }
    }

    pub fn modified_micros(self) -> i64 {
        self.modified_nanos / 1000
    }

    /// When it came to be there as it is.
    pub fn arrived_micros(self) -> i64 {
        self.changed_nanos / 1000
    }

    pub(super) fn fingerprint(self) -> i64 {
        let parts = [self.bytes as i64, self.modified_nanos, self.changed_nanos, self.inode as i64];
        XxHash64::oneshot(0, parts.map(i64::to_le_bytes).as_flattened()) as i64
    }

    /// Whether a write from now on must change the state. Within a tick of the file system's clock it need not, and
    /// that clock is the system's, whichever the database has.
    pub(super) fn is_past_its_tick(self) -> bool {
        let is_coarse = self.changed_nanos % (NANOS_PER_SECOND / 100) == 0;
        let tick = if is_coarse { 2 * NANOS_PER_SECOND } else { NANOS_PER_SECOND / 20 };
        UNIX_EPOCH.elapsed().is_ok_and(|now| (now.as_nanos() as i64).saturating_sub(self.changed_nanos) > tick)
    }
}

#[derive(Default)]
pub(super) struct Listing {
    /// In the order of their paths.
    pub files: Vec<StagedFile>,
    pub directories: Directories,
}

/// The directories that a listing went through, each with its state if that can be relied on.
#[derive(Default)]
pub(super) struct Directories(Vec<(PathBuf, Option<FileState>)>);

impl Directories {
    /// Whether another listing would find the same names.
    pub fn are_unchanged(&self) -> bool {
        !self.0.is_empty() && self.0.iter().all(|(place, state)| state.is_some() && directory_state(place) == *state)
    }
}

fn directory_state(place: &Path) -> Option<FileState> {
    fs::metadata(place).ok().map(|found| FileState::of(&found)).filter(|state| state.is_past_its_tick())
}

/// The path that a `file://` URL names.
pub(super) fn local_path(url: &str) -> Result<&str> {
    match url.split_at_checked(FILE_SCHEME.len()) {
        Some((scheme, path)) if scheme.eq_ignore_ascii_case(FILE_SCHEME) && !path.is_empty() => Ok(path),
        _ => Err(Error::unsupported(format!(
            "the URL '{url}' is not supported: only local files are; write one such as 'file:///data/landing/'"
        ))),
    }
}

/// The URL as a stage keeps it: absolute, so that it means the same in every process.
pub(crate) fn checked_url(database: &Disk, url: &str) -> Result<String> {
    let given = Path::new(local_path(url)?);
    let path = std::path::absolute(given).map_err(|cause| Error::io("find", given, &cause))?;
    if path.is_file() {
        return Err(Error::invalid(format!("{url} is a file; give the stage the directory that holds it")));
    }
    let url = format!("{FILE_SCHEME}{}/", path.to_string_lossy().trim_end_matches('/'));
    Stage::external(database, &url).map(|_| url)
}

/// Without links, as far as it exists.
pub(super) fn real_path(path: &Path) -> PathBuf {
    let resolved = |outer: &Path| Some(outer.canonicalize().ok()?.join(path.strip_prefix(outer).ok()?));
    path.ancestors().find_map(resolved).unwrap_or_else(|| path.to_owned()).components().collect()
}

/// The one spelling of a path or prefix within a stage.
pub(super) fn checked_path(path: &str) -> Result<String> {
    if path.starts_with('/') || path.contains('\0') || path.split('/').any(|part| part == "..") {
        return Err(Error::invalid(format!(
            "the path '{path}' would lead outside its stage; write it relative to the stage, without '..'"
        )));
    }
    let parts: Vec<&str> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let is_directory = !parts.is_empty() && (path.ends_with('/') || path.ends_with("/."));
    Ok(parts.join("/") + if is_directory { "/" } else { "" })
}

fn inspect(place: &Path) -> Result<Option<Metadata>> {
    match fs::symlink_metadata(place) {
        Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => Ok(None),
        found => found.map(Some).map_err(|cause| Error::io("read", place, &cause)),
    }
}

impl Stage {
    pub fn internal(database: &Disk, owner: ObjectId, label: String) -> Result<Self> {
        Ok(Self {
            root: database.elsewhere(&database.path(&stage_directory(owner)))?,
            database: database.clone(),
            is_internal: true,
            label,
            identity: format!("@{}/", owner.0),
            real_database: PathBuf::new(),
        })
    }

    pub fn external(database: &Disk, url: &str) -> Result<Self> {
        let (root, real_database) = (real_path(Path::new(local_path(url)?)), real_path(&database.path("")));
        if root.starts_with(&real_database) {
            return Err(Error::invalid(format!("{url} is inside the database; name a directory outside it")));
        }
        Ok(Self {
            identity: format!("{}/", root.to_string_lossy().trim_end_matches('/')),
            root: database.elsewhere(&root)?,
            database: database.clone(),
            is_internal: false,
            label: url.to_owned(),
            real_database,
        })
    }

    pub fn shown(&self, path: &str) -> String {
        format!("{}{path}", self.label)
    }

    /// What load history calls the file.
    pub fn key(&self, path: &str) -> String {
        format!("{}{path}", self.identity)
    }

    /// Where the file or directory of a checked path is or would be.
    pub(super) fn place(&self, path: &str) -> Result<PathBuf> {
        let is_file = !path.is_empty() && !path.ends_with('/');
        let suffix = if self.is_internal && is_file { STAGED } else { "" };
        let mut place = self.root.path("");
        for part in format!("{path}{suffix}").split_terminator('/') {
            place.push(part);
            let cause = match inspect(&place)? {
                Some(found) if found.is_symlink() => "a symbolic link",
                _ if place == self.real_database => "the database's own directory",
                _ => continue,
            };
            let (shown, place) = (self.shown(path), place.display());
            return Err(Error::invalid(format!(
                "{shown} would lead outside its stage: {place} is {cause}; use another path"
            )));
        }
        Ok(place)
    }

    pub(super) fn find(&self, path: &str) -> Result<Option<StagedFile>> {
        StagedFile::at(path.to_owned(), self.place(path)?)
    }

    /// The regular files whose paths begin with a checked prefix and are `wanted`.
    pub(super) fn list(&self, prefix: &str, wanted: &dyn Fn(&str) -> bool) -> Result<Listing> {
        let start = &prefix[..prefix.rfind('/').map_or(0, |slash| slash + 1)];
        let (mut listing, mut unvisited) = (Listing::default(), vec![(start.to_owned(), self.place(start)?)]);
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
                    let is_ours = entry.path() != self.real_database && entry.file_name() != "lost+found";
                    unvisited.extend((is_ours && path.starts_with(prefix)).then(|| (path + "/", entry.path())));
                    continue;
                }
                let is_whole = !path[directory.len()..].starts_with(UNFINISHED);
                let path = if self.is_internal { path.strip_suffix(STAGED) } else { is_whole.then_some(&*path) };
                if let Some(path) = path.filter(|path| path.starts_with(prefix) && wanted(path)) {
                    listing.files.extend(StagedFile::at(path.to_owned(), entry.path())?);
                }
            }
        }
        listing.files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(listing)
    }

    /// `None` if it is gone.
    pub(super) fn open(&self, file: &StagedFile) -> Result<Option<(File, FileState)>> {
        let Some(present) = file.look_again()? else { return Ok(None) };
        self.root.announce(FileOperation::Read, &file.path)?;
        let opened = File::open(&file.place).and_then(|opened| Ok((FileState::of(&opened.metadata()?), opened)));
        match opened {
            Err(cause) if cause.kind() == NotFound => Ok(None),
            Err(cause) => Err(Error::io("read", &file.place, &cause)),
            Ok((state, opened)) if state.inode == present.state.inode => Ok(Some((opened, state))),
            Ok(_) => Err(self.changed(file)),
        }
    }

    pub(super) fn changed(&self, file: &StagedFile) -> Error {
        let message = format!("{} changed while it was read; try again once it is complete", self.shown(&file.path));
        Error::new(ErrorKind::Conflict, message)
    }

    pub fn remove(&self, file: &StagedFile) -> Result<()> {
        self.root.announce(FileOperation::Remove, &file.path)?;
        match fs::remove_file(&file.place) {
            Err(cause) if cause.kind() != NotFound => Err(Error::io("delete", &file.place, &cause)),
            _ => Ok(()),
        }
    }
}

impl StagedFile {
    fn at(path: String, place: PathBuf) -> Result<Option<Self>> {
        Ok(inspect(&place)?.filter(Metadata::is_file).map(|found| Self { path, state: FileState::of(&found), place }))
    }

    pub(super) fn look_again(&self) -> Result<Option<Self>> {
        Self::at(self.path.clone(), self.place.clone())
    }
}
