//! Worker processes, and the calls between them and those who give them work.
//!
//! This is only the way there and back: addresses, the token, TLS and failures. What travels is `sql/remote/`.

#[cfg(feature = "workers")]
mod affinity;
#[cfg(feature = "workers")]
mod cluster;
#[cfg(feature = "workers")]
mod failure;
#[cfg(feature = "workers")]
mod links;
#[cfg(feature = "workers")]
mod server;
#[cfg(feature = "workers")]
mod token;

#[cfg(feature = "workers")]
pub(crate) use self::{
    affinity::Affinity,
    cluster::Cluster,
    failure::{Failure, Remedy},
    links::Links,
    server::{Server, Tls},
    token::Token,
};

#[cfg(not(feature = "workers"))]
pub(crate) fn unavailable() -> crate::Error {
    crate::Error::unsupported("this build cannot use workers; build firndb with the `workers` feature")
}

/// No cluster can exist in this build.
#[cfg(not(feature = "workers"))]
pub(crate) enum Cluster {}

#[cfg(not(feature = "workers"))]
impl Cluster {
    pub fn connect(_name: &str, _: &[String], _token: Option<String>) -> crate::Result<std::sync::Arc<Self>> {
        Err(unavailable())
    }

    pub fn threads(&self) -> Option<usize> {
        match *self {}
    }
}
