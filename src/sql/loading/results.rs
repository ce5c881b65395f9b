//! The rows that COPY and VALIDATE return.

use arrow::array::RecordBatch;

use crate::catalog::{Load, LoadJob, LoadStatus, RejectedRow};
use crate::error::Result;
use crate::sql::describe::{Columns, Report};
use crate::sql::result::Output;
use crate::sql::staging::Stage;

pub(in crate::sql) fn load_report(stage: &Stage, loads: &[Load]) -> Result<Output> {
    if loads.is_empty() {
        return Output::status("Copy executed with 0 files processed.");
    }
    Report::of(loads)
        .text("file", |load| stage.shown(&load.path))
        .text("status", |load| match load.status() {
            LoadStatus::Loaded => "LOADED",
            LoadStatus::PartiallyLoaded => "PARTIALLY_LOADED",
            LoadStatus::Failed => "LOAD_FAILED",
        })
        .number("rows_parsed", |load| load.rows_parsed)
        .number("rows_loaded", |load| load.rows_loaded)
        .number("error_limit", |load| load.error_limit)
        .number("errors_seen", |load| load.errors_seen)
        .maybe_text("first_error", |load| load.first_error.as_ref().map(|row| &row.message))
        .maybe_number("first_error_line", |load| load.first_error.as_ref()?.line)
        .maybe_number("first_error_character", |load| load.first_error.as_ref()?.character)
        .maybe_text("first_error_column_name", |load| load.first_error.as_ref()?.column.as_ref())
        .finish()
        .into_output()
}

/// Its category, Snowflake's code for that, and the standard's.
fn classify(row: &RejectedRow) -> (&'static str, i64, &'static str) {
    match (&row.column, row.character, row.row_number) {
        (_, _, None) => ("other", 100_000, "22000"),
        (Some(_), Some(_), _) => ("conversion", 100_038, "22018"),
        (None, Some(_), _) => ("parsing", 100_080, "22000"),
        (_, None, _) => ("check_constraint", 100_072, "22000"),
    }
}

fn rejected_columns(rows: &[RejectedRow]) -> Columns<'_, RejectedRow> {
    Report::of(rows)
        .text("ERROR", |row| &row.message)
        .text("FILE", |row| &row.path)
        .maybe_number("LINE", |row| row.line)
        .maybe_number("CHARACTER", |row| row.character)
        .maybe_number("BYTE_OFFSET", |row| row.byte_offset)
        .text("CATEGORY", |row| classify(row).0)
        .number("CODE", |row| classify(row).1)
        .text("SQL_STATE", |row| classify(row).2)
        .maybe_text("COLUMN_NAME", |row| row.column.as_ref())
        .maybe_number("ROW_NUMBER", |row| row.row_number)
        .maybe_number("ROW_START_LINE", |row| row.line)
        .maybe_text("REJECTED_RECORD", |row| row.record.as_ref())
}

pub(crate) fn rejected_batch(rows: &[RejectedRow]) -> Result<RecordBatch> {
    rejected_columns(rows).finish().into_batch()
}

pub(super) fn rejected_by_pipe(job: Option<&LoadJob>, rows: &[RejectedRow]) -> Result<RecordBatch> {
    let id = job.map(|job| job.id.to_string());
    let columns = rejected_columns(rows).maybe_text("JOB_ID", |_| id.clone());
    columns.time("LAST_LOAD_TIME", |_| job.map(|job| job.started_at)).finish().into_batch()
}
