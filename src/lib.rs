//! Snowflake's table engine as an embedded library.
//!
//! A table is a log of edits over immutable Parquet micro-partitions, whose statistics let a scan skip most of
//! them. Time travel, clones, branches and streams are only pointers into that log.
//!
//! ```
//! use firndb::arrow::array::record_batch;
//! use firndb::{At, Database, Merge, StreamSpec, TableSpec, col};
//! # use firndb::arrow::datatypes as arrow_schema;
//! # let directory = tempfile::tempdir()?;
//!
//! let db = Database::open(directory.path())?;
//! let rows = record_batch!(("id", Int64, [1, 2]), ("price", Int64, [10, 20]))?;
//! let prices = db.create_table("prices", &TableSpec::from_arrow(&rows.schema())?)?;
//! prices.append([rows])?;
//! let loaded = prices.version()?;
//! let stream = prices.create_stream("price_changes", &StreamSpec::default())?;
//!
//! prices.merge([record_batch!(("id", Int64, [2, 3]), ("price", Int64, [25, 30]))], &Merge::upsert(["id"]))?;
//!
//! assert_eq!(prices.snapshot()?.scan().filter(col("price").gt(20)).count()?, 2);
//! assert_eq!(prices.at(loaded)?.row_count(), 2);
//! assert_eq!(prices.clone_as("sandbox", At::Now)?.snapshot()?.row_count(), 3);
//! assert_eq!(stream.peek()?.scan().count()?, 3); // Row 2 before and after, and row 3.
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Start at [`Database`]. With the `sql` feature, `Session` runs SQL on the same tables.
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | none | the table engine, which is synchronous |
//! | `sql`, a default | `Session`, tasks, pipes, dynamic tables, Iceberg exports and the module `harness` |
//! | `cli`, a default | the `firndb` program |
//! | `object-storage`, `postgres`, `workers` | data files in a bucket, a shared catalog, and queries on other processes |
//! | `cluster` | those three |
//!
//! # Compatibility
//!
//! A later release keeps every item that this documentation shows, and opens every database that this one wrote.
//! It may add items, methods of traits that have defaults, and fields and variants of `#[non_exhaustive]` types.
//!
//! Rows are [`arrow`]'s, which has a new major version several times a year. Name it as `firndb::arrow`, so that the two
//! always agree. firndb moves to another only in a release that Cargo counts as incompatible, and a program must then
//! follow Arrow's own changes and no others. The same holds for `chrono`, whose dates and times convert to a [`Value`].
//!
//! These may change in any release:
//!
//! - Whatever is `#[doc(hidden)]`: the program's entry points, the seams for tests and benchmarks, and the conversions
//!   between [`Error`] and the errors of SQLite and DataFusion.
//! - Implementations of `serde`'s and `clap`'s traits, except for the JSON of a `harness::Report`.
//! - The wording of messages, logs and `Debug` output. Match on [`ErrorKind`].
//! - How rows are cut into partitions, and so the figures in [`Stats`].

#![deny(missing_docs, unsafe_code)]
// Parts of the core serve only SQL. The default build, which has all of the callers, finds what is really unused.
#![cfg_attr(not(feature = "sql"), allow(dead_code, unused_imports))]
// Likewise, only the program runs a worker.
#![cfg_attr(all(feature = "workers", not(feature = "cli")), allow(dead_code, unused_imports))]

mod catalog;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "sql")]
mod compute;
mod error;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzzing;
#[cfg(feature = "sql")]
pub mod harness;
#[cfg(feature = "sql")]
mod iceberg;
mod limits;
mod monitor;
mod partition;
#[cfg(feature = "sql")]
mod pipeline;
mod prune;
mod service;
#[cfg(feature = "sql")]
mod sql;
mod store;
mod table;
mod types;
mod version;
#[cfg(feature = "sql")]
mod warehouse;

pub use arrow;
pub use catalog::ObjectKind;
pub use error::{DataFault, Error, ErrorKind, Result};
#[cfg(feature = "sql")]
pub use iceberg::{ExportInfo, ExportOptions, ExportReport, ExportedSnapshot};
pub use monitor::{Monitor, ScanStats, Stats};
#[doc(hidden)]
pub use prune::time_pruning_a_million_partitions;
pub use prune::{ColumnRef, Predicate, col};
pub use service::{
    BackupReport, CheckReport, ClusteringInfo, Problem, ReclusterReport, Service, ServiceOptions, StorageMetrics,
    VacuumReport,
};
#[cfg(feature = "sql")]
pub use sql::{BatchSource, Parameter, Prepared, QueryResult, ScriptStatement, Session, StatementSplitter};
pub use store::Clock;
#[doc(hidden)]
pub use store::{FaultInjector, FileOperation};
pub use table::{
    At, Batches, ChangeKind, Changes, ClusterKey, Database, IntoBatch, Merge, ObjectInfo, Options, Outcome, Publish,
    RefInfo, Scan, Snapshot, Stream, StreamSpec, Table, TableSpec, Transaction, VersionInfo,
};
pub use types::{Column, ColumnSpec, ColumnType, SearchMethod, Value, json_texts};
pub use version::Version;

// The names by which the fuzz targets, which the tests compile too, know this crate and libFuzzer.
#[cfg(test)]
extern crate self as firndb;
#[cfg(test)]
extern crate self as libfuzzer_sys;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../docs/streams.md")]
struct StreamsGuide;

#[cfg(feature = "sql")]
use {pipeline::duties as pipeline_duties, sql::compile_expression};

#[cfg(not(feature = "sql"))]
fn pipeline_duties() -> Vec<Box<dyn service::Duty>> {
    Vec::new()
}

#[cfg(not(feature = "sql"))]
fn compile_expression(
    sql: &str,
    _: &[Column],
    _: Option<ColumnType>,
    _: &table::ExpressionContext,
) -> Result<table::RowExpression> {
    Err(Error::unsupported(format!("the expression `{sql}` is SQL; build firndb with the `sql` feature")))
}
