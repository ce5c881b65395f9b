//! Moves a local database to a shared catalog and storage.

use std::path::Path;

use crate::catalog::{DATA_DIRECTORY, STAGES_DIRECTORY};
use crate::error::Result;
use crate::table::Database;

impl Database {
    /// Moves the database in a directory, with all of its history, to the PostgreSQL `catalog`, and its files to
    /// `storage` unless they are shared already. Nothing else may have it open. From then on the directory opens the
    /// shared database; its old catalog and files are left there, unused.
    pub fn move_to(directory: impl AsRef<Path>, catalog: &str, storage: Option<&str>) -> Result<()> {
        let database = Self::open(&directory)?;
        let local = &database.engine().catalog;
        let moved = local.move_to(catalog, storage, |target| {
            [DATA_DIRECTORY, STAGES_DIRECTORY]
                .into_iter()
                .try_for_each(|key| local.storage.copy_tree(key, target, key).map(drop))
        });
        moved.map_err(|error| error.within(format_args!("cannot move {}", directory.as_ref().display())))
    }
}
