//! `firndb worker`: runs parts of other processes' queries until it is stopped.

use std::path::PathBuf;

use clap::Args;

use crate::error::Result;

/// Run scans, joins, aggregates and inserts for the sessions of a warehouse, until stopped
///
/// Callers must have its token, which it takes from FIRNDB_WORKER_TOKEN or --token-file. Once ready, it prints
/// `listening on URL`.
#[derive(Args)]
#[cfg_attr(not(feature = "workers"), allow(dead_code))]
pub(super) struct Arguments {
    /// Where to listen; port 0 takes any that is free
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7440")]
    listen: String,
    /// How many threads compute [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Bounds caches, sorts and joins together, as 2GB [default: half of the machine's memory]
    #[arg(long, value_name = "SIZE")]
    memory_limit: Option<String>,
    /// Its own directory, for the disk cache and spills [default: a temporary one]
    #[arg(long, value_name = "DIR")]
    directory: Option<PathBuf>,
    /// Bounds its copies of files in buckets [default: 8GB]
    #[arg(long, value_name = "SIZE", env = "FIRNDB_DISK_CACHE", value_parser = super::arguments::cache_size)]
    disk_cache: Option<u64>,
    /// A file that holds the token
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Serve TLS, with this chain of certificates in PEM format
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_certificate: Option<PathBuf>,
    /// The certificate's private key, in PEM format
    #[arg(long, value_name = "FILE", requires = "tls_certificate")]
    tls_key: Option<PathBuf>,
    /// Also stop when standard input closes, as it does when the process that started this one ends
    #[arg(long)]
    until_stdin_closes: bool,
}

#[cfg(not(feature = "workers"))]
impl Arguments {
    pub fn run(&self) -> Result<()> {
        Err(crate::compute::unavailable())
    }
}

#[cfg(feature = "workers")]
impl Arguments {
    pub fn run(&self) -> Result<()> {
        use std::io::{self, Write};
        use std::sync::mpsc;

        use signal_hook::consts::{SIGINT, SIGTERM};
        use signal_hook::iterator::Signals;

        use crate::compute::{Links, Server, Tls, Token};
        use crate::error::{Error, ErrorKind};
        use crate::sql::{Resources, parse_size, query_threads};
        use crate::table::Allowance;

        let read = |path: &PathBuf| std::fs::read_to_string(path).map_err(|cause| Error::io("read", path, &cause));
        let links = Links::new(Token::new(self.token_file.as_ref().map(read).transpose()?)?);
        let threads =
            self.threads.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from);
        let wrong =
            |text| Error::invalid(format!("--memory-limit cannot be '{text}'; give at least 16MB, such as 2GB"));
        let memory_bytes =
            self.memory_limit.as_ref().map(|text| parse_size(text).map_err(|_| wrong(text))).transpose()?;
        let allowance = Allowance { threads, memory_bytes, disk_cache_bytes: self.disk_cache };
        let temporary;
        let directory = match &self.directory {
            Some(directory) => directory.as_path(),
            None => {
                let made = tempfile::Builder::new().prefix("firndb-worker-").tempdir();
                temporary = made.map_err(|cause| Error::io("create a directory in", &std::env::temp_dir(), &cause))?;
                temporary.path()
            }
        };
        let worker = Resources::new(directory, allowance, links.clone())?.into_worker();
        let tls = self.tls_certificate.as_deref().zip(self.tls_key.as_deref());
        let server = Server::bind(&self.listen, tls.map(|(certificate, key)| Tls { certificate, key }))?;

        let (stop, stopped) = mpsc::channel();
        let mut signals = Signals::new([SIGINT, SIGTERM])
            .map_err(|cause| Error::new(ErrorKind::Io, format!("cannot listen for signals: {cause}")))?;
        let (on_signal, on_close) = (stop.clone(), stop.clone());
        std::thread::spawn(move || signals.forever().next().map(|_| on_signal.send(Ok(()))));
        if self.until_stdin_closes {
            std::thread::spawn(move || {
                _ = io::copy(&mut io::stdin(), &mut io::sink());
                on_close.send(Ok(()))
            });
        }
        // The threads are never wound down: a stream that ended early but cleanly would pass for a whole answer.
        let (url, compute) = (server.url.clone(), query_threads(Some(threads))?.handle().clone());
        crate::store::network()?.spawn(async move { stop.send(Err(server.serve(worker, links, compute).await)) });
        _ = writeln!(io::stdout(), "listening on {url}");
        stopped.recv().map_err(Error::internal)?
    }
}
