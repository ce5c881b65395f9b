//! One change, carried out for each of many rows of parameters.

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use datafusion::sql::sqlparser::ast::ObjectNamePart;

use super::insert::{bare_values, evaluate_values, write_values};
use super::{INSERTED, Running};
use crate::error::{Error, Result};
use crate::sql::command::{Change, Insert};
use crate::sql::result::Output;
use crate::sql::script::Variables;
use crate::sql::settings::Settings;
use crate::table::Statement;

const ROWS_PER_BATCH: usize = 4096;

type ParameterRows<'a> = &'a mut dyn Iterator<Item = Result<Variables>>;

pub(in crate::sql) fn change_for_each(
    statement: &mut Statement<'_>,
    settings: &mut Settings,
    change: &Change,
    rows: ParameterRows<'_>,
) -> Result<Output> {
    if let Change::Insert(insert) = change
        && is_one_append(insert)
    {
        return append(statement, settings, insert, rows);
    }
    let mut totals: Vec<(String, u64)> = Vec::new();
    for (variables, number) in rows.zip(1..) {
        let run = |running: Running<'_, '_>| super::change(running.statement, running.settings, change);
        let Output::Ready(batch) = with_row(statement, settings, variables, number, run)? else { continue };
        for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            let Some(counts) = column.as_primitive_opt::<Int64Type>() else { continue };
            let count = counts.iter().flatten().sum::<i64>() as u64;
            match totals.iter_mut().find(|(name, _)| name == field.name()) {
                Some((_, total)) => *total += count,
                None => totals.push((field.name().clone(), count)),
            }
        }
    }
    if totals.is_empty() { Output::done() } else { Output::counts(totals.iter().map(|(name, n)| (name.as_str(), *n))) }
}

fn is_one_append(insert: &Insert) -> bool {
    let has_fixed_name = insert.name.0.iter().all(|part| matches!(part, ObjectNamePart::Identifier(_)));
    has_fixed_name && !insert.overwrites && bare_values(&insert.rows).is_some()
}

fn append(
    statement: &mut Statement<'_>,
    settings: &mut Settings,
    insert: &Insert,
    rows: ParameterRows<'_>,
) -> Result<Output> {
    let values = bare_values(&insert.rows).ok_or_else(|| Error::internal("the INSERT has no VALUES"))?;
    let (table, zone) = (Running { statement, settings }.writable(&insert.name)?, settings.engine.zone()?);
    let mut writer = statement.appender(&table)?;
    let (positions, mut pending) = (insert.positions(&writer)?, Vec::new());
    let mut rows = rows.zip(1..).peekable();
    while rows.peek().is_some() {
        for (variables, number) in rows.by_ref().take(ROWS_PER_BATCH.div_ceil(values.rows.len().max(1))) {
            pending.extend(with_row(statement, settings, variables, number, |mut running| {
                running.plan_consuming(|planner| evaluate_values(planner, values), |_, cells| Ok(cells))
            })?);
        }
        write_values(&mut writer, &positions, &std::mem::take(&mut pending), zone)?;
    }
    Output::counts([(INSERTED, statement.finish(writer, "INSERT")?.inserted)])
}

fn with_row<T>(
    statement: &mut Statement<'_>,
    settings: &mut Settings,
    variables: Result<Variables>,
    number: u64,
    work: impl FnOnce(Running<'_, '_>) -> Result<T>,
) -> Result<T> {
    statement.monitor.check_cancelled()?;
    let outcome = variables.and_then(|variables| {
        settings.script = variables;
        work(Running { statement, settings })
    });
    outcome.map_err(|error| error.within(format_args!("row {number} of the parameters")))
}
