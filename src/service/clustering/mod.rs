//! Reclustering and compaction: choosing partitions, sorting their rows, and measuring the result.

mod api;
mod automatic;
mod depth;
mod extent;
mod hilbert;
mod order;
mod policy;

use std::sync::Arc;

pub use api::ReclusterReport;
pub(super) use automatic::AutomaticClustering;
pub use depth::ClusteringInfo;
use extent::KnownExtents;
use order::Order;
use policy::Effort;
use policy::Piece;

use crate::Monitor;
use crate::error::Result;
use crate::partition::{Partition, Placement};
use crate::table::{Batches, Database, Rewrite, Sorter, Source, keep_up_after_commit};
use crate::types::{MAX_PARTITION_ROWS, RowAddress};
use crate::version::{Live, ObjectId, Reclustering};

/// A quarter of a partition's usual size.
const SMALL_BYTES: u64 = 4 << 20;
/// What the scan and the partition writer may hold beside a sort.
const MAX_WRITER_BYTES: usize = 128 << 20;
/// A partition is purged once one row in this many is deleted.
const PURGE_AT_ONE_IN: u64 = 4;

/// What one commit did.
struct Round {
    report: ReclusterReport,
    /// Another writer took away some of the chosen partitions first, or what was written may itself be improved.
    /// Rows that have arrived meanwhile do not count, since they could cause the whole table to be rewritten again.
    may_leave_more: bool,
}

/// Rewrites what the policy chooses, in one commit. `None` if it chooses nothing.
fn run_round(
    database: &Database,
    log: ObjectId,
    effort: Effort,
    known: &mut KnownExtents,
    monitor: &Monitor,
) -> Result<Option<Round>> {
    let started_micros = database.engine().catalog.clock.now_micros();
    let mut rewrite = Rewrite::begin(database, log, monitor)?;
    let snapshot = rewrite.snapshot.clone();
    let (source, definition) = (&snapshot.source, snapshot.source.table.table_definition()?);
    let order = definition.clustering.as_ref().map(|key| Order::new(&snapshot, key).map(Arc::new)).transpose()?;
    let (partitions, max_rows) = (snapshot.partitions()?, definition.max_partition_rows.unwrap_or(MAX_PARTITION_ROWS));
    let mut pieces: Vec<Piece> = partitions.iter().map(|live| piece(live, max_rows, order.as_deref())).collect();
    if let Some(order) = &order {
        let extents = extent::extents(source, order, &partitions, true, known)?;
        for ((piece, span), extent) in pieces.iter_mut().zip(extent::spans(&extents)).zip(&extents) {
            (piece.span, piece.is_unsorted) = (span, extent.is_unsorted);
        }
    }
    let groups = policy::choose(&pieces, effort);
    if groups.is_empty() {
        return Ok(None);
    }
    let chosen: usize = groups.iter().map(Vec::len).sum();
    for mut group in groups {
        group.sort_unstable();
        let old: Vec<Live> = group.iter().map(|at| partitions[*at].clone()).collect();
        let mut new = match &order {
            Some(order) => sorted_copy(&rewrite, &old, order.clone())?,
            None => rewrite.copy(&old)?,
        };
        // Part of a larger run stays at that run's level.
        let rows = old.iter().map(Live::live_rows).sum();
        let run_rows = group.iter().map(|at| pieces[*at].run_rows).fold(rows, u64::max);
        let last = new.len().saturating_sub(1);
        for (at, partition) in new.iter_mut().enumerate() {
            partition.placement = Some(Placement {
                order: order.as_ref().map(|order| order.id),
                range: order.as_ref().map(|order| ends(source, order, partition)).transpose()?.unwrap_or_default(),
                run_rows,
                is_full: at < last && partition.rows < max_rows,
            });
        }
        rewrite.replace(&old, new);
    }
    let reclustering = Reclustering { started_micros, new_grid: order.and_then(|order| order.new_grid.clone()) };
    let edit = rewrite.commit(database.lock_timeout(), Some(reclustering))?;
    // A table that only the service writes to needs checkpoints too.
    keep_up_after_commit(database, log);
    let next_change = database.engine().catalog.read(|reader| reader.first_change_after(log, snapshot.taken_at))?;
    let may_leave_more = edit.removed.len() < chosen || next_change.is_none();
    Ok(Some(Round { report: ReclusterReport::of(&edit), may_leave_more }))
}

fn sorted_copy(rewrite: &Rewrite, partitions: &[Live], order: Arc<Order>) -> Result<Vec<Partition>> {
    let (plan, mut writer) = (rewrite.read(partitions), rewrite.writer()?);
    let (working, columns) = (plan.source.engine.working_memory() as usize, plan.columns().to_vec());
    let budget = working - MAX_WRITER_BYTES.min(working / 2);
    let mut sorter = Sorter::new(&plan.source, budget, move |batch| order.keys(&columns, batch.columns()));
    Batches::new(plan).try_for_each(|batch| sorter.push(batch?))?;
    sorter.finish(|batch| writer.write(batch.columns()))?;
    writer.finish()
}

fn piece(partition: &Live, max_rows: u32, order: Option<&Order>) -> Piece {
    let (rows, written, placement) = (partition.live_rows(), u64::from(partition.rows), partition.placement());
    let is_full = placement.as_ref().is_some_and(|placement| placement.is_full);
    let run = placement.filter(|placement| placement.order == order.map(|order| order.id));
    Piece {
        rows,
        bytes: partition.bytes,
        run_rows: run.map_or(rows, |run| run.run_rows),
        is_small: !is_full && partition.bytes < SMALL_BYTES && 2 * rows <= max_rows.into(),
        is_flawed: (written - rows) * PURGE_AT_ONE_IN >= written || rows > max_rows.into(),
        ..Piece::default()
    }
}

/// The sort keys of a sorted partition's first and last row.
fn ends(source: &Source, order: &Order, partition: &Partition) -> Result<(Vec<u8>, Vec<u8>)> {
    let addresses = [0, partition.rows - 1].map(|position| RowAddress::new(partition.id, position));
    let keys = order.keys(&order.inputs, &source.gather(&order.inputs, &addresses)?)?;
    Ok((keys.value(0).to_vec(), keys.value(1).to_vec()))
}
