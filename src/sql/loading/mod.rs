//! What statements and queries say about files, resolved into plans for `sql/staging/`, and what comes back as rows.

mod functions;
mod history;
mod infer;
mod locate;
mod options;
mod pipe_status;
mod plan;
mod produced;
mod results;
mod transfer;

pub(super) use functions::{staged_rows, table_function};
pub(super) use history::copy_history;
pub(super) use infer::template_columns;
pub(super) use locate::{FORMAT_NAME, Located, format_of, locate};
pub(super) use options::{Validation, check_stage_options, unload_options};
pub(super) use pipe_status::pipe_status;
pub(super) use plan::{Purpose, plan_load, select_files};
pub(super) use results::{load_report, rejected_batch};
pub(super) use transfer::file_command;
