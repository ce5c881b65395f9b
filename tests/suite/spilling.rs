//! Joins and changes that outgrow the memory limit give what they give in memory.

use firndb::arrow::array::AsArray;
use firndb::arrow::datatypes::Int64Type;
use firndb::{ErrorKind, Merge, Options, Result, Session};

use crate::simulator::oracles::trial::rows;
use crate::support::{self, TestDb, fails, run_of};

const SMALL_LIMIT: u64 = 4 << 20;

/// Keys repeat, are missing from the other side, or are NULL. Neither table fits the small limit.
fn with_tables(memory_limit: u64) -> (TestDb, Session) {
    let db = TestDb::with(Options::default().memory_limit(memory_limit));
    let mut session = Session::new(&db).unwrap();
    for (name, count, step, keys) in [("a", 30_000, 7, 25_000), ("b", 30_000, 11, 20_000)] {
        let key = format!("IFF(n % 5 = 0, NULL, n * {step} % {keys})");
        let numbers = format!("(SELECT SEQ8() n FROM TABLE(GENERATOR(ROWCOUNT => {count})))");
        rows(
            &mut session,
            &format!(
                "CREATE TABLE {name} MAX_PARTITION_ROWS = 8000 AS SELECT n, {key} k, 'row ' || n s FROM {numbers}"
            ),
        )
        .unwrap();
    }
    (db, session)
}

fn assert_same_within_a_small_limit(statements: &[String]) {
    let ((_roomy_db, mut roomy), (_tight_db, mut tight)) = (with_tables(1 << 30), with_tables(SMALL_LIMIT));
    for sql in statements {
        assert_eq!(rows(&mut tight, sql).expect(sql), rows(&mut roomy, sql).unwrap(), "{sql}");
    }
}

#[test]
fn joins_of_every_kind_spill() {
    let summary = "COUNT(*), COUNT(a.n), COUNT(b.n), SUM(a.n * b.n), MAX(a.s), MIN(b.s)";
    let joins = [
        "JOIN b ON a.k = b.k",
        "LEFT JOIN b ON a.k = b.k AND a.n > b.n",
        "RIGHT JOIN b ON a.s = b.s AND a.n % 3 = b.k % 3",
        "FULL JOIN b ON a.k = b.k",
        "JOIN b ON a.k IS NOT DISTINCT FROM b.k AND a.n % 10007 = b.n % 10007",
        "JOIN b ON a.k = b.k JOIN a c ON c.n = b.n",
        "FULL JOIN (SELECT * FROM b UNION ALL SELECT * FROM a WHERE n < 99) b ON a.k = b.k",
    ];
    let others = [
        "SELECT COUNT(*), MAX(s) FROM a WHERE EXISTS (SELECT 1 FROM b WHERE b.k = a.k)",
        "SELECT COUNT(*), MAX(s) FROM a WHERE NOT EXISTS (SELECT 1 FROM b WHERE b.k = a.k)",
        "SELECT COUNT(*), MAX(s) FROM a WHERE n < 9 OR EXISTS (SELECT 1 FROM b WHERE b.k = a.k)",
        "SELECT COUNT(*), MAX(c) FROM (SELECT a.k, COUNT(*) c FROM a JOIN b ON a.k = b.k GROUP BY 1)",
        "SELECT COUNT(*), SUM(c) FROM a JOIN (SELECT k, COUNT(*) c FROM b GROUP BY 1) g ON a.k = g.k",
        "SELECT COUNT(*) FROM (SELECT a.s FROM a JOIN b ON a.n = b.n LIMIT 5000)",
    ];
    let joins = joins.map(|join| format!("SELECT {summary} FROM a {join}"));
    assert_same_within_a_small_limit(&[&joins[..], &others.map(String::from)].concat());
}

#[test]
fn changes_from_a_source_larger_than_memory_spill() {
    let changes = [
        "MERGE INTO a USING (SELECT * FROM b WHERE n < 20000) b ON a.n = b.k \
         WHEN MATCHED AND b.n % 7 = 0 THEN DELETE \
         WHEN MATCHED AND b.n % 7 = 1 THEN UPDATE SET k = b.n WHEN MATCHED THEN UPDATE SET s = b.s \
         WHEN NOT MATCHED THEN INSERT VALUES (-b.n, b.k, b.s)",
        "UPDATE a SET s = a.s || b.s FROM b WHERE a.n = b.n",
        "DELETE FROM a USING b WHERE a.k = b.k",
    ];
    let summary = "SELECT COUNT(*), SUM(n * k), SUM(n * LENGTH(s)), MAX(s) FROM a";
    assert_same_within_a_small_limit(&Vec::from_iter(
        changes.iter().flat_map(|change| [change, summary].map(String::from)),
    ));
}

#[test]
fn one_key_that_fills_memory_on_both_sides_is_refused() {
    let (_db, mut session) = with_tables(SMALL_LIMIT);
    rows(&mut session, "CREATE TABLE hot AS SELECT SIGN(n + 1) k, REPEAT(s, 30) s FROM a").unwrap();
    let hot = "SELECT a.s, b.s FROM hot a JOIN hot b ON a.k = b.k LIMIT 1";
    fails(rows(&mut session, hot), ErrorKind::LimitExceeded, &["MEMORY_LIMIT"]);
}

#[test]
fn a_join_without_an_equality_that_outgrows_memory_is_refused() {
    let (_db, mut session) = with_tables(SMALL_LIMIT);
    rows(&mut session, "CREATE TABLE wide AS SELECT n, REPEAT(s, 3000) s FROM a WHERE n < 400").unwrap();
    for kind in ["", "LEFT", "RIGHT", "FULL"] {
        let join = format!("SELECT COUNT(*), MAX(w.s) FROM wide w {kind} JOIN a ON w.n + a.n = 300");
        fails(rows(&mut session, &join), ErrorKind::LimitExceeded, &["MEMORY_LIMIT"]);
    }
}

#[test]
fn scattered_updates_of_several_clauses_keep_their_own_values() {
    let db = TestDb::tiny();
    let mut session = Session::new(&db).unwrap();
    let numbers = "(SELECT SEQ8() n FROM TABLE(GENERATOR(ROWCOUNT => 1200)))";
    rows(&mut session, &format!("CREATE TABLE t AS SELECT n, 0::INT x, 'old'::VARCHAR s FROM {numbers}")).unwrap();
    let clauses = "WHEN MATCHED AND t.n % 3 = 0 THEN UPDATE SET x = u.n WHEN MATCHED AND t.n % 3 = 1 THEN UPDATE SET s = u.n \
                   WHEN MATCHED THEN UPDATE SET s = NULL, x = -u.n";
    rows(&mut session, &format!("MERGE INTO t USING {numbers} u ON t.n = u.n {clauses}")).unwrap();
    let right =
        "CASE n % 3 WHEN 0 THEN x = n AND s = 'old' WHEN 1 THEN x = 0 AND s = n::VARCHAR ELSE x = -n AND s IS NULL END";
    assert_eq!(rows(&mut session, &format!("SELECT COUNT(*), COUNT_IF({right}) FROM t")).unwrap(), ["1200|1200"]);
}

#[test]
fn scattered_updates_are_written_in_the_order_of_the_table() -> Result<()> {
    let db = TestDb::with(Options::default().tiny_thresholds().memory_limit(8 << 10));
    let t = db.create_table("t", &support::spec().max_partition_rows(8))?;
    t.append(support::rows(&run_of(0..800, 0)))?;
    let mut changed = Vec::from_iter((0..800).map(|id| (id, id * 2)));
    fastrand::Rng::with_seed(1).shuffle(&mut changed);
    t.merge(changed.chunks(100).flat_map(support::rows), &Merge::upsert(["id"]))?;
    let mut ids = Vec::new();
    for batch in t.snapshot()?.scan().run()? {
        ids.extend_from_slice(batch?.column(0).as_primitive::<Int64Type>().values());
    }
    assert!(ids[400..].is_sorted(), "only the first rows are written as they come");
    changed.sort_unstable();
    assert_eq!(support::read(&t), changed);
    Ok(())
}
