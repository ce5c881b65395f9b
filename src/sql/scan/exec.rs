//! The scan as a node of a physical plan.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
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
use futures::lock::Mutex;
use futures::{Stream, StreamExt, TryStreamExt, stream};

use super::lane::{Lane, Step, Visit};
use super::runtime_filters::{Origin, RuntimeFilter};
use super::statistics;
use super::totals::Tally;
use crate::error::{Error, Result};
use crate::monitor::Technique;
use crate::table::{ScanWork, Task};
use crate::types::{Column, bytes_of};

/// Fewer rows than this are not worth another thread.
pub(super) const ROWS_PER_LANE: u64 = 32 << 10;
const MIN_BYTES_OF_CHANGES: usize = 128 << 10;
/// Waiting for the first lane only saves work, so no lane depends on its being read at all.
const MAX_WAIT_FOR_FIRST_LANE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(in crate::sql) struct TableScanExec {
    pub(super) plan: Arc<ScanWork>,
    /// The version that it reads, if workers may read it instead.
    #[cfg(feature = "workers")]
    pub(super) shareable: Option<crate::table::Snapshot>,
    conditions: Vec<Expr>,
    pub limit: Option<usize>,
    pub(super) runtime_filters: Vec<RuntimeFilter>,
    pub(super) visits: OnceLock<Arc<[Visit]>>,
    /// Held by the first lane of a top-k until its best rows have set a bound for the others.
    head_start: Arc<Mutex<()>>,
    /// Takes the blocks that it can aggregate, which then give no rows.
    tally: Option<Arc<parking_lot::Mutex<Tally>>>,
    properties: Arc<PlanProperties>,
    statistics: OnceLock<Arc<Statistics>>,
}

impl TableScanExec {
    pub fn new(plan: Arc<ScanWork>, conditions: &[Expr], limit: Option<usize>, lanes: usize) -> Self {
        let equivalences = EquivalenceProperties::new(plan.schema().clone());
        let properties = PlanProperties::new(
            equivalences,
            Partitioning::UnknownPartitioning(lanes),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        let (runtime_filters, visits, head_start, statistics) = Default::default();
        Self {
            plan,
            #[cfg(feature = "workers")]
            shareable: None,
            conditions: conditions.to_vec(),
            limit,
            runtime_filters,
            visits,
            head_start,
            tally: None,
            properties: Arc::new(properties),
            statistics,
        }
    }

    pub fn rows(&self) -> u64 {
        self.plan.tasks.iter().map(Task::rows).sum()
    }

    pub fn is_limited(&self) -> bool {
        self.limit.is_some()
    }

    pub(super) fn tallying(&self, tally: &Arc<parking_lot::Mutex<Tally>>) -> Self {
        Self { tally: Some(tally.clone()), ..self.clone() }
    }

    /// Whether it reads the table that the statement changes, and has partitions to choose among.
    pub fn is_prunable_target(&self) -> bool {
        self.plan.columns().contains(&Column::row_address()) && self.plan.candidates.len() > 1
    }

    /// Whether it has the runtime filter with this id.
    pub fn heeds(&self, id: u64) -> bool {
        self.runtime_filters.iter().any(|filter| filter.condition.expression_id() == Some(id))
    }

    pub(super) fn with_origin(&self, id: u64, origin: &Origin) -> Self {
        if matches!(origin, Origin::Join(_)) {
            // A join with nothing on its other side never starts the scan.
            self.plan.monitor.credit_rest_to(Technique::Join);
        }
        let mut scan = self.clone();
        let filters = scan.runtime_filters.iter_mut().filter(|filter| filter.condition.expression_id() == Some(id));
        filters.for_each(|filter| filter.origin = origin.clone());
        scan
    }

    pub fn lanes(&self) -> usize {
        self.properties.partitioning.partition_count()
    }

    /// Each step is chosen only when it is asked for, by the filters as they are then.
    fn steps(&self, index: usize) -> impl Stream<Item = Result<Step>> + use<> {
        let ranking = self.runtime_filters.iter().find_map(RuntimeFilter::ranking);
        let visits = self.visits.get_or_init(|| Visit::all(&self.plan, ranking.as_ref(), self.limit.is_some()));
        let mut lane = Lane::new(self.plan.clone(), visits.clone(), &self.runtime_filters, index, self.lanes());
        let mut lead = (index == 0 && ranking.is_some()).then(|| self.head_start.try_lock_owned()).flatten();
        let follows = (index > 0 && ranking.is_some()).then(|| self.head_start.clone());
        let mut has_started = false;
        let steps = stream::iter(std::iter::from_fn(move || {
            let step = lane.next_step().transpose();
            if std::mem::replace(&mut has_started, true) || step.is_none() {
                drop(lead.take());
            }
            step
        }));
        stream::once(async move {
            if let Some(head_start) = follows {
                _ = tokio::time::timeout(MAX_WAIT_FOR_FIRST_LANE, head_start.lock()).await;
            }
            steps
        })
        .flatten()
    }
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
            .try_fold(TreeNodeRecursion::Continue, |so_far, filter| so_far.visit_sibling(|| visit(&filter.condition)))
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> PlanResult<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    /// A recursive query runs its plan again, and the filters of the last run no longer hold.
    fn reset_state(self: Arc<Self>) -> PlanResult<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { runtime_filters: Vec::new(), visits: OnceLock::new(), ..Self::clone(&self) }))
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
            offered.parent_filters.into_iter().filter_map(|offer| RuntimeFilter::new(offer.filter)).peekable();
        if hints.peek().is_none() || self.limit.is_some() {
            return Ok(declined);
        }
        let runtime_filters = self.runtime_filters.iter().cloned().chain(hints).collect();
        Ok(declined.with_updated_node(Arc::new(Self { runtime_filters, statistics: OnceLock::new(), ..self.clone() })))
    }

    fn execute(&self, lane: usize, context: Arc<TaskContext>) -> PlanResult<SendableRecordBatchStream> {
        let (limit, tally) = (self.limit, self.tally.clone());
        // A lone lane decodes ahead on the other cores, unless what it reads first may make the rest needless.
        let reads_ahead =
            self.lanes() == 1 && self.plan.tasks.len() > 1 && limit.is_none() && self.runtime_filters.is_empty();
        // A few scattered rows cost as much as the blocks that hold them.
        let block_rows = u64::from(self.plan.partitions.block_rows);
        // A scan that aggregates gives no rows for long, while a worker has other calls to answer.
        let takes_turns = self.plan.source.is_none();
        let is_large = move |task: &Task| (task.positions.len() as u64).min(task.rows() * block_rows) >= ROWS_PER_LANE;
        let start = move |step: Result<Step>| {
            let tally = tally.clone();
            async move {
                let step = step?;
                if takes_turns {
                    tokio::task::yield_now().await;
                }
                let is_worth_a_thread = reads_ahead && is_large(&step.task);
                let read = async move { step.read(limit, tally.as_deref()) };
                match is_worth_a_thread {
                    true => SpawnedTask::spawn(read).join_unwind().await.map_err(Error::internal)?,
                    false => read.await,
                }
            }
        };
        let window =
            if reads_ahead && is_large(&self.plan.tasks[0]) { context.session_config().target_partitions() } else { 1 };
        let tasks = self.steps(lane).map(start).buffered(window);
        let batches = tasks.map_ok(|batches| stream::iter(batches).map(Ok::<_, Error>)).try_flatten().err_into();
        let reads_changes = self.plan.tasks.first().is_some_and(|task| task.change.is_some());
        let batches = if reads_changes && limit.is_none() { joining_small(batches).boxed() } else { batches.boxed() };
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

/// Scattered changes leave each task a few rows, and every operator above has a cost for each batch.
fn joining_small(batches: impl Stream<Item = PlanResult<RecordBatch>>) -> impl Stream<Item = PlanResult<RecordBatch>> {
    stream::try_unfold(Box::pin(batches.fuse()), |mut input| async move {
        let (mut held, mut bytes) = (Vec::new(), 0);
        while bytes < MIN_BYTES_OF_CHANGES
            && let Some(batch) = input.try_next().await?
        {
            bytes += bytes_of(batch.columns()) + batch.num_rows();
            held.push(batch);
        }
        let Some(schema) = held.first().map(RecordBatch::schema) else { return Ok(None) };
        Ok(Some((concat_batches(&schema, &held)?, input)))
    })
}

impl DisplayAs for TableScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns: Vec<String> = self.plan.columns().iter().map(ToString::to_string).collect();
        write!(f, "TableScan: columns=[{}]", columns.join(", "))?;
        self.limit.iter().try_for_each(|limit| write!(f, ", limit={limit}"))?;
        self.conditions.iter().try_for_each(|condition| write!(f, ", filter={condition}"))
    }
}

impl fmt::Debug for TableScanExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}
