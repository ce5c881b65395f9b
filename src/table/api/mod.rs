//! The public handles. They parse names, open a transaction where the caller has none, and call a statement.

mod database;
mod debug;
mod info;
mod search;
mod stream;
mod table;
mod table_definition;
mod writes;

pub use database::Database;
pub use info::{ObjectInfo, Outcome, RefInfo, VersionInfo};
pub use stream::{Stream, StreamSpec};
pub use table::Table;
pub use writes::{IntoBatch, Publish};
