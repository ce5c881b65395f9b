//! The public face of exports: making or refreshing, listing and dropping them.

use std::path::{Path, PathBuf};

use super::directory::{ExportDirectory, Place};
use super::history::History;
use super::metadata::metadata_key;
use super::{snapshot, values};
use crate::Monitor;
use crate::catalog::{ExportRecord, Reader};
use crate::error::{Error, ErrorKind, Result};
use crate::table::{At, Database, Table};
use crate::version::Version;

/// What [`Table::export_iceberg`] exports. The default is the present, and no loss of digits.
#[derive(Clone, Debug)]
pub struct ExportOptions {
    at: At,
    truncates_nanoseconds: bool,
    monitor: Monitor,
}

impl Default for ExportOptions {
    fn default() -> Self {
        Self { at: At::Now, truncates_nanoseconds: false, monitor: Monitor::default() }
    }
}

impl ExportOptions {
    /// Exports the rows as they were, in today's columns.
    #[must_use]
    pub fn at(self, at: impl Into<At>) -> Self {
        Self { at: at.into(), ..self }
    }

    /// Cuts times to the microseconds that Iceberg keeps. Otherwise a time with more digits fails the export.
    #[must_use]
    pub fn truncate_nanoseconds(self, truncates_nanoseconds: bool) -> Self {
        Self { truncates_nanoseconds, ..self }
    }

    /// Counts the reading on `monitor`, which can also cancel the export.
    #[must_use]
    pub fn monitor(self, monitor: &Monitor) -> Self {
        Self { monitor: monitor.clone(), ..self }
    }
}

/// One snapshot of an Iceberg export.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExportedSnapshot {
    /// The file that Iceberg readers open to see this snapshot as the current one.
    pub metadata_file: PathBuf,
    /// Iceberg's id for it.
    pub snapshot_id: i64,
    /// The table's full name at the time.
    pub table: String,
    /// The version of the table that it holds.
    pub version: Version,
    /// The rows of that version.
    pub rows: u64,
    /// When it was exported, in microseconds since 1970.
    pub exported_at: i64,
}

/// What [`Table::export_iceberg`] did. Files that the export had already are not counted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExportReport {
    /// The new snapshot.
    pub snapshot: ExportedSnapshot,
    /// Partitions that the export shares with the database.
    pub files_linked: u64,
    /// Partitions that were copied or rewritten, and files of deletions.
    pub files_written: u64,
    /// The size of the files written.
    pub bytes_written: u64,
}

/// An Iceberg export that has not been dropped.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExportInfo {
    /// The Iceberg table's location.
    pub directory: PathBuf,
    /// Oldest first. Empty if the directory has been removed or changed, or its first export did not finish.
    pub snapshots: Vec<ExportedSnapshot>,
}

impl Table {
    /// Adds a snapshot to the Iceberg table in `directory`, which for the first must be missing or empty.
    ///
    /// Partitions are shared by hard links where Iceberg can read them as they are. Every snapshot stays readable,
    /// whatever happens to the table, until [`Database::drop_export`].
    pub fn export_iceberg(&self, directory: impl AsRef<Path>, options: &ExportOptions) -> Result<ExportReport> {
        let place = Place::lock(self.database(), directory.as_ref(), &options.monitor)?;
        let mut rows = self.at(options.at.clone())?;
        rows.source.monitor = options.monitor.clone();
        let export = || {
            if !options.truncates_nanoseconds {
                values::refuse_nanoseconds(&rows)?;
            }
            let mut directory = place.claim()?;
            let history = snapshot::add(&rows, &mut directory).inspect_err(|_| place.undo(&directory))?;
            let snapshot =
                snapshots(&directory, &history).pop().ok_or_else(|| Error::internal("no snapshot was added"))?;
            let (files_linked, files_written, bytes_written) = directory.data_added();
            Ok(ExportReport { snapshot, files_linked, files_written, bytes_written })
        };
        export().map_err(|error: Error| error.within(format_args!("cannot export {}", rows.source.table)))
    }
}

impl Database {
    /// Every Iceberg export, in order of directory.
    pub fn exports(&self) -> Result<Vec<ExportInfo>> {
        let catalog = &self.engine().catalog;
        let describe = |record: ExportRecord| {
            let directory = ExportDirectory::of(&catalog.disk, &record)?;
            // One that cannot be read must not hide the others.
            let history = History::read(&directory).unwrap_or_default();
            Ok(ExportInfo { snapshots: snapshots(&directory, &history), directory: record.directory.into() })
        };
        catalog.read(Reader::exports)?.into_iter().map(describe).collect()
    }

    /// Deletes an Iceberg export, with all of its snapshots.
    pub fn drop_export(&self, directory: impl AsRef<Path>) -> Result<()> {
        self.drop_export_with(directory.as_ref(), &Monitor::default())
    }

    pub(crate) fn drop_export_with(&self, directory: &Path, monitor: &Monitor) -> Result<()> {
        let place = Place::lock(self, directory, monitor)?;
        let missing = || {
            let message = format!("{} is not an export of this database; SHOW EXPORTS lists them", directory.display());
            Error::new(ErrorKind::NotFound, message)
        };
        place.release(&place.recorded()?.ok_or_else(missing)?)
    }
}

fn snapshots(directory: &ExportDirectory, history: &History) -> Vec<ExportedSnapshot> {
    let describe = |snapshot: &super::history::Snapshot| ExportedSnapshot {
        metadata_file: directory.disk.path(&metadata_key(snapshot.sequence)),
        snapshot_id: snapshot.id,
        table: snapshot.table_name.clone(),
        version: snapshot.version,
        rows: snapshot.rows,
        exported_at: snapshot.millis * 1000,
    };
    history.snapshots.iter().map(describe).collect()
}
