//! Work that runs by itself, and work on users' files: tasks, loading, pipes and graphs of dynamic tables.
//!
//! The layers above know only what is named here: what statements call, and the duties that the service runs.

mod dynamic;
pub(crate) mod loading;
mod tasks;

pub(crate) use dynamic::Round;
pub(crate) use tasks::execute_task;

use crate::service::Duty;

/// Each gets a thread of its own, since each must be prompt.
pub(crate) fn duties() -> Vec<Box<dyn Duty>> {
    vec![
        Box::new(tasks::Scheduler::default()),
        Box::new(loading::Pipes::default()),
        Box::new(dynamic::Scheduler::default()),
    ]
}
