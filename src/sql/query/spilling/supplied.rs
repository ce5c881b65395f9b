//! Streams that have already been started, as the input of an operator.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream as Rows, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PhysicalExpr, PlanProperties,
};
use parking_lot::Mutex;

pub(super) struct SuppliedExec {
    lanes: Mutex<Vec<Option<Rows>>>,
    properties: Arc<PlanProperties>,
}

impl SuppliedExec {
    /// Stands in for the plan that the lanes come from.
    pub fn like(plan: &Arc<dyn ExecutionPlan>, lanes: Vec<Rows>) -> Arc<dyn ExecutionPlan> {
        Arc::new(Self {
            lanes: Mutex::new(lanes.into_iter().map(Some).collect()),
            properties: plan.properties().clone(),
        })
    }

    pub fn of(rows: Rows) -> Arc<dyn ExecutionPlan> {
        let (known, one_lane) = (EquivalenceProperties::new(rows.schema()), Partitioning::UnknownPartitioning(1));
        let properties =
            Arc::new(PlanProperties::new(known, one_lane, EmissionType::Incremental, Boundedness::Bounded));
        Arc::new(Self { lanes: Mutex::new(vec![Some(rows)]), properties })
    }
}

impl fmt::Debug for SuppliedExec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl DisplayAs for SuppliedExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl ExecutionPlan for SuppliedExec {
    fn name(&self) -> &str {
        "SuppliedExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(&self, lane: usize, _: Arc<TaskContext>) -> Result<Rows> {
        let rows = self.lanes.lock().get_mut(lane).and_then(Option::take);
        rows.ok_or_else(|| internal_datafusion_err!("a lane of a join was read twice"))
    }
}
