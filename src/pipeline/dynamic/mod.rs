//! Graphs of dynamic tables: refreshing one to a single version, and doing so in time to meet each table's lag.

mod graph;
mod round;
mod scheduler;

pub(crate) use graph::Round;
pub(super) use scheduler::Scheduler;
