//! A file of a stage, and what tells whether it is still the same.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use twox_hash::XxHash64;

use crate::store::Object;

const NANOS_PER_SECOND: i64 = 1_000_000_000;

#[derive(Clone, Debug)]
pub(crate) struct StagedFile {
    /// Within its stage.
    pub path: String,
    pub state: FileState,
    /// Of a file in a directory.
    pub(super) place: PathBuf,
    /// The ETag of an object in a bucket.
    pub(super) tag: Option<String>,
}

/// All that changes when a file is written or replaced, short of its contents.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct FileState {
    pub bytes: u64,
    modified_nanos: i64,
    /// Unlike the time of modification, no program can set this back.
    changed_nanos: i64,
    /// A file's inode, or the hash of an object's ETag.
    pub(super) serial: u64,
}

impl FileState {
    pub(super) fn of(metadata: &Metadata) -> Self {
        let nanos = |seconds: i64, nanos| seconds.saturating_mul(NANOS_PER_SECOND).saturating_add(nanos);
        Self {
            bytes: metadata.len(),
            modified_nanos: nanos(metadata.mtime(), metadata.mtime_nsec()),
            changed_nanos: nanos(metadata.ctime(), metadata.ctime_nsec()),
            serial: metadata.ino(),
        }
    }

    pub(super) fn of_object(object: &Object) -> Self {
        let nanos = object.modified_seconds.saturating_mul(NANOS_PER_SECOND);
        let serial = XxHash64::oneshot(0, object.tag.as_deref().unwrap_or_default().as_bytes());
        Self { bytes: object.bytes, modified_nanos: nanos, changed_nanos: nanos, serial }
    }

    pub fn modified_micros(self) -> i64 {
        self.modified_nanos / 1000
    }

    /// When it came to be there as it is.
    pub fn arrived_micros(self) -> i64 {
        self.changed_nanos / 1000
    }

    pub(super) fn fingerprint(self) -> i64 {
        let parts = [self.bytes as i64, self.modified_nanos, self.changed_nanos, self.serial as i64];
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
