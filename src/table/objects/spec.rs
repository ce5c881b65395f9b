//! The description of a table to be created.

use arrow::datatypes::Schema;

use super::ClusterKey;
use crate::error::{Error, Result};
use crate::types::{ColumnSpec, ColumnType, display_name};

/// The columns and properties of a new table.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TableSpec {
    pub(crate) columns: Vec<ColumnSpec>,
    pub(crate) checks: Vec<(Option<String>, String)>,
    pub(crate) cluster_key: Option<ClusterKey>,
    pub(crate) max_partition_rows: Option<u32>,
    pub(crate) retention_days: Option<u32>,
    pub(crate) failsafe_days: Option<u32>,
    pub(crate) comment: Option<String>,
    pub(crate) is_transient: bool,
    pub(crate) is_temporary: bool,
    pub(crate) replaces: bool,
}

impl TableSpec {
    /// A permanent table of these columns.
    pub fn new(columns: impl IntoIterator<Item = ColumnSpec>) -> Self {
        Self { columns: columns.into_iter().collect(), ..Self::default() }
    }

    /// A permanent table that can hold batches of this schema. Every column is nullable.
    pub fn from_arrow(schema: &Schema) -> Result<Self> {
        let column = |field: &arrow::datatypes::FieldRef| {
            let (name, data_type) = (field.name(), field.data_type());
            let unsupported = || {
                Error::unsupported(format!(
                    "column {} has the type {data_type}, which no column can have; cast it or leave it out",
                    display_name(name)
                ))
            };
            Ok(ColumnSpec::new(name, ColumnType::from_arrow(data_type).ok_or_else(unsupported)?))
        };
        Ok(Self::new(schema.fields().iter().map(column).collect::<Result<Vec<_>>>()?))
    }

    /// Refuses rows for which this SQL condition is false. Writing to the table then needs the `sql` feature.
    pub fn check(mut self, condition: impl Into<String>) -> Self {
        self.checks.push((None, condition.into()));
        self
    }

    /// Gives the table a clustering key, as [`Table::cluster_by`](crate::Table::cluster_by) does.
    pub fn cluster_by(self, key: ClusterKey) -> Self {
        Self { cluster_key: Some(key), ..self }
    }

    /// Cuts partitions at this many rows, if they do not reach their usual size of about 16 MiB first.
    pub fn max_partition_rows(self, rows: u32) -> Self {
        Self { max_partition_rows: Some(rows), ..self }
    }

    /// How long replaced rows stay readable: 0 to 90 days. Unset, it follows the schema and database, or is 1.
    pub fn retention_days(self, days: u32) -> Self {
        Self { retention_days: Some(days), ..self }
    }

    /// How long they can still be recovered after that. Unset, it follows the schema and database, or is 7.
    pub fn failsafe_days(self, days: u32) -> Self {
        Self { failsafe_days: Some(days), ..self }
    }

    /// Describes the table.
    pub fn comment(self, comment: impl Into<String>) -> Self {
        Self { comment: Some(comment.into()), ..self }
    }

    /// Has no fail-safe, and at most one day of retention.
    pub fn transient(self) -> Self {
        Self { is_transient: true, ..self }
    }

    /// Is transient, is seen only through this connection, and ends with it.
    pub fn temporary(self) -> Self {
        Self { is_temporary: true, ..self }
    }

    /// Drops any table of the same name, in the same commit.
    pub fn or_replace(self) -> Self {
        Self { replaces: true, ..self }
    }
}
