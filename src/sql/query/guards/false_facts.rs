//! Stops DataFusion from relying on what it wrongly believes of a step's rows.
//!
//! It learns from `WHERE g = 'a'` that `g` has one value, and still believes so above an outer join. It would then skip
//! sorting by `g`, and group as if the rows were in order. A barrier goes above each step that is known to mislead it.

use std::fmt;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, Result, Statistics, internal_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::SetMonotonicity;
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::window::SlidingAggregateWindowExpr;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateInputMode, AggregateOutputMode};
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{
    ChildStats, DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PhysicalExpr, PlanProperties,
    StatisticsArgs, StatisticsContext,
};

#[derive(Debug)]
pub(super) struct ForgetFalseFacts;

impl PhysicalOptimizerRule for ForgetFalseFacts {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        let misleading = what_misleads(&plan);
        let guarded = plan.transform_up(|step| {
            if counts_distinct_rows(step.as_ref()) {
                let inputs = step.children().into_iter().cloned().map(ForgetExec::above).collect();
                return replace_children_if_necessary(step, inputs).map(Transformed::yes);
            }
            let misleads = misleading.iter().any(|misleads| misleads(step.as_ref()));
            Ok(if misleads { Transformed::yes(ForgetExec::above(step)) } else { Transformed::no(step) })
        });
        Ok(guarded?.data)
    }

    fn name(&self) -> &str {
        "ForgetFalseFacts"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

type Test = fn(&dyn ExecutionPlan) -> bool;

/// A barrier also stops pruning, so some are placed only in plans that could act on the false belief.
fn what_misleads(plan: &Arc<dyn ExecutionPlan>) -> Vec<Test> {
    let mut tests: Vec<Test> =
        vec![pads_known_values, rolls_up, hides_equal_columns, unites_with_nothing, slides_a_count];
    let orders = count(plan, has_to_do_with_order);
    if orders > 0 {
        tests.extend([joins_constants as Test, joins_sorted_rows]);
        tests.extend((count(plan, |step| step.fetch().is_some()) > 0).then_some(unites_constants as Test));
        tests.extend((orders > 1).then_some(has_unique_keys as Test));
    }
    tests
}

fn count(plan: &Arc<dyn ExecutionPlan>, test: Test) -> usize {
    usize::from(test(plan.as_ref())) + plan.children().into_iter().map(|input| count(input, test)).sum::<usize>()
}

/// Whether it gives rows an order, or will need them sorted.
fn has_to_do_with_order(step: &dyn ExecutionPlan) -> bool {
    let has_ordered_call = |groups: &AggregateExec| groups.aggr_expr().iter().any(|call| !call.order_bys().is_empty());
    step.is::<SortExec>()
        || step.is::<BoundedWindowAggExec>()
        || step.is::<WindowAggExec>()
        || step.downcast_ref().is_some_and(has_ordered_call)
        || (step.children().is_empty() && step.properties().output_ordering().is_some())
}

/// A constant is believed to have exactly one value, even if it is NULL or has no rows. Here the barrier goes beneath.
fn counts_distinct_rows(step: &dyn ExecutionPlan) -> bool {
    step.downcast_ref::<AggregateExec>().is_some_and(|totals| {
        totals.mode().input_mode() == AggregateInputMode::Raw
            && totals.group_expr().is_empty()
            && totals.aggr_expr().iter().any(|call| call.is_distinct())
    })
}

/// With NULLs added, a column is no longer constant, nor equal to an expression.
fn pads_known_values(step: &dyn ExecutionPlan) -> bool {
    let hash_join = step.downcast_ref::<HashJoinExec>().map(HashJoinExec::join_type);
    let join = hash_join.or_else(|| step.downcast_ref::<NestedLoopJoinExec>().map(NestedLoopJoinExec::join_type));
    let known = &step.properties().eq_properties;
    let is_computed = || known.eq_group().iter().any(|class| class.iter().any(|value| !value.is::<Column>()));
    matches!(join, Some(JoinType::Left | JoinType::Right | JoinType::Full))
        && (!known.constants().is_empty() || is_computed())
}

/// DataFusion would leave a constant out of a sort beneath the join, forget it above, and refuse its own plan.
fn joins_constants(step: &dyn ExecutionPlan) -> bool {
    (step.is::<HashJoinExec>() || step.is::<NestedLoopJoinExec>())
        && step.children().iter().any(|input| !input.properties().eq_properties.constants().is_empty())
}

/// Rows that tie in the order of one side are believed to be in the order of the other.
fn joins_sorted_rows(step: &dyn ExecutionPlan) -> bool {
    step.is::<HashJoinExec>() && step.children().iter().any(|input| count(input, has_to_do_with_order) > 0)
}

/// That its keys are unique is later believed of whichever columns take their positions, which then end any sort.
fn has_unique_keys(step: &dyn ExecutionPlan) -> bool {
    step.downcast_ref::<AggregateExec>().is_some_and(|groups| {
        groups.mode().output_mode() == AggregateOutputMode::Final && !groups.group_expr().is_empty()
    })
}

/// A top-k would leave out a key that is constant in each input, and yet share one bound among them.
fn unites_constants(step: &dyn ExecutionPlan) -> bool {
    step.is::<UnionExec>() && !step.properties().eq_properties.constants().is_empty()
}

/// It makes some keys NULL, whatever they were equal to.
fn rolls_up(step: &dyn ExecutionPlan) -> bool {
    step.downcast_ref::<AggregateExec>().is_some_and(|aggregate| aggregate.group_expr().has_grouping_set())
}

/// DataFusion would sort each input by one of them, forget at the union that they are equal, and refuse its own plan.
fn hides_equal_columns(step: &dyn ExecutionPlan) -> bool {
    let has_equal_columns = |input: &Arc<dyn ExecutionPlan>| {
        input.properties().eq_properties.eq_group().iter().any(|class| class.len() > 1)
    };
    step.is::<UnionExec>() && step.children().into_iter().any(has_equal_columns)
}

/// An input with no rows can still have exact bounds, which would answer MIN and MAX.
fn unites_with_nothing(step: &dyn ExecutionPlan) -> bool {
    let is_empty = |input: &Arc<dyn ExecutionPlan>| {
        let known = StatisticsContext::new().compute(input.as_ref(), &StatisticsArgs::new());
        known.is_ok_and(|known| known.num_rows == Precision::Exact(0))
    };
    step.is::<UnionExec>() && step.children().into_iter().any(is_empty)
}

/// A count over a moving frame is believed only to rise, if what it counts is in order.
fn slides_a_count(step: &dyn ExecutionPlan) -> bool {
    let bounded = step.downcast_ref().map(BoundedWindowAggExec::window_expr);
    let calls = bounded.or_else(|| step.downcast_ref().map(WindowAggExec::window_expr)).unwrap_or_default();
    let mut sliding = calls.iter().filter_map(|call| call.as_any().downcast_ref::<SlidingAggregateWindowExpr>());
    sliding.any(|call| call.get_aggregate_expr().set_monotonicity() != SetMonotonicity::NotMonotonic)
}

/// Passes rows on, but nothing that is known of their values or order.
#[derive(Debug)]
pub(in crate::sql) struct ForgetExec {
    input: Arc<dyn ExecutionPlan>,
    properties: Arc<PlanProperties>,
}

impl ForgetExec {
    pub fn above(input: Arc<dyn ExecutionPlan>) -> Arc<dyn ExecutionPlan> {
        let known = input.properties().as_ref().clone();
        let partitions = Partitioning::UnknownPartitioning(known.partitioning.partition_count());
        let properties =
            known.with_eq_properties(EquivalenceProperties::new(input.schema())).with_partitioning(partitions);
        Arc::new(Self { input, properties: Arc::new(properties) })
    }
}

impl DisplayAs for ForgetExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for ForgetExec {
    fn name(&self) -> &str {
        "ForgetExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        children.pop().map(Self::above).ok_or_else(|| internal_datafusion_err!("ForgetExec lost its input"))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        self.input.execute(partition, context)
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        vec![ChildStats::At(partition)]
    }

    fn statistics_from_inputs(&self, inputs: &[Arc<Statistics>], _: &StatisticsArgs) -> Result<Arc<Statistics>> {
        let estimate = inputs.first().map(|known| Statistics::clone(known).to_inexact());
        Ok(Arc::new(estimate.unwrap_or_else(|| Statistics::new_unknown(&self.schema()))))
    }
}
