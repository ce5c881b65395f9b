//! Work that starts by itself: tasks that are due, files that arrive for pipes, and dynamic tables that fall behind.
//!
//! This only decides when. The work is in `sql/`, where a statement can ask for the same by hand.

mod pipes;
mod refreshes;
mod tasks;
mod trigger;

use crate::service::Duty;

/// Each gets a thread of its own, since each must be prompt.
pub(crate) fn duties() -> Vec<Box<dyn Duty>> {
    vec![
        Box::new(tasks::Scheduler::default()),
        Box::new(pipes::Pipes::default()),
        Box::new(refreshes::Scheduler::default()),
    ]
}
