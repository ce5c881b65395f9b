//! SHOW and DESCRIBE for procedures and functions.

use super::Report;
use super::objects::identified;
use super::show::y_or_n;
use crate::catalog::{Lineage, ObjectKind, Returns, Routine};
use crate::error::Result;
use crate::sql::command::RoutineName;
use crate::sql::context::Context;
use crate::sql::overload::usage;
use crate::types::display_name;

pub(super) fn list(kind: ObjectKind, objects: &[Lineage]) -> Result<Report> {
    let routines = objects.iter().map(|object| Ok((object, object.routine()?))).collect::<Result<Vec<_>>>()?;
    let required = |routine: &Routine| routine.parameters.iter().filter(|own| own.default.is_none()).count();
    Ok(identified(&routines, kind, |(object, _)| *object)
        .number("min_num_arguments", |(_, routine)| required(routine))
        .number("max_num_arguments", |(_, routine)| routine.parameters.len())
        .text("arguments", |(object, routine)| format!("{} RETURN {}", object.signature(), result_type(routine)))
        .maybe_text("description", |(object, _)| object.object.comment.as_ref())
        .text("is_table_function", |(_, routine)| y_or_n(matches!(routine.returns, Returns::Table(_))))
        .text("language", |_| "SQL")
        .finish())
}

pub(crate) fn describe_routine(context: &Context<'_>, target: &RoutineName) -> Result<Report> {
    let name = context.planner().name(&target.name)?;
    let object = context.directory(|directory| directory.overload(&name, target.kind, target.types.as_deref()))?;
    let routine = object.routine()?;
    let nulls = if routine.is_strict { "RETURNS NULL ON NULL INPUT" } else { "CALLED ON NULL INPUT" };
    let mut properties = vec![
        ("signature", usage(routine)),
        ("returns", result_type(routine)),
        ("language", "SQL".to_owned()),
        ("null handling", nulls.to_owned()),
    ];
    if target.kind == ObjectKind::Procedure {
        properties.push(("execute as", if routine.runs_as_caller { "CALLER" } else { "OWNER" }.to_owned()));
    }
    properties.push(("body", routine.body.clone()));
    Ok(Report::of(&properties).text("property", |(name, _)| name).text("value", |(_, value)| value).finish())
}

fn result_type(routine: &Routine) -> String {
    match &routine.returns {
        Returns::Value { column_type, .. } => column_type.to_string(),
        Returns::Table(columns) => {
            let columns = columns.iter().map(|(name, column_type)| format!("{} {column_type}", display_name(name)));
            format!("TABLE ({})", columns.collect::<Vec<_>>().join(", "))
        }
    }
}
