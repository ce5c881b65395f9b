//! The meaning of `AT(…)`, `BEFORE(…)`, `END(…)` and `CHANGES(…)`.

use datafusion::sql::sqlparser::ast::{Expr, FunctionArg, FunctionArgExpr, FunctionArguments, TableVersion};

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
    let point = |call, allowed: &[&str]| point(planner, now_micros, call, allowed);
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

/// The point after CLONE, RESTORE and the like. With none, the present.
pub(super) fn at(planner: &Planner<'_>, now_micros: i64, version: Option<&TableVersion>) -> Result<At> {
    match version.map(|version| reading(planner, now_micros, version)).transpose()? {
        None => Ok(At::Now),
        Some(Reading::Rows(at)) => Ok(at),
        Some(Reading::Changes { .. }) => Err(Error::invalid("CHANGES cannot be used here; give AT(…) or BEFORE(…)")),
    }
}

/// Takes `NAME(KEY => value)` apart.
fn sole_argument(call: &Expr) -> Option<(String, &str, &Expr)> {
    let Expr::Function(function) = call else { return None };
    let FunctionArguments::List(list) = &function.args else { return None };
    let is_plain = list.clauses.is_empty()
        && list.duplicate_treatment.is_none()
        && function.over.is_none()
        && function.filter.is_none();
    match &list.args[..] {
        [FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. }] if is_plain => {
            Some((function.name.to_string(), &name.value, value))
        }
        _ => None,
    }
}

fn point(planner: &Planner<'_>, now_micros: i64, call: &Expr, allowed: &[&str]) -> Result<At> {
    let malformed = || {
        let keys = "TIMESTAMP, OFFSET, STATEMENT, VERSION, TAG, BRANCH or STREAM";
        Error::invalid(format!(
            "{call} is not a point in time; write {}(KEY => value), where KEY is {keys}",
            allowed[0]
        ))
    };
    let (word, key, value) =
        sole_argument(call).filter(|(word, ..)| allowed.contains(&word.as_str())).ok_or_else(malformed)?;
    let (value, is_before) = (Constant::evaluate(planner, key, value)?, word == "BEFORE");
    let instant = |micros: i64| At::Timestamp(micros.saturating_sub(is_before.into()));
    Ok(match key {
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
        _ => return Err(malformed()),
    })
}

fn change_kind(call: &Expr) -> Result<ChangeKind> {
    let information =
        sole_argument(call).filter(|(_, key, _)| *key == "INFORMATION").map(|(.., value)| value.to_string());
    match information.as_deref() {
        Some("DEFAULT") => Ok(ChangeKind::Net),
        Some("APPEND_ONLY") => Ok(ChangeKind::AppendOnly),
        Some("ALL") => Ok(ChangeKind::All),
        _ => Err(Error::invalid(format!(
            "{call} is not valid; write CHANGES(INFORMATION => DEFAULT), or APPEND_ONLY or ALL"
        ))),
    }
}
