//! A table's search optimization, through its handle.

use super::Table;
use crate::error::Result;
use crate::table::SearchChoice;
use crate::types::{Identifier, SearchMethod};

impl Table {
    /// Indexes a column, so that scans skip the partitions and pages that lack a value, whatever their ranges.
    /// The present rows are indexed before this returns, and later ones as they are written.
    pub fn add_search_optimization(&self, method: SearchMethod, column: &str) -> Result<()> {
        self.database.autocommit(|statement| {
            let table = statement.locked(|statement| Ok(self.current(statement)?.table()))?;
            statement.add_search_optimization(&table, &choice(method, column))
        })
    }

    /// Stops using and keeping up an index. A vacuum frees its space, unless a clone has it too.
    pub fn drop_search_optimization(&self, method: SearchMethod, column: &str) -> Result<()> {
        self.database.autocommit(|statement| {
            let table = statement.locked(|statement| Ok(self.current(statement)?.table()))?;
            statement.drop_search_optimization(&table, &choice(method, column))
        })
    }

    /// The method and the column's name of each index, oldest first.
    pub fn search_optimization(&self) -> Result<Vec<(SearchMethod, String)>> {
        self.database.autocommit(|statement| {
            let table = self.current(statement)?;
            let indexed = table.table_definition()?.indexed_columns();
            Ok(indexed.map(|(target, column)| (target.method, column.name.clone())).collect())
        })
    }
}

fn choice(method: SearchMethod, column: &str) -> [SearchChoice; 1] {
    [SearchChoice::Method(method, Some(Identifier::lenient(column)))]
}
