//! Warehouses at work: where a statement runs, when its turn comes, and what it has used.
//!
//! Definitions and the order to suspend are in the catalog, for all processes. Queues, clusters and automatic
//! suspension belong to one open database. `pool` decides, from the time alone; `crew` has the processes.

mod claim;
mod crew;
mod meter;
mod pool;
mod process;
mod registry;

pub(crate) use claim::{Claim, Turn, Visit};
pub(crate) use meter::Service;
#[cfg(feature = "cli")]
pub use process::start_workers_with;
pub(crate) use registry::{Status, Warehouses};
