//! The core's part in dynamic tables: what one refresh reads, and that nothing else writes.

use std::sync::Arc;

use super::history::{same_rows_from, unavailable};
use super::transaction::PinnedHead;
use super::{At, ChangeKind, Changes, Engine, Outcome, Snapshot, Statement, version_before};
use crate::catalog::{Directory, Lineage, Offset};
use crate::error::{Error, ErrorKind, Result};
use crate::version::{Entry, ObjectId, Summary, Version};

/// The earliest version of a log that an offset can still start from, or `None` if what it needs has expired.
pub(crate) fn kept_start(
    engine: &Engine,
    directory: Directory<'_>,
    log: ObjectId,
    version: Version,
) -> Result<Option<Version>> {
    let Some(table) = directory.lineage(log)? else { return Ok(None) };
    let by_clock = version_before(directory, table.days_kept_for_streams())?;
    let horizon = directory.reader.horizon(log)?.kept_from.min(directory.version).max(by_clock);
    same_rows_from(&engine.catalog, directory.reader, log, version, horizon)
}

impl Statement<'_> {
    /// Moves on to the latest version, as taking a lock does.
    pub fn move_on(&mut self) -> Result<()> {
        PinnedHead::new(self.database()).map(|head| self.head = head)
    }

    /// The transaction that the statement is part of.
    pub fn transaction(&self) -> &super::Transaction {
        self.transaction
    }

    /// What the transaction has done to a table's rows.
    pub fn written_to(&self, log: ObjectId) -> Outcome {
        let mut all = Summary::new(self.id, "REFRESH");
        for entry in self.own_entries(log) {
            if let Entry::Change(_, summary) = entry {
                all.inserted += summary.inserted;
                all.updated += summary.updated;
                all.deleted += summary.deleted;
            }
        }
        Outcome::new(&all, self.monitor.stats())
    }

    pub(super) fn refuse_dynamic(&self, table: &Lineage) -> Result<()> {
        if table.object.dynamic().is_some() && self.refreshing != Some(table.object.id) {
            return Err(read_only(table));
        }
        Ok(())
    }

    /// A snapshot for a user to read.
    pub fn readable_snapshot(&self, table: &Lineage, at: &At) -> Result<Snapshot> {
        table.ensure_readable()?;
        let snapshot = self.snapshot(table, at)?;
        if table.object.dynamic().is_some() && *at != At::Now {
            let then = self.directory(|directory| directory.reader.object(table.object.id, snapshot.taken_at))?;
            if then.is_some_and(|then| then.dynamic().is_some_and(|dynamic| dynamic.refreshed.is_none())) {
                return Err(unavailable(table, "it was not initialized then; choose a point after its first refresh"));
            }
        }
        Ok(snapshot)
    }

    /// The table's changes from an offset up to a version that the caller has pinned.
    pub fn changes_since(&self, table: &Lineage, offset: &Offset, until: Version, kind: ChangeKind) -> Result<Changes> {
        let pin = Arc::new(self.engine().catalog.pin(offset.start().1)?);
        let kept = |(log, after, until): (ObjectId, Version, Version)| {
            self.kept_start(table, log, after).map(|after| (log, after, until.max(after)))
        };
        let stretches: Vec<_> = offset.stretches(until).map(kept).collect::<Result<_>>()?;
        self.changes_in_logs(table.clone(), &stretches, kind, pin)
    }

    /// All of the rows that the table had at an offset, as inserts.
    pub fn rows_at_offset(&self, table: &Lineage, offset: &Offset) -> Result<Changes> {
        let (log, version) = offset.start();
        let pin = Arc::new(self.engine().catalog.pin(version)?);
        self.rows_of_log(table.clone(), log, self.kept_start(table, log, version)?, pin)
    }

    /// All of the rows that the table has at a version which the caller has pinned, as inserts.
    pub fn rows_at_pinned(&self, table: &Lineage, version: Version) -> Result<Changes> {
        self.rows_as_inserts(table.clone(), version, Arc::new(self.engine().catalog.pin(version)?))
    }

    fn kept_start(&self, table: &Lineage, log: ObjectId, version: Version) -> Result<Version> {
        let start = self.directory(|directory| kept_start(self.engine(), directory, log, version))?;
        start.ok_or_else(|| {
            let days = table.days_kept_for_streams();
            let cause = format!("changes to {table} since the last refresh have expired, after {days} day(s)");
            Error::new(ErrorKind::HistoryUnavailable, format!("{cause}; run ALTER DYNAMIC TABLE … REFRESH FULL"))
        })
    }

    /// Whether the table's rows are certain to be those at the offset, the transaction's own writes included.
    pub fn is_unchanged_since(&self, offset: &Offset) -> Result<bool> {
        if self.own_entries(offset.table).next().is_some() {
            return Ok(false);
        }
        self.directory(|directory| is_unchanged(self.engine(), directory, offset))
    }
}

pub(crate) fn is_unchanged(engine: &Engine, directory: Directory<'_>, offset: &Offset) -> Result<bool> {
    for (log, after, until) in offset.stretches(directory.version) {
        let Some(after) = kept_start(engine, directory, log, after)? else { return Ok(false) };
        if directory.reader.first_change_after(log, after)?.is_some_and(|change| change.version <= until) {
            return Ok(false);
        }
    }
    Ok(true)
}

pub(crate) fn read_only(table: &Lineage) -> Error {
    Error::invalid(format!(
        "{table} is read-only, since only its refresh changes it; change the tables that it reads, or its definition"
    ))
}
