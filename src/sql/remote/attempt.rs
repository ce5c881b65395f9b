//! One try at running some stages: it sends each worker its tasks, and learns afterwards what they read.

use std::sync::Arc;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion_distributed::{
    ChannelResolver, CoordinatorToWorkerMsg, DistributedExec, DistributedExt, ExecuteTaskRequest, GetWorkerInfoRequest,
    GetWorkerInfoResponse, MaybeEncoded, RouteTasksEvent, RouteTasksEventResponse, SetPlanRequest, WorkerChannel,
    WorkerToCoordinatorMsg,
};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tonic::codegen::http::HeaderMap;
use url::Url;

use super::Plan;
use super::codec::{Encoder, ParcelExec, Step};
use super::job::StageExec;
use super::resources::TIME_ZONE_HEADER;
use super::task::Report;
use crate::compute::{Cluster, Failure, Links};
use crate::error::Error;
use crate::monitor::Monitor;
use crate::store::network;

/// What each connection may hold of rows that have arrived and are not wanted yet.
const BUFFER_BYTES: usize = 16 << 20;

/// Clones are the same attempt.
#[derive(Clone)]
pub(super) struct Attempt(Arc<Shared>);

struct Shared {
    cluster: Arc<Cluster>,
    monitors: Vec<Monitor>,
    has_ended: watch::Sender<bool>,
    /// Each ends once its worker knows that the attempt has.
    reports: Mutex<Vec<JoinHandle<Option<Report>>>>,
    undelivered: Mutex<Option<Failure>>,
}

impl Attempt {
    /// `monitors` are those of the scans, in the order by which the stages know them.
    pub fn new(cluster: &Arc<Cluster>, monitors: Vec<Monitor>) -> Self {
        let (has_ended, reports, undelivered) = Default::default();
        Self(Arc::new(Shared { cluster: cluster.clone(), monitors, has_ended, reports, undelivered }))
    }

    /// `head` is what the coordinator runs, with the stages below it.
    pub fn run(&self, head: Plan, context: &TaskContext) -> Result<SendableRecordBatchStream> {
        let mut config = context.session_config().clone();
        config.set_distributed_channel_resolver(self.clone());
        config.set_distributed_user_codec(Encoder);
        config.set_distributed_route_tasks_handler(route);
        config.set_distributed_worker_connection_buffer_budget_bytes(BUFFER_BYTES)?;
        let context = TaskContext::default().with_session_config(config).with_runtime(context.runtime_env());
        DistributedExec::new(head).execute(0, Arc::new(context))
    }

    /// Why a task did not reach its worker, if one did not. Those that waited for it know only that it never came.
    pub fn undelivered(&self) -> Option<Failure> {
        self.0.undelivered.lock().take()
    }

    /// Tells the workers that nothing more is wanted, and adds what they read to the statement's figures.
    pub async fn end(&self) {
        self.0.has_ended.send_replace(true);
        let reports = std::mem::take(&mut *self.0.reports.lock());
        for report in futures::future::join_all(reports).await.into_iter().flatten().flatten() {
            self.0.cluster.note_threads(report.threads);
            for (place, scan) in report.scans {
                self.0.monitors.get(place).into_iter().zip([scan]).for_each(|(monitor, scan)| monitor.add_report(scan));
            }
        }
    }

    fn note_undelivered(&self, error: DataFusionError) {
        self.0.undelivered.lock().get_or_insert(Failure::within(error, |error| error));
    }
}

fn route(event: RouteTasksEvent<'_>) -> Option<Result<RouteTasksEventResponse>> {
    let workers = |stage: &StageExec| stage.tasks.iter().map(|(worker, _)| worker.clone()).collect();
    Some(StageExec::heading(event.plan).map(workers).map(RouteTasksEventResponse::new))
}

/// The worker puts the shuffle or broadcast back on top, when it learns how many tasks will read it.
fn parcel(request: &SetPlanRequest) -> Result<Plan> {
    let MaybeEncoded::Decoded(plan) = &request.plan else {
        return Err(Error::internal("a stage was encoded twice").into());
    };
    let stage = StageExec::heading(plan)?;
    let (worker, job) = &stage.tasks[request.task_key.task_number];
    let task = Step::Task { plan: Encoder::encode(&stage.input)?, job: job.clone(), worker: Links::label(worker) };
    ParcelExec::of(&task, stage.properties())
}

#[async_trait]
impl ChannelResolver for Attempt {
    async fn get_worker_client_for_url(&self, worker: &Url) -> Result<Box<dyn WorkerChannel>> {
        let link = self.0.cluster.links.get_worker_client_for_url(worker).await?;
        Ok(Box::new(Dispatcher { attempt: self.clone(), link }))
    }
}

struct Dispatcher {
    attempt: Attempt,
    link: Box<dyn WorkerChannel>,
}

#[async_trait]
impl WorkerChannel for Dispatcher {
    /// The call outlives the query's rows, so that a query that stops reading early still gets its report.
    async fn coordinator_channel(
        &mut self,
        mut headers: HeaderMap,
        request: SetPlanRequest,
        messages: BoxStream<'static, CoordinatorToWorkerMsg>,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> Result<BoxStream<'static, Result<WorkerToCoordinatorMsg>>> {
        let (attempt, context) = (self.attempt.clone(), context.clone());
        let zone = context.session_config().options().execution.time_zone.as_deref().unwrap_or_default();
        headers.insert(TIME_ZONE_HEADER, zone.parse().map_err(Error::internal)?);
        let mut has_ended = attempt.0.has_ended.subscribe();
        let messages = messages.take_until(async move { _ = has_ended.wait_for(|has_ended| *has_ended).await }).boxed();
        let parcel = parcel(&request);
        let report = network()?.spawn(async move {
            let send = async {
                let mut link = attempt.0.cluster.links.get_worker_client_for_url(&request.target_worker_url).await?;
                let request = SetPlanRequest { plan: MaybeEncoded::Decoded(parcel?), ..request };
                link.coordinator_channel(headers, request, messages, metrics, &context).await
            };
            let replies = send.await.map_err(|error| attempt.note_undelivered(error)).ok()?;
            replies.try_collect::<Vec<_>>().await.ok()?.iter().find_map(Report::within)
        });
        self.attempt.0.reports.lock().push(report);
        Ok(stream::empty().boxed())
    }

    async fn execute_task(
        &mut self,
        headers: HeaderMap,
        request: ExecuteTaskRequest,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> Result<Vec<BoxStream<'static, Result<RecordBatch>>>> {
        self.link.execute_task(headers, request, metrics, context).await
    }

    async fn get_worker_info(&mut self, request: GetWorkerInfoRequest) -> Result<GetWorkerInfoResponse> {
        self.link.get_worker_info(request).await
    }
}
