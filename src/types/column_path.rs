//! Paths into a semi-structured column, seen as columns of their own so that they are scanned and pruned like any.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Column, ColumnId, ColumnType};

/// The keys that lead from a column's values to a value inside each.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct ColumnPath {
    pub column: ColumnId,
    pub keys: Vec<String>,
}

/// One way of ordering the values at a path. Rows have bounds in it only if it suits all of their values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Facet {
    Boolean,
    /// Exact numbers and floats.
    Number,
    /// The same, where none is a float.
    ExactNumber,
    Text,
    /// Dates, timestamps and strings that spell them, as written: an offset is ignored.
    WallClock,
    /// The same, where none has an offset.
    LocalTime,
    /// Strings that spell a time with an offset, by their instants.
    OffsetTime,
    /// Timestamps that are instants, and so have no wall clock of their own.
    Instant,
}

impl Facet {
    pub const ALL: [Self; 8] = [
        Self::Boolean,
        Self::Number,
        Self::ExactNumber,
        Self::Text,
        Self::WallClock,
        Self::LocalTime,
        Self::OffsetTime,
        Self::Instant,
    ];
    pub const NUMBER_SCALE: u8 = 12;

    /// The type of the bounds. They are rounded outwards to it, so they need not be values that occur.
    pub fn column_type(self) -> ColumnType {
        match self {
            Self::Boolean => ColumnType::Boolean,
            Self::Number | Self::ExactNumber => ColumnType::Number { precision: 38, scale: Self::NUMBER_SCALE },
            Self::Text => ColumnType::VARCHAR,
            Self::WallClock | Self::LocalTime => ColumnType::Timestamp { precision: 6 },
            Self::OffsetTime | Self::Instant => ColumnType::TimestampLtz { precision: 6 },
        }
    }
}

/// What a column with the id [`ColumnId::PATH`] stands for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Derivation {
    pub path: Arc<ColumnPath>,
    /// With one, the column has statistics but cannot be read, and JSON's null counts as NULL.
    pub facet: Option<Facet>,
}

impl Column {
    /// The VARIANT that the keys lead to, or NULL where they lead nowhere.
    pub(crate) fn at_keys(&self, keys: Vec<String>) -> Self {
        let name = format!("{}:{}", self.name, keys.join("."));
        let path = match &self.derivation {
            Some(Derivation { path, .. }) => ColumnPath { column: path.column, keys: [&path.keys[..], &keys].concat() },
            None => ColumnPath { column: self.id, keys },
        };
        let derivation = Some(Derivation { path: Arc::new(path), facet: None });
        Self { derivation, ..Self::new(ColumnId::PATH, name, ColumnType::Variant) }
    }

    /// `None` unless this is a path.
    pub(crate) fn facet(&self, facet: Facet) -> Option<Self> {
        let derivation = Some(Derivation { facet: Some(facet), ..self.derivation.clone()? });
        Some(Self { derivation, column_type: facet.column_type(), ..self.clone() })
    }
}

impl ColumnPath {
    /// The column that it leads into, as far as reading goes.
    pub fn root(&self) -> Column {
        Column::new(self.column, "", ColumnType::Variant)
    }
}
