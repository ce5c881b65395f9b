//! The words, lists and names that every statement's grammar is made of.

use std::ops::Range;

use datafusion::sql::sqlparser::ast::{Expr, ObjectName, Query};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Location, Token};

use super::{Point, Property};
use crate::catalog::ObjectKind;
use crate::error::Result;
use crate::sql::parameter::Marks;
use crate::sql::{foreign, syntax};
use crate::types::{Identifier, suggestion};

const OBJECT_KINDS: [(&str, ObjectKind); 10] = [
    ("TABLE", ObjectKind::Table),
    ("VIEW", ObjectKind::View),
    ("STREAM", ObjectKind::Stream),
    ("SEQUENCE", ObjectKind::Sequence),
    ("TASK", ObjectKind::Task),
    ("STAGE", ObjectKind::Stage),
    ("FILE FORMAT", ObjectKind::FileFormat),
    ("PIPE", ObjectKind::Pipe),
    ("SCHEMA", ObjectKind::Schema),
    ("DATABASE", ObjectKind::Database),
];

/// Mistyped, one of these is what is left over after a statement.
const CLAUSES: [&str; 6] = ["FROM", "WHERE", "GROUP", "ORDER", "HAVING", "LIMIT"];

pub(super) struct Cursor<'a> {
    pub parser: Parser<'static>,
    /// How many blocks, branches and loops lie around what is being read.
    pub depth: usize,
    sql: &'a str,
    pub is_in_task: bool,
    /// The line that was last looked for, from 0, and its offset in `sql`.
    known_line: (usize, usize),
    /// The tokens of blocks and of stored texts, whose variables are their own. In order, and none inside another.
    enclosed: Vec<Range<usize>>,
}

impl<'a> Cursor<'a> {
    pub fn new(sql: &'a str) -> Result<Self> {
        Ok(Self {
            parser: syntax::parser(sql)?,
            depth: 0,
            sql,
            is_in_task: false,
            known_line: (0, 0),
            enclosed: Vec::new(),
        })
    }

    pub fn finish(&mut self) -> Result<()> {
        while self.eat(";") {}
        if self.at_end() { Ok(()) } else { self.none_of(&CLAUSES, "the end of the statement") }
    }

    pub fn at_end(&self) -> bool {
        matches!(self.parser.peek_token_ref().token, Token::EOF | Token::SemiColon)
    }

    pub fn token_ahead(&self, steps: usize) -> &Token {
        &self.parser.peek_nth_token_ref(steps).token
    }

    /// The line of the next token.
    pub fn line(&self) -> u64 {
        self.parser.peek_token_ref().span.start.line
    }

    pub fn expected<T>(&self, what: &str) -> Result<T> {
        Ok(self.parser.expected(what, self.parser.peek_token())?)
    }

    /// Whether these words and signs, separated by spaces, come next. A quoted word is never a keyword.
    pub fn at(&self, phrase: &str) -> bool {
        phrase.split(' ').enumerate().all(|(ahead, wanted)| match &self.parser.peek_nth_token_ref(ahead).token {
            Token::Word(word) => word.quote_style.is_none() && word.value == wanted,
            Token::LParen => wanted == "(",
            Token::RParen => wanted == ")",
            Token::Comma => wanted == ",",
            Token::Eq => wanted == "=",
            Token::RArrow => wanted == "=>",
            Token::Assignment => wanted == ":=",
            Token::SemiColon => wanted == ";",
            _ => false,
        })
    }

    pub fn eat(&mut self, phrase: &str) -> bool {
        let is_next = self.at(phrase);
        if is_next {
            phrase.split(' ').for_each(|_| self.parser.advance_token());
        }
        is_next
    }

    pub fn expect(&mut self, phrase: &str) -> Result<()> {
        if self.eat(phrase) { Ok(()) } else { self.expected(phrase) }
    }

    /// The first of the phrases that comes next. `what` describes them all.
    pub fn one_of(&mut self, phrases: &[&'static str], what: &str) -> Result<&'static str> {
        phrases.iter().copied().find(|phrase| self.eat(phrase)).map_or_else(|| self.none_of(phrases, what), Ok)
    }

    fn none_of<T>(&self, phrases: &[&str], what: &str) -> Result<T> {
        let found = self.token_ahead(0).to_string();
        let first_words = phrases.iter().filter_map(|phrase| phrase.split(' ').next());
        let nearest = suggestion(&found, first_words.filter(|word| *word != found));
        // In `ON CONFLICT` it is the second word that tells.
        let remedy = foreign::keyword(&self.token_ahead(usize::from(self.at("ON"))).to_string()).unwrap_or(&nearest);
        self.expected(what).map_err(|error| error.reworded(|message| format!("{message}{remedy}")))
    }

    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn bracketed<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(")?;
        let items = self.list(item)?;
        self.expect(")").map(|()| items)
    }

    pub fn bracketed_or_empty<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.eat("( )") { Ok(Vec::new()) } else { self.bracketed(item) }
    }

    pub fn one_or_several<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.at("(") { self.bracketed(item) } else { Ok(vec![item(self)?]) }
    }

    /// Reads `then` if `phrase` comes next.
    pub fn after<T>(&mut self, phrase: &str, then: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.eat(phrase).then(|| then(self)).transpose()
    }

    pub fn identifier(&mut self) -> Result<Identifier> {
        match self.parser.peek_token_ref().token {
            Token::Word(_) => Ok(syntax::identifier(&self.parser.parse_identifier()?)),
            _ => self.expected("a name"),
        }
    }

    /// A branch or tag, which may be written as a string, as it is in `AT(TAG => '…')`.
    pub fn reference_name(&mut self) -> Result<Identifier> {
        if self.at_string() { self.string().map(|text| Identifier::from_text(&text)) } else { self.identifier() }
    }

    pub fn at_string(&self) -> bool {
        matches!(self.parser.peek_token_ref().token, Token::SingleQuotedString(_))
    }

    pub fn string(&mut self) -> Result<String> {
        if self.at_string() {
            Ok(self.parser.parse_literal_string()?)
        } else {
            self.expected("a string in single quotes")
        }
    }

    pub fn name(&mut self) -> Result<ObjectName> {
        match self.parser.peek_token_ref().token {
            Token::Word(_) => Ok(self.parser.parse_object_name(false)?),
            _ => self.expected("a name"),
        }
    }

    pub fn expr(&mut self) -> Result<Expr> {
        Ok(self.parser.parse_expr()?)
    }

    pub fn at_query(&self) -> bool {
        ["SELECT", "WITH", "VALUES", "("].iter().any(|start| self.at(start))
    }

    pub fn query(&mut self) -> Result<Box<Query>> {
        Ok(self.parser.parse_query()?)
    }

    pub fn point(&mut self) -> Result<Option<Point>> {
        let Some(word) = ["AT", "BEFORE"].into_iter().find(|word| self.eat(word)) else { return Ok(None) };
        self.expect("(")?;
        let key = self.identifier()?.text;
        self.expect("=>")?;
        let value = Box::new(self.expr()?);
        self.expect(")").map(|()| Some(Point { word: word.to_owned(), key, value }))
    }

    pub fn eat_object_kind(&mut self) -> Option<ObjectKind> {
        OBJECT_KINDS.iter().find(|(word, _)| self.eat(word)).map(|(_, kind)| *kind)
    }

    pub fn object_kind(&mut self) -> Result<ObjectKind> {
        let what = "TABLE, VIEW, STREAM, SEQUENCE, TASK, STAGE, FILE FORMAT, PIPE, SCHEMA or DATABASE";
        self.eat_object_kind().map_or_else(|| self.none_of(&OBJECT_KINDS.map(|(word, _)| word), what), Ok)
    }

    /// Any number of `NAME = value`, with or without commas.
    pub fn properties(&mut self) -> Result<Vec<Property>> {
        let mut properties = Vec::new();
        while matches!(self.parser.peek_token_ref().token, Token::Word(_))
            && self.parser.peek_nth_token_ref(1).token == Token::Eq
        {
            let name = self.identifier()?.text;
            self.expect("=")?;
            properties.push((name, Some(self.expr()?)));
            self.eat(",");
        }
        Ok(properties)
    }

    pub fn set_or_unset(&mut self) -> Result<Vec<Property>> {
        if self.one_of(&["SET", "UNSET"], "SET or UNSET")? == "UNSET" {
            return self.list(|cursor| Ok((cursor.identifier()?.text, None)));
        }
        let properties = self.properties()?;
        if properties.is_empty() { self.expected("NAME = value") } else { Ok(properties) }
    }

    /// Reads something, and also returns it as it was written, to be stored.
    pub fn with_text<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, String)> {
        let start = self.offset(self.parser.peek_token_ref().span.start);
        let item = self.enclosing(read)?;
        let end = self.offset(self.parser.peek_token_ref().span.start);
        let text = self.sql.get(start..end).unwrap_or_default().trim_end();
        crate::sql::secrets::refuse(text).map(|()| (item, text.to_owned()))
    }

    /// Reads something that the statement's parameters do not reach.
    pub fn enclosing<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (start, outer) = (self.parser.index(), self.enclosed.len());
        let item = read(self)?;
        self.enclosed.truncate(outer);
        self.enclosed.push(start..self.parser.index());
        Ok(item)
    }

    /// The parameters of what has been read.
    pub fn marks(&self) -> Marks {
        let (mut marks, mut start, end) = (Marks::default(), 0, self.parser.index());
        for enclosed in self.enclosed.iter().chain([&(end..end)]) {
            for at in start..enclosed.start {
                if let Token::Placeholder(text) = &self.parser.token_at(at).token
                    && let Some(mark) = text.strip_prefix(':')
                {
                    marks.add(mark);
                }
            }
            start = enclosed.end;
        }
        marks
    }

    fn offset(&mut self, location: Location) -> usize {
        let line = (location.line as usize).saturating_sub(1);
        let (known, start) = if self.known_line.0 <= line { self.known_line } else { (0, 0) };
        let line_start =
            start + self.sql[start..].split_inclusive('\n').take(line - known).map(str::len).sum::<usize>();
        self.known_line = (line, line_start);
        line_start
            + self.sql[line_start..]
                .chars()
                .take((location.column as usize).saturating_sub(1))
                .map(char::len_utf8)
                .sum::<usize>()
    }
}
