//! One connection to the server, on which the caller waits for a bounded time.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio_postgres::error::{Severity, SqlState};
use tokio_postgres::{Client, SimpleQueryMessage};

use super::address::Address;
use super::explain;
use crate::error::{Error, ErrorKind, Result};
use crate::store::{network, wait_for};

/// The first with `idle_session_timeout`.
const OLDEST_SERVER: u32 = 14;

pub(super) struct Session {
    pub client: Arc<Client>,
    address: Arc<Address>,
    patience: Duration,
    socket: JoinHandle<()>,
    process: u32,
}

impl Session {
    /// `settings` are statements to run first. A reply that takes longer than `patience` ends the session.
    pub fn open(address: &Arc<Address>, patience: Duration, settings: &str) -> Result<Self> {
        let refusal = |cause: &dyn std::fmt::Display, remedy: &str| {
            Error::new(ErrorKind::Io, format!("cannot connect to the catalog {}: {cause}; {remedy}", address.shown))
        };
        // The driver's own limit does not cover the greeting.
        let limit = address.config.get_connect_timeout().copied().unwrap_or(patience);
        let connecting = async { tokio::time::timeout(limit, address.config.connect(address.tls.clone())).await };
        let (client, socket) = wait_for(connecting)?
            .map_err(|_| refusal(&"it does not answer", "check the host and port, and that the server is running"))?
            .map_err(|cause| refusal(&explain(&cause), remedy_for_refusal(&cause)))?;
        let version = socket.parameter("server_version").unwrap_or_default();
        let major = version.split(|next: char| !next.is_ascii_digit()).next().and_then(|major| major.parse().ok());
        if major.is_some_and(|major: u32| major < OLDEST_SERVER) {
            return Err(refusal(&format_args!("it is PostgreSQL {version}"), &format!("use {OLDEST_SERVER} or later")));
        }
        let socket = network()?.spawn(async { _ = socket.await });
        let session =
            Self { client: client.into(), address: address.clone(), patience, socket, process: std::process::id() };
        session.ask(settings).map(|_| session)
    }

    pub fn is_closed(&self) -> bool {
        self.client.is_closed() || self.process != std::process::id()
    }

    /// Returns once it counts as closed.
    pub fn close(&self) {
        self.socket.abort();
        while !self.is_closed() {
            std::thread::yield_now();
        }
    }

    pub fn wait<T>(&self, request: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        let catalog = &self.address.shown;
        let lost = |cause: &dyn std::fmt::Display| {
            self.close();
            let message = format!("lost the connection to the catalog {catalog} ({cause}); run the statement again");
            Err(Error::new(ErrorKind::Io, message))
        };
        if self.is_closed() {
            return lost(&"it is closed");
        }
        let cause = match wait_for(async { tokio::time::timeout(self.patience, request).await })? {
            Ok(Ok(reply)) => return Ok(reply),
            Ok(Err(cause)) => cause,
            Err(_) => return lost(&format_args!("no answer in {} s", self.patience.as_secs())),
        };
        let Some(refusal) = cause.as_db_error().filter(|refusal| refusal.parsed_severity() == Some(Severity::Error))
        else {
            return lost(&explain(&cause));
        };
        let (kind, remedy) = match *refusal.code() {
            SqlState::CHARACTER_NOT_IN_REPERTOIRE => (ErrorKind::Invalid, "leave NUL characters out of names"),
            SqlState::PROGRAM_LIMIT_EXCEEDED => (ErrorKind::LimitExceeded, "use a shorter name or path"),
            SqlState::INSUFFICIENT_PRIVILEGE => (ErrorKind::Io, "grant the user all rights on the schema"),
            _ => (ErrorKind::Io, "see the server's log"),
        };
        Err(Error::new(kind, format!("the catalog {catalog} refuses: {}; {remedy}", refusal.message())))
    }

    /// Runs statements that hold no text of a user's, and returns the first value of their last row.
    pub fn ask(&self, statements: &str) -> Result<Option<String>> {
        let replies = self.wait(self.client.simple_query(statements))?;
        Ok(replies.iter().rev().find_map(|reply| match reply {
            SimpleQueryMessage::Row(row) => row.try_get(0).ok().flatten().map(str::to_owned),
            _ => None,
        }))
    }
}

fn remedy_for_refusal(cause: &tokio_postgres::Error) -> &'static str {
    match cause.code() {
        Some(&SqlState::INVALID_CATALOG_NAME) => "create that database, or name another",
        Some(&SqlState::TOO_MANY_CONNECTIONS) => "raise the server's max_connections",
        _ if explain(cause).contains("password") => "give the user's password in PGPASSWORD",
        _ if cause.to_string().contains("TLS") => "name its certificate authority with sslrootcert, or set sslmode",
        _ => "check the URL, and that the server is running",
    }
}
