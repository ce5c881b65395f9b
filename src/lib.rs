//! Snowflake's table engine as an embedded library.

mod error;
mod monitor;
#[cfg(feature = "sql")]
mod sql;
mod types;

pub use arrow;
pub use error::{Error, ErrorKind, Result};
pub use monitor::{Monitor, Stats};
pub use types::ColumnType;
