//! Reading versions 10,000 commits old, against reading the latest.
//!
//! Each commit updates one row, so all versions hold the same number. The table is small, so that finding a
//! version is not lost in the time of the scan.

use std::cell::{Cell, LazyCell};

use criterion::Criterion;
use firndb::{Merge, Table, Version, col};

use crate::fixtures::{Fixture, group, pairs, read_rows, sized, warm_and_fresh};

const ROWS: i64 = 1_000;
/// Enough that the old versions have been through folding, as the latest have.
const COMMITS_BEFORE: i64 = sized(500, 70);
const COMMITS_SINCE: i64 = sized(10_000, 100);
/// A read costs more with each commit since the last checkpoint, at any age. Two single versions would compare
/// their places in that cycle, so each benchmark goes round a whole one.
const CYCLE: usize = 64;
/// Shares no factor with the cycle, and spreads even a few reads over it.
const STRIDE: usize = 27;

pub fn bench(criterion: &mut Criterion) {
    let history = LazyCell::new(with_history);
    let mut group = group(criterion, "history");
    for (name, age) in [("latest".to_owned(), 0), (format!("{COMMITS_SINCE}_commits_ago"), COMMITS_SINCE as usize)] {
        let further_back = Cell::new(0);
        let read = |table: &Table| {
            let versions = &history.1;
            let version = versions[versions.len() - 1 - age - further_back.get()];
            further_back.set((further_back.get() + STRIDE) % CYCLE);
            assert_eq!(read_rows(table.at(version).unwrap().scan()), ROWS as u64);
        };
        warm_and_fresh(&mut group, &name, || &history.0, read);
    }
}

/// The table, and the version of each commit.
fn with_history() -> (Fixture, Vec<Version>) {
    let fixture = Fixture::of(&[pairs(0..ROWS, 0)]);
    let (table, upsert) = (&fixture.table, Merge::upsert(["id"]));
    let commit = |nth: i64| {
        table.merge([pairs(nth % ROWS..nth % ROWS + 1, nth)], &upsert).unwrap();
        table.version().unwrap()
    };
    let versions: Vec<Version> = (1..=COMMITS_BEFORE + COMMITS_SINCE).map(commit).collect();

    let changed_since = |nth: i64| {
        let snapshot = table.at(versions[nth as usize - 1]).unwrap();
        snapshot.scan().filter(col("value").gt(COMMITS_BEFORE)).count().unwrap()
    };
    assert_eq!(changed_since(COMMITS_BEFORE), 0);
    assert_eq!(changed_since(COMMITS_BEFORE + COMMITS_SINCE), COMMITS_SINCE.min(ROWS) as u64);
    (fixture, versions)
}
