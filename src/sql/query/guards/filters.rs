//! Holds back the filters that DataFusion would wrongly push beneath groups, windows, joins and FLATTEN.
//!
//! It pushes down any condition that reads no column. But a grand total has its row even if none reaches it, and a
//! random condition must be drawn once for each of the rows that it was written for. And when it merges the bounds of a
//! column, it misreads those that have a NULL, or their constant on the left.

use datafusion::common::tree_node::Transformed;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{BinaryExpr, Expr, Filter, LogicalPlan, Operator, binary_expr, lit};
use datafusion::optimizer::push_down_filter::PushDownFilter;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

pub(super) const NAME: &str = "push_down_filter";

#[derive(Debug)]
pub(super) struct PushDownSoundFilters;

impl OptimizerRule for PushDownSoundFilters {
    fn name(&self) -> &str {
        NAME
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        PushDownFilter::new().apply_order()
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        let (mut conditions, mut below) = (Vec::new(), &plan);
        // Filters that stand on one another move as one.
        while let LogicalPlan::Filter(filter) = below {
            conditions.splice(..0, split_conjunction(&filter.predicate));
            below = &filter.input;
        }
        if admits_nothing(below) {
            return Ok(Transformed::no(plan));
        }
        if conditions.iter().any(|condition| restated(condition).is_some())
            && let Some(all) = conjunction(conditions.iter().map(|it| restated(it).unwrap_or_else(|| (*it).clone())))
        {
            let restated = LogicalPlan::Filter(Filter::try_new(all, below.clone().into())?);
            return Ok(Transformed::yes(self.rewrite(restated, config)?.data));
        }
        let (random, stable): (Vec<&Expr>, Vec<&Expr>) = conditions.into_iter().partition(|it| it.is_volatile());
        if random.is_empty() || !regroups_rows(below) {
            return PushDownFilter::new().rewrite(plan, config);
        }
        // The lower filter has its own turn next.
        let mut split = below.clone();
        for condition in [stable, random].into_iter().filter_map(|terms| conjunction(terms.into_iter().cloned())) {
            split = LogicalPlan::Filter(Filter::try_new(condition, split.into())?);
        }
        let has_changed = split != plan;
        Ok(Transformed::new_transformed(split, has_changed))
    }
}

/// Constants get into such places as a filter passes the step that computes them.
fn restated(condition: &Expr) -> Option<Expr> {
    use Operator::{Eq, Gt, GtEq, Lt, LtEq};
    let Expr::BinaryExpr(BinaryExpr { left, op: op @ (Eq | Gt | GtEq | Lt | LtEq), right }) = condition else {
        return None;
    };
    match (&**left, &**right) {
        (Expr::Literal(value, _), _) | (_, Expr::Literal(value, _)) if value.is_null() => {
            Some(lit(ScalarValue::Boolean(None)))
        }
        (constant @ Expr::Literal(..), column @ Expr::Column(_)) => {
            Some(binary_expr(column.clone(), op.swap()?, constant.clone()))
        }
        _ => None,
    }
}

fn admits_nothing(step: &LogicalPlan) -> bool {
    match step {
        LogicalPlan::Aggregate(groups) => matches!(groups.group_expr[..], [] | [Expr::GroupingSet(_)]),
        LogicalPlan::Join(join) => join.filter.as_ref().is_some_and(Expr::is_volatile),
        _ => false,
    }
}

/// Whether a row that goes in can bear on several that come out, or the reverse.
fn regroups_rows(step: &LogicalPlan) -> bool {
    use LogicalPlan::{Aggregate, Distinct, Extension, Join, Window};
    matches!(step, Aggregate(_) | Distinct(_) | Extension(_) | Join(_) | Window(_))
}
