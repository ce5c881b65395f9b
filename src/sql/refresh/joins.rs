//! The changes of joins. A change goes on the left, where it is hashed and its keys prune the other side.

use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Join, JoinType, LogicalPlan, Operator, lit};

use super::plans::{merged, weighted};
use super::rules::{Delta, Rules};
use crate::error::Result;

/// Each change is a copy of all the joins above it, so planning would grow with the square of their number.
const MAX_SEPARATE_CHANGES: usize = 8;

/// The left and right values that are equal in every pair that a join makes. The binder leaves them in its filter.
pub(super) fn equal_keys(join: &Join) -> Vec<[Expr; 2]> {
    let type_in = |value: &Expr, side: &LogicalPlan| {
        let is_its = value.any_column_refs() && value.column_refs().iter().all(|it| side.schema().has_column(it));
        is_its.then(|| value.get_type(side.schema()).ok()).flatten()
    };
    let keys = |term: &Expr| {
        let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq | Operator::IsNotDistinctFrom, right }) = term else {
            return None;
        };
        let is_pair = |[left, right]: &[&Expr; 2]| {
            type_in(left, &join.left).is_some_and(|left| Some(left) == type_in(right, &join.right))
        };
        [[&**left, right], [right, left]].into_iter().find(is_pair).map(|pair| pair.map(Expr::clone))
    };
    join.filter.iter().flat_map(split_conjunction).filter_map(keys).collect()
}

/// The join's condition on other inputs.
fn paired(join: &Join, left: &LogicalPlan, right: &LogicalPlan, kind: JoinType) -> Result<LogicalPlan> {
    let (left, right, condition) = (left.clone().into(), right.clone().into(), join.filter.clone());
    let join = Join::try_new(left, right, Vec::new(), condition, kind, join.join_constraint, join.null_equality, false);
    Ok(LogicalPlan::Join(join?))
}

impl Rules<'_, '_> {
    /// One side changes first, against the other's old rows. Then the other changes, against the first's new rows.
    pub(super) fn join(&mut self, join: &Join) -> Result<Delta> {
        let (left, right, kind) = (self.derive(&join.left)?, self.derive(&join.right)?, join.join_type);
        let each = |changes: &[LogicalPlan], other: &LogicalPlan, kind| {
            changes.iter().map(|change| paired(join, change, other, kind)).collect::<Result<Vec<_>>>()
        };
        let mut changes = match kind {
            JoinType::Inner => [each(&left.changes, &right.after, kind)?, each(&right.changes, &left.before, kind)?],
            JoinType::Left => [
                each(&left.changes, &right.after, JoinType::Left)?,
                self.rejoin(join, [[&left.before; 2], [&right.before, &right.after]], [&[], &right.changes])?,
            ],
            JoinType::Right => [
                each(&right.changes, &left.after, JoinType::Left)?,
                self.rejoin(join, [[&left.before, &left.after], [&right.before; 2]], [&left.changes, &[]])?,
            ],
            _ => {
                let sides = [&left, &right].map(|side| [&side.before, &side.after]);
                [self.rejoin(join, sides, [&left.changes, &right.changes])?, Vec::new()]
            }
        }
        .concat();
        if changes.len() > MAX_SEPARATE_CHANGES {
            changes = Vec::from_iter(merged(changes, &join.schema)?);
        }
        let before = paired(join, &left.before, &right.before, kind)?;
        Ok(Delta { before, after: paired(join, &left.after, &right.after, kind)?, changes })
    }

    /// A change to a side that is filled with NULLs decides whether other rows are. So this takes away the old pairs of
    /// each key that the changes have, and adds the new ones. `sides` are each side's rows before and after.
    fn rejoin(
        &self,
        join: &Join,
        sides: [[&LogicalPlan; 2]; 2],
        changes: [&[LogicalPlan]; 2],
    ) -> Result<Vec<LogicalPlan>> {
        let pairs = equal_keys(join);
        let keys = [0, 1].map(|side| pairs.iter().map(|pair| pair[side].clone()).collect::<Vec<_>>());
        let changed = changes.iter().zip(&keys).flat_map(|(changes, keys)| changes.iter().map(move |it| (it, keys)));
        let Some(changed) = self.changed_keys(changed)? else { return Ok(Vec::new()) };
        let state = |(at, weight): (usize, i64)| {
            let [left, right] = [0, 1].map(|side| changed.select(sides[side][at].clone(), &keys[side]));
            weighted(paired(join, &left?, &right?, join.join_type)?, lit(weight))
        };
        [(0, -1), (1, 1)].into_iter().map(state).collect()
    }
}
