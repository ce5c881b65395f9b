//! The scheduler beside other services, slow tasks and a stop.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use firndb::arrow::util::display::array_value_to_string;
use firndb::{Database, FaultInjector, FileOperation, Options, Result, Service, ServiceOptions, Session};

use crate::processes::{Peer, await_release, open, role};
use crate::support::*;

const SECOND: i64 = 1_000_000;

/// Runs statements separated by `;`, and returns the first column of the last.
fn sql(database: &Database, script: &str) -> Vec<String> {
    let (mut session, mut values) = (Session::new(database).unwrap(), Vec::new());
    for statement in script.split(';') {
        values.clear();
        for batch in session.execute(statement).unwrap().map(Result::unwrap) {
            values.extend((0..batch.num_rows()).map(|row| array_value_to_string(batch.column(0), row).unwrap()));
        }
    }
    values
}

/// The states of a task's runs, in alphabetical order.
fn states(database: &Database, task: &str) -> Vec<String> {
    let history = format!("TABLE(INFORMATION_SCHEMA.TASK_HISTORY(TASK_NAME => '{task}'))");
    sql(database, &format!("SELECT state FROM {history} WHERE state <> 'SCHEDULED' ORDER BY 1"))
}

fn await_states(database: &Database, task: &str, wanted: &[&str]) {
    let has_come = (0..3000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        states(database, task) == wanted
    });
    assert!(has_come, "{task} has {:?}, not {wanted:?}", states(database, task));
}

fn serve(database: &Database) -> Service {
    database.start_service(&ServiceOptions::default().poll_interval(Duration::from_millis(5))).unwrap()
}

/// Its table `gate` blocks any task that deletes from it, until the transaction is dropped.
fn gated(db: &TestDb) -> (Database, firndb::Transaction) {
    let (gate, mut holder) = (db.table_of("gate", &[(1, 1)]), db.begin().unwrap());
    holder.lock_table(&gate).unwrap();
    (db.reopen_patiently(), holder)
}

#[test]
fn three_services_on_one_database_run_each_tick_once() -> Result<()> {
    let db = TestDb::new();
    sql(&db, "CREATE TABLE t (n INT); CREATE TASK a SCHEDULE = '1 s' AS INSERT INTO t VALUES (1); ALTER TASK a RESUME");
    let services = [(); 3].map(|()| serve(&db.reopen_patiently()));
    for _ in 0..20 {
        db.clock.advance(SECOND);
        std::thread::scope(|scope| services.iter().for_each(|it| _ = scope.spawn(|| it.catch_up().unwrap())));
    }
    assert_eq!((db.table("t")?.snapshot()?.row_count(), states(&db, "a").len()), (20, 20));
    Ok(())
}

#[test]
fn a_running_service_notices_new_tasks_and_changes_to_streams() -> Result<()> {
    let db = TestDb::new();
    let (source, sink, service) = (db.table_of("source", &[]), db.create_table("sink", &spec())?, serve(&db));
    service.catch_up()?;
    sql(
        &db,
        "CREATE STREAM s ON TABLE source; CREATE STREAM other ON TABLE source;
         CREATE TASK move WHEN SYSTEM$STREAM_HAS_DATA('s') AND NOT SYSTEM$STREAM_HAS_DATA('other')
           AS INSERT INTO sink SELECT id, v FROM s; ALTER TASK move RESUME",
    );
    service.catch_up()?;
    source.append(rows(&[(1, 1)]))?;
    service.catch_up()?;
    assert_eq!(states(&db, "move").len(), 0);
    sql(&db, "CREATE TABLE seen AS SELECT id FROM other");
    service.catch_up()?;
    assert_eq!(read(&sink), [(1, 1)]);

    sql(&db, "DROP TASK move");
    source.append(rows(&[(2, 2)]))?;
    sql(&db, "INSERT INTO seen SELECT id FROM other");
    db.clock.advance(HOUR);
    service.catch_up()?;
    assert_eq!(read(&sink), [(1, 1)]);
    Ok(())
}

#[test]
fn a_slow_task_holds_up_no_other_and_overlaps_as_its_policy_says() -> Result<()> {
    let db = TestDb::new();
    let (database, holder) = gated(&db);
    let blocked = "AS DELETE FROM gate WHERE id = 0";
    for policy in ["NO_OVERLAP", "ALLOW_CHILD_OVERLAP", "ALLOW_ALL_OVERLAP"] {
        let root = format!("SCHEDULE = '1 s' OVERLAP_POLICY = {policy}");
        sql(
            &db,
            &format!(
                "CREATE TASK root_{policy} {root} {blocked}; ALTER TASK root_{policy} RESUME;
                 CREATE TASK top_{policy} {root} AS SELECT 1; CREATE TASK child_{policy} AFTER top_{policy} {blocked};
                 SELECT SYSTEM$TASK_DEPENDENTS_ENABLE('top_{policy}')"
            ),
        );
    }
    let service = serve(&database);
    for runs in [&["EXECUTING"][..], &["EXECUTING"; 2]] {
        db.clock.advance(SECOND);
        for task in ["root_allow_all_overlap", "child_allow_all_overlap", "child_allow_child_overlap"] {
            await_states(&db, task, runs);
        }
        await_states(&db, "child_no_overlap", &["EXECUTING"]);
    }
    drop(holder);
    service.catch_up()?;
    for task in ["root_no_overlap", "child_no_overlap", "root_allow_child_overlap"] {
        assert_eq!(states(&db, task), ["SUCCEEDED"], "{task}");
    }
    Ok(())
}

#[test]
fn stopping_the_service_fails_its_runs_and_cancelling_a_statement_cancels_its_run() -> Result<()> {
    let db = TestDb::new();
    let (database, holder) = gated(&db);
    sql(
        &db,
        "CREATE TASK a SCHEDULE = '1 s' SUSPEND_TASK_AFTER_NUM_FAILURES = 1 AS DELETE FROM gate; ALTER TASK a RESUME",
    );
    db.clock.advance(SECOND);
    let service = serve(&database);
    await_states(&db, "a", &["EXECUTING"]);
    service.stop();
    assert_eq!(states(&db, "a"), ["FAILED"]);

    let mut session = Session::new(&database)?;
    let monitor = session.monitor();
    let caller = std::thread::spawn(move || session.execute("EXECUTE TASK a").map(drop));
    await_states(&db, "a", &["EXECUTING", "FAILED"]);
    monitor.cancel();
    fails(caller.join().unwrap(), firndb::ErrorKind::Cancelled, &["task A", "cancelled"]);
    assert_eq!((states(&db, "a"), db.read("gate").len()), (vec!["CANCELLED".into(), "FAILED".into()], 1));

    drop(holder);
    sql(&db, "EXECUTE TASK a RETRY LAST");
    assert_eq!(db.read("gate"), []);
    Ok(())
}

/// Notes each use of a data file, and makes the first wait until the test lets it go.
struct DataFiles {
    used: Sender<()>,
    release: Mutex<Receiver<()>>,
}

impl FaultInjector for DataFiles {
    fn intercept(&self, _: FileOperation, path: &std::path::Path) -> std::io::Result<()> {
        if path.extension().is_some_and(|extension| extension == "parquet") {
            let _ = self.used.send(()).map(|()| self.release.lock().unwrap().recv());
        }
        Ok(())
    }
}

fn watching_data_files(db: &TestDb) -> (Database, Receiver<()>, Sender<()>) {
    let ((used, uses), (release, released)) = (channel(), channel());
    let files = Arc::new(DataFiles { used, release: Mutex::new(released) });
    let options = Options::default().tiny_thresholds().clock(db.clock.clone()).fault_injector(files);
    (Database::open_with(db.path(), &options).unwrap(), uses, release)
}

#[test]
fn a_skipped_run_opens_no_data_file_and_makes_no_version() -> Result<()> {
    let db = TestDb::tiny();
    let t = db.table_of("t", &run_of(0..100, 0));
    sql(&db, "CREATE STREAM s ON TABLE t; CREATE TASK a WHEN SYSTEM$STREAM_HAS_DATA('s') AS SELECT SUM(id) FROM t");
    let before = db.table_of("before", &[(1, 1)]).version()?;
    let (database, uses, _) = watching_data_files(&db);
    sql(&database, "EXECUTE TASK a");
    assert_eq!((states(&db, "a"), uses.try_iter().count()), (vec!["SKIPPED".into()], 0));
    t.append(rows(&[(100, 0)]))?;
    assert_eq!(u64::from(t.version()?), u64::from(before) + 1);
    sql(&database, "EXECUTE TASK a");
    assert!(uses.try_iter().count() > 0);
    Ok(())
}

#[test]
fn ticks_go_on_while_a_reclustering_is_stuck() -> Result<()> {
    let db = TestDb::tiny();
    let t = db.create_table("t", &spec().cluster_by(firndb::ClusterKey::linear(["id"])))?;
    (0..8).try_for_each(|v| t.append(rows(&run_of(0..100, v))).map(drop))?;
    sql(&db, "CREATE TASK a SCHEDULE = '1 h' AS SELECT 1; ALTER TASK a RESUME");
    db.clock.advance(60 * SECOND);
    let (database, uses, release) = watching_data_files(&db);
    let (_service, _release) = (serve(&database), release);
    uses.recv_timeout(Duration::from_secs(60)).unwrap();
    db.clock.advance(HOUR);
    await_states(&db, "a", &["SUCCEEDED"]);
    Ok(())
}

#[test]
fn a_run_whose_process_is_killed_is_recorded_as_failed_and_can_be_retried() -> Result<()> {
    if let Some((directory, _)) = role() {
        let db = open(directory)?;
        await_release();
        sql(&db, "EXECUTE TASK first");
        return Ok(());
    }
    let directory = tempfile::tempdir().unwrap();
    let db = open(&directory)?;
    sql(
        &db,
        "CREATE TABLE t (id INT, v INT); CREATE TABLE gate (id INT, v INT); CREATE STREAM s ON TABLE t;
         CREATE TASK first AS INSERT INTO t VALUES (1, 1);
         CREATE TASK second AFTER first AS MERGE INTO gate USING s ON gate.id = s.id
           WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.v);
         ALTER TASK second RESUME",
    );
    let (gate, mut holder) = (db.table("gate")?, db.begin()?);
    holder.lock_table(&gate)?;
    let mut child = Peer::start(directory.path(), 0);
    child.release();
    await_states(&db, "second", &["EXECUTING"]);
    drop((child, holder));
    assert_eq!(states(&db, "second"), ["FAILED"]);
    sql(&db, "EXECUTE TASK first RETRY LAST AWAIT");
    assert_eq!((read(&gate), read(&db.table("t")?)), (vec![(1, 1)], vec![(1, 1)]));
    Ok(())
}

/// The actions of a dynamic table's scheduled refreshes.
fn refreshes(database: &Database, table: &str) -> Vec<String> {
    let history = format!("TABLE(INFORMATION_SCHEMA.DYNAMIC_TABLE_REFRESH_HISTORY(NAME => '{table}'))");
    sql(database, &format!("SELECT refresh_action FROM {history} WHERE refresh_trigger = 'SCHEDULED'"))
}

const JOURNAL: &str =
    "(id INT, v INT) TARGET_LAG = '1 second' REFRESH USING (INSERT INTO SELF SELECT id, v FROM source CHANGES())";

#[test]
fn three_services_never_double_a_refresh() -> Result<()> {
    let db = TestDb::new();
    let source = db.table_of("source", &[]);
    sql(&db, &format!("CREATE DYNAMIC TABLE journal {JOURNAL}"));
    let services = [(); 3].map(|()| serve(&db.reopen_patiently()));
    for tick in 0..10 {
        source.append(rows(&[(tick, tick)]))?;
        db.clock.advance(SECOND);
        std::thread::scope(|scope| services.iter().for_each(|it| _ = scope.spawn(|| it.catch_up().unwrap())));
    }
    assert_eq!(db.read("journal"), read(&source));
    assert_eq!(refreshes(&db, "journal"), ["CUSTOM_INCREMENTAL"; 10]);
    Ok(())
}

#[test]
fn a_dynamic_table_that_is_held_up_delays_none_upstream() -> Result<()> {
    let db = TestDb::new();
    let (source, (database, mut holder)) = (db.table_of("source", &[]), gated(&db));
    sql(&db, &format!("CREATE DYNAMIC TABLE quick {JOURNAL}"));
    sql(&db, "CREATE DYNAMIC TABLE slow TARGET_LAG = '1 second' AS SELECT id, v FROM quick");
    holder.lock_table(&db.table("slow")?)?;
    let service = serve(&database);
    for tick in 1..3 {
        source.append(rows(&[(tick, tick)]))?;
        db.clock.advance(SECOND);
        service.catch_up()?;
        assert_eq!((db.read("quick"), db.read("slow")), (read(&source), Vec::new()));
    }
    drop(holder);
    db.clock.advance(SECOND);
    service.catch_up()?;
    assert_eq!(db.read("slow"), read(&source));
    Ok(())
}

#[test]
fn the_rust_api_reads_a_dynamic_table_and_cannot_write_to_it() -> Result<()> {
    let db = TestDb::new();
    db.table_of("source", &[(1, 1)]);
    sql(&db, &format!("CREATE DYNAMIC TABLE journal {JOURNAL}; CREATE MATERIALIZED VIEW v AS SELECT * FROM source"));
    let journal = db.table("journal")?;
    let refusal = journal.append(rows(&[(2, 2)])).unwrap_err().to_string();
    assert!(refusal.contains("dynamic table JOURNAL is read-only"), "{refusal}");
    assert_eq!(read(&journal), [(1, 1)]);
    assert!(db.table("v")?.snapshot().is_err_and(|error| error.to_string().contains("only be read by a query")));
    Ok(())
}
