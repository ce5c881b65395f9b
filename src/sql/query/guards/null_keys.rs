//! Keeps `IS NOT DISTINCT FROM` a mere condition of its join for as long as joins are being rearranged.
//!
//! Whether NULL keys match is a setting of a whole join, and DataFusion moves keys between joins without regard to it.

use datafusion::common::tree_node::Transformed;
use datafusion::common::{NullEquality, Result};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::extract_equijoin_predicate::ExtractEquijoinPredicate;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

pub(super) const NAME: &str = "extract_equijoin_predicate";

#[derive(Debug)]
pub(super) struct ExtractPlainKeys;

impl OptimizerRule for ExtractPlainKeys {
    fn name(&self) -> &str {
        NAME
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        ExtractEquijoinPredicate::new().apply_order()
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        if !matches!(plan, LogicalPlan::Join(_)) {
            return Ok(Transformed::no(plan));
        }
        let extracted = with_keys(plan.clone(), config)?;
        Ok(if matches_nulls(&extracted.data) { Transformed::no(plan) } else { extracted })
    }
}

/// Makes keys of a join's conditions, of either kind.
pub(super) fn with_keys(join: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
    if matches_nulls(&join) { Ok(Transformed::no(join)) } else { ExtractEquijoinPredicate::new().rewrite(join, config) }
}

fn matches_nulls(step: &LogicalPlan) -> bool {
    matches!(step, LogicalPlan::Join(join) if join.null_equality == NullEquality::NullEqualsNull)
}
