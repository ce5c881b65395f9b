//! The step that stands on the coordinator for a part of the plan that workers run.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result, internal_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream as Rows, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use url::Url;

use super::attempt::Attempt;
use super::job::Job;
use super::stages::Stages;
use super::{Destination, Physical, Plan, steps_of};
use crate::compute::{Cluster, Failure, Remedy};
use crate::sql::query::WORKERS_STEP;

/// Ids are reserved before it is known how many rows there will be. Each further attempt gets so many times more.
const IDS_GROWTH: u64 = 32;

#[derive(Clone)]
pub(super) struct WorkersExec {
    part: Plan,
    cluster: Arc<Cluster>,
    /// With one, the workers store the rows, and give only descriptions of the partitions.
    destination: Option<Arc<Destination>>,
    properties: Arc<PlanProperties>,
    /// Its attempt, until the workers have reported.
    unreported: Arc<Mutex<Vec<Attempt>>>,
}

impl WorkersExec {
    pub fn new(part: Plan, cluster: &Arc<Cluster>, destination: Option<Arc<Destination>>) -> Self {
        let properties = destination.as_ref().map_or_else(|| part.properties().clone(), |_| Job::of_descriptions());
        Self { part, cluster: cluster.clone(), destination, properties, unreported: Arc::default() }
    }

    /// Tries again for as long as no row has been handed on, and something may make a difference.
    async fn start(self, context: Arc<TaskContext>) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let (mut workers, mut ids_factor) = (self.cluster.likely_workers(), 1);
        // Before giving up, all are asked once more: one may have been restarted since it, or its connection, was lost.
        let mut may_ask_again = true;
        loop {
            let (attempt, mut rows) = self.attempt(&workers, ids_factor, &context)?;
            let first = match &self.destination {
                Some(destination) => destination.collect(&mut rows).await,
                None => rows.try_next().await.map(Vec::from_iter),
            };
            let failure = match first {
                Ok(first) => {
                    self.unreported.lock().push(attempt.clone());
                    let (cluster, reports) = (self.cluster.clone(), reports(vec![self]));
                    let rest = rows.map_err(move |error| reported(failure_of(&attempt, error), &cluster));
                    return Ok(stream::iter(first).map(Ok).chain(rest).chain(reports).boxed());
                }
                Err(error) => failure_of(&attempt, error),
            };
            match &failure.remedy {
                Some(Remedy::MoreIds) => ids_factor *= IDS_GROWTH,
                Some(Remedy::Avoid(lost)) if workers.len() > 1 && workers.iter().any(|it| it.as_str() == lost) => {
                    self.cluster.note_lost(lost);
                    workers.retain(|worker| worker.as_str() != lost);
                }
                Some(Remedy::Avoid(_)) if may_ask_again => {
                    self.cluster.forget_losses();
                    (workers, may_ask_again) = (self.cluster.workers.clone(), false);
                }
                _ => return Err(reported(failure, &self.cluster)),
            }
        }
    }

    fn attempt(&self, workers: &[Url], ids_factor: u64, context: &TaskContext) -> Result<(Attempt, Rows)> {
        let stages = Stages::new(&self.part, workers)?;
        let head = match &self.destination {
            Some(destination) => stages.stored(self.part.clone(), destination, ids_factor)?,
            None => stages.gathered(self.part.clone())?,
        };
        let attempt = Attempt::new(&self.cluster, stages.monitors.into_inner());
        attempt.run(head, context).map(|rows| (attempt, rows))
    }
}

fn failure_of(attempt: &Attempt, error: DataFusionError) -> Failure {
    attempt.undelivered().unwrap_or_else(|| Failure::within(error, |error| error))
}

fn reported(failure: Failure, cluster: &Cluster) -> DataFusionError {
    let is_lost = matches!(failure.remedy, Some(Remedy::Avoid(_)));
    let error = failure.into_error();
    if is_lost { error.within(format_args!("warehouse {}", cluster.name)) } else { error }.into()
}

/// No rows, but it ends only when the workers have said what they read.
fn reports(steps: Vec<WorkersExec>) -> impl Stream<Item = Result<RecordBatch>> {
    let end = async |step: WorkersExec| {
        let attempts = std::mem::take(&mut *step.unreported.lock());
        for attempt in attempts {
            attempt.end().await;
        }
        None
    };
    stream::iter(steps).filter_map(end)
}

/// A plan's rows. They end once the statement's figures are whole, even if a limit left some workers' rows unread.
pub(in crate::sql) fn execute_stream(plan: Plan, context: Arc<TaskContext>) -> Result<Rows> {
    let steps: Vec<WorkersExec> = steps_of(&plan).into_iter().cloned().collect();
    let rows = datafusion::physical_plan::execute_stream(plan, context)?;
    if steps.is_empty() {
        return Ok(rows);
    }
    Ok(Box::pin(RecordBatchStreamAdapter::new(rows.schema(), rows.chain(reports(steps)))))
}

impl fmt::Debug for WorkersExec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{WORKERS_STEP}: warehouse={}, workers={}", self.cluster.name, self.cluster.workers.len())
    }
}

impl DisplayAs for WorkersExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl ExecutionPlan for WorkersExec {
    fn name(&self) -> &str {
        WORKERS_STEP
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.part]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Physical) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        let part = children.pop().ok_or_else(|| internal_datafusion_err!("the workers' part of a plan is lost"))?;
        Ok(Arc::new(Self { part, ..Self::clone(&self) }))
    }

    /// Nothing is sent until a row is wanted, by when the subqueries and the joins above have run.
    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<Rows> {
        let rows = stream::once(self.clone().start(context)).try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows)))
    }
}
