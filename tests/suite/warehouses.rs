//! Statements on warehouses of real worker processes. The statements that define them are in `scenarios/`.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use firndb::{ErrorKind, Monitor, QueryResult, Result, ServiceOptions, Session};

use crate::scenarios::execute;
use crate::support::*;

const PROGRAM: &str = env!("CARGO_BIN_EXE_firndb");
const SECOND: i64 = 1_000_000;
const TOTAL: &str = "SELECT SUM(n * n) FROM t WHERE n % 2 = 1";
const ANSWER: [&str; 1] = ["166666500"];

/// Workers are found through the environment, which only a new process can be given safely. So the test runs again in
/// one, and this returns whether it is that one.
pub fn is_rerun_with(variables: &[(&str, &OsStr)]) -> bool {
    if std::env::var_os("FIRNDB_TEST_RERUN").is_some() {
        return true;
    }
    let mut test = Command::new(std::env::current_exe().unwrap());
    test.args([std::thread::current().name().unwrap(), "--exact"]).env_remove("FIRNDB_PROGRAM");
    let output = test.env("FIRNDB_TEST_RERUN", "1").envs(variables.iter().copied()).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && said.contains("1 passed"), "{said}{}", String::from_utf8_lossy(&output.stderr));
    false
}

fn with_workers(options: &str, test: impl FnOnce(&TestDb, Session)) {
    if is_rerun_with(&[("FIRNDB_PROGRAM", PROGRAM.as_ref())]) {
        let db = prepared(options);
        test(&db, on(&db, "w"));
    }
}

/// With a table `t` and a warehouse `w`.
fn prepared(options: &str) -> TestDb {
    let db = TestDb::new();
    let mut session = Session::new(&db).unwrap();
    run(&mut session, "CREATE TABLE t (n INT) MAX_PARTITION_ROWS = 250");
    run(&mut session, "INSERT INTO t SELECT SEQ4() FROM TABLE(GENERATOR(ROWCOUNT => 1000))");
    run(&mut session, &format!("CREATE WAREHOUSE w {options}"));
    db
}

fn on(db: &firndb::Database, warehouse: &str) -> Session {
    let mut session = Session::new(db).unwrap();
    run(&mut session, "ALTER SESSION SET USE_CACHED_RESULT = FALSE");
    run(&mut session, &format!("USE WAREHOUSE {warehouse}"));
    session
}

fn attempt(session: &mut Session, sql: &str) -> Result<Vec<String>> {
    execute(session, sql).map(|reply| reply.rows)
}

#[track_caller]
fn run(session: &mut Session, sql: &str) -> Vec<String> {
    attempt(session, sql).unwrap()
}

fn shown(db: &TestDb, warehouse: &str, columns: &str) -> String {
    let mut session = Session::new(db).unwrap();
    run(&mut session, &format!("DESCRIBE WAREHOUSE {warehouse}"));
    let columns: Vec<String> = columns.split(' ').map(|name| format!("\"{name}\"")).collect();
    run(&mut session, &format!("SELECT {} FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()))", columns.join(", "))).concat()
}

fn workers(db: &TestDb, warehouse: &str) -> Vec<u32> {
    shown(db, warehouse, "process_ids").split(", ").filter_map(|id| id.parse().ok()).collect()
}

/// A process's first thread is a zombie before the others have gone, and only then can its parent tell.
fn is_running(process: u32) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"));
    status.is_ok_and(|status| !(status.contains("State:\tZ") && status.contains("Threads:\t1\n")))
}

/// For what other threads and processes do in their own time.
#[track_caller]
fn eventually(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(120), "it never came to hold");
        std::thread::park_timeout(Duration::from_millis(5));
    }
}

/// A query that keeps its place for as long as this is not read.
fn occupy(session: &mut Session) -> QueryResult {
    session.execute("SELECT n FROM t").unwrap()
}

/// Returns once the statement is the last of so many in the queue of `w`.
fn queue(db: &TestDb, sql: &'static str, position: usize) -> (Monitor, JoinHandle<Result<Vec<String>>>) {
    let mut session = on(db, "w");
    let (monitor, waiter) = (session.monitor(), std::thread::spawn(move || attempt(&mut session, sql)));
    eventually(|| shown(db, "w", "queued") == position.to_string());
    (monitor, waiter)
}

fn metered(db: &TestDb, columns: &str) -> Vec<String> {
    let own = "information_schema.warehouse_metering_history WHERE warehouse_name IN ('V', 'W')";
    run(&mut on(db, "NONE"), &format!("SELECT {columns} FROM {own}"))
}

#[test]
fn workers_start_on_demand_are_replaced_and_stop_when_idle() {
    with_workers("WAREHOUSE_SIZE = SMALL AUTO_SUSPEND = 60 INITIALLY_SUSPENDED = TRUE", |db, mut session| {
        run(&mut session, "INSERT INTO t VALUES (0)");
        assert_eq!(shown(db, "w", "state process_ids"), "SUSPENDED|NULL");
        assert_eq!(run(&mut session, TOTAL), ANSWER);
        assert!(run(&mut session, &format!("EXPLAIN USING TEXT {TOTAL}")).concat().contains("Workers"));
        let first = workers(db, "w");
        assert_eq!((first.len(), shown(db, "w", "state")), (2, "STARTED".into()));
        let arguments = std::fs::read_to_string(format!("/proc/{}/cmdline", first[0])).unwrap();
        let environment = std::fs::read_to_string(format!("/proc/{}/environ", first[0])).unwrap();
        let token = environment.split('\0').find_map(|it| it.strip_prefix("FIRNDB_WORKER_TOKEN=")).unwrap();
        assert!(token.len() == 64 && !arguments.contains(token) && arguments.contains("127.0.0.1:0"));

        assert!(Command::new("sh").args(["-c", &format!("kill -9 {}", first[0])]).status().unwrap().success());
        eventually(|| !is_running(first[0]));
        assert_eq!(run(&mut session, TOTAL), ANSWER);
        let second = workers(db, "w");
        assert!(second[0] == first[1] && !first.contains(&second[1]));

        db.clock.advance(60 * SECOND);
        eventually(|| !second.iter().copied().any(is_running));
        run(&mut session, "ALTER WAREHOUSE w SET AUTO_RESUME = FALSE");
        fails(attempt(&mut session, TOTAL), ErrorKind::Invalid, &["W is suspended", "RESUME"]);
        run(&mut on(&db.reopen(), "w"), "ALTER WAREHOUSE RESUME IF SUSPENDED");
        assert_eq!(run(&mut session, TOTAL), ANSWER);

        let third = workers(db, "w");
        run(&mut on(&db.reopen(), "NONE"), "DROP WAREHOUSE w");
        eventually(|| !third.iter().copied().any(is_running));
        fails(attempt(&mut session, TOTAL), ErrorKind::NotFound, &["W has been dropped", "USE WAREHOUSE NONE"]);
    });
}

#[test]
fn a_full_warehouse_queues_only_its_own_statements_and_only_those_that_need_it() {
    with_workers("MAX_CONCURRENCY_LEVEL = 1 STATEMENT_QUEUED_TIMEOUT_IN_SECONDS = 30", |db, mut session| {
        let open = occupy(&mut session);
        let (_, timed_out) = queue(db, TOTAL, 1);
        db.clock.advance(20 * SECOND);
        let (monitor, cancelled) = queue(db, "UPDATE t SET n = n + 1 WHERE n % 7 = 0", 2);
        let (_, served) = queue(db, TOTAL, 3);

        let mut other = on(db, "w");
        run(&mut other, "INSERT INTO t SELECT 0");
        run(&mut other, "CREATE WAREHOUSE v");
        run(&mut other, "USE WAREHOUSE v");
        assert_eq!(run(&mut other, TOTAL), ANSWER);
        assert!(workers(db, "v").len() == 1 && workers(db, "v") != workers(db, "w"));

        monitor.cancel();
        fails(cancelled.join().unwrap(), ErrorKind::Cancelled, &[]);
        db.clock.advance(10 * SECOND);
        fails(timed_out.join().unwrap(), ErrorKind::Locked, &["warehouse W", "30 s"]);
        assert_eq!(open.map(|batch| batch.unwrap().num_rows()).sum::<usize>(), 1000);
        assert_eq!(served.join().unwrap().unwrap(), ANSWER);
        let history = format!(
            "SELECT warehouse_name, warehouse_size, cluster_number, queued_overload_time
             FROM information_schema.query_history WHERE query_text = '{TOTAL}' ORDER BY 4"
        );
        assert_eq!(run(&mut other, &history), ["V|X-Small|1|0", "W|X-Small|1|10000", "W|NULL|NULL|30000"]);
    });
}

#[test]
fn a_queue_brings_another_cluster_which_stops_when_it_is_idle() {
    with_workers("MAX_CONCURRENCY_LEVEL = 1 MAX_CLUSTER_COUNT = 2 SCALING_POLICY = ECONOMY", |db, mut session| {
        let _open = occupy(&mut session);
        let (_, waiter) = queue(db, TOTAL, 1);
        db.clock.advance(360 * SECOND);
        assert_eq!(waiter.join().unwrap().unwrap(), ANSWER);
        let both = workers(db, "w");
        db.clock.advance(360 * SECOND);
        assert_eq!((both.len(), &workers(db, "w")[..]), (2, &both[..1]));
        eventually(|| !is_running(both[1]));

        run(&mut on(db, "w"), "ALTER WAREHOUSE w SET SCALING_POLICY = STANDARD");
        assert_eq!(run(&mut on(db, "w"), TOTAL), ANSWER);
        assert_eq!(shown(db, "w", "started_clusters running"), "2|1");
    });
}

#[test]
fn suspending_lets_a_query_finish_and_refuses_those_that_wait() {
    with_workers("MAX_CONCURRENCY_LEVEL = 1 AUTO_RESUME = FALSE", |db, mut session| {
        let open = occupy(&mut session);
        let ((_, waiter), worker) = (queue(db, TOTAL, 1), workers(db, "w")[0]);
        run(&mut on(&db.reopen(), "NONE"), "ALTER WAREHOUSE w SUSPEND");
        fails(waiter.join().unwrap(), ErrorKind::Invalid, &["W is suspended"]);
        assert_eq!(shown(db, "w", "state"), "SUSPENDING");
        assert_eq!(open.map(|batch| batch.unwrap().num_rows()).sum::<usize>(), 1000);
        assert_eq!(shown(db, "w", "state"), "SUSPENDED");
        eventually(|| !is_running(worker));
    });
}

#[test]
fn nothing_queues_behind_itself_or_behind_a_wait_for_a_lock() {
    with_workers("MAX_CONCURRENCY_LEVEL = 1", |db, mut session| {
        let open = occupy(&mut session);
        for sql in [
            "CREATE DYNAMIC TABLE odd TARGET_LAG = DOWNSTREAM WAREHOUSE = w AS SELECT n FROM t WHERE n % 2 = 1",
            "CREATE DYNAMIC TABLE d TARGET_LAG = '1 minute' WAREHOUSE = w COMMENT = (SELECT MAX(n + 1) FROM t)
             AS SELECT SUM(n) AS total FROM odd",
            "CREATE TASK add_one WAREHOUSE = w AS INSERT INTO t SELECT n FROM t WHERE n = 1",
            "BEGIN
               LET most INT := (SELECT MAX(n + 1) FROM t);
               LET few CURSOR FOR SELECT n FROM t WHERE n < 2;
               FOR r IN few DO EXECUTE TASK add_one AWAIT; END FOR;
               ALTER DYNAMIC TABLE d REFRESH;
             END",
        ] {
            run(&mut session, sql);
        }
        assert_eq!(run(&mut session, "SELECT total FROM d"), ["250003"]);
        assert_eq!(open.map(|batch| batch.unwrap().num_rows()).sum::<usize>(), 1000);

        run(&mut session, "BEGIN");
        run(&mut session, "UPDATE t SET n = -1 WHERE n = 0");
        let mut other = on(db, "w");
        other.database().unwrap().set_lock_timeout(Duration::MAX);
        let waiter = db.clock.spawn_waiter(move || run(&mut other, "UPDATE t SET n = n - 1 WHERE n < 0"));
        assert_eq!(run(&mut session, "SELECT n FROM t WHERE n < 0"), ["-1"]);
        run(&mut session, "COMMIT");
        waiter.join().unwrap();
        assert_eq!(run(&mut session, "SELECT n FROM t WHERE n < 0"), ["-2"]);
    });
}

#[test]
fn tasks_and_dynamic_tables_run_on_the_warehouse_that_they_name() {
    with_workers("", |db, _| {
        let mut session = on(db, "NONE");
        for sql in [
            "CREATE WAREHOUSE v",
            "CREATE TABLE seen (warehouse VARCHAR, n INT)",
            "CREATE TASK a WAREHOUSE = 'w' AS INSERT INTO seen SELECT CURRENT_WAREHOUSE(), n FROM t WHERE n = 1",
            "CREATE TASK b WAREHOUSE = unknown AS INSERT INTO seen SELECT CURRENT_WAREHOUSE(), n FROM t WHERE n = 2",
            "EXECUTE TASK a AWAIT",
            "EXECUTE TASK b AWAIT",
            "CREATE DYNAMIC TABLE d TARGET_LAG = '1 minute' WAREHOUSE = v AS SELECT SUM(n * n) AS total FROM t",
            "ALTER WAREHOUSE v SUSPEND",
            "ALTER DYNAMIC TABLE d REFRESH",
        ] {
            run(&mut session, sql);
        }
        assert_eq!(run(&mut session, "SELECT * FROM seen ORDER BY n"), ["W|1", "NULL|2"]);
        assert_eq!(shown(db, "v", "state"), "SUSPENDED");
        run(&mut session, "DELETE FROM t WHERE n > 3");
        db.clock.advance(61 * SECOND);
        db.start_service(&ServiceOptions::default()).unwrap().catch_up().unwrap();
        assert_eq!(run(&mut session, "SELECT total FROM d"), ["14"]);
        let mut used = metered(db, "warehouse_name, service_type, statements, bytes_scanned > 0");
        used.retain(|line| !line.contains("QUERY|0"));
        assert_eq!(used, ["V|DYNAMIC_TABLE|2|true", "W|TASK|1|true"]);
    });
}

#[test]
fn the_meter_adds_up_all_processes_and_splits_at_midnight() {
    with_workers("AUTO_SUSPEND = 60 INITIALLY_SUSPENDED = TRUE", |db, mut session| {
        db.clock.advance(DAY - 5 * SECOND);
        let mut open = occupy(&mut session);
        db.clock.advance(7 * SECOND);
        open.by_ref().for_each(|batch| drop(batch.unwrap()));
        let bytes = open.stats().bytes_scanned;
        assert!(bytes > 0);

        let mut elsewhere = on(&db.reopen(), "w");
        run(&mut elsewhere, "SELECT n FROM t");
        db.clock.advance(3 * SECOND);
        drop(elsewhere);
        db.clock.advance(HOUR);
        assert_eq!(
            metered(db, "usage_date, busy_seconds, idle_seconds, bytes_scanned, statements"),
            ["2024-10-04|5|0|0|0".to_owned(), format!("2024-10-05|2|63|{}|2", 2 * bytes)]
        );
    });
}

#[test]
fn the_program_is_found_on_the_path_or_its_lack_is_explained() {
    let directory = tempfile::tempdir().unwrap();
    if is_rerun_with(&[("PATH", directory.path().as_os_str())]) {
        let (db, program) = (prepared(""), Path::new(&std::env::var_os("PATH").unwrap()).join("firndb"));
        let mut session = on(&db, "w");
        fails(attempt(&mut session, TOTAL), ErrorKind::Io, &["warehouse W", "on PATH", "FIRNDB_PROGRAM"]);
        write_file(&program, "#!/bin/sh\necho no such command >&2\nexit 2\n");
        std::fs::set_permissions(&program, std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
        fails(attempt(&mut session, TOTAL), ErrorKind::Io, &["status: 2", "no such command"]);
        assert_eq!(shown(&db, "w", "running"), "0");
        std::fs::remove_file(&program).unwrap();
        std::os::unix::fs::symlink(PROGRAM, &program).unwrap();
        assert_eq!(run(&mut session, TOTAL), ANSWER);
    }
}

#[test]
fn the_program_starts_itself_as_workers_which_do_not_outlive_it() {
    let directory = tempfile::tempdir().unwrap();
    let mut program = Command::new(PROGRAM);
    program.arg(directory.path()).args(["--format", "json"]).env("FIRNDB_PROGRAM", "/missing");
    let mut program = program.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let script = "CREATE TABLE t AS SELECT 7 AS n; CREATE WAREHOUSE w WAREHOUSE_SIZE = SMALL; USE WAREHOUSE w;
        SELECT n FROM t; SHOW WAREHOUSES; SELECT \"process_ids\" FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));\n";
    program.stdin.as_mut().unwrap().write_all(script.as_bytes()).unwrap();
    let lines = BufReader::new(program.stdout.as_mut().unwrap()).lines().take(6);
    let replies: Vec<serde_json::Value> = lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect();
    assert_eq!(replies[3]["rows"][0][0], 7, "{replies:?}");
    let listed = replies[5]["rows"][0][0].as_str().unwrap();
    let workers: Vec<u32> = listed.split(", ").map(|id| id.parse().unwrap()).collect();
    assert!(workers.len() == 2 && workers.iter().copied().all(is_running));
    program.kill().and_then(|()| program.wait()).unwrap();
    eventually(|| !workers.iter().copied().any(is_running));
}
