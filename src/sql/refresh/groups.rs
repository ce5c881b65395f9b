//! Groups and window partitions. Those that a change touches are computed again, and replace what is stored of them.

use datafusion::logical_expr::{Expr, LogicalPlan};

use super::plans::{columns_of, partition_keys, passed_on, restated, with_input};
use super::rules::Rules;
use super::store::Store;
use super::totals;
use crate::error::{Error, Result};

/// A run of operators whose rows for a key come from just the input rows with that key, and still show it.
pub(super) struct Groups<'a> {
    input: &'a LogicalPlan,
    input_keys: Vec<Expr>,
    /// The same keys, in terms of the last operator's columns.
    pub own_keys: Vec<Expr>,
    /// Whether they are better kept by adding up changes.
    are_totals: bool,
}

impl<'a> Groups<'a> {
    /// The run that ends with this operator.
    pub fn of(plan: &'a LogicalPlan) -> Option<Self> {
        let [input] = plan.inputs()[..] else { return None };
        if let LogicalPlan::Aggregate(groups) = plan {
            let own_keys = columns_of(plan.schema()).into_iter().take(groups.group_expr.len()).collect();
            let has_sets = groups.group_expr.iter().any(|key| matches!(key, Expr::GroupingSet(_)));
            let are_totals = totals::can_be_added_up(groups);
            return (!has_sets).then(|| Self { input, input_keys: groups.group_expr.clone(), own_keys, are_totals });
        }
        let longer = Self::of(input).and_then(|below| below.through(plan));
        match plan {
            LogicalPlan::Window(_) => longer.filter(|longer| !longer.are_totals).or_else(|| {
                let keys = partition_keys(plan);
                Some(Self { input, input_keys: keys.clone(), own_keys: keys, are_totals: false })
            }),
            _ => longer,
        }
    }

    /// The same, if its rows can be stored and there is no better way to keep them.
    pub fn to_recompute(plan: &'a LogicalPlan) -> Option<Self> {
        Self::of(plan).filter(|groups| !groups.are_totals && !plan.schema().fields().is_empty())
    }

    fn through(self, operator: &LogicalPlan) -> Option<Self> {
        let passed = passed_on(operator);
        let column = |part: &Expr| Some(Expr::Column(passed.iter().find(|(value, _)| value == part)?.1.clone()));
        let own_keys = self.own_keys.iter().map(|key| restated(key, column)).collect::<Option<_>>()?;
        Some(Self { own_keys, ..self })
    }

    /// The run that ends with `operator`, on other rows.
    fn over(&self, operator: &LogicalPlan, rows: LogicalPlan) -> Result<LogicalPlan> {
        match operator.inputs()[..] {
            [input] if std::ptr::eq(input, self.input) => with_input(operator, rows),
            [input] => with_input(operator, self.over(input, rows)?),
            _ => Err(Error::internal("groups have lost their input")),
        }
    }
}

impl Rules<'_, '_> {
    /// Brings `store`, which holds the rows of `plan`, up to date.
    pub(super) fn regroup(&mut self, plan: &LogicalPlan, groups: &Groups<'_>, store: &mut Store) -> Result<()> {
        let input = self.derive(groups.input)?;
        if self.is_rebuild() {
            return self.replace(store, groups.over(plan, input.after)?, None);
        }
        let changes = input.changes.iter().map(|change| (change, &groups.input_keys));
        let Some(changed) = self.changed_keys(changes)? else { return Ok(()) };
        let wanted = groups.over(plan, changed.select(input.after, &groups.input_keys)?)?;
        self.replace(store, wanted, Some((&changed, &groups.own_keys)))
    }
}
