//! Keeps repeated names of a result's columns from the optimiser.
//!
//! Its operators have no qualifiers, and move conditions by name. The bound of a top-k would prune by the wrong column.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{ExecutionPlan, PhysicalExpr};

/// The names to give back, if any were taken.
pub(in crate::sql::query) struct RepeatedNames(Option<Vec<String>>);

impl RepeatedNames {
    pub fn take_from(plan: LogicalPlan) -> Result<(LogicalPlan, Self)> {
        let names = || plan.schema().fields().iter().map(|field| field.name());
        if names().collect::<HashSet<_>>().len() == names().len() {
            return Ok((plan, Self(None)));
        }
        let taken = Self(Some(names().cloned().collect()));
        let columns = plan.schema().columns().into_iter().enumerate();
        let numbered = columns.map(|(at, column)| Expr::Column(column).alias(format!("RESULT${at}"))).collect();
        Ok((LogicalPlan::Projection(Projection::try_new(numbered, plan.into())?), taken))
    }

    pub fn give_to(self, plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
        let Some(names) = self.0 else { return Ok(plan) };
        let schema = plan.schema();
        let column = |at| Arc::new(Column::new(schema.field(at).name(), at)) as Arc<dyn PhysicalExpr>;
        Ok(Arc::new(ProjectionExec::try_new((0..names.len()).map(column).zip(names), plan)?))
    }
}
