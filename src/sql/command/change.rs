//! The grammar of statements that change rows.

use datafusion::sql::sqlparser::ast::{Expr, Ident, ObjectName, Query, TableFactor, TableWithJoins};

use super::{CopyIntoStage, CopyIntoTable, Cursor, Point};
use crate::error::{Error, Result};
use crate::sql::query::Side;
use crate::types::Identifier;

#[derive(Clone)]
pub(crate) enum Change {
    Insert(Box<Insert>),
    Update { target: Target, assignments: Vec<Assignment>, from: Vec<TableWithJoins>, condition: Option<Box<Expr>> },
    Delete { target: Target, using: Vec<TableWithJoins>, condition: Option<Box<Expr>> },
    Merge { target: Target, source: Box<TableFactor>, on: Box<Expr>, clauses: Vec<MergeClause> },
    Load(Box<CopyIntoTable>),
    Unload(Box<CopyIntoStage>),
    Truncate { name: ObjectName, if_exists: bool },
    SetOffset { name: ObjectName, channel: Box<Expr>, position: Box<Expr>, expected: Option<Box<Expr>> },
    Restore { name: ObjectName, point: Point },
    Publish { name: ObjectName, branch: Identifier, audited_version: Option<Box<Expr>>, rebase: bool },
}

#[derive(Clone)]
pub(crate) struct Target {
    pub name: ObjectName,
    pub alias: Option<Ident>,
}

#[derive(Clone)]
pub(crate) struct Insert {
    pub name: ObjectName,
    pub columns: Option<Vec<Identifier>>,
    pub overwrites: bool,
    pub deleting_where: Option<Expr>,
    pub rows: Box<Query>,
}

impl Insert {
    /// What DELETING WHERE stands for.
    pub fn deletion(&self) -> Option<Change> {
        let (target, condition) = (Target { name: self.name.clone(), alias: None }, self.deleting_where.clone()?);
        Some(Change::Delete { target, using: Vec::new(), condition: Some(Box::new(condition)) })
    }
}

#[derive(Clone)]
pub(crate) struct Assignment {
    pub column: Identifier,
    pub value: Expr,
}

#[derive(Clone)]
pub(crate) struct MergeClause {
    pub side: Side,
    pub condition: Option<Expr>,
    pub action: MergeAction,
}

#[derive(Clone)]
pub(crate) enum MergeAction {
    Update(Vec<Assignment>),
    UpdateAllByName,
    Delete,
    Insert { columns: Option<Vec<Identifier>>, values: Vec<Expr> },
    InsertAllByName,
}

impl Cursor<'_> {
    pub(super) fn insert(&mut self) -> Result<Change> {
        let overwrites = self.eat("OVERWRITE");
        self.expect("INTO")?;
        let name = self.name()?;
        let deleting = |cursor: &mut Self| {
            if overwrites { cursor.after("DELETING WHERE", Self::bracketed_expr) } else { Ok(None) }
        };
        let early_condition = deleting(self)?;
        let lists_columns =
            self.at("(") && !["( SELECT", "( WITH", "( VALUES", "( ("].iter().any(|query| self.at(query));
        let columns = lists_columns.then(|| self.bracketed(Self::identifier)).transpose()?;
        let deleting_where = if early_condition.is_some() { early_condition } else { deleting(self)? };
        if !self.at_query() {
            return self.expected("VALUES or a query");
        }
        Ok(Change::Insert(Box::new(Insert { name, columns, overwrites, deleting_where, rows: self.query()? })))
    }

    pub(super) fn bracketed_expr(&mut self) -> Result<Expr> {
        self.expect("(")?;
        let expr = self.expr()?;
        self.expect(")").map(|()| expr)
    }

    pub(super) fn update(&mut self) -> Result<Change> {
        let target = self.target()?;
        self.expect("SET")?;
        let assignments = self.list(|cursor| cursor.assignment(&target))?;
        Ok(Change::Update {
            target,
            assignments,
            from: self.tables_after("FROM")?,
            condition: self.after("WHERE", Self::expr)?.map(Box::new),
        })
    }

    pub(super) fn delete(&mut self) -> Result<Change> {
        self.expect("FROM")?;
        Ok(Change::Delete {
            target: self.target()?,
            using: self.tables_after("USING")?,
            condition: self.after("WHERE", Self::expr)?.map(Box::new),
        })
    }

    pub(super) fn truncate(&mut self) -> Result<Change> {
        self.eat("TABLE");
        Ok(Change::Truncate { if_exists: self.eat("IF EXISTS"), name: self.name()? })
    }

    pub(super) fn merge(&mut self) -> Result<Change> {
        self.expect("INTO")?;
        let target = self.target()?;
        self.expect("USING")?;
        let source = Box::new(self.parser.parse_table_factor()?);
        self.expect("ON")?;
        let on = Box::new(self.expr()?);
        let mut clauses: Vec<MergeClause> = Vec::new();
        while clauses.is_empty() || self.at("WHEN") {
            let clause = self.merge_clause(&target)?;
            if clauses.iter().any(|earlier| earlier.side == clause.side && earlier.condition.is_none()) {
                let number = clauses.len() + 1;
                return Err(Error::invalid(format!(
                    "unreachable merge case: WHEN clause {number} follows one of its kind that has no AND; put that one last"
                )));
            }
            clauses.push(clause);
        }
        Ok(Change::Merge { target, source, on, clauses })
    }

    fn merge_clause(&mut self, target: &Target) -> Result<MergeClause> {
        self.expect("WHEN")?;
        let side = match self.one_of(
            &["MATCHED", "NOT MATCHED BY SOURCE", "NOT MATCHED BY TARGET", "NOT MATCHED"],
            "MATCHED or NOT MATCHED",
        )? {
            "MATCHED" => Side::Both,
            "NOT MATCHED BY SOURCE" => Side::TargetOnly,
            _ => Side::SourceOnly,
        };
        let condition = self.after("AND", Self::expr)?;
        self.expect("THEN")?;
        let action = match side {
            Side::SourceOnly if self.eat("INSERT ALL BY NAME") => MergeAction::InsertAllByName,
            Side::SourceOnly => {
                self.expect("INSERT")?;
                let columns =
                    self.at("(").then(|| self.bracketed(|cursor| cursor.target_column(target))).transpose()?;
                self.expect("VALUES")?;
                MergeAction::Insert { columns, values: self.bracketed(Self::expr)? }
            }
            Side::Both if self.eat("UPDATE ALL BY NAME") => MergeAction::UpdateAllByName,
            _ if self.one_of(&["UPDATE SET", "DELETE"], "UPDATE SET or DELETE")? == "DELETE" => MergeAction::Delete,
            _ => MergeAction::Update(self.list(|cursor| cursor.assignment(target))?),
        };
        Ok(MergeClause { side, condition, action })
    }

    fn target(&mut self) -> Result<Target> {
        let name = self.name()?;
        if ["AT (", "BEFORE (", "CHANGES ("].iter().any(|past| self.at(past)) {
            return Err(Error::invalid(format!(
                "the past of {name} cannot be changed; leave out AT, BEFORE or CHANGES, or use RESTORE"
            )));
        }
        let has_alias =
            self.eat("AS") || !(self.at_end() || ["SET", "USING", "WHERE", ")"].iter().any(|keyword| self.at(keyword)));
        let alias = has_alias.then(|| {
            self.identifier()
                .map(|alias| if alias.quoted { Ident::with_quote('"', alias.text) } else { Ident::new(alias.text) })
        });
        Ok(Target { name, alias: alias.transpose()? })
    }

    fn tables_after(&mut self, keyword: &str) -> Result<Vec<TableWithJoins>> {
        Ok(self
            .after(keyword, |cursor| cursor.list(|cursor| Ok(cursor.parser.parse_table_and_joins()?)))?
            .unwrap_or_default())
    }

    fn assignment(&mut self, target: &Target) -> Result<Assignment> {
        let column = self.target_column(target)?;
        self.expect("=")?;
        Ok(Assignment { column, value: self.expr()? })
    }

    /// A column, which may be qualified, but only by the target.
    fn target_column(&mut self, target: &Target) -> Result<Identifier> {
        let written = self.name()?;
        let mut parts = written.0.iter().rev().filter_map(|part| part.as_ident());
        let (column, qualifier) = (parts.next(), parts.next());
        let own_names = [target.alias.as_ref(), target.name.0.last().and_then(|part| part.as_ident())];
        let is_target =
            |qualifier: &Ident| own_names.iter().flatten().any(|own| own.value.eq_ignore_ascii_case(&qualifier.value));
        match column {
            Some(column) if qualifier.is_none_or(is_target) => Ok(crate::sql::syntax::identifier(column)),
            _ => Err(Error::invalid(format!(
                "{written} is not a column of {}, the table being changed; name one of its columns",
                target.name
            ))),
        }
    }
}
