//! One attempt at one task: its condition, then its body, in a session of its own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::TaskCall;
use crate::catalog::{RunState, Task};
use crate::error::{Error, Result};
use crate::{Database, Monitor, Session};

pub(super) struct Ending {
    /// Succeeded or skipped, unless it failed.
    pub state: Result<RunState>,
    pub query_id: Option<String>,
    pub return_value: Option<String>,
}

impl Ending {
    pub fn failed(error: Error) -> Self {
        Self { state: Err(error), query_id: None, return_value: None }
    }
}

/// The session ends with the call, which rolls back whatever it has left uncommitted.
pub(super) fn attempt(database: &Database, task: &Task, call: TaskCall, monitor: &Monitor) -> Ending {
    let (call, mut query_id) = (Arc::new(call), None);
    let work = AssertUnwindSafe(|| {
        let mut session = Session::for_task(database, task, call.clone(), monitor)?;
        if !session.meets_condition_of(task)? {
            return Ok(RunState::Skipped);
        }
        let mut result = session.execute(&task.definition.body)?;
        query_id = Some(result.query_id().to_owned());
        result.try_for_each(|batch| batch.map(drop))?;
        if session.in_transaction() {
            return Err(Error::invalid("it left a transaction open, which was rolled back; end it with COMMIT"));
        }
        Ok(RunState::Succeeded)
    });
    let state = catch_unwind(work).unwrap_or_else(|_| Err(Error::internal("the task panicked")));
    let return_value = call.return_value.lock().take();
    Ending { state, query_id, return_value }
}
