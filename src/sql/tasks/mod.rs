//! Tasks: what the words in their definitions mean, and the run of a graph, whether by hand or by the scheduler.
//!
//! A run begins with one write to the catalog, which checks the overlap policy, takes the tick and records the root as
//! under way. So however many processes try, one gets each tick.

mod body;
mod call;
mod condition;
mod execute;
mod options;
mod progress;
mod run;
mod schedule;

pub(crate) use call::TaskCall;
pub(super) use call::{FUNCTIONS, function};
pub(super) use condition::checked_condition;
pub(super) use execute::execute_task;
pub(super) use options::set_options;
pub(crate) use progress::Progress;
pub(crate) use run::{GraphRun, current_state, overlaps_forbidden_run};
pub(crate) use schedule::Schedule;

use super::describe::Report;
use super::result::Output;
use crate::catalog::{Lineage, RunState};
use crate::error::{ErrorKind, Result};
use crate::version::ObjectId;

pub(crate) struct TaskOrder {
    pub root: Lineage,
    pub retries_last: bool,
    /// The roots whose runs are waiting for this one.
    pub callers: Vec<ObjectId>,
}

/// How a run of a graph ended.
pub(crate) struct GraphOutcome {
    pub group: String,
    /// That of the root, or the failure of any task.
    pub ending: Result<RunState>,
}

impl GraphOutcome {
    pub(super) fn into_output(self, root: &Lineage, awaits: bool) -> Result<Output> {
        let (status, message) = match self.ending {
            Err(error) if awaits || error.kind() == ErrorKind::Cancelled => return Err(error),
            Err(error) => ("FAILED", format!("The run of {root} ended because {error}")),
            Ok(RunState::Skipped) => ("SKIPPED", format!("The run of {root} was skipped: its condition is false.")),
            Ok(_) => ("SUCCEEDED", format!("The run of {root} succeeded.")),
        };
        if !awaits {
            return Output::status(message);
        }
        Report::of(&[()])
            .text("MESSAGE", |()| &message)
            .text("GRAPH_RUN_GROUP_ID", |()| &self.group)
            .text("STATUS", |()| status)
            .finish()
            .into_output()
    }
}
