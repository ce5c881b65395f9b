//! Stops DataFusion from taking a column for constant after NULLs have been added to it.
//!
//! It learns from `WHERE g = 'a'` that `g` has one value, and still believes so above an outer join or a ROLLUP.
//! It would then skip sorting by `g`, and group as if the rows were in order.
//!
//! The same barrier goes above a union of inputs that have equal columns. DataFusion would sort each input by one of
//! them, forget at the union that they are equal, and then refuse its own plan.

use std::fmt;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, Result, Statistics, internal_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{
    ChildStats, DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PhysicalExpr, PlanProperties, StatisticsArgs,
};

/// Must run before the rules that rely on constants.
#[derive(Debug)]
pub(super) struct ForgetFalseConstants;

impl PhysicalOptimizerRule for ForgetFalseConstants {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        let guarded = plan.transform_up(|step| {
            let is_mistaken = adds_nulls(step.as_ref()) && !step.properties().eq_properties.constants().is_empty();
            let is_mistaken = is_mistaken || hides_equal_columns(step.as_ref());
            Ok(if is_mistaken { Transformed::yes(ForgetExec::above(step)) } else { Transformed::no(step) })
        });
        Ok(guarded?.data)
    }

    fn name(&self) -> &str {
        "ForgetFalseConstants"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn adds_nulls(step: &dyn ExecutionPlan) -> bool {
    let hash_join = step.downcast_ref::<HashJoinExec>().map(HashJoinExec::join_type);
    let join = hash_join.or_else(|| step.downcast_ref::<NestedLoopJoinExec>().map(NestedLoopJoinExec::join_type));
    matches!(join, Some(JoinType::Left | JoinType::Right | JoinType::Full))
        || step.downcast_ref::<AggregateExec>().is_some_and(|aggregate| !aggregate.group_expr().is_single())
}

fn hides_equal_columns(step: &dyn ExecutionPlan) -> bool {
    let has_equal_columns = |input: &Arc<dyn ExecutionPlan>| {
        input.properties().eq_properties.eq_group().iter().any(|class| class.len() > 1)
    };
    step.is::<UnionExec>() && step.children().into_iter().any(has_equal_columns)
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
        Ok(inputs.first().cloned().unwrap_or_else(|| Arc::new(Statistics::new_unknown(&self.schema()))))
    }
}
