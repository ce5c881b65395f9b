//! Which columns a table indexes, and which blob holds each partition's index.
//!
//! The second is outside versions. A partition never changes, so its index is true for every version and clone
//! that has it, and a missing one only means that nothing is skipped.

use rusqlite::params;
use serde::{Deserialize, Serialize};

use crate::catalog::{Catalog, Reader, TableDefinition, Writer};
use crate::error::Result;
use crate::store::SealedBytes;
use crate::types::{Column, ColumnId, IndexKey, PartitionId, SearchMethod};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SearchDefinition {
    pub targets: Vec<SearchTarget>,
    last_id: u32,
    /// Whether a new column gets an index for equality.
    pub covers_new_columns: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SearchTarget {
    pub id: u32,
    pub column: ColumnId,
    pub method: SearchMethod,
}

impl SearchTarget {
    pub fn key(self, partition: PartitionId) -> IndexKey {
        IndexKey { partition, column: self.column, method: self.method }
    }
}

impl SearchDefinition {
    pub fn has(&self, column: ColumnId, method: SearchMethod) -> bool {
        self.targets.iter().any(|target| (target.column, target.method) == (column, method))
    }

    /// Passes over a column that the method does not suit, or has already.
    pub fn add(&mut self, column: &Column, method: SearchMethod) {
        if method.suits(column.column_type) && !self.has(column.id, method) {
            self.last_id += 1;
            self.targets.push(SearchTarget { id: self.last_id, column: column.id, method });
        }
    }
}

impl TableDefinition {
    pub fn indexed_columns(&self) -> impl Iterator<Item = (SearchTarget, &Column)> {
        let column = |id| self.columns.iter().find(|column| column.id == id);
        self.search.targets.iter().filter_map(move |target| Some((*target, column(target.column)?)))
    }
}

impl Catalog {
    pub fn open_index(&self, key: IndexKey) -> Result<Option<SealedBytes>> {
        let blob = self.read(|reader| reader.index_blob(key)?.map(|id| reader.blob(id)).transpose())?;
        blob.map(|blob| SealedBytes::open(&self.storage, blob)).transpose()
    }
}

impl Reader {
    pub fn index_blob(&self, key: IndexKey) -> Result<Option<u64>> {
        self.optional(
            "SELECT blob FROM search_indexes WHERE partition_id = ? AND column_id = ? AND method = ?",
            params![key.partition.0 as i64, key.column.0, key.method as u8],
            |row| Ok(row.get::<_, i64>(0)? as u64),
        )
    }
}

impl Writer<'_> {
    /// If two clones index a partition at once, the second's blob is left for a vacuum.
    pub(in crate::catalog) fn insert_index(&self, key: IndexKey, blob: u64) -> Result<()> {
        let values = params![key.partition.0 as i64, key.column.0, key.method as u8, blob as i64];
        self.execute("INSERT INTO search_indexes VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", values).map(drop)
    }

    pub fn forget_deleted_indexes(&self) -> Result<()> {
        self.execute("DELETE FROM search_indexes WHERE NOT EXISTS (SELECT 1 FROM blobs WHERE id = blob)", []).map(drop)
    }
}
