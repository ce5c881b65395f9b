//! SHOW and DESCRIBE.

use arrow::array::StringArray;
use datafusion::sql::sqlparser::ast::ObjectName;

use super::facts::{ColumnFacts, columns_of};
use super::{Report, objects};
use crate::catalog::{Definition, Lineage, ObjectKind, TaskDefinition};
use crate::error::{Error, Result};
use crate::sql::command::{Listing, Show};
use crate::sql::constant::Constant;
use crate::sql::context::Context;
use crate::types::{Identifier, Name};

impl Show {
    /// Applies LIKE, STARTS WITH and LIMIT.
    fn narrow<T>(&self, items: Vec<T>, name: impl Fn(&T) -> &str) -> Result<Vec<T>> {
        let pattern = StringArray::new_scalar(self.like.as_deref().unwrap_or("%"));
        let is_like = arrow::compute::ilike(&StringArray::from_iter_values(items.iter().map(&name)), &pattern)?;
        let starts_right = |item: &T| self.starts_with.as_ref().is_none_or(|start| name(item).starts_with(start));
        let matching = items.into_iter().zip(is_like.values()).filter(|(item, is_like)| *is_like && starts_right(item));
        Ok(matching.map(|(item, _)| item).take(self.limit.map_or(usize::MAX, |limit| limit as usize)).collect())
    }

    /// The object after IN, which without a kind is of the `usual` one. `None` is the whole directory.
    fn place(&self, context: &Context<'_>, usual: Option<ObjectKind>) -> Result<Option<Lineage>> {
        let (kind, name) = match &self.within {
            Some((None, None)) => return Ok(None),
            Some((kind, name)) => (kind.or(usual), name.as_ref()),
            None => (usual.map(|usual| if usual == ObjectKind::Table { ObjectKind::Schema } else { usual }), None),
        };
        let Some(kind) = kind else { return Ok(None) };
        let scope = context.scope();
        let name = match name {
            Some(name) => context.planner().name(name)?,
            None if kind.depth() < 3 => {
                Name([scope.database, scope.schema].into_iter().take(kind.depth()).map(Identifier::exact).collect())
            }
            None => {
                return Err(Error::invalid(format!("IN {} needs a name after it", kind.to_string().to_uppercase())));
            }
        };
        context.directory(|directory| directory.resolve_any(&name, kind)).map(Some)
    }

    fn table(&self, context: &Context<'_>) -> Result<Lineage> {
        let table =
            self.place(context, Some(ObjectKind::Table))?.filter(|place| place.object.kind() == ObjectKind::Table);
        table.ok_or_else(|| Error::invalid("only a table has versions and references; add IN TABLE and its name"))
    }
}

pub(crate) fn show(context: &Context<'_>, show: &Show) -> Result<Report> {
    match show.listing {
        Listing::Objects(kind) => {
            let usual = [None, Some(ObjectKind::Database), Some(ObjectKind::Schema)][kind.depth() - 1];
            let place = show.place(context, usual)?;
            let found = context.directory(|directory| directory.list(place.as_ref(), kind, show.with_history))?;
            objects::list(context, kind, show.narrow(found, |found| &found.object.name)?)
        }
        Listing::Dynamic(flavor) => {
            let place = show.place(context, Some(ObjectKind::Schema))?;
            let mut found = context.directory(|directory| directory.list(place.as_ref(), ObjectKind::Table, false))?;
            found.retain(|table| table.object.flavor() == Some(flavor));
            super::dynamic::list(context, flavor, show.narrow(found, |found| &found.object.name)?)
        }
        Listing::Columns => {
            let place = show.place(context, Some(ObjectKind::Table))?;
            let columns = super::information_schema::columns_in(context, &context.planner(), place.as_ref())?;
            Ok(show_columns(&show.narrow(columns, |facts| &facts.column.name)?))
        }
        Listing::Versions => {
            let versions = context.statement.versions(&context.on_branch(show.table(context)?)?)?;
            Ok(Report::of(&show.narrow(versions, |version| &version.operation)?)
                .number("version", |version| version.version.0)
                .time("committed_on", |version| version.committed_at)
                .text("operation", |version| &version.operation)
                .text("query_id", |version| &version.statement_id)
                .number("rows_inserted", |version| version.inserted)
                .number("rows_updated", |version| version.updated)
                .number("rows_deleted", |version| version.deleted)
                .finish())
        }
        Listing::Refs => Ok(Report::of(
            &show.narrow(context.statement.references(&show.table(context)?)?, |reference| &reference.name)?,
        )
        .text("name", |reference| &reference.name)
        .text("kind", |reference| reference.kind.to_string().to_uppercase())
        .number("version", |reference| reference.version.0)
        .number("forked_at_version", |reference| reference.forked_at.0)
        .time("created_on", |reference| reference.created_at)
        .time("expires_on", |reference| reference.expires_at)
        .time("published_on", |reference| reference.published_at)
        .maybe_number("published_as_version", |reference| reference.published_as.map(|version| version.0))
        .maybe_text("published_by", |reference| reference.published_by.as_ref())
        .finish()),
        Listing::Exports => {
            let exports = context.statement.database().exports()?;
            Ok(super::exports::list(&show.narrow(exports, |export| export.directory.to_str().unwrap_or_default())?))
        }
        Listing::Warehouses => {
            let all = context.statement.engine().warehouses.statuses()?;
            Ok(super::warehouses::list(context, &show.narrow(all, |status| &status.warehouse.name)?))
        }
        Listing::Parameters => {
            let parameters = show
                .place(context, None)?
                .map_or_else(|| session_parameters(context), |object| parameters_of(context, object));
            Ok(Report::of(&show.narrow(parameters, |parameter| parameter.key)?)
                .text("key", |parameter| parameter.key)
                .text("value", |parameter| &parameter.value)
                .text("default", |parameter| &parameter.default)
                .text("level", |parameter| &parameter.level)
                .text("description", |parameter| parameter.description)
                .finish())
        }
        Listing::Variables => {
            Ok(Report::of(&show.narrow(context.settings.variables.iter().collect(), |(name, _)| name)?)
                .text("name", |(name, _)| name)
                .maybe_text("value", |(name, value)| Constant::new(name, (*value).clone()).text().ok())
                .finish())
        }
    }
}

struct Parameter {
    key: &'static str,
    value: String,
    default: String,
    /// Where it was set, or nothing.
    level: String,
    description: &'static str,
}

fn session_parameters(context: &Context<'_>) -> Vec<Parameter> {
    let pairs = context.settings.parameters.list().into_iter().zip(context.settings.defaults.list());
    let parameter = |((key, value, description), (_, default, _))| Parameter {
        level: if value == default { "" } else { "SESSION" }.into(),
        key,
        value,
        default,
        description,
    };
    pairs.map(parameter).collect()
}

fn task_parameters(task: &TaskDefinition) -> Vec<Parameter> {
    let parameter = |key, get: fn(&TaskDefinition) -> u32, description| {
        let (value, default) = (get(task).to_string(), get(&TaskDefinition::default()).to_string());
        Parameter { level: if value == default { "" } else { "TASK" }.into(), key, value, default, description }
    };
    vec![
        parameter(
            "SUSPEND_TASK_AFTER_NUM_FAILURES",
            TaskDefinition::failures_to_suspend,
            "Failed runs in a row after which the task is suspended",
        ),
        parameter("TASK_AUTO_RETRY_ATTEMPTS", TaskDefinition::retry_attempts, "Times that a failed run is retried"),
        parameter(
            "USER_TASK_MINIMUM_TRIGGER_INTERVAL_IN_SECONDS",
            TaskDefinition::trigger_interval_seconds,
            "The least time between two triggered runs",
        ),
        parameter("USER_TASK_TIMEOUT_MS", TaskDefinition::timeout_millis, "The time after which a run fails"),
    ]
}

/// Those that the task sets for its session.
fn task_session_parameters(context: &Context<'_>, task: &TaskDefinition) -> Vec<Parameter> {
    let own = |(key, default, description)| {
        Some(Parameter { key, value: task.parameters.get(key)?.clone(), default, level: "TASK".into(), description })
    };
    context.settings.defaults.list().into_iter().filter_map(own).collect()
}

fn parameters_of(context: &Context<'_>, object: Lineage) -> Vec<Parameter> {
    match &object.object.definition {
        Definition::Task(task) => {
            task_session_parameters(context, task).into_iter().chain(task_parameters(task)).collect()
        }
        _ => object_parameters(&object),
    }
}

fn object_parameters(object: &Lineage) -> Vec<Parameter> {
    let unset = Lineage {
        object: crate::catalog::Object {
            retention_days: None,
            failsafe_days: None,
            extension_days: None,
            ..object.object.clone()
        },
        containers: Vec::new(),
    };
    let parameter =
        |key, effective: fn(&Lineage) -> u32, own: fn(&crate::catalog::Object) -> Option<u32>, description| {
            let level = object
                .outwards()
                .find(|holder| own(holder).is_some())
                .map(|holder| holder.kind().to_string().to_uppercase());
            Parameter {
                key,
                value: effective(object).to_string(),
                default: effective(&unset).to_string(),
                level: level.unwrap_or_default(),
                description,
            }
        };
    vec![
        parameter(
            "DATA_RETENTION_TIME_IN_DAYS",
            Lineage::retention_days,
            |object| object.retention_days,
            "Days for which replaced rows stay readable",
        ),
        parameter(
            "FAILSAFE_DAYS",
            Lineage::failsafe_days,
            |object| object.failsafe_days,
            "Days after that for which they can be recovered",
        ),
        parameter(
            "MAX_DATA_EXTENSION_TIME_IN_DAYS",
            Lineage::extension_days,
            |object| object.extension_days,
            "Days for which changes are kept for a stream that has not consumed them",
        ),
    ]
}

pub(super) fn y_or_n(holds: bool) -> &'static str {
    if holds { "Y" } else { "N" }
}

fn show_columns(columns: &[ColumnFacts]) -> Report {
    Report::of(columns)
        .text("table_name", |facts| &facts.owner.object.name)
        .maybe_text("schema_name", |facts| facts.owner.container_name(1))
        .text("column_name", |facts| &facts.column.name)
        .text("data_type", |facts| facts.column.column_type.to_string())
        .text("null?", |facts| y_or_n(!facts.column.not_null))
        .maybe_text("default", |facts| facts.default.as_ref())
        .maybe_text("comment", |facts| facts.column.comment.as_ref())
        .maybe_text("database_name", |facts| facts.owner.container_name(0))
        .finish()
}

pub(crate) fn describe(context: &Context<'_>, kind: ObjectKind, name: &ObjectName) -> Result<Report> {
    let planner = context.planner();
    let name = planner.name(name)?;
    let object = context.directory(|directory| directory.resolve_any(&name, kind))?;
    Ok(match kind {
        ObjectKind::Stream | ObjectKind::Sequence | ObjectKind::Task | ObjectKind::Pipe => {
            objects::list(context, kind, vec![object.expect_kind(kind)?])?
        }
        ObjectKind::Stage => super::stages::describe_stage(context, &object)?,
        ObjectKind::FileFormat => super::stages::describe_format(&object)?,
        ObjectKind::Database | ObjectKind::Schema => {
            let children = context.directory(|directory| directory.children(object.object.id))?;
            Report::of(&children.into_iter().map(|child| Lineage::within(Some(&object), child)).collect::<Vec<_>>())
                .time("created_on", |child| child.object.created.micros)
                .text("name", |child| &child.object.name)
                .text("kind", Lineage::kind_name)
                .finish()
        }
        _ => Report::of(&columns_of(context, &planner, &object)?)
            .text("name", |facts| &facts.column.name)
            .text("type", |facts| facts.column.column_type.to_string())
            .text("kind", |_| "COLUMN")
            .text("null?", |facts| y_or_n(!facts.column.not_null))
            .maybe_text("default", |facts| facts.default.as_ref())
            .text("primary key", |facts| y_or_n(facts.is_in_key("PRIMARY KEY")))
            .text("unique key", |facts| y_or_n(facts.is_in_key("UNIQUE")))
            .maybe_text("comment", |facts| facts.column.comment.as_ref())
            .finish(),
    })
}
