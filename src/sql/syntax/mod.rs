//! Turns a statement's text into a parser, and pieces of its syntax tree into our names and types.

mod column_type;
mod dialect;
mod locations;
mod nesting;
mod refresh_changes;
#[cfg(test)]
mod tests;
mod tokens;
mod variables;
mod walk;

use datafusion::sql::sqlparser::ast::{self, Ident, ObjectName, ObjectNamePart, TableAlias, TableFactor, TableVersion};
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Location;

pub(crate) use self::column_type::column_type;
pub(crate) use self::nesting::with_deep_stack;
pub(crate) use self::refresh_changes::SINCE_LAST_REFRESH;
pub(crate) use self::tokens::{IS_DISTINCT_FROM, IS_NOT_DISTINCT_FROM};
pub(crate) use self::walk::{Node, any_node, for_each_node, rewrite, walk};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{MAX_STATEMENT_BYTES, MAX_TOKENS, at_most};
use crate::sql::error::excerpt;
use crate::sql::split::estimate_tokens;
use crate::types::{Identifier, Name, check_identifier};

/// A parser of Snowflake's dialect. In its tokens unquoted words are upper case and strings are unescaped.
pub(crate) fn parser(sql: &str) -> Result<Parser<'static>> {
    if sql.len() > MAX_STATEMENT_BYTES {
        let (size, limit) = (sql.len(), MAX_STATEMENT_BYTES >> 20);
        let message = format!("the statement has {size} bytes and the limit is {limit} MiB; split it, or load a file");
        return Err(Error::new(ErrorKind::LimitExceeded, message));
    }
    if sql.len() > MAX_TOKENS {
        at_most(
            MAX_TOKENS,
            estimate_tokens(sql),
            "words, values, signs and spaces in a statement",
            "split it, or load a file",
        )?;
    }
    let tokens = tokens::read(sql)?;
    nesting::check(&tokens)?;
    Ok(Parser::new(dialect::with_budget_for(tokens.len()))
        .with_recursion_limit(nesting::MAX_RECURSION)
        .with_tokens_with_locations(tokens))
}

pub(crate) fn identifier(ident: &Ident) -> Identifier {
    match ident.quote_style {
        Some(_) => Identifier::exact(&ident.value),
        None => Identifier::unquoted(&ident.value),
    }
}

/// A name as written, or spelled out in `IDENTIFIER('…')`. For `IDENTIFIER($v)` ask the planner.
pub(crate) fn name(name: &ObjectName) -> Result<Name> {
    name_with(name, |argument| match argument {
        ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::SingleQuotedString(text), .. }) => Ok(text.clone()),
        _ => Err(Error::unsupported(format!("{name} cannot be used here; write the name itself"))),
    })
}

/// As [`name`], where `text_of` evaluates the argument of `IDENTIFIER`.
pub(crate) fn name_with(name: &ObjectName, text_of: impl Fn(&ast::Expr) -> Result<String>) -> Result<Name> {
    let mut parts = Vec::new();
    for part in &name.0 {
        match part {
            ObjectNamePart::Identifier(ident) => parts.push(identifier(ident)),
            ObjectNamePart::Function(call) => match call.args.as_slice() {
                [ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(argument))] => {
                    parts.extend(Name::parse(&text_of(argument)?)?.0);
                }
                _ => return Err(Error::invalid(format!("{name}: IDENTIFIER takes one string or variable"))),
            },
        }
    }
    if parts.len() > 3 {
        return Err(Error::invalid(format!("{name} has too many parts; write at most database.schema.object")));
    }
    parts.iter().try_for_each(|part| check_identifier(&part.text))?;
    Ok(Name(parts))
}

/// A table in a FROM clause, with none of the clauses of other dialects.
pub(crate) fn plain_table(name: ObjectName, alias: Option<Ident>, version: Option<TableVersion>) -> TableFactor {
    TableFactor::Table {
        name,
        alias: alias.map(|name| TableAlias { explicit: true, name, columns: Vec::new(), at: None }),
        version,
        args: None,
        with_hints: Vec::new(),
        with_ordinality: false,
        partitions: Vec::new(),
        json_path: None,
        sample: None,
        index_hints: Vec::new(),
    }
}

fn position(location: Location) -> String {
    format!("line {}, column {}", location.line, location.column)
}

#[doc(hidden)]
impl From<ParserError> for Error {
    fn from(error: ParserError) -> Self {
        let (ParserError::TokenizerError(message) | ParserError::ParserError(message)) = error else {
            return nesting::too_deep("look for a syntax error in its innermost part, or split it");
        };
        let (cause, place) = match message.rsplit_once(" at Line: ") {
            Some((cause, place)) => (cause, format!(" at line {}", place.replace("Column:", "column"))),
            None => (message.as_str(), String::new()),
        };
        let cause = cause.replacen("Expected:", "expected", 1).replacen("found: EOF", "found the end", 1);
        Self::invalid(format!("syntax error{place}: {}", excerpt(&cause.replacen("found:", "found", 1), 200)))
    }
}
