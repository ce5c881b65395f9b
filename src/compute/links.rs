//! Connections to workers. Every call carries the token and the version, and every failure of one names the worker.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use datafusion::common::{DataFusionError, Result as PlanResult};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion_distributed::grpc::{BoxCloneSyncChannel, create_worker_client};
use datafusion_distributed::{
    ChannelResolver, CoordinatorToWorkerMsg, ExecuteTaskRequest, GetWorkerInfoRequest, GetWorkerInfoResponse,
    SetPlanRequest, WorkerChannel, WorkerToCoordinatorMsg,
};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use tonic::codegen::http::{HeaderMap, HeaderValue, Request};
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};
use tonic::{Code, Status};
use tower::ServiceExt;
use url::Url;

use super::{Failure, Remedy, Token};
use crate::error::{Error, ErrorKind, Result};
use crate::store::network;

pub(super) const VERSION_HEADER: &str = "firndb-version";
pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Names a file of the certificates to trust, in place of the system's.
const AUTHORITY_VARIABLE: &str = "FIRNDB_WORKER_CA_FILE";

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A peer that has gone without closing its connections is found by pings.
pub(super) const PING_INTERVAL: Duration = Duration::from_secs(5);
pub(super) const PING_TIMEOUT: Duration = Duration::from_secs(15);
pub(super) const STREAM_WINDOW_BYTES: u32 = 2 << 20;
/// Streams that nobody reads yet must never use up the window of the connection that they share with others.
pub(super) const CONNECTION_WINDOW_BYTES: u32 = i32::MAX as u32;
/// Errors travel in headers.
const MAX_HEADER_BYTES: u32 = 16 << 20;

/// Clones share the connections.
#[derive(Clone)]
pub(crate) struct Links {
    pub(super) token: Token,
    channels: Arc<Mutex<HashMap<Url, BoxCloneSyncChannel>>>,
}

impl Links {
    pub fn new(token: Token) -> Self {
        Self { token, channels: Arc::default() }
    }

    /// It connects when it is first used, and again after a connection is lost.
    fn channel(&self, worker: &Url) -> Result<BoxCloneSyncChannel> {
        let mut channels = self.channels.lock();
        if let Some(channel) = channels.get(worker) {
            return Ok(channel.clone());
        }
        let (_network, token) = (network()?.enter(), self.token.clone());
        let channel = endpoint(worker)?.connect_lazy().map_request(move |mut request: Request<_>| {
            token.add_to(request.headers_mut());
            request.headers_mut().insert(VERSION_HEADER, HeaderValue::from_static(VERSION));
            request
        });
        Ok(channels.entry(worker.clone()).or_insert(BoxCloneSyncChannel::new(channel)).clone())
    }

    /// A call that was dropped while it connected leaves its failure for the next one, however much later.
    pub fn forget_connections(&self) {
        self.channels.lock().clear();
    }

    /// As messages name a worker.
    pub fn label(worker: &Url) -> String {
        format!("worker {}", worker.as_str().trim_end_matches('/'))
    }
}

fn endpoint(worker: &Url) -> Result<Endpoint> {
    let unusable = |cause| Error::invalid(format!("cannot call {}: {}", Links::label(worker), root_cause(&cause)));
    let endpoint = Endpoint::from_shared(worker.to_string())
        .map_err(unusable)?
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(PING_INTERVAL)
        .keep_alive_timeout(PING_TIMEOUT)
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .http2_max_header_list_size(MAX_HEADER_BYTES);
    if worker.scheme() != "https" {
        return Ok(endpoint);
    }
    let tls = ClientTlsConfig::new().timeout(CONNECT_TIMEOUT);
    let tls = match std::env::var_os(AUTHORITY_VARIABLE) {
        Some(path) => {
            let pem = std::fs::read(&path).map_err(|cause| Error::io("read", path.as_ref(), &cause));
            tls.ca_certificate(Certificate::from_pem(pem.map_err(|error| error.within(AUTHORITY_VARIABLE))?))
        }
        None => tls.with_native_roots(),
    };
    endpoint.tls_config(tls).map_err(unusable)
}

pub(super) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |cause| cause.source()).last().unwrap_or(error);
    root.downcast_ref::<Status>().map_or_else(|| root.to_string(), |status| status.message().to_owned())
}

#[async_trait]
impl ChannelResolver for Links {
    async fn get_worker_client_for_url(&self, worker: &Url) -> PlanResult<Box<dyn WorkerChannel>> {
        Ok(Box::new(Link { client: create_worker_client(self.channel(worker)?), worker: worker.clone() }))
    }
}

struct Link {
    client: Box<dyn WorkerChannel>,
    worker: Url,
}

/// An error of the call itself is put down to the worker. One that the worker sent is left as it is.
fn explain(worker: &Url, error: DataFusionError) -> DataFusionError {
    let status = if let DataFusionError::External(cause) = &error { cause.downcast_ref::<Status>() } else { None };
    let Some(status) = status else { return error };
    let (label, variable) = (Links::label(worker), Token::VARIABLE);
    let refusal = |message: String| Failure::new(&Error::invalid(message), None);
    let failure = match status.code() {
        Code::Unauthenticated => refusal(format!("{label} refused the token; set {variable} to the one that it has")),
        Code::FailedPrecondition => refusal(format!("{label} refused the call: {}", status.message())),
        _ => {
            let cause = root_cause(status);
            let remedy = match cause.contains("certificate") {
                true => format!("set {AUTHORITY_VARIABLE} to the file of its certificate's authority"),
                false => "check that it is running at that address, and run the statement again".to_owned(),
            };
            let error = Error::new(ErrorKind::Io, format!("{label} does not answer ({cause}); {remedy}"));
            Failure::new(&error, Some(Remedy::Avoid(worker.to_string())))
        }
    };
    failure.carried()
}

#[async_trait]
impl WorkerChannel for Link {
    async fn coordinator_channel(
        &mut self,
        headers: HeaderMap,
        request: SetPlanRequest,
        messages: BoxStream<'static, CoordinatorToWorkerMsg>,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> PlanResult<BoxStream<'static, PlanResult<WorkerToCoordinatorMsg>>> {
        let replies = self.client.coordinator_channel(headers, request, messages, metrics, context).await;
        replies.map_err(|error| explain(&self.worker, error))
    }

    async fn execute_task(
        &mut self,
        headers: HeaderMap,
        request: ExecuteTaskRequest,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> PlanResult<Vec<BoxStream<'static, PlanResult<RecordBatch>>>> {
        let lanes = self.client.execute_task(headers, request, metrics, context).await?;
        let explained = |lane: BoxStream<'static, _>| {
            let worker = self.worker.clone();
            lane.map_err(move |error| explain(&worker, error)).boxed()
        };
        Ok(lanes.into_iter().map(explained).collect())
    }

    async fn get_worker_info(&mut self, request: GetWorkerInfoRequest) -> PlanResult<GetWorkerInfoResponse> {
        self.client.get_worker_info(request).await.map_err(|error| explain(&self.worker, error))
    }
}
