//! Compiles the SQL of CHECK constraints, defaults and clustering keys for the core.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{LogicalPlan, ScalarUDF};
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::sql::sqlparser::ast::TableVersion;

use super::command::parse_expression;
use super::convert::{OnError, convert};
use super::query::{Engine, Environment, Planner};
use super::syntax::with_deep_stack;
use crate::error::{Error, Result};
use crate::table::{ExpressionContext, RowExpression};
use crate::types::{Column, ColumnType, Identifier, Name, arrow_schema};

pub(crate) fn compile_expression(
    sql: &str,
    columns: &[Column],
    result: Option<ColumnType>,
    context: &ExpressionContext,
) -> Result<RowExpression> {
    let mut engine = Engine::new();
    engine.set_time_zone(&context.time_zone)?;
    let planner = Planner::new(&engine, &OnlyTheRow, context.now_micros, Default::default());
    let (compiled, zone) =
        (with_deep_stack(|| planner.row_expression(parse_expression(sql)?, arrow_schema(columns)))?, planner.zone()?);
    let mut used_columns: Vec<usize> = collect_columns(&compiled).iter().map(|column| column.index()).collect();
    used_columns.sort_unstable();
    let own_type = compiled.data_type(&arrow_schema(columns))?;
    let result = result
        .or_else(|| ColumnType::from_arrow(&own_type))
        .ok_or_else(|| Error::unsupported(format!("no column can have its type, {own_type}; cast it")))?;
    let stable_form = (!is_volatile(&compiled)).then(|| compiled.to_string());
    let used_paths = super::scan::paths_used(&compiled, columns);
    let evaluate = move |batch: &arrow::array::RecordBatch| {
        convert(
            &with_deep_stack(|| compiled.evaluate(batch))?.into_array(batch.num_rows())?,
            result,
            zone,
            OnError::Fail,
        )
    };
    Ok(RowExpression { used_columns, used_paths, result, stable_form, evaluate: Box::new(evaluate) })
}

/// A stored expression must mean the same in every session.
struct OnlyTheRow;

fn refusal<T>(what: impl std::fmt::Display) -> Result<T> {
    Err(Error::unsupported(format!(
        "a CHECK, DEFAULT or CLUSTER BY expression cannot use {what}; use only constants, functions and the row's own columns"
    )))
}

impl Environment for OnlyTheRow {
    fn relation(&self, _: &Planner<'_>, name: &Name, _: Option<&TableVersion>) -> Result<LogicalPlan> {
        refusal(format_args!("the table {name}"))
    }

    fn variable(&self, name: &Identifier) -> Result<ScalarValue> {
        refusal(format_args!("the variable ${}", name.text))
    }

    fn is_session_function(&self, name: &str) -> bool {
        super::session_functions::is_known(name)
    }

    fn session_function(&self, name: &str, _: &[ScalarValue]) -> Result<ScalarValue> {
        refusal(name)
    }

    fn sequence(&self, name: &Name) -> Result<Arc<ScalarUDF>> {
        refusal(format_args!("{name}.NEXTVAL as a part of something larger"))
    }
}
