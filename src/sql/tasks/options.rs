//! A task's `NAME = value` options.

use super::Schedule;
use crate::catalog::{ObjectKind, Overlap, TaskDefinition};
use crate::error::{Error, Result};
use crate::sql::constant::{Constant, Properties};
use crate::sql::settings::Settings;
use crate::table::Database;

pub(crate) fn set_options(
    task: &mut TaskDefinition,
    comment: &mut Option<String>,
    mut given: Properties,
    database: &Database,
) -> Result<()> {
    given.apply("COMMENT", Constant::text, comment)?;
    given.apply("WAREHOUSE", Constant::text, &mut task.warehouse)?;
    given.apply("SCHEDULE", schedule, &mut task.schedule)?;
    given.apply("CONFIG", config, &mut task.config)?;
    if given.has("ALLOW_OVERLAPPING_EXECUTION") && given.has("OVERLAP_POLICY") {
        return Err(Error::invalid("OVERLAP_POLICY takes the place of ALLOW_OVERLAPPING_EXECUTION; give one of them"));
    }
    given.apply("ALLOW_OVERLAPPING_EXECUTION", allows_overlap, &mut task.overlap)?;
    given.apply("OVERLAP_POLICY", overlap, &mut task.overlap)?;
    given.apply_within("USER_TASK_TIMEOUT_MS", 0..=TaskDefinition::MAX_TIMEOUT_MILLIS, &mut task.timeout_millis)?;
    given.apply_within("TASK_AUTO_RETRY_ATTEMPTS", 0..=30, &mut task.retry_attempts)?;
    given.apply_within("SUSPEND_TASK_AFTER_NUM_FAILURES", 0..=u32::MAX, &mut task.failures_to_suspend)?;
    given.apply_within(
        "USER_TASK_MINIMUM_TRIGGER_INTERVAL_IN_SECONDS",
        1..=604_800,
        &mut task.trigger_interval_seconds,
    )?;
    set_parameters(task, &mut given, &database.connect())?;
    given.finish(ObjectKind::Task)
}

/// `scratch` is a connection on which they can be tried.
fn set_parameters(task: &mut TaskDefinition, given: &mut Properties, scratch: &Database) -> Result<()> {
    let mut settings = Settings::new(scratch);
    // The memory limit is the whole process's.
    for (name, ..) in settings.parameters.list().into_iter().filter(|(name, ..)| *name != "MEMORY_LIMIT") {
        let mut value = task.parameters.remove(name);
        given.apply(name, Constant::text, &mut value)?;
        task.parameters.extend(value.map(|value| (name.to_owned(), value)));
    }
    settings.set_parameters_from_text(scratch, &task.parameters)?;
    if !settings.parameters.autocommit {
        return Err(Error::unsupported("a task runs with AUTOCOMMIT on; write BEGIN TRANSACTION in its body instead"));
    }
    Ok(())
}

fn schedule(value: &Constant) -> Result<String> {
    let text = value.text()?;
    Schedule::parse(&text).map(|_| text)
}

fn config(value: &Constant) -> Result<String> {
    let text = value.text()?;
    match serde_json::from_str::<serde_json::Map<_, _>>(&text) {
        Ok(_) => Ok(text),
        Err(cause) => Err(Error::invalid(format!("CONFIG is invalid ({cause}); give a JSON object"))),
    }
}

fn allows_overlap(value: &Constant) -> Result<Overlap> {
    Ok(if value.boolean()? { Overlap::OnceRootHasEnded } else { Overlap::Never })
}

fn overlap(value: &Constant) -> Result<Overlap> {
    let text = value.text()?;
    Overlap::ALL.into_iter().find(|policy| policy.keyword().eq_ignore_ascii_case(&text)).ok_or_else(|| {
        let known = Overlap::ALL.map(Overlap::keyword).join(", ");
        Error::invalid(format!("OVERLAP_POLICY = {text} is invalid; choose one of {known}"))
    })
}
