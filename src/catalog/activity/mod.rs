//! Records of work that are neither objects nor logs: loads, refreshes, runs of tasks, exports and warehouses.

pub(super) mod exports;
pub(super) mod loaded_files;
pub(super) mod loads;
pub(super) mod refreshes;
pub(super) mod task_runs;
pub(super) mod warehouse_usage;
pub(super) mod warehouses;
