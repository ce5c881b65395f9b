//! SHOW DYNAMIC TABLES, SHOW MATERIALIZED VIEWS and DYNAMIC_TABLE_REFRESH_HISTORY.

use datafusion::common::ScalarValue;

use super::Report;
use super::facts::with_states;
use super::objects::identified;
use crate::catalog::{Dynamic, Ending, Flavor, Lineage, ObjectKind, Refresh, RefreshAction, RefreshState, Suspension};
use crate::error::{Error, Result};
use crate::sql::constant::Constant;
use crate::sql::context::Context;
use crate::types::{Identifier, Name, display_name};

const DEFAULT_LIMIT: usize = 100;

struct Listed {
    table: Lineage,
    dynamic: Dynamic,
    size: Option<(u64, u64)>,
    state: RefreshState,
    suspended_because: Option<String>,
}

impl Listed {
    fn data_micros(&self) -> Option<i64> {
        self.state.data.map(|data| data.micros).max(self.dynamic.refreshed.as_ref().map(|last| last.data_micros))
    }
}

pub(super) fn list(context: &Context<'_>, flavor: Flavor, tables: Vec<Lineage>) -> Result<Report> {
    let mut all = Vec::new();
    for (table, rows) in with_states(context, tables)? {
        let dynamic = table.dynamic()?.clone();
        let (state, upstream) = context.directory(|directory| {
            Ok((directory.reader.refresh_state(table.object.id)?, directory.suspended_upstream_of(&dynamic)?))
        })?;
        let own_reason = dynamic.suspension.map(|suspension| match suspension {
            Suspension::ByUser => "USER_SUSPENDED",
            Suspension::ByFailures => "SUSPENDED_DUE_TO_ERRORS",
            Suspension::Cloned => "CLONED",
        });
        let suspended_because = own_reason.or(upstream.map(|_| "UPSTREAM_SUSPENDED")).map(str::to_owned);
        all.push(Listed { table, dynamic, size: rows.map(|it| (it.rows, it.bytes)), state, suspended_because });
    }
    let now = context.statement.now_micros;
    let mut columns = identified(&all, ObjectKind::Table, |it| &it.table)
        .text("cluster_by", |it| it.table.cluster_by().unwrap_or_default())
        .maybe_number("rows", |it| it.size.map(|(rows, _)| rows))
        .maybe_number("bytes", |it| it.size.map(|(_, bytes)| bytes));
    if flavor == Flavor::DynamicTable {
        columns = columns
            .maybe_text("target_lag", |it| it.dynamic.lag.text())
            .text("scheduler", |it| if it.dynamic.joins_graphs() { "ENABLE" } else { "DISABLE" })
            .maybe_text("warehouse", |it| it.dynamic.warehouse.as_ref());
    }
    Ok(columns
        .text("refresh_mode", |it| it.dynamic.mode.keyword())
        .maybe_text("refresh_mode_reason", |it| it.dynamic.why_full.as_ref())
        .text("scheduling_state", |it| if it.suspended_because.is_some() { "SUSPENDED" } else { "ACTIVE" })
        .maybe_text("suspended_reason", |it| it.suspended_because.as_ref())
        .time("data_timestamp", Listed::data_micros)
        .maybe_number("actual_lag_sec", |it| it.data_micros().map(|micros| (now - micros).max(0) / 1_000_000))
        .text("time_zone", |it| &it.dynamic.time_zone)
        .maybe_text("comment", |it| it.table.object.comment.as_ref())
        .text("text", |it| &it.dynamic.text)
        .finish())
}

fn full_name(refresh: &Refresh) -> String {
    refresh.names.each_ref().map(|name| display_name(name)).join(".")
}

fn action(refresh: &Refresh) -> Option<&RefreshAction> {
    if let Ending::Succeeded { action, .. } = &refresh.ending { Some(action) } else { None }
}

fn statistics(refresh: &Refresh) -> Option<String> {
    let Ending::Succeeded { inserted, deleted, .. } = refresh.ending else { return None };
    Some(serde_json::json!({"numInsertedRows": inserted, "numDeletedRows": deleted, "numCopiedRows": 0}).to_string())
}

/// The result of ALTER DYNAMIC TABLE … REFRESH.
pub(crate) fn refreshes_done(refreshes: &[Refresh]) -> Result<Report> {
    Ok(Report::of(refreshes)
        .text("dt_name", full_name)
        .maybe_text("refresh_action", |it| action(it).map(RefreshAction::keyword))
        .json("statistics", statistics)?
        .time("data_timestamp", |it| it.data_micros)
        .finish())
}

/// `None` if the function is another.
pub(crate) fn refresh_history_function(
    context: &Context<'_>,
    name: &str,
    positional: &[ScalarValue],
    named: &[(String, ScalarValue)],
) -> Option<Result<Report>> {
    super::names_function(name, "DYNAMIC_TABLE_REFRESH_HISTORY")
        .then(|| if positional.is_empty() { history(context, named) } else { Err(malformed("an unnamed argument")) })
}

fn malformed(what: &str) -> Error {
    Error::invalid(format!(
        "DYNAMIC_TABLE_REFRESH_HISTORY cannot take {what}; it takes NAME, NAME_PREFIX, DATA_TIMESTAMP_START, \
         DATA_TIMESTAMP_END, ERROR_ONLY and RESULT_LIMIT, each as NAME => value"
    ))
}

fn history(context: &Context<'_>, arguments: &[(String, ScalarValue)]) -> Result<Report> {
    let (mut name, mut prefix, mut only_errors, mut limit) = (None, String::new(), false, DEFAULT_LIMIT);
    let (mut from, mut until) = (i64::MIN, i64::MAX);
    for (key, value) in arguments {
        let value = Constant::new(key, value.clone());
        match key.as_str() {
            "NAME" => {
                let text = value.text()?;
                name = Some(Name::parse(&text).unwrap_or_else(|_| Name(vec![Identifier::exact(text)])));
            }
            "NAME_PREFIX" => prefix = value.text()?.to_uppercase(),
            "DATA_TIMESTAMP_START" => from = value.micros()?,
            "DATA_TIMESTAMP_END" => until = value.micros()?,
            "ERROR_ONLY" => only_errors = value.boolean()?,
            "RESULT_LIMIT" => limit = value.whole()?,
            other => return Err(malformed(other)),
        }
    }
    // A table that has the name now brings its history from before any renaming, and not that of its namesakes.
    let resolve = |name| context.directory(|directory| directory.resolve(name, ObjectKind::Table)).ok();
    let holder = name.as_ref().and_then(resolve).filter(|table| table.object.dynamic().is_some());
    let is_named = |refresh: &Refresh| match &holder {
        Some(table) => table.object.id == refresh.table,
        None => {
            let mut parts = name.iter().flat_map(|name| name.0.iter().rev().zip(refresh.names.iter().rev()));
            parts.all(|(wanted, part)| wanted.find([part.as_str()].into_iter()).is_some())
        }
    };
    let is_wanted = |refresh: &Refresh| {
        is_named(refresh)
            && [&full_name(refresh), &refresh.names[2]].iter().any(|name| name.to_uppercase().starts_with(&prefix))
            && (from..=until).contains(&refresh.data_micros)
            && !(only_errors && action(refresh).is_some())
    };
    let mut found = Vec::new();
    context.directory(|directory| {
        directory.reader.visit_refreshes(directory.now_micros, |refresh| {
            found.extend(is_wanted(&refresh).then_some(refresh));
            found.len() < limit
        })
    })?;
    found.truncate(limit);
    report(&found)
}

fn report(refreshes: &[Refresh]) -> Result<Report> {
    fn state(refresh: &Refresh) -> (&'static str, Option<&str>, Option<&str>) {
        match &refresh.ending {
            Ending::Succeeded { .. } => ("SUCCEEDED", None, None),
            Ending::Failed { code, message } => ("FAILED", Some(code), Some(message)),
            Ending::UpstreamFailed(message) => ("UPSTREAM_FAILED", None, Some(message)),
            Ending::Cancelled => ("CANCELLED", None, None),
        }
    }
    Ok(Report::of(refreshes)
        .text("NAME", |it| &it.names[2])
        .text("SCHEMA_NAME", |it| &it.names[1])
        .text("DATABASE_NAME", |it| &it.names[0])
        .text("STATE", |it| state(it).0)
        .maybe_text("STATE_CODE", |it| state(it).1)
        .maybe_text("STATE_MESSAGE", |it| state(it).2)
        .maybe_text("QUERY_ID", |it| it.query_id.as_ref())
        .time("DATA_TIMESTAMP", |it| it.data_micros)
        .number("DATA_VERSION", |it| it.data_version.0)
        .time("REFRESH_START_TIME", |it| it.started_at)
        .time("REFRESH_END_TIME", |it| it.ended_at)
        .text("QUALIFIED_NAME", full_name)
        .json("STATISTICS", statistics)?
        .maybe_text("REFRESH_ACTION", |it| action(it).map(RefreshAction::keyword))
        .maybe_text("REINIT_REASON", |it| match action(it) {
            Some(RefreshAction::Reinitialize(reason)) => Some(reason),
            _ => None,
        })
        .text("REFRESH_TRIGGER", |it| format!("{:?}", it.trigger).to_uppercase())
        .maybe_number("TARGET_LAG_SEC", |it| it.lag.seconds())
        .finish())
}
