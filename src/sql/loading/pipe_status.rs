//! SYSTEM$PIPE_STATUS. It is worked out from the catalog and the stage, so it holds whether or not a service runs.

use chrono::{DateTime, SecondsFormat};
use serde_json::json;

use super::functions::pipe_target;
use crate::catalog::{Lineage, PipeState};
use crate::error::{ErrorKind, Result};
use crate::sql::Session;
use crate::sql::context::Context;
use crate::sql::staging::pending_files;

pub(in crate::sql) fn pipe_status(context: &Context<'_>, pipe: &Lineage) -> Result<String> {
    context.inputs.borrow_mut().has_others = true;
    let (definition, statement, table) = (pipe.pipe_definition()?, context.statement, pipe_target(context, pipe));
    let met = context.directory(|directory| directory.reader.pipe_files(pipe.object.id))?;
    let mut session = Session::for_pipe(statement.database(), pipe, &statement.monitor)?;
    let plan = session.check_pipe(pipe);
    let pending = plan.and_then(|selection| pending_files(&selection, definition.auto_ingest, &met));
    let state = match (definition.state, &pending) {
        (PipeState::Cloned, _) if definition.auto_ingest => "STOPPED_CLONED",
        (PipeState::Cloned | PipeState::Paused, _) => "PAUSED",
        (_, Ok(_)) => "RUNNING",
        _ if table.is_err() => "STOPPED_MISSING_TABLE",
        (_, Err(error)) if error.kind() == ErrorKind::Io => "STALLED_STAGE_PERMISSION_ERROR",
        _ if session.pipe_ends(pipe).is_err_and(|error| error.kind() == ErrorKind::NotFound) => "STOPPED_STAGE_DROPPED",
        _ => "STALLED_COMPILATION_ERROR",
    };
    let mut status = json!({ "executionState": state, "pendingFileCount": pending.as_ref().map_or(0, Vec::len) });
    if let Err(error) = pending {
        status["error"] = error.to_string().into();
    }
    let last =
        table.ok().map(|table| context.directory(|it| it.reader.last_load(table, |job| job.is_by(pipe.object.id))));
    if let Some((job, load)) = last.transpose()?.flatten() {
        let time = DateTime::from_timestamp_micros(job.started_at)
            .map(|time| time.to_rfc3339_opts(SecondsFormat::Millis, true));
        (status["lastIngestedTimestamp"], status["lastIngestedFilePath"]) = (time.into(), load.path.into());
    }
    Ok(status.to_string())
}
