//! Rows, conditions on them, and the difference between two sets of them.

use std::collections::BTreeMap;

use super::{Stop, Verdict, require};
use crate::simulator::history::*;

pub type RowId = u32;
pub type ColumnId = u32;
/// A column that a row lacks reads as its default.
pub type Row = BTreeMap<ColumnId, Cell>;
pub type Rows = BTreeMap<RowId, Row>;
/// In order of id, which is the table's order.
pub type Columns = BTreeMap<ColumnId, Column>;

pub fn column_id(columns: &Columns, name: Name) -> Verdict<ColumnId> {
    columns.iter().find(|(_, column)| column.name == name).map(|(id, _)| *id).ok_or(Stop::Skipped)
}

pub fn cell(columns: &Columns, row: &Row, id: ColumnId) -> Cell {
    row.get(&id).copied().unwrap_or(columns[&id].default)
}

pub fn cells(columns: &Columns, row: &Row) -> Vec<Cell> {
    columns.keys().map(|id| cell(columns, row, *id)).collect()
}

pub fn fits(column: &Column, cell: Cell) -> bool {
    !matches!(column.of_type, Type::Number(width) | Type::Text(width) if cell > Some(width))
}

/// The row, if it may be written.
pub fn admit(columns: &Columns, row: Row) -> Verdict<Row> {
    let allows = |(column, cell): (&Column, Cell)| fits(column, cell) && (cell.is_some() || !column.not_null);
    require(columns.values().zip(cells(columns, &row)).all(allows), Refusal::Invalid).map(|()| row)
}

pub fn admit_all(columns: &Columns, rows: &Rows) -> Verdict<()> {
    rows.values().try_for_each(|row| admit(columns, row.clone()).map(drop))
}

pub fn rows_of(columns: &Columns, batch: &Batch) -> Verdict<Vec<Row>> {
    let ids = batch.columns.iter().map(|name| column_id(columns, name)).collect::<Verdict<Vec<_>>>()?;
    Ok(batch.rows.iter().map(|row| ids.iter().copied().zip(row.iter().copied()).collect()).collect())
}

/// Whether the condition is true of a row, rather than false or unknown.
pub fn bind<'a>(columns: &'a Columns, condition: &'a Condition) -> Verdict<impl Fn(&Row) -> bool + 'a> {
    truth(columns, condition, &Row::new())?;
    Ok(|row: &Row| truth(columns, condition, row) == Ok(Some(true)))
}

fn truth(columns: &Columns, condition: &Condition, row: &Row) -> Verdict<Option<bool>> {
    let value = |name| column_id(columns, name).map(|id| cell(columns, row, id));
    let decided_by = |decisive: bool, both: &[Condition; 2]| {
        let (a, b) = (truth(columns, &both[0], row)?, truth(columns, &both[1], row)?);
        Ok(if a == Some(decisive) || b == Some(decisive) { Some(decisive) } else { a.and(b) })
    };
    match condition {
        Condition::True => Ok(Some(true)),
        Condition::Compare(name, ordering, rank) => Ok(value(name)?.map(|value| value.cmp(rank) == *ordering)),
        Condition::IsNull(name) => Ok(Some(value(name)?.is_none())),
        Condition::Not(inner) => Ok(truth(columns, inner, row)?.map(|holds| !holds)),
        Condition::And(both) => decided_by(false, both),
        Condition::Or(both) => decided_by(true, both),
    }
}

pub fn lines<'a>(
    columns: &Columns,
    role: Role,
    rows: impl IntoIterator<Item = (&'a RowId, &'a Row)>,
) -> Vec<Line<RowId>> {
    rows.into_iter().map(|(id, row)| Line { id: *id, role, cells: cells(columns, row) }).collect()
}

/// The net changes by row id, as far as they show in these columns.
pub fn difference(columns: &Columns, old: &Rows, new: &Rows) -> Vec<Line<RowId>> {
    let mut changes = Vec::new();
    for (side, other, if_absent, if_changed) in
        [(old, new, Role::Deleted, Role::BeforeUpdate), (new, old, Role::Inserted, Role::AfterUpdate)]
    {
        for line in lines(columns, if_absent, side) {
            match other.get(&line.id) {
                None => changes.push(line),
                Some(row) if cells(columns, row) != line.cells => changes.push(Line { role: if_changed, ..line }),
                Some(_) => {}
            }
        }
    }
    changes
}
