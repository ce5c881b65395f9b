//! Copies every row of a catalog into the empty tables of another, of either kind.

use rusqlite::ToSql;
use rusqlite::types::{Value, ValueRef};

use super::format::SCHEMA;
use super::row::damaged;
use super::{Reader, Writer};
use crate::error::Result;

/// Rows go in batches, since each statement may cost a round trip.
const ROWS_PER_INSERT: usize = 128;
const BYTES_PER_INSERT: usize = 4 << 20;

pub(super) fn copy_rows(source: &Reader, target: &Writer<'_>) -> Result<()> {
    for table in SCHEMA.split("CREATE TABLE ").skip(1).filter_map(|rest| rest.split(' ').next()) {
        let (mut rows, mut bytes) = (Vec::new(), 0);
        source.visit(&format!("SELECT * FROM {table}"), [], |row| {
            let cells: Vec<ValueRef<'_>> = (0..row.0.width()).map(|cell| row.get_ref(cell)).collect::<Result<_>>()?;
            bytes += cells.iter().map(|cell| cell.as_bytes().map_or(0, <[u8]>::len)).sum::<usize>();
            rows.push(cells.into_iter().map(Value::try_from).collect::<Result<Vec<_>, _>>().map_err(damaged)?);
            if rows.len() == ROWS_PER_INSERT || bytes >= BYTES_PER_INSERT {
                insert(target, table, &std::mem::take(&mut rows))?;
                bytes = 0;
            }
            Ok(true)
        })?;
        insert(target, table, &rows)?;
    }
    target.connection.after_copying()
}

fn insert(target: &Writer<'_>, table: &str, rows: &[Vec<Value>]) -> Result<()> {
    let Some(first) = rows.first() else { return Ok(()) };
    let row = format!("({})", vec!["?"; first.len()].join(", "));
    let values: Vec<&dyn ToSql> = rows.iter().flatten().map(|value| value as _).collect();
    target.execute(&format!("INSERT INTO {table} VALUES {}", vec![row; rows.len()].join(", ")), &values[..]).map(drop)
}
