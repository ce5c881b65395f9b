//! Hides from the optimiser which columns DataFusion believes to determine others.
//!
//! Once a join has repeated the rows of a DISTINCT, grouping by its key and more makes it believe that key unique. It
//! would then drop keys of sorts and groups. Each rebuilt step works the beliefs out anew, so they go before each rule.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, FunctionalDependencies, Result};
use datafusion::logical_expr::{LogicalPlan, Subquery, lit};
use datafusion::optimizer::optimize_projections::OptimizeProjections;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

pub(super) const BELIEVERS: [&str; 3] =
    ["replace_distinct_aggregate", "eliminate_duplicated_expr", "optimize_projections"];

#[derive(Debug)]
pub(super) struct WithoutUniqueKeys(pub Arc<dyn OptimizerRule + Send + Sync>);

impl OptimizerRule for WithoutUniqueKeys {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        let rewrite = |step| self.0.rewrite(step, config);
        match self.0.apply_order() {
            Some(ApplyOrder::TopDown) => forgetting_keys(plan)?.transform_down_with_subqueries(rewrite),
            Some(ApplyOrder::BottomUp) => forgetting_keys(plan)?.transform_up_with_subqueries(rewrite),
            None => once_for_each_query(plan, &rewrite),
        }
    }
}

/// Drops the columns that nothing reads, and changes nothing else.
pub(in crate::sql) fn without_unused_columns(plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<LogicalPlan> {
    Ok(once_for_each_query(plan, &|plan| OptimizeProjections::new().rewrite(plan, config))?.data)
}

type Rewritten = Result<Transformed<LogicalPlan>>;

/// The rule can enter a subquery twice, and would find beliefs there the second time. It enters none that seems to read
/// the outer row, so they are rewritten first, and made to seem so.
fn once_for_each_query(plan: LogicalPlan, rewrite: &dyn Fn(LogicalPlan) -> Rewritten) -> Rewritten {
    let (mut has_subqueries, mut has_changed) = (false, false);
    let marked = with_subqueries(plan, |subquery| {
        if subquery.outer_ref_columns.is_empty() {
            let rewritten = once_for_each_query(LogicalPlan::clone(&subquery.subquery), rewrite)?;
            (has_subqueries, has_changed) = (true, has_changed || rewritten.transformed);
            (subquery.subquery, subquery.outer_ref_columns) = (rewritten.data.into(), vec![lit(true)]);
        }
        Ok(())
    })?;
    let rewritten = rewrite(forgetting_keys(marked)?)?;
    if !has_subqueries {
        return Ok(rewritten);
    }
    let unmarked = with_subqueries(rewritten.data, |subquery| {
        subquery.outer_ref_columns.retain(|read| read.as_literal().is_none());
        Ok(())
    })?;
    Ok(Transformed::new_transformed(unmarked, has_changed || rewritten.transformed))
}

/// Those of the plan's own steps, and not the subqueries within them.
fn with_subqueries(plan: LogicalPlan, mut change: impl FnMut(&mut Subquery) -> Result<()>) -> Result<LogicalPlan> {
    let changed = plan.transform_up(|step| {
        step.map_subqueries(|mut wrapped| {
            if let LogicalPlan::Subquery(subquery) = &mut wrapped {
                change(subquery)?;
            }
            Ok(Transformed::yes(wrapped))
        })
    });
    Ok(changed?.data)
}

fn forgetting_keys(plan: LogicalPlan) -> Result<LogicalPlan> {
    let has_keys = |step: &LogicalPlan| !step.schema().functional_dependencies().is_empty();
    let look =
        |step: &LogicalPlan| Ok(if has_keys(step) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue });
    if plan.apply_with_subqueries(look)? != TreeNodeRecursion::Stop {
        return Ok(plan);
    }
    let forgotten = plan.transform_up_with_subqueries(|mut step| {
        let believes = has_keys(&step);
        let schema = match &mut step {
            _ if !believes => return Ok(Transformed::no(step)),
            LogicalPlan::Aggregate(own) => &mut own.schema,
            LogicalPlan::EmptyRelation(own) => &mut own.schema,
            LogicalPlan::Join(own) => &mut own.schema,
            LogicalPlan::Projection(own) => &mut own.schema,
            LogicalPlan::RecursiveQuery(own) => &mut own.schema,
            LogicalPlan::SubqueryAlias(own) => &mut own.schema,
            LogicalPlan::Union(own) => &mut own.schema,
            LogicalPlan::Window(own) => &mut own.schema,
            // The rest have their input's schema, or no keys.
            _ => return Ok(Transformed::no(step)),
        };
        *schema = Arc::new(DFSchema::clone(schema).with_functional_dependencies(FunctionalDependencies::empty())?);
        Ok(Transformed::yes(step))
    });
    Ok(forgotten?.data)
}
