//! Conditions that are known only while a query runs: a join's keys, and the bound that a top-k has reached.

use std::sync::Arc;

use arrow::compute::SortOptions;
use datafusion::logical_expr::{Expr, Operator, binary_expr, lit};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{self, DynamicFilterPhysicalExpr};
use datafusion::physical_expr_common::physical_expr::is_volatile;

use super::computed::{self, Wanted};
use super::filters::translate;
use super::join_keys::JoinKeys;
use super::lane::Ranking;
use super::spans::Physical;
use crate::error::Result;
use crate::monitor::Technique;
use crate::prune::{Filter, KeySet, Test};
use crate::types::{Column, Key};

/// The operator that sets a filter.
#[derive(Clone)]
pub(super) enum Origin {
    /// With the keys of its other side, if they are being gathered.
    Join(Option<Arc<JoinKeys>>),
    /// With the direction of its first key.
    TopK(SortOptions),
    /// MIN or MAX, which is a top-k of one.
    Extreme,
}

#[derive(Clone)]
pub(super) struct RuntimeFilter {
    /// DataFusion's own condition. Its children are the operator's keys, in terms of the scan's columns.
    pub condition: Physical,
    pub origin: Origin,
}

impl RuntimeFilter {
    /// `None` for a condition that is known already, or that would differ if the scan evaluated it.
    pub fn new(condition: Physical) -> Option<Self> {
        condition.downcast_ref::<DynamicFilterPhysicalExpr>()?;
        (!is_volatile(&condition)).then_some(Self { condition, origin: Origin::Extreme })
    }

    pub fn ranking(&self) -> Option<Ranking> {
        let Origin::TopK(options) = self.origin else { return None };
        Some(Ranking { key: Arc::clone(self.condition.children().first()?), options })
    }

    fn technique(&self) -> Technique {
        if matches!(self.origin, Origin::Join(_)) { Technique::Join } else { Technique::TopK }
    }

    fn key_sets(&self) -> Option<&[Option<Arc<KeySet>>]> {
        if let Origin::Join(Some(keys)) = &self.origin { keys.sets() } else { None }
    }

    /// Changes whenever the filter does.
    fn generation(&self) -> u64 {
        self.condition.snapshot_generation().wrapping_add(self.key_sets().is_some().into())
    }

    fn current(&self, columns: &[Column]) -> Result<Filter> {
        if let Some(sets) = self.key_sets() {
            let keys = self.condition.children().into_iter().zip(sets);
            let filters = keys.filter_map(|(key, set)| Some(is_among(key, set.clone()?, columns)));
            return filters.collect::<Result<_>>().map(Filter::and);
        }
        match self.condition.downcast_ref::<DynamicFilterPhysicalExpr>() {
            Some(condition) => weakened(&condition.current()?, columns),
            None => Ok(Filter::ALL),
        }
    }
}

/// Filters that keep at least the rows that the operators above still want.
type Current = Arc<[(Technique, Filter)]>;

/// The filters as they stand, translated again only when one has changed.
pub(super) struct RuntimeFilters {
    sources: Vec<RuntimeFilter>,
    latest: Option<(u64, Current)>,
}

impl RuntimeFilters {
    pub fn new(sources: &[RuntimeFilter]) -> Self {
        Self { sources: sources.to_vec(), latest: None }
    }

    /// Leaves out those that keep every row. `columns` are the scan's.
    pub fn current(&mut self, columns: &[Column]) -> Result<Current> {
        let generation = self.sources.iter().fold(0_u64, |sum, source| sum.wrapping_add(source.generation()));
        if let Some((_, filters)) = self.latest.as_ref().filter(|(seen, _)| *seen == generation) {
            return Ok(filters.clone());
        }
        let filters = self.sources.iter().map(|source| Ok((source.technique(), source.current(columns)?)));
        let mut filters: Vec<_> = filters.collect::<Result<_>>()?;
        filters.retain(|(_, filter)| !filter.keeps_all());
        Ok(self.latest.insert((generation, filters.into())).1.clone())
    }
}

/// The column that a key is, if the core can test its values.
pub(super) fn plain_column<'a>(key: &Physical, columns: &'a [Column]) -> Option<&'a Column> {
    columns.get(key.downcast_ref::<expressions::Column>()?.index()).filter(|it| !it.column_type.to_arrow().is_nested())
}

pub(super) fn is_among(key: &Physical, set: Arc<KeySet>, columns: &[Column]) -> Result<Filter> {
    match plain_column(key, columns) {
        Some(column) => Ok(Filter::test(column, Test::In(set))),
        None => computed::filter(key.clone(), Wanted::Hint(set), columns),
    }
}

/// A filter that keeps at least the rows for which the condition is true.
fn weakened(condition: &Physical, columns: &[Column]) -> Result<Filter> {
    let each = |parts: Vec<&Physical>| parts.into_iter().map(|part| weakened(part, columns)).collect::<Result<_>>();
    match condition.downcast_ref::<expressions::BinaryExpr>().map(expressions::BinaryExpr::op) {
        Some(Operator::And) => return each(condition.children()).map(Filter::and),
        Some(Operator::Or) => return each(condition.children()).map(Filter::or),
        _ => {}
    }
    // A partitioned join chooses among its partitions' conditions.
    if let Some(choice) = condition.downcast_ref::<expressions::CaseExpr>() {
        let branches = choice.when_then_expr().iter().map(|(_, then)| then).chain(choice.else_expr());
        return each(branches.collect()).map(Filter::or);
    }
    let is_comparison = condition.downcast_ref::<expressions::BinaryExpr>().is_some()
        || condition.downcast_ref::<expressions::IsNullExpr>().is_some()
        || condition.downcast_ref::<expressions::IsNotNullExpr>().is_some();
    match logical(condition, columns) {
        Some(plain) => Ok(translate(&plain, columns).filter),
        None if is_comparison => is_among(condition, Arc::new(KeySet::new(vec![Key::Int(true.into())])), columns),
        None => Ok(Filter::ALL),
    }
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
