//! One run of a graph: a thread for each task that is under way, and the record of each step.
//!
//! The end of one task and the start of the next are one write. So a run that is cut short at any instant has a task on
//! record as under way, which is then recorded as failed.

use std::collections::HashMap;
use std::thread::Scope;
use std::time::Duration;

use crossbeam::channel::{Sender, unbounded};

use super::body::{self, Ending};
use super::progress::Progress;
use super::{GraphOutcome, TaskCall};
use crate::catalog::{
    Activity, Catalog, Commit, Definition, Durability, Origin, Overlap, Reader, RootState, RunState, Task, TaskGraph,
    TaskRun, Writer,
};
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Lease, no_thread};
use crate::version::ObjectId;
use crate::{Database, Monitor};

/// How often, in real time, a run looks at the clock and for a request to stop.
const WATCH_INTERVAL: Duration = Duration::from_millis(20);

pub(crate) fn overlaps_forbidden_run(reader: &Reader, root: &Task) -> Result<bool> {
    let running = reader.running_tasks(root.id())?;
    Ok(match root.definition.overlap.unwrap_or_default() {
        Overlap::Never => !running.is_empty(),
        Overlap::OnceRootHasEnded => running.contains(&root.id()),
        Overlap::Always => false,
    })
}

/// The root's state, in which the graph's version has gone up if it has changed since its last run.
pub(crate) fn current_state(reader: &Reader, graph: &TaskGraph) -> Result<RootState> {
    let (state, fingerprint) = (reader.root_state(graph.root().id())?, graph.fingerprint()?);
    let graph_version = state.graph_version.saturating_add(u32::from(state.fingerprint != fingerprint));
    Ok(RootState { graph_version, fingerprint, ..state })
}

pub(crate) struct GraphRun {
    database: Database,
    lease: Lease,
    progress: Progress,
    /// What began it, whatever retries follow.
    origin: Origin,
    /// The tasks that are on record as under way, and have no thread yet.
    to_start: Vec<usize>,
}

/// A task's thread, as the run sees it.
struct Watched {
    monitor: Monitor,
    deadline: i64,
    has_timed_out: bool,
}

impl GraphRun {
    /// Begins the run that `plan` gives, if it gives one. What it checks and records is one write with the first
    /// tasks' records.
    pub fn claim(
        database: &Database,
        plan: impl FnOnce(&Writer<'_>) -> Result<Option<Progress>>,
    ) -> Result<Option<Self>> {
        let catalog = &database.engine().catalog;
        let lease = catalog.new_lease()?;
        let begun = catalog.write(Durability::Deferred, |writer| {
            let Some(mut progress) = plan(writer)? else { return Ok(None) };
            let first = progress.start_next(catalog.clock.now_micros());
            save_started(writer, &lease, &mut progress, &first).map(|()| Some((progress, first)))
        })?;
        Ok(begun.map(|(progress, to_start)| Self {
            database: database.connect_under(&lease),
            lease,
            origin: progress.attempt.origin,
            progress,
            to_start,
        }))
    }

    fn catalog(&self) -> &Catalog {
        &self.database.engine().catalog
    }

    fn is_by_hand(&self) -> bool {
        !matches!(self.origin, Origin::Schedule | Origin::Trigger)
    }

    /// Runs to the end. Cancelling `halt` cuts it short. `callers` are the roots whose runs wait for this one.
    pub fn finish(mut self, halt: &Monitor, callers: &[ObjectId]) -> Result<GraphOutcome> {
        let mut watched = HashMap::new();
        std::thread::scope(|scope| {
            let outcome = self.watch(scope, &mut watched, halt, callers);
            watched.values().for_each(|task| task.monitor.cancel());
            outcome
        })?;
        Ok(GraphOutcome { ending: self.progress.ending(), group: self.progress.attempt.group })
    }

    fn watch<'s>(
        &mut self,
        scope: &'s Scope<'s, '_>,
        watched: &mut HashMap<usize, Watched>,
        halt: &Monitor,
        callers: &[ObjectId],
    ) -> Result<()> {
        let (report, endings) = unbounded();
        while self.progress.running() > 0 {
            for position in std::mem::take(&mut self.to_start) {
                match halt.check_cancelled().and_then(|()| self.spawn(scope, position, callers, report.clone())) {
                    Ok(task) => _ = watched.insert(position, task),
                    Err(error) => _ = report.send((position, Ending::failed(error))),
                }
            }
            let ended = endings.recv_timeout(WATCH_INTERVAL);
            let (now, is_halted) = (self.catalog().clock.now_micros(), halt.check_cancelled().is_err());
            if let Ok((position, ending)) = ended {
                let has_timed_out = watched.remove(&position).is_some_and(|task| task.has_timed_out);
                self.record(position, ending, has_timed_out, is_halted, now)?;
            }
            for task in watched.values_mut() {
                task.has_timed_out |= now >= task.deadline;
                // Each time, since a session forgets the request when it begins a statement.
                if task.has_timed_out || is_halted {
                    task.monitor.cancel();
                }
            }
        }
        Ok(())
    }

    fn spawn<'s>(
        &self,
        scope: &'s Scope<'s, '_>,
        position: usize,
        callers: &[ObjectId],
        report: Sender<(usize, Ending)>,
    ) -> Result<Watched> {
        let (database, graph, monitor) = (self.database.clone(), self.progress.graph.clone(), Monitor::default());
        let task = &graph.tasks[position];
        let call = TaskCall {
            full_name: task.lineage.full_name(),
            config: graph.root().definition.config.clone(),
            predecessors: self.progress.predecessors(position),
            roots: [callers, &[graph.root().id()]].concat(),
            ..TaskCall::default()
        };
        let timeout = i64::from(task.definition.timeout_millis()) * 1000;
        let deadline = self.catalog().clock.now_micros().saturating_add(timeout);
        let watched = Watched { monitor: monitor.clone(), deadline, has_timed_out: false };
        let work =
            move || _ = report.send((position, body::attempt(&database, &graph.tasks[position], call, &monitor)));
        let thread = std::thread::Builder::new().name("firndb-task".into()).spawn_scoped(scope, work);
        thread.map(|_| watched).map_err(no_thread)
    }

    /// Records the end of a task, together with the start of the next ones or the end of the run.
    fn record(
        &mut self,
        position: usize,
        mut ending: Ending,
        has_timed_out: bool,
        is_halted: bool,
        now: i64,
    ) -> Result<()> {
        let mut if_failed = RunState::Failed;
        if let Err(error) = &mut ending.state {
            if has_timed_out {
                let millis = self.progress.graph.tasks[position].definition.timeout_millis();
                let cause = format!("it timed out after {millis} ms; raise USER_TASK_TIMEOUT_MS, or let it do less");
                *error = Error::new(ErrorKind::LimitExceeded, cause);
            } else if is_halted && self.is_by_hand() {
                (*error, if_failed) = (Error::new(ErrorKind::Cancelled, "the run was cancelled"), RunState::Cancelled);
            } else if is_halted {
                *error = Error::new(ErrorKind::Cancelled, "the run was cut short: the service was stopped");
            }
        }
        if is_halted {
            self.progress.give_up_retries();
        }
        let Some(mut ended) = self.progress.end(position, ending, if_failed, now) else { return Ok(()) };
        self.to_start = self.progress.start_next(now);
        let is_over = self.progress.running() == 0;
        let counted = Some(self.progress.ending()).filter(|_| is_over && !is_halted);
        let (database, graph) = (self.database.clone(), self.progress.graph.clone());
        let (catalog, root) = (&database.engine().catalog, graph.root());
        // A tick that fell within the run is dropped, even if no scheduler was looking then.
        let drops_ticks = self.origin == Origin::Schedule
            && match root.definition.overlap.unwrap_or_default() {
                Overlap::Never => is_over,
                Overlap::OnceRootHasEnded => position == 0,
                Overlap::Always => false,
            };
        let suspends = matches!(counted, Some(Err(_))) && catalog.read(|reader| is_last_failure(reader, root))?;
        let mut save = |writer: &Writer<'_>, progress: &mut Progress| {
            writer.confirm_task_run(&ended, self.lease.id())?;
            writer.save_task_run(&mut ended, self.lease.id())?;
            let mut state = writer.root_state(root.id())?;
            state.served_until = state.served_until.max(drops_ticks.then_some(now));
            match counted {
                Some(Err(_)) => state.failures_in_a_row = state.failures_in_a_row.saturating_add(1),
                Some(Ok(RunState::Succeeded)) => state.failures_in_a_row = 0,
                _ => {}
            }
            writer.set_root_state(root.id(), state)?;
            save_started(writer, &self.lease, progress, &self.to_start)
        };
        if !suspends {
            return catalog.write(Durability::Deferred, |writer| save(writer, &mut self.progress));
        }
        let suspend = |commit: &Commit<'_>| {
            save(commit, &mut self.progress)?;
            let failed = self.progress.runs.iter_mut().flatten().find(|run| run.state == RunState::Failed);
            failed.map_or(Ok(()), |failed| suspend_for_failures(commit, root, failed, &self.lease))
        };
        catalog.commit(suspend).map(drop)
    }
}

fn save_started(writer: &Writer<'_>, lease: &Lease, progress: &mut Progress, started: &[usize]) -> Result<()> {
    for position in started {
        progress.runs[*position].iter_mut().try_for_each(|run| writer.save_task_run(run, lease.id()))?;
    }
    Ok(())
}

/// Whether one more failure reaches the root's limit.
fn is_last_failure(reader: &Reader, root: &Task) -> Result<bool> {
    let limit = root.definition.failures_to_suspend();
    Ok(root.definition.is_resumed() && limit > 0 && reader.root_state(root.id())?.failures_in_a_row >= limit - 1)
}

/// Leaves alone a root that was dropped, suspended or resumed anew during the run.
fn suspend_for_failures(commit: &Commit<'_>, root: &Task, failed: &mut TaskRun, lease: &Lease) -> Result<()> {
    let Some(mut object) = commit.object(root.id(), commit.stamp.version)? else { return Ok(()) };
    match &mut object.definition {
        Definition::Task(current) if current.activity == root.definition.activity => {
            current.activity = Activity::SuspendedByFailures(commit.stamp.micros);
        }
        _ => return Ok(()),
    }
    failed.state = RunState::FailedAndSuspended;
    commit.save_task_run(failed, lease.id())?;
    commit.update(object)
}
