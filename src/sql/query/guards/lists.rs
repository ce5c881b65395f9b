//! Keeps the simplifier from combining two IN lists. If no item is left, it forgets that the value may be NULL.
//!
//! It makes lists of equalities and combines them in one pass, so each test that could become one is veiled meanwhile.

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::logical_expr::{
    BinaryExpr, ColumnarValue, Expr, LogicalPlan, Operator, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};
use datafusion::optimizer::simplify_expressions::{ExprSimplifier, SimplifyExpressions};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use crate::sql::query::ANY_ARGUMENTS;

pub(super) const NAME: &str = "simplify_expressions";

#[derive(Debug)]
pub(super) struct SimplifyListsApart;

impl OptimizerRule for SimplifyListsApart {
    fn name(&self) -> &str {
        NAME
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        SimplifyExpressions::new().apply_order()
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        let veiled = plan.map_expressions(veil)?;
        let simplified = SimplifyExpressions::new().rewrite(veiled.data, config)?;
        match veiled.transformed {
            true => simplified.map_data(|plan| Ok(plan.map_expressions(unveil)?.data)),
            false => Ok(simplified),
        }
    }
}

/// For an expression outside any plan.
pub(in crate::sql::query) fn simplified(simplifier: &ExprSimplifier, expr: Expr) -> Result<Expr> {
    Ok(unveil(simplifier.simplify(veil(expr)?.data)?)?.data)
}

fn veil(expr: Expr) -> Result<Transformed<Expr>> {
    let mut tests = 0;
    expr.apply(|part| {
        tests += usize::from(is_membership(part) || is_exclusion(part));
        Ok(TreeNodeRecursion::Continue)
    })?;
    if tests < 2 { Ok(Transformed::no(expr)) } else { veil_tests(expr, false) }
}

/// Alternatives share one veil, beneath which they can only be united.
fn veil_tests(expr: Expr, is_alternative: bool) -> Result<Transformed<Expr>> {
    let is_test = is_alternative || are_alternatives(&expr) || is_exclusion(&expr);
    let has_alternatives = is_test && sides(&expr, Operator::Or).is_some();
    let within = expr.map_children(|part| veil_tests(part, has_alternatives))?;
    Ok(if is_test && !is_alternative {
        Transformed::yes(ScalarUDF::from(Veil).call(vec![within.data]))
    } else {
        within
    })
}

fn unveil(expr: Expr) -> Result<Transformed<Expr>> {
    expr.transform_up(|part| match part {
        Expr::ScalarFunction(mut call) if call.func.inner().is::<Veil>() => Ok(Transformed::yes(call.args.remove(0))),
        other => Ok(Transformed::no(other)),
    })
}

fn sides(expr: &Expr, operator: Operator) -> Option<(&Expr, &Expr)> {
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if *op == operator => Some((left, right)),
        _ => None,
    }
}

fn has_constant_side(expr: &Expr, operator: Operator) -> bool {
    sides(expr, operator).is_some_and(|(left, right)| !left.any_column_refs() || !right.any_column_refs())
}

fn is_membership(expr: &Expr) -> bool {
    let is_between_equals =
        |(low, high)| sides(low, Operator::GtEq).is_some_and(|operands| sides(high, Operator::LtEq) == Some(operands));
    matches!(expr, Expr::InList(list) if !list.negated)
        || has_constant_side(expr, Operator::Eq)
        || sides(expr, Operator::And).is_some_and(is_between_equals)
}

fn is_exclusion(expr: &Expr) -> bool {
    matches!(expr, Expr::InList(list) if list.negated) || has_constant_side(expr, Operator::NotEq)
}

fn are_alternatives(expr: &Expr) -> bool {
    match sides(expr, Operator::Or) {
        Some((left, right)) => are_alternatives(right) && are_alternatives(left),
        None => is_membership(expr),
    }
}

/// Returns its argument, and goes by its name.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Veil;

impl ScalarUDFImpl for Veil {
    fn name(&self) -> &str {
        "veil"
    }

    fn schema_name(&self, arguments: &[Expr]) -> Result<String> {
        Ok(arguments.iter().map(|argument| argument.schema_name().to_string()).collect())
    }

    fn signature(&self) -> &Signature {
        &ANY_ARGUMENTS
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        call.args.pop().ok_or_else(|| internal_datafusion_err!("veil lost its argument"))
    }
}
