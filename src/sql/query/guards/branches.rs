//! Keeps a CASE from computing the branches that it does not take.

use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Expr, lit};

/// The optimiser rewrites some CASEs as AND and OR, which guard nothing. It leaves `CASE TRUE WHEN …` alone, so a CASE
/// gets that operand where a part that it may skip could fail.
pub(in crate::sql) fn lazy_operand(tests: &[Expr], results: &[Expr], is_boolean: bool) -> Option<Expr> {
    let (first, later) = tests.split_first()?;
    let is_rewritable = is_boolean || results.iter().all(|result| result.as_literal().is_some());
    let is_tested_first = |part: &Expr| matches!(first, Expr::IsNotNull(tested) if **tested == *part);
    let may_fail = |part: &Expr| part.exists(|node| Ok(matches!(node, Expr::ScalarFunction(_)))).unwrap_or(true);
    let is_guard = || later.iter().chain(results).any(|part| !is_tested_first(part) && may_fail(part));
    (is_rewritable && is_guard()).then(|| lit(true))
}
