//! Turns values into those of their Iceberg type: documents into JSON text, and times into microseconds.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::compute::{cast, is_null, nullif};
use arrow::datatypes::{DataType, Int64Type};
use arrow::util::display::array_value_to_string;

use super::schema::Type;
use crate::error::{Error, Result};
use crate::prune::Filter;
use crate::table::{Batches, Rows, Snapshot};
use crate::types::{Column, ColumnType, json_texts};

/// How many of the column's stored units make a microsecond, if it holds times; otherwise 1.
pub(super) fn ticks_per_microsecond(column_type: ColumnType) -> i64 {
    let is_in_nanoseconds = matches!(column_type, ColumnType::Time { .. }) || has_nanoseconds(column_type);
    if is_in_nanoseconds { 1000 } else { 1 }
}

fn has_nanoseconds(column_type: ColumnType) -> bool {
    column_type.fraction_digits() > Some(6)
}

pub(super) fn convert(values: &ArrayRef, column_type: ColumnType) -> Result<ArrayRef> {
    let wanted = Type::of(column_type).to_arrow();
    if *values.data_type() == wanted {
        return Ok(values.clone());
    }
    if column_type.is_semi_structured() {
        return Ok(Arc::new(json_texts(values)?));
    }
    // Towards the past, unlike Arrow's cast.
    let divisor = ticks_per_microsecond(column_type);
    let micros: Int64Array = ticks(&without_offsets(values)?)?.unary(|ticks| ticks.div_euclid(divisor));
    Ok(cast(&micros, &wanted)?)
}

fn without_offsets(times: &ArrayRef) -> Result<ArrayRef> {
    match times.as_struct_opt() {
        Some(zoned) => Ok(nullif(zoned.column(0), &is_null(zoned)?)?),
        None => Ok(times.clone()),
    }
}

fn ticks(times: &dyn Array) -> Result<Int64Array> {
    Ok(cast(times, &DataType::Int64)?.as_primitive::<Int64Type>().clone())
}

/// Fails if [`convert`] would change a time in any of the rows.
pub(super) fn refuse_nanoseconds(rows: &Snapshot) -> Result<()> {
    let columns: Vec<Column> = rows.columns().iter().filter(|it| has_nanoseconds(it.column_type)).cloned().collect();
    if columns.is_empty() {
        return Ok(());
    }
    for batch in Batches::new(Rows::Snapshot(rows.clone()).plan(columns.clone(), Filter::ALL, true)?) {
        for (column, times) in columns.iter().zip(batch?.columns()) {
            let times = without_offsets(times)?;
            if let Some(row) = ticks(&times)?.iter().position(|nanos| nanos.is_some_and(|nanos| nanos % 1000 != 0)) {
                return Err(Error::invalid(format!(
                    "column {column} holds {}, and Iceberg keeps only microseconds; set TRUNCATE_NANOSECONDS = TRUE \
                     to cut such times",
                    array_value_to_string(&times, row)?
                )));
            }
        }
    }
    Ok(())
}
