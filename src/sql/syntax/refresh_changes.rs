//! Inside `REFRESH USING (…)`, CHANGES has no starting point, and `sqlparser` insists on one. It is given `AT()`.

use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

/// How the point that stands for the last refresh reads in the syntax tree.
pub(crate) const SINCE_LAST_REFRESH: &str = "AT()";

pub(super) fn add_starting_points(tokens: &mut Vec<TokenWithSpan>) {
    let is_word = |token: &Token, wanted: &str| matches!(token, Token::Word(word) if word.quote_style.is_none() && word.value == wanted);
    if !tokens.iter().any(|it| is_word(&it.token, "REFRESH")) {
        return;
    }
    let (places, words): (Vec<usize>, Vec<&Token>) =
        tokens.iter().map(|it| &it.token).enumerate().filter(|(_, it)| !matches!(it, Token::Whitespace(_))).unzip();
    let (mut depth, mut ends) = (0, Vec::new());
    for (at, place) in places.iter().enumerate() {
        let is_changes = match words[..=at] {
            [.., refresh, using, Token::LParen] if is_word(refresh, "REFRESH") && is_word(using, "USING") => {
                depth += 1;
                false
            }
            _ if depth == 0 => false,
            [.., changes, Token::LParen, Token::RParen]
            | [.., changes, Token::LParen, _, Token::RArrow, _, Token::RParen] => {
                depth -= 1;
                is_word(changes, "CHANGES")
            }
            _ => {
                depth += i32::from(*words[at] == Token::LParen) - i32::from(*words[at] == Token::RParen);
                false
            }
        };
        if is_changes && !words.get(at + 1).is_some_and(|next| is_word(next, "AT") || is_word(next, "BEFORE")) {
            ends.push(*place);
        }
    }
    for (place, token) in std::mem::take(tokens).into_iter().enumerate() {
        let span = token.span;
        tokens.push(token);
        if ends.binary_search(&place).is_ok() {
            let point = [Token::make_keyword("AT"), Token::LParen, Token::RParen];
            tokens.extend(point.map(|token| TokenWithSpan::new(token, span)));
        }
    }
}
