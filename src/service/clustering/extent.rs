//! Finds the range of sort keys in each partition: from its record, from statistics, or else from its rows.

use std::collections::HashMap;
use std::sync::Arc;

use super::order::{Order, encoded};
use crate::error::Result;
use crate::store::Pipeline;
use crate::table::Source;
use crate::types::{Key, PartitionId};
use crate::version::Live;

#[derive(Clone)]
pub(super) struct Extent {
    /// After a deletion, only bounds.
    pub range: (Vec<u8>, Vec<u8>),
    /// The rows are out of order, and there are enough of them for order to let a scan skip pages.
    pub is_unsorted: bool,
}

/// Extents that were read from rows, by partition and order, for a caller that will ask again.
#[derive(Default)]
pub(super) struct KnownExtents(HashMap<(PartitionId, u32), Extent>);

/// Without `checks_order`, `is_unsorted` may be false for a partition that was not read.
pub(super) fn extents(
    source: &Source,
    order: &Arc<Order>,
    partitions: &[Live],
    checks_order: bool,
    known: &mut KnownExtents,
) -> Result<Vec<Extent>> {
    let workers = &source.engine.workers;
    let has_pages = |partition: &Live| partition.rows > source.engine.thresholds.layout.block_rows;
    let mut earlier = std::mem::take(&mut known.0);
    let (mut all, mut unread, mut reading) = (Vec::new(), Vec::new(), Pipeline::new(workers));
    for partition in partitions {
        let recorded = partition.placement().filter(|placement| placement.order == Some(order.id));
        let range = recorded
            .map(|placement| placement.range)
            .or_else(|| range_from_statistics(order, partition).filter(|_| !(checks_order && has_pages(partition))));
        if range.is_none() {
            unread.push((all.len(), partition));
        }
        all.push(Extent { range: range.unwrap_or_default(), is_unsorted: false });
    }
    for (_, partition) in &unread {
        let (remembered, has_pages) = (earlier.remove(&(partition.id, order.id)), has_pages(partition));
        let (source, order, partition) = (source.clone(), order.clone(), Live::clone(partition));
        reading.submit(remembered.is_none() && has_pages, move || {
            remembered.map_or_else(|| read_extent(&source, &order, partition, has_pages), Ok)
        });
    }
    for ((at, partition), extent) in unread.into_iter().zip(std::iter::from_fn(|| reading.pop())) {
        all[at] = extent?;
        known.0.insert((partition.id, order.id), all[at].clone());
    }
    Ok(all)
}

fn range_from_statistics(order: &Order, partition: &Live) -> Option<(Vec<u8>, Vec<u8>)> {
    let stats = partition.stats(order.only_column()?);
    let (least, greatest) = stats.range.as_ref().filter(|_| stats.exact)?;
    Some((encoded(Some(least.as_ref())), encoded(Some(greatest).filter(|_| stats.nulls == 0).map(Key::as_ref))))
}

fn read_extent(source: &Source, order: &Order, partition: Live, has_pages: bool) -> Result<Extent> {
    let plan = source.plan_whole(order.inputs.clone(), &[partition]);
    let (mut range, mut is_unsorted) = (None, false);
    for task in &plan.tasks {
        for batch in plan.read(task, None)? {
            for key in order.keys(&order.inputs, batch.columns())?.iter().flatten() {
                let (least, greatest) = range.get_or_insert_with(|| (key.to_vec(), key.to_vec()));
                if key >= &greatest[..] {
                    key.clone_into(greatest);
                    continue;
                }
                is_unsorted = has_pages;
                if key < &least[..] {
                    key.clone_into(least);
                }
            }
        }
    }
    Ok(Extent { range: range.unwrap_or_default(), is_unsorted })
}

/// Each range with its ends replaced by their ranks among all ends.
pub(super) fn spans(extents: &[Extent]) -> Vec<(usize, usize)> {
    let mut ends: Vec<&Vec<u8>> = extents.iter().flat_map(|extent| [&extent.range.0, &extent.range.1]).collect();
    ends.sort_unstable();
    ends.dedup();
    let rank = |key: &Vec<u8>| ends.partition_point(|end| *end < key);
    extents.iter().map(|extent| (rank(&extent.range.0), rank(&extent.range.1))).collect()
}
