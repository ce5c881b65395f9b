//! What is remembered of statements: the result cache, RESULT_SCAN and QUERY_HISTORY.
//!
//! All of it is a convenience. None of it syncs, and a failure to write it never fails a statement.

mod cache;
mod history;
mod recording;
mod results;

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::common::ScalarValue;

pub(super) use self::cache::{Inputs, answer_query};
pub(super) use self::history::view as query_history;
pub(super) use self::recording::{Recorder, Recording};
pub(super) use self::results::SavedResult;
use super::context::Context;
use crate::error::Result;

/// `None` if the function is not one of these.
pub(super) fn table_function(
    context: &Context<'_>,
    name: &str,
    positional: &[ScalarValue],
    named: &[(String, ScalarValue)],
) -> Option<Result<Arc<dyn TableProvider>>> {
    match name {
        "RESULT_SCAN" => Some(results::result_scan(context, positional, named)),
        _ if super::describe::names_function(name, "QUERY_HISTORY") => {
            Some(history::function(context, positional, named))
        }
        _ => None,
    }
}
