//! The handle of a table: reading it, its history, and its clones, branches and tags.

use super::{Database, RefInfo, VersionInfo};
use crate::catalog::{Lineage, ObjectKind};
use crate::error::{Error, Result};
use crate::table::{At, ChangeKind, Changes, NewObject, Snapshot, Statement};
use crate::types::{Identifier, Name};
use crate::version::{ObjectId, Version};

/// A table, or one of its branches. The handle follows the table through renames, and fails once it is dropped.
///
/// Each write here commits by itself. To write several together, pass the handle to a [`Transaction`](crate::Transaction).
///
/// ```
/// # use firndb::arrow::{array::record_batch, datatypes as arrow_schema};
/// # let directory = tempfile::tempdir()?;
/// # let db = firndb::Database::open(directory.path())?;
/// # let rows = record_batch!(("id", Int64, [1, 2, 3]))?;
/// # let orders = db.create_table("orders", &firndb::TableSpec::from_arrow(&rows.schema())?)?;
/// use firndb::{At, Publish, col};
///
/// orders.append([record_batch!(("id", Int64, [1, 2, 3]))?])?;
/// let loaded = orders.version()?;
///
/// let trial = orders.create_branch("trial", At::Now, None)?;
/// trial.delete(&col("id").gt(1))?;
/// assert_eq!(orders.snapshot()?.row_count(), 3);
///
/// orders.publish("trial", &Publish::default())?;
/// assert_eq!(orders.snapshot()?.row_count(), 1);
/// assert_eq!(orders.at(loaded)?.row_count(), 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Table {
    pub(super) database: Database,
    id: ObjectId,
    pub(super) label: String,
}

impl Table {
    pub(crate) fn new(database: &Database, table: &Lineage) -> Self {
        Self { database: database.clone(), id: table.object.id, label: table.to_string() }
    }

    pub(crate) fn database(&self) -> &Database {
        &self.database
    }

    pub(super) fn current(&self, statement: &Statement<'_>) -> Result<Lineage> {
        statement.live(self.id, &self.label)
    }

    pub(crate) fn with_current<T>(&self, work: impl FnOnce(&mut Statement<'_>, Lineage) -> Result<T>) -> Result<T> {
        self.database.autocommit(|statement| work(statement, self.current(statement)?))
    }

    /// The rows as they are now.
    pub fn snapshot(&self) -> Result<Snapshot> {
        self.at(At::Now)
    }

    /// The rows as they were, in today's columns.
    pub fn at(&self, at: impl Into<At>) -> Result<Snapshot> {
        self.with_current(|statement, table| statement.readable_snapshot(&table, &at.into()))
    }

    /// The last commit that changed the table's rows or definition.
    pub fn version(&self) -> Result<Version> {
        Ok(self.snapshot()?.version())
    }

    /// The statements whose results time travel can still reach, oldest first.
    pub fn versions(&self) -> Result<Vec<VersionInfo>> {
        self.with_current(|statement, table| statement.versions(&table))
    }

    /// What changed after `from`, up to and including `to`.
    pub fn changes(&self, from: impl Into<At>, to: impl Into<At>, kind: ChangeKind) -> Result<Changes> {
        self.with_current(|statement, table| statement.changes(&table, &from.into(), &to.into(), kind))
    }

    /// Makes an independent table with the rows at a point, without copying any data.
    pub fn clone_as(&self, name: &str, at: impl Into<At>) -> Result<Self> {
        let new = NewObject::named(Name::parse(name)?);
        let clone = self.with_current(|statement, table| statement.clone_like(&table, new, &at.into()))?;
        Ok(Self::new(&self.database, &clone))
    }

    /// Names the rows at a point, and keeps them for `retain_days` or until the tag is dropped.
    pub fn create_tag(&self, name: &str, at: impl Into<At>, retain_days: Option<u32>) -> Result<()> {
        self.create_reference(ObjectKind::Tag, name, &at.into(), retain_days).map(drop)
    }

    /// Forks the rows at a point into a branch, which lasts for `retain_days` or until it is dropped.
    pub fn create_branch(&self, name: &str, at: impl Into<At>, retain_days: Option<u32>) -> Result<Self> {
        self.create_reference(ObjectKind::Branch, name, &at.into(), retain_days)
    }

    fn create_reference(&self, kind: ObjectKind, name: &str, at: &At, retain_days: Option<u32>) -> Result<Self> {
        let created = self.with_current(|statement, table| {
            statement.create_reference(&table, kind, &Identifier::from_text(name), at, retain_days)
        })?;
        Ok(Self::new(&self.database, &created))
    }

    /// A handle that reads and writes a branch. `main` is the table itself.
    pub fn branch(&self, name: &str) -> Result<Self> {
        let branch = self.with_current(|statement, table| {
            statement.reference(&table, ObjectKind::Branch, &Identifier::from_text(name))
        })?;
        Ok(Self::new(&self.database, &branch))
    }

    /// The table's branches and tags.
    pub fn refs(&self) -> Result<Vec<RefInfo>> {
        self.with_current(|statement, table| statement.references(&table))
    }

    /// Drops a tag.
    pub fn drop_tag(&self, name: &str) -> Result<()> {
        self.with_current(|statement, table| {
            statement.drop_reference(&table, ObjectKind::Tag, &Identifier::from_text(name))
        })
    }

    /// Drops a branch, with whatever it has not published.
    pub fn drop_branch(&self, name: &str) -> Result<()> {
        self.with_current(|statement, table| {
            statement.drop_reference(&table, ObjectKind::Branch, &Identifier::from_text(name))
        })
    }
}

impl crate::Transaction {
    /// Ids mean nothing in another database, so a handle from one must not be taken for some object here.
    pub(super) fn check_same_database(&self, other: &Database, label: &str) -> Result<()> {
        if self.database.engine().catalog.disk.path("") != other.engine().catalog.disk.path("") {
            return Err(Error::invalid(format!(
                "{label} is in another database than this transaction; use a transaction of its own"
            )));
        }
        Ok(())
    }
}
