//! Hidden tables, in which a table keeps what it needs to maintain its rows.
//!
//! Each is a child of its owner, as a branch is. So no name reaches it, it is dropped, brought back and vacuumed with its
//! owner, and a clone has none. It keeps no history.

use super::TableSpec;
use crate::catalog::{Definition, Lineage, Object};
use crate::error::Result;
use crate::table::Statement;

impl Statement<'_> {
    pub fn hidden_tables(&self, owner: &Lineage) -> Result<Vec<Lineage>> {
        let children = self.directory(|directory| directory.children(owner.object.id))?;
        Ok(children.into_iter().map(|child| Lineage::within(Some(owner), child)).filter(Lineage::is_hidden).collect())
    }

    /// `owner` must be locked, or new.
    pub fn create_hidden_table(&mut self, owner: &Lineage, name: String, spec: TableSpec) -> Result<Lineage> {
        let spec = TableSpec { max_partition_rows: owner.table_definition()?.max_partition_rows, ..spec };
        let definition = Definition::Table(self.define_table(&spec)?.finish()?);
        let object = Object {
            retention_days: Some(0),
            failsafe_days: Some(0),
            ..Object::new(self.new_object_id()?, owner.object.id, name, definition)
        };
        let table = Lineage::within(Some(owner), object.clone());
        self.at_commit(move |commit, _| commit.create(object));
        self.start_empty_log(table.object.id);
        Ok(table)
    }

    pub fn erase_hidden_table(&mut self, table: &Lineage) {
        let id = table.object.id;
        self.at_commit(move |commit, _| commit.erase(id));
    }
}
