//! The background service's duty to keep every table clustered and compact.

use std::collections::HashMap;

use super::{Effort, KnownExtents, ReclusterReport, Round, run_round};
use crate::Monitor;
use crate::catalog::{Durability, Lineage, ObjectKind, Reader, Writer};
use crate::error::{ErrorKind, Result};
use crate::service::background::Duty;
use crate::table::Database;
use crate::version::{ObjectId, Version};

/// A table whose rows have not changed for this long is taken to have finished loading.
const QUIET_AFTER_MICROS: i64 = 5_000_000;
const RETRY_AFTER_MICROS: i64 = 60_000_000;

pub(crate) struct AutomaticClustering {
    budget_bytes: u64,
    tables: HashMap<ObjectId, Watched>,
    /// There is nothing to do while the database stays at this version, until this time.
    idle: Option<(Version, i64)>,
}

#[derive(Default)]
struct Watched {
    known: KnownExtents,
    /// The last entry of its log, and its last alteration, when it was last looked at.
    seen: (Version, Version),
    /// When to look again even if those are the same.
    due_micros: i64,
    has_failed: bool,
}

impl AutomaticClustering {
    pub fn new(budget_bytes: u64) -> Self {
        Self { budget_bytes, tables: HashMap::new(), idle: None }
    }
}

impl Duty for AutomaticClustering {
    fn take_turn(&mut self, database: &Database, monitor: &Monitor) -> Result<bool> {
        let catalog = &database.engine().catalog;
        let head = catalog.read(Reader::head)?;
        let now = catalog.now(head);
        if self.idle.is_some_and(|(version, until)| version == head.version && now < until) {
            return Ok(false);
        }
        let all = database
            .autocommit(|statement| statement.directory(|directory| directory.list(None, ObjectKind::Table, false)))?;
        let mut earlier = std::mem::take(&mut self.tables);
        for table in &all {
            if table.table_definition()?.clustering.as_ref().is_none_or(|key| !key.is_suspended) {
                let mut watched = earlier.remove(&table.object.id).unwrap_or_default();
                watched.visit(database, table, now, self.budget_bytes, monitor)?;
                self.tables.insert(table.object.id, watched);
            }
        }
        let next_due = self.tables.values().map(|watched| watched.due_micros).min().unwrap_or(i64::MAX);
        self.idle = Some((head.version, next_due));
        Ok(next_due <= now)
    }
}

impl Watched {
    fn visit(
        &mut self,
        database: &Database,
        table: &Lineage,
        now: i64,
        budget_bytes: u64,
        monitor: &Monitor,
    ) -> Result<()> {
        let (catalog, id) = (&database.engine().catalog, table.object.id);
        let last_entry = catalog.read(|reader| reader.last_entry(id, Version::END))?.unwrap_or_default();
        let seen = (last_entry.version, table.object.altered.version);
        // New rows rarely mend a failure, but a new key may.
        let has_news = seen.1 != self.seen.1 || (seen.0 != self.seen.0 && !self.has_failed);
        if !has_news && now < self.due_micros {
            return Ok(());
        }
        let last_change =
            catalog.read(|reader| catalog.state(reader, id, last_entry.version)).map(|state| state.last_change.stamp);
        let quiet_from = last_change.unwrap_or(last_entry).micros + QUIET_AFTER_MICROS;
        let effort = Effort::Step { budget_bytes, is_quiet: now >= quiet_from };
        let outcome = run_round(database, id, effort, &mut self.known, monitor);
        (self.seen, self.has_failed) = (seen, outcome.is_err());
        self.due_micros = match outcome {
            Ok(None) if now < quiet_from => quiet_from,
            Ok(None) => i64::MAX,
            Ok(Some(Round { report, .. })) => {
                let ReclusterReport { partitions_replaced, partitions_written, rows_rewritten, bytes_rewritten } =
                    report;
                let name = table.full_name();
                tracing::info!(
                    partitions_replaced,
                    partitions_written,
                    rows_rewritten,
                    bytes_rewritten,
                    "reclustered {name}"
                );
                now
            }
            Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
            Err(error) => {
                // Dropping a table while it is being rewritten is no failure.
                if database.autocommit(|statement| statement.directory(|directory| directory.live(id)))?.is_some() {
                    tracing::warn!("cannot recluster {}: {error}", table.full_name());
                    let record = |writer: &Writer<'_>| writer.record_clustering_error(id, now, &error.to_string());
                    // If the disk is the cause, this fails too, and the log has said so already.
                    let _ = catalog.write(Durability::Deferred, record);
                }
                now + RETRY_AFTER_MICROS
            }
        };
        Ok(())
    }
}
