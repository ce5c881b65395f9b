//! Running tasks: on demand, on a schedule, or when a stream has data.
//!
//! A run begins with one write to the catalog, which checks the overlap policy, takes the tick and records the root as
//! under way. So however many processes try, one gets each tick.

mod body;
mod execute;
mod progress;
mod run;
mod scheduler;
mod trigger;

pub(crate) use execute::execute_task;
pub(super) use scheduler::Scheduler;
