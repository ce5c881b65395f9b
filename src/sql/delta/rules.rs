//! One rule for each operator: from the old, new and changed rows of its inputs to its own.
//!
//! Old rows are joined only to old rows, and new to new. So no expression ever sees a combination of rows that the view
//! did not hold, on which it might fail.

use datafusion::common::TableReference;
use datafusion::functions_window::expr_fn::row_number;
use datafusion::logical_expr::{
    Distinct, Expr, Filter, Join, JoinType, LogicalPlan, Projection, SubqueryAlias, TableScan, Union, Window, cast, lit,
};

use super::{column, columns, names, project, refusal, union_of};
use crate::error::{Error, ErrorKind, Result};
use crate::sql::query::{Flatten, Planner};
use crate::sql::scan;
use crate::table::{ChangeKind, Changes, Rows, Snapshot, Statement};
use crate::types::{Column, ColumnType};
use crate::version::ObjectId;

/// Each changed table of a join makes a copy of the whole join, so planning grows with the square of this.
const MAX_JOINED: usize = 32;

/// What became of an operator's rows. Every plan has the operator's columns and those in `id`.
pub(super) struct Delta {
    pub before: LogicalPlan,
    pub after: LogicalPlan,
    /// Rows of `before`, among them all that are gone or different. Some may repeat, or be in `added` unchanged.
    pub removed: Vec<LogicalPlan>,
    /// Rows of `after`, likewise. If nothing is `removed`, these are exactly the new rows, once each.
    pub added: Vec<LogicalPlan>,
    /// Integer columns that together tell a row from all others, for life.
    pub id: Vec<String>,
}

impl Delta {
    fn unchanging(rows: LogicalPlan, id: String) -> Self {
        Self { before: rows.clone(), after: rows, removed: Vec::new(), added: Vec::new(), id: vec![id] }
    }

    /// The rule of any operator that treats each row by itself.
    fn map(self, operator: impl Fn(LogicalPlan) -> Result<LogicalPlan>) -> Result<Self> {
        let each = |plans: Vec<LogicalPlan>| plans.into_iter().map(&operator).collect::<Result<Vec<_>>>();
        Ok(Self {
            before: operator(self.before)?,
            after: operator(self.after)?,
            removed: each(self.removed)?,
            added: each(self.added)?,
            id: self.id,
        })
    }
}

pub(super) struct Rules<'a> {
    pub statement: &'a Statement<'a>,
    pub planner: &'a Planner<'a>,
    /// A table that is not listed counts as unchanged.
    pub changes: &'a [(ObjectId, Changes)],
}

impl Rules<'_> {
    /// `plan` must be as the binder made it: an optimised one would give rows other ids.
    pub fn derive(&self, plan: &LogicalPlan) -> Result<Delta> {
        match plan {
            LogicalPlan::TableScan(read) => match scan::snapshot_of(read) {
                Some(snapshot) => self.table(snapshot),
                None => self.values(read),
            },
            LogicalPlan::EmptyRelation(_) => {
                let id = self.new_id();
                Ok(Delta::unchanging(project([lit(0_i64).alias(&id)], plan.clone())?, id))
            }
            LogicalPlan::Projection(projection) => self.projection(projection),
            LogicalPlan::Filter(filter) => self
                .derive(&filter.input)?
                .map(|rows| Ok(LogicalPlan::Filter(Filter::try_new(filter.predicate.clone(), rows.into())?))),
            LogicalPlan::SubqueryAlias(alias) => self
                .derive(&alias.input)?
                .map(|rows| Ok(LogicalPlan::SubqueryAlias(SubqueryAlias::try_new(rows.into(), alias.alias.clone())?))),
            LogicalPlan::Sort(sort) if sort.fetch.is_none() => self.derive(&sort.input),
            LogicalPlan::Join(join) if join.join_type == JoinType::Inner => self.inner_join(join),
            LogicalPlan::Union(union) => self.union_all(union),
            other => Err(refusal(construct(other))),
        }
    }

    fn new_id(&self) -> String {
        self.planner.unique_name("ID")
    }

    fn table(&self, table: Snapshot) -> Result<Delta> {
        let id = Column { name: self.new_id(), ..Column::row_id() };
        let identified: Vec<Column> = table.columns().iter().chain([&id]).cloned().collect();
        let all = |snapshot| scan::plan_columns(Rows::Snapshot(snapshot), identified.clone());
        let Some((_, changes)) = self.changes.iter().find(|(changed, _)| *changed == table.source.table.object.id)
        else {
            return Ok(Delta::unchanging(all(table)?, id.name));
        };
        let changed = |action: &str| {
            let label = Column { name: self.planner.unique_name("ACTION"), ..Column::action() };
            let read = identified.iter().chain([&label]).cloned().collect();
            let rows = scan::plan_columns(Rows::Changes(changes.clone()), read)?;
            let chosen = Filter::try_new(column(&rows, &label.name)?.eq(lit(action)), rows.into())?;
            let kept = chosen.input.schema().columns().into_iter().take(identified.len()).map(Expr::Column);
            project(kept, LogicalPlan::Filter(chosen))
        };
        let [before, after] = self.statement.around(changes)?;
        let (before, mut after) = (all(before)?, all(after)?);
        let removed = Vec::from_iter(changes.may_delete().then(|| changed("DELETE")).transpose()?);
        let added = Vec::from_iter((!changes.is_empty()).then(|| changed("INSERT")).transpose()?);
        if changes.kind() == ChangeKind::AppendOnly {
            // As if nothing had been updated or deleted.
            let appended = union_of([&before].into_iter().chain(&added).cloned().collect())?;
            let name = TableReference::bare(table.source.table.object.name.as_str());
            after = LogicalPlan::SubqueryAlias(SubqueryAlias::try_new(appended.into(), name)?);
        }
        Ok(Delta { before, after, removed, added, id: vec![id.name] })
    }

    /// A row of VALUES is known by its position.
    fn values(&self, read: &TableScan) -> Result<Delta> {
        let name = read.table_name.table();
        if !name.starts_with("VALUES#") {
            return Err(refusal(name));
        }
        let (rows, position, id) = (LogicalPlan::TableScan(read.clone()), self.new_id(), self.new_id());
        let own = rows.schema().columns().into_iter().map(Expr::Column);
        let numbered = LogicalPlan::Window(Window::try_new(vec![row_number().alias(&position)], rows.into())?);
        let position = cast(column(&numbered, &position)?, ColumnType::Int.to_arrow());
        Ok(Delta::unchanging(project(own.chain([position.alias(&id)]), numbered)?, id))
    }

    fn projection(&self, projection: &Projection) -> Result<Delta> {
        let input = self.derive(&projection.input)?;
        let id = input.id.clone();
        input.map(|rows| project(projection.expr.iter().cloned().chain(columns(&rows, &id)?), rows))
    }

    /// A pair changes if either of its rows does. The changed side goes on the left, where the optimiser starts a chain
    /// of joins; each further table is then pruned by the keys found so far.
    fn inner_join(&self, join: &Join) -> Result<Delta> {
        let (left, right) = (self.derive(&join.left)?, self.derive(&join.right)?);
        let id = [&left.id[..], &right.id].concat();
        if id.len() > MAX_JOINED {
            let message = format!("its changes cannot be followed, as it joins over {MAX_JOINED} tables; join fewer");
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
        let keys = join.on.iter().map(|(left, right)| left.clone().eq(right.clone()));
        let condition = keys.chain(join.filter.clone()).reduce(Expr::and);
        let pair = |first: &LogicalPlan, second: &LogicalPlan| {
            let (first, second, on) = (first.clone().into(), second.clone().into(), Vec::new());
            let (kind, constraint, nulls) = (join.join_type, join.join_constraint, join.null_equality);
            Ok(LogicalPlan::Join(Join::try_new(first, second, on, condition.clone(), kind, constraint, nulls, false)?))
        };
        let terms = |sides: [(&Vec<LogicalPlan>, &LogicalPlan); 2]| -> Result<Vec<LogicalPlan>> {
            sides.iter().flat_map(|(changed, other)| changed.iter().map(|rows| pair(rows, other))).collect()
        };
        // Pairs of two new rows come from the first term. Where the left only grew, the second can leave them out.
        let left_of_added = if left.removed.is_empty() { &left.before } else { &left.after };
        Ok(Delta {
            before: pair(&left.before, &right.before)?,
            after: pair(&left.after, &right.after)?,
            removed: terms([(&left.removed, &right.before), (&right.removed, &left.before)])?,
            added: terms([(&left.added, &right.after), (&right.added, left_of_added)])?,
            id,
        })
    }

    /// A row is known by the number of its arm and its id there, filled up with zeros.
    fn union_all(&self, union: &Union) -> Result<Delta> {
        let arms: Vec<Delta> = union.inputs.iter().map(|arm| self.derive(arm)).collect::<Result<_>>()?;
        let widest = arms.iter().map(|arm| arm.id.len()).max().unwrap_or(0);
        let id: Vec<String> = (0..=widest).map(|_| self.new_id()).collect();
        let (mut before, mut after, mut removed, mut added) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for ((arm, input), number) in arms.into_iter().zip(&union.inputs).zip(0_i64..) {
            let (own_id, values) = (arm.id.clone(), names(input));
            let arm = arm.map(|rows| {
                let parts = [lit(number)].into_iter().chain(columns(&rows, &own_id)?);
                let parts = parts.chain(std::iter::repeat(lit(0_i64))).zip(&id).map(|(part, name)| part.alias(name));
                project(columns(&rows, &values)?.into_iter().chain(parts), rows)
            })?;
            before.push(arm.before);
            after.push(arm.after);
            removed.extend(arm.removed);
            added.extend(arm.added);
        }
        // One term, so that a join above reads its other side once.
        let merged = |terms: Vec<_>| (!terms.is_empty()).then(|| union_of(terms)).into_iter().collect::<Result<_>>();
        Ok(Delta {
            before: union_of(before)?,
            after: union_of(after)?,
            removed: merged(removed)?,
            added: merged(added)?,
            id,
        })
    }
}

/// What users write to get an operator that has no rule.
fn construct(operator: &LogicalPlan) -> &'static str {
    match operator {
        LogicalPlan::Aggregate(aggregate) if aggregate.group_expr.is_empty() => "an aggregate function",
        LogicalPlan::Aggregate(_) => "GROUP BY",
        LogicalPlan::Distinct(Distinct::All(input)) => match input.as_ref() {
            LogicalPlan::Union(_) => "UNION without ALL",
            LogicalPlan::Join(_) => construct(input),
            _ => "DISTINCT",
        },
        LogicalPlan::Window(_) => "a window function, QUALIFY or SEQ",
        LogicalPlan::Limit(_) => "LIMIT",
        LogicalPlan::Join(join) => match join.join_type {
            JoinType::LeftSemi => "INTERSECT",
            JoinType::LeftAnti => "EXCEPT",
            _ => "an outer join",
        },
        LogicalPlan::RecursiveQuery(_) => "a recursive CTE",
        _ if Flatten::of(operator).is_some() => "FLATTEN",
        _ => "more than projections, filters, inner joins and UNION ALL",
    }
}
