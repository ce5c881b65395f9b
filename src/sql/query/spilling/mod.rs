//! Lets hash joins outgrow the memory limit.
//!
//! Estimates are not consulted. A join reads the side that it builds on, and only if that does not fit are both
//! sides divided into buckets on disk, which DataFusion then joins pair by pair.

mod buckets;
mod loops;
mod run;
mod supplied;

use std::fmt;
use std::sync::{Arc, OnceLock};

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream as Rows, TaskContext};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::limit::LocalLimitExec;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PhysicalExpr, PlanProperties};
use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, TryFutureExt};

use self::supplied::SuppliedExec;

type Plan = Arc<dyn ExecutionPlan>;
/// The join's lanes, once it is known how it will run.
type Started = Shared<BoxFuture<'static, Result<Plan, Arc<DataFusionError>>>>;

/// Must run last, since no other rule knows the joins that it leaves.
#[derive(Debug)]
pub(super) struct LetJoinsSpill;

impl PhysicalOptimizerRule for LetJoinsSpill {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        let mut joins = 0;
        plan.apply(|step| {
            joins += usize::from(step.is::<HashJoinExec>());
            Ok(TreeNodeRecursion::Continue)
        })?;
        super::rewrite_own_steps(plan, |step| {
            if step.is::<NestedLoopJoinExec>() {
                return Ok(Transformed::yes(SpillingJoinExec::around(step, joins)));
            }
            // One NULL in any bucket would decide NOT IN, and buckets lose an order that may be relied on.
            let can_spill = |join: &&HashJoinExec| !join.null_aware && join.properties().output_ordering().is_none();
            let Some(join) = step.downcast_ref().filter(can_spill) else { return Ok(Transformed::no(step)) };
            let spilling = SpillingJoinExec::around(step.clone(), joins);
            Ok(Transformed::yes(match join.fetch() {
                Some(rows) => Arc::new(LocalLimitExec::new(spilling, rows)),
                None => spilling,
            }))
        })
    }

    fn name(&self) -> &str {
        "LetJoinsSpill"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Shows itself as the join that it runs.
struct SpillingJoinExec {
    join: Plan,
    /// How many joins share the query's memory.
    joins: usize,
    started: OnceLock<Started>,
}

impl SpillingJoinExec {
    fn around(join: Plan, joins: usize) -> Plan {
        Arc::new(Self { join, joins, started: OnceLock::new() })
    }
}

/// The stream of each of the join's lanes.
async fn start(join: Plan, joins: usize, context: Arc<TaskContext>) -> Result<Vec<Rows>> {
    match join.downcast_ref::<HashJoinExec>() {
        Some(join) => run::start(Arc::new(join.builder().build()?), joins, context).await,
        None => loops::start(join, &context),
    }
}

impl fmt::Debug for SpillingJoinExec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.join.fmt(f)
    }
}

impl DisplayAs for SpillingJoinExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        self.join.fmt_as(format, f)
    }
}

impl ExecutionPlan for SpillingJoinExec {
    fn name(&self) -> &str {
        self.join.name()
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.join.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        self.join.children()
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.join.apply_expressions(visit)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        Ok(Self::around(replace_children_if_necessary(self.join.clone(), children)?, self.joins))
    }

    fn reset_state(self: Arc<Self>) -> Result<Plan> {
        Ok(Self::around(self.join.clone().reset_state()?, self.joins))
    }

    fn execute(&self, lane: usize, context: Arc<TaskContext>) -> Result<Rows> {
        let begin = || {
            let join = self.join.clone();
            let lanes = start(join.clone(), self.joins, context.clone());
            lanes.map_ok(move |lanes| SuppliedExec::like(&join, lanes)).map_err(Arc::new).boxed().shared()
        };
        let started = self.started.get_or_init(begin).clone();
        let rows = async move { started.await.map_err(DataFusionError::Shared)?.execute(lane, context) };
        Ok(run::rows(self.schema(), rows.try_flatten_stream()))
    }
}
