//! Keeps the equalities of joins while they are being rearranged.
//!
//! DataFusion drops a key such as `a.x + b.y` if none of the new joins has both of those tables on one side. It keeps
//! other conditions, so such a key becomes one until the order is settled.

use datafusion::common::tree_node::Transformed;
use datafusion::common::{NullEquality, Result};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, JoinType, LogicalPlan};
use datafusion::optimizer::eliminate_cross_join::EliminateCrossJoin;
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

pub(super) const NAME: &str = "eliminate_cross_join";

#[derive(Debug)]
pub(super) struct RearrangeKeepingKeys;

impl OptimizerRule for RearrangeKeepingKeys {
    fn name(&self) -> &str {
        NAME
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        plan.transform_up_with_subqueries(|step| Ok(with_wide_keys_as_conditions(step)))?
            .transform_data(|plan| EliminateCrossJoin::new().rewrite(plan, config))
    }
}

fn with_wide_keys_as_conditions(step: LogicalPlan) -> Transformed<LogicalPlan> {
    let is_inner_join =
        |step: &LogicalPlan| matches!(step, LogicalPlan::Join(join) if join.join_type == JoinType::Inner);
    let mut join = match step {
        LogicalPlan::Join(join)
            if join.join_type == JoinType::Inner && join.null_equality == NullEquality::NullEqualsNothing =>
        {
            join
        }
        other => return Transformed::no(other),
    };
    let may_span_tables = |key: &Expr, side: &LogicalPlan| is_inner_join(side) && key.column_refs().len() > 1;
    let is_wide =
        |(left, right): &mut (Expr, Expr)| may_span_tables(left, &join.left) || may_span_tables(right, &join.right);
    let conditions: Vec<Expr> = join.on.extract_if(.., is_wide).map(|(left, right)| left.eq(right)).collect();
    let has_changed = !conditions.is_empty();
    join.filter = conjunction(conditions.into_iter().chain(join.filter));
    Transformed::new_transformed(LogicalPlan::Join(join), has_changed)
}
