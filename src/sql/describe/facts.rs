//! What SHOW, DESCRIBE and INFORMATION_SCHEMA all need to find out about objects and columns.

use std::sync::Arc;

use arrow::array::AsArray;

use crate::catalog::{Definition, Lifetime, Lineage, ObjectKind, SequenceDefinition};
use crate::error::Result;
use crate::sql::context::Context;
use crate::sql::convert::{OnError, convert};
use crate::sql::query::Planner;
use crate::table::{At, TableSpec};
use crate::types::{Column, ColumnDefault, ColumnId, ColumnType};
use crate::version::{ObjectId, State};

impl Lineage {
    /// The name of the database, at level 0, or the schema, at level 1, that holds it.
    pub(in crate::sql) fn container_name(&self, level: usize) -> Option<&str> {
        self.containers.get(level).map(|container| container.name.as_str())
    }

    /// `TABLE`, `TRANSIENT` or `TEMPORARY` for a table, and else what kind of object it is.
    pub(super) fn kind_name(&self) -> String {
        match self.object.lifetime {
            _ if self.object.dynamic().is_some() => self.object.noun().to_uppercase(),
            Lifetime::Transient if self.object.kind() == ObjectKind::Table => "TRANSIENT".to_owned(),
            Lifetime::Temporary(_) if self.object.kind() == ObjectKind::Table => "TEMPORARY".to_owned(),
            _ => self.object.kind().to_string().to_uppercase(),
        }
    }

    pub(super) fn view_text(&self) -> Option<&str> {
        if let Definition::View(view) = &self.object.definition { Some(&view.query) } else { None }
    }
}

/// Each object, with its committed rows if it is a table.
pub(super) fn with_states(context: &Context<'_>, objects: Vec<Lineage>) -> Result<Vec<(Lineage, Option<Arc<State>>)>> {
    let state = |table: &Lineage| context.statement.committed_state(table.object.id, context.statement.version());
    let with_state = |object: Lineage| {
        Ok(((object.object.kind() == ObjectKind::Table).then(|| state(&object)).transpose()?, object))
    };
    objects.into_iter().map(|object| with_state(object).map(|(state, object)| (object, state))).collect()
}

/// Each sequence, with its definition and next value.
pub(super) fn with_next_values(
    context: &Context<'_>,
    sequences: Vec<Lineage>,
) -> Result<Vec<(Lineage, SequenceDefinition, Option<i64>)>> {
    let mut all = Vec::new();
    for sequence in sequences {
        let Definition::Sequence(definition) = sequence.object.definition else { continue };
        let next = context.directory(|directory| {
            directory.reader.next_value(sequence.object.id, ColumnId::SEQUENCE, definition.start)
        })?;
        all.push((sequence, definition, next));
    }
    Ok(all)
}

pub(super) struct ColumnFacts {
    pub owner: Arc<Lineage>,
    /// From 1.
    pub position: usize,
    pub column: Column,
    pub default: Option<String>,
}

impl ColumnFacts {
    pub fn is_in_key(&self, kind: &str) -> bool {
        self.owner
            .table_definition()
            .is_ok_and(|table| table.keys.iter().any(|key| key.kind == kind && key.columns.contains(&self.column.id)))
    }

    pub fn identity(&self) -> Option<(i64, i64)> {
        if let Some(ColumnDefault::Identity { start, step }) = self.column.default { Some((start, step)) } else { None }
    }
}

/// The columns of a table, view or stream.
pub(super) fn columns_of(context: &Context<'_>, planner: &Planner<'_>, owner: &Lineage) -> Result<Vec<ColumnFacts>> {
    let columns = match &owner.object.definition {
        Definition::View(view) => {
            let specs =
                TableSpec::from_arrow(context.view_plan(planner, owner, view, At::Now)?.schema().as_arrow())?.columns;
            specs.into_iter().map(|spec| Column::new(ColumnId(0), spec.name, spec.column_type)).collect()
        }
        Definition::Stream(_) => {
            let source = context.statement.read_stream(owner)?.source;
            let own = columns_of(context, planner, &source)?.into_iter().map(|facts| facts.column);
            own.chain(Column::change_labels()).collect()
        }
        _ => owner.table_definition()?.columns.clone(),
    };
    let owner = Arc::new(owner.clone());
    let facts = |(column, position): (Column, usize)| {
        Ok(ColumnFacts { owner: owner.clone(), position, default: default_text(context, &column)?, column })
    };
    columns.into_iter().zip(1..).map(facts).collect()
}

/// A default, as it could be written.
fn default_text(context: &Context<'_>, column: &Column) -> Result<Option<String>> {
    Ok(Some(match &column.default {
        None => return Ok(None),
        Some(ColumnDefault::Expression(sql)) => sql.clone(),
        Some(ColumnDefault::Identity { start, step }) => format!("IDENTITY START {start} INCREMENT {step}"),
        Some(ColumnDefault::Sequence(id)) => {
            let sequence = context.directory(|directory| directory.lineage(ObjectId(*id)))?;
            format!("{}.NEXTVAL", sequence.map_or_else(|| "(dropped)".to_owned(), |sequence| sequence.full_name()))
        }
        Some(ColumnDefault::Constant(key)) => {
            let text = convert(
                &key.repeat(column.column_type, 1)?,
                ColumnType::VARCHAR,
                context.settings.engine.zone()?,
                OnError::Fail,
            )?;
            let text = text.as_string::<i32>().value(0);
            let is_bare = matches!(
                column.column_type,
                ColumnType::Boolean | ColumnType::Int | ColumnType::Number { .. } | ColumnType::Float
            );
            if is_bare { text.to_owned() } else { format!("'{}'", text.replace('\\', "\\\\").replace('\'', "''")) }
        }
    }))
}
