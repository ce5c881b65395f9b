//! Queries give the same answers on workers as embedded, and the workers do the work.

use fastrand::Rng;

use super::*;
use crate::simulator::oracles::grammar::Grammar;
use crate::simulator::oracles::table::Shape;
use crate::simulator::views::grammar::{self as joins, TABLES};

/// Has no statistics, so that a join of two is divided by hash.
const FLAT: &str = "(SELECT id, k, g, f.value::INT AS x FROM t, LATERAL FLATTEN(v:list) f)";

#[test]
fn scans_joins_and_aggregates_run_on_the_workers() {
    if !has_token() {
        return;
    }
    let workers = [Worker::start(), Worker::start(), Worker::start()];
    let mut pair = Pair::tiny(&workers).filled();
    pair.set("TIMEZONE = 'America/Los_Angeles'");
    let ordered = [
        ("SELECT * FROM t", "TableScan"),
        ("SELECT id, UPPER(s), d * 2 / 3 FROM t WHERE s LIKE '%a_b%' OR k + 1 = g", "Projection"),
        ("SELECT id FROM t WHERE id > 30 LIMIT 25 OFFSET 7", "TableScan"),
        ("SELECT id FROM t WHERE k = 2 LIMIT 9", "TableScan"),
        ("SELECT id, HOUR(seen), seen::VARCHAR FROM t WHERE seen::DATE = '2024-03-10'", "Projection"),
        ("SELECT id, v:tag::VARCHAR, f.value::INT FROM t, LATERAL FLATTEN(v:list) f WHERE v:n::INT > 150", "Flatten"),
        ("SELECT COUNT(g), SUM(id), AVG(d), MIN(s), MAX(d), COUNT(DISTINCT k, g) FROM t WHERE k <> 1", "Aggregate"),
        ("SELECT k + g, SUM(d), MEDIAN(id), MAX_BY(s, id) FROM t GROUP BY 1 ORDER BY 1", "FinalPartitioned"),
        ("SELECT k, LISTAGG(id, ',') WITHIN GROUP (ORDER BY s) FROM t GROUP BY k ORDER BY k", "FinalPartitioned"),
        ("SELECT k, g, COUNT(*), GROUPING(g) FROM t GROUP BY ROLLUP (k, g) ORDER BY 1, 2, 4", "FinalPartitioned"),
        ("SELECT v:tag::VARCHAR, MAX(v:n) FROM t GROUP BY 1 ORDER BY 1", "FinalPartitioned"),
        ("SELECT id, s FROM t ORDER BY s DESC", "Sort"),
        ("SELECT id FROM t ORDER BY d DESC LIMIT 5 OFFSET 2", "TopK"),
        ("SELECT id FROM t WHERE d > (SELECT AVG(d) FROM t) ORDER BY id", "Filter"),
        ("SELECT 1 AS side FROM t WHERE k = 1 UNION ALL SELECT 2 FROM t WHERE k = 2 ORDER BY 1 DESC", "Union"),
    ];
    for (query, step) in ordered {
        assert!(!pair.agree(query).is_empty(), "{query}");
        let plan = pair.plan_on_workers(query);
        assert!(plan.contains(step), "{query}\n{plan}");
    }
    let unordered = [
        ("SELECT a.id, b.s FROM t a JOIN t b ON a.k = b.id".to_owned(), "mode=CollectLeft"),
        ("SELECT a.id, b.id FROM t a JOIN t b ON a.id > b.id + 190".to_owned(), "NestedLoopJoin"),
        ("SELECT COUNT(*) FROM t a, t b WHERE a.k = 1 AND b.g = 2".to_owned(), "CrossJoin"),
        ("SELECT SUM(id) FROM t WHERE k IN (SELECT MAX(g) FROM t GROUP BY k)".to_owned(), "HashJoin"),
        ("SELECT a.id FROM t a JOIN (SELECT id FROM t ORDER BY s LIMIT 3) b ON a.k = b.id % 7".to_owned(), "HashJoin"),
        (format!("SELECT a.id, b.x FROM {FLAT} a FULL JOIN {FLAT} b ON a.id + 50 = b.id * 2"), "mode=Partitioned"),
        (format!("SELECT a.x, COUNT(*) FROM {FLAT} a JOIN {FLAT} b ON a.x = b.k GROUP BY 1"), "mode=Partitioned"),
        ("SELECT k FROM t UNION SELECT g FROM t".to_owned(), "Union"),
        ("SELECT id, RANK() OVER (PARTITION BY k ORDER BY s) FROM t".to_owned(), "Sort"),
        ("SELECT id FROM t WHERE k NOT IN (SELECT g FROM t WHERE g < 3)".to_owned(), "TableScan"),
        ("SELECT a.id, b.id FROM t a LEFT JOIN t b ON a.id = b.id * 3 WHERE a.k = 1".to_owned(), "TableScan"),
    ];
    for (query, step) in unordered {
        assert!(!pair.agree_in_any_order(&query).is_empty(), "{query}");
        let plan = pair.plan_on_workers(&query);
        assert!(plan.contains(step), "{query}\n{plan}");
    }
    assert!(pair.partition_files().len() >= 10);
    assert_eq!(pair.files_touched_by_coordinator(), 0);
}

#[test]
fn what_workers_cannot_run_stays_on_the_coordinator_above_their_scans() {
    if !has_token() {
        return;
    }
    let workers = [Worker::start(), Worker::start()];
    let mut pair = Pair::tiny(&workers).filled();
    pair.here("CREATE SEQUENCE numbers");
    let deep = (0..40).fold("id".to_owned(), |inner, _| format!("ABS({inner})"));
    for (query, absent) in [
        ("SELECT COUNT(DISTINCT n) FROM (SELECT numbers.NEXTVAL AS n FROM t)".to_owned(), "Aggregate"),
        ("SELECT SUM(x) FROM (SELECT SEQ4() AS x FROM t WHERE k > 0)".to_owned(), "Window"),
        ("SELECT id, RANDOM(7) FROM t".to_owned(), "random"),
        ("SELECT COUNT(DISTINCT f.seq) FROM t, LATERAL FLATTEN(v:list) f".to_owned(), "Flatten"),
        ("SELECT SUM(id) FROM t JOIN (VALUES (3), (4)) AS few (x) ON k = x".to_owned(), "Join"),
        ("SELECT id FROM t ORDER BY s LIMIT 4294967297".to_owned(), "4294967297"),
        (format!("SELECT {deep} FROM t"), "abs"),
        (
            "WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT id * 2 FROM r JOIN t ON id = n) SELECT * FROM r"
                .to_owned(),
            "Recursive",
        ),
    ] {
        pair.agree(&query);
        let plan = pair.plan_on_workers(&query);
        assert!(plan.contains("TableScan") && !plan.contains(absent), "{query}\n{plan}");
    }
    assert_eq!(pair.files_touched_by_coordinator(), 0);
}

#[test]
fn errors_arrive_as_they_were_raised() {
    if !has_token() {
        return;
    }
    let workers = [Worker::start(), Worker::start()];
    let mut pair = Pair::tiny(&workers).filled();
    for query in [
        "SELECT 1 / (id - 77) FROM t",
        "SELECT k, SUM(IFF(id = 77, 9223372036854775807, 0) + id) FROM t GROUP BY k",
        "SELECT COUNT(*) FROM t WHERE IFF(id = 77, s, '1')::INT = 1",
    ] {
        let [here, there] =
            [&mut pair.embedded, &mut pair.coordinator].map(|session| rows(session, query).unwrap_err());
        assert_eq!(
            (there.kind(), there.data_fault(), there.to_string()),
            (here.kind(), here.data_fault(), here.to_string())
        );
    }
}

#[test]
fn workers_read_old_versions_and_a_transactions_own_writes() {
    if !has_token() {
        return;
    }
    let workers = [Worker::start(), Worker::start()];
    let mut pair = Pair::tiny(&workers).filled();
    let version = pair.here("SELECT SYSTEM$TABLE_VERSION('t')").concat();
    let before = pair.agree("SELECT * FROM t");
    pair.here("UPDATE t SET s = 'new' WHERE k = 3");
    assert_ne!(pair.agree("SELECT * FROM t"), before);
    assert_eq!(pair.agree(&format!("SELECT * FROM t AT(VERSION => {version})")), before);
    pair.agree(&format!("SELECT id, s FROM t CHANGES(INFORMATION => DEFAULT) AT(VERSION => {version}) ORDER BY 1, 2"));

    let changes = [
        "BEGIN",
        "INSERT INTO t (id, k) VALUES (1000, 1)",
        "INSERT INTO t SELECT * FROM t WHERE k < 4",
        "DELETE FROM t WHERE g = 2",
        "MERGE INTO t USING (VALUES (5), (2000)) AS n (id) ON t.id = n.id
            WHEN MATCHED THEN UPDATE SET k = 50 WHEN NOT MATCHED THEN INSERT (id) VALUES (n.id)",
        "SELECT k, COUNT(*), SUM(id) FROM t GROUP BY k ORDER BY k",
        "ROLLBACK",
    ];
    assert_eq!(changes.map(|sql| pair.on_workers(sql)), changes.map(|sql| pair.here(sql)));
}

#[test]
fn workers_prune_while_they_run_and_report_what_they_read() {
    if !has_token() {
        return;
    }
    let workers = [Worker::start(), Worker::start()];
    let mut pair = Pair::tiny(&workers).filled();
    pair.here("CREATE TABLE few AS SELECT * FROM (VALUES (5), (150)) AS few (x)");
    for query in [
        "SELECT SUM(d) FROM t WHERE k = 1",
        "SELECT s FROM t WHERE id BETWEEN 45 AND 65",
        "SELECT s FROM t LIMIT 3",
        "SELECT s FROM t JOIN few ON id = x ORDER BY s",
        "SELECT s FROM t JOIN (VALUES (5), (150)) AS few (x) ON id = x ORDER BY s",
    ] {
        pair.agree(query);
        let [here, there] = [&pair.embedded, &pair.coordinator].map(|session| session.monitor().stats());
        assert!(here.bytes_scanned > 0);
        assert_eq!(
            (there.partitions_total, there.partitions_scanned, there.bytes_scanned),
            (here.partitions_total, here.partitions_scanned, here.bytes_scanned),
            "{query}"
        );
    }
    pair.here("CREATE TABLE indexed LIKE t");
    pair.here("ALTER TABLE indexed ADD SEARCH OPTIMIZATION ON EQUALITY(s)");
    pair.here("INSERT INTO indexed SELECT * FROM t");
    assert_eq!(pair.agree("SELECT id FROM indexed JOIN (VALUES (MD5(5)), (MD5(-1))) AS few (x) ON s = x"), ["5"]);
    assert_eq!(pair.coordinator.monitor().stats().partitions_scanned, 1);

    pair.agree("SELECT s FROM t ORDER BY id DESC LIMIT 2");
    let scan = &pair.coordinator.monitor().scans()[0];
    assert!(scan.skipped_by_top_k >= 6 && scan.skipped_by_top_k + scan.partitions_scanned == 10, "{scan:?}");
    assert_eq!(pair.files_touched_by_coordinator(), 0);
}

#[test]
fn a_partition_goes_to_the_worker_that_has_it_cached_and_databases_are_kept_apart() {
    if !has_token() {
        return;
    }
    let workers = [Worker::start(), Worker::start(), Worker::start()];
    let (mut pair, mut other) = (Pair::tiny(&workers).filled(), Pair::tiny(&workers));
    other.here("CREATE TABLE t MAX_PARTITION_ROWS = 20 AS SELECT -SEQ4() AS id FROM TABLE(GENERATOR(ROWCOUNT => 200))");
    pair.agree("SELECT * FROM t");
    other.agree("SELECT * FROM t");
    pair.partition_files().iter().for_each(|file| std::fs::remove_file(file).unwrap());
    pair.agree("SELECT k, MAX(s) FROM t GROUP BY k ORDER BY k");
    for id in (0..200).step_by(20) {
        pair.agree(&format!("SELECT s FROM t WHERE id = {id}"));
    }
    // Fewer workers get partitions that they have never read.
    pair.on_workers(&format!("CREATE WAREHOUSE smaller WORKERS = ('{}')", workers[0].url));
    pair.on_workers("USE WAREHOUSE smaller");
    let outcome = rows(&mut pair.coordinator, "SELECT * FROM t");
    crate::support::fails(outcome, firndb::ErrorKind::Corrupt, &[&workers[0].url, "table T", "missing"]);
}

#[test]
fn the_tpch_queries_give_the_same_answers() -> firndb::Result<()> {
    if !has_token() {
        return Ok(());
    }
    let workers = [Worker::start(), Worker::start()];
    let mut pair = Pair::with(Options::default(), &workers);
    crate::joins::load_tpch(&pair.database)?;
    // Three copies are enough rows for several lanes.
    pair.here("INSERT INTO lineitem SELECT * FROM lineitem UNION ALL SELECT * FROM lineitem");
    pair.here("CREATE OR REPLACE TABLE lineitem MAX_PARTITION_ROWS = 10000 AS SELECT * FROM lineitem");
    for number in 1..=22 {
        let expected = crate::joins::answer(&mut pair.embedded, number)?;
        assert_eq!(crate::joins::answer(&mut pair.coordinator, number)?, expected, "query {number}");
    }
    assert_eq!(pair.files_touched_by_coordinator(), 0);
    Ok(())
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("FIRNDB_TEST_SEEDS").map_or(2, |seeds| seeds.parse().unwrap())
}

#[test]
fn random_expressions_give_the_same_answers() {
    if !has_token() {
        return;
    }
    let (workers, mut answered) = ([Worker::start(), Worker::start()], 0);
    for seed in seeds() {
        let (mut pair, mut random) = (Pair::tiny(&workers), Rng::with_seed(seed));
        let shape = Shape::new(&mut random);
        let script = shape.script(&mut random);
        pair.on_workers(&script[0]);
        script.iter().for_each(|sql| _ = pair.here(sql));
        for _ in 0..10 {
            let mut grammar = Grammar { random: &mut random, shape: &shape };
            let (condition, value) = (grammar.condition(), grammar.value());
            for query in [
                format!("SELECT id, {value} FROM t WHERE {condition}"),
                format!("SELECT COUNT(*), MIN(id) FROM t GROUP BY {value} ORDER BY 2"),
                format!("SELECT id FROM t ORDER BY {value} DESC, id LIMIT 4"),
            ] {
                // A plan that prunes more may pass over a bad value that the other meets.
                match [&mut pair.embedded, &mut pair.coordinator].map(|session| rows(session, &query)) {
                    [Ok(here), Ok(there)] => {
                        assert_eq!(there, here, "seed {seed}: {query}");
                        answered += 1;
                    }
                    [Ok(_), Err(error)] => assert!(error.data_fault().is_some(), "seed {seed}: {query}\n{error}"),
                    [Err(_), _] => {}
                }
            }
        }
    }
    assert!(answered >= 20 * seeds().end, "only {answered} queries had answers");
}

#[test]
fn random_joins_give_the_same_answers() {
    if !has_token() {
        return;
    }
    let (workers, mut with_rows, mut joined_on_workers) = ([Worker::start(), Worker::start()], 0, 0);
    for seed in seeds() {
        let (mut pair, mut grammar) = (Pair::tiny(&workers), joins::Grammar::new(seed));
        for table in TABLES {
            pair.here(&format!("CREATE TABLE {table} (id INT, k INT, v INT, unseen INT) MAX_PARTITION_ROWS = 4"));
            let rows = grammar.random.usize(7..14);
            pair.here(&grammar.insert(table, rows));
        }
        for round in 0..12 {
            let known_views = grammar.views.len();
            let query = if round % 3 == 0 { grammar.query(3) } else { crate::simulator::joins::query(&mut grammar) };
            grammar.views[known_views..].iter().for_each(|view| _ = pair.here(view));
            with_rows += u64::from(!pair.agree_in_any_order(&query).is_empty());
            joined_on_workers += u64::from(pair.plan_on_workers(&query).contains("Join"));
        }
    }
    assert!(with_rows.min(joined_on_workers) >= 3 * seeds().end, "{with_rows} had rows; {joined_on_workers} ran there");
}
