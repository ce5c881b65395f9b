//! Bounds the depth of a syntax tree before it exists.
//!
//! The parser limits its own recursion, but it builds `1 + 1 + …` in a loop, and such a tree overflows the stack
//! of whatever walks or merely drops it. So depth is overestimated from the tokens, and refused there.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::position;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{MAX_BRACKETS, MAX_LIST_ITEMS, MAX_OPERATORS, at_most};

/// The parser may try each bracket of `((SELECT` as the start of the query, and nested queries multiply that.
const MAX_READINGS: usize = 4096;
/// A subquery costs the parser up to three levels for one bracket.
pub(super) const MAX_RECURSION: usize = 4 * MAX_BRACKETS;

/// Runs `work` with stack enough to clone, compare or plan the deepest tree that the limits allow.
pub(crate) fn with_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    // Only the pages that are touched cost memory.
    stacker::maybe_grow(96 << 20, 128 << 20, work)
}

/// What lies between a pair of brackets, or CASE and END.
#[derive(Default)]
struct Level {
    is_case: bool,
    /// How many times more than once the parser may read this.
    rereadings: usize,
    /// The rows of VALUES and the list after IN may be of any length.
    holds_data: bool,
    commas: usize,
    /// UNION and the like, whose chains run across commas.
    set_operators: usize,
    /// The ANDs and ORs of the current item of a list, and its BETWEENs that still lack their AND.
    connectives: usize,
    open_betweens: usize,
    /// The operators of the current term of that item, and the depth of its deepest bracket.
    operators: usize,
    inner_depth: usize,
    earlier_terms_depth: usize,
    earlier_items_depth: usize,
}

impl Level {
    fn terms_depth(&self) -> usize {
        self.earlier_terms_depth.max(self.operators + self.inner_depth)
    }

    fn items_depth(&self) -> usize {
        self.earlier_items_depth.max(self.connectives + self.terms_depth())
    }

    fn depth(&self) -> usize {
        self.set_operators + self.items_depth()
    }

    fn next_term(&mut self) {
        (self.earlier_terms_depth, self.operators, self.inner_depth) = (self.terms_depth(), 0, 0);
        self.connectives += 1;
    }

    fn next_item(&mut self) {
        self.earlier_items_depth = self.items_depth();
        (self.connectives, self.earlier_terms_depth, self.operators, self.inner_depth) = (0, 0, 0, 0);
    }
}

pub(super) fn check(tokens: &[TokenWithSpan]) -> Result<()> {
    use Keyword::*;
    let (mut outer, mut level) = (Vec::new(), Level::default());
    let (mut previous, mut brackets_in_a_row) = (&Token::EOF, 0);
    for TokenWithSpan { token, span } in tokens.iter().filter(|each| !matches!(each.token, Token::Whitespace(_))) {
        let keyword = keyword_of(token);
        if matches!(keyword, SELECT | WITH) && brackets_in_a_row > 1 {
            level.rereadings = (level.rereadings + 1) * brackets_in_a_row - 1;
        }
        if matches!(keyword, SELECT | FROM | BY | VALUES) && !matches!(previous, Token::Comma) {
            (level.commas, level.holds_data) = (0, keyword == VALUES);
        }
        match (token, keyword) {
            // The end of a script's CASE statement.
            (_, CASE) if keyword_of(previous) == END => {}
            (Token::LParen | Token::LBracket | Token::LBrace, _) | (_, CASE) => {
                level.operators += usize::from(*token == Token::LBracket);
                let (is_case, holds_data) = (keyword == CASE, keyword_of(previous) == IN);
                let inner = Level { is_case, holds_data, rereadings: level.rereadings, ..Level::default() };
                outer.push(std::mem::replace(&mut level, inner));
            }
            (Token::RParen | Token::RBracket | Token::RBrace, _) => close(&mut level, &mut outer),
            (_, END) if level.is_case => close(&mut level, &mut outer),
            (_, WHEN) if level.is_case => {
                level.commas += 1;
                level.next_item();
            }
            (Token::Comma | Token::SemiColon, _) => {
                level.commas += usize::from(!level.holds_data);
                level.next_item();
            }
            (_, UNION | EXCEPT | INTERSECT | MINUS | JOIN | PIVOT | UNPIVOT | MATCH_RECOGNIZE) => {
                level.set_operators += 1;
            }
            (_, BETWEEN) => (level.open_betweens, level.operators) = (level.open_betweens + 1, level.operators + 1),
            (_, AND) if level.open_betweens > 0 && ends_operand(previous) => level.open_betweens -= 1,
            // Elsewhere the parser would take the word for a name.
            (_, AND | OR) if ends_operand(previous) => level.next_term(),
            (_, SELECT | AS | FROM | WHERE | NoKeyword) if matches!(token, Token::Word(_)) => {}
            (Token::Period | Token::Number(..) | Token::SingleQuotedString(_) | Token::EOF, _) => {}
            _ => level.operators += 1,
        }
        brackets_in_a_row = if *token == Token::LParen { brackets_in_a_row + 1 } else { 0 };
        previous = token;
        check_level(&level, outer.len()).map_err(|error| error.within(position(span.start)))?;
    }
    Ok(())
}

fn check_level(level: &Level, brackets: usize) -> Result<()> {
    at_most(MAX_BRACKETS, brackets, "levels of brackets and CASE", "move inner parts into CTEs")?;
    at_most(MAX_OPERATORS, level.depth(), "operators in a chain", "use IN or VALUES for lists, or split it")?;
    at_most(MAX_LIST_ITEMS, level.commas + 1, "items in a list", "put them in a table")?;
    if level.rereadings >= MAX_READINGS {
        return Err(too_deep("remove doubled brackets around its subqueries"));
    }
    Ok(())
}

fn keyword_of(token: &Token) -> Keyword {
    if let Token::Word(word) = token { word.keyword } else { Keyword::NoKeyword }
}

fn ends_operand(token: &Token) -> bool {
    use Keyword::*;
    match token {
        Token::Word(word) => matches!(word.keyword, NoKeyword | NULL | TRUE | FALSE),
        other => matches!(other, Token::Number(..) | Token::SingleQuotedString(_) | Token::RParen),
    }
}

fn close(level: &mut Level, outer: &mut Vec<Level>) {
    if let Some(parent) = outer.pop() {
        let depth = std::mem::replace(level, parent).depth() + 1;
        level.inner_depth = level.inner_depth.max(depth);
    }
}

pub(super) fn too_deep(remedy: &str) -> Error {
    Error::new(ErrorKind::LimitExceeded, format!("the statement is nested too deeply to read; {remedy}"))
}
