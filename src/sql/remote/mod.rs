//! Runs parts of plans on workers.
//!
//! DataFusion plans for several lanes as if there were no workers. `reach` finds the parts of that plan which mean the
//! same when every worker runs those lanes on its own partitions, and each such part goes under a `WorkersExec`. When
//! its rows are asked for, `stages` cuts it wherever rows must move. From there on `datafusion-distributed` sends the
//! stages out, and shuffles, broadcasts and gathers their rows.

mod attempt;
mod codec;
mod exec;
mod expressions;
mod functions;
mod job;
mod reach;
mod resources;
mod stages;
mod storing;
mod task;

use std::sync::Arc;

use bytes::Bytes;
use datafusion::common::Result as PlanResult;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_plan::{ExecutionPlan, PhysicalExpr};
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::exec::WorkersExec;
pub(super) use self::exec::execute_stream;
pub(super) use self::expressions::{can_send_expression, encode_expression};
use self::reach::Reaches;
pub(crate) use self::resources::Resources;
pub(super) use self::storing::{Destination, storing};
use crate::compute::Cluster;
use crate::error::{Error, Result};
use crate::sql::query::last_rules;
use crate::sql::scan::TableScanExec;

type Plan = Arc<dyn ExecutionPlan>;
type Physical = Arc<dyn PhysicalExpr>;

/// Takes a plan that lacks only the optimiser's last rules.
pub(super) fn place(plan: Plan, cluster: &Arc<Cluster>, options: &ConfigOptions) -> PlanResult<Plan> {
    finish(Reaches::default().divide(plan, &|part| Ok(Arc::new(WorkersExec::new(part, cluster, None))))?, options)
}

fn finish(plan: Plan, options: &ConfigOptions) -> PlanResult<Plan> {
    last_rules().iter().try_fold(plan, |plan, rule| rule.optimize(plan, options))
}

/// The steps of one type, each before its inputs.
fn steps_of<T: ExecutionPlan>(plan: &Plan) -> Vec<&T> {
    let (mut found, mut waiting) = (Vec::new(), vec![plan]);
    while let Some(step) = waiting.pop() {
        found.extend(step.downcast_ref::<T>());
        waiting.extend(step.children().into_iter().rev());
    }
    found
}

fn with_scan(plan: Plan, scan: &Plan) -> PlanResult<Plan> {
    let replace = |step: Plan| {
        Ok(if step.is::<TableScanExec>() { Transformed::yes(scan.clone()) } else { Transformed::no(step) })
    };
    Ok(plan.transform_up(replace)?.data)
}

fn to_bytes(value: &impl Serialize) -> Result<Bytes> {
    Ok(postcard::to_stdvec(value).map_err(Error::internal)?.into())
}

fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(Error::internal)
}
