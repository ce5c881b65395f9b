//! Iceberg's types and field ids for a table's columns.

use std::fmt;

use arrow::datatypes::{DataType, TimeUnit};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::{Error, ErrorKind, Result};
use crate::types::{Column, ColumnType, UTC};

/// Iceberg reserves the ids above this.
const LAST_FIELD_ID: u32 = i32::MAX as u32 - 200;
/// Between the field ids that one column can have.
const FIELD_ID_STEP: usize = 10_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Type {
    Boolean,
    Long,
    Decimal { precision: u8, scale: u8 },
    Double,
    String,
    Binary,
    Date,
    Time,
    Timestamp,
    Timestamptz,
}

impl Type {
    pub fn of(column_type: ColumnType) -> Self {
        match column_type {
            ColumnType::Boolean => Self::Boolean,
            ColumnType::Int => Self::Long,
            ColumnType::Number { precision, scale } => Self::Decimal { precision, scale },
            ColumnType::Float => Self::Double,
            ColumnType::Varchar { .. } | ColumnType::Variant | ColumnType::Object | ColumnType::Array => Self::String,
            ColumnType::Binary { .. } => Self::Binary,
            ColumnType::Date => Self::Date,
            ColumnType::Time { .. } => Self::Time,
            ColumnType::Timestamp { .. } => Self::Timestamp,
            ColumnType::TimestampLtz { .. } | ColumnType::TimestampTz { .. } => Self::Timestamptz,
        }
    }

    /// The type of a partition's column, if Iceberg stores it in the same way.
    pub fn of_stored(stored: &DataType) -> Option<Self> {
        let column_type = ColumnType::from_arrow(stored)?;
        Some(Self::of(column_type)).filter(|ours| ours.to_arrow() == column_type.to_arrow())
    }

    pub fn to_arrow(self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Long => DataType::Int64,
            Self::Decimal { precision, scale } => DataType::Decimal128(precision, scale as i8),
            Self::Double => DataType::Float64,
            Self::String => DataType::Utf8,
            Self::Binary => DataType::Binary,
            Self::Date => DataType::Date32,
            Self::Time => DataType::Time64(TimeUnit::Microsecond),
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::Timestamptz => DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into())),
        }
    }

    /// Whether a field of this type may have files that hold the `earlier` one.
    pub fn promotes(self, earlier: Self) -> bool {
        match (earlier, self) {
            (Self::Decimal { precision: old, scale: old_scale }, Self::Decimal { precision, scale }) => {
                precision >= old && scale == old_scale
            }
            _ => self == earlier,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal { precision, scale } => write!(f, "decimal({precision}, {scale})"),
            _ => f.write_str(&format!("{self:?}").to_lowercase()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Field {
    pub id: u32,
    pub name: String,
    pub field_type: Type,
    pub doc: Option<String>,
}

impl Field {
    /// It has the column's own id, unless an earlier schema gave that a type which cannot be promoted to this one.
    pub fn of(column: &Column, earlier: &[Vec<Self>]) -> Result<Self> {
        let field_type = Type::of(column.column_type);
        let fits = |id: &u32| earlier.iter().flatten().all(|old| old.id != *id || field_type.promotes(old.field_type));
        let id = (column.id.0..=LAST_FIELD_ID).step_by(FIELD_ID_STEP).find(fits).ok_or_else(|| {
            let message = format!("column {column} has changed its type too often; DROP EXPORT, then export again");
            Error::new(ErrorKind::LimitExceeded, message)
        })?;
        Ok(Self { id, name: column.name.clone(), field_type, doc: column.comment.clone() })
    }

    pub fn to_arrow(&self) -> arrow::datatypes::Field {
        parquet_field(self.id, &self.name, self.field_type).with_nullable(true)
    }
}

/// A required column of a data or delete file.
pub(super) fn parquet_field(id: u32, name: &str, field_type: Type) -> arrow::datatypes::Field {
    arrow::datatypes::Field::new(name, field_type.to_arrow(), false)
        .with_metadata([(PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_string())].into())
}

/// No field is required: Iceberg cannot make one so later, and old versions can have NULLs under a new NOT NULL.
pub(super) fn schema_json(id: usize, fields: &[Field]) -> Value {
    let describe = |Field { id, name, field_type, doc }: &Field| {
        let mut field = json!({"id": id, "name": name, "required": false, "type": field_type.to_string()});
        if let Some(doc) = doc {
            field["doc"] = json!(doc);
        }
        field
    };
    json!({"type": "struct", "schema-id": id, "fields": Vec::from_iter(fields.iter().map(describe))})
}
