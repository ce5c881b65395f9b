//! What the catalog needs of the database that holds it: SQLite in a directory, or PostgreSQL.

use std::sync::Arc;

use rusqlite::ToSql;

use super::connections::Connections;
use super::row::Row;
use super::{Durability, Reader};
use crate::error::{Error, Result};
use crate::store::{Disk, Lease, LeaseId};

pub(super) trait Backend: Send + Sync {
    fn connect(&self) -> Result<Box<dyn Connection>>;

    fn new_holder(&self) -> Result<Arc<dyn Holder>>;

    /// Once false, false for ever, and whatever was committed under the lease can be seen.
    fn is_alive(&self, connections: &Connections, lease: LeaseId) -> Result<bool>;

    /// The least number that a living holder has posted.
    fn least_posted(&self, connections: &Connections) -> Result<Option<u64>>;

    /// Returns once no commit that was begun earlier can still take effect.
    fn settle(&self, _: &Connections) -> Result<()> {
        Ok(())
    }

    /// Gives the space of deleted rows back.
    fn shrink(&self, _: &Connections) -> Result<()> {
        Ok(())
    }

    /// What is wrong with the bytes below the rows.
    fn verify_pages(&self) -> Vec<Error> {
        Vec::new()
    }
}

/// Returns whether to go on to the next row.
pub(super) type Visitor<'a> = &'a mut dyn FnMut(&Row<'_>) -> Result<bool>;

/// Statements are in the SQL that both databases share, with SQLite's `?` and `?1`.
pub(super) trait Connection: Send {
    /// Begins one consistent view. If a holder is named, its pins must have been in force when that was taken.
    fn begin_reading(&self, holder: Option<&dyn Holder>) -> Result<()>;

    /// Begins the only writing transaction in any process.
    fn begin_writing(&self, durability: Durability) -> Result<()>;

    /// In a writing transaction, fails unless the holder's leases and pins are in force.
    fn confirm(&self, _: &dyn Holder) -> Result<()> {
        Ok(())
    }

    fn query(&self, sql: &str, params: &[&dyn ToSql], visit: Visitor<'_>) -> Result<()>;

    /// A query that may be left early, or be too large to hold.
    fn stream(&self, sql: &str, params: &[&dyn ToSql], visit: Visitor<'_>) -> Result<()> {
        self.query(sql, params, visit)
    }

    /// Returns the number of rows changed.
    fn execute(&self, sql: &str, params: &[&dyn ToSql]) -> Result<usize>;

    fn commit(&self) -> Result<()>;

    /// Ends any transaction without committing it.
    fn roll_back(&self) -> Result<()>;

    /// `None` where there is no catalog yet.
    fn format_version(&self) -> Result<Option<i64>>;

    /// Makes the tables, empty.
    fn create_tables(&self) -> Result<()>;

    /// Called once rows have been inserted with ids that would otherwise have been generated.
    fn after_copying(&self) -> Result<()> {
        Ok(())
    }

    /// Writes what `reader`, which reads through this connection, sees as a SQLite catalog over an empty file.
    fn copy_to(&self, reader: &Reader, target: &Disk, key: &str) -> Result<()>;

    /// Called on one idle connection as the catalog closes.
    fn before_closing(&self) {}
}

/// An open catalog's proof of life. Its leases and pins end with it.
pub(super) trait Holder: Send + Sync {
    fn id(&self) -> LeaseId;

    /// Whether it is known to have ended. Only one that depends on a network can.
    fn is_lost(&self) -> bool {
        false
    }

    #[cfg(feature = "postgres")]
    fn give_up(&self) {}

    fn new_lease(self: Arc<Self>) -> Result<Lease>;

    /// Shows other processes the oldest version that this one reads.
    fn post(&self, number: u64) -> Result<()>;
}
