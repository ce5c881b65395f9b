//! Exports versions of a table as the snapshots of an Apache Iceberg table, in format version 2.
//!
//! An export is a directory that stands alone. Its data files are hard links to the partitions, so they take no space
//! while the table has them too, and neither side can delete what the other needs. The catalog only lists the
//! directories.

mod api;
mod avro;
mod data_file;
mod delete_file;
mod directory;
mod history;
mod manifest;
mod metadata;
mod metrics;
mod schema;
mod snapshot;
mod values;

pub use api::{ExportInfo, ExportOptions, ExportReport, ExportedSnapshot};
