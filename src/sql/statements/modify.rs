//! UPDATE, DELETE and MERGE: a query finds the rows that change, and the table's writer changes them.

use std::borrow::Cow;

use arrow::array::timezone::Tz;
use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::Int64Type;
use datafusion::sql::sqlparser::ast::{self, Expr, ObjectName};

use super::insert::{check_count, is_default, start};
use super::{DELETED, INSERTED, Running, UPDATED, assign};
use crate::error::{Error, Result};
use crate::sql::command::{Assignment, Change, MergeAction, MergeClause, Target};
use crate::sql::context::target_marker;
use crate::sql::query::{ChangedRows, Clause, Pairing, Planner, Side};
use crate::sql::result::Output;
use crate::sql::syntax::plain_table;
use crate::table::{At, OnRepeat, TableWriter};
use crate::types::{Identifier, arrow_schema, record_batch};

/// Any of the three statements, as a merge.
fn clauses(change: &Change) -> Cow<'_, [MergeClause]> {
    let always = |action| vec![MergeClause { side: Side::Both, condition: None, action }].into();
    match change {
        Change::Merge { clauses, .. } => clauses.into(),
        Change::Update { assignments, .. } => always(MergeAction::Update(assignments.clone())),
        _ => always(MergeAction::Delete),
    }
}

fn pairing(change: &Change) -> Result<(Target, Pairing)> {
    Ok(match change {
        Change::Update { target, from: others, condition, .. }
        | Change::Delete { target, using: others, condition } => {
            (target.clone(), Pairing::Where(others.clone(), condition.clone()))
        }
        Change::Merge { target, source, on, .. } => (target.clone(), Pairing::On(source.clone(), on.clone())),
        _ => return Err(Error::internal("only UPDATE, DELETE and MERGE look for rows to change")),
    })
}

impl MergeAction {
    /// `None` where the values are the source's columns.
    fn values(&self) -> Option<Vec<&Expr>> {
        match self {
            Self::Update(assignments) => Some(assignments.iter().map(|Assignment { value, .. }| value).collect()),
            Self::Insert { values, .. } => Some(values.iter().collect()),
            Self::Delete => Some(Vec::new()),
            Self::UpdateAllByName | Self::InsertAllByName => None,
        }
    }

    fn count_name(&self) -> &'static str {
        match self {
            Self::Update(_) | Self::UpdateAllByName => UPDATED,
            Self::Insert { .. } | Self::InsertAllByName => INSERTED,
            Self::Delete => DELETED,
        }
    }
}

pub(super) fn changed_rows(planner: &Planner<'_>, change: &Change) -> Result<ChangedRows> {
    let (Target { name, alias }, pairing) = pairing(change)?;
    let target = plain_table(name, alias, Some(target_marker()));
    // DEFAULT is filled in by the writer.
    let computed = |value: &Expr| if is_default(value) { Expr::value(ast::Value::Null) } else { value.clone() };
    let clause = |MergeClause { side, condition, action }: &MergeClause| Clause {
        side: *side,
        condition: condition.clone(),
        values: action.values().map(|values| values.into_iter().map(computed).collect()),
    };
    planner.changed_rows(target, pairing, clauses(change).iter().map(clause).collect())
}

/// A clause, bound to the table's columns and to its values among the query's.
struct Effect {
    count_name: &'static str,
    positions: Vec<usize>,
    takes_default: Vec<bool>,
    first_value: usize,
}

impl Effect {
    fn new(action: &MergeAction, writer: &TableWriter, source_columns: &[String], first_value: usize) -> Result<Self> {
        let positions = match action {
            MergeAction::Update(assignments) => {
                writer.positions_of(assignments.iter().map(|assignment| assignment.column.clone()))?
            }
            MergeAction::Insert { columns: Some(names), .. } => writer.positions_of(names.iter().cloned())?,
            MergeAction::Insert { columns: None, .. } => (0..writer.columns().len()).collect(),
            MergeAction::Delete => Vec::new(),
            MergeAction::UpdateAllByName | MergeAction::InsertAllByName => all_by_name(writer, source_columns)?,
        };
        let takes_default: Vec<bool> = action
            .values()
            .map_or_else(|| vec![false; positions.len()], |values| values.into_iter().map(is_default).collect());
        check_count(takes_default.len(), &positions).map_err(|error| error.within(writer.table()))?;
        Ok(Self { count_name: action.count_name(), positions, takes_default, first_value })
    }

    /// The rows' addresses, and then its own values.
    fn inputs(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let values = self.first_value..self.first_value + self.positions.len();
        Ok(rows.project(&std::iter::once(0).chain(values).collect::<Vec<_>>())?)
    }

    /// `rows` are as [`Self::inputs`] gives them.
    fn apply(&self, writer: &mut TableWriter, rows: &RecordBatch, zone: Tz) -> Result<()> {
        let columns: Vec<_> = self.positions.iter().map(|position| writer.columns()[*position].clone()).collect();
        let value = |(index, column)| match self.takes_default[index] {
            true if rows.num_rows() > 0 => {
                assign(&writer.default(self.positions[index], rows.num_rows())?, column, zone)
            }
            _ => assign(rows.column(1 + index), column, zone),
        };
        let values: Vec<ArrayRef> = columns
            .iter()
            .enumerate()
            .map(value)
            .collect::<Result<_>>()
            .map_err(|error| error.within(writer.table()))?;
        let addresses = rows.column(0).as_primitive::<Int64Type>().values();
        match self.count_name {
            INSERTED => {
                writer.insert(&self.positions, &record_batch(&arrow_schema(&columns), values, rows.num_rows())?)
            }
            UPDATED => writer.update(addresses, &self.positions, &values),
            _ => writer.delete(addresses),
        }
    }
}

/// Checks that a statement's clauses fit the table, without running it.
pub(super) fn check_against(planner: &Planner<'_>, writer: &TableWriter, change: Change) -> Result<()> {
    let source_columns = changed_rows(planner, &change)?.source_columns;
    clauses(&change).iter().try_for_each(|clause| Effect::new(&clause.action, writer, &source_columns, 0).map(drop))
}

fn all_by_name(writer: &TableWriter, source_columns: &[String]) -> Result<Vec<usize>> {
    let mismatch = |cause: &dyn std::fmt::Display| {
        Error::invalid(format!("ALL BY NAME needs the same columns in the source and the target, but {cause}"))
    };
    let positions =
        writer.positions_of(source_columns.iter().map(Identifier::lenient)).map_err(|error| mismatch(&error))?;
    match (0..writer.columns().len()).find(|position| !positions.contains(position)) {
        Some(missing) => Err(mismatch(&format_args!(
            "the source has no column {}; add it, or list the columns",
            writer.columns()[missing]
        ))),
        None => Ok(positions),
    }
}

impl Running<'_, '_> {
    pub(super) fn modify(&mut self, name: &ObjectName, change: &Change) -> Result<Output> {
        let (table, parameters) = (self.lock_writable(name)?, &self.settings.parameters);
        let (operation, refuses_repeats) = match change {
            Change::Delete { using, condition: None, .. } if using.is_empty() => {
                return Output::counts([(DELETED, self.delete_all(&table, "DELETE")?)]);
            }
            Change::Delete { .. } => ("DELETE", false),
            Change::Update { .. } => ("UPDATE", parameters.refuses_ambiguous_update),
            _ => ("MERGE", parameters.refuses_ambiguous_merge),
        };
        let mut writer = self.statement.writer(
            &self.statement.snapshot(&table, &At::Now)?,
            if refuses_repeats { OnRepeat::Fail } else { OnRepeat::KeepFirst },
        )?;
        let effects = self.apply(&mut writer, change)?;
        let multi_joined =
            (operation == "UPDATE").then(|| ("number of multi-joined rows updated", writer.repeated_rows()));
        let outcome = self.statement.finish(writer, operation)?;
        let counts = [(INSERTED, outcome.inserted), (UPDATED, outcome.updated), (DELETED, outcome.deleted)];
        Output::counts(counts.into_iter().filter(|(name, _)| effects.contains(name)).chain(multi_joined))
    }

    /// Finds the rows and hands them to the writer. Returns the names of the counts that the clauses affect.
    pub(super) fn apply(&mut self, writer: &mut TableWriter, change: &Change) -> Result<Vec<&'static str>> {
        let run = |planner: &Planner<'_>, rows: ChangedRows| Ok((start(planner, rows.plan)?, rows.source_columns));
        let (batches, source_columns) = self.plan_consuming(|planner| changed_rows(planner, change), run)?;
        writer.read_from(self.statement.snapshot(writer.table(), &At::Now)?);
        let (mut effects, mut first_value, zone) = (Vec::new(), 2, self.zone()?);
        for clause in clauses(change).iter() {
            let effect = Effect::new(&clause.action, writer, &source_columns, first_value)?;
            effect.apply(writer, &effect.inputs(&RecordBatch::new_empty(batches.schema()))?, zone)?;
            first_value += effect.positions.len();
            effects.push(effect);
        }
        for batch in batches {
            let batch = batch?;
            for (index, effect) in (0..).zip(&effects) {
                let fires =
                    BooleanArray::from_unary(batch.column(1).as_primitive::<Int64Type>(), |clause| clause == index);
                if fires.true_count() > 0 {
                    effect.apply(writer, &filter_record_batch(&effect.inputs(&batch)?, &fires)?, zone)?;
                }
            }
        }
        Ok(effects.iter().map(|effect| effect.count_name).collect())
    }
}
