//! A set of workers that queries can run on.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use url::Url;

use super::{Links, Token};
use crate::error::{Error, Result};

/// Finding that a worker is still silent takes as long as it did the first time, so it is not asked again at once.
const AVOIDED_FOR: Duration = Duration::from_secs(30);

pub(crate) struct Cluster {
    pub name: String,
    pub workers: Vec<Url>,
    pub links: Links,
    /// The most that any worker has said that it has.
    threads: AtomicUsize,
    last_lost: Mutex<HashMap<String, Instant>>,
}

impl Cluster {
    /// Nothing is asked of the workers yet. `name` is for messages. Without a token, the environment's is used.
    pub fn connect(name: &str, addresses: &[String], token: Option<String>) -> Result<Arc<Self>> {
        let mut workers: Vec<Url> = addresses.iter().map(|address| parse_address(address)).collect::<Result<_>>()?;
        workers.sort();
        workers.dedup();
        if workers.is_empty() {
            return Err(Error::invalid(format!("warehouse {name} has no workers; give it at least one address")));
        }
        let links = Links::new(Token::new(token)?);
        let (threads, last_lost) = Default::default();
        Ok(Arc::new(Self { name: name.to_owned(), workers, links, threads, last_lost }))
    }

    /// Those that have not been lost of late, or else all.
    pub fn likely_workers(&self) -> Vec<Url> {
        let last_lost = self.last_lost.lock();
        let is_likely = |worker: &&Url| last_lost.get(worker.as_str()).is_none_or(|lost| lost.elapsed() > AVOIDED_FOR);
        let likely: Vec<Url> = self.workers.iter().filter(is_likely).cloned().collect();
        if likely.is_empty() { self.workers.clone() } else { likely }
    }

    pub fn note_lost(&self, worker: &str) {
        tracing::warn!("warehouse {}: the worker at {worker} does not answer", self.name);
        self.last_lost.lock().insert(worker.to_owned(), Instant::now());
    }

    pub fn forget_losses(&self) {
        self.last_lost.lock().clear();
        self.links.forget_connections();
    }

    /// `None` until a worker has run something.
    pub fn threads(&self) -> Option<usize> {
        Some(self.threads.load(Ordering::Relaxed)).filter(|threads| *threads > 0)
    }

    pub fn note_threads(&self, threads: usize) {
        self.threads.fetch_max(threads, Ordering::Relaxed);
    }
}

fn parse_address(address: &str) -> Result<Url> {
    let remedy = "write host:port, or https://host:port for TLS";
    if address.contains('@') {
        return Err(Error::invalid(format!("a worker's address cannot hold a user or password; {remedy}")));
    }
    let has_scheme = address.contains("://");
    let has_port = address.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let is_only_a_place = |url: &Url| {
        matches!(url.scheme(), "http" | "https") && url.path() == "/" && url.query().or(url.fragment()).is_none()
    };
    let url = Url::parse(&if has_scheme { address.to_owned() } else { format!("http://{address}") }).ok();
    url.filter(|url| (has_scheme || has_port) && is_only_a_place(url))
        .ok_or_else(|| Error::invalid(format!("'{address}' is not a worker's address; {remedy}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_a_host_and_a_port_and_no_more() {
        let shown = |address| parse_address(address).map(String::from).ok();
        assert_eq!(shown("node:7440").as_deref(), Some("http://node:7440/"));
        assert_eq!(shown("[::1]:7440").as_deref(), Some("http://[::1]:7440/"));
        assert_eq!(shown("https://node").as_deref(), Some("https://node/"));
        for wrong in ["", "node", "node:port", "node:70000", "ftp://node:1", "http://node:1/path", "me:secret@node:1"] {
            assert_eq!(shown(wrong), None, "{wrong}");
        }
    }
}
