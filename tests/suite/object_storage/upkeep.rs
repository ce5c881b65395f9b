//! Vacuum, check, backup, recovery, clones and exports, when the files are not in the database's directory.

use std::fs;

use firndb::Options;
use serde_json::json;

use super::proxy::Proxy;
use super::{SUMS, Site, TABLE, has_all};
use crate::support::{TestDb, files_below, pairs, read, rows, run_of, write_file};

const FORGET: &str = "SET DATA_RETENTION_TIME_IN_DAYS = 0 FAILSAFE_DAYS = 0";

/// Clones, exports, backs up and frees `TABLE`. `stored` counts the files in the storage.
fn goes_through_its_life(site: &Site, stored: impl Fn() -> usize) {
    let expected = site.local_sums();
    write_file(&site.path("a.csv"), "7\n");
    site.rows("CREATE STAGE s; PUT file://a.csv @s; CREATE SCHEMA copy CLONE public INCLUDE INTERNAL STAGES");
    assert_eq!(stored(), 8);
    site.rows("EXPORT TABLE t TO ICEBERG 'lake'");
    assert_eq!(site.rows(&SUMS.replace("FROM t", "FROM read_parquet('lake/data/*.parquet')")), expected);
    site.call(&["db", "backup", "saved"]).unwrap();

    site.rows(&format!("ALTER TABLE t {FORGET}; DROP TABLE t; DROP STAGE s; VACUUM"));
    assert_eq!(stored(), 7);
    site.call(&["db", "check"]).unwrap();
    assert_eq!(site.rows(&format!("USE SCHEMA copy; {SUMS}")), expected);
    assert_eq!(site.rows("SELECT $1 FROM @copy.s"), json!([["7"]]));
    let scratch = site.path("db/data/0-00000000000000aa.scratch");
    fs::write(&scratch, "left by a process that died").unwrap();
    let freed = site.rows(&format!("ALTER TABLE copy.t {FORGET}; DROP TABLE copy.t; DROP STAGE copy.s; VACUUM"));
    assert!(freed[0][1] == 7 && freed[0][2].as_u64() > Some(4_000_000), "{freed}");
    assert_eq!((stored(), scratch.exists()), (0, false));

    site.call(&["saved", "check"]).unwrap();
    assert_eq!((site.rows_in("saved", SUMS), site.rows_in("saved", "SELECT $1 FROM @s")), (expected, json!([["7"]])));
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn a_table_in_a_bucket_is_cloned_exported_backed_up_and_freed() {
    let site = Site::with_table();
    goes_through_its_life(&site, || site.objects().len());
    assert_eq!(site.cached_files().len(), 0);
}

#[test]
fn a_table_in_another_directory_is_cloned_exported_backed_up_and_freed() {
    let site = Site::behind(Proxy::start(None), "s3://unused");
    site.call(&["db", "--storage", "shared", "-c", TABLE]).unwrap();
    assert_eq!(site.rows("CREATE TEMPORARY STAGE around URL = 'file://shared'; REMOVE @around"), json!([]));
    goes_through_its_life(&site, || files_below(&site.path("shared")).len());
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn check_finds_damage_in_the_bucket_that_the_cache_hides() {
    let site = Site::with_table();
    let (expected, objects) = (site.rows(SUMS), site.objects());
    let paths = Vec::from_iter(objects.iter().map(|url| url[site.url.len()..].rsplit_once('/').unwrap()));
    site.rows_in("outside", &format!("REMOVE @s{}/{}", paths[0].0, paths[0].1));
    for ((folder, name), bytes) in paths[1..].iter().zip([10, 2 << 20]) {
        fs::write(site.path(name), vec![1; bytes]).unwrap();
        site.rows_in("outside", &format!("PUT file://{name} @s{folder} OVERWRITE = TRUE"));
    }
    assert_eq!(site.rows(SUMS), expected);
    let report = site.call(&["db", "check"]).unwrap_err();
    for (url, cause) in objects.iter().zip(["the file is missing", "it is truncated", "the block at byte 0"]) {
        has_all(report.clone(), &[&format!("MAIN.PUBLIC.T: {url} is damaged ({cause}")]);
    }
    assert!(!report.contains(&objects[3]), "{report}");
    site.clear_cache();
    site.fails(SUMS, &["is damaged"]);
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn packs_manifests_and_a_recovered_table_are_read_from_the_bucket() {
    let site = Site::new();
    let database = TestDb::exactly(Options::default().tiny_thresholds().storage(&site.url));
    let table = database.table_of("t", &run_of(0..1, 0));
    let mut versions = Vec::new();
    for id in 1..24 {
        table.append(rows(&[(id, 0)])).unwrap();
        versions.push(table.snapshot().unwrap().version());
    }
    let objects = site.objects();
    assert!([".pack", ".manifest"].iter().all(|kind| objects.iter().any(|url| url.ends_with(kind))), "{objects:?}");
    _ = fs::remove_dir_all(database.path().join("cache"));
    let reopened = database.reopen().table("t").unwrap();
    for (version, end) in versions.into_iter().zip(2..) {
        assert_eq!(pairs(&reopened.at(version).unwrap()), run_of(0..end, 0));
    }
    database.drop_object(firndb::ObjectKind::Table, "t").unwrap();
    database.pass_days(2);
    database.vacuum().unwrap();
    database.recover("t", None, Some("back")).unwrap();
    assert_eq!(read(&database.reopen().table("back").unwrap()), run_of(0..24, 0));
    assert!(database.check().unwrap().is_sound());
}
