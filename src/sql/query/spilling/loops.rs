//! Keeps a join without an equality from spilling, so that it fails when its left side does not fit.
//!
//! DataFusion's own way out gives wrong answers. It runs the left side a second time, which the lanes of a scan or a
//! shuffle do not allow, and each lane then takes the left rows that only other lanes matched for unmatched.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::disk_manager::{DiskManager, DiskManagerMode};
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SendableRecordBatchStream as Rows, TaskContext};
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;

use super::Plan;
use super::run::{lanes_of, with_runtime};
use super::supplied::SuppliedExec;

/// Only the join is denied the disk. Its inputs may still spill.
pub(super) fn start(join: Plan, context: &Arc<TaskContext>) -> Result<Vec<Rows>> {
    let started = |input| Ok(SuppliedExec::like(input, lanes_of(input, context)?));
    let inputs = join.children().into_iter().map(started).collect::<Result<_>>()?;
    let disk_manager = Arc::new(DiskManager::builder().with_mode(DiskManagerMode::Disabled).build()?);
    let diskless = with_runtime(context, RuntimeEnv { disk_manager, ..RuntimeEnv::clone(&context.runtime_env()) });
    lanes_of(&replace_children_if_necessary(join.clone(), inputs)?, &diskless)
}
