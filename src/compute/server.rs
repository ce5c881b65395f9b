//! A worker's listening socket: it admits the calls that have the token, and hands them to the threads that compute.

use std::convert::Infallible;
use std::net::ToSocketAddrs;
use std::path::Path;

use datafusion_distributed::Worker;
use tokio::runtime::Handle;
use tonic::Status;
use tonic::body::Body;
use tonic::codegen::http::{HeaderMap, Request};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{self, Identity, ServerTlsConfig};
use tower::ServiceExt;

use super::links::{
    CONNECT_TIMEOUT, CONNECTION_WINDOW_BYTES, PING_INTERVAL, PING_TIMEOUT, STREAM_WINDOW_BYTES, VERSION,
    VERSION_HEADER, root_cause,
};
use super::{Links, Token};
use crate::error::{Error, ErrorKind, Result};
use crate::store::network;

/// A query that is cancelled resets all of its streams at once.
const MAX_STREAMS_RESET_AT_ONCE: usize = 10_000;

/// Files in PEM format.
pub(crate) struct Tls<'a> {
    pub certificate: &'a Path,
    pub key: &'a Path,
}

pub(crate) struct Server {
    /// What callers reach it by.
    pub url: String,
    transport: transport::Server,
    incoming: TcpIncoming,
}

impl Server {
    pub fn bind(address: &str, tls: Option<Tls<'_>>) -> Result<Self> {
        let _network = network()?.enter();
        let mut transport = transport::Server::builder()
            .http2_keepalive_interval(Some(PING_INTERVAL))
            .http2_keepalive_timeout(Some(PING_TIMEOUT))
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .http2_max_pending_accept_reset_streams(Some(MAX_STREAMS_RESET_AT_ONCE));
        if let Some(Tls { certificate, key }) = tls {
            let read = |path| std::fs::read(path).map_err(|cause| Error::io("read", path, &cause));
            let identity = Identity::from_pem(read(certificate)?, read(key)?);
            let config = ServerTlsConfig::new().identity(identity).timeout(CONNECT_TIMEOUT);
            transport = transport.tls_config(config).map_err(|cause| {
                let (certificate, key, cause) = (certificate.display(), key.display(), root_cause(&cause));
                Error::invalid(format!(
                    "cannot use {certificate} and {key} for TLS ({cause}); give a certificate and its key, as PEM"
                ))
            })?;
        }
        let bind = || {
            let first = address.to_socket_addrs()?.next().ok_or(std::io::ErrorKind::AddrNotAvailable)?;
            let incoming = TcpIncoming::bind(first)?.with_nodelay(Some(true));
            incoming.local_addr().map(|bound| (incoming, bound))
        };
        let (incoming, bound) = bind().map_err(|cause: std::io::Error| {
            Error::new(ErrorKind::Io, format!("cannot listen on {address} ({cause}); give --listen a free host:port"))
        })?;
        Ok(Self { url: format!("{}://{bound}", if tls.is_some() { "https" } else { "http" }), transport, incoming })
    }

    /// Must run on the network's threads, which go on answering pings however busy those of `compute` are.
    pub async fn serve(self, worker: Worker, links: Links, compute: Handle) -> Error {
        let service = worker.into_worker_server();
        let guarded = tower::service_fn(move |request: Request<Body>| {
            let admitted = admit(&links.token, request.headers());
            let running = admitted.map(|()| compute.spawn(service.clone().oneshot(request)));
            async move {
                let answer = async { running?.await.map_err(|cause| Status::internal(cause.to_string())) };
                answer.await.unwrap_or_else(|refusal| Ok::<_, Infallible>(refusal.into_http()))
            }
        });
        let ending = self.transport.serve_with_incoming(guarded, self.incoming).await;
        let cause = ending.map_or_else(|cause| root_cause(&cause), |()| "its socket was closed".to_owned());
        Error::new(ErrorKind::Io, format!("the worker at {} has stopped: {cause}", self.url))
    }
}

/// Plans mean the same only to the same version.
fn admit(token: &Token, headers: &HeaderMap) -> Result<(), Status> {
    if !token.is_in(headers) {
        return Err(Status::unauthenticated("the token is wrong"));
    }
    match headers.get(VERSION_HEADER).and_then(|version| version.to_str().ok()).unwrap_or("of no known version") {
        VERSION => Ok(()),
        other => Err(Status::failed_precondition(format!(
            "it is firndb {VERSION} and its caller is firndb {other}; run the same version everywhere"
        ))),
    }
}
