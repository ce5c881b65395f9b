//! Reclustering and compaction: what they gain, that they change no row, and the background service.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use firndb::{
    At, ClusterKey, ErrorKind, FaultInjector, FileOperation, Options, Predicate, ReclusterReport, Service,
    ServiceOptions, StreamSpec, Table, col,
};

use crate::support::{HOUR, TestDb, change_lines, fails, lines, pairs_as_stored, read, rows, run_of, spec};

/// Each id once, with the values 0 to `count` in a fixed disorder.
fn shuffled(count: i64) -> Vec<(i64, i64)> {
    let mut values: Vec<i64> = (0..count).collect();
    fastrand::Rng::with_seed(7).shuffle(&mut values);
    (0..).zip(values).collect()
}

fn keyed_by_v(db: &TestDb, partition_rows: u32, pairs: &[(i64, i64)]) -> Table {
    let spec = spec().max_partition_rows(partition_rows).cluster_by(ClusterKey::linear(["v"]));
    let table = db.create_table("t", &spec).unwrap();
    table.append(rows(pairs)).unwrap();
    table
}

fn partitions_read(table: &Table, filter: Predicate) -> u64 {
    let mut batches = table.snapshot().unwrap().scan().filter(filter).run().unwrap();
    batches.by_ref().for_each(|batch| drop(batch.unwrap()));
    batches.stats().partitions_scanned
}

fn partition_count(table: &Table) -> u64 {
    table.snapshot().unwrap().partition_count()
}

fn depth(table: &Table) -> f64 {
    table.clustering_info(None).unwrap().average_depth
}

fn rows_with_ids(table: &Table) -> Vec<String> {
    lines(table.snapshot().unwrap().scan().with_row_ids())
}

/// It works only when asked to catch up.
fn service(db: &TestDb, options: ServiceOptions) -> Service {
    let service = db.start_service(&options.poll_interval(Duration::from_secs(1 << 30))).unwrap();
    service.catch_up().unwrap();
    service
}

#[test]
fn reclustering_keeps_rows_and_ids_and_has_nothing_to_do_a_second_time() {
    let db = TestDb::tiny();
    let table = keyed_by_v(&db, 20, &shuffled(300));
    table.update(&col("id").lt(30), &[("id", (-1).into())]).unwrap();
    let (before, version) = (rows_with_ids(&table), table.version().unwrap());
    let stream = table.create_stream("s", &StreamSpec::default()).unwrap();

    let report = table.recluster().unwrap();

    assert_eq!((report.partitions_written, report.rows_rewritten), (15, 300));
    assert_eq!((rows_with_ids(&table), table.version().unwrap()), (before, version));
    assert_eq!(stream.peek().unwrap().scan().count().unwrap(), 0);
    assert_eq!(partitions_read(&table, col("v").between(40, 79)), 2);
    assert_eq!(db.reopen().table("t").unwrap().recluster().unwrap(), ReclusterReport::default());
    assert_eq!(table.reclustering_history().unwrap(), [report]);
}

#[test]
fn only_overlapping_partitions_are_rewritten() {
    let db = TestDb::new();
    let table = keyed_by_v(&db, 10, &(0..100).map(|id| (id, id)).collect::<Vec<_>>());
    assert_eq!(table.recluster().unwrap(), ReclusterReport::default());

    table.append(rows(&[(100, 35), (101, 45)])).unwrap();

    assert_eq!(table.recluster().unwrap().rows_rewritten, 22);
}

#[test]
fn a_sort_far_larger_than_the_memory_limit_gives_the_same_order() {
    let (db, pairs) = (TestDb::with(Options::default().tiny_thresholds().memory_limit(4 << 10)), shuffled(3000));
    let table = keyed_by_v(&db, 100, &pairs);

    table.recluster().unwrap();

    assert_eq!((read(&table), depth(&table)), (pairs, 1.0));
    assert_eq!(table.clustering_info(Some(&ClusterKey::linear(["v", "id"]))).unwrap().average_depth, 1.0);
    assert_eq!(db.files("scratch").len(), 0);
}

#[test]
fn rows_with_equal_keys_keep_their_order_however_much_of_the_sort_fits_in_memory() {
    let pairs: Vec<_> = shuffled(30_000).into_iter().map(|(id, v)| (id, (v % 50 - 25) << 40)).collect();
    let mut expected = pairs.clone();
    expected.sort_by_key(|(_, v)| *v);
    for memory_limit in [1 << 20, 3 << 20, 64 << 20] {
        let db = TestDb::with(Options::default().memory_limit(memory_limit));
        let table = keyed_by_v(&db, 30_000, &pairs);

        table.recluster().unwrap();

        assert!(pairs_as_stored(&table.snapshot().unwrap()) == expected, "under {memory_limit} bytes");
    }
}

#[test]
fn hilbert_order_prunes_on_either_column_whatever_their_scales() {
    let db = TestDb::new();
    let cells: Vec<_> = shuffled(4096).iter().map(|(_, cell)| (cell / 64, (cell % 64).pow(5))).collect();
    let table = keyed_by_v(&db, 64, &cells);
    table.cluster_by(&ClusterKey::hilbert(["id", "v"])).unwrap();

    table.recluster().unwrap();

    assert_eq!([col("id").eq(20), col("v").eq(20_i64.pow(5))].map(|filter| partitions_read(&table, filter)), [8, 8]);
    let clone = table.clone_as("c", At::Now).unwrap();
    assert_eq!(clone.recluster().unwrap(), ReclusterReport::default());
    clone.append(rows(&cells[..1])).unwrap();
    assert!(clone.recluster().unwrap().rows_rewritten <= 65);
}

#[test]
fn a_table_with_no_key_has_small_partitions_merged_and_deleted_rows_purged() {
    let db = TestDb::new();
    let table = db.create_table("t", &spec().max_partition_rows(100)).unwrap();
    for ids in [0..300, 300..305, 305..310] {
        table.append(rows(&run_of(ids, 0))).unwrap();
    }
    table.delete(&col("id").between(95, 139)).unwrap();
    let before = rows_with_ids(&table);

    let report = table.recluster().unwrap();

    assert_eq!((report.partitions_replaced, report.partitions_written, report.rows_rewritten), (3, 1, 70));
    assert_eq!(rows_with_ids(&table), before);
    assert_eq!(table.recluster().unwrap(), ReclusterReport::default());
}

/// Runs something just before the next partition is written.
#[derive(Default)]
struct Interruption(Mutex<Option<Box<dyn FnOnce() + Send>>>);

impl FaultInjector for Interruption {
    fn intercept(&self, operation: FileOperation, path: &Path) -> std::io::Result<()> {
        if operation == FileOperation::Write && path.extension().is_some_and(|extension| extension == "parquet") {
            let work = self.0.lock().unwrap().take();
            work.into_iter().for_each(|work| work());
        }
        Ok(())
    }
}

#[test]
fn writes_made_during_a_rewrite_hold_after_it() {
    let writes: [fn(&Table); 6] = [
        |table| _ = table.delete(&col("v").between(100, 250)).unwrap(),
        |table| _ = table.update(&col("id").lt(120), &[("v", 5.into())]).unwrap(),
        |table| _ = table.append(rows(&[(1000, 7)])).unwrap(),
        |table| _ = table.overwrite(rows(&[(1, 1)])).unwrap(),
        |table| _ = table.restore(table.versions().unwrap()[1].version).unwrap(),
        |table| assert!(table.recluster().unwrap().rows_rewritten > 0),
    ];
    for write in writes {
        let interruption = Arc::new(Interruption::default());
        let db = TestDb::with(Options::default().tiny_thresholds().fault_injector(interruption.clone()));
        db.set_lock_timeout(Duration::ZERO);
        let table = keyed_by_v(&db, 100, &shuffled(400));
        let stream = table.create_stream("s", &StreamSpec::default()).unwrap();
        table.delete(&col("id").between(10, 19)).unwrap();
        let (other, (sender, written)) = (table.clone(), std::sync::mpsc::channel());
        let changes = move || change_lines(stream.peek().unwrap().scan());
        *interruption.0.lock().unwrap() = Some(Box::new({
            let changes = changes.clone();
            move || {
                write(&other);
                sender.send((rows_with_ids(&other), changes())).unwrap();
            }
        }));

        table.recluster().unwrap();

        assert_eq!((rows_with_ids(&db.reopen().table("t").unwrap()), changes()), written.try_recv().unwrap());
        assert!(depth(&table) < 4.0, "the rewrite was given up");
    }
}

#[test]
fn a_rewrite_waits_for_a_transaction_and_keeps_what_it_deleted_out() {
    let (db, pairs) = (TestDb::new(), shuffled(100));
    let table = keyed_by_v(&db, 10, &pairs);
    let mut transaction = db.begin().unwrap();
    transaction.delete(&table, &col("id").lt(55)).unwrap();

    let other = table.clone();
    let reclustering = db.clock.spawn_waiter(move || other.recluster());
    transaction.commit().unwrap();

    reclustering.join().unwrap().unwrap();
    assert_eq!((read(&table), depth(&table)), (pairs[55..].to_vec(), 1.0));
}

#[test]
fn an_unsuitable_key_is_named_and_changes_nothing() {
    let db = TestDb::new();
    let table = keyed_by_v(&db, 10, &[(1, 1)]);
    fails(table.cluster_by(&ClusterKey::linear(["idd"])), ErrorKind::NotFound, &["table T", "idd"]);
    fails(table.cluster_by(&ClusterKey::linear([""; 0])), ErrorKind::Invalid, &["0 terms"]);
    fails(table.cluster_by(&ClusterKey::hilbert(["id"; 7])), ErrorKind::Invalid, &["from 1 to 6"]);
    fails(table.drop_column("v"), ErrorKind::Invalid, &["clustering key"]);
    assert_eq!(table.clustering_info(None).unwrap().key, "LINEAR(\"v\")");
}

#[test]
fn the_service_bounds_the_depth_without_rewriting_a_large_run_for_small_batches() {
    let db = TestDb::new();
    let table = keyed_by_v(&db, 100, &shuffled(3000));
    let service = service(&db, ServiceOptions::default());
    assert_eq!(depth(&table), 1.0);

    for batch in 0..30 {
        table.append(rows(&[(3000 + batch, batch), (4000 + batch, 2999 - batch)])).unwrap();
        service.catch_up().unwrap();
        assert!(depth(&table) <= 4.1, "after batch {batch} the depth is {}", depth(&table));
    }

    let rewritten: u64 = table.reclustering_history().unwrap()[1..].iter().map(|done| done.rows_rewritten).sum();
    assert!(rewritten <= 5 * 60, "{rewritten} rows were rewritten for 60 new ones");
    assert_eq!(read(&table).len(), 3060);
}

#[test]
fn the_service_gets_there_in_steps_that_fit_its_budget() {
    let (db, pairs) = (TestDb::new(), shuffled(1200));
    let table = keyed_by_v(&db, 100, &pairs);
    let budget = table.snapshot().unwrap().stored_bytes() / 2;

    service(&db, ServiceOptions::default().budget_bytes(budget)).stop();

    let steps = table.reclustering_history().unwrap();
    assert!(steps.len() > 1 && steps.iter().all(|step| step.partitions_replaced <= 7), "{steps:?}");
    assert!(depth(&table) <= 4.0);
    assert_eq!(read(&table), pairs);
}

#[test]
fn the_service_tidies_quiet_tables_leaves_suspended_ones_and_vacuums() {
    let db = TestDb::new();
    let (table, plain) = (keyed_by_v(&db, 100, &shuffled(300)), db.table_of("plain", &[(1, 1)]));
    plain.append(rows(&[(2, 2)])).unwrap();
    let clone = table.clone_as("c", At::Now).unwrap();
    let service = service(&db, ServiceOptions::default());
    assert_eq!((depth(&table), partition_count(&plain)), (3.0, 2));

    db.clock.advance(HOUR);
    service.catch_up().unwrap();
    assert_eq!((depth(&table), partition_count(&plain), depth(&clone)), (1.0, 1, 3.0));

    clone.set_automatic_clustering(true).unwrap();
    db.clock.advance(HOUR);
    service.catch_up().unwrap();
    assert_eq!(depth(&clone), 1.0);

    db.pass_days(9);
    assert!(db.vacuum_dry_run().unwrap().bytes_freed > 0);
    service.catch_up().unwrap();
    assert_eq!(db.vacuum_dry_run().unwrap().bytes_freed, 0);
}

#[cfg(feature = "sql")]
#[test]
fn a_key_that_fails_on_some_row_is_reported_and_holds_up_no_other_table() {
    use firndb::arrow::array::AsArray;

    let db = TestDb::new();
    db.table_of("bad", &[(1, 0), (2, 1)]).cluster_by(&ClusterKey::linear(["id / v"])).unwrap();
    let table = keyed_by_v(&db, 10, &shuffled(100));

    service(&db, ServiceOptions::default()).stop();

    assert_eq!(depth(&table), 1.0);
    let mut session = firndb::Session::new(&db).unwrap();
    let answer =
        session.execute("SELECT SYSTEM$CLUSTERING_INFORMATION('bad', '(id)')").unwrap().next().unwrap().unwrap();
    let information: serde_json::Value = serde_json::from_str(answer.column(0).as_string::<i32>().value(0)).unwrap();
    assert!(information["clustering_errors"][0]["error"].as_str().unwrap().contains("id / v"), "{information}");
}
