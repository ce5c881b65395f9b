//! Changing a table's columns and constraints through its handle.

use super::Table;
use crate::error::Result;
use crate::table::{Alteration, ClusterKey, Statement};
use crate::types::{ColumnSpec, ColumnType, DefaultSpec, Identifier, Value};

/// None of these rewrites data, and all apply to the table with all of its branches.
impl Table {
    /// Adds a column. Existing rows hold its default, which must then be a constant, or else NULL.
    pub fn add_column(&self, column: &ColumnSpec) -> Result<()> {
        self.alter(|statement, table| table.add_column(statement, column))
    }

    /// Drops a column. A later column of the same name does not see its values.
    pub fn drop_column(&self, name: &str) -> Result<()> {
        self.alter(|_, table| table.drop_column(&Identifier::lenient(name)))
    }

    /// Renames a column.
    pub fn rename_column(&self, name: &str, new_name: &str) -> Result<()> {
        self.alter(|_, table| table.rename_column(&Identifier::lenient(name), new_name))
    }

    /// Gives a column a type with more digits or a greater length.
    pub fn widen_column(&self, name: &str, wider: ColumnType) -> Result<()> {
        self.alter(|_, table| table.widen_column(&Identifier::lenient(name), wider))
    }

    /// Forbids NULL in a column that holds none, or allows it again.
    pub fn set_not_null(&self, name: &str, not_null: bool) -> Result<()> {
        self.alter(|_, table| table.set_not_null(&Identifier::lenient(name), not_null))
    }

    /// Sets what later inserts put in a column that they leave out.
    pub fn set_default(&self, name: &str, value: impl Into<Value>) -> Result<()> {
        self.alter(|statement, table| {
            table.set_default(statement, &Identifier::lenient(name), Some(&DefaultSpec::Value(value.into())))
        })
    }

    /// Refuses rows for which a SQL condition is false; the present rows must pass. Needs the `sql` feature.
    pub fn add_check(&self, name: &str, condition: &str) -> Result<()> {
        self.alter(|statement, table| table.add_check(statement, Some(Identifier::from_text(name).text), condition))
    }

    /// Drops a named constraint.
    pub fn drop_constraint(&self, name: &str) -> Result<()> {
        self.alter(|_, table| table.drop_constraint(&Identifier::from_text(name)))
    }

    /// Sets the most rows that a new partition may have.
    pub fn set_max_partition_rows(&self, rows: Option<u32>) -> Result<()> {
        self.alter(|_, table| table.set_max_partition_rows(rows))
    }

    /// Sets the order that [`recluster`](Self::recluster) and the background service put the rows in.
    pub fn cluster_by(&self, key: &ClusterKey) -> Result<()> {
        self.alter(|statement, table| table.cluster_by(statement, key))
    }

    /// Removes the clustering key. The rows stay where they are.
    pub fn drop_clustering_key(&self) -> Result<()> {
        self.alter(|_, table| table.drop_clustering_key())
    }

    /// Lets the background service recluster the table, or keeps it away. A clone starts with this off.
    pub fn set_automatic_clustering(&self, is_on: bool) -> Result<()> {
        self.alter(|_, table| table.suspend_reclustering(!is_on))
    }

    fn alter(&self, change: impl FnOnce(&Statement<'_>, &mut Alteration) -> Result<()>) -> Result<()> {
        self.database.autocommit(|statement| {
            let table = statement.locked(|statement| Ok(self.current(statement)?.table()))?;
            statement.alter_table(&table, |statement, alteration, _| change(statement, alteration))
        })
    }
}
