//! A statement's parameters and the rows that it gives. Values have SQLite's types in either database.

use rusqlite::ToSql;
use rusqlite::types::{FromSql, ValueRef};

use crate::error::{Error, Result};

pub(super) trait Params {
    fn lend<T>(self, borrow: impl FnOnce(&[&dyn ToSql]) -> T) -> T;
}

impl Params for &[&dyn ToSql] {
    fn lend<T>(self, borrow: impl FnOnce(&[&dyn ToSql]) -> T) -> T {
        borrow(self)
    }
}

// Not generic, so that `[]` needs no type.
impl Params for [&dyn ToSql; 0] {
    fn lend<T>(self, borrow: impl FnOnce(&[&dyn ToSql]) -> T) -> T {
        borrow(&[])
    }
}

impl<V: ToSql> Params for [V; 1] {
    fn lend<T>(self, borrow: impl FnOnce(&[&dyn ToSql]) -> T) -> T {
        borrow(&[&self[0]])
    }
}

impl<V: ToSql> Params for [V; 2] {
    fn lend<T>(self, borrow: impl FnOnce(&[&dyn ToSql]) -> T) -> T {
        borrow(&[&self[0], &self[1]])
    }
}

pub(super) trait Cells {
    fn width(&self) -> usize;

    fn position(&self, name: &str) -> Option<usize>;

    fn cell(&self, position: usize) -> Result<ValueRef<'_>>;
}

pub(super) struct Row<'a>(pub &'a dyn Cells);

/// A column's position or name.
pub(super) trait Place: Copy + std::fmt::Display {
    fn position_in(self, cells: &dyn Cells) -> Option<usize>;
}

impl Place for usize {
    fn position_in(self, _: &dyn Cells) -> Option<usize> {
        Some(self)
    }
}

impl Place for &str {
    fn position_in(self, cells: &dyn Cells) -> Option<usize> {
        cells.position(self)
    }
}

impl Row<'_> {
    pub fn get<P: Place, T: FromSql>(&self, place: P) -> Result<T> {
        T::column_result(self.get_ref(place)?).map_err(|cause| damaged(format_args!("column {place}: {cause}")))
    }

    pub fn get_ref(&self, place: impl Place) -> Result<ValueRef<'_>> {
        self.0.cell(place.position_in(self.0).ok_or_else(|| damaged(format_args!("it lacks the column {place}")))?)
    }
}

pub(super) fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::corrupt("the catalog", cause)
}
