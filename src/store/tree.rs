//! Whole trees of files in the database's directory, as internal stages are.

use std::fs::{self, File};

use super::{Disk, FileOperation};
use crate::error::{ErrorKind, Result};

/// Files come and go while a tree is walked.
fn unless_gone<T>(outcome: Result<T>) -> Result<Option<T>> {
    outcome.map(Some).or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(None) } else { Err(error) })
}

impl Disk {
    /// The key and size of each file.
    pub fn files_below(&self, key: &str) -> Result<Vec<(String, u64)>> {
        let (mut files, mut directories) = (Vec::new(), vec![key.to_owned()]);
        while let Some(directory) = directories.pop() {
            for name in self.list_if_present(&directory)? {
                let key = format!("{directory}/{name}");
                match unless_gone(self.perform(FileOperation::Read, &key, |path| fs::symlink_metadata(path)))? {
                    Some(found) if found.is_dir() => directories.push(key),
                    found => files.extend(found.map(|found| (key, found.len()))),
                }
            }
        }
        Ok(files)
    }

    /// Copies durably, and returns the size of each file copied.
    pub fn copy_tree(&self, key: &str, target: &Self, target_key: &str) -> Result<Vec<u64>> {
        let (mut sizes, mut directories) = (Vec::new(), std::collections::BTreeSet::new());
        for (file, _) in self.files_below(key)? {
            let opened = self.perform(FileOperation::Read, &file, |path| File::open(path));
            let Some(mut original) = unless_gone(opened)? else { continue };
            let copy_key = format!("{target_key}{}", &file[key.len()..]);
            let directory = copy_key.rsplit_once('/').map_or("", |(directory, _)| directory);
            if directories.insert(directory.to_owned()) {
                target.create_directory(directory)?;
            }
            sizes.push(target.perform(FileOperation::Write, &copy_key, |path| {
                let mut copy = File::create_new(path)?;
                let size = std::io::copy(&mut original, &mut copy)?;
                copy.sync_all().map(|()| size)
            })?);
        }
        directories.iter().try_for_each(|directory| target.sync_directory(directory)).map(|()| sizes)
    }

    pub fn remove_tree(&self, key: &str) -> Result<()> {
        unless_gone(self.perform(FileOperation::Remove, key, |path| fs::remove_dir_all(path))).map(drop)
    }
}
