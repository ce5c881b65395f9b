//! The grammar of blocks: their declarations, handlers and simple steps. `control` has branches and loops.

use std::sync::Arc;

use datafusion::sql::sqlparser::ast::{Expr, Ident};
use datafusion::sql::sqlparser::tokenizer::Token;

use super::script::{Action, Block, Catch, Exception, Handler, Script, Source, Sql, Step};
use super::{Command, Cursor};
use crate::error::{Error, Result};
use crate::limits::{MAX_BLOCK_DEPTH, at_most};
use crate::sql::syntax::with_deep_stack;
use crate::types::{Identifier, display_name};

const EXCEPTION_CODES: std::ops::RangeInclusive<i16> = -20999..=-20000;
const ENDS_OF_STEPS: [&str; 6] = ["END", "ELSE", "ELSEIF", "WHEN", "UNTIL", "EXCEPTION"];
/// The statements, other than queries, that may stand in brackets as a source of rows.
const VERBS_WITH_ROWS: [&str; 10] =
    ["CALL", "EXECUTE", "SHOW", "DESCRIBE", "DESC", "EXPLAIN", "INSERT INTO", "UPDATE", "DELETE", "MERGE"];

/// Reads one outermost block.
pub(super) struct BlockReader<'c, 'a> {
    pub cursor: &'c mut Cursor<'a>,
    /// Those in scope, the innermost last.
    exceptions: Vec<Arc<Exception>>,
    is_in_handler: bool,
    /// The line and label of each BREAK or CONTINUE whose loop has not ended. A loop's label comes at its end.
    pub open_jumps: Vec<(u64, Option<String>)>,
}

fn misplaced(line: u64, what: impl std::fmt::Display) -> Error {
    Error::invalid(format!("syntax error at line {line}: {what}"))
}

impl Cursor<'_> {
    /// A block, CALL or EXECUTE IMMEDIATE, if one comes next.
    pub(super) fn script(&mut self) -> Result<Option<Script>> {
        Ok(Some(if self.at_block() {
            Script::Block(self.enclosing(Self::block)?)
        } else if self.eat("CALL") {
            Script::Call { name: self.name()?, arguments: self.bracketed_or_empty(Self::argument)? }
        } else if self.eat("EXECUTE IMMEDIATE") {
            Script::Immediate { text: Box::new(self.expr()?), using: self.using()? }
        } else {
            return Ok(None);
        }))
    }

    pub(super) fn at_block(&self) -> bool {
        let opens_transaction = match self.token_ahead(1) {
            Token::EOF | Token::SemiColon => true,
            _ => (self.at("BEGIN WORK") || self.at("BEGIN TRANSACTION")) && *self.token_ahead(2) != Token::Assignment,
        };
        self.at("DECLARE") || (self.at("BEGIN") && !opens_transaction)
    }

    pub(super) fn block(&mut self) -> Result<Block> {
        let mut reader =
            BlockReader { cursor: self, exceptions: Vec::new(), is_in_handler: false, open_jumps: Vec::new() };
        let block = reader.block()?;
        match reader.open_jumps.first() {
            None => Ok(block),
            Some((line, None)) => Err(misplaced(*line, "BREAK and CONTINUE belong inside a loop")),
            Some((line, Some(label))) => {
                Err(misplaced(*line, format_args!("no loop around here has the label {label}; add it after END LOOP")))
            }
        }
    }

    fn argument(&mut self) -> Result<(Option<Identifier>, Expr)> {
        let name = (*self.token_ahead(1) == Token::RArrow).then(|| self.identifier()).transpose()?;
        if name.is_some() {
            self.expect("=>")?;
        }
        Ok((name, self.expr()?))
    }

    fn using(&mut self) -> Result<Vec<Expr>> {
        let values =
            |cursor: &mut Self| if cursor.at("(") { cursor.bracketed(Self::expr) } else { cursor.list(Self::expr) };
        Ok(self.after("USING", values)?.unwrap_or_default())
    }

    /// The name of a variable, with or without a colon.
    pub(super) fn variable(&mut self) -> Result<String> {
        if let Token::Placeholder(text) = self.token_ahead(0)
            && let Some(name) = text.strip_prefix(':').map(Identifier::from_text)
        {
            self.parser.advance_token();
            return Ok(name.text);
        }
        Ok(self.identifier()?.text)
    }

    /// A statement of SQL, and the variables after its INTO.
    fn sql(&mut self) -> Result<(Sql, Vec<String>)> {
        let ((command, into), text) = self.with_text(|cursor| {
            let command = cursor.command()?;
            // The tokens of a query have been rearranged to put its INTO last.
            let has_into = matches!(command, Command::Query(_)) && cursor.eat("=>");
            Ok((command, if has_into { cursor.list(Self::variable)? } else { Vec::new() }))
        })?;
        Ok(match command {
            Command::Query(query) => (Sql { text, query: Some(query) }, into),
            Command::Script(_) if self.eat("INTO") => (Sql { text, query: None }, self.list(Self::variable)?),
            _ => (Sql { text, query: None }, into),
        })
    }

    fn statement_source(&mut self) -> Result<Source> {
        match self.sql()? {
            (statement, into) if into.is_empty() => Ok(Source::Statement(statement)),
            _ => Err(misplaced(self.line(), "INTO cannot be used here; leave it out")),
        }
    }

    pub(super) fn source(&mut self) -> Result<Source> {
        if VERBS_WITH_ROWS.iter().any(|verb| self.at(&format!("( {verb}"))) {
            self.expect("(")?;
            let source = self.statement_source()?;
            return self.expect(")").map(|()| source);
        }
        self.with_text(Self::expr).map(|(expr, text)| Source::Expression(Box::new(expr), text))
    }

    /// A query, which needs no brackets, or the name of a result set.
    fn rows(&mut self) -> Result<Source> {
        if self.at_query() { self.statement_source() } else { self.source() }
    }

    fn initial_value(&mut self) -> Result<Option<Source>> {
        (self.eat(":=") || self.eat("DEFAULT")).then(|| self.source()).transpose()
    }

    /// What follows the name in DECLARE or LET.
    fn declaration(&mut self, name: String) -> Result<Action> {
        if self.eat("CURSOR") {
            self.expect("FOR")?;
            return Ok(Action::DeclareCursor { name, rows: self.rows()? });
        }
        if self.eat("RESULTSET") {
            return Ok(Action::DeclareResultSet { name, rows: self.initial_value()? });
        }
        if self.at_end() || self.at("=") {
            return self.expected("a type, := or DEFAULT");
        }
        let column_type = (!self.at(":=") && !self.at("DEFAULT")).then(|| self.column_type()).transpose()?;
        Ok(Action::Declare { name, column_type, value: self.initial_value()? })
    }

    fn exception(&mut self, name: String) -> Result<Exception> {
        if !self.eat("(") {
            return Ok(Exception { name, code: *EXCEPTION_CODES.end(), message: String::new() });
        }
        let (line, code) = (self.line(), self.expr()?.to_string().parse().ok());
        let code = code.filter(|code| EXCEPTION_CODES.contains(code));
        let code = code.ok_or_else(|| misplaced(line, "the code of an exception must be from -20999 to -20000"))?;
        let message = self.after(",", Self::string)?.unwrap_or_default();
        self.expect(")").map(|()| Exception { name, code, message })
    }

    fn returned(&mut self) -> Result<Action> {
        if !self.eat("TABLE (") {
            return Ok(Action::Return((!self.at_end()).then(|| self.expr().map(Box::new)).transpose()?));
        }
        let rows = if self.eat("RESULTSET_FROM_CURSOR (") {
            let name = self.variable()?;
            self.expect(")")?;
            Source::Expression(Box::new(Expr::Identifier(Ident::with_quote('"', &name))), name)
        } else {
            self.rows()?
        };
        self.expect(")").map(|()| Action::ReturnTable(rows))
    }
}

impl BlockReader<'_, '_> {
    fn block(&mut self) -> Result<Block> {
        let (outer_exceptions, mut declarations) = (self.exceptions.len(), Vec::new());
        if self.cursor.eat("DECLARE") {
            while !self.cursor.at("BEGIN") {
                self.cursor.eat("DECLARE");
                let (line, name) = (self.cursor.line(), self.cursor.identifier()?.text);
                if self.cursor.eat("EXCEPTION") {
                    self.exceptions.push(Arc::new(self.cursor.exception(name)?));
                } else {
                    declarations.push(Step { line, action: self.cursor.declaration(name)? });
                }
                self.cursor.expect(";")?;
            }
        }
        self.cursor.one_of(&["BEGIN"], "DECLARE or BEGIN")?;
        let (body, mut handlers) = (self.steps()?, Vec::new());
        if self.cursor.eat("EXCEPTION") {
            while handlers.is_empty() || self.cursor.at("WHEN") {
                handlers.push(self.handler()?);
            }
        }
        self.exceptions.truncate(outer_exceptions);
        self.cursor.expect("END").map(|()| Block { declarations, body, handlers })
    }

    fn handler(&mut self) -> Result<Handler> {
        self.cursor.expect("WHEN")?;
        let mut catches = vec![self.catch()?];
        while self.cursor.eat("OR") {
            catches.push(self.catch()?);
        }
        if self.cursor.at("CONTINUE") {
            let cause = "a CONTINUE handler is not supported; put the statement in a block with a handler of its own";
            return Err(Error::unsupported(format!("line {}: {cause}", self.cursor.line())));
        }
        self.cursor.eat("EXIT");
        self.cursor.expect("THEN")?;
        let was_in_handler = std::mem::replace(&mut self.is_in_handler, true);
        let body = self.steps()?;
        self.is_in_handler = was_in_handler;
        Ok(Handler { catches, body })
    }

    fn catch(&mut self) -> Result<Catch> {
        let built_in =
            [("OTHER", Catch::Any), ("STATEMENT_ERROR", Catch::Statement), ("EXPRESSION_ERROR", Catch::Expression)];
        let found = built_in.into_iter().find(|(word, _)| self.cursor.eat(word));
        found.map_or_else(|| self.declared_exception().map(Catch::Declared), |(_, catch)| Ok(catch))
    }

    fn declared_exception(&mut self) -> Result<Arc<Exception>> {
        let (line, name) = (self.cursor.line(), self.cursor.identifier()?.text);
        self.exceptions.iter().rfind(|known| known.name == name).cloned().ok_or_else(|| {
            let name = display_name(&name);
            let remedy = format!("write DECLARE {name} EXCEPTION (-20001, '…'), or catch any with WHEN OTHER");
            misplaced(line, format_args!("the exception {name} is not declared; {remedy}"))
        })
    }

    /// Up to the word that ends or divides whatever they are in.
    pub fn steps(&mut self) -> Result<Vec<Step>> {
        self.cursor.depth += 1;
        at_most(MAX_BLOCK_DEPTH, self.cursor.depth, "nested blocks, branches and loops", "move some into a procedure")?;
        let mut steps = Vec::new();
        while *self.cursor.token_ahead(0) != Token::EOF && !ENDS_OF_STEPS.iter().any(|word| self.cursor.at(word)) {
            steps.push(Step { line: self.cursor.line(), action: with_deep_stack(|| self.action())? });
            self.cursor.expect(";")?;
            while self.cursor.eat(";") {}
        }
        self.cursor.depth -= 1;
        Ok(steps)
    }

    fn action(&mut self) -> Result<Action> {
        if *self.cursor.token_ahead(1) == Token::Assignment {
            let name = self.cursor.variable()?;
            self.cursor.expect(":=")?;
            return Ok(Action::Assign { name, value: self.cursor.source()? });
        }
        if self.cursor.at_block() {
            return self.block().map(Action::Block);
        }
        if let Some(control) = self.control()? {
            return Ok(control);
        }
        let cursor = &mut *self.cursor;
        let verbs = ["NULL", "LET", "RETURN", "RAISE", "OPEN", "FETCH", "CLOSE"];
        Ok(match verbs.into_iter().find(|verb| cursor.eat(verb)) {
            Some("NULL") => Action::Nothing,
            Some("LET") => cursor.identifier().and_then(|name| cursor.declaration(name.text))?,
            Some("RETURN") => cursor.returned()?,
            Some("RAISE") if !cursor.at_end() => Action::Raise(Some(self.declared_exception()?)),
            Some("RAISE") if self.is_in_handler => Action::Raise(None),
            Some("RAISE") => return cursor.expected("the name of an exception, since this is not in a handler"),
            Some("OPEN") => Action::Open { cursor: cursor.variable()?, using: cursor.using()? },
            Some("FETCH") => {
                let name = cursor.variable()?;
                cursor.expect("INTO")?;
                Action::Fetch { cursor: name, into: cursor.list(Cursor::variable)? }
            }
            Some(_) => Action::Close { cursor: cursor.variable()? },
            None => cursor.sql().map(|(statement, into)| Action::Sql { statement, into })?,
        })
    }
}
