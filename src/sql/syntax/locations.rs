//! Reads `@stage/path` and `file:///path` as the strings that they could have been written as.
//!
//! They are not made of SQL's tokens: they keep their case, and `//`, `/*` and `--` open no comment in them.

use datafusion::sql::sqlparser::dialect::SnowflakeDialect;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer, TokenizerError};

use crate::error::Result;
use crate::sql::split::bare_locations;

pub(super) fn tokenize(sql: &str) -> Result<Vec<TokenWithSpan>> {
    let (mut tokens, mut done) = (Vec::new(), 0);
    for range in bare_locations(sql) {
        append(&mut tokens, &sql[done..range.start])?;
        let (text, start) = (&sql[range.clone()], end_of(&tokens));
        let end = Location::new(start.line, start.column + text.chars().count() as u64);
        // As the tokenizer leaves a string, still to be unescaped.
        let escaped = text.replace('\\', "\\\\").replace('\'', "\\'");
        tokens.push(TokenWithSpan::new(Token::SingleQuotedString(escaped), Span::new(start, end)));
        done = range.end;
    }
    append(&mut tokens, &sql[done..]).map(|()| tokens)
}

fn end_of(tokens: &[TokenWithSpan]) -> Location {
    tokens.last().map_or(Location::new(1, 1), |last| last.span.end)
}

fn append(tokens: &mut Vec<TokenWithSpan>, piece: &str) -> Result<()> {
    let (origin, first) = (end_of(tokens), tokens.len());
    let shifted = |within: Location| {
        let column = if within.line == 1 { origin.column + within.column - 1 } else { within.column };
        Location::new(origin.line + within.line - 1, column)
    };
    let outcome = Tokenizer::new(&SnowflakeDialect, piece).with_unescape(false).tokenize_with_location_into_buf(tokens);
    outcome.map_err(|error| ParserError::from(TokenizerError { location: shifted(error.location), ..error }))?;
    tokens[first..]
        .iter_mut()
        .for_each(|token| token.span = Span::new(shifted(token.span.start), shifted(token.span.end)));
    Ok(())
}
