//! Steps of the optimiser that let joins and top-k prune the scans below them, and aggregations run inside them.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{NullEquality, Result};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::{ExecutionPlan, StatisticsArgs, StatisticsContext};

use super::exec::TableScanExec;
use super::join_keys::GatherKeysExec;
use super::runtime_filters::Origin;
use crate::sql::query::rewrite_own_steps;

type Plan = Arc<dyn ExecutionPlan>;

/// This many keys are always worth a set, and so are those of any source this small.
const FEW_KEYS: usize = 128 << 10;
/// More keys than that are worth one only if the scan has this many rows for each.
const ROWS_PER_KEY: usize = 4;

/// Adds our steps to DataFusion's.
pub(in crate::sql) fn add_pruning_rules(rules: &mut Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>>) {
    // Sides can be swapped only until their partitioning is settled.
    let after_sides = rules.iter().position(|rule| rule.name() == "join_selection").map_or(0, |index| index + 1);
    rules.insert(after_sides, Arc::new(EachStep("ProbeTarget", probe_target)));
}

/// Those that tie operators to scans through memory, and so run in the process that runs the plan.
pub(in crate::sql) fn last_rules() -> Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> {
    vec![
        Arc::new(EachStep("LinkRuntimeFilters", link_runtime_filter)),
        Arc::new(EachStep("TotalInScan", super::totals::total_in_scan)),
    ]
}

/// Offers each step of a plan, from the leaves up, to a function that may replace it.
#[derive(Debug)]
struct EachStep(&'static str, fn(&Plan) -> Result<Option<Plan>>);

impl PhysicalOptimizerRule for EachStep {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        rewrite_own_steps(plan, |step| Ok(self.1(&step)?.map_or(Transformed::no(step), Transformed::yes)))
    }

    fn name(&self) -> &str {
        self.0
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Only the side that a join probes with can be pruned, and the smaller one is built on. This puts the
/// table that a statement changes on the probing side, unless the source is known to be too large to hold.
fn probe_target(step: &Plan) -> Result<Option<Plan>> {
    let Some(join) = step.downcast_ref::<HashJoinExec>() else { return Ok(None) };
    let (may_drop_left_rows, _) = join.join_type().on_lr_is_preserved();
    let is_target = |step: &Plan| Ok(step.downcast_ref().is_some_and(TableScanExec::is_prunable_target));
    if !may_drop_left_rows || join.null_aware || !join.join_type().supports_swap() || !join.left().exists(is_target)? {
        return Ok(None);
    }
    let source = StatisticsContext::new().compute(join.right().as_ref(), &StatisticsArgs::new())?;
    let is_small = source.num_rows.get_value().is_none_or(|rows| *rows <= FEW_KEYS);
    is_small.then(|| join.swap_inputs(PartitionMode::CollectLeft)).transpose()
}

/// DataFusion has by now passed the step's filter down to the scans for which it is sound. This tells them more.
fn link_runtime_filter(step: &Plan) -> Result<Option<Plan>> {
    let Some(id) = step.dynamic_expressions_produced().first().and_then(|filter| filter.expression_id()) else {
        return Ok(None);
    };
    if let Some(sort) = step.downcast_ref::<SortExec>() {
        return link(step.clone(), id, &Origin::TopK(sort.expr().first().options)).map(Some);
    }
    let Some(join) = step.downcast_ref::<HashJoinExec>() else { return Ok(None) };
    let mut rows = 0;
    join.right().apply(|step| {
        rows += step.downcast_ref::<TableScanExec>().filter(|scan| scan.heeds(id)).map_or(0, TableScanExec::rows);
        Ok(TreeNodeRecursion::Continue)
    })?;
    let (mut build, mut keys) = (join.left().clone(), None);
    if rows > 0 && !join.null_aware && join.null_equality() == NullEquality::NullEqualsNothing {
        let exprs = join.on().iter().map(|(key, _)| key.clone()).collect();
        let gather = GatherKeysExec::new(build, exprs, FEW_KEYS.max(rows as usize / ROWS_PER_KEY));
        keys = Some(gather.keys.clone());
        build = Arc::new(gather);
    }
    let probe = link(join.right().clone(), id, &Origin::Join(keys))?;
    join.builder().with_new_children(vec![build, probe])?.build_exec().map(Some)
}

fn link(plan: Plan, id: u64, origin: &Origin) -> Result<Plan> {
    let linked = plan.transform_up(|step| {
        let scan = step.downcast_ref::<TableScanExec>().filter(|scan| scan.heeds(id));
        let scan = scan.map(|scan| Arc::new(scan.with_origin(id, origin)) as Plan);
        Ok(scan.map_or(Transformed::no(step), Transformed::yes))
    });
    Ok(linked?.data)
}
