//! Each way of pruning in SQL gives the answer of the same query over rows that cannot be pruned, and does prune.

use firndb::Session;

use crate::simulator::oracles::trial::{TECHNIQUES, rows};
use crate::simulator::{Tally, oracles};
use crate::support::TestDb;

#[test]
fn random_queries_prune_and_change_no_answer() {
    let mut tally = Tally::default();
    for seed in 0..4 {
        tally.add(oracles::check(seed, 15).unwrap_or_else(|script| panic!("seed {seed} fails:\n{script}")));
    }
    // Few random conditions suit a search index, so only longer runs are sure to use one.
    let mut expected = TECHNIQUES.iter().filter(|(name, _)| !name.ends_with("search"));
    assert!(expected.all(|(name, _)| tally.0.contains_key(*name)), "not all of them pruned: {tally:?}");
}

#[test]
fn top_k_reads_one_block_of_an_ordered_table() {
    let database = TestDb::tiny();
    let mut session = Session::new(&database).unwrap();
    rows(&mut session, "CREATE TABLE u AS SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 400))").unwrap();
    assert_eq!(rows(&mut session, "SELECT n FROM u ORDER BY n DESC LIMIT 2").unwrap(), ["399", "398"]);
    let [scan] = &session.monitor().scans()[..] else { panic!("there is one table") };
    assert_eq!(scan.blocks_total - scan.blocks_skipped, 1);
}

#[test]
fn explain_shows_what_each_technique_skipped() {
    let database = TestDb::tiny();
    let mut session = Session::new(&database).unwrap();
    rows(&mut session, "CREATE TABLE u (n INT) MAX_PARTITION_ROWS = 10").unwrap();
    rows(&mut session, "INSERT INTO u SELECT SEQ4() FROM TABLE(GENERATOR(ROWCOUNT => 100))").unwrap();
    let query = "SELECT n FROM u WHERE n * 2 >= 60 ORDER BY n LIMIT 1";
    let table = rows(&mut session, &format!("EXPLAIN {query}")).unwrap();
    assert!(table[0].starts_with("NULL|NULL|NULL|GlobalStats|NULL|NULL|10|7|"), "{table:?}");
    assert_eq!(session.monitor().stats().partitions_scanned, 0);
    let text = rows(&mut session, &format!("EXPLAIN ANALYZE USING TEXT {query}")).unwrap();
    let scan = text.iter().find(|line| line.contains("TableScan")).unwrap();
    for part in [".U ", "partitionsScanned=1,", "skippedByFilter=3,", "skippedByTopK=6,"] {
        assert!(scan.contains(part), "{scan}");
    }
    let count = rows(&mut session, "EXPLAIN ANALYZE USING TEXT SELECT COUNT(*) FROM u").unwrap();
    assert!(count.last().unwrap().contains("skippedByMetadata=10,"), "{count:?}");
}

/// The choice of clause tests the row's address, and with only the key besides, it is pushed into the target's scan.
#[test]
fn merge_with_a_condition_on_its_key_finds_rows_that_manifests_list() {
    let database = TestDb::tiny();
    let mut session = Session::new(&database).unwrap();
    rows(&mut session, "CREATE TABLE u (n INT) MAX_PARTITION_ROWS = 2").unwrap();
    rows(&mut session, "INSERT INTO u SELECT SEQ4() FROM TABLE(GENERATOR(ROWCOUNT => 40))").unwrap();
    let merge = "MERGE INTO u USING (VALUES (3), (30)) s (k) ON n = k WHEN MATCHED AND k > 10 THEN DELETE";
    assert_eq!(rows(&mut session, merge).unwrap(), ["1"]);
}
