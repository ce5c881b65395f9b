//! The files of a stage that lies in a bucket. An object appears whole, and is read from a copy of one version of it.

use std::fs::File;
use std::path::PathBuf;

use super::stage::{STAGED, Stage};
use super::staged_file::{FileState, StagedFile};
use crate::Monitor;
use crate::error::Result;
use crate::store::{Bucket, Object};

#[derive(Clone)]
pub(super) struct InBucket {
    pub bucket: Bucket,
    /// Goes before each path in its key.
    pub folder: String,
    /// An external stage may lie around the database's folder, whose objects are not the stage's.
    pub reserved: Option<String>,
}

fn staged(path: &str, object: Object) -> StagedFile {
    StagedFile { path: path.to_owned(), state: FileState::of_object(&object), place: PathBuf::new(), tag: object.tag }
}

impl InBucket {
    fn is_reserved(&self, path: &str) -> bool {
        self.reserved.as_ref().is_some_and(|reserved| path.starts_with(reserved))
    }

    /// The key of the object or folder of a checked path.
    pub fn key(&self, stage: &Stage, path: &str) -> Result<String> {
        match &self.reserved {
            Some(reserved) if self.is_reserved(path) => {
                Err(stage.leads_outside(path, self.bucket.url(reserved), "the database's own folder"))
            }
            _ => Ok(format!("{}{}", self.folder, stage.stored_name(path))),
        }
    }

    pub fn find(&self, stage: &Stage, path: &str) -> Result<Option<StagedFile>> {
        if path.is_empty() || path.ends_with('/') {
            return Ok(None);
        }
        Ok(self.bucket.requests.find(&self.key(stage, path)?)?.map(|object| staged(path, object)))
    }

    /// The objects below `start` whose paths are `wanted`.
    pub fn list(&self, stage: &Stage, start: &str, wanted: &dyn Fn(&str) -> bool) -> Result<Vec<StagedFile>> {
        let mut listed = Vec::new();
        self.bucket.requests.visit_below(&self.key(stage, start)?, &mut |mut object| {
            let key = std::mem::take(&mut object.key);
            let name = key.strip_prefix(&self.folder);
            let path = name.and_then(|name| if stage.is_internal { name.strip_suffix(STAGED) } else { Some(name) });
            listed.extend(path.filter(|path| !self.is_reserved(path) && wanted(path)).map(|path| staged(path, object)));
        })?;
        let mut files = Vec::with_capacity(listed.len());
        for file in listed {
            // The empty object `a/`, which marks a folder, is listed as `a`.
            if file.state.bytes > 0 || self.find(stage, &file.path)?.is_some_and(|found| found.state.bytes == 0) {
                files.push(file);
            }
        }
        Ok(files)
    }

    /// `None` if it is gone.
    pub fn open(&self, stage: &Stage, file: &StagedFile, monitor: &Monitor) -> Result<Option<(File, FileState)>> {
        let copy = self.bucket.download(&self.key(stage, &file.path)?, monitor)?;
        Ok(copy.map(|(copy, object)| (copy, file.state_now(staged(&file.path, object)))))
    }
}

impl StagedFile {
    /// A server may round the time of one object in one way in its listings, and in another elsewhere.
    pub(super) fn state_now(&self, now: Self) -> FileState {
        let is_same = self.tag.is_some() && (&self.tag, self.state.bytes) == (&now.tag, now.state.bytes);
        if is_same { self.state } else { now.state }
    }
}
