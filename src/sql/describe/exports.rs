//! Iceberg exports as rows.

use super::Report;
use crate::iceberg::{ExportInfo, ExportReport};

pub(crate) fn export_done(report: &ExportReport) -> Report {
    Report::of(std::slice::from_ref(report))
        .text("metadata_file", |report| report.snapshot.metadata_file.to_string_lossy())
        .number("snapshot_id", |report| report.snapshot.snapshot_id)
        .number("version", |report| report.snapshot.version.0)
        .number("rows", |report| report.snapshot.rows)
        .number("files_linked", |report| report.files_linked)
        .number("files_written", |report| report.files_written)
        .number("bytes_written", |report| report.bytes_written)
        .finish()
}

pub(super) fn list(exports: &[ExportInfo]) -> Report {
    Report::of(exports)
        .text("directory", |export| export.directory.to_string_lossy())
        .maybe_text("table_name", |export| Some(&export.snapshots.last()?.table))
        .maybe_number("version", |export| Some(export.snapshots.last()?.version.0))
        .maybe_number("rows", |export| Some(export.snapshots.last()?.rows))
        .number("snapshots", |export| export.snapshots.len())
        .time("exported_on", |export| Some(export.snapshots.last()?.exported_at))
        .maybe_text("metadata_file", |export| Some(export.snapshots.last()?.metadata_file.to_string_lossy()))
        .finish()
}
