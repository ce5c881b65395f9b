//! DESCRIBE SEARCH OPTIMIZATION.

use datafusion::sql::sqlparser::ast::ObjectName;

use super::Report;
use crate::catalog::ObjectKind;
use crate::error::Result;
use crate::sql::context::Context;

pub(crate) fn search_optimization(context: &Context<'_>, name: &ObjectName) -> Result<Report> {
    let table = context.statement.resolve(&context.planner().name(name)?, ObjectKind::Table)?;
    Ok(Report::of(&table.table_definition()?.indexed_columns().collect::<Vec<_>>())
        .number("expression_id", |(target, _)| target.id)
        .text("method", |(target, _)| target.method.to_string())
        .text("target", |(_, column)| &column.name)
        .text("target_data_type", |(_, column)| column.column_type.to_string())
        // An index is built before the statement that adds it returns.
        .boolean("active", |_| true)
        .finish())
}
