//! The columns of a dynamic table: as it declares them, or as its query gives them.

use crate::catalog::{Dynamic, Lineage, TableDefinition};
use crate::error::{Error, Result};
use crate::sql::command::{ConstraintKind, CreateDynamic};
use crate::sql::context::Context;
use crate::sql::statements::elements::{add_constraint, column_spec};
use crate::table::{Alteration, Statement};
use crate::types::{ColumnSpec, Identifier, Name};

/// The query's columns, under the names and types that the table declares.
fn as_declared(dynamic: &Dynamic, columns: Vec<ColumnSpec>) -> Result<Vec<ColumnSpec>> {
    let (declared, given) = (dynamic.declared.len(), columns.len());
    if declared == 0 {
        return Ok(columns);
    }
    if declared != given {
        return Err(Error::invalid(format!(
            "it names {declared} columns, but its query has {given}; name each of them"
        )));
    }
    let pairs = dynamic.declared.iter().zip(columns);
    Ok(pairs.map(|((name, own), column)| ColumnSpec::new(name, own.unwrap_or(column.column_type))).collect())
}

/// The table's definition, with the columns that its query has now.
pub(super) fn following_query(
    statement: &Statement<'_>,
    table: &Lineage,
    columns: Vec<ColumnSpec>,
) -> Result<TableDefinition> {
    let mut alteration = Alteration::new(table.table_definition()?.clone(), true);
    alteration.reshape(statement, &as_declared(table.dynamic()?, columns)?)?;
    alteration.finish()
}

/// The columns that CREATE asks for. `queried` is `None` for a custom table.
pub(super) fn wanted(
    context: &Context<'_>,
    create: &CreateDynamic,
    dynamic: &Dynamic,
    queried: Option<Vec<ColumnSpec>>,
) -> Result<Vec<ColumnSpec>> {
    let clauses = &create.elements.columns;
    let Some(queried) = queried else {
        if clauses.is_empty() || clauses.iter().any(|clause| clause.column_type.is_none()) {
            return Err(Error::invalid(
                "REFRESH USING needs a list of columns with their types; add it after the name",
            ));
        }
        return clauses.iter().map(|clause| column_spec(context, clause, None)).collect();
    };
    if clauses.iter().any(|clause| clause.default.is_some()) {
        return Err(Error::invalid("its query gives every value, so no column can have a default; leave that out"));
    }
    let columns = as_declared(dynamic, queried)?;
    if clauses.is_empty() {
        return Ok(columns);
    }
    clauses.iter().zip(columns).map(|(clause, column)| column_spec(context, clause, Some(column.column_type))).collect()
}

/// Gives the wanted columns and constraints to a table that has rows already, or to a new one.
pub(super) fn define(
    context: &Context<'_>,
    create: &CreateDynamic,
    name: &Name,
    columns: &[ColumnSpec],
    existing: Option<&TableDefinition>,
) -> Result<Alteration> {
    let statement = context.statement;
    let emptied = |old: &TableDefinition| TableDefinition {
        checks: Vec::new(),
        keys: Vec::new(),
        clustering: None,
        ..old.clone()
    };
    let mut table = Alteration::new(existing.map(emptied).unwrap_or_default(), existing.is_some());
    table.reshape(statement, columns)?;
    for column in columns {
        let name = Identifier::exact(&column.name);
        table.set_not_null(&name, column.not_null)?;
        table.set_comment(&name, column.comment.clone())?;
        table.set_default(statement, &name, column.default.as_ref())?;
    }
    let constraints = &create.elements.constraints;
    constraints.iter().try_for_each(|constraint| add_constraint(context, &mut table, name, constraint))?;
    create.cluster_key.iter().try_for_each(|key| table.cluster_by(statement, key))?;
    let Some(old) = existing else { return Ok(table) };
    let was_required = |id| old.columns.iter().any(|column| column.id == id && column.not_null);
    let is_new_check = |kind: &ConstraintKind| matches!(kind, ConstraintKind::Check(sql) if old.checks.iter().all(|it| it.sql != *sql));
    if table.columns().iter().any(|column| column.not_null && !was_required(column.id))
        || constraints.iter().any(|constraint| is_new_check(&constraint.kind))
    {
        return Err(Error::unsupported(
            "rows that exist already cannot be given a new NOT NULL, PRIMARY KEY or CHECK; leave that out",
        ));
    }
    Ok(table)
}

/// A custom table's rows cannot be computed again, so a change of type must not lose their values.
pub(super) fn ensure_values_survive(old: &TableDefinition, wanted: &[ColumnSpec], needs_all: bool) -> Result<()> {
    for spec in wanted {
        let (name, new) = (&spec.name, spec.column_type);
        match old.columns.iter().find(|column| column.name == *name).map(|column| column.column_type) {
            Some(old) if old != new && !new.widens(old) => {
                return Err(Error::invalid(format!(
                    "column {name} holds {old}, which cannot become {new}; keep the type"
                )));
            }
            None if needs_all => {
                return Err(Error::invalid(format!("BACKFILL FROM names a table with no column {name}; add it there")));
            }
            _ => {}
        }
    }
    Ok(())
}
