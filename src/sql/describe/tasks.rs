//! SHOW TASKS and TASK_HISTORY.

use datafusion::common::ScalarValue;

use super::Report;
use super::objects::identified;
use crate::catalog::{Activity, Attempt, Lineage, ObjectKind, Origin, RunState, Task, TaskRun};
use crate::error::{Error, Result};
use crate::sql::constant::Constant;
use crate::sql::context::Context;
use crate::sql::tasks::Schedule;
use crate::types::{Identifier, Name};

const DEFAULT_LIMIT: usize = 100;

pub(super) fn list(objects: Vec<Lineage>) -> Result<Report> {
    let tasks: Vec<Task> = objects.into_iter().map(Task::new).collect::<Result<_>>()?;
    let full_name = |task: &Task, name: &String| {
        let mut sibling = task.lineage.clone();
        sibling.object.name.clone_from(name);
        sibling.full_name()
    };
    let suspension = |task: &Task| match task.definition.activity {
        Activity::SuspendedByUser(at) => Some((at, "USER_SUSPENDED")),
        Activity::SuspendedByFailures(at) => Some((at, "SUSPENDED_DUE_TO_ERRORS")),
        Activity::NeverResumed | Activity::Resumed(_) => None,
    };
    let overlap = |task: &Task| task.definition.is_root().then(|| task.definition.overlap.unwrap_or_default());
    Ok(identified(&tasks, ObjectKind::Task, |task| &task.lineage)
        .text("id", |task| task.id().0.to_string())
        .maybe_text("comment", |task| task.lineage.object.comment.as_ref())
        .maybe_text("warehouse", |task| task.definition.warehouse.as_ref())
        .maybe_text("schedule", |task| task.definition.schedule.as_ref())
        .text("predecessors", |task| {
            serde_json::Value::from_iter(task.definition.after.iter().map(|name| full_name(task, name))).to_string()
        })
        .maybe_text("finalizes", |task| task.definition.finalizes.as_ref().map(|root| full_name(task, root)))
        .text("state", |task| if task.definition.is_resumed() { "started" } else { "suspended" })
        .text("definition", |task| &task.definition.body)
        .maybe_text("condition", |task| task.definition.condition.as_ref().map(|condition| &condition.sql))
        .maybe_text("overlap_policy", |task| overlap(task).map(|policy| policy.keyword()))
        .maybe_text("config", |task| task.definition.config.as_ref())
        .time("last_committed_on", |task| task.lineage.object.altered.micros)
        .time("last_suspended_on", |task| suspension(task).map(|(at, _)| at))
        .maybe_text("last_suspended_reason", |task| suspension(task).map(|(_, reason)| reason))
        .finish())
}

/// `None` if the function is another.
pub(crate) fn task_history_function(
    context: &Context<'_>,
    name: &str,
    positional: &[ScalarValue],
    named: &[(String, ScalarValue)],
) -> Option<Result<Report>> {
    super::names_function(name, "TASK_HISTORY").then(|| history(context, &Wanted::new(positional, named)?))
}

struct Wanted {
    /// The last parts of a task's full name.
    name: Vec<Identifier>,
    root: Option<u64>,
    from: i64,
    until: i64,
    only_errors: bool,
    limit: usize,
}

impl Wanted {
    fn new(positional: &[ScalarValue], named: &[(String, ScalarValue)]) -> Result<Self> {
        let malformed = |what: &str| {
            Error::invalid(format!(
                "TASK_HISTORY cannot take {what}; it takes TASK_NAME, ROOT_TASK_ID, SCHEDULED_TIME_RANGE_START, \
                 SCHEDULED_TIME_RANGE_END, RESULT_LIMIT and ERROR_ONLY, each as NAME => value"
            ))
        };
        if !positional.is_empty() {
            return Err(malformed("an argument without a name"));
        }
        let (from, until) = (i64::MIN, i64::MAX);
        let mut wanted = Self { name: Vec::new(), root: None, from, until, only_errors: false, limit: DEFAULT_LIMIT };
        for (name, value) in named {
            let value = Constant::new(name, value.clone());
            match name.as_str() {
                "TASK_NAME" => {
                    let text = value.text()?;
                    wanted.name = Name::parse(&text).map_or_else(|_| vec![Identifier::exact(text)], |name| name.0);
                }
                "ROOT_TASK_ID" => wanted.root = Some(value.whole()?),
                "SCHEDULED_TIME_RANGE_START" => wanted.from = value.micros()?,
                "SCHEDULED_TIME_RANGE_END" => wanted.until = value.micros()?,
                "RESULT_LIMIT" => wanted.limit = value.whole()?,
                "ERROR_ONLY" => wanted.only_errors = value.boolean()?,
                other => return Err(malformed(other)),
            }
        }
        Ok(wanted)
    }

    fn admits(&self, run: &TaskRun) -> bool {
        let mut parts = self.name.iter().rev().zip(run.names.iter().rev());
        parts.all(|(wanted, name)| wanted.find([name.as_str()].into_iter()).is_some())
            && self.root.is_none_or(|root| root == run.root.0)
            && (self.from..=self.until).contains(&run.scheduled_at)
            && (run.state.is_failure() || !self.only_errors)
    }
}

fn history(context: &Context<'_>, wanted: &Wanted) -> Result<Report> {
    context.statement.engine().catalog.fail_abandoned_task_runs()?;
    let mut runs = context.directory(|directory| {
        let mut runs = Vec::new();
        directory.reader.visit_task_runs(directory.now_micros, |run| {
            runs.extend(wanted.admits(&run).then_some(run));
            runs.len() < wanted.limit
        })?;
        for task in directory.list(None, ObjectKind::Task, false)? {
            let task = Task::new(task)?;
            let Some(resumed_at) = task.definition.resumed_at() else { continue };
            let state = directory.reader.root_state(task.id())?;
            if let Some(tick) = Schedule::of(&task.definition)?.and_then(|it| it.next_tick(resumed_at, state)) {
                let planned = TaskRun::planned(&task, &task, Attempt::first(&task, Origin::Schedule, tick), tick);
                runs.extend(wanted.admits(&planned).then_some(planned));
            }
        }
        Ok(runs)
    })?;
    runs.sort_by_key(|run| std::cmp::Reverse(run.scheduled_at));
    runs.truncate(wanted.limit);
    Ok(report(&runs))
}

fn report(runs: &[TaskRun]) -> Report {
    let has_begun = |run: &TaskRun| run.state != RunState::Scheduled;
    Report::of(runs)
        .maybe_text("QUERY_ID", |run| run.query_id.as_ref())
        .text("NAME", |run| &run.names[2])
        .text("DATABASE_NAME", |run| &run.names[0])
        .text("SCHEMA_NAME", |run| &run.names[1])
        .text("QUERY_TEXT", |run| &run.body)
        .maybe_text("CONDITION_TEXT", |run| run.condition.as_ref())
        .text("STATE", |run| match run.state {
            RunState::Scheduled => "SCHEDULED",
            RunState::Executing => "EXECUTING",
            RunState::Succeeded => "SUCCEEDED",
            RunState::Skipped => "SKIPPED",
            RunState::Failed => "FAILED",
            RunState::FailedAndSuspended => "FAILED_AND_AUTO_SUSPENDED",
            RunState::Cancelled => "CANCELLED",
        })
        .maybe_text("ERROR_CODE", |run| run.error.as_ref().map(|(kind, _)| kind))
        .maybe_text("ERROR_MESSAGE", |run| run.error.as_ref().map(|(_, message)| message))
        .time("SCHEDULED_TIME", |run| run.scheduled_at)
        .time("QUERY_START_TIME", |run| run.started_at.filter(|_| run.state != RunState::Skipped))
        .time("NEXT_SCHEDULED_TIME", |run| run.attempt.next_tick)
        .time("COMPLETED_TIME", |run| run.ended_at)
        .text("ROOT_TASK_ID", |run| run.root.0.to_string())
        .maybe_number("GRAPH_VERSION", |run| has_begun(run).then_some(run.attempt.graph_version))
        .number("RUN_ID", |run| run.attempt.scheduled_at / 1000)
        .maybe_text("RETURN_VALUE", |run| run.return_value.as_ref())
        .text("SCHEDULED_FROM", |run| match run.attempt.origin {
            Origin::Schedule => "SCHEDULE",
            Origin::Trigger => "TRIGGER",
            Origin::ExecuteTask => "EXECUTE_TASK",
            Origin::ManualRetry => "MANUAL RETRY",
            Origin::AutomaticRetry => "AUTOMATIC RETRY",
        })
        .number("ATTEMPT_NUMBER", |run| run.attempt.number)
        .maybe_text("CONFIG", |run| run.attempt.config.as_ref())
        .maybe_text("GRAPH_RUN_GROUP_ID", |run| has_begun(run).then_some(&run.attempt.group))
        .finish()
}
