//! INSERT, and the filling of a table that is created from a query.

use arrow::array::timezone::Tz;
use arrow::array::{ArrayRef, RecordBatch, new_empty_array};
use arrow::compute::concat;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::LogicalPlan;
use datafusion::sql::sqlparser::ast::{Expr, Query, SetExpr, Values};

use super::{INSERTED, Running, assign};
use crate::catalog::Lineage;
use crate::error::{Error, Result};
use crate::sql::command::Insert;
use crate::sql::query::{Batches, Planner};
#[cfg(feature = "workers")]
use crate::sql::remote::Destination;
use crate::sql::result::Output;
use crate::sql::scan;
use crate::table::{At, OnRepeat, TableWriter};
use crate::types::{Column, arrow_schema, record_batch};

/// `None` is DEFAULT.
pub(super) type Cell = Option<ScalarValue>;

enum Source {
    /// Evaluated cell by cell, which is far quicker than a plan and converts each to its own column's type.
    Values(Vec<Vec<Cell>>),
    Query(LogicalPlan),
}

pub(super) fn is_default(expr: &Expr) -> bool {
    matches!(expr, Expr::Identifier(word) if word.quote_style.is_none() && word.value == "DEFAULT")
}

/// The rows of a query that is VALUES and nothing else.
pub(super) fn bare_values(query: &Query) -> Option<&Values> {
    let is_bare = query.with.is_none()
        && query.order_by.is_none()
        && query.limit_clause.is_none()
        && query.fetch.is_none()
        && query.locks.is_empty();
    if let SetExpr::Values(values) = &*query.body { is_bare.then_some(values) } else { None }
}

pub(super) fn evaluate_values(planner: &Planner<'_>, values: &Values) -> Result<Vec<Vec<Cell>>> {
    let cell = |expr: &Expr| (!is_default(expr)).then(|| planner.value_of(expr)).transpose();
    values.rows.iter().map(|row| row.content.iter().map(cell).collect()).collect()
}

fn plan_source(planner: &Planner<'_>, query: &Query) -> Result<Source> {
    match bare_values(query) {
        Some(values) => evaluate_values(planner, values).map(Source::Values),
        None => planner.query(query.clone()).map(Source::Query),
    }
}

pub(super) fn start(planner: &Planner<'_>, plan: LogicalPlan) -> Result<Batches> {
    planner.execute(scan::keep_order(plan)?)
}

pub(super) fn check_count<T>(given: usize, positions: &[T]) -> Result<()> {
    if given != positions.len() {
        let wanted = positions.len();
        return Err(Error::invalid(format!(
            "the value list does not match the column list: expecting {wanted} value(s) but got {given}; give one for each column"
        )));
    }
    Ok(())
}

impl Insert {
    /// Those of the columns that it gives values for.
    pub(super) fn positions(&self, writer: &TableWriter) -> Result<Vec<usize>> {
        self.columns
            .clone()
            .map_or_else(|| Ok((0..writer.columns().len()).collect()), |names| writer.positions_of(names))
    }
}

impl Running<'_, '_> {
    pub(super) fn insert(&mut self, insert: &Insert) -> Result<Output> {
        let table = if insert.overwrites { self.lock_writable(&insert.name)? } else { self.writable(&insert.name)? };
        let mut writer = match insert.overwrites {
            true => self.statement.writer(&self.statement.snapshot(&table, &At::Now)?, OnRepeat::Fail)?,
            false => self.statement.appender(&table)?,
        };
        let positions = insert.positions(&writer)?;
        match self.plan_consuming(|planner| plan_source(planner, &insert.rows), |_, source| Ok(source))? {
            Source::Values(rows) => write_values(&mut writer, &positions, &rows, self.zone()?)?,
            Source::Query(plan) => self.plan(|planner| write_query(&mut writer, &positions, planner, plan))?,
        }
        if let Some(deletion) = insert.deletion() {
            self.apply(&mut writer, &deletion)?;
        } else if insert.overwrites {
            writer.read_from(self.statement.snapshot(&table, &At::Now)?);
            writer.delete_all();
        }
        let outcome = self.statement.finish(writer, if insert.overwrites { "INSERT OVERWRITE" } else { "INSERT" })?;
        Output::counts([(INSERTED, outcome.inserted)])
    }
}

fn columns_at(writer: &TableWriter, positions: &[usize]) -> Vec<Column> {
    positions.iter().map(|position| writer.columns()[*position].clone()).collect()
}

pub(super) fn write_query(
    writer: &mut TableWriter,
    positions: &[usize],
    planner: &Planner<'_>,
    plan: LogicalPlan,
) -> Result<()> {
    #[cfg(not(feature = "workers"))]
    let batches = start(planner, plan)?;
    #[cfg(feature = "workers")]
    let batches = match planner.execute_storing(scan::keep_order(plan)?, || Destination::of(writer, positions))? {
        (descriptions, true) => return Destination::adopt(writer, descriptions),
        (batches, false) => batches,
    };
    let (columns, table, zone) = (columns_at(writer, positions), writer.table().clone(), planner.zone()?);
    // Types that can never convert are an error even if there are no rows.
    let mut all = std::iter::once(Ok(RecordBatch::new_empty(batches.schema()))).chain(batches);
    all.try_for_each(|batch| writer.insert(positions, &assigned(&batch?, &table, &columns, zone)?))
}

/// A query's rows in the types of the columns that they go to.
pub(in crate::sql) fn assigned(
    batch: &RecordBatch,
    table: &Lineage,
    columns: &[Column],
    zone: Tz,
) -> Result<RecordBatch> {
    let arrays = batch.columns().iter().zip(columns).map(|(values, column)| assign(values, column, zone));
    check_count(batch.num_columns(), columns)
        .and_then(|()| record_batch(&arrow_schema(columns), arrays.collect::<Result<_>>()?, batch.num_rows()))
        .map_err(|error| error.within(table))
}

pub(super) fn write_values(writer: &mut TableWriter, positions: &[usize], rows: &[Vec<Cell>], zone: Tz) -> Result<()> {
    let columns = columns_at(writer, positions);
    let column_values = |(index, column): (usize, &Column)| {
        let type_of = |row: &Vec<Cell>| row[index].as_ref().map(ScalarValue::data_type);
        let run = |run: &[Vec<Cell>]| match run[0][index] {
            Some(_) => {
                assign(&ScalarValue::iter_to_array(run.iter().filter_map(|row| row[index].clone()))?, column, zone)
            }
            None => assign(&writer.default(positions[index], run.len())?, column, zone),
        };
        let runs: Vec<ArrayRef> = rows.chunk_by(|a, b| type_of(a) == type_of(b)).map(run).collect::<Result<_>>()?;
        match &runs[..] {
            [] => Ok(new_empty_array(&column.column_type.to_arrow())),
            [only] => Ok(only.clone()),
            _ => Ok(concat(&runs.iter().map(AsRef::as_ref).collect::<Vec<_>>())?),
        }
    };
    let arrays = rows
        .iter()
        .try_for_each(|row| check_count(row.len(), positions))
        .and_then(|()| columns.iter().enumerate().map(column_values).collect());
    let arrays = arrays.map_err(|error| error.within(writer.table()))?;
    writer.insert(positions, &record_batch(&arrow_schema(&columns), arrays, rows.len())?)
}
