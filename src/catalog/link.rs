//! The file by which a directory stands for a database whose catalog is shared.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::store::{Disk, FileOperation, LeaseId};

pub(super) const LINK_FILE: &str = "firndb.link";

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Link {
    /// Without a password.
    pub catalog: String,
    /// The directory's caches are good for this database only.
    pub identity: i64,
}

impl Link {
    pub fn read(disk: &Disk) -> Result<Self> {
        let text = disk.perform(FileOperation::Read, LINK_FILE, |path| std::fs::read(path))?;
        serde_json::from_slice(&text).map_err(|cause| {
            let file = disk.path(LINK_FILE);
            Error::invalid(format!(
                "{} is damaged ({cause}); name the catalog again in a new directory",
                file.display()
            ))
        })
    }

    pub fn write(&self, disk: &Disk) -> Result<()> {
        let unfinished = format!("{LINK_FILE}-{}", LeaseId::random());
        disk.write_new(&unfinished, &serde_json::to_vec_pretty(self).map_err(Error::internal)?)?;
        disk.rename(&unfinished, LINK_FILE)?;
        disk.sync_directory("")
    }
}
