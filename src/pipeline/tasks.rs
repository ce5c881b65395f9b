//! The service's duty to start the graphs that are due, each on a thread of its own.
//!
//! What it holds in memory only tells it when to look: the catalog decides whether a tick is still to be had.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use super::trigger::Trigger;
use crate::catalog::{Attempt, Directory, ObjectKind, Origin, RootState, RunState, Task, TaskGraph, TaskSet, Writer};
use crate::error::Result;
use crate::service::Duty;
use crate::sql::{GraphRun, Progress, Schedule, current_state, overlaps_forbidden_run};
use crate::store::no_thread;
use crate::version::Version;
use crate::{Database, Monitor};

const MAX_RUNS_AT_ONCE: usize = 64;
const PAUSE_WHEN_FULL: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(super) struct Scheduler {
    /// The resumed roots that start by themselves, as of the version in which tasks last changed.
    roots: Vec<Root>,
    tasks_changed_in: Version,
    looked_at: Version,
    runs: Vec<JoinHandle<()>>,
    rest: Option<Duration>,
}

struct Root {
    graph: Arc<TaskGraph>,
    cadence: Cadence,
    /// It cannot start before this time.
    due: i64,
}

enum Cadence {
    Scheduled(Schedule),
    Triggered(Trigger),
}

impl Duty for Scheduler {
    fn take_turn(&mut self, database: &Database, monitor: &Monitor) -> Result<bool> {
        let catalog = &database.engine().catalog;
        self.rest = None;
        self.runs.retain(|run| !run.is_finished());
        catalog.fail_abandoned_task_runs()?;
        self.refresh(database)?;
        let now = catalog.clock.now_micros();
        let mut due: Vec<&mut Root> = self.roots.iter_mut().filter(|root| root.is_due(now)).collect();
        due.sort_by_key(|root| root.due);
        let mut has_started = false;
        for root in due {
            monitor.check_cancelled()?;
            if self.runs.len() == MAX_RUNS_AT_ONCE {
                self.rest = Some(PAUSE_WHEN_FULL);
                return Ok(false);
            }
            let name = root.graph.root().lineage.full_name();
            let run = root.claim(database, self.tasks_changed_in);
            match run.and_then(|run| run.map(|run| spawn(run, name.clone(), monitor.clone())).transpose()) {
                Ok(thread) => {
                    has_started |= thread.is_some();
                    self.runs.extend(thread);
                }
                Err(error) => tracing::warn!("cannot start task {name}: {error}"),
            }
        }
        let next = self.roots.iter().map(|root| root.due).filter(|due| *due > now).min();
        let micros = next.map(|next| next.saturating_sub(catalog.clock.now_micros()).max(0));
        self.rest = micros.map(|micros| Duration::from_micros(micros as u64));
        // A claim is refused if tasks have changed since they were loaded.
        Ok(has_started || catalog.read(|reader| reader.tasks_changed_in())? != self.tasks_changed_in)
    }

    fn next_turn_in(&self) -> Option<Duration> {
        self.rest
    }

    fn has_work_under_way(&self) -> bool {
        !self.runs.is_empty()
    }
}

impl Scheduler {
    fn refresh(&mut self, database: &Database) -> Result<()> {
        let catalog = &database.engine().catalog;
        catalog.read(|reader| {
            let head = reader.head()?;
            if head.version == self.looked_at {
                return Ok(());
            }
            let tasks_changed_in = reader.tasks_changed_in()?;
            if tasks_changed_in != self.tasks_changed_in {
                let (version, now_micros, scope) = (head.version, catalog.now(head), &database.scope());
                self.roots = load_roots(Directory { reader, version, now_micros, scope })?;
            }
            for root in &mut self.roots {
                if let Cadence::Triggered(trigger) = &mut root.cadence {
                    trigger.notice_changes(reader, self.looked_at)?;
                }
            }
            (self.looked_at, self.tasks_changed_in) = (head.version, tasks_changed_in);
            Ok(())
        })
    }
}

/// The service has cancelled the runs by now.
impl Drop for Scheduler {
    fn drop(&mut self) {
        self.runs.drain(..).for_each(|run| _ = run.join());
    }
}

fn load_roots(directory: Directory<'_>) -> Result<Vec<Root>> {
    let mut roots = Vec::new();
    for schema in directory.list(None, ObjectKind::Schema, false)? {
        let tasks = directory.tasks_in(schema.object.id)?;
        for task in tasks.all().filter(|task| task.definition.is_root() && task.definition.is_resumed()) {
            match Root::load(&tasks, task, directory.reader.root_state(task.id())?) {
                Ok(root) => roots.extend(root),
                Err(error) => tracing::warn!("cannot schedule task {}: {error}", task.lineage.full_name()),
            }
        }
    }
    Ok(roots)
}

fn spawn(run: GraphRun, name: String, halt: Monitor) -> Result<JoinHandle<()>> {
    let work = move || match run.finish(&halt, &[]).and_then(|outcome| outcome.ending) {
        Ok(RunState::Skipped) => tracing::debug!("skipped task {name}"),
        Ok(_) => tracing::info!("ran task {name}"),
        Err(error) => tracing::warn!("in the run of {name}: {error}"),
    };
    let thread = std::thread::Builder::new().name("firndb-graph".into()).spawn(work);
    thread.map_err(no_thread)
}

impl Cadence {
    fn due(&self, root: &Task, state: RootState) -> i64 {
        let (definition, resumed_at) = (&root.definition, root.definition.resumed_at().unwrap_or(i64::MAX));
        let least_gap = i64::from(definition.trigger_interval_seconds()) * 1_000_000;
        match self {
            Self::Scheduled(schedule) => schedule.next_tick(resumed_at, state).unwrap_or(i64::MAX),
            Self::Triggered(_) => state.served_until.map_or(resumed_at, |last| last.saturating_add(least_gap)),
        }
    }
}

impl Root {
    /// `None` for a root that runs only by hand.
    fn load(tasks: &TaskSet, task: &Task, state: RootState) -> Result<Option<Self>> {
        let cadence = match (Schedule::of(&task.definition)?, Trigger::of(task)?) {
            (Some(schedule), _) => Cadence::Scheduled(schedule),
            (None, Some(trigger)) => Cadence::Triggered(trigger),
            (None, None) => return Ok(None),
        };
        Ok(Some(Self { graph: Arc::new(tasks.graph(task)?), due: cadence.due(task, state), cadence }))
    }

    fn is_due(&self, now: i64) -> bool {
        self.due <= now && !matches!(&self.cadence, Cadence::Triggered(trigger) if trigger.is_quiet())
    }

    fn claim(&mut self, database: &Database, tasks_changed_in: Version) -> Result<Option<GraphRun>> {
        if let Cadence::Triggered(trigger) = &mut self.cadence
            && !trigger.fires(database, self.graph.root())
        {
            return Ok(None);
        }
        let mut due = self.due;
        let run = GraphRun::claim(database, |writer| {
            if writer.tasks_changed_in()? != tasks_changed_in {
                return Ok(None);
            }
            let progress = self.take_tick(writer, database.engine().catalog.clock.now_micros())?;
            due = self.cadence.due(self.graph.root(), writer.root_state(self.graph.root().id())?);
            Ok(progress)
        })?;
        self.due = due;
        Ok(run)
    }

    /// Serves every tick up to now, with one run or, if that would overlap another, with none.
    fn take_tick(&self, writer: &Writer<'_>, now: i64) -> Result<Option<Progress>> {
        let (root, state) = (self.graph.root(), current_state(writer, &self.graph)?);
        let (tick, is_blocked) = (self.cadence.due(root, state), overlaps_forbidden_run(writer, root)?);
        let is_triggered = matches!(self.cadence, Cadence::Triggered(_));
        if tick > now || (is_blocked && is_triggered) {
            return Ok(None);
        }
        let state = RootState { served_until: Some(now), ..state };
        writer.set_root_state(root.id(), state)?;
        let attempt = match self.cadence {
            Cadence::Scheduled(_) => Attempt {
                next_tick: Some(self.cadence.due(root, state)),
                ..Attempt::first(root, Origin::Schedule, tick)
            },
            Cadence::Triggered(_) => Attempt::first(root, Origin::Trigger, now),
        };
        let attempt = Attempt { graph_version: state.graph_version, ..attempt };
        Ok((!is_blocked).then(|| Progress::new(self.graph.clone(), attempt)))
    }
}
