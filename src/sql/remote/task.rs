//! One stage on one worker.

use std::fmt;
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use arrow::array::timezone::Tz;
use arrow::array::{ArrayRef, LargeBinaryArray, RecordBatch, UInt64Array};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::metrics::{Count, Label, Metric, MetricValue, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, execute_stream};
use datafusion_distributed::WorkerToCoordinatorMsg;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

use super::job::Job;
use super::stages::scan_of;
use super::{Physical, Plan, to_bytes, with_scan};
use crate::compute::{Failure, Remedy};
use crate::error::{Error, ErrorKind};
use crate::monitor::{Monitor, ScanReport};
use crate::sql::compile_expression;
use crate::sql::query::panic_error;
use crate::sql::statements::assigned;
use crate::table::{Delegation, Outpost};
use crate::types::UTC;

const REPORT_LABEL: &str = "firndb_report";

type Rows = BoxStream<'static, Result<RecordBatch>>;

/// It travels as the label of a metric, which is all that a worker can send when its task is over.
#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    pub threads: usize,
    /// By their places among the attempt's scans.
    pub scans: Vec<(usize, ScanReport)>,
}

impl Report {
    pub fn within(reply: &WorkerToCoordinatorMsg) -> Option<Self> {
        let WorkerToCoordinatorMsg::TaskMetrics(task) = reply else { return None };
        let mut labels = task.pre_order_plan_metrics.iter().flat_map(MetricsSet::iter).flat_map(|it| it.labels());
        serde_json::from_str(labels.find(|label| label.name() == REPORT_LABEL)?.value()).ok()
    }
}

#[derive(Clone)]
pub(super) struct TaskExec {
    plan: Plan,
    job: Job,
    /// As the coordinator names it.
    worker: String,
    scans: Vec<(usize, Monitor)>,
    outpost: Arc<Outpost>,
    properties: Arc<PlanProperties>,
}

impl TaskExec {
    pub fn new(plan: Plan, job: Job, worker: String, scans: Vec<(usize, Monitor)>, outpost: Arc<Outpost>) -> Self {
        Self { properties: job.properties(&plan), plan, job, worker, scans, outpost }
    }

    async fn rows(self, lane: usize, context: Arc<TaskContext>) -> Result<Rows> {
        Ok(match self.job.clone() {
            Job::Give => self.plan.execute(lane, context)?.boxed(),
            Job::Rank(ranks) => self.ranked(ranks, context)?,
            Job::Store { delegation, ids, rank } => {
                stream::iter([self.store(delegation, ids, rank, context).await]).boxed()
            }
        })
    }

    fn ranked(self, ranks: Vec<u64>, context: Arc<TaskContext>) -> Result<Rows> {
        let (scan, schema) = (scan_of(&self.plan)?, self.schema());
        let (partitions, mut wanted) = (scan.by_partition().zip(ranks), scan.limit.unwrap_or(usize::MAX));
        let rows_of = move |(partition, rank)| {
            let schema = schema.clone();
            let with_rank = move |batch: Result<RecordBatch>| {
                let (_, mut columns, rows) = batch?.into_parts();
                columns.push(Arc::new(UInt64Array::from_value(rank, rows)));
                Ok(RecordBatch::try_new(schema.clone(), columns)?)
            };
            let plan = with_scan(self.plan.clone(), &(Arc::new(partition) as Plan))?;
            Ok::<_, DataFusionError>(plan.execute(0, context.clone())?.map(with_rank))
        };
        let mut batches = stream::iter(partitions).map(rows_of).try_flatten().boxed();
        // Once it has given enough, it reads nothing more.
        let limited = stream::poll_fn(move |waker| {
            let next = if wanted == 0 { None } else { std::task::ready!(batches.poll_next_unpin(waker)) };
            wanted = wanted.saturating_sub(next.iter().flatten().map(RecordBatch::num_rows).sum());
            next.into()
        });
        Ok(limited.boxed())
    }

    /// If this is dropped, the writer finds its rows cut short, and deletes what it wrote.
    async fn store(
        &self,
        delegation: Arc<Delegation>,
        ids: Range<u64>,
        rank: u64,
        context: Arc<TaskContext>,
    ) -> Result<RecordBatch> {
        let zone: Tz = context.session_config().options().execution.time_zone.as_deref().unwrap_or(UTC).parse()?;
        let (sender, mut receiver) = tokio::sync::mpsc::channel::<Option<RecordBatch>>(2);
        let outpost = self.outpost.clone();
        let writer = tokio::task::spawn_blocking(move || {
            let cut_short = || Error::new(ErrorKind::Cancelled, "the rows were cut short");
            let batches = std::iter::from_fn(|| receiver.blocking_recv().ok_or_else(cut_short).transpose());
            let columns = delegation.given_columns();
            let batches = batches.map(|batch| assigned(&batch?, &delegation.table, &columns, zone));
            delegation.write(&outpost, compile_expression, ids, batches)
        });
        // Types that can never convert are an error even if there are no rows.
        let nothing = stream::iter([Ok(RecordBatch::new_empty(self.plan.schema()))]);
        let mut batches = nothing.chain(execute_stream(self.plan.clone(), context)?);
        while let Some(batch) = batches.try_next().await?
            && sender.send(Some(batch)).await.is_ok()
        {}
        _ = sender.send(None).await;
        let Some(mut written) = writer.await.map_err(Error::internal)?? else {
            return Err(Failure::new(&Error::internal("a worker had too few ids"), Some(Remedy::MoreIds)).carried());
        };
        let description = LargeBinaryArray::from_vec(vec![&to_bytes(&written)?]);
        let columns: Vec<ArrayRef> = vec![Arc::new(description), Arc::new(UInt64Array::from_value(rank, 1))];
        written.hand_on();
        Ok(RecordBatch::try_new(self.schema(), columns)?)
    }
}

impl fmt::Debug for TaskExec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl DisplayAs for TaskExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl ExecutionPlan for TaskExec {
    fn name(&self) -> &str {
        "TaskExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    /// The plan is hidden, so that nothing changes it and its metrics are not sent.
    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Physical) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
    }

    fn execute(&self, lane: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (rows, worker) = (stream::once(self.clone().rows(lane, context)).try_flatten(), self.worker.clone());
        // Left to the transport, a panic would end the rows as if they were all there.
        let rows =
            AssertUnwindSafe(rows).catch_unwind().map(|it| it.unwrap_or_else(|panic| Err(panic_error(&*panic).into())));
        let blame = move |error: Error| match error.kind() {
            // These may be the fault of its machine and not of the statement.
            ErrorKind::Io | ErrorKind::Corrupt | ErrorKind::NotFound | ErrorKind::Internal => error.within(&worker),
            ErrorKind::LimitExceeded if error.to_string().contains("MEMORY_LIMIT") => {
                error.within(format_args!("{worker}, whose limit is its --memory-limit"))
            }
            _ => error,
        };
        let rows = rows.map_err(move |error| Failure::within(error, &blame).carried());
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        let scans = self.scans.iter().map(|(place, monitor)| (*place, monitor.report())).collect();
        let report = serde_json::to_string(&Report { threads: self.outpost.workers.threads(), scans }).ok()?;
        let value = MetricValue::Count { name: REPORT_LABEL.into(), count: Count::new() };
        let mut metrics = MetricsSet::new();
        metrics.push(Arc::new(Metric::new_with_labels(value, None, vec![Label::new(REPORT_LABEL, report)])));
        Some(metrics)
    }
}
