//! Columns. Stored data knows them by id, so names and positions are free to change.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use arrow::datatypes::{Field, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use super::{ColumnType, Derivation, Identifier, Key, Value, display_name, suggestion};
use crate::error::{Error, ErrorKind, Result};

/// Never reused within a table. It is the Parquet field id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct ColumnId(pub u32);

impl ColumnId {
    /// Stands for the one value of a sequence. A table's columns count from 1.
    pub const SEQUENCE: Self = Self(0);
    /// Stored only in partitions of rows that were updated or moved. Iceberg reserves this id for the same purpose.
    pub const ROW_ID: Self = Self(i32::MAX as u32 - 107);
    /// Never stored.
    pub const ROW_ADDRESS: Self = Self(u32::MAX);
    /// The columns that describe a change. None is stored.
    pub const ACTION: Self = Self(u32::MAX - 1);
    pub const IS_UPDATE: Self = Self(u32::MAX - 2);
    pub const ROW_ID_TEXT: Self = Self(u32::MAX - 3);
    pub const VERSION: Self = Self(u32::MAX - 4);
    pub const COMMITTED_AT: Self = Self(u32::MAX - 5);
    /// Shared by all paths into other columns, which their derivations tell apart.
    pub const PATH: Self = Self(u32::MAX - 6);
}

/// What a column holds when an insert leaves it out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum ColumnDefault {
    Constant(Key),
    Identity {
        start: i64,
        step: i64,
    },
    /// The next value of the sequence with this object id.
    Sequence(u64),
    /// SQL, evaluated for each row.
    Expression(String),
}

/// A column of a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub(crate) id: ColumnId,
    pub(crate) name: String,
    pub(crate) column_type: ColumnType,
    pub(crate) not_null: bool,
    pub(crate) default: Option<ColumnDefault>,
    /// What rows written before the column was added hold. Never changes.
    pub(crate) initial: Option<Key>,
    pub(crate) comment: Option<String>,
    /// Set for a path into another column. No table has such a column of its own.
    pub(crate) derivation: Option<Derivation>,
}

impl Column {
    pub(crate) fn new(id: ColumnId, name: impl Into<String>, column_type: ColumnType) -> Self {
        let (default, initial, comment, derivation) = Default::default();
        Self { id, name: name.into(), column_type, not_null: false, default, initial, comment, derivation }
    }

    pub(crate) fn row_id() -> Self {
        Self::new(ColumnId::ROW_ID, "METADATA$ROW_ID", ColumnType::Int)
    }

    /// The row id as users see it.
    pub(crate) fn row_id_text() -> Self {
        Self::new(ColumnId::ROW_ID_TEXT, "METADATA$ROW_ID", ColumnType::Varchar { length: 40 })
    }

    pub(crate) fn action() -> Self {
        Self::new(ColumnId::ACTION, "METADATA$ACTION", ColumnType::Varchar { length: 6 })
    }

    /// The columns that follow a changed row's own.
    pub(crate) fn change_labels() -> [Self; 3] {
        [Self::action(), Self::new(ColumnId::IS_UPDATE, "METADATA$ISUPDATE", ColumnType::Boolean), Self::row_id_text()]
    }

    pub(crate) fn row_address() -> Self {
        Self::new(ColumnId::ROW_ADDRESS, "METADATA$ROW_ADDRESS", ColumnType::Int)
    }

    /// The name, exactly as stored.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type.
    pub fn column_type(&self) -> ColumnType {
        self.column_type
    }

    /// Whether NULL may be written.
    pub fn is_nullable(&self) -> bool {
        !self.not_null
    }

    /// The comment, if it has one.
    pub fn comment(&self) -> Option<&str> {
        self.comment.as_deref()
    }

    /// Always nullable: rows from before a NOT NULL constraint can still be read.
    pub(crate) fn field(&self) -> Field {
        Field::new(&self.name, self.column_type.to_arrow(), true)
    }

    pub(crate) fn repeat(&self, key: Option<&Key>, len: usize) -> Result<ArrayRef> {
        key.map_or_else(
            || Ok(new_null_array(&self.column_type.to_arrow(), len)),
            |key| key.repeat(self.column_type, len),
        )
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&display_name(&self.name))
    }
}

pub(crate) fn arrow_schema(columns: &[Column]) -> SchemaRef {
    Arc::new(Schema::new(columns.iter().map(Column::field).collect::<Vec<_>>()))
}

/// A batch that knows its length even with no columns.
pub(crate) fn record_batch(schema: &SchemaRef, arrays: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        arrays,
        &RecordBatchOptions::new().with_row_count(Some(rows)),
    )?)
}

/// The size of the arrays' own rows, whatever larger buffers they are slices of.
pub(crate) fn bytes_of(arrays: &[ArrayRef]) -> usize {
    arrays.iter().map(|array| array.to_data().get_slice_memory_size().unwrap_or(0)).sum()
}

/// The position of the column that `name` means.
pub(crate) fn find_column(columns: &[Column], name: &Identifier) -> Result<usize> {
    let names = columns.iter().map(Column::name);
    name.find(names.clone()).ok_or_else(|| {
        let message = format!("column {} does not exist{}", display_name(&name.text), suggestion(&name.text, names));
        Error::new(ErrorKind::NotFound, message)
    })
}

/// A column to be created.
#[derive(Clone, Debug)]
pub struct ColumnSpec {
    pub(crate) name: String,
    pub(crate) column_type: ColumnType,
    pub(crate) not_null: bool,
    pub(crate) default: Option<DefaultSpec>,
    pub(crate) comment: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum DefaultSpec {
    Value(Value),
    Sequence(String),
    Ready(ColumnDefault),
}

impl ColumnSpec {
    /// A nullable column with no default. The name is stored exactly as given.
    pub fn new(name: impl Into<String>, column_type: ColumnType) -> Self {
        Self { name: name.into(), column_type, not_null: false, default: None, comment: None }
    }

    /// Refuses NULL.
    #[must_use]
    pub fn not_null(self) -> Self {
        Self { not_null: true, ..self }
    }

    /// Holds `value` where an insert leaves the column out, and in rows from before it was added.
    #[must_use]
    pub fn default_value(self, value: impl Into<Value>) -> Self {
        Self { default: Some(DefaultSpec::Value(value.into())), ..self }
    }

    /// Takes the next value of a sequence where an insert leaves the column out.
    #[must_use]
    pub fn default_sequence(self, sequence: impl Into<String>) -> Self {
        Self { default: Some(DefaultSpec::Sequence(sequence.into())), ..self }
    }

    /// Counts up by itself where an insert leaves the column out.
    #[must_use]
    pub fn identity(self, start: i64, step: i64) -> Self {
        Self { default: Some(DefaultSpec::Ready(ColumnDefault::Identity { start, step })), ..self }
    }

    /// Describes the column.
    #[must_use]
    pub fn comment(self, comment: impl Into<String>) -> Self {
        Self { comment: Some(comment.into()), ..self }
    }
}
