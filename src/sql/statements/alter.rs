//! ALTER, COMMENT and the lookup for UNDROP.

use datafusion::sql::sqlparser::ast::{FunctionArg, FunctionArgExpr, ObjectName, ObjectNamePart};

use super::Running;
use super::create::Common;
use super::elements::{add_constraint, column_spec, default_spec};
use crate::catalog::{Definition, Lineage, Object, ObjectKind};
use crate::error::{Error, ErrorKind, Result};
use crate::sql::command::{Alter, Alteration, ColumnChange, Property};
use crate::sql::constant::{Constant, Properties};
use crate::sql::context::Context;
use crate::table::{self, check_step};
use crate::types::{Identifier, Name, find_column};
use crate::version::ObjectId;

fn unless_missing(is_allowed: bool, outcome: Result<()>) -> Result<()> {
    outcome.or_else(|error| if is_allowed && error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

pub(super) fn set_common(object: &mut Object, properties: &mut Properties) -> Result<()> {
    let kind = object.kind();
    Common {
        comment: &mut object.comment,
        retention_days: &mut object.retention_days,
        failsafe_days: &mut object.failsafe_days,
        extension_days: &mut object.extension_days,
    }
    .take_from(properties, kind)
}

impl Running<'_, '_> {
    pub(super) fn alter(&mut self, alter: &Alter) -> Result<()> {
        let name = self.name(&alter.name)?;
        let object = match self.statement.resolve(&name, alter.kind) {
            Ok(object) => object,
            Err(error) => return unless_missing(alter.if_exists, Err(error)),
        };
        self.alter_found(object, name, alter.kind, &alter.alteration)
    }

    pub(super) fn alter_found(
        &mut self,
        object: Lineage,
        name: Name,
        kind: ObjectKind,
        alteration: &Alteration,
    ) -> Result<()> {
        match alteration {
            Alteration::Swap(other) => {
                self.refuse_on_branch(&object)?;
                self.statement.swap(&name, &self.name(other)?, kind)
            }
            Alteration::CreateReference { kind, name, point, retain_days, .. } => {
                let days = |days| self.plan(|planner| Constant::evaluate(planner, "RETAIN", days)?.whole());
                let (retain_days, at) = (retain_days.as_deref().map(days).transpose()?, self.at(point.as_ref())?);
                let source = Context::new(self.statement, self.settings).on_branch(object)?;
                self.statement.create_reference(&source, *kind, name, &at, retain_days).map(drop)
            }
            Alteration::DropReference { kind, name, if_exists } => {
                unless_missing(*if_exists, self.statement.drop_reference(&object, *kind, name))
            }
            Alteration::Rename(new_name) => {
                let object = self.statement.resolve_locked(&name, kind)?;
                self.statement.rename(&object, &self.name(new_name)?)
            }
            Alteration::Files(given) => self.alter_file_object(&name, kind, given),
            Alteration::Task(change) => self.alter_task(&name, change),
            Alteration::Properties(properties) => self.set_properties(&name, kind, properties),
            Alteration::Add { elements, if_not_exists } => self.change_columns(&name, |context, table| {
                for clause in &elements.columns {
                    if !*if_not_exists || find_column(table.columns(), &clause.name).is_err() {
                        table.add_column(context.statement, &column_spec(context, clause, None)?)?;
                    }
                }
                elements.constraints.iter().try_for_each(|constraint| add_constraint(context, table, &name, constraint))
            }),
            Alteration::Columns(changes) => self.change_columns(&name, |context, table| {
                changes.iter().try_for_each(|(column, change)| change_column(context, table, column, change))
            }),
            Alteration::ClusterBy(key) => {
                self.change_columns(&name, |context, table| table.cluster_by(context.statement, key))
            }
            Alteration::DropClusteringKey => self.change_columns(&name, |_, table| table.drop_clustering_key()),
            Alteration::SuspendRecluster(is_suspended) => {
                self.change_columns(&name, |_, table| table.suspend_reclustering(*is_suspended))
            }
            Alteration::AddSearch(choices) => {
                let table = self.statement.resolve_locked(&name, ObjectKind::Table)?;
                self.statement.add_search_optimization(&table, choices)
            }
            Alteration::DropSearch(choices) => {
                let table = self.statement.resolve_locked(&name, ObjectKind::Table)?;
                self.statement.drop_search_optimization(&table, choices)
            }
            Alteration::DropConstraint(constraint) => {
                self.change_columns(&name, |_, table| table.drop_constraint(constraint))
            }
        }
    }

    fn change_columns(
        &mut self,
        name: &Name,
        change: impl FnOnce(&Context<'_>, &mut table::Alteration) -> Result<()>,
    ) -> Result<()> {
        let (table, settings) = (self.statement.resolve_locked(name, ObjectKind::Table)?, self.settings);
        self.refuse_on_branch(&table)?;
        self.statement
            .alter_table(&table, |statement, alteration, _| change(&Context::new(statement, settings), alteration))
    }

    fn set_properties(&mut self, name: &Name, kind: ObjectKind, properties: &[Property]) -> Result<()> {
        let object = self.statement.resolve_locked(name, kind)?;
        let properties = self.plan(|planner| Properties::evaluate(planner, properties))?;
        self.set_own_properties(&object, object.object.clone(), properties)
    }

    /// `after` is the locked object, with whatever else the statement changes.
    pub(super) fn set_own_properties(
        &mut self,
        object: &Lineage,
        mut after: Object,
        mut properties: Properties,
    ) -> Result<()> {
        set_common(&mut after, &mut properties)?;
        match &mut after.definition {
            Definition::Table(definition) => {
                let mut rows = definition.max_partition_rows;
                properties.apply("MAX_PARTITION_ROWS", Constant::whole, &mut rows)?;
                let mut table = table::Alteration::new(definition.clone(), true);
                table.set_max_partition_rows(rows)?;
                *definition = table.finish()?;
            }
            Definition::Sequence(sequence) => {
                sequence.step = properties.take("INCREMENT", Constant::whole)?.unwrap_or(sequence.step);
                check_step(sequence.step)?;
            }
            _ => {}
        }
        properties.finish(after.noun())?;
        self.statement.alter(object, |object| *object = after)
    }

    /// By name, or by the id that `SHOW TABLES HISTORY` gives, as in `IDENTIFIER(42)`.
    pub(super) fn find_dropped(&self, kind: ObjectKind, name: &ObjectName) -> Result<Lineage> {
        if let [ObjectNamePart::Function(call)] = &name.0[..]
            && let [FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))] = &call.args[..]
            && let Ok(id) = self.plan(|planner| Constant::evaluate(planner, "the id", argument)?.whole())
        {
            let missing = || {
                Error::new(
                    ErrorKind::NotFound,
                    format!(
                        "no {kind} has the id {id}; SHOW {}S HISTORY lists the ids",
                        kind.to_string().to_uppercase()
                    ),
                )
            };
            return self
                .statement
                .directory(|directory| directory.lineage(ObjectId(id)))?
                .filter(|found| found.object.kind() == kind)
                .ok_or_else(missing);
        }
        self.statement.find_dropped(&self.name(name)?, kind)
    }
}

fn change_column(
    context: &Context<'_>,
    table: &mut table::Alteration,
    name: &Identifier,
    change: &ColumnChange,
) -> Result<()> {
    match change {
        ColumnChange::Drop { if_exists } => unless_missing(*if_exists, table.drop_column(name)),
        ColumnChange::Rename(new_name) => table.rename_column(name, &new_name.text),
        ColumnChange::Widen(wider) => table.widen_column(name, *wider),
        ColumnChange::NotNull(not_null) => table.set_not_null(name, *not_null),
        ColumnChange::Comment(comment) => table.set_comment(name, comment.clone()),
        ColumnChange::Default(default) => {
            let column = &table.columns()[find_column(table.columns(), name)?];
            let default = default.as_ref().map(|default| default_spec(context, default, column)).transpose()?;
            table.set_default(context.statement, name, default.as_ref())
        }
    }
}
