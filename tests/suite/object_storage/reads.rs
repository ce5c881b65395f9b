//! Which requests a query makes, and what the cache on disk spares it.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;

use serde_json::json;

use super::{SUMS, Site, TABLE};

impl Site {
    fn cached_bytes(&self) -> u64 {
        self.cached_files().iter().map(|copy| copy.metadata().unwrap().blocks() * 512).sum()
    }
}

const TWO_PARTITIONS: &str =
    "SELECT COUNT(*), MAX(a + 0), MAX(b + 0), MAX(c + 0) FROM t WHERE id BETWEEN 50000 AND 70000";

#[test]
#[ignore = "needs scripts/test-cluster"]
fn a_pruned_query_asks_only_for_what_it_scans_and_a_new_process_asks_for_nothing() {
    let site = Site::with_table();
    let (first, requests) = (site.ask_in("db", TWO_PARTITIONS).unwrap(), site.proxy.requests());
    assert_eq!([&first["stats"]["partitions_scanned"], &first["stats"]["partitions_total"]], [2, 6]);
    assert_eq!(requests.iter().map(|request| &request.target).collect::<HashSet<_>>().len(), 2, "{requests:?}");
    assert!(requests.iter().all(|request| request.method == "GET"), "{requests:?}");
    let again = site.ask_in("db", TWO_PARTITIONS).unwrap();
    assert_eq!((&again["rows"], &again["stats"]["result_cached"]), (&first["rows"], &json!(false)));
    assert_eq!(site.rows("SELECT COUNT(*), MAX(id) FROM t"), json!([[180_000, 179_999]]));
    assert_eq!(site.proxy.requests().len(), 0);
    assert_eq!(site.rows_in("local", &format!("{TABLE}; {TWO_PARTITIONS}")), first["rows"]);
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn neighbouring_columns_are_fetched_in_one_request_and_others_not_at_all() {
    let site = Site::new();
    let columns = Vec::from_iter((0..12).map(|seed| format!("HASH(n, {seed}) c{seed}"))).join(", ");
    let create =
        format!("CREATE TABLE t AS SELECT {columns} FROM (SELECT SEQ8() n FROM TABLE(GENERATOR(ROWCOUNT => 60000)))");
    site.call(&["db", "--storage", &site.url, "-c", &create]).unwrap();
    let query = "SELECT SUM(c0), SUM(c1), SUM(c2), SUM(c3), SUM(c7), SUM(c8) FROM t";
    let (expected, whole) = (site.rows(query), site.cached_bytes());
    site.clear_cache();
    site.proxy.requests();
    assert_eq!(site.rows(query), expected);
    // The footer, and each run of columns.
    assert_eq!(site.proxy.requests().len(), 3);
    assert!(site.cached_bytes() < whole * 3 / 4);
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn a_machine_does_not_fetch_what_it_wrote() {
    let site = Site::new();
    site.call(&["db", "--storage", &site.url, "-c", TABLE]).unwrap();
    site.proxy.requests();
    assert_eq!(site.rows(SUMS), site.local_sums());
    assert_eq!(site.proxy.requests().len(), 0);
    assert_eq!(fs::read_dir(site.path("db/data")).unwrap().count(), 0);
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn whatever_is_damaged_in_the_cache_is_fetched_again_once() {
    let site = Site::with_table();
    let (expected, copies) = (site.rows(SUMS), site.cached_files());
    let mut flipped = fs::read(&copies[0]).unwrap();
    flipped[300_000] ^= 1;
    fs::write(&copies[0], flipped).unwrap();
    fs::write(&copies[1], &fs::read(&copies[1]).unwrap()[..100_000]).unwrap();
    fs::copy(&copies[5], &copies[2]).unwrap();
    fs::write(&copies[3], vec![1; 2 << 20]).unwrap();
    fs::write(site.path("db/cache/used"), "nonsense").unwrap();
    site.proxy.requests();
    assert_eq!(site.rows(SUMS), expected);
    assert_eq!(site.proxy.requests().iter().map(|request| &request.target).collect::<HashSet<_>>().len(), 4);
    assert_eq!(site.rows(SUMS), expected);
    assert_eq!(site.proxy.requests().len(), 0);

    site.clear_cache();
    fs::write(site.path("db/cache"), "no directory can be made here").unwrap();
    assert_eq!(site.rows(SUMS), expected);
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn processes_that_share_a_small_cache_keep_it_within_its_bound() {
    let mut site = Site::with_table();
    let expected = site.local_sums();
    site.set("FIRNDB_DISK_CACHE", "0");
    assert_eq!(site.rows(SUMS), expected);
    assert!(!site.path("db/cache").exists());
    site.set("FIRNDB_DISK_CACHE", "2MB");
    std::thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(|| assert_eq!(site.rows(SUMS), expected))));
    let used = site.cached_bytes();
    assert!((1..=2 << 20).contains(&used), "{used}");
}
