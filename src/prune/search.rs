//! What search indexes say of a filter. They can rule rows out, and never prove that one passes.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::buffer::BooleanBuffer;
use serde::{Deserialize, Serialize};

use super::{Filter, Test};
use crate::error::{Error, Result};
use crate::partition::{Chunk, GRAM_BYTES, SearchIndex, for_each_term};
use crate::types::{Column, ColumnId, ColumnType, KeyRef, SearchMethod};

/// Asking for more keys than this takes about as long as reading the block.
const MAX_KEYS: usize = 4096;

/// How text must occur in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Occurrence {
    Present,
    Absent,
    /// Tests no row. It only tells an index that rows without the text, in any case of ASCII, are unwanted.
    Hinted,
}

type IndexOf<'a> = dyn Fn(ColumnId, SearchMethod) -> Result<Option<Arc<SearchIndex>>> + 'a;

impl Filter {
    pub fn contains(column: &Column, text: &str, negated: bool) -> Result<Self> {
        if !matches!(column.column_type, ColumnType::Varchar { .. }) {
            let found = column.column_type;
            return Err(Error::invalid(format!("column {column} is {found}, and only strings have substrings")));
        }
        let occurrence = if negated { Occurrence::Absent } else { Occurrence::Present };
        Ok(Self::test(column, Test::Substring(text.to_owned(), occurrence)))
    }

    /// Keeps at least the rows that hold all of the texts.
    pub fn hint_substrings<'a>(column: &Column, texts: impl IntoIterator<Item = &'a str>) -> Self {
        let hint = |text: &str| Self::test(column, Test::Substring(text.to_owned(), Occurrence::Hinted));
        Self::and(texts.into_iter().filter(|text| text.len() >= GRAM_BYTES).map(hint).collect())
    }

    /// Which of these runs of a partition's rows may hold one that passes.
    pub fn search(&self, zones: &[Range<u32>], index_of: &IndexOf<'_>) -> Result<BooleanBuffer> {
        let (all, none) = (BooleanBuffer::new_set(zones.len()), BooleanBuffer::new_unset(zones.len()));
        let (column, method, keys): (_, _, Vec<KeyRef<'_>>) = match self {
            Self::And(parts) => return parts.iter().try_fold(all, |a, part| Ok(&a & &part.search(zones, index_of)?)),
            Self::Or(parts) => return parts.iter().try_fold(none, |a, part| Ok(&a | &part.search(zones, index_of)?)),
            Self::Test(column, Test::In(keys)) if keys.all().len() <= MAX_KEYS => {
                (column, SearchMethod::Equality, keys.all().iter().map(|key| key.as_ref()).collect())
            }
            Self::Test(column, Test::Substring(text, Occurrence::Present | Occurrence::Hinted)) => {
                (column, SearchMethod::Substring, vec![KeyRef::Bytes(text.as_bytes())])
            }
            _ => return Ok(all),
        };
        let Some(index) = index_of(column.id, method)? else { return Ok(all) };
        let mut terms = Vec::new();
        keys.into_iter().for_each(|key| for_each_term(method, key, |term| terms.push(term)));
        let may_pass = |zone| {
            index.any_block(zone, |block| match method {
                SearchMethod::Equality => terms.iter().any(|term| block.may_hold(*term)),
                SearchMethod::Substring => terms.iter().all(|term| block.may_hold(*term)),
            })
        };
        zones.iter().map(may_pass).collect()
    }
}

impl Occurrence {
    /// The answer under a NULL is arbitrary.
    pub(super) fn passing(self, text: &str, chunk: &Chunk, rows: usize) -> BooleanBuffer {
        let strings = if let Chunk::Arrow(array) = chunk { array.as_string_opt::<i32>() } else { None };
        match strings.filter(|_| self != Self::Hinted) {
            Some(strings) => {
                BooleanBuffer::collect_bool(rows, |row| strings.value(row).contains(text) == (self == Self::Present))
            }
            None => BooleanBuffer::new_set(rows),
        }
    }
}
