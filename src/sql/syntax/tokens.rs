//! Reads tokens as Snowflake does, where `sqlparser` differs: letter case, escapes, `db..t` and precedence.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan};

use super::{locations, position, variables};
use crate::error::{Error, Result};
use crate::types::check_identifier;

/// These reach the syntax tree as custom binary operators.
pub(crate) const IS_DISTINCT_FROM: &str = "IS DISTINCT FROM";
pub(crate) const IS_NOT_DISTINCT_FROM: &str = "IS NOT DISTINCT FROM";

pub(super) fn read(sql: &str) -> Result<Vec<TokenWithSpan>> {
    let raw = locations::tokenize(sql)?;
    let mut tokens: Vec<TokenWithSpan> = Vec::with_capacity(raw.len() + 2);
    let mut path = Path::default();
    let mut end = Location::new(1, 1);
    for TokenWithSpan { token, span } in raw {
        let follows_period = tokens.last().is_some_and(|last| last.token == Token::Period);
        if follows_period && token == Token::Period {
            tokens.push(TokenWithSpan::new(Token::make_word("PUBLIC", None), span));
        }
        let is_key = path.step(&token);
        if !matches!(token, Token::Whitespace(_)) {
            end = span.end;
        }
        let token = fold(token, is_key, follows_period);
        let token = token.map_err(|error| error.within(format_args!("syntax error at {}", position(span.start))))?;
        tokens.push(TokenWithSpan::new(token, span));
        fuse_distinct_from(&mut tokens);
        variables::fuse(&mut tokens);
        variables::bracket_after_top(&mut tokens);
    }
    variables::arrange(&mut tokens)?;
    super::refresh_changes::add_starting_points(&mut tokens);
    // The parser's own end has no position, and it may step past one end before it complains.
    tokens.extend(std::iter::repeat_n(TokenWithSpan::new(Token::EOF, Span::new(end, end)), 2));
    Ok(tokens)
}

/// Makes one operator of a closing `IS [NOT] DISTINCT FROM`. Left as words, the parser would take all of `b AND c` in
/// `a IS DISTINCT FROM b AND c` for the right operand.
fn fuse_distinct_from(tokens: &mut Vec<TokenWithSpan>) {
    use Keyword::{DISTINCT, FROM, IS, NOT};
    let keyword = |token: &Token| if let Token::Word(word) = token { word.keyword } else { Keyword::NoKeyword };
    if tokens.last().is_none_or(|last| keyword(&last.token) != FROM) {
        return;
    }
    let words = tokens.iter().enumerate().rev().filter(|(_, word)| !matches!(word.token, Token::Whitespace(_)));
    let words: Vec<_> = words.take(4).map(|(at, word)| (keyword(&word.token), at, word.span)).collect();
    let (operator, at, span) = match words[..] {
        [_, (DISTINCT, ..), (IS, at, span), ..] => (IS_DISTINCT_FROM, at, span),
        [_, (DISTINCT, ..), (NOT, ..), (IS, at, span)] => (IS_NOT_DISTINCT_FROM, at, span),
        _ => return,
    };
    tokens.truncate(at);
    tokens.push(TokenWithSpan::new(Token::CustomBinaryOperator(operator.to_owned()), span));
}

fn fold(token: Token, is_key: bool, follows_period: bool) -> Result<Token> {
    Ok(match token {
        Token::Word(mut word) => {
            match word.quote_style {
                Some(_) => word.value = word.value.replace("\"\"", "\""),
                None if is_key => word.keyword = Keyword::NoKeyword,
                None => word.value = word.value.to_uppercase(),
            }
            if !is_key {
                check_identifier(&word.value)?;
            }
            Token::Word(word)
        }
        // As in `t.$1`.
        Token::Placeholder(name) if follows_period => Token::make_word(&name.to_uppercase(), None),
        Token::Placeholder(name) => Token::Placeholder(name.to_uppercase()),
        Token::SingleQuotedString(text) if text.contains(['\\', '\'']) => Token::SingleQuotedString(unescape(&text)?),
        Token::DollarQuotedString(text) if text.tag.is_none() => Token::SingleQuotedString(text.value),
        other => other,
    })
}

/// Follows paths such as `v:a.b[i].c`, whose keys keep their case.
#[derive(Default)]
struct Path {
    expects_key: bool,
    may_continue: bool,
    /// The colon in `{'a': b}` starts no path.
    follows_string: bool,
}

impl Path {
    /// Whether this token is a key.
    fn step(&mut self, token: &Token) -> bool {
        let is_key = self.expects_key && matches!(token, Token::Word(_));
        (self.expects_key, self.may_continue) = match token {
            Token::Whitespace(_) => return false,
            Token::Colon => (!self.follows_string, false),
            Token::Period => (self.may_continue, false),
            Token::RBracket => (false, true),
            _ => (false, is_key),
        };
        self.follows_string = matches!(token, Token::SingleQuotedString(_));
        is_key
    }
}

fn unescape(text: &str) -> Result<String> {
    let mut plain = String::with_capacity(text.len());
    let mut rest = text.chars();
    while let Some(character) = rest.next() {
        let escape = rest.as_str();
        if character != '\\' && character != '\'' {
            plain.push(character);
            continue;
        }
        let code = |digits: std::ops::Range<usize>, radix| {
            let written = escape.get(digits.clone()).filter(|written| written.chars().all(|c| c.is_digit(radix)))?;
            Some((u32::from_str_radix(written, radix).ok()?, digits.end))
        };
        let Some(next) = rest.next() else { break };
        let coded = match next {
            'x' => code(1..3, 16),
            'u' => code(1..5, 16),
            _ => code(0..3, 8),
        };
        plain.push(match (coded, next) {
            (Some((code, length)), _) => {
                rest = escape[length..].chars();
                let malformed = || Error::invalid(format!("\\{} is no character; type it as it is", &escape[..length]));
                char::from_u32(code).ok_or_else(malformed)?
            }
            (_, 'b') => '\u{8}',
            (_, 'f') => '\u{c}',
            (_, 'n') => '\n',
            (_, 'r') => '\r',
            (_, 't') => '\t',
            (_, '0') => '\0',
            (_, other) => other,
        });
    }
    Ok(plain)
}
