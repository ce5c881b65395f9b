//! Where a database keeps what all of its users must reach: partitions, manifests and internal stages.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use bytes::Bytes;

use super::blob::Extent;
use super::tree::unless_gone;
use super::{Blob, Bucket, Disk, FileOperation, Location, scheme_of};
use crate::Monitor;
use crate::error::Result;

#[derive(Clone)]
pub(crate) enum Storage {
    Directory(Disk),
    Bucket(Bucket),
}

impl Storage {
    /// `address` is a URL or a directory. Nothing is asked of it yet. `local` is this machine's own directory.
    pub fn open(address: &str, local: &Disk) -> Result<Self> {
        match scheme_of(address).as_deref() {
            None => local.elsewhere(address.as_ref()).map(Self::Directory),
            Some("file") => local.elsewhere(address["file://".len()..].as_ref()).map(Self::Directory),
            Some(_) => Bucket::open(address, local).map(Self::Bucket),
        }
    }

    /// Bounds what this storage and its clones keep of a bucket on the local disk.
    pub fn limit_cache(&self, bytes: u64) {
        self.as_bucket().inspect(|bucket| bucket.limit_cache(bytes));
    }

    /// The same files, neither read from the cache nor added to it.
    pub fn uncached(&self) -> Self {
        self.as_bucket().map_or_else(|| self.clone(), |bucket| Self::Bucket(bucket.uncached()))
    }

    /// What another process opens it by. It holds no secret.
    pub fn address(&self) -> String {
        self.shown("")
    }

    /// What messages call a file.
    pub fn shown(&self, key: &str) -> String {
        match self {
            Self::Directory(disk) => disk.path(key).display().to_string(),
            Self::Bucket(bucket) => bucket.url(key),
        }
    }

    pub fn as_directory(&self) -> Option<&Disk> {
        if let Self::Directory(disk) = self { Some(disk) } else { None }
    }

    pub fn as_bucket(&self) -> Option<&Bucket> {
        if let Self::Bucket(bucket) = self { Some(bucket) } else { None }
    }

    /// Makes sure that files can be kept below `key`, or says why not.
    pub fn prepare(&self, key: &str) -> Result<()> {
        match self {
            Self::Directory(disk) => disk.create_directory(key),
            Self::Bucket(bucket) => bucket.prepare(key),
        }
    }

    /// Writes a file under a key that nobody has used. Its name is durable only after [`Self::sync_directory`].
    pub fn write_new(&self, key: &str, bytes: Bytes) -> Result<()> {
        match self {
            Self::Directory(disk) => disk.write_new(key, &bytes),
            Self::Bucket(bucket) => bucket.requests.write(key, bytes),
        }
    }

    /// The same, for a blob that has the file to itself.
    pub fn write_blob(&self, id: u64, key: &str, bytes: Bytes) -> Result<Blob> {
        self.write_new(key, bytes.clone())?;
        self.as_bucket().inspect(|bucket| bucket.keep(key, bytes.clone()));
        Ok(Blob::describe(id, &bytes, Location::File { key: key.to_owned(), offset: 0 }))
    }

    pub fn sync_directory(&self, key: &str) -> Result<()> {
        self.as_directory().map_or(Ok(()), |disk| disk.sync_directory(key))
    }

    /// Ascending runs of a blob, unverified. `None` if the file ends too soon.
    pub(super) fn read(&self, extent: Extent<'_>, runs: &[Range<usize>]) -> Result<Option<Vec<Bytes>>> {
        match self {
            Self::Directory(disk) => disk.perform(FileOperation::Read, extent.key, |path| {
                let file = File::open(path)?;
                runs.iter().map(|run| read_run(&file, extent.offset, run)).collect()
            }),
            Self::Bucket(bucket) => bucket.read(extent, runs),
        }
    }

    /// The names in a directory, each with its size if that comes at no cost.
    pub fn list(&self, key: &str) -> Result<Vec<(String, Option<u64>)>> {
        match self {
            Self::Directory(disk) => Ok(disk.list_if_present(key)?.into_iter().map(|name| (name, None)).collect()),
            Self::Bucket(bucket) => bucket.requests.list(key),
        }
    }

    /// `None` if there is no such file.
    pub fn size(&self, key: &str) -> Result<Option<u64>> {
        match self {
            Self::Directory(disk) => unless_gone(disk.size(key)),
            Self::Bucket(bucket) => Ok(bucket.requests.find(key)?.map(|object| object.bytes)),
        }
    }

    /// The key and size of each file, at any depth.
    pub fn files_below(&self, key: &str) -> Result<Vec<(String, u64)>> {
        match self {
            Self::Directory(disk) => disk.files_below(key),
            Self::Bucket(bucket) => {
                let mut files = Vec::new();
                bucket.requests.visit_below(key, &mut |object| files.push((object.key, object.bytes))).map(|()| files)
            }
        }
    }

    /// A file that is already gone counts as removed.
    pub fn remove(&self, keys: &[String]) -> Result<()> {
        match self {
            Self::Directory(disk) => Vec::from_iter(keys.iter().map(|key| disk.remove(key))).into_iter().collect(),
            Self::Bucket(bucket) => bucket.remove(keys),
        }
    }

    pub fn remove_tree(&self, key: &str) -> Result<()> {
        match self {
            Self::Directory(disk) => disk.remove_tree(key),
            Self::Bucket(_) => self.remove(&Vec::from_iter(self.files_below(key)?.into_iter().map(|(key, _)| key))),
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
            Self::Bucket(bucket) => Ok(bucket.download(key, &Monitor::default())?.map(|(file, _)| file)),
        }
    }

    fn write_copy(&self, key: &str, mut original: File) -> Result<u64> {
        match self {
            Self::Directory(disk) => disk.perform(FileOperation::Write, key, |path| {
                let mut copy = File::create_new(path)?;
                let size = io::copy(&mut original, &mut copy)?;
                copy.sync_all().map(|()| size)
            }),
            Self::Bucket(bucket) => bucket.requests.upload(key, &original, true),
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
