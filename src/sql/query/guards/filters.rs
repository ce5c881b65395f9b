//! Holds back the filters that DataFusion would wrongly push beneath groups and windows.
//!
//! It pushes down any condition that reads no column. But a grand total has its row even if none reaches it, and a
//! random condition would pick among the rows of a group instead of among the groups.

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::push_down_filter::PushDownFilter;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

pub(super) const NAME: &str = "push_down_filter";

#[derive(Debug)]
pub(super) struct PushDownSoundFilters;

impl OptimizerRule for PushDownSoundFilters {
    fn name(&self) -> &str {
        NAME
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        PushDownFilter::new().apply_order()
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        if must_stay(&plan) { Ok(Transformed::no(plan)) } else { PushDownFilter::new().rewrite(plan, config) }
    }
}

/// Filters that stand on one another move as one.
fn must_stay(mut step: &LogicalPlan) -> bool {
    let mut conditions = Vec::new();
    while let LogicalPlan::Filter(filter) = step {
        conditions.push(&filter.predicate);
        step = &filter.input;
    }
    match step {
        LogicalPlan::Aggregate(groups) if matches!(groups.group_expr[..], [] | [Expr::GroupingSet(_)]) => true,
        LogicalPlan::Aggregate(_) | LogicalPlan::Window(_) | LogicalPlan::Distinct(_) => {
            conditions.into_iter().any(Expr::is_volatile)
        }
        _ => false,
    }
}
