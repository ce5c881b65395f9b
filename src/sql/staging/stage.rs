//! Where a stage's files are: in a directory or in a bucket, the database's or the user's.
//!
//! No path leaves its stage: `..` and absolute paths are refused.

use std::fmt::Display;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use super::in_bucket::InBucket;
use super::in_directory::{Directories, InDirectory, file_at, real_path};
use super::staged_file::{FileState, StagedFile};
use crate::Monitor;
use crate::catalog::{Catalog, stage_directory};
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Bucket, Storage, scheme_of};
use crate::version::ObjectId;

const FILE_SCHEME: &str = "file://";
/// Ends the name of each file of an internal stage, so that none passes for a partition.
pub(super) const STAGED: &str = ".staged";

#[derive(Clone)]
pub(crate) struct Stage {
    pub(super) catalog: Arc<Catalog>,
    pub(super) home: Home,
    pub is_internal: bool,
    /// Goes before a path where it is shown.
    pub label: String,
    /// Goes before a path in load history. Two stages on one directory have the same.
    identity: String,
}

#[derive(Clone)]
pub(super) enum Home {
    Directory(InDirectory),
    Bucket(InBucket),
}

#[derive(Default)]
pub(crate) struct Listing {
    /// In the order of their paths.
    pub files: Vec<StagedFile>,
    pub directories: Directories,
}

/// The path that a `file://` URL names.
pub(super) fn local_path(url: &str) -> Result<&str> {
    match url.split_at_checked(FILE_SCHEME.len()) {
        Some((scheme, path)) if scheme.eq_ignore_ascii_case(FILE_SCHEME) && !path.is_empty() => Ok(path),
        _ => Err(Error::unsupported(format!(
            "the URL '{url}' is not supported here; write one such as 'file:///data/landing/'"
        ))),
    }
}

fn is_remote(url: &str) -> bool {
    scheme_of(url).is_some_and(|scheme| scheme != "file")
}

/// The URL as a stage keeps it: absolute, so that it means the same in every process.
pub(crate) fn checked_url(catalog: &Arc<Catalog>, url: &str) -> Result<String> {
    if is_remote(url) {
        let bucket = Bucket::open(url, &catalog.disk)?;
        let stage = Stage::in_bucket(catalog, bucket.clone())?;
        return bucket.requests.probe().map(|()| stage.label);
    }
    let given = Path::new(local_path(url)?);
    let path = std::path::absolute(given).map_err(|cause| Error::io("find", given, &cause))?;
    if path.is_file() {
        return Err(Error::invalid(format!("{url} is a file; give the stage the directory that holds it")));
    }
    let url = format!("{FILE_SCHEME}{}/", path.to_string_lossy().trim_end_matches('/'));
    Stage::external(catalog, &url).map(|_| url)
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

impl Stage {
    pub fn internal(catalog: &Arc<Catalog>, owner: ObjectId, label: String) -> Result<Self> {
        let folder = stage_directory(owner);
        let home = match &catalog.storage {
            Storage::Directory(disk) => {
                Home::Directory(InDirectory { root: disk.elsewhere(&disk.path(&folder))?, reserved: Vec::new() })
            }
            Storage::Bucket(bucket) => {
                Home::Bucket(InBucket { bucket: bucket.clone(), folder: folder + "/", reserved: None })
            }
        };
        Ok(Self { catalog: catalog.clone(), home, is_internal: true, label, identity: format!("@{}/", owner.0) })
    }

    pub fn external(catalog: &Arc<Catalog>, url: &str) -> Result<Self> {
        if is_remote(url) {
            return Self::in_bucket(catalog, Bucket::open(url, &catalog.disk)?);
        }
        let (root, ours) =
            (real_path(Path::new(local_path(url)?)), [Some(&catalog.disk), catalog.storage.as_directory()]);
        let reserved: Vec<_> = ours.iter().flatten().map(|disk| real_path(&disk.path(""))).collect();
        if reserved.iter().any(|directory| root.starts_with(directory)) {
            return Err(Error::invalid(format!("{url} is inside the database; name a directory outside it")));
        }
        Ok(Self {
            identity: format!("{}/", root.to_string_lossy().trim_end_matches('/')),
            home: Home::Directory(InDirectory { root: catalog.disk.elsewhere(&root)?, reserved }),
            catalog: catalog.clone(),
            is_internal: false,
            label: url.to_owned(),
        })
    }

    fn in_bucket(catalog: &Arc<Catalog>, bucket: Bucket) -> Result<Self> {
        let (url, database) = (bucket.url("") + "/", catalog.storage.address() + "/");
        if url.starts_with(&database) {
            return Err(Error::invalid(format!("{url} is inside the database; name a folder outside it")));
        }
        let reserved = database.strip_prefix(&url).map(str::to_owned);
        let home = Home::Bucket(InBucket { bucket, folder: String::new(), reserved });
        Ok(Self { catalog: catalog.clone(), home, is_internal: false, identity: url.clone(), label: url })
    }

    pub fn shown(&self, path: &str) -> String {
        format!("{}{path}", self.label)
    }

    /// What load history calls the file.
    pub fn key(&self, path: &str) -> String {
        format!("{}{path}", self.identity)
    }

    pub fn is_in_bucket(&self) -> bool {
        matches!(self.home, Home::Bucket(_))
    }

    pub(super) fn stored_name(&self, path: &str) -> String {
        let is_file = !path.is_empty() && !path.ends_with('/');
        format!("{path}{}", if self.is_internal && is_file { STAGED } else { "" })
    }

    pub(super) fn find(&self, path: &str) -> Result<Option<StagedFile>> {
        match &self.home {
            Home::Directory(directory) => file_at(path, directory.place(self, path)?),
            Home::Bucket(bucket) => bucket.find(self, path),
        }
    }

    pub fn look_again(&self, file: &StagedFile) -> Result<Option<StagedFile>> {
        match &self.home {
            Home::Directory(_) => file_at(&file.path, file.place.clone()),
            Home::Bucket(bucket) => {
                Ok(bucket.find(self, &file.path)?.map(|now| StagedFile { state: file.state_now(now.clone()), ..now }))
            }
        }
    }

    /// The files whose paths begin with a checked prefix and are `wanted`.
    pub(super) fn list(&self, prefix: &str, wanted: &dyn Fn(&str) -> bool) -> Result<Listing> {
        let start = &prefix[..prefix.rfind('/').map_or(0, |slash| slash + 1)];
        let mut listing = match &self.home {
            Home::Directory(directory) => directory.list(self, start, prefix, wanted)?,
            Home::Bucket(bucket) => {
                let files = bucket.list(self, start, &|path| path.starts_with(prefix) && wanted(path))?;
                Listing { files, directories: Directories::default() }
            }
        };
        listing.files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(listing)
    }

    /// `None` if it is gone.
    pub(super) fn open(&self, file: &StagedFile, monitor: &Monitor) -> Result<Option<(File, FileState)>> {
        match &self.home {
            Home::Directory(directory) => directory.open(self, file),
            Home::Bucket(bucket) => bucket.open(self, file, monitor),
        }
    }

    pub fn remove(&self, files: &[StagedFile]) -> Result<()> {
        match &self.home {
            Home::Directory(directory) => files.iter().try_for_each(|file| directory.remove(file)),
            Home::Bucket(home) => {
                let keys = files.iter().map(|file| home.key(self, &file.path)).collect::<Result<Vec<_>>>()?;
                home.bucket.requests.remove(&keys)
            }
        }
    }

    pub(super) fn changed(&self, file: &StagedFile) -> Error {
        let message = format!("{} changed while it was read; try again once it is complete", self.shown(&file.path));
        Error::new(ErrorKind::Conflict, message)
    }

    pub(super) fn leads_outside(&self, path: &str, place: impl Display, what: &str) -> Error {
        let shown = self.shown(path);
        Error::invalid(format!("{shown} would lead outside its stage: {place} is {what}; use another path"))
    }
}
