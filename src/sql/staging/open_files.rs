//! Finds the files that some process is still writing, as far as the system shows: on Linux, for processes whose
//! open files we may see.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;

use super::stage::{Home, Stage};
use super::staged_file::StagedFile;

const OWNER_WRITES: u32 = 0o200;

/// By inode.
pub(crate) struct OpenForWriting(HashSet<u64>);

impl OpenForWriting {
    pub fn in_stage(stage: &Stage) -> Self {
        let (Home::Directory(directory), false) = (&stage.home, stage.is_internal) else { return Self(HashSet::new()) };
        let root = directory.root.path("");
        let entries = |directory| fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
        // The permissions of a descriptor's link tell how the file was opened.
        let written = entries("/proc".into())
            .flat_map(|process| entries(process.join("fd")))
            .filter(|link| fs::read_link(link).is_ok_and(|target| target.starts_with(&root)))
            .filter(|link| fs::symlink_metadata(link).is_ok_and(|link| link.mode() & OWNER_WRITES != 0));
        Self(written.filter_map(|link| fs::metadata(link).ok()).map(|file| file.ino()).collect())
    }

    pub fn holds(&self, file: &StagedFile) -> bool {
        self.0.contains(&file.state.serial)
    }
}
