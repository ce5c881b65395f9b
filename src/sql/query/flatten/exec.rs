//! Runs FLATTEN, and teaches DataFusion to plan it.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use arrow::array::RecordBatch;
use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result, internal_datafusion_err};
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{LogicalPlan, UserDefinedLogicalNode};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::coop::make_cooperative;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PhysicalExpr, PlanProperties,
};
use datafusion::physical_planner::{DefaultPhysicalPlanner, ExtensionPlanner, PhysicalPlanner};
use futures::{TryStreamExt, stream};

use super::expansion::Expansion;
use super::{Flatten, Options};

type Plan = Arc<dyn ExecutionPlan>;

#[derive(Debug)]
pub(in crate::sql::query) struct FlattenPlanner;

#[async_trait]
impl QueryPlanner for FlattenPlanner {
    async fn create_physical_plan(&self, plan: &LogicalPlan, session: &dyn Session) -> Result<Plan> {
        DefaultPhysicalPlanner::with_extension_planners(vec![Arc::new(Self)]).create_physical_plan(plan, session).await
    }
}

#[async_trait]
impl ExtensionPlanner for FlattenPlanner {
    async fn plan_extension(
        &self,
        _: &dyn PhysicalPlanner,
        step: &dyn UserDefinedLogicalNode,
        _: &[&LogicalPlan],
        inputs: &[Plan],
        _: &dyn Session,
        _: &PhysicalPlanningContext,
    ) -> Result<Option<Plan>> {
        let flatten = step.as_any().downcast_ref::<Flatten>().zip(inputs.first());
        flatten.map(|(flatten, input)| FlattenExec::above(Arc::clone(input), Arc::clone(&flatten.options))).transpose()
    }
}

#[derive(Debug)]
pub(in crate::sql) struct FlattenExec {
    input: Plan,
    pub options: Arc<Options>,
    /// The position of the input column to expand.
    source: usize,
    /// The input rows that all partitions have taken so far, which SEQ counts.
    rows_taken: Arc<AtomicI64>,
    properties: Arc<PlanProperties>,
}

impl FlattenExec {
    /// Whether it gives SEQ, which one counter must do for all rows.
    #[cfg(feature = "workers")]
    pub fn numbers_rows(&self) -> bool {
        self.schema().fields().iter().any(|field| self.options.part(field.name()) == Some(super::Part::Seq))
    }

    pub fn above(input: Plan, options: Arc<Options>) -> Result<Plan> {
        let (columns, known) = (input.schema(), input.properties());
        let source = columns.index_of(&options.source)?;
        let kept: Vec<_> = (0..columns.fields().len()).filter(|at| *at != source).collect();
        // What is known of the input's values is false of those that are filled in.
        let properties = Arc::new(PlanProperties::new(
            EquivalenceProperties::new(Arc::new(columns.project(&kept)?)),
            Partitioning::UnknownPartitioning(known.partitioning.partition_count()),
            known.emission_type,
            known.boundedness,
        ));
        Ok(Arc::new(Self { input, options, source, rows_taken: Arc::default(), properties }))
    }
}

impl DisplayAs for FlattenExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Flatten: {}", self.options.source)
    }
}

impl ExecutionPlan for FlattenExec {
    fn name(&self) -> &str {
        "Flatten"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        let input = children.pop().ok_or_else(|| internal_datafusion_err!("FLATTEN lost its input"))?;
        Self::above(input, Arc::clone(&self.options))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (options, rows_taken, schema) = (Arc::clone(&self.options), Arc::clone(&self.rows_taken), self.schema());
        let (source, batch_rows) = (self.source, context.session_config().batch_size());
        let expand = move |mut parents: RecordBatch| {
            let first_seq = rows_taken.fetch_add(parents.num_rows() as i64, Ordering::Relaxed) + 1;
            let sources = parents.remove_column(source);
            let mut expansion = Expansion::new(Arc::clone(&options), parents, &sources, first_seq);
            let schema = Arc::clone(&schema);
            let batches = std::iter::from_fn(move || expansion.next_batch(&schema, batch_rows).transpose());
            stream::iter(batches).map_err(DataFusionError::from)
        };
        let batches = self.input.execute(partition, context)?.map_ok(expand).try_flatten();
        // One input row may give batches for minutes, during which the query must still be able to stop.
        Ok(make_cooperative(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches))))
    }
}
