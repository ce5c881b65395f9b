//! A table's clustering key, and the failures of the service that keeps to it.

use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::catalog::{Reader, Writer};
use crate::error::Result;
use crate::types::{Column, ColumnId, ColumnPath};
use crate::version::ObjectId;

const ERRORS_KEPT: i64 = 1000;
const ERRORS_SHOWN: i64 = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Clustering {
    pub terms: Vec<KeyTerm>,
    pub is_hilbert: bool,
    pub is_suspended: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum KeyTerm {
    Column(ColumnId),
    Expression {
        sql: String,
        /// The columns that it uses, under the names they had when it was written, so that they can be renamed.
        columns: Vec<(String, ColumnId)>,
        /// The paths that it takes into them. Every partition shreds these.
        paths: Vec<ColumnPath>,
        /// That of the session which wrote it, so that every process sorts alike.
        time_zone: String,
    },
}

impl Clustering {
    pub fn column_ids(&self) -> Vec<ColumnId> {
        let ids = |term: &KeyTerm| match term {
            KeyTerm::Column(id) => vec![*id],
            KeyTerm::Expression { columns, .. } => columns.iter().map(|(_, id)| *id).collect(),
        };
        self.terms.iter().flat_map(ids).collect()
    }

    pub fn paths(&self) -> impl Iterator<Item = ColumnPath> {
        self.terms.iter().flat_map(|term| match term {
            KeyTerm::Column(_) => Vec::new(),
            KeyTerm::Expression { paths, .. } => paths.clone(),
        })
    }

    /// As in `LINEAR(A, B)`.
    pub fn describe(&self, columns: &[Column]) -> String {
        let shown = |term: &KeyTerm| match term {
            KeyTerm::Column(id) => columns.iter().find(|column| column.id == *id).map(Column::to_string),
            KeyTerm::Expression { sql, .. } => Some(sql.clone()),
        };
        let terms: Vec<String> = self.terms.iter().filter_map(shown).collect();
        format!("{}({})", if self.is_hilbert { "HILBERT" } else { "LINEAR" }, terms.join(", "))
    }
}

impl Reader {
    /// The times and messages of the latest few, newest first.
    pub fn clustering_errors(&self, table: ObjectId) -> Result<Vec<(i64, String)>> {
        let sql = "SELECT failed_at, message FROM clustering_errors WHERE object = ? ORDER BY id DESC LIMIT ?";
        self.all(sql, params![table, ERRORS_SHOWN], |row| Ok((row.get(0)?, row.get(1)?)))
    }
}

impl Writer<'_> {
    pub fn record_clustering_error(&self, table: ObjectId, micros: i64, message: &str) -> Result<()> {
        let sql = "INSERT INTO clustering_errors (object, failed_at, message) VALUES (?, ?, ?) RETURNING id";
        let newest: i64 = self.value(sql, params![table, micros, message])?;
        self.execute("DELETE FROM clustering_errors WHERE id <= ?", [newest - ERRORS_KEPT]).map(drop)
    }
}
