//! Work that runs SQL by itself, in sessions of its own, and work on users' files: tasks, loading and pipes.
//!
//! The layers above know only what is named here: what statements call, and the duties that the service runs.

pub(crate) mod loading;
mod tasks;

pub(crate) use tasks::execute_task;

use crate::service::Duty;

/// Each gets a thread of its own, since each must be prompt.
pub(crate) fn duties() -> Vec<Box<dyn Duty>> {
    vec![Box::new(tasks::Scheduler::default()), Box::new(loading::Pipes::default())]
}
