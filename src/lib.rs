//! Snowflake's table engine as an embedded library.

mod error;
mod monitor;
#[cfg(feature = "sql")]
mod sql;
mod types;

pub use arrow;
pub use error::{Error, ErrorKind, Result};
pub use monitor::{Monitor, Stats};
#[cfg(feature = "sql")]
pub use sql::{ScriptStatement, StatementSplitter};
pub use types::ColumnType;
