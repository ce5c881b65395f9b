//! Statements, parsed. `sqlparser` reads the queries and expressions inside them; the statements around those are
//! read here, so that a clause which is not honoured is not accepted either.

mod alter;
mod block;
mod change;
mod cluster_key;
mod control;
mod copy;
mod create;
mod cursor;
mod dynamic;
mod export;
mod inspect;
mod routine;
pub(super) mod script;
mod search;
mod stage;
mod task;
mod warehouse;

use datafusion::sql::sqlparser::ast::{Expr, ObjectName, Query};

pub(super) use alter::{Alter, Alteration, ColumnChange};
pub(super) use change::{Assignment, Change, Insert, MergeAction, MergeClause, Target};
pub(super) use cluster_key::parse_cluster_key;
pub(super) use copy::{CopyIntoStage, CopyIntoTable, Transformation, parse_copy};
pub(super) use create::{Body, ColumnClause, Constraint, ConstraintKind, Create, DefaultClause, TableElements};
use cursor::Cursor;
pub(super) use dynamic::{
    ChangeDynamic, CreateDynamic, DynamicBody, DynamicChange, DynamicCommand, parse_refresh_clause,
};
pub(super) use export::ExportCommand;
pub(super) use inspect::{Listing, Show};
pub(super) use routine::{ChangeRoutine, CreateRoutine, RoutineChange, RoutineName, parse_function, parse_procedure};
pub(super) use stage::{FileAction, FileClauses, FileCommand, FileObject};
pub(super) use task::{TaskChange, TaskClause, TaskCommand};
pub(super) use warehouse::{WarehouseChange, WarehouseCommand, WarehouseOptions};

use crate::catalog::ObjectKind;
use crate::error::Result;
use crate::sql::parameter::Marks;
use crate::sql::scan::ExplainOptions;
use crate::types::Identifier;

/// `NAME = value`, or just `NAME` where it is being unset.
pub(super) type Property = (String, Option<Expr>);

pub(super) enum Command {
    Query(Box<Query>),
    Explain(Box<Command>, ExplainOptions),
    /// Part of the open transaction.
    Change(Change),
    /// Commits the open transaction, and is one by itself.
    Define(Define),
    Show(Show),
    Describe(ObjectKind, ObjectName),
    DescribeSearch(ObjectName),
    DescribeRoutine(RoutineName),
    Script(script::Script),
    SetVariables(Vec<(Identifier, Option<Expr>)>),
    SetParameters(Vec<Property>),
    Use(ObjectKind, ObjectName),
    UseBranch(Identifier),
    Task(TaskCommand),
    Files(FileCommand),
    Dynamic(DynamicCommand),
    Export(Box<ExportCommand>),
    Warehouse(Box<WarehouseCommand>),
    Begin,
    Commit,
    Rollback,
    Recluster {
        name: ObjectName,
        if_exists: bool,
    },
    Vacuum {
        is_dry_run: bool,
    },
}

pub(super) enum Define {
    Create(Box<Create>),
    Alter(Box<Alter>),
    CreateRoutine(Box<CreateRoutine>),
    ChangeRoutine(Box<ChangeRoutine>),
    CreateDynamic(Box<CreateDynamic>),
    ChangeDynamic(Box<ChangeDynamic>),
    Drop { kind: ObjectKind, name: ObjectName, if_exists: bool, restrict: bool },
    Undrop { kind: ObjectKind, name: ObjectName },
    EnableTasks(Box<Expr>),
    RefreshPipe { name: ObjectName, if_exists: bool, options: Vec<(String, String)> },
}

/// `word(key => value)`, as in `AT(VERSION => 7)`.
#[derive(Clone)]
pub(super) struct Point {
    pub word: String,
    pub key: String,
    pub value: Box<Expr>,
}

/// Reads exactly one statement.
pub(super) fn parse(sql: &str) -> Result<Command> {
    read_command(sql).map(|(command, _)| command)
}

fn read_command(sql: &str) -> Result<(Command, Cursor<'_>)> {
    let read = Cursor::new(sql).and_then(|mut cursor| {
        let command = cursor.command()?;
        cursor.finish().map(|()| (command, cursor))
    });
    read.map_err(|error| super::secrets::instead_of(error, sql))
}

/// Also finds its parameters.
pub(super) fn parse_with_marks(sql: &str) -> Result<(Command, Marks)> {
    read_command(sql).map(|(command, cursor)| (command, cursor.marks()))
}

/// Reads the text of a view.
pub(super) fn parse_query(sql: &str) -> Result<Box<Query>> {
    let mut cursor = Cursor::new(sql)?;
    let query = cursor.query()?;
    cursor.finish().map(|()| query)
}

/// Reads the text of a CHECK or DEFAULT.
pub(super) fn parse_expression(sql: &str) -> Result<Expr> {
    let mut cursor = Cursor::new(sql)?;
    let expression = cursor.expr()?;
    cursor.finish().map(|()| expression)
}

const VERBS: [&str; 31] = [
    "SELECT", "INSERT", "UPDATE", "DELETE", "MERGE", "TRUNCATE", "CREATE", "ALTER", "DROP", "UNDROP", "COMMENT",
    "SHOW", "DESCRIBE", "DESC", "EXPLAIN", "SET", "UNSET", "USE", "BEGIN", "START", "COMMIT", "ROLLBACK", "VACUUM",
    "COPY", "PUT", "GET", "LIST", "LS", "REMOVE", "RM", "EXPORT",
];

impl Cursor<'_> {
    fn command(&mut self) -> Result<Command> {
        if let Some(command) = self.task_command()? {
            return Ok(command);
        }
        if let Some(script) = self.script()? {
            return Ok(Command::Script(script));
        }
        if let Some(command) = self.routine_command()? {
            return Ok(command);
        }
        if let Some(command) = self.dynamic_command()? {
            return Ok(command);
        }
        if self.at_query() {
            return self.query().map(Command::Query);
        }
        if let Some(command) = self.warehouse_command()? {
            return Ok(Command::Warehouse(Box::new(command)));
        }
        Ok(match self.one_of(&VERBS, "a statement")? {
            "INSERT" => Command::Change(self.insert()?),
            "UPDATE" => Command::Change(self.update()?),
            "DELETE" => Command::Change(self.delete()?),
            "MERGE" => Command::Change(self.merge()?),
            "TRUNCATE" => Command::Change(self.truncate()?),
            "COPY" => Command::Change(self.copy()?),
            verb @ ("PUT" | "GET" | "LIST" | "LS" | "REMOVE" | "RM") => self.file_command(verb)?,
            "CREATE" => Command::Define(Define::Create(Box::new(self.create()?))),
            "ALTER" if self.eat("SESSION") => Command::SetParameters(self.set_or_unset()?),
            "ALTER" => self.alter()?,
            "COMMENT" => Command::Define(Define::Alter(Box::new(self.comment()?))),
            "EXPORT" => self.export()?,
            "DROP" if self.eat("EXPORT") => self.drop_export()?,
            "DROP" => {
                let (kind, if_exists, name) = (self.object_kind()?, self.eat("IF EXISTS"), self.name()?);
                let restrict = !self.eat("CASCADE") && self.eat("RESTRICT");
                Command::Define(Define::Drop { kind, name, if_exists, restrict })
            }
            "UNDROP" => Command::Define(Define::Undrop { kind: self.object_kind()?, name: self.name()? }),
            "SHOW" => Command::Show(self.show()?),
            "DESCRIBE" | "DESC" if self.eat("SEARCH OPTIMIZATION ON") => Command::DescribeSearch(self.name()?),
            "DESCRIBE" | "DESC" => Command::Describe(self.eat_object_kind().unwrap_or(ObjectKind::Table), self.name()?),
            "EXPLAIN" => self.explain()?,
            "SET" => Command::SetVariables(self.variables()?),
            "UNSET" => Command::SetVariables(
                self.one_or_several(Self::identifier)?.into_iter().map(|name| (name, None)).collect(),
            ),
            "USE" if self.eat("BRANCH") => Command::UseBranch(self.reference_name()?),
            "USE" if self.eat("SCHEMA") => Command::Use(ObjectKind::Schema, self.name()?),
            "USE" => {
                let (is_database, name) = (self.eat("DATABASE"), self.name()?);
                Command::Use(
                    if is_database || name.0.len() == 1 { ObjectKind::Database } else { ObjectKind::Schema },
                    name,
                )
            }
            "START" => self.expect("TRANSACTION").map(|()| Command::Begin)?,
            "VACUUM" => Command::Vacuum { is_dry_run: self.eat("DRY RUN") },
            verb => {
                _ = self.eat("WORK") || self.eat("TRANSACTION");
                match verb {
                    "BEGIN" => Command::Begin,
                    "COMMIT" => Command::Commit,
                    _ => Command::Rollback,
                }
            }
        })
    }

    fn explain(&mut self) -> Result<Command> {
        let analyzes = self.eat("ANALYZE");
        let is_text = self.eat("USING") && self.one_of(&["TABULAR", "TEXT"], "TABULAR or TEXT")? == "TEXT";
        if analyzes && !self.at_query() {
            return self.expected("a query, since EXPLAIN ANALYZE runs what it explains");
        }
        if !self.at_query() && !["INSERT", "UPDATE", "DELETE", "MERGE"].iter().any(|verb| self.at(verb)) {
            return self.expected("a query, INSERT, UPDATE, DELETE or MERGE");
        }
        Ok(Command::Explain(Box::new(self.command()?), ExplainOptions { is_text, analyzes }))
    }

    fn variables(&mut self) -> Result<Vec<(Identifier, Option<Expr>)>> {
        let names = self.one_or_several(Self::identifier)?;
        self.expect("=")?;
        let values = if names.len() == 1 { vec![self.expr()?] } else { self.bracketed(Self::expr)? };
        if values.len() != names.len() {
            return self.expected("one value for each variable");
        }
        Ok(names.into_iter().zip(values.into_iter().map(Some)).collect())
    }
}
