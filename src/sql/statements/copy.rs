//! COPY INTO a table, and into a stage.

use arrow::array::RecordBatch;
use datafusion::logical_expr::{Expr as PlanExpr, LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::{Expr, SelectItem, SetExpr, TableFactor};

use super::Running;
use super::insert::start;
use crate::catalog::Lineage;
use crate::error::{Error, Result};
use crate::sql::command::{CopyIntoStage, CopyIntoTable, parse_query};
use crate::sql::context::Context;
use crate::sql::loading::{Purpose, Validation, load_report, locate, plan_load, rejected_batch, unload_options};
use crate::sql::query::Planner;
use crate::sql::result::Output;
use crate::sql::settings::Settings;
use crate::sql::spool::Spool;
use crate::sql::staging::{first_rows, load, unload, visit_errors};
use crate::table::Statement;
use crate::types::arrow_schema;

/// The table that a COPY fills, with its load history locked.
pub(in crate::sql) fn lock_for_load(
    statement: &mut Statement<'_>,
    settings: &Settings,
    copy: &CopyIntoTable,
) -> Result<Lineage> {
    loop {
        let table = Running { statement, settings }.writable(&copy.table)?;
        // The name may have come to mean another table during the wait.
        if !statement.lock_load_history(&table)? {
            return Ok(table);
        }
    }
}

impl Running<'_, '_> {
    pub(super) fn load(&mut self, copy: &CopyIntoTable) -> Result<Output> {
        let only_reads = copy.clauses.others.iter().any(|(name, _)| name == "VALIDATION_MODE");
        let table =
            if only_reads { self.writable(&copy.table)? } else { lock_for_load(self.statement, self.settings, copy)? };
        let (plan, validation) =
            plan_load(&Context::new(self.statement, self.settings), copy, table, Purpose::Statement)?;
        match validation {
            None => {
                self.settings.remember_copy(plan.table.table().object.id, self.statement.id);
                load_report(&plan.selection.stage, &load(self.statement, &plan)?)
            }
            Some(Validation::Rows(wanted)) => {
                let schema = arrow_schema(&plan.table.table_definition()?.columns);
                Spool::fill_from(schema, |emit| first_rows(self.statement, &plan, wanted, emit)).map(Output::Spooled)
            }
            Some(Validation::Errors { has_partly_loaded }) => {
                let errors = |emit: &mut dyn FnMut(RecordBatch) -> Result<()>| {
                    visit_errors(self.statement, &plan, has_partly_loaded, &mut |rows| emit(rejected_batch(rows)?))
                };
                Spool::fill_from(rejected_batch(&[])?.schema(), errors).map(Output::Spooled)
            }
        }
    }

    pub(super) fn unload(&mut self, copy: &CopyIntoStage) -> Result<Output> {
        let context = Context::new(self.statement, self.settings);
        let target = locate(&context, &copy.location)?;
        let options = unload_options(&context, &target, copy)?;
        let batches = self.plan_consuming(|planner| rows_to_unload(planner, copy), start)?;
        let done = unload(&target.selection, &options, &batches.schema(), batches)?;
        Output::counts([
            ("rows_unloaded", done.rows),
            ("input_bytes", done.input_bytes),
            ("output_bytes", done.output_bytes),
        ])
    }
}

/// With PARTITION BY, its value is a further column, by which the rows are sorted.
fn rows_to_unload(planner: &Planner<'_>, copy: &CopyIntoStage) -> Result<LogicalPlan> {
    if let (TableFactor::Derived { subquery, .. }, None) = (&copy.rows, &copy.partition_by) {
        return planner.query(*subquery.clone());
    }
    let mut query = parse_query(r#"SELECT *, NULL::VARCHAR AS "PARTITION BY" FROM source"#)?;
    let SetExpr::Select(select) = &mut *query.body else { return Err(Error::internal("a SELECT is none")) };
    select.from.iter_mut().for_each(|from| from.relation = copy.rows.clone());
    let (Some(key), Some(SelectItem::ExprWithAlias { expr: Expr::Cast { expr, .. }, .. })) =
        (&copy.partition_by, select.projection.last_mut())
    else {
        select.projection.pop();
        return planner.query(*query);
    };
    **expr = key.clone();
    let plan = planner.query(*query)?;
    let order = plan.schema().columns().pop().map(|key| PlanExpr::Column(key).sort(true, true));
    Ok(LogicalPlanBuilder::from(plan).sort(order)?.build()?)
}
