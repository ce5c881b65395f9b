//! A worker that dies ends in a retry or an error, and a statement that is cancelled stops on the workers too.

use firndb::ErrorKind;

use super::*;
use crate::support::fails;

const TOTALS: &str = "SELECT k, COUNT(*), SUM(d) FROM t GROUP BY k ORDER BY k";
const ENDLESS: &str = "FROM t a, t b, t c, t d, t e";

impl Worker {
    /// It keeps its connections, and answers nothing.
    fn freeze(&self) {
        assert!(
            Command::new("sh").args(["-c", &format!("kill -STOP {}", self.process.id())]).status().unwrap().success()
        );
    }

    /// Whether its thread for queries is running, or waiting for a core.
    fn is_computing(&self) -> bool {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.process.id())).unwrap();
        let mut states = threads.filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("stat")).ok());
        states.any(|state| state.contains("(firndb-query) R"))
    }
}

#[test]
fn a_query_goes_on_without_dead_workers_until_none_is_left() {
    if !has_token() {
        return;
    }
    // No other test listens on this address, so none takes over a dead worker's port.
    let mut workers = [(); 3].map(|()| Worker::start_as(worker_command().args(["--listen", "127.0.0.2:0"])));
    let mut pair = Pair::tiny(&workers).filled();
    for worker in &mut workers {
        pair.agree(TOTALS);
        pair.agree("SELECT * FROM t");
        worker.kill();
    }
    fails(
        rows(&mut pair.coordinator, TOTALS),
        ErrorKind::Io,
        &["warehouse W", "worker http://127.0.0.2:", "does not answer"],
    );

    let address = workers[1].url.strip_prefix("http://").unwrap();
    let _restarted = Worker::start_as(worker_command().args(["--listen", address]));
    pair.agree(TOTALS);
    assert_eq!(pair.files_touched_by_coordinator(), 0);
}

#[test]
fn a_worker_that_dies_after_rows_were_given_is_named() {
    if !has_token() {
        return;
    }
    let mut workers = [Worker::start(), Worker::start()];
    let mut pair = Pair::tiny(&workers).filled();
    let mut result = pair.coordinator.execute(&format!("SELECT a.id + b.id + c.id + d.id + e.id {ENDLESS}")).unwrap();
    result.next().unwrap().unwrap();
    workers[1].kill();
    fails(result.try_for_each(|batch| batch.map(drop)), ErrorKind::Io, &["warehouse W", &workers[1].url]);
    drop(result);
    pair.agree(TOTALS);
}

#[test]
fn an_insert_whose_worker_is_killed_writes_its_rows_once() {
    if !has_token() {
        return;
    }
    let mut workers = [Worker::start(), Worker::start()];
    let mut pair = Pair::tiny(&workers).filled();
    pair.here("CREATE TABLE copy LIKE t");
    pair.agree(TOTALS);
    let (data, files) = (pair.directory.path().join("data"), pair.partition_files().len());
    let count = || std::fs::read_dir(&data).unwrap().count();
    let before = count();
    workers[1].freeze();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            wait_until("the other worker has stored something", || count() > before);
            workers[1].kill();
        });
        assert_eq!(pair.on_workers("INSERT INTO copy SELECT * FROM t"), ["189"]);
    });
    assert_eq!(pair.here("SELECT * FROM copy"), pair.here("SELECT * FROM t"));
    let partitions = pair.database.table("copy").unwrap().snapshot().unwrap().partition_count() as usize;
    wait_until("the first attempt's files are deleted", || {
        pair.here("VACUUM");
        pair.partition_files().len() == files + partitions
    });
    assert!(pair.database.check().unwrap().is_sound());
}

#[test]
fn a_worker_that_falls_silent_is_given_up() {
    if !has_token() {
        return;
    }
    let workers = [Worker::start(), Worker::start()];
    let mut pair = Pair::tiny(&workers).filled();
    pair.agree(TOTALS);
    workers[0].freeze();
    pair.agree(TOTALS);
}

#[test]
fn cancelling_a_query_stops_the_workers() {
    if !has_token() {
        return;
    }
    let workers = [Worker::start(), Worker::start()];
    let mut pair = Pair::tiny(&workers).filled();
    let (monitor, query) =
        (pair.coordinator.monitor(), format!("SELECT SUM(a.id + b.id + c.id + d.id + e.id) {ENDLESS}"));
    let lasts = |state: bool| {
        (0..20).all(|_| {
            std::thread::sleep(Duration::from_millis(5));
            workers.iter().all(|worker| worker.is_computing() == state)
        })
    };
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| wait_until("both compute", || lasts(true)));
        scope.spawn(|| {
            let waited = waiting.join();
            // The query has no end of its own.
            monitor.cancel();
            waited.unwrap();
        });
        fails(rows(&mut pair.coordinator, &query), ErrorKind::Cancelled, &[]);
    });
    wait_until("both rest", || lasts(false));
    pair.agree(TOTALS);
}
