//! Search optimization through the Rust API: what it skips, and what it keeps on disk.

use firndb::{At, ErrorKind, Monitor, Result, SearchMethod, Stats, Table, col};

use crate::support::*;

/// No range of ids has a narrow range of these.
fn scattered(id: i64) -> i64 {
    id.wrapping_mul(0x2545_f491_4f6c_dd1d)
}

fn append(table: &Table, ids: std::ops::Range<i64>) -> Result<()> {
    table.append(rows(&ids.map(|id| (id, scattered(id))).collect::<Vec<_>>())).map(drop)
}

fn find(table: &Table, id: i64) -> Result<Stats> {
    let monitor = Monitor::default();
    let scan = table.snapshot()?.scan().filter(col("v").eq(scattered(id))).monitor(&monitor);
    assert_eq!(lines(scan.columns(["id"])), [id.to_string()]);
    Ok(monitor.stats())
}

#[test]
fn a_key_is_found_in_one_page_whether_indexed_before_or_after_it_was_written() -> Result<()> {
    let db = TestDb::new();
    let t = db.create_table("t", &spec().max_partition_rows(50_000))?;
    append(&t, 0..100_000)?;
    let (unindexed, files) = (find(&t, 70_000)?, db.files("parquet"));
    t.add_search_optimization(SearchMethod::Equality, "v")?;
    assert_eq!(db.files("parquet"), files);
    append(&t, 100_000..200_000)?;
    for id in [70_000, 170_000] {
        let indexed = find(&db.reopen().table("t")?, id)?;
        assert_eq!(indexed.partitions_scanned, 1);
        assert!(indexed.bytes_scanned < unindexed.bytes_scanned / 5, "{indexed:?} {unindexed:?}");
    }
    Ok(())
}

#[test]
fn absent_keys_are_rarely_taken_for_present() -> Result<()> {
    let db = TestDb::new();
    let t = db.create_table("t", &spec().max_partition_rows(500))?;
    append(&t, 0..50_000)?;
    t.add_search_optimization(SearchMethod::Equality, "v")?;
    let (snapshot, mut wasted) = (t.snapshot()?, 0);
    for id in 50_000..50_500 {
        let monitor = Monitor::default();
        assert_eq!(snapshot.scan().filter(col("v").eq(scattered(id))).monitor(&monitor).count()?, 0);
        wasted += monitor.stats().partitions_scanned;
    }
    assert!(wasted <= 5, "{wasted} of 50,000 partitions were read in vain");
    Ok(())
}

#[test]
fn a_vacuum_frees_an_index_once_no_clone_defines_it() -> Result<()> {
    let db = TestDb::new();
    let t = db.create_table("t", &spec().max_partition_rows(10_000))?;
    append(&t, 0..30_000)?;
    t.add_search_optimization(SearchMethod::Equality, "v")?;
    let (clone, earlier) = (t.clone_as("c", At::Now)?, db.reopen().table("t")?.snapshot()?);
    t.drop_search_optimization(SearchMethod::Equality, "v")?;
    db.vacuum()?;
    assert_eq!((db.files("index").len(), find(&clone, 5)?.partitions_scanned), (3, 1));
    clone.drop_search_optimization(SearchMethod::Equality, "v")?;
    db.vacuum()?;
    assert_eq!((db.files("index").len(), find(&clone, 5)?.partitions_scanned), (0, 3));
    assert_eq!(earlier.scan().filter(col("v").eq(scattered(5))).count()?, 1);
    Ok(())
}

#[test]
fn a_damaged_index_is_an_error_and_never_a_lost_row() -> Result<()> {
    let db = TestDb::new();
    let t = db.create_table("t", &spec())?;
    t.add_search_optimization(SearchMethod::Equality, "v")?;
    append(&t, 0..10_000)?;
    let file = &db.files("index")[0];
    let mut bytes = std::fs::read(file).unwrap();
    bytes[..30_000].fill(0);
    std::fs::write(file, bytes).unwrap();
    let scan = db.reopen().table("t")?.snapshot()?.scan().filter(col("v").eq(scattered(5)));
    fails(scan.count(), ErrorKind::Corrupt, &[".index", "checksum"]);
    Ok(())
}
