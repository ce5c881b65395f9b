//! The integration tests, in one binary so that they link once.

mod bad_input;
mod branches;
mod check_and_backup;
mod clustering;
mod compatibility;
mod damage;
mod encodings;
mod exactly_once;
#[cfg(feature = "sql")]
mod fast_reads;
#[cfg(target_os = "linux")]
mod faults;
#[cfg(feature = "sql")]
mod files;
#[cfg(feature = "sql")]
mod formats;
#[cfg(feature = "sql")]
mod harness;
mod histories;
#[cfg(feature = "sql")]
mod iceberg;
#[cfg(feature = "sql")]
mod joins;
mod layers;
#[cfg(feature = "cli")]
mod limits;
#[cfg(feature = "sql")]
mod loading;
#[cfg(feature = "cli")]
mod manual;
#[cfg(all(feature = "cli", feature = "object-storage"))]
mod object_storage;
mod objects;
#[cfg(feature = "sql")]
mod parameters;
mod processes;
#[cfg(feature = "cli")]
mod program;
mod pruning;
#[cfg(feature = "sql")]
mod recall;
#[cfg(feature = "sql")]
mod registered;
#[cfg(feature = "sql")]
mod scenarios;
#[cfg(feature = "sql")]
mod scheduler;
#[cfg(feature = "sql")]
mod scripts;
mod search;
mod semi_structured;
#[cfg(all(feature = "cli", feature = "cluster"))]
mod shared_catalog;
mod shared_syncs;
#[path = "../../simulator/mod.rs"]
mod simulator;
#[cfg(feature = "sql")]
mod spilling;
#[cfg(feature = "sql")]
mod sql_pruning;
mod streams;
mod support;
mod time_travel;
mod transactions;
mod vacuum;
#[cfg(all(feature = "cli", feature = "workers", target_os = "linux"))]
mod warehouses;
#[cfg(feature = "cli")]
mod watermark;
#[cfg(all(feature = "cli", feature = "workers", target_os = "linux"))]
mod workers;
mod writes;
