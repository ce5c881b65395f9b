//! What a writer does now and then after its commit, so that a table stays fast with no service running.
//!
//! It folds small partitions together and writes a checkpoint. Both are commits of their own that change no row.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::Rewrite;
use crate::Monitor;
use crate::catalog::Lineage;
use crate::error::{ErrorKind, Result};
use crate::table::engine::Thresholds;
use crate::table::{Database, Statement, Transaction};
use crate::version::{Entry, Live, ObjectId, Recent, State};

/// Bounds the work that one commit can be asked to do for others.
const MAX_BYTES_TO_FOLD: u64 = 512 << 10;

const MAX_LOGS_TO_FOLLOW: usize = 4096;

/// What commits have added to a log.
#[derive(Clone, Copy, Default)]
pub(crate) struct Growth {
    entries: usize,
    partitions: usize,
}

impl Growth {
    pub fn add(&mut self, entry: &Entry) {
        self.entries += 1;
        if let Entry::Change(edit, _) | Entry::Rewrite(edit) = entry {
            self.partitions += edit.added.len();
        }
    }

    fn is_due(self, thresholds: &Thresholds) -> bool {
        self.entries >= thresholds.entries_per_checkpoint as usize
            || self.partitions >= thresholds.partitions_per_manifest
    }
}

/// How far each log had grown since its checkpoint when it was last read, plus our commits since. That spares most
/// commits the reading. Other processes keep counts of their own.
#[derive(Default)]
pub(crate) struct Backlogs(Mutex<HashMap<ObjectId, Growth>>);

impl Backlogs {
    fn may_be_due(&self, log: ObjectId, more: Growth, thresholds: &Thresholds) -> bool {
        self.0.lock().get_mut(&log).is_none_or(|known| {
            *known = Growth { entries: known.entries + more.entries, partitions: known.partitions + more.partitions };
            known.is_due(thresholds)
        })
    }

    fn note(&self, log: ObjectId, backlog: Growth) {
        let mut all = self.0.lock();
        if all.len() == MAX_LOGS_TO_FOLLOW {
            all.clear();
        }
        all.insert(log, backlog);
    }
}

/// Partitions are folded only with others of about their size, so that a row is rewritten only a few times.
fn size_class(recent: &Recent, table: &Lineage, thresholds: &Thresholds) -> Option<usize> {
    let limit = table.table_definition().ok()?.max_partition_rows.unwrap_or(u32::MAX);
    let partition = &recent.partition;
    let class = thresholds.small_rows.iter().position(|small| partition.rows < *small);
    // Folding would undo the order of sorted rows.
    let is_sorted = partition.placement.as_ref().is_some_and(|placement| placement.order.is_some());
    class.filter(|_| !is_sorted && partition.bytes <= MAX_BYTES_TO_FOLD && partition.rows <= limit / 2)
}

fn foldable(state: &State, table: &Lineage, thresholds: &Thresholds) -> Vec<Vec<Live>> {
    let of_class = |class| {
        state
            .recent
            .iter()
            .filter(|recent| size_class(recent, table, thresholds) == Some(class))
            .map(Live::from)
            .collect::<Vec<_>>()
    };
    (0..thresholds.small_rows.len())
        .map(of_class)
        .filter(|group| group.len() >= thresholds.min_partitions_to_fold)
        .collect()
}

pub(crate) fn keep_up_with(database: &Database, log: ObjectId, growth: Growth) {
    let engine = database.engine();
    if engine.backlogs.may_be_due(log, growth, &engine.thresholds) {
        keep_up_after_commit(database, log);
    }
}

/// The commit is durable already, and the next one tries again, so a failure here is not its caller's.
pub(crate) fn keep_up_after_commit(database: &Database, log: ObjectId) {
    if let Err(error) = keep_up(database, log) {
        tracing::warn!(%error, "upkeep after a commit was skipped");
    }
}

fn keep_up(database: &Database, log: ObjectId) -> Result<()> {
    let (catalog, thresholds) = (&database.engine().catalog, &database.engine().thresholds);
    let state = catalog.read(|reader| catalog.state(reader, log, reader.head()?.version))?;
    let backlog = Growth { entries: state.entries_since_checkpoint as usize, partitions: state.recent.len() };
    database.engine().backlogs.note(log, backlog);
    if !backlog.is_due(thresholds) {
        return Ok(());
    }
    match fold(database, log) {
        Err(error) if error.kind() != ErrorKind::Locked => tracing::warn!(%error, "small partitions were not folded"),
        _ => {}
    }
    let mut transaction = Transaction::new(database, true, None)?;
    transaction.run(|statement| statement.checkpoint(log))?;
    transaction.commit_without_upkeep().map(drop)
}

fn fold(database: &Database, log: ObjectId) -> Result<()> {
    let mut rewrite = Rewrite::begin(database, log, &Monitor::default())?;
    let groups = foldable(&rewrite.snapshot.state, &rewrite.snapshot.source.table, &database.engine().thresholds);
    if groups.is_empty() {
        return Ok(());
    }
    // Locked first, so that a busy table costs its writers no work that is then thrown away.
    rewrite.lock(Duration::ZERO)?;
    for group in groups {
        rewrite.replace(&group, rewrite.copy(&group)?);
    }
    rewrite.commit(Duration::ZERO, None).map(drop)
}

impl Statement<'_> {
    fn checkpoint(&mut self, log: ObjectId) -> Result<()> {
        let (table, engine, seen) = (self.live(log, "the table")?, self.engine().clone(), self.version());
        let (state, thresholds) = (self.committed_state(log, seen)?, &engine.thresholds);
        // Small partitions stay out of manifests, since folding will soon replace them, unless it keeps being put off.
        let is_small = |recent: &Recent| size_class(recent, &table, thresholds).is_some();
        let small = state.recent.iter().filter(|recent| is_small(recent)).count();
        let lists_small = small >= 4 * thresholds.min_partitions_to_list;
        let lists_any = lists_small || state.recent.len() - small >= thresholds.min_partitions_to_list;
        let settled = |recent: &Recent| lists_any && (lists_small || !is_small(recent));
        let columns = &table.table_definition()?.columns;
        let mut folded =
            state.fold(settled, columns, thresholds.partitions_per_manifest, &engine.manifests, &**self.staging())?;
        self.at_commit(move |commit, directory| {
            // Others have not waited for us, so their entries are applied on top.
            for later in directory.reader.entries(log, seen, directory.version)? {
                if matches!(later.entry, Entry::Checkpoint(_)) {
                    return Ok(());
                }
                folded.advance(later.stamp, &later.entry);
            }
            folded.entries_since_checkpoint = 0;
            commit.append(log, &Entry::Checkpoint(Arc::new(folded)))
        });
        Ok(())
    }
}
