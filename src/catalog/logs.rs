//! Tables' logs: appending entries, reading ranges of them, and finding the state at a version.

use std::sync::Arc;

use quick_cache::sync::Cache;
use rusqlite::params;

use super::record::{seal, unseal};
use super::row::Row;
use super::{Catalog, Commit, Reader, Writer};
use crate::error::{Error, Result};
use crate::version::{Edit, Entry, ObjectId, Stamp, State, Version};

/// Lets queries pass over entries without decoding them.
#[derive(Clone, Copy)]
enum Kind {
    Append = 0,
    Replace = 1,
    Rewrite = 2,
    Checkpoint = 3,
    Fork = 4,
    Offset = 5,
}

fn kind_of(entry: &Entry) -> Kind {
    match entry {
        Entry::Change(edit, _) if edit.replaces_rows() => Kind::Replace,
        Entry::Change(..) => Kind::Append,
        Entry::Rewrite(_) => Kind::Rewrite,
        Entry::Checkpoint(_) => Kind::Checkpoint,
        Entry::Fork { .. } => Kind::Fork,
        Entry::Offset { .. } => Kind::Offset,
    }
}

pub(crate) struct LogEntry {
    pub stamp: Stamp,
    pub entry: Entry,
}

impl LogEntry {
    fn read(row: &Row<'_>) -> Result<Self> {
        let stamp = Stamp { version: row.get("version")?, micros: row.get("committed_at")? };
        Ok(Self {
            stamp,
            entry: unseal(row, format_args!("the log entry of version {}", stamp.version), Entry::decode)?,
        })
    }
}

/// How far back a log may be read. Both only ever advance.
#[derive(Clone, Copy)]
pub(crate) struct Horizon {
    /// For time travel.
    pub readable_from: Version,
    /// For streams and recovery.
    pub kept_from: Version,
}

/// States by log and by the version of the entry that they follow.
pub(super) struct States(Cache<(ObjectId, Version), Arc<State>>);

impl Default for States {
    fn default() -> Self {
        Self(Cache::new(256))
    }
}

impl Catalog {
    /// The state of a log at a committed version that the caller has pinned.
    pub fn state(&self, reader: &Reader, log: ObjectId, version: Version) -> Result<Arc<State>> {
        let mut newest_first: Vec<LogEntry> = Vec::new();
        let (mut position, mut base) = (Some((log, version)), None);
        while let Some((log, version)) = position.take() {
            let sql = "SELECT version, committed_at, body FROM entries WHERE log = ? AND version <= ? ORDER BY version DESC, id DESC";
            let mut later_version = None;
            reader.visit(sql, params![log, version], |row| {
                // A cached state includes all the entries of its version, so it can stand in only for the last.
                let version = row.get("version")?;
                if later_version.replace(version) != Some(version) {
                    base = self.states.0.get(&(log, version));
                }
                if base.is_some() {
                    return Ok(false);
                }
                let read = LogEntry::read(row)?;
                match &read.entry {
                    Entry::Checkpoint(state) => base = Some(state.clone()),
                    Entry::Fork { log, version, .. } => position = Some((*log, *version)),
                    _ => {}
                }
                newest_first.push(read);
                Ok(base.is_none() && position.is_none())
            })?;
        }
        let mut state = base
            .ok_or_else(|| Error::corrupt(format_args!("the log of object {}", log.0), "its beginning is missing"))?;
        let Some(newest) = newest_first.first().map(|read| read.stamp.version) else { return Ok(state) };
        newest_first.iter().rev().for_each(|read| Arc::make_mut(&mut state).advance(read.stamp, &read.entry));
        if reader.writing.is_none() {
            self.states.0.insert((log, newest), state.clone());
        }
        Ok(state)
    }
}

impl Reader {
    /// The entries after one version and up to another, oldest first.
    pub fn entries(&self, log: ObjectId, after: Version, until: Version) -> Result<Vec<LogEntry>> {
        self.entries_of_kinds(log, after, until, Kind::Offset)
    }

    /// Only the entries that statements made to change rows.
    pub fn changes(&self, log: ObjectId, after: Version, until: Version) -> Result<Vec<LogEntry>> {
        self.entries_of_kinds(log, after, until, Kind::Replace)
    }

    fn entries_of_kinds(&self, log: ObjectId, after: Version, until: Version, up_to: Kind) -> Result<Vec<LogEntry>> {
        let sql = "SELECT version, committed_at, body FROM entries WHERE log = ? AND version > ? AND version <= ? AND kind <= ? ORDER BY version, id";
        self.all(sql, params![log, after, until, up_to as u8], LogEntry::read)
    }

    /// Shows the whole log, oldest first.
    pub fn visit_entries(&self, log: ObjectId, mut see: impl FnMut(Stamp, &Entry) -> Result<()>) -> Result<()> {
        let sql = "SELECT version, committed_at, body FROM entries WHERE log = ? ORDER BY version, id";
        self.visit(sql, [log], |row| LogEntry::read(row).and_then(|read| see(read.stamp, &read.entry)).map(|()| true))
    }

    /// Shows each rewrite that the log still has, oldest first.
    pub fn visit_rewrites(&self, log: ObjectId, until: Version, mut see: impl FnMut(Stamp, &Edit)) -> Result<()> {
        let sql = "SELECT version, committed_at, body FROM entries WHERE log = ? AND version <= ? AND kind = ? ORDER BY version, id";
        self.visit(sql, params![log, until, Kind::Rewrite as u8], |row| {
            if let LogEntry { stamp, entry: Entry::Rewrite(edit) } = LogEntry::read(row)? {
                see(stamp, &edit);
            }
            Ok(true)
        })
    }

    /// Whether any entry in the range took rows out of a partition, or a partition out of the table.
    pub fn has_replaced_rows(&self, log: ObjectId, after: Version, until: Version) -> Result<bool> {
        let sql =
            "SELECT EXISTS (SELECT 1 FROM entries WHERE log = ? AND version > ? AND version <= ? AND kind IN (?, ?))";
        self.value(sql, params![log, after, until, Kind::Replace as u8, Kind::Rewrite as u8])
    }

    pub fn has_moved_offsets(&self, log: ObjectId, after: Version, until: Version) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM entries WHERE log = ? AND version > ? AND version <= ? AND kind = ?)";
        self.value(sql, params![log, after, until, Kind::Offset as u8])
    }

    /// When a statement next changed the rows.
    pub fn first_change_after(&self, log: ObjectId, version: Version) -> Result<Option<Stamp>> {
        let sql = "SELECT version, committed_at FROM entries WHERE log = ? AND version > ? AND kind <= ? ORDER BY version LIMIT 1";
        self.optional(sql, params![log, version, Kind::Replace as u8], |row| {
            Ok(Stamp { version: row.get(0)?, micros: row.get(1)? })
        })
    }

    /// The log's first entry.
    pub fn base(&self, log: ObjectId) -> Result<Option<LogEntry>> {
        let sql = "SELECT version, committed_at, body FROM entries WHERE log = ? ORDER BY version, id LIMIT 1";
        Ok(self.all(sql, [log], LogEntry::read)?.pop())
    }

    /// The version of the last entry at or before `version`.
    pub fn last_entry(&self, log: ObjectId, version: Version) -> Result<Option<Stamp>> {
        let sql =
            "SELECT version, committed_at FROM entries WHERE log = ? AND version <= ? ORDER BY version DESC LIMIT 1";
        self.optional(sql, params![log, version], |row| Ok(Stamp { version: row.get(0)?, micros: row.get(1)? }))
    }

    /// A log that is gone can be read from no version.
    pub fn horizon(&self, log: ObjectId) -> Result<Horizon> {
        let sql = "SELECT readable_from, kept_from FROM logs WHERE id = ?";
        let horizon =
            self.optional(sql, [log], |row| Ok(Horizon { readable_from: row.get(0)?, kept_from: row.get(1)? }))?;
        Ok(horizon.unwrap_or(Horizon { readable_from: Version::END, kept_from: Version::END }))
    }

    pub fn all_logs(&self) -> Result<Vec<ObjectId>> {
        self.all("SELECT id FROM logs", [], |row| row.get(0))
    }
}

impl Commit<'_> {
    /// `base` is a checkpoint or a fork.
    pub fn start_log(&self, log: ObjectId, base: &Entry) -> Result<()> {
        self.execute("INSERT INTO logs VALUES (?1, ?2, ?2)", params![log, self.stamp.version])?;
        self.append(log, base)
    }

    pub fn append(&self, log: ObjectId, entry: &Entry) -> Result<()> {
        self.insert_entry(log, self.stamp, entry)
    }
}

impl Writer<'_> {
    fn insert_entry(&self, log: ObjectId, stamp: Stamp, entry: &Entry) -> Result<()> {
        let sql = "INSERT INTO entries (log, version, committed_at, kind, body) VALUES (?, ?, ?, ?, ?)";
        self.execute(
            sql,
            params![log, stamp.version, stamp.micros, kind_of(entry) as u8, seal(postcard::to_stdvec(entry))?],
        )
        .map(drop)
    }

    pub fn advance_horizon(&self, log: ObjectId, to: Horizon) -> Result<()> {
        let sql = "UPDATE logs SET
                readable_from = CASE WHEN readable_from < ?1 THEN ?1 ELSE readable_from END,
                kept_from = CASE WHEN kept_from < ?2 THEN ?2 ELSE kept_from END
            WHERE id = ?3 AND (readable_from < ?1 OR kept_from < ?2)";
        self.execute(sql, params![to.readable_from.max(to.kept_from), to.kept_from, log]).map(drop)
    }

    /// Replaces the entries up to `stamp` with the state that they lead to.
    pub fn rebase_log(&self, log: ObjectId, stamp: Stamp, state: Arc<State>) -> Result<()> {
        self.execute("DELETE FROM entries WHERE log = ? AND version <= ?", params![log, stamp.version])?;
        self.insert_entry(log, stamp, &Entry::Checkpoint(state))
    }

    pub fn delete_log(&self, log: ObjectId) -> Result<()> {
        self.execute("DELETE FROM entries WHERE log = ?", [log])?;
        self.execute("DELETE FROM logs WHERE id = ?", [log]).map(drop)
    }
}
