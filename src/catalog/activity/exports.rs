//! The directories that hold Iceberg exports. What each holds is recorded in the directory itself.

use crate::catalog::{Reader, Writer};
use crate::error::Result;

pub(crate) struct ExportRecord {
    /// Absolute, and without symbolic links.
    pub directory: String,
    /// The Iceberg table's.
    pub uuid: String,
}

impl Reader {
    pub fn exports(&self) -> Result<Vec<ExportRecord>> {
        let sql = "SELECT directory, uuid FROM exports ORDER BY directory";
        self.all(sql, [], |row| Ok(ExportRecord { directory: row.get(0)?, uuid: row.get(1)? }))
    }
}

impl Writer<'_> {
    pub fn record_export(&self, export: &ExportRecord) -> Result<()> {
        let sql = "INSERT INTO exports VALUES (?1, ?2) ON CONFLICT (directory) DO UPDATE SET uuid = ?2";
        self.execute(sql, [&export.directory, &export.uuid]).map(drop)
    }

    pub fn forget_export(&self, directory: &str) -> Result<()> {
        self.execute("DELETE FROM exports WHERE directory = ?", [directory]).map(drop)
    }
}
