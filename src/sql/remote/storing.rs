//! The coordinator's side of an insert whose partitions workers store.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::UInt64Type;
use datafusion::common::Result as PlanResult;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::ExecutionPlanProperties;
use futures::TryStreamExt;

use super::exec::WorkersExec;
use super::job::Job;
use super::reach::{Reach, Reaches};
use super::{Plan, from_bytes};
use crate::catalog::{Catalog, Durability};
use crate::compute::Cluster;
use crate::error::Result;
use crate::sql::query::Batches;
use crate::table::{Delegation, TableWriter, Written};

pub(in crate::sql) struct Destination {
    delegation: Arc<Delegation>,
    catalog: Arc<Catalog>,
}

/// The plan by which workers store a plan's rows, if they can run all of it.
pub(in crate::sql) fn storing(
    plan: &Plan,
    cluster: &Arc<Cluster>,
    destination: impl FnOnce() -> Result<Option<Destination>>,
) -> Result<Option<Plan>> {
    let reaches = Reaches::default();
    if reaches.of(plan) != Reach::RowByRow && !(reaches.is_worth_spreading(plan) && plan.output_ordering().is_none()) {
        return Ok(None);
    }
    Ok(destination()?.map(|it| Arc::new(WorkersExec::new(plan.clone(), cluster, Some(Arc::new(it)))) as Plan))
}

fn written_in(description: &RecordBatch, row: usize) -> Result<Written> {
    from_bytes(description.column(0).as_binary::<i64>().value(row))
}

impl Destination {
    /// `None` if this process must write the rows itself. They have the columns at `positions`.
    pub fn of(writer: &TableWriter, positions: &[usize]) -> Result<Option<Self>> {
        let catalog = writer.engine().catalog.clone();
        Ok(writer.delegation(positions)?.map(|delegation| Self { delegation: Arc::new(delegation), catalog }))
    }

    /// Fewer rows than this are not worth a partition of their own.
    pub(super) fn min_rows(&self) -> u64 {
        self.delegation.layout.row_group_rows.into()
    }

    /// Each has ids of its own, so that nothing of an attempt that failed can be taken for part of the next.
    pub(super) fn job(&self, rank: u64, rows_read: u64, ids_factor: u64) -> Result<Job> {
        let count = self.delegation.ids_for(rows_read)?.saturating_mul(ids_factor);
        let ids = self.catalog.write(Durability::Deferred, |writer| writer.reserve_ids(count))?;
        Ok(Job::Store { delegation: self.delegation.clone(), ids, rank })
    }

    /// The descriptions of all tasks or of none. If one fails, what the others have described is deleted.
    pub(super) async fn collect(&self, descriptions: &mut SendableRecordBatchStream) -> PlanResult<Vec<RecordBatch>> {
        let (mut all, mut held) = (Vec::new(), Vec::new());
        while let Some(description) = descriptions.try_next().await? {
            for row in 0..description.num_rows() {
                held.push_mut(written_in(&description, row)?).take_charge(&self.catalog.storage);
            }
            all.push(description);
        }
        held.iter().try_for_each(Written::ensure_within_reach)?;
        held.iter_mut().for_each(Written::hand_on);
        Ok(all)
    }

    /// Makes what the workers have stored a part of the writer's edit.
    pub fn adopt(writer: &mut TableWriter, descriptions: Batches) -> Result<()> {
        let mut ranked = Vec::new();
        for description in descriptions {
            let description = description?;
            for (row, rank) in description.column(1).as_primitive::<UInt64Type>().values().iter().enumerate() {
                ranked.push((*rank, written_in(&description, row)?));
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.into_iter().try_for_each(|(_, written)| writer.adopt(written))
    }
}
