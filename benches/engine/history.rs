//! Reading a version 10,000 commits old, against reading the present.
//!
//! Each commit updates one row, so both versions hold the same number. The table is small, so that finding the
//! version is not lost in the time of the scan.

use std::cell::LazyCell;

use criterion::Criterion;
use firndb::{At, Merge, Table, Version, col};

use crate::fixtures::{Fixture, group, pairs, read_rows, sized, warm_and_fresh};

const ROWS: i64 = 1_000;
/// Enough that the old version has edits to replay and small partitions to read, as the present has.
const COMMITS_BEFORE: i64 = sized(500, 50);
const COMMITS_SINCE: i64 = sized(10_000, 150);

pub fn bench(criterion: &mut Criterion) {
    let history = LazyCell::new(with_history);
    let read_all = |table: &Table, at: At| assert_eq!(read_rows(table.at(at).unwrap().scan()), ROWS as u64);
    let mut group = group(criterion, "history");
    warm_and_fresh(&mut group, "present", || &history.0, |table| read_all(table, At::Now));
    let name = format!("{COMMITS_SINCE}_commits_ago");
    warm_and_fresh(&mut group, &name, || &history.0, |table| read_all(table, history.1.into()));
}

fn with_history() -> (Fixture, Version) {
    let fixture = Fixture::of(&[pairs(0..ROWS, 0)]);
    let (table, upsert) = (&fixture.table, Merge::upsert(["id"]));
    let commit = |nth: i64| _ = table.merge([pairs(nth % ROWS..nth % ROWS + 1, nth)], &upsert).unwrap();
    (1..=COMMITS_BEFORE).for_each(commit);
    let old = table.version().unwrap();
    (COMMITS_BEFORE + 1..=COMMITS_BEFORE + COMMITS_SINCE).for_each(commit);

    let changed_since = |at: At| table.at(at).unwrap().scan().filter(col("value").gt(COMMITS_BEFORE)).count().unwrap();
    assert_eq!((changed_since(old.into()), changed_since(At::Now)), (0, COMMITS_SINCE.min(ROWS) as u64));
    (fixture, old)
}
