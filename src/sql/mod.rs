//! Snowflake's SQL: read by `sqlparser`, given its meaning here, optimised and run by DataFusion.

mod convert;
mod error;
mod files;
mod functions;
mod query;
mod split;
mod syntax;

pub use split::{ScriptStatement, StatementSplitter};
