//! Where a database keeps what all of its users must reach: partitions, manifests and internal stages.

use super::Disk;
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
        match self {
            Self::Directory(disk) => disk.path("").display().to_string(),
        }
    }

    /// Makes sure that files can be kept below `key`, or says why not.
    pub fn prepare(&self, key: &str) -> Result<()> {
        match self {
            Self::Directory(disk) => disk.create_directory(key),
        }
    }
}
