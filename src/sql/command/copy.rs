//! The grammar of COPY INTO, in both directions.

use datafusion::sql::sqlparser::ast::{Expr, ObjectName, TableFactor};
use datafusion::sql::sqlparser::tokenizer::Token;

use super::{Change, Cursor, FileClauses};
use crate::error::{Error, Result};
use crate::sql::syntax::plain_table;
use crate::types::Identifier;

#[derive(Clone)]
pub(crate) struct CopyIntoTable {
    pub table: ObjectName,
    pub columns: Option<Vec<Identifier>>,
    /// Without one, the table's own stage is read.
    pub location: Option<String>,
    pub transformation: Option<Transformation>,
    pub clauses: FileClauses,
}

#[derive(Clone)]
pub(crate) struct Transformation {
    pub values: Vec<Expr>,
    /// The stage's.
    pub alias: Option<Identifier>,
}

#[derive(Clone)]
pub(crate) struct CopyIntoStage {
    pub location: String,
    pub rows: TableFactor,
    pub partition_by: Option<Expr>,
    pub clauses: FileClauses,
}

/// Reads the text of a pipe.
pub(crate) fn parse_copy(sql: &str) -> Result<CopyIntoTable> {
    let mut cursor = Cursor::new(sql)?;
    let copy = cursor.copy_into_table()?;
    cursor.finish().map(|()| copy)
}

impl Cursor<'_> {
    /// What follows COPY.
    pub(super) fn copy(&mut self) -> Result<Change> {
        self.expect("INTO")?;
        if self.at_string() {
            self.unload().map(|it| Change::Unload(it.into()))
        } else {
            self.load().map(|it| Change::Load(it.into()))
        }
    }

    pub(super) fn copy_into_table(&mut self) -> Result<CopyIntoTable> {
        self.expect("COPY INTO").and_then(|()| self.load())
    }

    fn load(&mut self) -> Result<CopyIntoTable> {
        let (table, columns) = (self.name()?, self.at("(").then(|| self.bracketed(Self::identifier)).transpose()?);
        let mut copy =
            CopyIntoTable { table, columns, location: None, transformation: None, clauses: FileClauses::default() };
        if self.eat("FROM ( SELECT") {
            self.transformation(&mut copy)?;
        } else {
            copy.location = self.after("FROM", Self::location)?;
        }
        let inner = std::mem::replace(&mut copy.clauses, self.file_clauses()?);
        if inner.format.is_some() && copy.clauses.format.is_some() {
            return Err(Error::invalid("FILE_FORMAT is given twice; give it once"));
        }
        copy.clauses.format = copy.clauses.format.or(inner.format);
        copy.clauses.others.extend(inner.others);
        Ok(copy)
    }

    fn transformation(&mut self, copy: &mut CopyIntoTable) -> Result<()> {
        let refusal = |cursor: &Self| {
            Error::unsupported(format!(
                "a transformation is only a list of values FROM one stage, and cannot have {}; for more, use INSERT \
                 with a query of the stage",
                cursor.token_ahead(0)
            ))
        };
        if self.at("DISTINCT") || self.at("TOP") || *self.token_ahead(0) == Token::Mul {
            return Err(refusal(self));
        }
        let values = self.list(|cursor| cursor.expr().and_then(|value| cursor.alias().map(|_| value)))?;
        self.expect("FROM")?;
        copy.location = Some(self.location()?);
        if self.at("(") {
            self.bracketed(|cursor| cursor.stage_argument(&mut copy.clauses))?;
        }
        copy.transformation = Some(Transformation { values, alias: self.alias()? });
        if self.eat(")") { Ok(()) } else { Err(refusal(self)) }
    }

    fn alias(&mut self) -> Result<Option<Identifier>> {
        let clauses =
            ["FROM", "WHERE", "JOIN", "LEFT", "INNER", "CROSS", "GROUP", "ORDER", "LIMIT", "QUALIFY", "UNION"];
        let is_next = self.eat("AS")
            || (matches!(self.token_ahead(0), Token::Word(_)) && !clauses.iter().any(|word| self.at(word)));
        is_next.then(|| self.identifier()).transpose()
    }

    fn stage_argument(&mut self, clauses: &mut FileClauses) -> Result<()> {
        match self.one_of(&["FILE_FORMAT =>", "PATTERN =>"], "FILE_FORMAT => or PATTERN =>")? {
            "PATTERN =>" => clauses.others.push(("PATTERN".to_owned(), self.string()?)),
            _ => clauses.format = Some(self.file_format()?),
        }
        Ok(())
    }

    fn unload(&mut self) -> Result<CopyIntoStage> {
        let location = self.location()?;
        self.expect("FROM")?;
        // Left to the parser, the first option's name would be taken for an alias.
        let rows = if self.eat("(") {
            let subquery = self.query()?;
            self.expect(")")?;
            TableFactor::Derived { lateral: false, subquery, alias: None, sample: None }
        } else {
            plain_table(self.name()?, None, self.parser.maybe_parse_table_version()?)
        };
        let partition_by = self.after("PARTITION BY", Self::expr)?;
        let mut clauses = self.file_clauses()?;
        if self.eat("HEADER") {
            clauses.others.push(("HEADER".to_owned(), "TRUE".to_owned()));
        }
        Ok(CopyIntoStage { location, rows, partition_by, clauses })
    }
}
