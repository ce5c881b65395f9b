//! `sqlparser`'s Snowflake dialect, with a bound on the parser's work.
//!
//! When a form such as `CAST(…)` or `NOT …` fails, the parser reads it again as a plain name or call, so nesting makes
//! a syntax error take exponential time. Only a dialect can interrupt that.

use std::any::TypeId;
use std::cell::Cell;

use datafusion::sql::sqlparser::ast::{ColumnOption, Expr, Ident, ObjectNamePart, Statement};
use datafusion::sql::sqlparser::dialect::{Dialect, Precedence, SnowflakeDialect};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::Token;

const SPARE_OPERANDS: usize = 50_000;

thread_local! {
    /// A parser only borrows its dialect, so the count is kept here.
    static OPERANDS_LEFT: Cell<usize> = const { Cell::new(0) };
}

/// The dialect for the one statement that this thread is about to parse.
pub(super) fn with_budget_for(tokens: usize) -> &'static dyn Dialect {
    OPERANDS_LEFT.set(2 * tokens + SPARE_OPERANDS);
    &Budgeted
}

#[derive(Debug)]
struct Budgeted;

macro_rules! as_in_snowflake {
    ($($flag:ident)*) => { as_in_snowflake! { $($flag() -> bool;)* } };
    ($($method:ident($($name:ident: $type:ty),*) -> $result:ty;)*) => {$(
        fn $method(&self, $($name: $type),*) -> $result {
            SnowflakeDialect.$method($($name),*)
        }
    )*};
}

impl Dialect for Budgeted {
    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        let left = OPERANDS_LEFT.replace(OPERANDS_LEFT.get().saturating_sub(1));
        if left == 0 {
            return Some(Err(ParserError::RecursionLimitExceeded));
        }
        // The parser would first try it as the name of a type, and spell out why it is none.
        let is_literal = matches!(parser.peek_token_ref().token, Token::Number(..) | Token::SingleQuotedString(_));
        is_literal.then(|| parser.parse_value().map(Expr::Value))
    }

    /// sqlparser binds `||` as tightly as `*`, which would make `1 || 2 * 3` 36.
    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        match parser.peek_token_ref().token {
            Token::StringConcat => Some(Ok(self.prec_value(Precedence::PlusMinus))),
            Token::Comma | Token::RParen => Some(Ok(self.prec_unknown())),
            _ => SnowflakeDialect.get_next_precedence(parser),
        }
    }

    // Every other method that `SnowflakeDialect` overrides. Compare the lists when `sqlparser` is upgraded.
    as_in_snowflake! {
        dialect() -> TypeId;
        is_identifier_start(ch: char) -> bool;
        is_identifier_part(ch: char) -> bool;
        parse_statement(parser: &mut Parser) -> Option<Result<Statement, ParserError>>;
        parse_column_option(parser: &mut Parser)
            -> Result<Option<Result<Option<ColumnOption>, ParserError>>, ParserError>;
        is_reserved_for_identifier(kw: Keyword) -> bool;
        is_column_alias(kw: &Keyword, parser: &mut Parser) -> bool;
        is_table_alias(kw: &Keyword, parser: &mut Parser) -> bool;
        is_table_factor(kw: &Keyword, parser: &mut Parser) -> bool;
        get_reserved_keywords_for_select_item_operator() -> &[Keyword];
        is_identifier_generating_function_name(ident: &Ident, name_parts: &[ObjectNamePart]) -> bool;
    }

    as_in_snowflake! {
        allow_extract_custom allow_extract_single_quotes describe_requires_table_keyword
        supports_array_typedef_without_element_type supports_comma_separated_drop_column_list
        supports_comma_separated_trim supports_comment_on supports_connect_by supports_create_view_comment_syntax
        supports_dictionary_syntax supports_execute_immediate supports_extract_comma_syntax
        supports_from_trailing_commas supports_group_by_expr supports_lambda_functions
        supports_left_associative_joins_without_parens supports_match_recognize supports_object_name_double_dot_notation
        supports_outer_join_operator supports_parens_around_table_factor supports_parenthesized_set_variables
        supports_partiql supports_projection_trailing_commas supports_select_expr_star supports_select_wildcard_exclude
        supports_select_wildcard_ilike supports_select_wildcard_rename supports_select_wildcard_replace
        supports_semantic_view_table_factor supports_show_like_before_in supports_space_separated_column_options
        supports_string_literal_backslash_escape supports_subquery_as_function_arg supports_table_versioning
        supports_values_as_table_factor supports_window_function_null_treatment_arg
        supports_within_after_array_aggregation
    }
}
