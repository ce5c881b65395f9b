//! EXECUTE TASK: a run in the caller's process, which needs no server.

use std::sync::Arc;
use std::time::Duration;

use super::progress::Progress;
use super::run::{GraphRun, current_state, overlaps_forbidden_run};
use super::{GraphOutcome, TaskOrder};
use crate::catalog::{Attempt, Origin, Task, TaskGraph, Writer};
use crate::error::{Error, ErrorKind, Result};
use crate::{Database, Monitor};

const MAX_NESTING: usize = 16;
const PAUSE: Duration = Duration::from_millis(10);

/// Waits for any run that it may not overlap as for a lock, then runs the graph to its end.
pub(crate) fn execute_task(database: &Database, order: &TaskOrder, monitor: &Monitor) -> Result<GraphOutcome> {
    let (catalog, root) = (&database.engine().catalog, &order.root);
    if order.callers.contains(&root.object.id) || order.callers.len() == MAX_NESTING {
        return Err(Error::new(
            ErrorKind::LimitExceeded,
            format!(
                "{root} is executed from within its own run, or {MAX_NESTING} deep in others; link tasks with AFTER"
            ),
        ));
    }
    let (started, task) = (catalog.clock.now_micros(), Task::new(root.clone())?);
    loop {
        catalog.fail_abandoned_task_runs()?;
        if !catalog.read(|reader| overlaps_forbidden_run(reader, &task))? {
            let graph = Arc::new(load_graph(database, order)?);
            let plan = |writer: &Writer<'_>| plan(writer, graph, order.retries_last, catalog.clock.now_micros());
            if let Some(run) = GraphRun::claim(database, plan)? {
                return run.finish(monitor, &order.callers);
            }
        }
        monitor.check_cancelled()?;
        if Duration::from_micros(catalog.clock.now_micros().abs_diff(started)) >= database.lock_timeout() {
            let cause = "is still running, and the lock timeout has passed; execute it when that run has ended";
            return Err(Error::new(ErrorKind::Locked, format!("{root} {cause}")));
        }
        catalog.clock.sleep(PAUSE);
    }
}

fn load_graph(database: &Database, order: &TaskOrder) -> Result<TaskGraph> {
    let tasks = database
        .autocommit(|statement| statement.directory(|directory| directory.tasks_in(order.root.object.parent)))?;
    let task = tasks.get(&order.root.object.name)?;
    match tasks.roots_of(task)?.first() {
        Some(root) if root.id() != task.id() => {
            Err(Error::invalid(format!("{task} is not a root, and runs only as part of its graph; execute {root}")))
        }
        _ => tasks.graph(task),
    }
}

/// `None` if another run has begun meanwhile.
fn plan(writer: &Writer<'_>, graph: Arc<TaskGraph>, retries_last: bool, now: i64) -> Result<Option<Progress>> {
    let root = graph.root();
    if overlaps_forbidden_run(writer, root)? {
        return Ok(None);
    }
    let state = current_state(writer, &graph)?;
    writer.set_root_state(root.id(), state)?;
    if !retries_last {
        let attempt = Attempt { graph_version: state.graph_version, ..Attempt::first(root, Origin::ExecuteTask, now) };
        return Ok(Some(Progress::new(graph, attempt)));
    }
    let refusal =
        |cause: &str| Error::invalid(format!("{root} cannot be retried: {cause}; execute it without RETRY LAST"));
    let earlier = writer.last_graph_run(root.id(), now)?;
    if earlier.last().is_some_and(|run| run.attempt.graph_version != state.graph_version) {
        return Err(refusal("its graph has been changed since the last run"));
    }
    let progress = Progress::retrying(graph.clone(), earlier);
    progress.map(Some).ok_or_else(|| refusal("it has no last run that failed or was cancelled"))
}
