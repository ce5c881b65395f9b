//! The meaning of `AT(…)`, `BEFORE(…)`, `END(…)` and `CHANGES(…)`.

use datafusion::sql::sqlparser::ast::{Expr, FunctionArg, FunctionArgExpr, FunctionArguments, TableVersion};

use super::command::Point;
use super::constant::Constant;
use super::query::Planner;
use crate::error::{Error, Result};
use crate::table::{At, ChangeKind};
use crate::version::Version;

/// What a table reference reads.
#[derive(Clone)]
pub(super) enum Reading {
    Rows(At),
    Changes { from: At, to: At, kind: ChangeKind },
}

pub(super) fn reading(planner: &Planner<'_>, now_micros: i64, version: &TableVersion) -> Result<Reading> {
    let point = |call, allowed: &[&str]| match parts(call).filter(|point| allowed.contains(&point.word.as_str())) {
        Some(point) => at(planner, now_micros, &point),
        None => Err(malformed(call, allowed[0])),
    };
    match version {
        TableVersion::Function(call) => point(call, &["AT", "BEFORE"]).map(Reading::Rows),
        TableVersion::Changes { changes, at, end } => Ok(Reading::Changes {
            kind: change_kind(changes)?,
            from: point(at, &["AT", "BEFORE"])?,
            to: end.as_ref().map_or(Ok(At::Now), |end| point(end, &["END"]))?,
        }),
        other => {
            Err(Error::unsupported(format!("{other} is not supported; write AT(TIMESTAMP => …) or AT(VERSION => …)")))
        }
    }
}

/// Takes `WORD(KEY => value)` apart.
fn parts(call: &Expr) -> Option<Point> {
    let Expr::Function(function) = call else { return None };
    let FunctionArguments::List(list) = &function.args else { return None };
    let has_clauses = function.over.is_some() || function.filter.is_some() || function.null_treatment.is_some();
    let is_plain = list.clauses.is_empty() && list.duplicate_treatment.is_none() && !has_clauses;
    match &list.args[..] {
        [FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. }] if is_plain => {
            Some(Point { word: function.name.to_string(), key: name.value.clone(), value: Box::new(value.clone()) })
        }
        _ => None,
    }
}

fn malformed(written: impl std::fmt::Display, word: &str) -> Error {
    let keys = "TIMESTAMP, OFFSET, STATEMENT or VERSION or, after AT, also TAG, BRANCH or STREAM";
    Error::invalid(format!("{written} is not a point in time; write {word}(KEY => value), where KEY is {keys}"))
}

pub(super) fn at(planner: &Planner<'_>, now_micros: i64, Point { word, key, value }: &Point) -> Result<At> {
    let (value, is_before) = (Constant::evaluate(planner, key, value)?, word == "BEFORE");
    let instant = |micros: i64| At::Timestamp(micros.saturating_sub(is_before.into()));
    Ok(match key.as_str() {
        "TIMESTAMP" => instant(value.micros()?),
        "OFFSET" => {
            instant((i128::from(now_micros) + value.millionths()?).clamp(i64::MIN.into(), i64::MAX.into()) as i64)
        }
        "STATEMENT" if is_before => At::BeforeStatement(value.text()?),
        "STATEMENT" => At::Statement(value.text()?),
        "VERSION" => At::Version(Version(value.whole::<u64>()?.saturating_sub(is_before.into()))),
        "TAG" if !is_before => At::Tag(value.text()?),
        "BRANCH" if !is_before => At::Branch(value.text()?),
        "STREAM" if !is_before => At::Stream(value.text()?),
        _ => return Err(malformed(format_args!("{word}({key} => …)"), word)),
    })
}

pub(super) fn change_kind(call: &Expr) -> Result<ChangeKind> {
    let information = parts(call).filter(|parts| parts.key == "INFORMATION").map(|parts| parts.value.to_string());
    match information.as_deref() {
        Some("DEFAULT") => Ok(ChangeKind::Net),
        Some("APPEND_ONLY") => Ok(ChangeKind::AppendOnly),
        Some("ALL") => Ok(ChangeKind::All),
        _ => Err(Error::invalid(format!(
            "{call} is not valid; write CHANGES(INFORMATION => DEFAULT), or APPEND_ONLY or ALL"
        ))),
    }
}
