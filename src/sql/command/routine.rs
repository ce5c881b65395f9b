//! The grammar of the statements that define procedures and functions.

use datafusion::sql::sqlparser::ast::{Expr, ObjectName, Value};

use super::script::Block;
use super::{Command, Cursor, Define, Property};
use crate::catalog::{ObjectKind, Parameter, Returns, Routine};
use crate::error::{Error, Result};
use crate::types::{ColumnType, display_name};

/// A name, and the types of the parameters if they are given.
pub(crate) struct RoutineName {
    pub kind: ObjectKind,
    pub name: ObjectName,
    pub types: Option<Vec<ColumnType>>,
}

pub(crate) struct CreateRoutine {
    pub kind: ObjectKind,
    pub name: ObjectName,
    pub replaces: bool,
    pub if_not_exists: bool,
    pub is_temporary: bool,
    pub properties: Vec<Property>,
    pub routine: Routine,
}

pub(crate) struct ChangeRoutine {
    pub target: RoutineName,
    pub if_exists: bool,
    pub change: RoutineChange,
}

pub(crate) enum RoutineChange {
    Drop,
    Rename(ObjectName),
    Properties(Vec<Property>),
    RunAsCaller(bool),
}

const KINDS: [(&str, ObjectKind); 2] = [("PROCEDURE", ObjectKind::Procedure), ("FUNCTION", ObjectKind::Function)];
const OPENINGS: [&str; 12] = [
    "CREATE",
    "CREATE TEMP",
    "CREATE TEMPORARY",
    "CREATE OR REPLACE",
    "CREATE OR REPLACE TEMP",
    "CREATE OR REPLACE TEMPORARY",
    "ALTER",
    "DROP",
    "COMMENT ON",
    "COMMENT IF EXISTS ON",
    "DESCRIBE",
    "DESC",
];

/// Reads the body of a procedure.
pub(crate) fn parse_procedure(body: &str) -> Result<Block> {
    parse_nested_procedure(body, 0)
}

fn parse_nested_procedure(body: &str, depth: usize) -> Result<Block> {
    let mut cursor = Cursor::new(body)?;
    cursor.depth = depth;
    let block = cursor.block()?;
    cursor.finish().map(|()| block)
}

/// Reads the body of a function. A query becomes a subquery.
pub(crate) fn parse_function(body: &str) -> Result<Expr> {
    let mut cursor = Cursor::new(body)?;
    if cursor.at("DECLARE") || cursor.at("BEGIN") {
        return Err(Error::unsupported("a function's body is an expression or a query; put a block in a procedure"));
    }
    let is_query = cursor.at_query() && !cursor.at("(");
    let expression = if is_query { Expr::Subquery(cursor.query()?) } else { cursor.expr()? };
    cursor.finish().map(|()| expression)
}

impl Cursor<'_> {
    /// A statement about a procedure or function, if one comes next.
    pub(super) fn routine_command(&mut self) -> Result<Option<Command>> {
        let openings = OPENINGS.into_iter().filter(|opening| self.at(opening));
        let forms: Vec<_> = openings.flat_map(|opening| KINDS.map(|(word, kind)| (opening, word, kind))).collect();
        let Some((opening, _, kind)) =
            forms.into_iter().find(|(opening, word, _)| self.eat(&format!("{opening} {word}")))
        else {
            return Ok(None);
        };
        if opening.starts_with("CREATE") {
            let create = self.create_routine(kind, opening.contains("REPLACE"), opening.contains("TEMP"))?;
            return Ok(Some(Command::Define(Define::CreateRoutine(Box::new(create)))));
        }
        if opening.starts_with("DESC") {
            return Ok(Some(Command::DescribeRoutine(self.routine_name(kind)?)));
        }
        let if_exists = opening.contains("IF EXISTS") || self.eat("IF EXISTS");
        let target = self.routine_name(kind)?;
        let change = match opening {
            "DROP" => RoutineChange::Drop,
            "ALTER" if self.eat("RENAME TO") => RoutineChange::Rename(self.name()?),
            "ALTER" if kind == ObjectKind::Procedure && self.eat("EXECUTE AS") => {
                RoutineChange::RunAsCaller(self.runs_as_caller()?)
            }
            "ALTER" => RoutineChange::Properties(self.set_or_unset()?),
            _ => {
                self.expect("IS")?;
                let text = (!self.eat("NULL")).then(|| self.string()).transpose()?;
                RoutineChange::Properties(vec![(
                    "COMMENT".into(),
                    text.map(Value::SingleQuotedString).map(Expr::value),
                )])
            }
        };
        Ok(Some(Command::Define(Define::ChangeRoutine(Box::new(ChangeRoutine { target, if_exists, change })))))
    }

    fn routine_name(&mut self, kind: ObjectKind) -> Result<RoutineName> {
        let name = self.name()?;
        Ok(RoutineName {
            kind,
            name,
            types: self.at("(").then(|| self.bracketed_or_empty(Self::column_type)).transpose()?,
        })
    }

    fn runs_as_caller(&mut self) -> Result<bool> {
        Ok(self.one_of(&["CALLER", "OWNER"], "CALLER or OWNER")? == "CALLER")
    }

    fn create_routine(&mut self, kind: ObjectKind, replaces: bool, is_temporary: bool) -> Result<CreateRoutine> {
        let (if_not_exists, name) = (self.eat("IF NOT EXISTS"), self.name()?);
        super::create::check_replacing(replaces, if_not_exists)?;
        let mut properties = Vec::new();
        let routine =
            self.routine(kind, &mut properties).map_err(|error| error.within(format_args!("{kind} {name}")))?;
        Ok(CreateRoutine { kind, name, replaces, if_not_exists, is_temporary, properties, routine })
    }

    fn routine(&mut self, kind: ObjectKind, properties: &mut Vec<Property>) -> Result<Routine> {
        let is_procedure = kind == ObjectKind::Procedure;
        let parameters = self.bracketed_or_empty(Self::parameter)?;
        check_distinct(parameters.iter().map(|parameter| &parameter.name))?;
        self.expect("RETURNS")?;
        let (returns, mut is_strict, mut runs_as_caller) = (self.returns(is_procedure)?, false, false);
        while !self.eat("AS") {
            if self.eat("LANGUAGE") {
                let language = self.identifier()?.text;
                if language != "SQL" {
                    return Err(Error::unsupported(format!("LANGUAGE {language} is not supported; write it in SQL")));
                }
            } else if self.eat("STRICT") || self.eat("RETURNS NULL ON NULL INPUT") {
                is_strict = true;
            } else if is_procedure && self.eat("EXECUTE AS") {
                runs_as_caller = self.runs_as_caller()?;
            } else if !["CALLED ON NULL INPUT", "VOLATILE", "IMMUTABLE", "MEMOIZABLE"].iter().any(|hint| self.eat(hint))
            {
                let given = self.properties()?;
                if given.is_empty() {
                    return self.expected("AS and the body");
                }
                properties.extend(given);
            }
        }
        if is_strict && matches!(returns, Returns::Table(_)) {
            return Err(Error::unsupported("RETURNS TABLE cannot be STRICT; test for NULL in the body"));
        }
        let body = match is_procedure {
            true if !self.at_string() => self.with_text(Self::block)?.1,
            true => self.string().and_then(|body| parse_nested_procedure(&body, self.depth).map(|_| body))?,
            false => self.string()?,
        };
        crate::sql::secrets::refuse(&body)?;
        Ok(Routine { parameters, returns, body, is_strict, runs_as_caller })
    }

    fn parameter(&mut self) -> Result<Parameter> {
        let name = self.identifier()?.text;
        if self.at("OUT") || self.at("OUTPUT") {
            return Err(Error::unsupported(format!("{name} cannot be an OUT parameter; RETURN the value instead")));
        }
        _ = self.eat("IN") || self.eat("INPUT");
        let column_type = self.column_type()?;
        let default = self.after("DEFAULT", |cursor| cursor.with_text(Self::expr))?.map(|(_, text)| text);
        Ok(Parameter { name, column_type, default })
    }

    fn returns(&mut self, is_procedure: bool) -> Result<Returns> {
        if !self.eat("TABLE") {
            let column_type = self.column_type()?;
            return Ok(Returns::Value { column_type, not_null: !self.eat("NULL") && self.eat("NOT NULL") });
        }
        let column = |cursor: &mut Self| Ok((cursor.identifier()?.text, cursor.column_type()?));
        let columns = if is_procedure { self.bracketed_or_empty(column)? } else { self.bracketed(column)? };
        check_distinct(columns.iter().map(|(name, _)| name)).map(|()| Returns::Table(columns.clone()))
    }
}

fn check_distinct<'a>(mut names: impl Iterator<Item = &'a String>) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    names.find(|name| !seen.insert(*name)).map_or(Ok(()), |repeated| {
        Err(Error::invalid(format!("the name {} is given twice; rename one", display_name(repeated))))
    })
}
