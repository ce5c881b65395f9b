//! The database's directory. Every operation on it passes the fault injector first.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::error::{Error, ErrorKind, Result};

/// Something that firndb is about to do to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub enum FileOperation {
    /// Create a directory.
    CreateDirectory,
    /// List a directory.
    List,
    /// Learn a file's size.
    LookUp,
    /// Create or change a file.
    Write,
    /// Make a file's contents, or a directory's entries, durable.
    Sync,
    /// Read a file.
    Read,
    /// Delete a file.
    Remove,
    /// Commit a durable transaction to the catalog.
    Commit,
    /// Learn that such a commit succeeded. A failure here is a lost acknowledgement.
    Acknowledge,
}

/// Sees each file operation before it happens, and can make it fail. For testing what a failure leaves behind.
#[doc(hidden)]
pub trait FaultInjector: Send + Sync {
    /// An error is treated as the operation's own, and the operation is not attempted.
    fn intercept(&self, operation: FileOperation, path: &Path) -> io::Result<()>;
}

/// Files are named by keys relative to the root, so that the directory can be copied or renamed.
#[derive(Clone)]
pub(crate) struct Disk {
    root: Arc<Path>,
    faults: Option<Arc<dyn FaultInjector>>,
}

impl Disk {
    pub fn new(root: &Path, faults: Option<Arc<dyn FaultInjector>>) -> Result<Self> {
        // Either would make a directory of that name, and a URL may hold a password.
        if let Some(scheme) = root.to_str().and_then(super::scheme_of) {
            return Err(Error::invalid(format!(
                "a URL that begins with {scheme}:// cannot stand for a directory; name a local directory, and give a \
                 bucket as the storage or PostgreSQL as the catalog"
            )));
        }
        if root == Path::new(":memory:") {
            return Err(Error::unsupported("a database cannot be kept in memory; use a temporary directory"));
        }
        // The embedding program may change its working directory later.
        let root = std::path::absolute(root).map_err(|cause| Error::io("open", root, &cause))?;
        Ok(Self { root: root.into(), faults })
    }

    /// Another directory, watched by the same fault injector.
    pub fn elsewhere(&self, root: &Path) -> Result<Self> {
        Self::new(root, self.faults.clone())
    }

    pub fn path(&self, key: &str) -> PathBuf {
        if key.is_empty() { self.root.to_path_buf() } else { self.root.join(key) }
    }

    pub fn perform<T>(
        &self,
        operation: FileOperation,
        key: &str,
        action: impl FnOnce(&Path) -> io::Result<T>,
    ) -> Result<T> {
        let path = self.path(key);
        let allowed = self.faults.as_ref().map_or(Ok(()), |faults| faults.intercept(operation, &path));
        allowed.and_then(|()| action(&path)).map_err(|cause| {
            let verb = match operation {
                FileOperation::CreateDirectory => "create the directory",
                FileOperation::List => "list the directory",
                FileOperation::LookUp => "look up",
                FileOperation::Write => "write",
                FileOperation::Sync => "sync",
                FileOperation::Read => "read",
                FileOperation::Remove => "delete",
                FileOperation::Commit | FileOperation::Acknowledge => "commit to",
            };
            Error::io(verb, &path, &cause)
        })
    }

    /// Announces an operation that SQLite carries out.
    pub fn announce(&self, operation: FileOperation, key: &str) -> Result<()> {
        if self.faults.is_some() { self.perform(operation, key, |_| Ok(())) } else { Ok(()) }
    }

    /// Creates a directory and any missing parents, durably.
    pub fn create_directory(&self, key: &str) -> Result<()> {
        self.perform(FileOperation::CreateDirectory, key, |path| {
            let missing: Vec<&Path> = path.ancestors().take_while(|ancestor| !ancestor.exists()).collect();
            fs::create_dir_all(path)?;
            missing.iter().filter_map(|created| created.parent()).try_for_each(|parent| File::open(parent)?.sync_all())
        })
    }

    pub fn list(&self, key: &str) -> Result<Vec<String>> {
        self.perform(FileOperation::List, key, |path| {
            fs::read_dir(path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
        })
    }

    /// For a directory that is made only when it is first needed.
    pub fn list_if_present(&self, key: &str) -> Result<Vec<String>> {
        self.list(key).or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(Vec::new()) } else { Err(error) })
    }

    /// Opens a file that a crash may lose, making its directory if need be.
    pub fn create_unsynced(&self, key: &str, options: &fs::OpenOptions) -> Result<File> {
        self.perform(FileOperation::Write, key, |path| match (options.open(path), path.parent()) {
            (Err(cause), Some(directory)) if cause.kind() == io::ErrorKind::NotFound => {
                // Another process may be making it too.
                _ = fs::create_dir(directory);
                options.open(path)
            }
            (opened, _) => opened,
        })
    }

    pub fn size(&self, key: &str) -> Result<u64> {
        self.perform(FileOperation::LookUp, key, |path| Ok(fs::metadata(path)?.len()))
    }

    /// Writes a file that must not exist yet. Its name is durable only after [`Self::sync_directory`].
    pub fn write_new(&self, key: &str, bytes: &[u8]) -> Result<()> {
        let file = self.perform(FileOperation::Write, key, |path| {
            let mut file = File::create_new(path)?;
            file.write_all(bytes)?;
            Ok(file)
        })?;
        self.perform(FileOperation::Sync, key, |_| file.sync_all())
    }

    pub fn create_unlinked(&self, key: &str) -> Result<File> {
        let file = self.perform(FileOperation::Write, key, |path| File::create_new(path))?;
        self.remove(key).map(|()| file)
    }

    pub fn sync_directory(&self, key: &str) -> Result<()> {
        self.perform(FileOperation::Sync, key, |path| File::open(path)?.sync_all())
    }

    /// Durable only after [`Self::sync_directory`].
    pub fn rename(&self, key: &str, new_key: &str) -> Result<()> {
        self.perform(FileOperation::Write, key, |path| fs::rename(path, self.path(new_key)))
    }

    /// Makes the root's own name durable, since whoever made the directory may not have.
    pub fn sync_own_name(&self) -> Result<()> {
        self.perform(FileOperation::Sync, "..", |parent| match File::open(parent) {
            // A parent that we may enter but not read is beyond us.
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => Ok(()),
            parent => parent?.sync_all(),
        })
    }

    /// A file that is already gone counts as removed.
    pub fn remove(&self, key: &str) -> Result<()> {
        self.perform(FileOperation::Remove, key, |path| match fs::remove_file(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        })
    }
}
