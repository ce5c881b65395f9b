//! Finds the parts of a plan that workers can run, and how.
//!
//! A step that is not listed here stays on the coordinator.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, Result};
use datafusion::physical_expr::AcrossPartitions;
use datafusion::physical_expr::expressions::UnKnownColumn;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec, PartitionMode};
use datafusion::physical_plan::limit::{GlobalLimitExec, LocalLimitExec};
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{ExecutionPlanProperties, Partitioning};

use super::functions::Aggregate;
use super::{Physical, Plan, can_send_expression, steps_of};
use crate::sql::query::{FlattenExec, ForgetExec};
use crate::sql::scan::TableScanExec;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// Some of it must run on the coordinator.
    Coordinator,
    /// One worker could run it, on rows gathered from the others.
    OneWorker,
    /// It is one lane that takes a scan's rows one by one. Workers run it on their partitions, and if the order
    /// matters it is restored.
    RowByRow,
    /// It is several lanes that never meet, so every worker can have as many. Rows that are divided by a hash are
    /// divided among the lanes of all.
    Spread,
}

/// Remembers the reach of each step, and holds the step so that its address stays its own.
#[derive(Default)]
pub(super) struct Reaches(RefCell<HashMap<*const (), (Plan, Reach)>>);

impl Reaches {
    pub fn of(&self, plan: &Plan) -> Reach {
        let address = Arc::as_ptr(plan).cast();
        if let Some((_, reach)) = self.0.borrow().get(&address) {
            return *reach;
        }
        let reach = self.work_out(plan);
        self.0.borrow_mut().insert(address, (plan.clone(), reach));
        reach
    }

    fn work_out(&self, plan: &Plan) -> Reach {
        use Reach::*;
        let lanes = plan.output_partitioning().partition_count();
        if let Some(scan) = plan.downcast_ref::<TableScanExec>() {
            return if !scan.can_be_shared() {
                Coordinator
            } else if lanes > 1 {
                Spread
            } else {
                RowByRow
            };
        }
        let inputs: Vec<Reach> = plan.children().into_iter().map(|input| self.of(input)).collect();
        if inputs.contains(&Coordinator) || !can_send(plan) {
            return Coordinator;
        }
        let is_spread = match inputs[..] {
            [RowByRow] if is_row_by_row(plan) => return RowByRow,
            _ if lanes == 1 => false,
            // A shuffle keeps no order.
            _ if plan.is::<RepartitionExec>() => {
                matches!(plan.output_partitioning(), Partitioning::Hash(..)) && plan.output_ordering().is_none()
            }
            _ if plan.is::<UnionExec>() => !inputs.contains(&OneWorker),
            [input] => input == Spread,
            [_, probe] if can_broadcast(plan) => probe == Spread,
            [Spread, Spread] => plan.downcast_ref::<HashJoinExec>().is_some_and(is_partitioned),
            _ => false,
        };
        if is_spread { Spread } else { OneWorker }
    }

    /// Whether it is spread, and reads enough rows to be worth its shuffles.
    pub fn is_worth_spreading(&self, plan: &Plan) -> bool {
        self.of(plan) == Reach::Spread && steps_of::<TableScanExec>(plan).iter().any(|scan| scan.lanes() > 1)
    }

    /// Replaces each largest part that all workers can share by what `gather` makes of it. Such a part has one lane.
    /// It is row by row, or its first step brings their rows together.
    pub fn divide(&self, plan: Plan, gather: &dyn Fn(Plan) -> Result<Plan>) -> Result<Plan> {
        if self.of(&plan) == Reach::RowByRow || self.gathers(&plan) {
            return gather(plan);
        }
        if self.is_worth_spreading(&plan) && !plan.is::<RepartitionExec>() && can_merge_lanes(&plan) {
            let merged: Plan = match plan.output_ordering() {
                Some(order) => Arc::new(SortPreservingMergeExec::new(order.clone(), plan.clone())),
                None => Arc::new(CoalescePartitionsExec::new(plan.clone())),
            };
            if self.gathers(&merged) {
                return divided_as(&plan, gather(merged)?);
            }
        }
        Ok(plan.map_children(|input| self.divide(input, gather).map(Transformed::yes))?.data)
    }

    fn gathers(&self, plan: &Plan) -> bool {
        let [input] = plan.children()[..] else { return false };
        let merges = plan.is::<CoalescePartitionsExec>() || plan.is::<SortPreservingMergeExec>();
        let is_top_k = plan.is::<SortExec>() && plan.fetch().is_some();
        self.of(plan) == Reach::OneWorker
            && ((merges && self.is_worth_spreading(input)) || (is_top_k && self.of(input) == Reach::RowByRow))
    }
}

/// The steps above may rely on a value being the same within each lane.
fn can_merge_lanes(plan: &Plan) -> bool {
    let constants = plan.equivalence_properties().constants();
    constants.iter().all(|constant| constant.across_partitions != AcrossPartitions::Heterogeneous)
}

/// Gives back to the steps above the lanes that they may rely on.
fn divided_as(original: &Plan, gathered: Plan) -> Result<Plan> {
    let is_lost = |key: &Physical| key.exists(|part| Ok(part.is::<UnKnownColumn>())).unwrap_or(true);
    Ok(match original.output_partitioning() {
        hash @ Partitioning::Hash(keys, _) if !keys.iter().any(is_lost) => {
            Arc::new(RepartitionExec::try_new(gathered, hash.clone())?)
        }
        _ => gathered,
    })
}

fn is_row_by_row(step: &Plan) -> bool {
    step.fetch().is_none()
        && (step.is::<ProjectionExec>()
            || step.is::<FilterExec>()
            || step.is::<CooperativeExec>()
            || step.is::<FlattenExec>())
}

/// Whether it is a join that gives the same rows if every worker has all of its left side and some of its right.
pub(super) fn can_broadcast(step: &Plan) -> bool {
    use JoinType::*;
    let is_led_by_right = |kind: &JoinType| matches!(kind, Inner | Right | RightSemi | RightAnti | RightMark);
    if let Some(join) = step.downcast_ref::<HashJoinExec>() {
        return *join.partition_mode() == PartitionMode::CollectLeft
            && !join.null_aware
            && is_led_by_right(join.join_type());
    }
    step.is::<CrossJoinExec>()
        || step.downcast_ref::<NestedLoopJoinExec>().is_some_and(|join| is_led_by_right(join.join_type()))
}

/// NOT IN must learn of a NULL in any lane.
fn is_partitioned(join: &HashJoinExec) -> bool {
    *join.partition_mode() == PartitionMode::Partitioned && !join.null_aware
}

/// Whether the step itself reaches a worker unchanged.
fn can_send(step: &Plan) -> bool {
    // Most counts of rows are cut to 32 bits on the way.
    let is_short = |rows: usize| i32::try_from(rows).is_ok();
    let is_known = if let Some(aggregation) = step.downcast_ref::<AggregateExec>() {
        let keys = aggregation.group_expr();
        !(keys.has_grouping_set() && keys.expr().is_empty())
            && aggregation.aggr_expr().iter().all(|call| Aggregate::of(call.fun()).is_some())
    } else if let Some(flatten) = step.downcast_ref::<FlattenExec>() {
        !flatten.numbers_rows()
    } else if let Some(limit) = step.downcast_ref::<GlobalLimitExec>() {
        is_short(limit.skip())
    } else {
        step.is::<CoalescePartitionsExec>()
            || step.is::<CooperativeExec>()
            || step.is::<CrossJoinExec>()
            || step.is::<FilterExec>()
            || step.is::<ForgetExec>()
            || step.is::<HashJoinExec>()
            || step.is::<LocalLimitExec>()
            || step.is::<NestedLoopJoinExec>()
            || step.is::<ProjectionExec>()
            || step.is::<RepartitionExec>()
            || step.is::<SortExec>()
            || step.is::<SortPreservingMergeExec>()
            || step.is::<UnionExec>()
    };
    let mut check = |expr: &Physical| {
        Ok(if can_send_expression(expr) { TreeNodeRecursion::Continue } else { TreeNodeRecursion::Stop })
    };
    is_known
        && step.fetch().is_none_or(is_short)
        && matches!(step.apply_expressions(&mut check), Ok(TreeNodeRecursion::Continue))
}
