//! Plain descriptions of objects, versions and writes.

use crate::Stats;
use crate::catalog::{Lineage, ObjectKind};
use crate::error::Result;
use crate::table::{Statement, oldest_readable};
use crate::version::{Change, Entry, Summary, Version};

/// What a write did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// Rows inserted.
    pub inserted: u64,
    /// Rows updated.
    pub updated: u64,
    /// Rows deleted.
    pub deleted: u64,
    /// Names this write in [`At::Statement`](crate::At::Statement) and [`At::BeforeStatement`](crate::At::BeforeStatement).
    pub statement_id: String,
    /// What it read and wrote.
    pub stats: Stats,
}

impl Outcome {
    pub(crate) fn new(summary: &Summary, stats: Stats) -> Self {
        Self {
            inserted: summary.inserted,
            updated: summary.updated,
            deleted: summary.deleted,
            statement_id: summary.statement.to_string(),
            stats,
        }
    }
}

/// A named object. Times are microseconds since 1970.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ObjectInfo {
    /// Its own name, exactly as stored.
    pub name: String,
    /// Its name with its containers', as it would be typed.
    pub full_name: String,
    /// When it was created.
    pub created_at: i64,
    /// When it was dropped, if it was.
    pub dropped_at: Option<i64>,
    /// Its own retention, or the one that it inherits.
    pub retention_days: u32,
    /// Its comment.
    pub comment: Option<String>,
}

impl ObjectInfo {
    pub(super) fn new(lineage: &Lineage) -> Self {
        let object = &lineage.object;
        Self {
            name: object.name.clone(),
            full_name: lineage.full_name(),
            created_at: object.created.micros,
            dropped_at: object.dropped.map(|dropped| dropped.at.micros),
            retention_days: lineage.retention_days(),
            comment: object.comment.clone(),
        }
    }
}

/// A statement that changed a table. Times are microseconds since 1970.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VersionInfo {
    /// The commit that it was part of.
    pub version: Version,
    /// When that was.
    pub committed_at: i64,
    /// What it was, such as `MERGE` or `PUBLISH BRANCH AUDIT`.
    pub operation: String,
    /// Its id.
    pub statement_id: String,
    /// Rows inserted.
    pub inserted: u64,
    /// Rows updated.
    pub updated: u64,
    /// Rows deleted.
    pub deleted: u64,
}

impl From<Change> for VersionInfo {
    fn from(Change { stamp, summary }: Change) -> Self {
        let Summary { statement, operation, inserted, updated, deleted } = summary;
        Self {
            version: stamp.version,
            committed_at: stamp.micros,
            operation,
            statement_id: statement.to_string(),
            inserted,
            updated,
            deleted,
        }
    }
}

/// A branch or tag. Times are microseconds since 1970.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RefInfo {
    /// Its name, exactly as stored.
    pub name: String,
    /// [`ObjectKind::Branch`] or [`ObjectKind::Tag`].
    pub kind: ObjectKind,
    /// The version that a tag names, or a branch's last change.
    pub version: Version,
    /// The version that it was made from.
    pub forked_at: Version,
    /// When it was created.
    pub created_at: i64,
    /// When it ends by itself, if ever.
    pub expires_at: Option<i64>,
    /// When a branch was last published.
    pub published_at: Option<i64>,
    /// The version of the table that this made.
    pub published_as: Option<Version>,
    /// The id of the statement that published it.
    pub published_by: Option<String>,
}

impl Statement<'_> {
    /// The versions that time travel can reach, oldest first.
    pub fn versions(&self, table: &Lineage) -> Result<Vec<VersionInfo>> {
        let (catalog, log) = (&self.engine().catalog, table.object.id);
        self.directory(|directory| {
            let oldest = oldest_readable(directory, table)?;
            // The first version is listed whole: a table can be created and filled by one commit.
            let mut entries = directory.reader.entries(log, oldest.previous(), directory.version)?;
            let mut changes: Vec<Change> = Vec::new();
            if let Some(Entry::Checkpoint(state)) =
                entries.first().map(|first| &first.entry).filter(|_| oldest == table.object.created.version)
            {
                changes.push(state.last_change.clone());
            }
            changes.extend(entries.drain(..).filter_map(|read| match read.entry {
                Entry::Change(_, summary) | Entry::Fork { summary, .. } => Some(Change { stamp: read.stamp, summary }),
                Entry::Rewrite(_) | Entry::Checkpoint(_) | Entry::Offset { .. } => None,
            }));
            if changes.first().is_none_or(|first| first.stamp.version > oldest) {
                changes.insert(0, catalog.state(directory.reader, log, oldest)?.last_change.clone());
            }
            Ok(changes.into_iter().map(VersionInfo::from).collect())
        })
    }

    pub fn references(&self, table: &Lineage) -> Result<Vec<RefInfo>> {
        let mut all = Vec::new();
        for object in self.directory(|directory| directory.children(table.table().object.id))? {
            let Some(reference) = object.reference() else { continue };
            let last_change = self.committed_state(object.id, self.version())?.last_change.stamp.version;
            all.push(RefInfo {
                name: object.name.clone(),
                kind: object.kind(),
                version: if object.kind() == ObjectKind::Tag { reference.forked_at } else { last_change },
                forked_at: reference.forked_at,
                created_at: object.created.micros,
                expires_at: reference.expires_at,
                published_at: reference.published.map(|published| published.at.micros),
                published_as: reference.published.map(|published| published.at.version),
                published_by: reference.published.map(|published| published.statement.to_string()),
            });
        }
        Ok(all)
    }
}
