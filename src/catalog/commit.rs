//! The one commit, and the record of commits: which version a time or a statement means.

use std::cell::Cell;
use std::ops::Deref;

use rusqlite::params;

use super::reader::outcome_unknown;
use super::{Catalog, Durability, Reader, Writer};
use crate::error::{Error, Result};
use crate::store::LeaseId;
use crate::version::{ObjectId, Stamp, StatementId, Version};

/// A new version being written. All of it becomes visible and durable at once, or none.
pub(crate) struct Commit<'a> {
    writer: &'a Writer<'a>,
    pub stamp: Stamp,
    pub(super) has_changed_objects: Cell<bool>,
}

impl<'a> Deref for Commit<'a> {
    type Target = Writer<'a>;

    fn deref(&self) -> &Writer<'a> {
        self.writer
    }
}

pub(super) fn begin<'a>(writer: &'a Writer<'a>, now_micros: i64, token: LeaseId) -> Result<Commit<'a>> {
    let head = writer.head()?;
    let stamp = Stamp { version: Version(head.version.0 + 1), micros: now_micros.max(head.micros + 1) };
    writer.execute("UPDATE counter SET version = ?, committed_at = ?", params![stamp.version, stamp.micros])?;
    writer.execute("INSERT INTO commits VALUES (?, ?, ?)", params![stamp.micros, stamp.version, token])?;
    Ok(Commit { writer, stamp, has_changed_objects: Cell::new(false) })
}

impl Catalog {
    /// Writes the next version. Every file that it names must have been synced.
    pub fn commit(&self, write: impl FnOnce(&Commit<'_>) -> Result<()>) -> Result<Stamp> {
        let token = LeaseId::random();
        let mut attempted = None;
        let outcome = self.write(Durability::Synced, |writer| {
            let commit = begin(writer, self.clock.now_micros(), token)?;
            write(&commit)?;
            attempted = Some(commit.stamp);
            Ok(commit.stamp)
        });
        outcome.iter().for_each(|stamp| self.note_head(stamp.version));
        let (Err(error), Some(stamp)) = (&outcome, attempted) else { return outcome };
        // The failure may have come after the commit took effect.
        let sql = "SELECT EXISTS (SELECT 1 FROM commits WHERE committed_at = ? AND token = ?)";
        let settled = self.connections.backend.settle(&self.connections);
        match settled.and_then(|()| self.read(|reader| reader.value(sql, params![stamp.micros, token]))) {
            Ok(true) => Ok(stamp),
            Ok(false) => outcome,
            Err(_) => Err(outcome_unknown(error.clone())),
        }
    }
}

impl Commit<'_> {
    /// A version whose objects are those that the commit now has. Where it is the last one, they may be cached.
    pub fn objects_version(&self) -> Version {
        if self.has_changed_objects.get() { self.stamp.version } else { self.stamp.version.previous() }
    }

    pub fn record_statement(&self, statement: StatementId) -> Result<()> {
        let sql = "INSERT INTO statements VALUES (?1, ?2) ON CONFLICT (id) DO UPDATE SET version = ?2";
        self.execute(sql, params![statement.0, self.stamp.version]).map(drop)
    }
}

impl Reader {
    pub fn head(&self) -> Result<Stamp> {
        let found = self.optional("SELECT version, committed_at, objects_changed_in FROM counter", [], |row| {
            Ok((Stamp { version: row.get(0)?, micros: row.get(1)? }, row.get(2)?))
        })?;
        let (stamp, objects_changed_in) =
            found.ok_or_else(|| Error::corrupt("the catalog", "its version counter is missing"))?;
        if self.writing.is_none() {
            self.known_objects.borrow_mut().note_unchanged(objects_changed_in..=stamp.version);
        }
        Ok(stamp)
    }

    /// The latest version committed at or before a time, if it is still on record.
    pub fn version_at(&self, micros: i64) -> Result<Option<Version>> {
        self.optional(
            "SELECT version FROM commits WHERE committed_at <= ? ORDER BY committed_at DESC LIMIT 1",
            [micros],
            |row| row.get(0),
        )
    }

    /// The version that a statement's writes are part of. `None` for one that committed nothing.
    pub fn version_written_by(&self, statement: StatementId) -> Result<Option<Version>> {
        self.optional("SELECT version FROM statements WHERE id = ?", [statement.0], |row| row.get(0))
    }

    /// The earliest version whose commits, statements and objects are all still on record.
    pub fn history_from(&self) -> Result<Version> {
        self.value("SELECT history_from FROM counter", [])
    }
}

impl Writer<'_> {
    pub fn advance_history_from(&self, version: Version) -> Result<()> {
        self.execute("UPDATE counter SET history_from = ?1 WHERE history_from < ?1", [version]).map(drop)
    }

    /// Ends objects for good, in a version of their own if there are any.
    pub fn purge(&self, objects: &[ObjectId], now_micros: i64) -> Result<()> {
        if objects.is_empty() {
            return Ok(());
        }
        let commit = begin(self, now_micros, LeaseId::random())?;
        objects.iter().try_for_each(|object| commit.erase(*object))
    }

    /// Forgets the commits, statements and states of objects that ended before `version`.
    pub fn forget_history_before(&self, version: Version) -> Result<()> {
        self.execute("DELETE FROM commits WHERE version < ?", [version])?;
        self.execute("DELETE FROM statements WHERE version < ?", [version])?;
        // A table that is still being created has counters and no record, so having none does not mean it has ended.
        self.execute(
            "DELETE FROM next_values WHERE (SELECT max(valid_to) FROM objects WHERE id = object) <= ?",
            [version],
        )?;
        self.execute("DELETE FROM objects WHERE valid_to <= ?", [version]).map(drop)
    }
}
