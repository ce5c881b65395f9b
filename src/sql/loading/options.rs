//! The options of COPY.

use super::Located;
use crate::error::{Error, Result};
use crate::sql::command::CopyIntoStage;
use crate::sql::constant::{Constant, Properties};
use crate::sql::context::Context;
use crate::sql::staging::{LoadOptions, OnError, UnloadOptions};

/// The options for which a stage can hold defaults.
pub(super) const FOR_PIPES: [&str; 4] = ["ON_ERROR", "TRUNCATECOLUMNS", "ENFORCE_LENGTH", "MATCH_BY_COLUMN_NAME"];
pub(super) const FOR_LOADS: [&str; 7] =
    ["ON_ERROR", "TRUNCATECOLUMNS", "ENFORCE_LENGTH", "MATCH_BY_COLUMN_NAME", "FORCE", "PURGE", "SIZE_LIMIT"];
const FOR_UNLOADS: [&str; 4] = ["OVERWRITE", "SINGLE", "MAX_FILE_SIZE", "INCLUDE_QUERY_ID"];

#[derive(Clone, Copy)]
pub(crate) enum Validation {
    Rows(usize),
    Errors { has_partly_loaded: bool },
}

fn invalid<T>(name: &str, value: &str, choices: &str) -> Result<T> {
    Err(Error::invalid(format!("{name} = {value} is invalid; give {choices}")))
}

pub(super) fn validation(value: &Constant) -> Result<Validation> {
    let text = value.text()?.to_uppercase();
    let rows = text.strip_prefix("RETURN_").and_then(|rest| rest.strip_suffix("_ROWS")?.parse().ok());
    match (text.as_str(), rows) {
        ("RETURN_ERRORS", _) => Ok(Validation::Errors { has_partly_loaded: false }),
        ("RETURN_ALL_ERRORS", _) => Ok(Validation::Errors { has_partly_loaded: true }),
        (_, Some(rows @ 1..)) => Ok(Validation::Rows(rows)),
        _ => invalid("VALIDATION_MODE", &text, "RETURN_ERRORS, RETURN_ALL_ERRORS or, for some number, RETURN_10_ROWS"),
    }
}

fn on_error(value: &Constant) -> Result<OnError> {
    let text = value.text()?.to_uppercase();
    let limit = text.strip_prefix("SKIP_FILE_").unwrap_or_default();
    let percent = limit.strip_suffix('%').and_then(|percent| percent.parse().ok());
    match (text.as_str(), limit.parse(), percent) {
        ("ABORT_STATEMENT", ..) => Ok(OnError::Abort),
        ("CONTINUE", ..) => Ok(OnError::Continue),
        ("SKIP_FILE", ..) => Ok(OnError::SkipFile(1)),
        (_, Ok(rows @ 1..), _) => Ok(OnError::SkipFile(rows)),
        (_, _, Some(percent @ 0.0..=100.0)) => Ok(OnError::SkipFileAbove(percent)),
        _ => invalid("ON_ERROR", &text, "ABORT_STATEMENT, CONTINUE, SKIP_FILE, SKIP_FILE_3 or 'SKIP_FILE_10%'"),
    }
}

/// Whether case is ignored, if columns are matched by name at all.
fn matching(value: &Constant) -> Result<Option<bool>> {
    match value.text()?.to_uppercase().as_str() {
        "NONE" => Ok(None),
        "CASE_SENSITIVE" => Ok(Some(false)),
        "CASE_INSENSITIVE" => Ok(Some(true)),
        other => invalid("MATCH_BY_COLUMN_NAME", other, "CASE_SENSITIVE, CASE_INSENSITIVE or NONE"),
    }
}

pub(super) struct CopyOptions {
    pub load: LoadOptions,
    pub truncates: bool,
    pub by_name_ignoring_case: Option<bool>,
}

impl CopyOptions {
    pub fn take_from(given: &mut Properties) -> Result<Self> {
        let load = LoadOptions {
            on_error: given.take("ON_ERROR", on_error)?.unwrap_or(OnError::Abort),
            forces: given.flag("FORCE")?,
            purges: given.flag("PURGE")?,
            size_limit: given.take("SIZE_LIMIT", Constant::whole)?,
        };
        let truncates =
            given.flag("TRUNCATECOLUMNS")? | (given.take("ENFORCE_LENGTH", Constant::boolean)? == Some(false));
        Ok(Self { load, truncates, by_name_ignoring_case: given.take("MATCH_BY_COLUMN_NAME", matching)?.flatten() })
    }
}

fn file_size(value: &Constant) -> Result<u64> {
    value
        .whole()
        .and_then(|bytes| if bytes > 0 { Ok(bytes) } else { invalid("MAX_FILE_SIZE", "0", "a number of bytes") })
}

pub(crate) fn check_stage_options(options: &[(String, String)]) -> Result<()> {
    let mut given = Properties::of_texts(options)?;
    CopyOptions::take_from(&mut given)?;
    given.take("MAX_FILE_SIZE", file_size)?;
    FOR_UNLOADS.into_iter().try_for_each(|name| given.flag(name).map(drop))?;
    given.finish("stage, beside URL, FILE_FORMAT and COMMENT,")
}

pub(crate) fn unload_options(context: &Context<'_>, target: &Located, copy: &CopyIntoStage) -> Result<UnloadOptions> {
    if copy.clauses.files.is_some() || !copy.clauses.metadata.is_empty() {
        return Err(Error::invalid("FILES and INCLUDE_METADATA are for loading; leave them out of COPY INTO a stage"));
    }
    let mut given = Properties::of_texts(&target.options(&copy.clauses.others, &FOR_UNLOADS)?)?;
    let (is_single, overwrites, is_partitioned) =
        (given.flag("SINGLE")?, given.flag("OVERWRITE")?, copy.partition_by.is_some());
    let has_query_id = given.take("INCLUDE_QUERY_ID", Constant::boolean)?.unwrap_or(is_partitioned && !overwrites);
    if is_single && (is_partitioned || has_query_id) {
        return Err(Error::invalid("SINGLE cannot go with PARTITION BY or INCLUDE_QUERY_ID; keep one of them"));
    }
    let options = UnloadOptions {
        format: target.format(context, copy.clauses.format.as_ref())?,
        zone: context.settings.engine.zone()?,
        has_header: given.flag("HEADER")?,
        is_single,
        overwrites,
        max_file_bytes: given.take("MAX_FILE_SIZE", file_size)?,
        query_id: has_query_id.then(|| context.statement.id.to_string()),
        is_partitioned,
    };
    given.finish("COPY INTO a stage").map(|()| options)
}
