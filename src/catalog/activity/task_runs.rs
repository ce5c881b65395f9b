//! The record of tasks' runs, and of how far each schedule has been served. It is outside the history of versions.
//!
//! A run that is under way is held under a lease. One whose lease has ended was cut short.

use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::catalog::leases::holder_lost;
use crate::catalog::record::{seal, unseal};
use crate::catalog::row::{Params, Row};
use crate::catalog::{Catalog, Commit, Durability, Reader, Task, Writer};
use crate::error::{Error, ErrorKind, Result};
use crate::store::{LeaseId, days_before};
use crate::version::{ObjectId, Version};

const KEPT_DAYS: u32 = 7;
const MAX_TEXT_BYTES: usize = 10_000;

/// One attempt at one task.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TaskRun {
    /// Its row, once it has one.
    #[serde(skip)]
    pub row: Option<i64>,
    pub root: ObjectId,
    pub task: ObjectId,
    /// The database, the schema and the task, as they were named then.
    pub names: [String; 3],
    pub body: String,
    pub condition: Option<String>,
    pub attempt: Attempt,
    pub state: RunState,
    pub scheduled_at: i64,
    pub started_at: Option<i64>,
    pub ended_at: Option<i64>,
    pub query_id: Option<String>,
    pub return_value: Option<String>,
    /// Its kind and message.
    pub error: Option<(String, String)>,
}

/// What the tasks in one attempt at a graph have in common.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Attempt {
    /// The same for a run of the graph and all of its retries, as is the time for which that run was scheduled.
    pub group: String,
    pub scheduled_at: i64,
    pub number: u32,
    pub origin: Origin,
    pub graph_version: u32,
    pub next_tick: Option<i64>,
    pub config: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Origin {
    Schedule,
    Trigger,
    ExecuteTask,
    ManualRetry,
    AutomaticRetry,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum RunState {
    Scheduled,
    Executing,
    Succeeded,
    Skipped,
    Failed,
    FailedAndSuspended,
    Cancelled,
}

impl RunState {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::FailedAndSuspended | Self::Cancelled)
    }
}

impl Attempt {
    pub fn first(root: &Task, origin: Origin, scheduled_at: i64) -> Self {
        let (group, config) = (uuid::Uuid::new_v4().to_string(), root.definition.config.as_deref().map(shortened));
        Self { group, scheduled_at, number: 1, origin, graph_version: 0, next_tick: None, config }
    }
}

impl TaskRun {
    pub fn planned(root: &Task, task: &Task, attempt: Attempt, scheduled_at: i64) -> Self {
        let scope = task.lineage.scope(None);
        Self {
            row: None,
            root: root.id(),
            task: task.id(),
            names: [scope.database, scope.schema, task.name().to_owned()],
            body: shortened(&task.definition.body),
            condition: task.definition.condition.as_ref().map(|condition| shortened(&condition.sql)),
            attempt,
            state: RunState::Scheduled,
            scheduled_at,
            started_at: None,
            ended_at: None,
            query_id: None,
            return_value: None,
            error: None,
        }
    }

    pub fn set_error(&mut self, error: &Error) {
        self.error = Some((format!("{:?}", error.kind()), shortened(&error.to_string())));
    }
}

pub(super) fn shortened(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned()
}

/// What is remembered of a root from one run to the next.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RootState {
    /// Every tick up to this time has been run or dropped. For a triggered task, when it last started.
    pub served_until: Option<i64>,
    pub failures_in_a_row: u32,
    /// Counts the different fingerprints with which the graph has run.
    pub graph_version: u32,
    pub fingerprint: i64,
}

impl Reader {
    /// The last version that changed a task, or a schema or database, which may hold some.
    pub fn tasks_changed_in(&self) -> Result<Version> {
        self.value("SELECT tasks_changed_in FROM counter", [])
    }

    pub fn root_state(&self, root: ObjectId) -> Result<RootState> {
        let sql = "SELECT served_until, failures, graph_version, fingerprint FROM task_roots WHERE root = ?";
        let state = self.optional(sql, [root], |row| {
            Ok(RootState {
                served_until: row.get(0)?,
                failures_in_a_row: row.get(1)?,
                graph_version: row.get(2)?,
                fingerprint: row.get(3)?,
            })
        })?;
        Ok(state.unwrap_or_default())
    }

    /// The tasks of a graph that are under way. A run of the graph that has not ended always has one.
    pub fn running_tasks(&self, root: ObjectId) -> Result<Vec<ObjectId>> {
        self.all("SELECT task FROM task_runs WHERE lease IS NOT NULL AND root = ?", [root], |row| row.get(0))
    }

    /// Visits the runs that are still kept, newest first, until `visit` returns false.
    pub fn visit_task_runs(&self, now_micros: i64, mut visit: impl FnMut(TaskRun) -> bool) -> Result<()> {
        let sql = "SELECT id, body FROM task_runs WHERE recorded_at > ? ORDER BY id DESC";
        self.visit(sql, [days_before(now_micros, KEPT_DAYS)], |row| decode(row).map(&mut visit))
    }

    /// The graph's last run with its retries, oldest first.
    pub fn last_graph_run(&self, root: ObjectId, now_micros: i64) -> Result<Vec<TaskRun>> {
        let sql = "SELECT id, body FROM task_runs WHERE root = ?1 AND run_group = (
            SELECT run_group FROM task_runs WHERE root = ?1 AND task = ?1 AND recorded_at > ?2 ORDER BY id DESC LIMIT 1
        ) ORDER BY id";
        self.task_runs(sql, params![root, days_before(now_micros, KEPT_DAYS)])
    }

    fn task_runs(&self, sql: &str, params: impl Params) -> Result<Vec<TaskRun>> {
        self.all(sql, params, decode)
    }
}

fn decode(row: &Row<'_>) -> Result<TaskRun> {
    let run: TaskRun = unseal(row, "the record of a task's run", postcard::from_bytes)?;
    Ok(TaskRun { row: row.get("id")?, ..run })
}

impl Writer<'_> {
    pub fn set_root_state(&self, root: ObjectId, state: RootState) -> Result<()> {
        let values = params![root, state.served_until, state.failures_in_a_row, state.graph_version, state.fingerprint];
        let sql = "INSERT INTO task_roots VALUES (?1, ?2, ?3, ?4, ?5)
            ON CONFLICT (root) DO UPDATE SET served_until = ?2, failures = ?3, graph_version = ?4, fingerprint = ?5";
        self.execute(sql, values).map(drop)
    }

    /// Adds or updates the run's row, which is held under `lease` until the run has ended.
    pub fn save_task_run(&self, run: &mut TaskRun, lease: LeaseId) -> Result<()> {
        let (body, lease) = (seal(postcard::to_stdvec(run))?, (run.state == RunState::Executing).then_some(lease));
        let recorded_at = run.ended_at.or(run.started_at);
        if let Some(row) = run.row {
            let sql = "UPDATE task_runs SET lease = ?, recorded_at = ?, body = ? WHERE id = ?";
            return self.execute(sql, params![lease, recorded_at, body, row]).map(drop);
        }
        let sql = "INSERT INTO task_runs (root, task, run_group, lease, recorded_at, body)
            VALUES (?, ?, ?, ?, ?, ?) RETURNING id";
        run.row = Some(self.value(sql, params![run.root, run.task, run.attempt.group, lease, recorded_at, body])?);
        Ok(())
    }

    /// Fails if another process has recorded the run as abandoned.
    pub fn confirm_task_run(&self, run: &TaskRun, lease: LeaseId) -> Result<()> {
        let sql = "SELECT EXISTS (SELECT 1 FROM task_runs WHERE id = ? AND lease = ?)";
        if self.value(sql, params![run.row, lease])? { Ok(()) } else { Err(holder_lost()) }
    }

    pub fn forget_old_task_runs(&self, now_micros: i64) -> Result<()> {
        let expiry = days_before(now_micros, KEPT_DAYS);
        self.execute("DELETE FROM task_runs WHERE recorded_at <= ? AND lease IS NULL", [expiry])?;
        self.execute("DELETE FROM task_roots WHERE NOT EXISTS (SELECT 1 FROM objects WHERE id = root)", []).map(drop)
    }
}

impl Commit<'_> {
    pub fn note_change_to_tasks(&self) -> Result<()> {
        self.execute("UPDATE counter SET tasks_changed_in = ?", [self.stamp.version]).map(drop)
    }
}

impl Catalog {
    /// Records as failed the runs whose processes have died. It writes nothing if there are none.
    pub fn fail_abandoned_task_runs(&self) -> Result<()> {
        let sql = "SELECT DISTINCT lease FROM task_runs WHERE lease IS NOT NULL";
        for lease in self.read(|reader| reader.all(sql, [], |row| row.get::<_, LeaseId>(0)))? {
            if self.is_alive(lease)? {
                continue;
            }
            self.write(Durability::Deferred, |writer| {
                for mut run in writer.task_runs("SELECT id, body FROM task_runs WHERE lease = ?", [lease])? {
                    let cause =
                        "the run was cut short: its process ended, and what it had not committed was rolled back";
                    run.set_error(&Error::new(ErrorKind::Cancelled, cause));
                    (run.state, run.ended_at) = (RunState::Failed, Some(self.clock.now_micros()));
                    writer.save_task_run(&mut run, lease)?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}
