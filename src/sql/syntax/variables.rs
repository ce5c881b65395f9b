//! Arranges the tokens that name a script's variables so that `sqlparser` can read them.

use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Word};

use crate::error::{Error, Result};
use crate::types::display_name;

/// Makes one placeholder of a closing `:x`, `:row.x` or `:1`. A colon that touches a value before it starts a path.
pub(super) fn fuse(tokens: &mut Vec<TokenWithSpan>) {
    let back = |steps: usize| tokens.len().checked_sub(steps + 1).map(|at| &tokens[at].token);
    let folded =
        |word: &Word| word.quote_style.map_or_else(|| word.value.to_uppercase(), |_| display_name(&word.value));
    // As in `{'a':b}`.
    let follows_key = || {
        let before = (2..).map_while(back).find(|token| !matches!(token, Token::Whitespace(_)));
        matches!(before, Some(Token::SingleQuotedString(_)))
    };
    let (text, length) = match (back(2), back(1), back(0)) {
        (
            Some(Token::Word(_) | Token::Placeholder(_) | Token::RParen | Token::RBracket | Token::RBrace),
            Some(Token::Colon),
            _,
        ) => {
            return;
        }
        (_, Some(Token::Colon), _) if follows_key() => return,
        (_, Some(Token::Colon), Some(Token::Word(name))) => (format!(":{}", folded(name)), 2),
        (_, Some(Token::Colon), Some(Token::Number(position, false))) => (format!(":{position}"), 2),
        (Some(Token::Placeholder(row)), Some(Token::Period), Some(Token::Word(field)))
            if row.starts_with(':') && !row.contains('.') =>
        {
            (format!("{row}.{}", folded(field)), 3)
        }
        _ => return,
    };
    tokens.truncate(tokens.len() - length + 1);
    if let Some(first) = tokens.last_mut() {
        first.token = Token::Placeholder(text);
    }
}

/// Puts a closing variable in brackets if it follows TOP, where the parser takes only a number without them.
pub(super) fn bracket_after_top(tokens: &mut Vec<TokenWithSpan>) {
    if let [.., top, TokenWithSpan { token: Token::Whitespace(_), .. }, last] = &tokens[..]
        && matches!(last.token, Token::Placeholder(_))
        && is_keyword(top, Keyword::TOP)
    {
        let span = last.span;
        tokens.insert(tokens.len() - 1, TokenWithSpan::new(Token::LParen, span));
        tokens.push(TokenWithSpan::new(Token::RParen, span));
    }
}

/// Numbers each statement's question marks, and in a block moves the INTO of a SELECT to the statement's end.
/// There it becomes `=>`, since the parser would take the word for an alias.
pub(super) fn arrange(tokens: &mut [TokenWithSpan]) -> Result<()> {
    let is_block = tokens.iter().any(|each| is_keyword(each, Keyword::BEGIN));
    for statement in tokens.split_mut(|each| each.token == Token::SemiColon) {
        number_marks(statement)?;
        if is_block && let Some(start) = find_into(statement) {
            let rest = &mut statement[start..];
            rest[0].token = Token::RArrow;
            rest.rotate_left(into_length(rest));
        }
    }
    Ok(())
}

/// Spells `?` and `?2` as `:1` and `:2`.
fn number_marks(statement: &mut [TokenWithSpan]) -> Result<()> {
    let (mut bare, mut has_numbered) = (0, false);
    for each in statement {
        let Token::Placeholder(text) = &mut each.token else { continue };
        if text == "?" {
            bare += 1;
            *text = format!(":{bare}");
        } else if text.strip_prefix(['?', ':']).is_some_and(|rest| rest.starts_with(char::is_numeric)) {
            has_numbered = true;
            text.replace_range(..1, ":");
        }
    }
    if bare > 0 && has_numbered {
        return Err(Error::invalid("the statement has both ? and numbered parameters; number all of them, or none"));
    }
    Ok(())
}

fn is_keyword(each: &TokenWithSpan, keyword: Keyword) -> bool {
    matches!(&each.token, Token::Word(word) if word.keyword == keyword)
}

fn find_into(statement: &[TokenWithSpan]) -> Option<usize> {
    let (mut brackets, mut is_query) = (0_i32, false);
    statement.iter().position(|each| {
        brackets += i32::from(each.token == Token::LParen) - i32::from(each.token == Token::RParen);
        is_query |= brackets == 0 && is_keyword(each, Keyword::SELECT);
        is_query && brackets == 0 && is_keyword(each, Keyword::INTO)
    })
}

/// The number of tokens in the `INTO a, b` with which these begin.
fn into_length(tokens: &[TokenWithSpan]) -> usize {
    let after_into = tokens.iter().enumerate().skip(1).filter(|(_, each)| !matches!(each.token, Token::Whitespace(_)));
    let mut list = after_into.zip([false, true].into_iter().cycle());
    let end = list.find(|((_, each), is_separator)| *is_separator && each.token != Token::Comma);
    end.map_or(tokens.len(), |((at, _), _)| at)
}
