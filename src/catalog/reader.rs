//! One connection: its queries, and the beginning and end of its transactions.

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::sync::Arc;

use rusqlite::ToSql;
use rusqlite::types::{FromSql, FromSqlResult, ToSqlOutput, ValueRef};

use super::backend::{Connection, Holder};
use super::objects::known::KnownObjects;
use super::row::{Params, Row, damaged};
use crate::error::{Error, Result};
use crate::store::LeaseId;
use crate::version::{ObjectId, Version};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Durability {
    /// On disk before the call returns.
    Synced,
    /// Atomic, but may be lost with the power unless a synced transaction follows.
    Deferred,
}

pub(crate) struct Reader {
    pub(super) connection: Box<dyn Connection>,
    /// A read begins its transaction at its first query, as what is already known may spare it any.
    is_to_begin: Cell<bool>,
    /// Whose pins the read relies on.
    pinned_by: Cell<Option<Arc<dyn Holder>>>,
    /// What it sees while writing may never be committed, and must not be cached.
    pub(super) writing: Option<Durability>,
    pub(super) known_objects: RefCell<KnownObjects>,
}

pub(crate) struct Writer<'a>(pub(super) &'a Reader);

impl Deref for Writer<'_> {
    type Target = Reader;

    fn deref(&self) -> &Reader {
        self.0
    }
}

impl Reader {
    pub(super) fn new(connection: Box<dyn Connection>) -> Self {
        let (is_to_begin, pinned_by, known_objects) = Default::default();
        Self { connection, is_to_begin, pinned_by, writing: None, known_objects }
    }

    pub(super) fn begun(&self) -> Result<&dyn Connection> {
        if self.is_to_begin.get() {
            let holder = self.pinned_by.take();
            let begun = self.connection.begin_reading(holder.as_deref());
            self.pinned_by.set(holder);
            begun.map(|()| self.is_to_begin.set(false))?;
        }
        Ok(&*self.connection)
    }

    /// Queries see one consistent view from now until [`Self::reset`].
    pub(super) fn begin_reading(&self, pinned_by: Option<Arc<dyn Holder>>) {
        self.is_to_begin.set(true);
        self.pinned_by.set(pinned_by);
    }

    pub(super) fn begin_writing(&mut self, durability: Durability) -> Result<()> {
        self.writing = Some(durability);
        self.connection.begin_writing(durability)
    }

    /// Rolls back whatever is still open.
    pub(super) fn reset(&mut self) -> Result<()> {
        (self.is_to_begin, self.pinned_by, self.writing) = Default::default();
        self.connection.roll_back()
    }

    pub(super) fn optional<T>(
        &self,
        sql: &str,
        params: impl Params,
        map: impl FnOnce(&Row<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        let (mut map, mut found) = (Some(map), None);
        let mut first = |row: &Row<'_>| map.take().map(|map| map(row)).transpose().map(|item| found = item);
        params.lend(|params| self.begun()?.query(sql, params, &mut |row| first(row).map(|()| false)))?;
        Ok(found)
    }

    pub(super) fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<T> {
        self.optional(sql, params, |row| row.get(0))?.ok_or_else(|| damaged(format_args!("`{sql}` gives no row")))
    }

    /// Visits rows until `visit` returns false.
    pub(super) fn visit(
        &self,
        sql: &str,
        params: impl Params,
        mut visit: impl FnMut(&Row<'_>) -> Result<bool>,
    ) -> Result<()> {
        params.lend(|params| self.begun()?.stream(sql, params, &mut visit))
    }

    pub(super) fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        mut map: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        let mut gather = |row: &Row<'_>| map(row).map(|item| all.push(item)).map(|()| true);
        params.lend(|params| self.begun()?.query(sql, params, &mut gather))?;
        Ok(all)
    }

    pub(super) fn is_blank(&self) -> Result<bool> {
        Ok(self.begun()?.format_version()?.is_none())
    }

    pub(super) fn run(&self, sql: &str) -> Result<()> {
        self.all(sql, [], |_| Ok(())).map(drop)
    }
}

impl Writer<'_> {
    /// Returns the number of rows changed.
    pub(super) fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        params.lend(|params| self.connection.execute(sql, params))
    }
}

pub(super) fn outcome_unknown(error: Error) -> Error {
    error.within("the commit may or may not have taken effect; look before running it again")
}

macro_rules! integer_column {
    ($($name:ident),*) => {$(
        impl ToSql for $name {
            fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
                Ok(i64::try_from(self.0).unwrap_or(i64::MAX).into())
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                value.as_i64().map(|number| Self(number as _))
            }
        }
    )*};
}

integer_column!(Version, ObjectId, LeaseId);
