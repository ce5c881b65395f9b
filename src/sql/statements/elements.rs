//! Columns, defaults and constraints, as CREATE and ALTER both add them.

use datafusion::sql::sqlparser::ast::Expr;

use super::assign;
use crate::catalog::{KeyConstraint, ObjectKind, SequenceDefinition};
use crate::error::{Error, Result};
use crate::sql::command::{ColumnClause, Constraint, ConstraintKind, DefaultClause};
use crate::sql::constant::{Constant, Properties};
use crate::sql::context::Context;
use crate::sql::syntax;
use crate::table::Alteration;
use crate::types::{Column, ColumnDefault, ColumnId, ColumnSpec, ColumnType, DefaultSpec, Name, Value, find_column};

pub(super) fn counting(properties: &mut Properties) -> Result<SequenceDefinition> {
    Ok(SequenceDefinition {
        start: properties.take("START", Constant::whole)?.unwrap_or(1),
        step: properties.take("INCREMENT", Constant::whole)?.unwrap_or(1),
    })
}

/// `from_query` is the type to use if the clause gives none.
pub(super) fn column_spec(
    context: &Context<'_>,
    clause: &ColumnClause,
    from_query: Option<ColumnType>,
) -> Result<ColumnSpec> {
    let untyped =
        || Error::invalid(format!("column {} has no type; give it one, such as INT or VARCHAR", clause.name.text));
    let column = Column::new(ColumnId(0), &clause.name.text, clause.column_type.or(from_query).ok_or_else(untyped)?);
    let default = clause.default.as_ref().map(|default| default_spec(context, default, &column)).transpose()?;
    Ok(ColumnSpec {
        not_null: clause.not_null,
        default,
        comment: clause.comment.clone(),
        ..ColumnSpec::new(column.name, column.column_type)
    })
}

/// An expression with no call in it is the same for every row, so it is evaluated now.
pub(super) fn default_spec(context: &Context<'_>, default: &DefaultClause, column: &Column) -> Result<DefaultSpec> {
    let planner = context.planner();
    let (expr, text) = match default {
        DefaultClause::Identity(properties) => {
            let SequenceDefinition { start, step } = counting(&mut Properties::evaluate(&planner, properties)?)?;
            return Ok(DefaultSpec::Ready(ColumnDefault::Identity { start, step }));
        }
        DefaultClause::Expression(expr, text) => (&**expr, text),
    };
    if let Expr::CompoundIdentifier(parts) = expr
        && let [sequence @ .., last] = &parts[..]
        && last.value == "NEXTVAL"
    {
        return Ok(DefaultSpec::Sequence(Name(sequence.iter().map(syntax::identifier).collect()).to_string()));
    }
    let may_vary = |part: &Expr| {
        matches!(part, Expr::Function(_) | Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::Subquery(_))
    };
    if !syntax::any_node(expr, |node| matches!(node, syntax::Node::Expr(part) if may_vary(part))) {
        let stored = assign(&planner.constant(expr.clone())?.to_array()?, column, planner.zone()?)?;
        if let Some(value) =
            Value::from_array(&crate::types::conform(&stored, &Column { not_null: false, ..column.clone() })?, 0)
        {
            return Ok(DefaultSpec::Value(value));
        }
    }
    Ok(DefaultSpec::Ready(ColumnDefault::Expression(text.clone())))
}

/// `own_name` is the table being defined, which a foreign key may name before it exists.
pub(super) fn add_constraint(
    context: &Context<'_>,
    table: &mut Alteration,
    own_name: &Name,
    constraint: &Constraint,
) -> Result<()> {
    let name = constraint.name.as_ref().map(|name| name.text.clone());
    let (kind, columns, references, rely) = match &constraint.kind {
        ConstraintKind::Check(condition) => return table.add_check(context.statement, name, condition),
        ConstraintKind::Key { kind, columns, references, rely } => (kind, columns, references, *rely),
    };
    let mut key = KeyConstraint {
        name: name.unwrap_or_default(),
        kind: (*kind).to_owned(),
        columns: Vec::new(),
        references: None,
        rely,
    };
    if let Some((other, other_columns)) = references {
        let other = context.planner().name(other)?;
        let referenced =
            (other != *own_name).then(|| context.statement.resolve(&other, ObjectKind::Table)).transpose()?;
        let available = referenced
            .as_ref()
            .map_or(Ok(table.columns()), |other| other.table_definition().map(|other| &other.columns[..]))?;
        other_columns
            .iter()
            .try_for_each(|column| find_column(available, column).map(drop))
            .map_err(|error| error.within(&other))?;
        key.references = referenced.map(|other| other.object.id);
    }
    table.add_key(key, columns)
}
