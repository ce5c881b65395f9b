//! One rule for each operator: from the old, new and changed rows of its inputs to its own.
//!
//! Operators that look at many rows at once may give another answer on the same rows, as with ties or sums of floats. So
//! their rows are stored, and old ones are read, never computed again. Everything else is repeatable, which lets a
//! removed row be found by its values.

use datafusion::logical_expr::{LogicalPlan, Projection, TableScan, Union, lit, when};

use super::groups::Groups;
use super::plans::{WEIGHT, columns_of, merged, stacked, weighted, with_input};
use super::store::Store;
use crate::catalog::Lineage;
use crate::error::{Error, Result};
use crate::sql::delta::{column, project, union_of};
use crate::sql::query::Batches;
use crate::sql::scan;
use crate::sql::settings::Settings;
use crate::table::{Changes, Outcome, Rows, Statement};
use crate::types::Column;
use crate::version::ObjectId;

/// What became of an operator's rows: `before` and all of `changes` add up to `after`.
pub(super) struct Delta {
    pub before: LogicalPlan,
    pub after: LogicalPlan,
    /// They are kept apart so that the optimiser can order the joins of each by itself.
    pub changes: Vec<LogicalPlan>,
}

impl Delta {
    fn unchanged(rows: &LogicalPlan) -> Self {
        Self { before: rows.clone(), after: rows.clone(), changes: Vec::new() }
    }
}

/// One pass over a query's plan, which brings the table and its hidden tables up to date.
pub(super) struct Rules<'a, 't> {
    pub statement: &'a mut Statement<'t>,
    pub settings: &'a Settings,
    pub table: &'a Lineage,
    /// `None` to compute all rows afresh.
    inputs: Option<&'a [(ObjectId, Changes)]>,
    /// The hidden tables that have been used so far.
    pub hidden: Vec<ObjectId>,
}

impl<'a, 't> Rules<'a, 't> {
    pub fn new(
        statement: &'a mut Statement<'t>,
        settings: &'a Settings,
        table: &'a Lineage,
        inputs: Option<&'a [(ObjectId, Changes)]>,
    ) -> Self {
        Self { statement, settings, table, inputs, hidden: Vec::new() }
    }

    pub fn is_rebuild(&self) -> bool {
        self.inputs.is_none()
    }

    pub fn changed_rows_at_most(&self) -> u64 {
        self.inputs.into_iter().flatten().map(|(_, changes)| changes.rows_at_most()).sum()
    }

    pub fn execute(&self, plan: LogicalPlan) -> Result<Batches> {
        super::execute(self.statement, self.settings, plan)
    }

    /// Runs the query as it is, and leaves nothing from which to derive a later refresh.
    pub fn recompute(self, plan: &LogicalPlan) -> Result<Outcome> {
        let mut store = self.table_store(plan)?;
        self.replace(&mut store, plan.clone(), None)?;
        self.finish(store)
    }

    pub fn refresh(mut self, plan: &LogicalPlan) -> Result<Outcome> {
        let mut store = self.table_store(plan)?;
        if let Some(groups) = Groups::to_recompute(plan) {
            // The table holds just what a hidden one would.
            self.regroup(plan, &groups, &mut store)?;
        } else {
            let Delta { after, changes, .. } = self.derive(plan)?;
            match merged(changes, plan.schema())? {
                _ if self.is_rebuild() => self.replace(&mut store, after, None)?,
                Some(change) => self.apply(&mut store, change)?,
                None => {}
            }
        }
        self.finish(store)
    }

    fn finish(self, store: Store) -> Result<Outcome> {
        if self.is_rebuild() {
            let all = self.statement.hidden_tables(self.table)?;
            let unused = all.iter().filter(|table| !self.hidden.contains(&table.object.id));
            unused.for_each(|table| self.statement.erase_hidden_table(table));
        }
        store.finish(self.statement)
    }

    pub fn derive(&mut self, plan: &LogicalPlan) -> Result<Delta> {
        if let Some(groups) = Groups::to_recompute(plan) {
            return self.stored(plan.schema(), &groups.own_keys, |rules, store| rules.regroup(plan, &groups, store));
        }
        match (plan, &plan.inputs()[..]) {
            (LogicalPlan::TableScan(read), _) => self.scan(plan, read),
            (LogicalPlan::EmptyRelation(_), _) => Ok(Delta::unchanged(plan)),
            (LogicalPlan::Join(join), _) => self.join(join),
            (LogicalPlan::Union(union), _) => self.union_all(union),
            (LogicalPlan::Aggregate(groups), _) => self.totals(groups),
            (LogicalPlan::Window(_), _) => Err(Error::internal("a window has no columns to store")),
            (_, [input]) => self.row_by_row(plan, input),
            _ => Err(Error::internal("an operator has no rule for its changes")),
        }
    }

    fn scan(&self, plan: &LogicalPlan, read: &TableScan) -> Result<Delta> {
        let table = scan::snapshot_of(read).map(|snapshot| snapshot.source.table.object.id);
        let input = self.inputs.into_iter().flatten().find(|(id, changes)| Some(*id) == table && !changes.is_empty());
        let Some((_, changes)) = input else { return Ok(Delta::unchanged(plan)) };
        let (columns, [before, _]) = (scan::columns_read(read), self.statement.around(changes)?);
        let change = if changes.may_delete() {
            let action = Column { name: "ACTION##".to_owned(), ..Column::action() };
            let rows = scan::plan_columns(Rows::Changes(changes.by_address()), [&columns[..], &[action]].concat())?;
            let weight = when(column(&rows, "ACTION##")?.eq(lit("DELETE")), lit(-1_i64)).otherwise(lit(1_i64))?;
            project(columns_of(plan.schema()).into_iter().chain([weight.alias(WEIGHT)]), rows)?
        } else {
            weighted(scan::plan_columns(Rows::Changes(changes.clone()), columns.clone())?, lit(1_i64))?
        };
        let before = scan::plan_columns(Rows::Snapshot(before), columns)?;
        Ok(Delta { before, after: plan.clone(), changes: vec![change] })
    }

    fn row_by_row(&mut self, operator: &LogicalPlan, input: &LogicalPlan) -> Result<Delta> {
        let Delta { before, after, changes } = self.derive(input)?;
        let changed = |change: LogicalPlan| match operator {
            LogicalPlan::Projection(Projection { expr, .. }) => {
                project(expr.iter().cloned().chain([column(&change, WEIGHT)?]), change)
            }
            _ => with_input(operator, change),
        };
        Ok(Delta {
            before: with_input(operator, before)?,
            after: with_input(operator, after)?,
            changes: changes.into_iter().map(changed).collect::<Result<_>>()?,
        })
    }

    fn union_all(&mut self, union: &Union) -> Result<Delta> {
        let (mut before, mut after, mut changes) = (Vec::new(), Vec::new(), Vec::new());
        for input in &union.inputs {
            let arm = self.derive(input)?;
            before.push(arm.before);
            after.push(arm.after);
            changes.extend(merged(arm.changes, input.schema())?);
        }
        let changes = (!changes.is_empty()).then(|| stacked(changes, &union.schema)).transpose()?;
        Ok(Delta { before: union_of(before)?, after: union_of(after)?, changes: Vec::from_iter(changes) })
    }
}
