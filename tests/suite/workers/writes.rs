//! Workers store the partitions of inserts, and the coordinator commits them.

use firndb::{DataFault, ErrorKind};

use super::*;
use crate::support::fails;

#[test]
fn a_copy_is_stored_by_the_workers_in_the_order_of_its_source() {
    if !has_token() {
        return;
    }
    let workers = [Worker::start(), Worker::start(), Worker::start()];
    let mut pair = Pair::tiny(&workers).filled();
    let files = pair.partition_files().len();
    pair.on_workers("CREATE TABLE copy AS SELECT * FROM t WHERE k > 0");
    let written = pair.coordinator.monitor().stats().partitions_written;
    assert_eq!(written, pair.database.table("copy").unwrap().snapshot().unwrap().partition_count());
    assert_eq!((written, pair.partition_files().len()), (3, files + 3));
    assert_eq!(pair.here("SELECT * FROM copy"), pair.here("SELECT * FROM t WHERE k > 0"));

    pair.here("CREATE TABLE sums (k INT, total NUMBER(12, 1), note VARCHAR DEFAULT UPPER('none'), n INT DEFAULT 4)");
    pair.here("ALTER TABLE sums ADD SEARCH OPTIMIZATION");
    assert_eq!(pair.on_workers("INSERT INTO sums (total, k) SELECT SUM(d), k FROM t GROUP BY k"), ["7"]);
    let expected = pair.here("SELECT k, SUM(d)::NUMBER(12, 1), 'NONE', 4 FROM t GROUP BY k ORDER BY k");
    assert_eq!(pair.here("SELECT * FROM sums ORDER BY k"), expected);
    assert_eq!(pair.on_workers("INSERT OVERWRITE INTO sums (k) SELECT id FROM t WHERE id < 2"), ["2"]);
    assert_eq!(pair.here("SELECT k FROM sums"), ["0", "1"]);
    assert_eq!(pair.files_touched_by_coordinator(), 0);
    assert!(pair.database.check().unwrap().is_sound());
}

#[test]
fn a_join_that_multiplies_its_rows_gets_more_ids() {
    if !has_token() {
        return;
    }
    let workers = [Worker::start(), Worker::start()];
    let mut pair = Pair::tiny(&workers);
    pair.here("CREATE TABLE t AS SELECT SEQ4() AS id FROM TABLE(GENERATOR(ROWCOUNT => 40))");
    pair.on_workers("CREATE TABLE pairs MAX_PARTITION_ROWS = 10 AS SELECT a.id * 40 + b.id AS n FROM t a, t b");
    assert_eq!(pair.here("SELECT COUNT(*), COUNT(DISTINCT n) FROM pairs"), ["1600|1600"]);
    assert!(pair.database.check().unwrap().is_sound());
}

#[test]
fn constraints_and_sequences_hold_and_a_failed_insert_leaves_nothing() {
    if !has_token() {
        return;
    }
    let workers = [Worker::start(), Worker::start()];
    let mut pair = Pair::tiny(&workers).filled();
    pair.here(
        "CREATE TABLE strict (id INT CHECK (id < 190), s VARCHAR(32) NOT NULL, v VARIANT) MAX_PARTITION_ROWS = 20",
    );
    let files = pair.partition_files();
    for values in [
        "id, s, v FROM t",
        "1, IFF(id = 190, NULL, s), v FROM t",
        "1, IFF(id = 190, s || 'x', s), v FROM t",
        "seen, s, v FROM t WHERE k + id < 0",
    ] {
        let insert = format!("INSERT INTO strict SELECT {values}");
        let [here, there] =
            [&mut pair.embedded, &mut pair.coordinator].map(|session| rows(session, &insert).unwrap_err());
        assert_eq!(
            (there.kind(), there.data_fault(), there.to_string()),
            (here.kind(), here.data_fault(), here.to_string())
        );
    }
    let outcome = rows(&mut pair.coordinator, "INSERT INTO strict SELECT id, s, v FROM t");
    assert_eq!(outcome.as_ref().unwrap_err().data_fault(), Some(DataFault::Constraint));
    fails(outcome, ErrorKind::Invalid, &["table STRICT", "ID = 190"]);
    for sql in ["BEGIN", "INSERT INTO strict SELECT id, s, v FROM t WHERE id < 190", "ROLLBACK"] {
        pair.on_workers(sql);
    }
    wait_until("the files are deleted", || {
        pair.here("VACUUM");
        pair.partition_files() == files
    });
    assert_eq!(pair.here("SELECT COUNT(*) FROM strict"), ["0"]);
    assert_eq!(pair.files_touched_by_coordinator(), 0);

    pair.here("CREATE TABLE numbered (n INT AUTOINCREMENT, id INT)");
    pair.on_workers("INSERT INTO numbered (id) SELECT id FROM t");
    assert_eq!(
        pair.here("SELECT n, id FROM numbered"),
        pair.here("SELECT ROW_NUMBER() OVER (ORDER BY id), id FROM t ORDER BY 1")
    );
}

#[test]
fn a_vacuum_spares_what_workers_have_stored_for_an_open_transaction() {
    if !has_token() {
        return;
    }
    let workers = [Worker::start(), Worker::start()];
    let mut pair = Pair::tiny(&workers).filled();
    pair.here("CREATE TABLE copy LIKE t");
    pair.on_workers("BEGIN");
    pair.on_workers("INSERT INTO copy SELECT * FROM t");
    pair.here("VACUUM");
    assert_eq!(pair.here("SELECT COUNT(*) FROM copy"), ["0"]);
    pair.on_workers("COMMIT");
    assert_eq!(pair.here("SELECT * FROM copy"), pair.here("SELECT * FROM t"));
}
