//! Where a database keeps what all of its users must reach: partitions, manifests and internal stages.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use bytes::Bytes;

use super::tree::unless_gone;
use super::{Blob, Disk, FileOperation, Location};
use crate::error::Result;

#[derive(Clone)]
pub(crate) enum Storage {
    Directory(Disk),
}

impl Storage {
    /// `address` is a URL or a directory. Nothing is asked of it yet. `local` is this machine's own directory.
    pub fn open(address: &str, local: &Disk) -> Result<Self> {
        local.elsewhere(address.as_ref()).map(Self::Directory)
    }

    /// What another process opens it by. It holds no secret.
    pub fn address(&self) -> String {
        self.shown("")
    }

    /// What messages call a file.
    pub fn shown(&self, key: &str) -> String {
        match self {
            Self::Directory(disk) => disk.path(key).display().to_string(),
        }
    }

    pub fn as_directory(&self) -> Option<&Disk> {
        match self {
            Self::Directory(disk) => Some(disk),
        }
    }

    /// Makes sure that files can be kept below `key`, or says why not.
    pub fn prepare(&self, key: &str) -> Result<()> {
        match self {
            Self::Directory(disk) => disk.create_directory(key),
        }
    }

    /// Writes a file under a key that nobody has used. Its name is durable only after [`Self::sync_directory`].
    pub fn write_new(&self, key: &str, bytes: Bytes) -> Result<()> {
        match self {
            Self::Directory(disk) => disk.write_new(key, &bytes),
        }
    }

    /// The same, for a blob that has the file to itself.
    pub fn write_blob(&self, id: u64, key: &str, bytes: Bytes) -> Result<Blob> {
        self.write_new(key, bytes.clone())?;
        Ok(Blob::describe(id, &bytes, Location::File { key: key.to_owned(), offset: 0 }))
    }

    pub fn sync_directory(&self, key: &str) -> Result<()> {
        match self {
            Self::Directory(disk) => disk.sync_directory(key),
        }
    }

    /// Ascending runs of the bytes from `offset` on, unverified. `None` if the file ends too soon.
    pub(super) fn read(&self, key: &str, offset: u64, runs: &[Range<usize>]) -> Result<Option<Vec<Bytes>>> {
        match self {
            Self::Directory(disk) => disk.perform(FileOperation::Read, key, |path| {
                let file = File::open(path)?;
                runs.iter().map(|run| read_run(&file, offset, run)).collect()
            }),
        }
    }

    /// The names in a directory, each with its size if that comes at no cost.
    pub fn list(&self, key: &str) -> Result<Vec<(String, Option<u64>)>> {
        match self {
            Self::Directory(disk) => Ok(disk.list_if_present(key)?.into_iter().map(|name| (name, None)).collect()),
        }
    }

    /// `None` if there is no such file.
    pub fn size(&self, key: &str) -> Result<Option<u64>> {
        match self {
            Self::Directory(disk) => unless_gone(disk.size(key)),
        }
    }

    /// The key and size of each file, at any depth.
    pub fn files_below(&self, key: &str) -> Result<Vec<(String, u64)>> {
        match self {
            Self::Directory(disk) => disk.files_below(key),
        }
    }

    /// A file that is already gone counts as removed. One that cannot be removed does not spare the others.
    pub fn remove(&self, keys: &[String]) -> Result<()> {
        match self {
            Self::Directory(disk) => Vec::from_iter(keys.iter().map(|key| disk.remove(key))).into_iter().collect(),
        }
    }

    pub fn remove_tree(&self, key: &str) -> Result<()> {
        match self {
            Self::Directory(disk) => disk.remove_tree(key),
        }
    }

    /// Copies durably, without holding any file in memory, and returns the size of each file copied.
    pub fn copy_tree(&self, key: &str, target: &Self, target_key: &str) -> Result<Vec<u64>> {
        let (mut sizes, mut directories) = (Vec::new(), BTreeSet::new());
        for (file, _) in self.files_below(key)? {
            let Some(original) = self.open_file(&file)? else { continue };
            let copy_key = format!("{target_key}{}", &file[key.len()..]);
            let directory = copy_key.rsplit_once('/').map_or("", |(directory, _)| directory);
            if let Some(disk) = target.as_directory()
                && directories.insert(directory.to_owned())
            {
                disk.create_directory(directory)?;
            }
            sizes.push(target.write_copy(&copy_key, original)?);
        }
        directories.iter().try_for_each(|directory| target.sync_directory(directory)).map(|()| sizes)
    }

    fn open_file(&self, key: &str) -> Result<Option<File>> {
        match self {
            Self::Directory(disk) => unless_gone(disk.perform(FileOperation::Read, key, |path| File::open(path))),
        }
    }

    fn write_copy(&self, key: &str, mut original: File) -> Result<u64> {
        match self {
            Self::Directory(disk) => disk.perform(FileOperation::Write, key, |path| {
                let mut copy = File::create_new(path)?;
                let size = io::copy(&mut original, &mut copy)?;
                copy.sync_all().map(|()| size)
            }),
        }
    }
}

/// `None` if the file ends too soon.
pub(super) fn read_run(file: &File, offset: u64, run: &Range<usize>) -> io::Result<Option<Bytes>> {
    let mut bytes = vec![0; run.len()];
    match file.read_exact_at(&mut bytes, offset + run.start as u64) {
        Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
        outcome => outcome.map(|()| Some(bytes.into())),
    }
}
