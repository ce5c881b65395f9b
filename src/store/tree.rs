//! Whole trees of files in the database's directory, as internal stages are.

use std::fs;

use super::{Disk, FileOperation};
use crate::error::{ErrorKind, Result};

/// Files come and go while a tree is walked.
pub(super) fn unless_gone<T>(outcome: Result<T>) -> Result<Option<T>> {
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

    pub fn remove_tree(&self, key: &str) -> Result<()> {
        unless_gone(self.perform(FileOperation::Remove, key, |path| fs::remove_dir_all(path))).map(drop)
    }
}
