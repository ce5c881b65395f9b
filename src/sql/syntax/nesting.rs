//! Bounds the depth of a syntax tree before it exists.
//!
//! The parser limits its own recursion, but it builds `1 + 1 + …` in a loop, and such a tree overflows the stack
//! of whatever walks or merely drops it. So depth is overestimated from the tokens, and refused there.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

use super::position;
use crate::error::{Error, ErrorKind, Result};

const MAX_BRACKETS: usize = 64;
const MAX_OPERATORS: usize = 4096;
/// The parser may read these forms twice, so each level doubles its time.
const MAX_REREAD_FORMS: usize = 12;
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
    /// How many of the brackets around here belong to forms that the parser may read twice.
    reread_forms: usize,
    /// UNION and the like, whose chains run across commas.
    set_operators: usize,
    /// The operators of the current item of a list, and the depth of its deepest bracket.
    operators: usize,
    inner_depth: usize,
    earlier_items_depth: usize,
}

impl Level {
    fn items_depth(&self) -> usize {
        self.earlier_items_depth.max(self.operators + self.inner_depth)
    }

    fn depth(&self) -> usize {
        self.set_operators + self.items_depth()
    }

    fn next_item(&mut self) {
        (self.earlier_items_depth, self.operators, self.inner_depth) = (self.items_depth(), 0, 0);
    }
}

pub(super) fn check(tokens: &[TokenWithSpan]) -> Result<()> {
    use Keyword::*;
    let mut outer = Vec::new();
    let mut level = Level::default();
    let mut previous = NoKeyword;
    for TokenWithSpan { token, span } in tokens {
        let keyword = if let Token::Word(word) = token { word.keyword } else { NoKeyword };
        match (token, keyword) {
            (Token::LParen | Token::LBracket | Token::LBrace, _) | (_, CASE) => {
                level.operators += usize::from(*token == Token::LBracket);
                let reread_forms = level.reread_forms + usize::from(keyword != CASE && may_be_reread(previous));
                outer.push(std::mem::replace(
                    &mut level,
                    Level { is_case: keyword == CASE, reread_forms, ..Level::default() },
                ));
            }
            (Token::RParen | Token::RBracket | Token::RBrace, _) => close(&mut level, &mut outer),
            (_, END) if level.is_case => close(&mut level, &mut outer),
            (_, WHEN) if level.is_case => level.next_item(),
            (Token::Comma | Token::SemiColon, _) => level.next_item(),
            (_, UNION | EXCEPT | INTERSECT | MINUS | JOIN | PIVOT | UNPIVOT | MATCH_RECOGNIZE) => {
                level.set_operators += 1;
            }
            (_, SELECT | AS | FROM | WHERE | NoKeyword) if matches!(token, Token::Word(_)) => {}
            (Token::Whitespace(_) | Token::Number(..) | Token::SingleQuotedString(_) | Token::EOF, _) => {}
            _ => level.operators += 1,
        }
        if !matches!(token, Token::Whitespace(_)) {
            previous = keyword;
        }
        if outer.len() > MAX_BRACKETS || level.reread_forms > MAX_REREAD_FORMS || level.depth() > MAX_OPERATORS {
            return Err(too_deep().within(position(span.start)));
        }
    }
    Ok(())
}

/// Words with a grammar of their own, which the parser tries again as plain calls.
fn may_be_reread(keyword: Keyword) -> bool {
    use Keyword::*;
    let forms = [CAST, TRY_CAST, SAFE_CAST, CONVERT, TRY_CONVERT, NOT, CASE, EXISTS, INTERVAL, ARRAY, STRUCT, MAP];
    let calls = [EXTRACT, CEIL, FLOOR, POSITION, SUBSTR, SUBSTRING, OVERLAY, TRIM];
    forms.contains(&keyword) || calls.contains(&keyword)
}

fn close(level: &mut Level, outer: &mut Vec<Level>) {
    if let Some(parent) = outer.pop() {
        let depth = std::mem::replace(level, parent).depth() + 1;
        level.inner_depth = level.inner_depth.max(depth);
    }
}

pub(super) fn too_deep() -> Error {
    let message = format!(
        "the statement is nested too deeply (the limits are {MAX_BRACKETS} levels of brackets, {MAX_REREAD_FORMS} of CAST, \
         NOT, TRIM and the like, and {MAX_OPERATORS} operators in a chain); use IN or VALUES for lists, or split it"
    );
    Error::new(ErrorKind::LimitExceeded, message)
}
