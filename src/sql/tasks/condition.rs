//! What a task's WHEN may hold. None of it reads data, so a run that is skipped costs next to nothing.

use datafusion::sql::sqlparser::ast::{Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Value};

use crate::catalog::Condition;
use crate::error::{Error, Result};
use crate::sql::error::excerpt;
use crate::sql::syntax::{Node, walk};
use crate::types::Name;

const STREAM_HAS_DATA: &str = "SYSTEM$STREAM_HAS_DATA";
const OTHER_FUNCTIONS: [&str; 2] = ["SYSTEM$GET_PREDECESSOR_RETURN_VALUE", "SYSTEM$GET_TASK_GRAPH_CONFIG"];

pub(crate) fn checked_condition(condition: &Expr, sql: &str) -> Result<Condition> {
    let mut streams = Vec::new();
    walk(condition, |node| if let Node::Expr(part) = node { check_part(part, &mut streams) } else { Ok(()) })?;
    Ok(Condition { sql: sql.to_owned(), streams })
}

fn check_part(part: &Expr, streams: &mut Vec<String>) -> Result<()> {
    match part {
        Expr::Function(call) if call.name.to_string() == STREAM_HAS_DATA => {
            streams.push(stream_named(call)?);
            Ok(())
        }
        Expr::Function(call) if OTHER_FUNCTIONS.contains(&call.name.to_string().as_str()) => Ok(()),
        Expr::Value(value) if !matches!(value.value, Value::Placeholder(_)) => Ok(()),
        Expr::BinaryOp { .. }
        | Expr::UnaryOp { .. }
        | Expr::Nested(_)
        | Expr::Cast { .. }
        | Expr::IsNull(_)
        | Expr::IsNotNull(_)
        | Expr::Between { .. }
        | Expr::InList { .. }
        | Expr::Like { .. }
        | Expr::ILike { .. } => Ok(()),
        other => Err(Error::unsupported(format!(
            "a task's WHEN condition cannot hold {}; use constants, operators, casts, {STREAM_HAS_DATA} and {}",
            excerpt(&other.to_string(), 100),
            OTHER_FUNCTIONS[0]
        ))),
    }
}

fn stream_named(call: &Function) -> Result<String> {
    if let FunctionArguments::List(list) = &call.args
        && let [FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Value(argument)))] = &list.args[..]
        && let Value::SingleQuotedString(name) = &argument.value
    {
        return Name::parse(name).map(|_| name.clone());
    }
    Err(Error::invalid(format!("in a task's WHEN, {STREAM_HAS_DATA} takes one name; write it as ('stream')")))
}
