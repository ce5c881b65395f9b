//! Statements that run on worker processes, which each test starts on loopback.

mod access;
mod answers;
#[cfg(feature = "object-storage")]
mod bucket;
mod faults;
mod writes;

use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use firndb::{Database, FaultInjector, FileOperation, Options, Session};
use tempfile::TempDir;

use crate::simulator::oracles::trial::rows;
use crate::warehouses::is_rerun_with;

const TOKEN_VARIABLE: &str = "FIRNDB_WORKER_TOKEN";
const TOKEN: &str = "the token of these tests";

/// Whether this is the process in which the test's sessions have the token.
fn has_token() -> bool {
    is_rerun_with(&[(TOKEN_VARIABLE, TOKEN.as_ref())])
}

fn worker_command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_firndb"));
    command.args(["worker", "--threads", "1", "--until-stdin-closes"]).env(TOKEN_VARIABLE, TOKEN);
    command
}

struct Worker {
    process: Child,
    url: String,
    #[cfg_attr(not(feature = "object-storage"), allow(dead_code))]
    directory: TempDir,
}

impl Worker {
    fn start() -> Self {
        Self::start_as(worker_command().args(["--listen", "127.0.0.1:0"]))
    }

    fn start_as(command: &mut Command) -> Self {
        let directory = tempfile::tempdir().unwrap();
        command.arg("--directory").arg(directory.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let (mut process, mut line) = (command.spawn().unwrap(), String::new());
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        Self { process, url: line.trim().strip_prefix("listening on ").unwrap().to_owned(), directory }
    }

    fn kill(&mut self) {
        _ = self.process.kill();
        self.process.wait().unwrap();
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Counts the reads and writes of partitions' files by one open database.
#[derive(Default)]
struct Touches(AtomicUsize);

impl FaultInjector for Touches {
    fn intercept(&self, operation: FileOperation, path: &Path) -> io::Result<()> {
        let is_partition = path.extension().is_some_and(|extension| extension == "parquet");
        if is_partition && matches!(operation, FileOperation::Read | FileOperation::Write) {
            self.0.fetch_add(1, Ordering::Relaxed);
        }
        Ok(())
    }
}

/// One database with a session that uses workers, and one that does not. They share no cache.
struct Pair {
    embedded: Session,
    coordinator: Session,
    touches: Arc<Touches>,
    database: Database,
    directory: TempDir,
}

impl Pair {
    /// Its row groups are so small that a few rows are spread over all lanes.
    fn tiny(workers: &[Worker]) -> Self {
        Self::with(Options::default().tiny_thresholds(), workers)
    }

    fn with(options: Options, workers: &[Worker]) -> Self {
        let (directory, touches) = (tempfile::tempdir().unwrap(), Arc::new(Touches::default()));
        let database = Database::open_with(directory.path(), &options).unwrap();
        let watched = Database::open_with(directory.path(), &options.fault_injector(touches.clone())).unwrap();
        let (embedded, coordinator) = (Session::new(&database).unwrap(), Session::new(&watched).unwrap());
        let mut pair = Self { embedded, coordinator, touches, database, directory };
        pair.set("USE_CACHED_RESULT = FALSE");
        let addresses: Vec<String> = workers.iter().map(|worker| format!("'{}'", worker.url)).collect();
        pair.on_workers(&format!("CREATE WAREHOUSE w WORKERS = ({})", addresses.join(", ")));
        pair.on_workers("USE WAREHOUSE w");
        pair
    }

    /// Adds a table `t` of 200 rows in 10 partitions, less a few that are deleted.
    fn filled(mut self) -> Self {
        self.here(
            "CREATE TABLE t MAX_PARTITION_ROWS = 20 AS SELECT n AS id, n % 7 AS k, NULLIF(n % 5, 0) AS g, MD5(n) AS s,
                (n / 8)::NUMBER(9, 3) AS d, DATEADD(HOUR, n, '2024-03-09 00:00:00 +00:00'::TIMESTAMP_LTZ) AS seen,
                OBJECT_CONSTRUCT('n', n, 'tag', 'x' || (n % 3), 'list', ARRAY_CONSTRUCT(n % 4, n % 6)) AS v
            FROM (SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 200)))",
        );
        self.here("DELETE FROM t WHERE id % 19 = 3");
        self
    }

    fn set(&mut self, parameters: &str) {
        self.here(&format!("ALTER SESSION SET {parameters}"));
        self.on_workers(&format!("ALTER SESSION SET {parameters}"));
    }

    #[track_caller]
    fn here(&mut self, sql: &str) -> Vec<String> {
        rows(&mut self.embedded, sql).unwrap_or_else(|error| panic!("{sql}\nfailed: {error}"))
    }

    #[track_caller]
    fn on_workers(&mut self, sql: &str) -> Vec<String> {
        rows(&mut self.coordinator, sql).unwrap_or_else(|error| panic!("{sql}\nfailed on workers: {error}"))
    }

    /// The same rows in the same order.
    #[track_caller]
    fn agree(&mut self, sql: &str) -> Vec<String> {
        let expected = self.here(sql);
        assert_eq!(self.on_workers(sql), expected, "{sql}");
        expected
    }

    #[track_caller]
    fn agree_in_any_order(&mut self, sql: &str) -> Vec<String> {
        let expected = sorted(self.here(sql));
        assert_eq!(sorted(self.on_workers(sql)), expected, "{sql}");
        expected
    }

    /// The lines of a query's plan that are below a step named Workers.
    fn plan_on_workers(&mut self, sql: &str) -> String {
        let (mut depth_of_workers, mut below) = (None, Vec::new());
        for line in self.on_workers(&format!("EXPLAIN USING TEXT {sql}")) {
            let depth = line.len() - line.trim_start().len();
            depth_of_workers = depth_of_workers.filter(|above| depth > *above);
            below.extend(depth_of_workers.map(|_| line.clone()));
            depth_of_workers = depth_of_workers.or(line.trim_start().starts_with("Workers").then_some(depth));
        }
        below.join("\n")
    }

    fn files_touched_by_coordinator(&self) -> usize {
        self.touches.0.load(Ordering::Relaxed)
    }

    fn partition_files(&self) -> Vec<std::path::PathBuf> {
        let files = crate::support::files_below(&self.directory.path().join("data"));
        files.into_iter().filter(|path| path.extension().is_some_and(|extension| extension == "parquet")).collect()
    }
}

fn sorted(mut rows: Vec<String>) -> Vec<String> {
    rows.sort();
    rows
}

/// For what another process does in its own time.
#[track_caller]
fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_so() {
        assert!(began.elapsed() < Duration::from_secs(120), "it never came about that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
