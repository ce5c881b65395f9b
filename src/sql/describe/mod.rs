//! The catalog as rows: SHOW, DESCRIBE and INFORMATION_SCHEMA.

mod clustering_history;
mod dynamic;
mod exports;
mod facts;
mod information_schema;
mod objects;
mod report;
mod routines;
mod search;
mod show;
mod stages;
mod streams;
mod tasks;
mod warehouses;

pub(super) use clustering_history::clustering_history_function;
pub(super) use dynamic::{refresh_history_function, refreshes_done};
pub(super) use exports::export_done;
pub(super) use information_schema::information_schema;
pub(super) use report::{Columns, Report};
pub(super) use routines::describe_routine;
pub(super) use search::search_optimization;
pub(super) use show::{describe, show};
pub(super) use tasks::task_history_function;
pub(super) use warehouses::{describe_warehouse, metering_history_function};

/// Whether `name` is that function of INFORMATION_SCHEMA, in any database.
pub(super) fn names_function(name: &str, function: &str) -> bool {
    let parts: Vec<&str> = name.split('.').collect();
    matches!(parts[..], ["INFORMATION_SCHEMA", last] | [_, "INFORMATION_SCHEMA", last] if last == function)
}
