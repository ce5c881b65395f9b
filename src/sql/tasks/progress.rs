//! How far a run of a graph has come, and which tasks are next. It does no I/O.

use std::sync::Arc;

use super::body::Ending;
use crate::catalog::{Attempt, Origin, RunState, TaskGraph, TaskRun};
use crate::error::{Error, Result};

const MAX_TASKS_AT_ONCE: usize = 32;

pub(crate) struct Progress {
    pub graph: Arc<TaskGraph>,
    pub attempt: Attempt,
    /// The latest attempt at each task, unless that is to be made again.
    pub runs: Vec<Option<TaskRun>>,
    retries_left: u32,
    /// The first in this attempt.
    failure: Option<Error>,
}

impl Progress {
    pub fn new(graph: Arc<TaskGraph>, attempt: Attempt) -> Self {
        let retries_left = graph.root().definition.retry_attempts();
        Self { runs: vec![None; graph.tasks.len()], graph, attempt, retries_left, failure: None }
    }

    /// Takes up an earlier run of the graph, given oldest first, at the tasks that failed. `None` if none did.
    pub fn retrying(graph: Arc<TaskGraph>, earlier: Vec<TaskRun>) -> Option<Self> {
        let mut progress = Self::new(graph, earlier.last()?.attempt.clone());
        for run in earlier {
            if let Some(position) = progress.graph.tasks.iter().position(|task| task.id() == run.task) {
                progress.runs[position] = Some(run);
            }
        }
        if !progress.states().any(RunState::is_failure) || progress.running() > 0 {
            return None;
        }
        progress.graph.finalizer.into_iter().for_each(|finalizer| progress.runs[finalizer] = None);
        progress.try_again(Origin::ManualRetry);
        Some(progress)
    }

    fn try_again(&mut self, origin: Origin) {
        self.runs.iter_mut().for_each(|run| _ = run.take_if(|run| run.state.is_failure()));
        (self.attempt.number, self.attempt.origin, self.failure) = (self.attempt.number + 1, origin, None);
    }

    pub fn give_up_retries(&mut self) {
        self.retries_left = 0;
    }

    fn state(&self, position: usize) -> Option<RunState> {
        self.runs[position].as_ref().map(|run| run.state)
    }

    pub fn states(&self) -> impl Iterator<Item = RunState> {
        self.runs.iter().flatten().map(|run| run.state)
    }

    pub fn running(&self) -> usize {
        self.states().filter(|state| *state == RunState::Executing).count()
    }

    /// The root counts as resumed for the run, even when it is run by hand.
    fn takes_part(&self, position: usize) -> bool {
        position == 0 || self.graph.tasks[position].definition.is_resumed()
    }

    fn is_ready(&self, position: usize) -> bool {
        let mut parents = self.graph.parents[position].iter().filter(|parent| self.takes_part(**parent)).peekable();
        self.runs[position].is_none()
            && self.takes_part(position)
            && (position == 0 || parents.peek().is_some())
            && parents.all(|parent| self.state(*parent) == Some(RunState::Succeeded))
    }

    fn ready(&self) -> Vec<usize> {
        let room = MAX_TASKS_AT_ONCE.saturating_sub(self.running());
        (0..self.runs.len()).filter(|position| self.is_ready(*position)).take(room).collect()
    }

    /// Marks as under way the tasks that can start, and returns their positions. If none is under way after this,
    /// the run has ended.
    pub fn start_next(&mut self, now: i64) -> Vec<usize> {
        let mut next = self.ready();
        if next.is_empty() && self.running() == 0 && self.failure.is_some() && self.retries_left > 0 {
            self.retries_left -= 1;
            self.try_again(Origin::AutomaticRetry);
            next = self.ready();
        }
        if next.is_empty() && self.running() == 0 && self.state(0) != Some(RunState::Skipped) {
            next.extend(self.graph.finalizer.filter(|last| self.takes_part(*last) && self.runs[*last].is_none()));
        }
        for &position in &next {
            let scheduled_at = if position == 0 && self.attempt.number == 1 { self.attempt.scheduled_at } else { now };
            let run =
                TaskRun::planned(self.graph.root(), &self.graph.tasks[position], self.attempt.clone(), scheduled_at);
            self.runs[position] = Some(TaskRun { state: RunState::Executing, started_at: Some(now), ..run });
        }
        next
    }

    /// Returns the task's record, in which a failure has the state `if_failed`.
    pub(super) fn end(&mut self, position: usize, ending: Ending, if_failed: RunState, now: i64) -> Option<TaskRun> {
        let run = self.runs[position].as_mut()?;
        (run.query_id, run.return_value, run.ended_at) = (ending.query_id, ending.return_value, Some(now));
        run.state = ending.state.unwrap_or_else(|error| {
            run.set_error(&error);
            self.failure.get_or_insert(error.within(format_args!("{} failed", self.graph.tasks[position])));
            if_failed
        });
        Some(run.clone())
    }

    /// The name and return value of each predecessor that ran.
    pub fn predecessors(&self, position: usize) -> Vec<(String, Option<String>)> {
        let ran = self.graph.parents[position].iter().filter_map(|parent| self.runs[*parent].as_ref());
        ran.map(|run| (run.names[2].clone(), run.return_value.clone())).collect()
    }

    /// The failure of any task, or else the root's state.
    pub fn ending(&self) -> Result<RunState> {
        self.failure.clone().map_or(Ok(self.state(0).unwrap_or(RunState::Skipped)), Err)
    }
}
