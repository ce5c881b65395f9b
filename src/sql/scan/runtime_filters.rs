//! Conditions that are known only while a query runs: a join's keys, and the bound that a top-k has reached.

use std::sync::Arc;

use datafusion::logical_expr::{Expr, Operator, binary_expr, lit};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{self, DynamicFilterPhysicalExpr};

use super::filters::translate;
use crate::error::Result;
use crate::prune::Filter;
use crate::types::Column;

pub(super) fn is_runtime_filter(expr: &Arc<dyn PhysicalExpr>) -> bool {
    expr.downcast_ref::<DynamicFilterPhysicalExpr>().is_some()
}

/// The filters as they stand, translated again only when one has changed.
pub(super) struct RuntimeFilters {
    sources: Vec<Arc<dyn PhysicalExpr>>,
    latest: Option<(u64, Arc<Filter>)>,
}

impl RuntimeFilters {
    pub fn new(sources: &[Arc<dyn PhysicalExpr>]) -> Self {
        Self { sources: sources.to_vec(), latest: None }
    }

    /// A filter that keeps at least the rows that the operators above still want. `columns` are the scan's.
    pub fn current(&mut self, columns: &[Column]) -> Result<Arc<Filter>> {
        let generation = self.sources.iter().fold(0_u64, |sum, source| sum.wrapping_add(source.snapshot_generation()));
        if let Some((_, filter)) = self.latest.as_ref().filter(|(seen, _)| *seen == generation) {
            return Ok(filter.clone());
        }
        let mut filters = Vec::new();
        for source in self.sources.iter().filter_map(|source| source.downcast_ref::<DynamicFilterPhysicalExpr>()) {
            filters.push(translate(&weakened(&source.current()?, columns), columns).filter);
        }
        Ok(self.latest.insert((generation, Arc::new(Filter::and(filters)))).1.clone())
    }
}

/// A condition that is true wherever the physical one is.
fn weakened(condition: &Arc<dyn PhysicalExpr>, columns: &[Column]) -> Expr {
    if let Some(both) = condition
        .downcast_ref::<expressions::BinaryExpr>()
        .filter(|binary| matches!(binary.op(), Operator::And | Operator::Or))
    {
        return binary_expr(weakened(both.left(), columns), *both.op(), weakened(both.right(), columns));
    }
    // A partitioned join chooses among its partitions' conditions.
    if let Some(choice) = condition.downcast_ref::<expressions::CaseExpr>() {
        let branches = choice.when_then_expr().iter().map(|(_, then)| then).chain(choice.else_expr());
        return branches.map(|branch| weakened(branch, columns)).fold(lit(false), Expr::or);
    }
    logical(condition, columns).unwrap_or_else(|| lit(true))
}

fn logical(expr: &Arc<dyn PhysicalExpr>, columns: &[Column]) -> Option<Expr> {
    let inner = |expr| logical(expr, columns);
    if let Some(column) = expr.downcast_ref::<expressions::Column>() {
        return Some(Expr::Column(datafusion::common::Column::from_name(&columns.get(column.index())?.name)));
    }
    if let Some(literal) = expr.downcast_ref::<expressions::Literal>() {
        return Some(lit(literal.value().clone()));
    }
    if let Some(binary) = expr.downcast_ref::<expressions::BinaryExpr>() {
        return Some(binary_expr(inner(binary.left())?, *binary.op(), inner(binary.right())?));
    }
    if let Some(list) = expr.downcast_ref::<expressions::InListExpr>() {
        return Some(
            inner(list.expr())?.in_list(list.list().iter().map(inner).collect::<Option<_>>()?, list.negated()),
        );
    }
    if let Some(test) = expr.downcast_ref::<expressions::IsNullExpr>() {
        return inner(test.arg()).map(Expr::is_null);
    }
    inner(expr.downcast_ref::<expressions::IsNotNullExpr>()?.arg()).map(Expr::is_not_null)
}
