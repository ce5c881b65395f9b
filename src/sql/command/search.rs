//! The grammar of ADD and DROP SEARCH OPTIMIZATION.

use datafusion::sql::sqlparser::tokenizer::Token;

use super::Cursor;
use crate::error::{Error, Result};
use crate::table::SearchChoice;
use crate::types::SearchMethod;

impl Cursor<'_> {
    /// The list after ON, which is empty if there is none.
    pub(super) fn search_choices(&mut self) -> Result<Vec<SearchChoice>> {
        let lists = self.after("ON", |cursor| cursor.list(Self::search_choice))?;
        Ok(lists.into_iter().flatten().flatten().collect())
    }

    fn search_choice(&mut self) -> Result<Vec<SearchChoice>> {
        if matches!(self.parser.peek_token_ref().token, Token::Number(..)) {
            return Ok(vec![SearchChoice::Id(self.parser.parse_literal_uint()?)]);
        }
        if self.parser.peek_nth_token_ref(1).token != Token::LParen {
            return Ok(vec![SearchChoice::Column(self.identifier()?)]);
        }
        if let Some(method) = ["FULL_TEXT", "GEO"].into_iter().find(|method| self.at(method)) {
            return Err(Error::unsupported(format!(
                "the search method {method} is not supported; use EQUALITY or SUBSTRING"
            )));
        }
        let is_equality = self.one_of(&["EQUALITY", "SUBSTRING"], "EQUALITY or SUBSTRING")? == "EQUALITY";
        let method = if is_equality { SearchMethod::Equality } else { SearchMethod::Substring };
        self.bracketed(|cursor| {
            let is_all = cursor.parser.consume_token(&Token::Mul);
            Ok(SearchChoice::Method(method, (!is_all).then(|| cursor.identifier()).transpose()?))
        })
    }
}
