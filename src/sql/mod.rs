//! Snowflake's SQL: read by `sqlparser`, given its meaning here, optimised and run by DataFusion.

pub(crate) mod analysis;
mod clustering;
mod command;
mod constant;
mod context;
pub(crate) mod convert;
mod delta;
mod describe;
pub(crate) mod error;
pub(crate) mod files;
mod foreign;
mod functions;
mod join_order;
mod loading;
mod next_value;
mod overload;
mod parameter;
mod point;
mod query;
mod recall;
mod refresh;
#[cfg(feature = "workers")]
mod remote;
mod result;
mod row_expression;
mod scan;
mod script;
pub(crate) mod secrets;
mod session;
mod session_functions;
mod settings;
mod split;
mod spool;
pub(crate) mod staging;
mod statements;
mod syntax;
mod tasks;

pub use files::BatchSource;
pub use parameter::Parameter;
pub use result::QueryResult;
pub(crate) use row_expression::compile_expression;
pub(crate) use scan::MatchingRows;
pub use session::{Prepared, Session};
#[cfg(feature = "cli")]
pub(crate) use settings::size_in_bytes;
pub use split::{ScriptStatement, StatementSplitter};
pub(crate) use statements::{LEAST_GAP, Round, due_at};
pub(crate) use syntax::with_deep_stack;
pub(crate) use tasks::{GraphRun, Progress, Schedule, TaskCall, current_state, overlaps_forbidden_run};
#[cfg(all(feature = "workers", feature = "cli"))]
pub(crate) use {query::query_threads, remote::Resources, settings::parse_size};

/// Whether our grammar accepts the statement.
#[cfg(any(test, fuzzing))]
pub(crate) fn parses(sql: &str) -> bool {
    syntax::with_deep_stack(|| command::parse(sql).is_ok())
}
