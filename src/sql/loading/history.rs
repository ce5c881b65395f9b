//! COPY_HISTORY, as a view and as a function.

use std::sync::Arc;

use datafusion::catalog::TableProvider;

use super::functions::{period, pipe_target, resolve};
use crate::catalog::{Lineage, Load, LoadJob, LoadStatus, ObjectKind};
use crate::error::Result;
use crate::sql::constant::{Constant, Properties};
use crate::sql::context::Context;
use crate::sql::describe::Report;

pub(super) fn copy_history_function(context: &Context<'_>, given: &mut Properties) -> Result<Arc<dyn TableProvider>> {
    let mut named =
        |argument, kind| given.take(argument, Constant::text)?.map(|name| resolve(context, &name, kind)).transpose();
    let (table, pipe) = (named("TABLE_NAME", ObjectKind::Table)?, named("PIPE_NAME", ObjectKind::Pipe)?);
    let tables = match (table, &pipe) {
        (Some(table), _) => vec![table],
        (None, Some(pipe)) => vec![context.statement.live(pipe_target(context, pipe)?, "the pipe's table")?],
        (None, None) => context.directory(|directory| directory.list(None, ObjectKind::Table, false))?,
    };
    let period = period(given)?;
    let admits =
        |job: &LoadJob| period.contains(&job.started_at) && pipe.as_ref().is_none_or(|pipe| job.is_by(pipe.object.id));
    copy_history(context, &tables, &admits)?.into_table()
}

pub(in crate::sql) fn copy_history(
    context: &Context<'_>,
    tables: &[Lineage],
    admits: &dyn Fn(&LoadJob) -> bool,
) -> Result<Report> {
    let mut rows: Vec<(&Lineage, LoadJob, Load)> = Vec::new();
    for table in tables {
        let loads = context.directory(|directory| directory.reader.loads(table.object.id))?;
        rows.extend(loads.into_iter().filter(|(job, _)| admits(job)).map(|(job, load)| (table, job, load)));
    }
    Ok(Report::of(&rows)
        .text("FILE_NAME", |(.., load)| &load.path)
        .text("STAGE_LOCATION", |(_, job, _)| &job.stage_location)
        .time("LAST_LOAD_TIME", |(_, job, _)| job.started_at)
        .number("ROW_COUNT", |(.., load)| load.rows_loaded)
        .number("ROW_PARSED", |(.., load)| load.rows_parsed)
        .number("FILE_SIZE", |(.., load)| load.bytes)
        .maybe_text("FIRST_ERROR_MESSAGE", |(.., load)| load.first_error.as_ref().map(|row| &row.message))
        .maybe_number("FIRST_ERROR_LINE_NUMBER", |(.., load)| load.first_error.as_ref()?.line)
        .maybe_number("FIRST_ERROR_CHARACTER_POS", |(.., load)| load.first_error.as_ref()?.character)
        .maybe_text("FIRST_ERROR_COLUMN_NAME", |(.., load)| load.first_error.as_ref()?.column.as_ref())
        .number("ERROR_COUNT", |(.., load)| load.errors_seen)
        .number("ERROR_LIMIT", |(.., load)| load.error_limit)
        .text("STATUS", |(.., load)| match load.status() {
            LoadStatus::Loaded => "Loaded",
            LoadStatus::PartiallyLoaded => "Partially loaded",
            LoadStatus::Failed => "Load failed",
        })
        .maybe_text("TABLE_CATALOG_NAME", |(table, ..)| table.container_name(0))
        .maybe_text("TABLE_SCHEMA_NAME", |(table, ..)| table.container_name(1))
        .text("TABLE_NAME", |(table, ..)| &table.object.name)
        .maybe_text("BRANCH_NAME", |(_, job, _)| job.branch.as_ref())
        .maybe_text("PIPE_NAME", |(_, job, _)| job.pipe.as_ref().map(|(_, name)| name))
        .text("JOB_ID", |(_, job, _)| job.id.to_string())
        .finish())
}
