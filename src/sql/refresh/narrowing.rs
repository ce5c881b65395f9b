//! Carries a condition on a key down to the scans, so that they can prune.
//!
//! The condition is tested again above. So rows that fail it may be lost or changed on the way, as long as they still
//! fail it.

use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Join, JoinType, LogicalPlan, Operator};

use super::joins::equal_keys;
use super::plans::{columns_of, filter, passed_on, restated};
use crate::error::Result;
use crate::sql::scan::{self, Among};

/// Writing out the columns that a key reads can double its size at each step.
const MAX_KEY_NODES: usize = 64;

/// Only rows in which every one of `keys` is among `values` are wanted.
pub(super) fn narrowed(plan: LogicalPlan, mut keys: Vec<Expr>, values: &Among) -> Result<LogicalPlan> {
    keys.retain(|key| key.any_column_refs() && !key.is_volatile() && nodes(key) <= MAX_KEY_NODES);
    let of_inputs = match &plan {
        _ if keys.is_empty() => return Ok(plan),
        LogicalPlan::TableScan(read) if scan::snapshot_of(read).is_some() => {
            keys.retain(|key| key.get_type(plan.schema()).is_ok_and(|found| found == values.data_type));
            return keys.into_iter().try_fold(plan, |rows, key| filter(rows, values.hint(key)));
        }
        LogicalPlan::Join(join) => of_sides(join, &keys, values.has_null).into(),
        LogicalPlan::Union(union) => {
            let arm = |arm: &LogicalPlan| columns_of(arm.schema()).into_iter().zip(plan.schema().columns()).collect();
            union.inputs.iter().map(|input| in_terms_of(&keys, arm(input))).collect()
        }
        LogicalPlan::Filter(step) => vec![with_equals(keys, &step.predicate)],
        other => vec![in_terms_of(&keys, passed_on(other))],
    };
    let mut of_inputs = of_inputs.into_iter();
    let narrow = |input| Ok(Transformed::yes(narrowed(input, of_inputs.next().unwrap_or_default(), values)?));
    Ok(plan.map_children(narrow)?.data)
}

fn nodes(expr: &Expr) -> usize {
    let mut count = 0;
    _ = expr.apply(|_| {
        count += 1;
        Ok(TreeNodeRecursion::Continue)
    });
    count
}

fn in_terms_of(keys: &[Expr], definitions: Vec<(Expr, Column)>) -> Vec<Expr> {
    let value = |part: &Expr| Some(definitions.iter().find(|(_, name)| part.try_as_col() == Some(name))?.0.clone());
    keys.iter().filter_map(|key| restated(key, value)).collect()
}

/// Adds what the condition makes equal to a key.
fn with_equals(mut keys: Vec<Expr>, condition: &Expr) -> Vec<Expr> {
    for term in split_conjunction(condition) {
        if let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = term {
            match (keys.contains(left), keys.contains(right)) {
                (true, false) => keys.push(Expr::clone(right)),
                (false, true) => keys.push(Expr::clone(left)),
                _ => {}
            }
        }
    }
    keys
}

fn of_sides(join: &Join, keys: &[Expr], has_null: bool) -> [Vec<Expr>; 2] {
    let own = |side: &LogicalPlan, other_is_kept: JoinType| -> Vec<Expr> {
        // Losing a row of this side puts NULLs in its place, so those must fail the condition too.
        let is_filled = join.join_type == other_is_kept || join.join_type == JoinType::Full;
        let is_safe = |key: &&Expr| !is_filled || (!has_null && key.try_as_col().is_some());
        let is_its = |key: &&Expr| key.column_refs().iter().all(|column| side.schema().has_column(column));
        keys.iter().filter(is_its).filter(is_safe).cloned().collect()
    };
    let mut sides = [own(&join.left, JoinType::Right), own(&join.right, JoinType::Left)];
    for pair in equal_keys(join) {
        if let Some(known) = (0..2).find(|side| sides[*side].contains(&pair[*side]))
            && !sides[1 - known].contains(&pair[1 - known])
        {
            sides[1 - known].push(pair[1 - known].clone());
        }
    }
    sides
}
