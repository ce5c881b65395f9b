//! The names of search indexes.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{ColumnId, ColumnType, PartitionId};

/// The kind of condition that a search index serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum SearchMethod {
    /// `=`, `IN`, and the keys of joins and merges.
    Equality = 0,
    /// `LIKE`, `ILIKE` and `CONTAINS`, with at least five bytes of text in a row.
    Substring = 1,
}

impl SearchMethod {
    pub(crate) fn suits(self, column_type: ColumnType) -> bool {
        match self {
            Self::Equality => !column_type.to_arrow().is_nested(),
            Self::Substring => matches!(column_type, ColumnType::Varchar { .. }),
        }
    }
}

impl fmt::Display for SearchMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_uppercase())
    }
}

/// Names no table and no version: an index describes a partition's bytes, so it holds wherever they are used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct IndexKey {
    pub partition: PartitionId,
    pub column: ColumnId,
    pub method: SearchMethod,
}
