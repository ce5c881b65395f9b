//! What a writer does now and then after its commit, so that a table stays fast with no service running.
//!
//! It folds small partitions together and writes a checkpoint. Both are commits of their own that change no row.

use std::sync::Arc;
use std::time::Duration;

use crate::catalog::{Lineage, Patience};
use crate::error::{ErrorKind, Result};
use crate::prune::{Candidate, Filter};
use crate::table::engine::Thresholds;
use crate::table::{At, Batches, Database, Statement, Transaction};
use crate::types::Column;
use crate::version::{Edit, Entry, Live, ObjectId, Recent, State};

/// Bounds the work that one commit can be asked to do for others.
const MAX_BYTES_TO_FOLD: u64 = 512 << 10;

/// Partitions are folded only with others of about their size, so that a row is rewritten only a few times.
fn size_class(recent: &Recent, table: &Lineage, thresholds: &Thresholds) -> Option<usize> {
    let limit = table.table_definition().ok()?.max_partition_rows.unwrap_or(u32::MAX);
    let partition = &recent.partition;
    let class = thresholds.small_rows.iter().position(|small| partition.rows < *small);
    class.filter(|_| partition.bytes <= MAX_BYTES_TO_FOLD && partition.rows <= limit / 2)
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

pub(crate) fn keep_up(database: &Database, log: ObjectId) -> Result<()> {
    let (catalog, thresholds) = (&database.engine().catalog, &database.engine().thresholds);
    let state = catalog.read(|reader| catalog.state(reader, log, reader.head()?.version))?;
    if state.entries_since_checkpoint < thresholds.entries_per_checkpoint
        && state.recent.len() < thresholds.partitions_per_manifest
    {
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
    let mut transaction = Transaction::new(database, false, None)?;
    let groups = |statement: &Statement<'_>| {
        let snapshot = statement.snapshot(&statement.live(log, "the table")?, &At::Now)?;
        Ok((foldable(&snapshot.state, &snapshot.source.table, &database.engine().thresholds), snapshot))
    };
    if transaction.run(|statement| groups(statement))?.0.is_empty() {
        return Ok(());
    }
    transaction.lock(
        log,
        "the table",
        &Patience { timeout: Duration::ZERO, monitor: &Default::default(), for_upkeep: true },
    )?;
    transaction.run(|statement| {
        let ((groups, snapshot), mut edit) = (groups(statement)?, Edit::default());
        let source = &snapshot.source;
        for group in groups {
            let tasks = group.iter().flat_map(|partition| {
                source.tasks_of(&Candidate { partition: partition.clone(), matches_entirely: true })
            });
            let columns = source.columns.iter().cloned().chain([Column::row_id()]).collect();
            let mut writer = source.partition_writer(true, statement.staging())?;
            Batches::new(source.plan(columns, Filter::ALL, tasks.collect(), Vec::new(), true))
                .try_for_each(|batch| writer.write(batch?.columns()))?;
            group.iter().for_each(|partition| edit.remove(partition));
            writer.finish()?.into_iter().for_each(|partition| edit.add(partition, None));
        }
        statement.staging().pack(edit.removed.iter().map(|removed| removed.id.0))?;
        statement.log(source.table.clone(), Entry::Rewrite(edit), snapshot.taken_at);
        Ok(())
    })?;
    transaction.commit_without_upkeep().map(drop)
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
