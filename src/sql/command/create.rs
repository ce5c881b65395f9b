//! The grammar of CREATE, and of the columns and constraints that ALTER shares with it.

use datafusion::sql::sqlparser::ast::{Expr, ObjectName, Query};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::Token;

use super::{Cursor, FileObject, Point, Property, TaskClause};
use crate::catalog::{Flavor, ObjectKind};
use crate::error::{Error, Result};
use crate::sql::syntax;
use crate::table::{CloneScope, ClusterKey};
use crate::types::{ColumnType, Identifier};

pub(crate) struct Create {
    pub kind: ObjectKind,
    pub name: ObjectName,
    pub replaces: bool,
    pub if_not_exists: bool,
    pub is_transient: bool,
    pub is_temporary: bool,
    pub properties: Vec<Property>,
    pub cluster_key: Option<ClusterKey>,
    pub body: Body,
}

pub(crate) enum Body {
    Container,
    Clone { source: ObjectName, point: Option<Point>, scope: CloneScope },
    Table { elements: TableElements, rows: Option<Box<Query>> },
    Like(ObjectName),
    View { column_names: Vec<Identifier>, text: String },
    Stream { on: (ObjectKind, Option<Flavor>), source: ObjectName, point: Option<Point> },
    Sequence,
    Task(Vec<TaskClause>),
    Files(FileObject),
    Template(Box<Query>),
}

#[derive(Default)]
pub(crate) struct TableElements {
    pub columns: Vec<ColumnClause>,
    pub constraints: Vec<Constraint>,
}

pub(crate) struct ColumnClause {
    pub name: Identifier,
    /// Only `CREATE TABLE … AS` may leave it out.
    pub column_type: Option<ColumnType>,
    pub not_null: bool,
    pub default: Option<DefaultClause>,
    pub comment: Option<String>,
}

pub(crate) enum DefaultClause {
    Expression(Box<Expr>, String),
    /// START and INCREMENT.
    Identity(Vec<Property>),
}

pub(crate) struct Constraint {
    pub name: Option<Identifier>,
    pub kind: ConstraintKind,
}

pub(crate) enum ConstraintKind {
    Check(String),
    Key { kind: &'static str, columns: Vec<Identifier>, references: Option<(ObjectName, Vec<Identifier>)>, rely: bool },
}

pub(super) fn check_replacing(replaces: bool, if_not_exists: bool) -> Result<()> {
    if replaces && if_not_exists {
        return Err(Error::invalid("OR REPLACE and IF NOT EXISTS are incompatible; keep one of them"));
    }
    Ok(())
}

impl Cursor<'_> {
    pub(super) fn create(&mut self) -> Result<Create> {
        let replaces = self.eat("OR REPLACE");
        let is_temporary =
            ["LOCAL TEMPORARY", "GLOBAL TEMPORARY", "TEMPORARY", "TEMP", "VOLATILE"].iter().any(|word| self.eat(word));
        let is_transient = !is_temporary && self.eat("TRANSIENT");
        let (kind, if_not_exists, name) = (self.object_kind()?, self.eat("IF NOT EXISTS"), self.name()?);
        check_replacing(replaces, if_not_exists)?;
        if (is_temporary
            && !matches!(kind, ObjectKind::Table | ObjectKind::View | ObjectKind::Stage | ObjectKind::FileFormat))
            || (is_transient && !kind.can_be_undropped())
        {
            return Err(Error::unsupported(format!(
                "a {kind} cannot be {}; leave that word out",
                if is_temporary { "temporary" } else { "transient" }
            )));
        }
        let mut properties =
            if kind == ObjectKind::Task || kind.is_about_files() { Vec::new() } else { self.properties()? };
        let mut cluster_key = None;
        if kind == ObjectKind::Table {
            self.table_options(&mut properties, &mut cluster_key)?;
        }
        let body = match kind {
            _ if kind != ObjectKind::View && self.eat("CLONE") => {
                let (source, point) = (self.name()?, self.point()?);
                let skips_expired = kind.depth() < 3 && self.eat("IGNORE TABLES WITH INSUFFICIENT DATA RETENTION");
                let has_internal_stages = kind.depth() < 3 && self.eat("INCLUDE INTERNAL STAGES");
                Body::Clone { source, point, scope: CloneScope { skips_expired, has_internal_stages } }
            }
            _ if kind.is_about_files() => Body::Files(self.file_object(kind, true)?),
            ObjectKind::Table if self.eat("USING TEMPLATE") => Body::Template(self.query()?),
            ObjectKind::Table if self.eat("LIKE") => Body::Like(self.name()?),
            ObjectKind::Table => self.table_body(&mut properties, &mut cluster_key)?,
            ObjectKind::View => {
                let column_names = if self.at("(") { self.bracketed(Self::identifier)? } else { Vec::new() };
                properties.extend(self.properties()?);
                self.expect("AS")?;
                Body::View { column_names, text: self.with_text(Self::query)?.1 }
            }
            ObjectKind::Stream => {
                self.expect("ON")?;
                let on = self.stream_source_kind()?;
                Body::Stream { on, source: self.name()?, point: self.point()? }
            }
            ObjectKind::Sequence => {
                self.eat("WITH");
                properties.extend(self.counting()?);
                Body::Sequence
            }
            ObjectKind::Task => Body::Task(self.task_clauses()?),
            _ => Body::Container,
        };
        properties.extend(self.properties()?);
        if kind == ObjectKind::Table {
            self.table_options(&mut properties, &mut cluster_key)?;
        }
        if cluster_key.is_some() && matches!(body, Body::Clone { .. }) {
            return Err(Error::unsupported("a clone takes its source's clustering key; change it with ALTER TABLE"));
        }
        Ok(Create { kind, name, replaces, if_not_exists, is_transient, is_temporary, properties, cluster_key, body })
    }

    /// Properties, with at most one CLUSTER BY anywhere among them.
    fn table_options(&mut self, properties: &mut Vec<Property>, key: &mut Option<ClusterKey>) -> Result<()> {
        properties.extend(self.properties()?);
        if key.is_none() {
            *key = self.after("CLUSTER BY", Self::cluster_key)?;
            properties.extend(self.properties()?);
        }
        Ok(())
    }

    fn table_body(&mut self, properties: &mut Vec<Property>, key: &mut Option<ClusterKey>) -> Result<Body> {
        let mut elements = TableElements::default();
        if self.at("(") {
            self.bracketed(|cursor| cursor.table_element(&mut elements))?;
        }
        self.table_options(properties, key)?;
        let rows = self.after("AS", Self::query)?;
        if rows.is_none() && elements.columns.is_empty() {
            return self.expected("a list of columns, AS, LIKE or CLONE");
        }
        Ok(Body::Table { elements, rows })
    }

    /// START and INCREMENT in any of their spellings. Values are always given in order, so ORDER and NOORDER both hold.
    pub(super) fn counting(&mut self) -> Result<Vec<Property>> {
        let mut properties = Vec::new();
        loop {
            if let Some(setting) = ["START", "INCREMENT"].into_iter().find(|setting| self.eat(setting)) {
                _ = self.eat("WITH") || self.eat("BY");
                self.eat("=");
                properties.push((setting.to_owned(), Some(self.column_expr()?)));
            } else if !self.eat("ORDER") && !self.eat("NOORDER") {
                return Ok(properties);
            }
        }
    }

    pub(super) fn at_constraint(&self) -> bool {
        ["CONSTRAINT", "CHECK (", "PRIMARY KEY", "UNIQUE (", "FOREIGN KEY"].iter().any(|start| self.at(start))
    }

    /// A column with its own constraints, or a constraint of the table.
    pub(super) fn table_element(&mut self, elements: &mut TableElements) -> Result<()> {
        if self.at_constraint() {
            elements.constraints.push(self.constraint(None)?);
            return Ok(());
        }
        let name = self.identifier()?;
        let column_type = (!self.at(",") && !self.at(")")).then(|| self.column_type()).transpose()?;
        let mut column = ColumnClause { name, column_type, not_null: false, default: None, comment: None };
        loop {
            if self.eat("NOT NULL") {
                column.not_null = true;
            } else if self.eat("COMMENT") {
                column.comment = Some(self.string()?);
            } else if column.default.is_none() && self.eat("DEFAULT") {
                column.default = Some(self.default_expression()?);
            } else if column.default.is_none() && (self.eat("IDENTITY") || self.eat("AUTOINCREMENT")) {
                column.default = Some(self.identity()?);
            } else if self.at_constraint() || self.at("UNIQUE") || self.at("REFERENCES") {
                elements.constraints.push(self.constraint(Some(&column.name))?);
            } else if !self.eat("NULL") {
                elements.columns.push(column);
                return Ok(());
            }
        }
    }

    pub(super) fn column_type(&mut self) -> Result<ColumnType> {
        syntax::column_type(&self.parser.parse_data_type()?)
    }

    pub(super) fn default_expression(&mut self) -> Result<DefaultClause> {
        self.with_text(Self::column_expr).map(|(expr, text)| DefaultClause::Expression(Box::new(expr), text))
    }

    /// An expression that NOT NULL may follow, which `sqlparser` would read as IS NOT NULL.
    fn column_expr(&mut self) -> Result<Expr> {
        let expr = self.expr()?;
        let mut words_before = (0..self.parser.index())
            .rev()
            .map(|index| &self.parser.token_at(index).token)
            .filter(|token| !matches!(token, Token::Whitespace(_)));
        let follows_is = matches!(words_before.nth(2), Some(Token::Word(word)) if word.keyword == Keyword::IS);
        match expr {
            Expr::IsNotNull(value) if !follows_is => {
                self.parser.prev_token();
                self.parser.prev_token();
                Ok(*value)
            }
            expr => Ok(expr),
        }
    }

    fn identity(&mut self) -> Result<DefaultClause> {
        let given = if self.at("(") { self.bracketed(Self::expr)? } else { Vec::new() };
        if given.len() > 2 {
            return self.expected("only a start and a step");
        }
        let positional =
            ["START", "INCREMENT"].into_iter().zip(given).map(|(setting, value)| (setting.to_owned(), Some(value)));
        Ok(DefaultClause::Identity(positional.chain(self.counting()?).collect()))
    }

    /// `of_column` is the column that it follows, if it does not list its own.
    fn constraint(&mut self, of_column: Option<&Identifier>) -> Result<Constraint> {
        let name = self.after("CONSTRAINT", Self::identifier)?;
        let kind = match self.at("REFERENCES") {
            true => "FOREIGN KEY",
            false => self.one_of(
                &["CHECK", "PRIMARY KEY", "UNIQUE", "FOREIGN KEY"],
                "CHECK, PRIMARY KEY, UNIQUE or FOREIGN KEY",
            )?,
        };
        if kind == "CHECK" {
            self.expect("(")?;
            let (_, condition) = self.with_text(Self::expr)?;
            return self.expect(")").map(|()| Constraint { name, kind: ConstraintKind::Check(condition) });
        }
        let columns = of_column.map_or_else(|| self.bracketed(Self::identifier), |column| Ok(vec![column.clone()]))?;
        let mut references = None;
        if kind == "FOREIGN KEY" {
            self.expect("REFERENCES")?;
            references =
                Some((self.name()?, if self.at("(") { self.bracketed(Self::identifier)? } else { Vec::new() }));
        }
        self.eat("NOT ENFORCED");
        let rely = !self.eat("NORELY") && self.eat("RELY");
        Ok(Constraint { name, kind: ConstraintKind::Key { kind, columns, references, rely } })
    }
}
