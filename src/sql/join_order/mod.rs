//! Chooses the order of a plan's joins, and the side on which each builds its hash table.
//!
//! `region` finds the joins that may change places, and `greedy` orders them by the sizes that `estimate` and
//! `selectivity` expect. The smaller input goes on the left, where it is hashed and its keys prune the other. Estimates
//! decide only the cost: every order gives the same rows.

mod estimate;
mod greedy;
mod region;
mod selectivity;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{NullEquality, Result};
use datafusion::logical_expr::{Expr, Join, JoinConstraint, JoinType, LogicalPlan, Projection};
use datafusion::optimizer::OptimizerConfig;

use self::estimate::Estimate;
use self::region::Region;

/// `plan` has been optimised, so its filters are at its scans and its subqueries have become joins.
pub(super) fn ordered(plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<LogicalPlan> {
    let search = plan.apply_with_subqueries(|step| {
        Ok(if matches!(step, LogicalPlan::Join(_)) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    });
    if search? != TreeNodeRecursion::Stop {
        return Ok(plan);
    }
    let plan = plan.transform_up_with_subqueries(|step| match step {
        LogicalPlan::Subquery(_) => Ok(Transformed::yes(arranged(step)?.plan)),
        _ => Ok(Transformed::no(step)),
    });
    super::query::without_unused_columns(arranged(plan?.data)?.plan, config)
}

/// A plan whose joins are in order.
struct Input {
    plan: LogicalPlan,
    estimate: Estimate,
}

fn arranged(plan: LogicalPlan) -> Result<Input> {
    let LogicalPlan::Join(join) = &plan else {
        let mut estimates = Vec::new();
        let step = plan.map_children(|input| {
            let Input { plan, estimate } = arranged(input)?;
            estimates.push(estimate);
            Ok(Transformed::yes(plan))
        })?;
        return Ok(Input { estimate: Estimate::of(&step.data, estimates)?, plan: step.data });
    };
    let Input { plan: joined, estimate } = match Region::of(&plan) {
        Some(region) => greedy::joined(region)?,
        None => Link::of(join).join(arranged((*join.left).clone())?, arranged((*join.right).clone())?)?,
    };
    let columns = join.schema.columns().into_iter().map(Expr::Column).collect();
    Ok(Input { plan: LogicalPlan::Projection(Projection::try_new(columns, joined.into())?), estimate })
}

/// A join without its inputs.
struct Link {
    kind: JoinType,
    keys: Vec<(Expr, Expr)>,
    condition: Option<Expr>,
    nulls: NullEquality,
    /// DataFusion's join for NOT IN, which works only one way round.
    is_null_aware: bool,
}

impl Link {
    fn of(join: &Join) -> Self {
        let (keys, condition) = (join.on.clone(), join.filter.clone());
        Self { kind: join.join_type, keys, condition, nulls: join.null_equality, is_null_aware: join.null_aware }
    }

    fn inner(keys: Vec<(Expr, Expr)>, condition: Option<Expr>) -> Self {
        Self { kind: JoinType::Inner, keys, condition, nulls: NullEquality::NullEqualsNothing, is_null_aware: false }
    }

    /// The result has the columns of the smaller input first.
    fn join(mut self, left: Input, right: Input) -> Result<Input> {
        let (mut sides, swaps) = ([left.plan, right.plan], right.estimate.rows < left.estimate.rows);
        let estimate = left.estimate.joined(right.estimate, &self);
        if swaps && !self.is_null_aware {
            sides.reverse();
            self.kind = self.kind.swap();
            self.keys.iter_mut().for_each(|(left, right)| std::mem::swap(left, right));
        }
        let (Self { kind, keys, condition, nulls, is_null_aware }, [left, right]) = (self, sides.map(Into::into));
        let join = Join::try_new(left, right, keys, condition, kind, JoinConstraint::On, nulls, is_null_aware)?;
        Ok(Input { plan: LogicalPlan::Join(join), estimate })
    }
}
