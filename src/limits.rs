//! How large input may be. docs/limits.md gives the same figures to users.

use crate::error::{Error, ErrorKind, Result};

pub(crate) const MAX_IDENTIFIER_CHARS: usize = 255;
/// Of a table or a query.
pub(crate) const MAX_COLUMNS: usize = 10_000;
pub(crate) const MAX_VALUE_BYTES: u32 = 128 << 20;
pub(crate) const MAX_VARIANT_DEPTH: usize = 256;
pub(crate) const MAX_PREDICATE_DEPTH: usize = 200;

pub(crate) const MAX_STATEMENT_BYTES: usize = 32 << 20;
/// A token takes some hundred times the memory of a byte inside a string.
pub(crate) const MAX_TOKENS: usize = 10 << 20;
pub(crate) const MAX_BRACKETS: usize = 64;
pub(crate) const MAX_OPERATORS: usize = 4096;
/// Except for the rows of VALUES and the constants of IN.
pub(crate) const MAX_LIST_ITEMS: usize = 16_384;
pub(crate) const MAX_EXPRESSION_DEPTH: usize = 256;
/// Each level doubles the optimiser's work.
pub(crate) const MAX_SUBQUERY_DEPTH: usize = 10;
pub(crate) const MAX_VIEW_DEPTH: usize = 32;
/// Blocks, branches and loops inside each other.
pub(crate) const MAX_BLOCK_DEPTH: usize = 64;
/// CALL, EXECUTE IMMEDIATE and anonymous blocks inside each other.
pub(crate) const MAX_CALL_DEPTH: usize = 200;
/// Dynamic tables that read each other.
pub(crate) const MAX_DYNAMIC_DEPTH: usize = 100;
pub(crate) const MAX_TABLES: usize = 1000;
pub(crate) const MAX_RECURSION_ROUNDS: usize = 100_000;
pub(crate) const MAX_PATTERN_BYTES: usize = 1 << 20;

/// Of a CSV or JSON file.
pub(crate) const MAX_RECORD_BYTES: usize = 32 << 20;
pub(crate) const MAX_NAMED_FILES: usize = 1000;
pub(crate) const MAX_CSV_FIELDS: usize = 16_384;

/// Refuses a count above its limit. `what` completes "there can be at most 10 …".
pub(crate) fn at_most(limit: usize, count: usize, what: &str, remedy: &str) -> Result<()> {
    if count <= limit {
        return Ok(());
    }
    Err(Error::new(ErrorKind::LimitExceeded, format!("there can be at most {limit} {what}; {remedy}")))
}
