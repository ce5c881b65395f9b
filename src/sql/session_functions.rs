//! Functions that read the session or the catalog, evaluated once while a statement is planned.

use datafusion::common::ScalarValue;

use super::constant::Constant;
use super::context::Context;
use super::{clustering, delta, loading, tasks};
use crate::catalog::ObjectKind;
use crate::error::{Error, Result};
use crate::table::At;
use crate::types::{Name, suggestion};

/// Each function, and how it is called.
const FUNCTIONS: &[(&str, &str)] = &[
    ("LAST_QUERY_ID", "([position])"),
    ("CURRENT_DATABASE", "()"),
    ("CURRENT_SCHEMA", "()"),
    ("CURRENT_BRANCH", "()"),
    ("CURRENT_WAREHOUSE", "()"),
    ("CURRENT_VERSION", "()"),
    ("SYSTEM$TABLE_VERSION", "('table' [, 'branch'])"),
    ("SYSTEM$CLUSTERING_INFORMATION", "('table' [, '(key, …)'])"),
    ("SYSTEM$CLUSTERING_DEPTH", "('table' [, '(key, …)' [, 'condition']])"),
    ("SYSTEM$STREAM_HAS_DATA", "('stream')"),
    ("SYSTEM$PIPE_STATUS", "('pipe')"),
    ("SYSTEM$OFFSET", "('table', 'channel')"),
];

pub(super) fn is_known(name: &str) -> bool {
    name.starts_with("SYSTEM$") || FUNCTIONS.iter().any(|(known, _)| *known == name)
}

pub(super) fn call(context: &Context<'_>, name: &str, arguments: &[ScalarValue]) -> Result<ScalarValue> {
    let arguments: Vec<Constant> =
        arguments.iter().map(|value| Constant::new(&format!("the argument of {name}"), value.clone())).collect();
    if let Some(answer) = tasks::function(context.settings.task.as_deref(), name, &arguments) {
        context.inputs.borrow_mut().has_others = true;
        return answer;
    }
    let resolve =
        |name: &Constant, kind| context.directory(|directory| directory.resolve(&Name::parse(&name.text()?)?, kind));
    let table_version =
        |table, at| Ok::<_, Error>((context.statement.snapshot(&table, &at)?.version().0 as i64).into());
    Ok(match (name, &arguments[..]) {
        ("LAST_QUERY_ID", []) => last_query_id(context, -1),
        ("LAST_QUERY_ID", [position]) => last_query_id(context, position.whole()?),
        ("CURRENT_DATABASE", []) => context.scope().database.into(),
        ("CURRENT_SCHEMA", []) => context.scope().schema.into(),
        ("CURRENT_BRANCH", []) => context.settings.branch.as_ref().map_or("MAIN", |branch| &branch.text).into(),
        ("CURRENT_WAREHOUSE", []) => ScalarValue::Utf8(context.settings.warehouse().map(|it| it.name().to_owned())),
        ("CURRENT_VERSION", []) => env!("CARGO_PKG_VERSION").into(),
        ("SYSTEM$TABLE_VERSION", [table]) => {
            table_version(context.on_branch(resolve(table, ObjectKind::Table)?)?, At::Now)?
        }
        ("SYSTEM$TABLE_VERSION", [table, branch]) => {
            table_version(resolve(table, ObjectKind::Table)?, At::Branch(branch.text()?))?
        }
        ("SYSTEM$CLUSTERING_INFORMATION", [table, key @ ..]) if key.len() <= 1 => {
            clustering::information(context, resolve(table, ObjectKind::Table)?, key)?.into()
        }
        ("SYSTEM$CLUSTERING_DEPTH", [table, rest @ ..]) if rest.len() <= 2 => {
            clustering::depth(context, resolve(table, ObjectKind::Table)?, rest)?.into()
        }
        ("SYSTEM$PIPE_STATUS", [pipe]) => loading::pipe_status(context, &resolve(pipe, ObjectKind::Pipe)?)?.into(),
        ("SYSTEM$OFFSET", [table, channel]) => {
            let snapshot =
                context.statement.snapshot(&context.on_branch(resolve(table, ObjectKind::Table)?)?, &At::Now)?;
            ScalarValue::Utf8(snapshot.offset(&channel.text()?).map(str::to_owned))
        }
        ("SYSTEM$STREAM_HAS_DATA", [stream]) => {
            let stream = resolve(stream, ObjectKind::Stream)?;
            let pending = context.statement.read_stream(&stream)?;
            delta::ensure_fresh(context, &stream, &pending.source)?;
            pending.has_data().into()
        }
        _ => {
            let functions = FUNCTIONS.iter().chain(tasks::FUNCTIONS);
            return Err(Error::invalid(match functions.clone().find(|(known, _)| *known == name) {
                Some((_, usage)) => format!("{name} cannot take {} argument(s); write {name}{usage}", arguments.len()),
                None => {
                    format!("unknown function {name}{}", suggestion(name, functions.map(|(known, _)| *known)))
                }
            }));
        }
    })
}

/// Counts from the first statement that is remembered, which is 1, or back from the latest, which is -1.
fn last_query_id(context: &Context<'_>, position: isize) -> ScalarValue {
    let statements = &context.settings.statements;
    let index = if position < 0 {
        statements.len().checked_add_signed(position)
    } else {
        position.unsigned_abs().checked_sub(1)
    };
    ScalarValue::Utf8(index.and_then(|index| statements.get(index)).map(ToString::to_string))
}
