//! A stage of a plan: the workers that run it, and what each does with its rows.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, internal_datafusion_err, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties};
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Physical, Plan};
use crate::table::Delegation;

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Job {
    /// Gives the plan's rows.
    Give,
    /// Runs the plan on one partition after another, and gives its rows with a last column for the partition's rank.
    Rank(Vec<u64>),
    /// Stores the rows under these ids, and gives one that describes the partitions, with the task's rank.
    Store { delegation: Arc<Delegation>, ids: Range<u64>, rank: u64 },
}

impl Job {
    /// Nothing is claimed of the rows but their types.
    pub fn properties(&self, plan: &Plan) -> Arc<PlanProperties> {
        let rank = Arc::new(Field::new("rank", DataType::UInt64, false));
        let (schema, lanes) = match self {
            Self::Give => (plan.schema(), plan.properties().partitioning.partition_count()),
            Self::Rank(_) => (Arc::new(Schema::new([&plan.schema().fields()[..], &[rank]].concat())), 1),
            Self::Store { .. } => return Self::of_descriptions(),
        };
        properties(schema, lanes)
    }

    pub fn of_descriptions() -> Arc<PlanProperties> {
        let fields = [("written", DataType::LargeBinary), ("rank", DataType::UInt64)];
        properties(Arc::new(Schema::new(Vec::from(fields.map(|(name, kind)| Field::new(name, kind, false))))), 1)
    }
}

fn properties(schema: Arc<Schema>, lanes: usize) -> Arc<PlanProperties> {
    let (known, lanes) = (EquivalenceProperties::new(schema), Partitioning::UnknownPartitioning(lanes));
    Arc::new(PlanProperties::new(known, lanes, EmissionType::Incremental, Boundedness::Bounded))
}

/// Heads a stage on the coordinator. On each worker a `TaskExec` takes its place.
#[derive(Clone)]
pub(super) struct StageExec {
    pub input: Plan,
    /// At least one, and all with one kind of job.
    pub tasks: Arc<[(Url, Job)]>,
    properties: Arc<PlanProperties>,
}

impl StageExec {
    pub fn new(input: Plan, tasks: Vec<(Url, Job)>) -> Self {
        Self { properties: tasks[0].1.properties(&input), input, tasks: tasks.into() }
    }

    /// The stage that a plan is, or that it shuffles or broadcasts.
    pub fn heading(plan: &Plan) -> Result<&Self> {
        let below = || plan.children().into_iter().find_map(|input| input.downcast_ref());
        plan.downcast_ref().or_else(below).ok_or_else(|| internal_datafusion_err!("a stage has no head"))
    }
}

impl fmt::Debug for StageExec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl DisplayAs for StageExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl ExecutionPlan for StageExec {
    fn name(&self) -> &str {
        "StageExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Physical) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        let input = children.pop().ok_or_else(|| internal_datafusion_err!("a stage lost its plan"))?;
        Ok(Arc::new(Self { input, ..Self::clone(&self) }))
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        internal_err!("a stage was run before it was sent")
    }
}
