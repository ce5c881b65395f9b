//! What is measured: a table's rows, and the queries that are asked of them.

use super::Builtin;
use crate::error::{Error, Result};
use crate::sql::analysis::tables_named;
use crate::types::Name;
use crate::{Database, StatementSplitter};

/// A table and its queries. Queries are SQL text, with a `;` between them; repeat one to give it more weight.
#[derive(Clone, Debug)]
pub struct Workload {
    pub(super) source: Source,
    pub(super) table: String,
    queries: String,
}

#[derive(Clone, Debug)]
pub(super) enum Source {
    Table(Database),
    Parquet(String),
    Builtin { kind: Builtin, rows: u64, seed: u64 },
}

/// One query of a workload.
pub(super) struct Statement {
    pub line: u64,
    pub sql: String,
    pub tables: Vec<Name>,
}

impl Workload {
    /// A table of a database, which is only read. The queries run in its schema, and may join other tables.
    pub fn table(database: &Database, table: &str, queries: &str) -> Self {
        Self { source: Source::Table(database.clone()), table: table.into(), queries: queries.into() }
    }

    /// The Parquet files that match a path or pattern, which the queries know as `table`.
    pub fn parquet(pattern: &str, table: &str, queries: &str) -> Self {
        Self { source: Source::Parquet(pattern.into()), table: table.into(), queries: queries.into() }
    }

    /// Generated rows and queries. The same arguments give the same of both.
    pub fn builtin(kind: Builtin, rows: u64, seed: u64) -> Self {
        Self { source: Source::Builtin { kind, rows, seed }, table: kind.table().into(), queries: kind.queries(seed) }
    }

    /// Asks other queries of the same rows.
    #[must_use]
    pub fn with_queries(self, queries: &str) -> Self {
        Self { queries: queries.into(), ..self }
    }

    pub(super) fn statements(&self) -> Result<Vec<Statement>> {
        let mut splitter = StatementSplitter::new();
        splitter.push(self.queries.trim_start_matches('\u{feff}'));
        splitter.finish();
        let mut statements = Vec::new();
        while let Some(statement) = splitter.next_statement() {
            let line = statement.line();
            let read = |sql: &str| Ok(Statement { line, sql: sql.trim_end().into(), tables: tables_named(sql)? });
            statements.push(statement.sql().and_then(read).map_err(at_line(line))?);
        }
        if statements.is_empty() {
            return Err(Error::invalid("the workload has no queries; give at least one SELECT"));
        }
        Ok(statements)
    }
}

pub(super) fn at_line(line: u64) -> impl Fn(Error) -> Error {
    move |error| error.within(format_args!("in the query at line {line}"))
}
