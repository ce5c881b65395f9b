//! The scan as a node of a physical plan.

use std::fmt;
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use datafusion::common::config::ConfigOptions;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result as PlanResult, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::filter_pushdown::{
    ChildPushdownResult, FilterPushdownPhase, FilterPushdownPropagation, PushedDown,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, StatisticsArgs,
};
use futures::{StreamExt, TryStreamExt, stream};

use super::runtime_filters::{RuntimeFilters, is_runtime_filter};
use super::statistics;
use crate::error::{Error, Result};
use crate::prune::Filter;
use crate::table::{ScanPlan, Task};

/// Fewer rows than this are not worth another thread.
const ROWS_PER_LANE: u64 = 32 << 10;

#[derive(Clone)]
pub(super) struct TableScanExec {
    plan: Arc<ScanPlan>,
    partitions_total: u64,
    conditions: Vec<Expr>,
    limit: Option<usize>,
    runtime_filters: Vec<Arc<dyn PhysicalExpr>>,
    properties: Arc<PlanProperties>,
    statistics: OnceLock<Arc<Statistics>>,
}

impl TableScanExec {
    pub fn new(
        plan: Arc<ScanPlan>,
        partitions_total: u64,
        conditions: &[Expr],
        limit: Option<usize>,
        max_lanes: usize,
    ) -> Self {
        let rows: u64 = plan.tasks.iter().map(Task::rows).sum();
        let lanes = if limit.is_some() {
            1
        } else {
            max_lanes.min(plan.tasks.len()).min((rows / ROWS_PER_LANE) as usize).max(1)
        };
        let equivalences = EquivalenceProperties::new(plan.schema().clone());
        let properties = PlanProperties::new(
            equivalences,
            Partitioning::UnknownPartitioning(lanes),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        let (runtime_filters, statistics) = Default::default();
        Self {
            plan,
            partitions_total,
            conditions: conditions.to_vec(),
            limit,
            runtime_filters,
            properties: Arc::new(properties),
            statistics,
        }
    }

    fn lanes(&self) -> usize {
        self.properties.partitioning.partition_count()
    }
}

fn read(plan: &ScanPlan, task: usize, runtime_filter: &Filter, limit: Option<usize>) -> Result<Vec<RecordBatch>> {
    let task = &plan.tasks[task];
    if runtime_filter.keeps_all() { plan.read(task, limit) } else { plan.read_narrowed(task, runtime_filter, limit) }
}

impl ExecutionPlan for TableScanExec {
    fn name(&self) -> &str {
        "TableScan"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> PlanResult<TreeNodeRecursion>,
    ) -> PlanResult<TreeNodeRecursion> {
        self.runtime_filters
            .iter()
            .try_fold(TreeNodeRecursion::Continue, |so_far, filter| so_far.visit_sibling(|| visit(filter)))
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> PlanResult<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    /// A recursive query runs its plan again, and the filters of the last run no longer hold.
    fn reset_state(self: Arc<Self>) -> PlanResult<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { runtime_filters: Vec::new(), ..Self::clone(&self) }))
    }

    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], arguments: &StatisticsArgs) -> PlanResult<Arc<Statistics>> {
        if arguments.partition().is_some() && self.lanes() > 1 {
            return Ok(Arc::new(Statistics::new_unknown(&self.schema())));
        }
        let is_whole = self.limit.is_none() && self.runtime_filters.is_empty();
        Ok(self.statistics.get_or_init(|| Arc::new(statistics::of(&self.plan, is_whole))).clone())
    }

    /// Takes filters from joins and top-k as hints: the operators above still apply them.
    fn handle_child_pushdown_result(
        &self,
        _: FilterPushdownPhase,
        offered: ChildPushdownResult,
        _: &ConfigOptions,
    ) -> PlanResult<FilterPushdownPropagation<Arc<dyn ExecutionPlan>>> {
        let declined =
            FilterPushdownPropagation::with_parent_pushdown_result(vec![PushedDown::No; offered.parent_filters.len()]);
        let mut hints =
            offered.parent_filters.into_iter().map(|offer| offer.filter).filter(is_runtime_filter).peekable();
        if hints.peek().is_none() || self.limit.is_some() {
            return Ok(declined);
        }
        let runtime_filters = self.runtime_filters.iter().cloned().chain(hints).collect();
        Ok(declined.with_updated_node(Arc::new(Self { runtime_filters, statistics: OnceLock::new(), ..self.clone() })))
    }

    fn execute(&self, lane: usize, context: Arc<TaskContext>) -> PlanResult<SendableRecordBatchStream> {
        let (plan, limit, mut runtime_filters) =
            (self.plan.clone(), self.limit, RuntimeFilters::new(&self.runtime_filters));
        // A lone lane decodes ahead on the other cores, unless what it reads first may make the rest needless.
        let reads_ahead =
            self.lanes() == 1 && plan.tasks.len() > 1 && limit.is_none() && self.runtime_filters.is_empty();
        let start = move |task: usize| {
            let (plan, filter) = (plan.clone(), runtime_filters.current(plan.columns()));
            async move {
                let hands_over = reads_ahead && plan.tasks[task].rows() >= ROWS_PER_LANE;
                let work = move || read(&plan, task, &*filter?, limit);
                if hands_over {
                    SpawnedTask::spawn(async { work() }).join_unwind().await.map_err(Error::internal)?
                } else {
                    work()
                }
            }
        };
        let window = if reads_ahead && self.plan.tasks[0].rows() >= ROWS_PER_LANE {
            context.session_config().target_partitions()
        } else {
            1
        };
        let tasks = stream::iter((lane..self.plan.tasks.len()).step_by(self.lanes())).map(start).buffered(window);
        let batches = tasks.map_ok(|batches| stream::iter(batches).map(Ok::<_, Error>)).try_flatten().err_into();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

impl DisplayAs for TableScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kept: std::collections::HashSet<_> = self.plan.tasks.iter().map(|task| task.partition).collect();
        let columns: Vec<String> = self.plan.columns().iter().map(ToString::to_string).collect();
        let (table, total) = (self.plan.source.table.full_name(), self.partitions_total);
        write!(f, "TableScan: {table}, partitions={} of {total}, columns=[{}]", kept.len(), columns.join(", "))?;
        self.conditions.iter().try_for_each(|condition| write!(f, ", filter={condition}"))
    }
}

impl fmt::Debug for TableScanExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}
