//! Work that runs SQL by itself, in sessions of its own: tasks.
//!
//! The layers above know only what is named here: the statement that reaches it, and the duties that the service runs.

mod tasks;

pub(crate) use tasks::execute_task;

use crate::service::Duty;

/// Each gets a thread of its own, since each must be prompt.
pub(crate) fn duties() -> Vec<Box<dyn Duty>> {
    vec![Box::new(tasks::Scheduler::default())]
}
