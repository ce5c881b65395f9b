//! Reading 1,000 changes from a small table and from one a hundred times as large.

use std::cell::LazyCell;

use criterion::Criterion;
use firndb::{ChangeKind, Table, Version, col};

use crate::fixtures::{Fixture, group, pairs, read_rows, sized, spec_for, warm_and_fresh};

const SMALL_ROWS: i64 = sized(600_000, 2_000);
const BATCH_ROWS: i64 = sized(100_000, 2_000);
/// Each is a delete and an insert.
const UPDATES: i64 = 500;

pub fn bench(criterion: &mut Criterion) {
    let mut group = group(criterion, "changes");
    for rows in [SMALL_ROWS, 100 * SMALL_ROWS] {
        let changed = LazyCell::new(|| changed_table(rows));
        for (nth, name) in ["recent", "scattered"].into_iter().enumerate() {
            let read = |table: &Table| {
                let changes = table.changes(changed.1[nth], changed.1[nth + 1], ChangeKind::Net).unwrap();
                assert_eq!(read_rows(changes.scan()), 2 * UPDATES as u64);
            };
            warm_and_fresh(&mut group, &format!("{name}_of_{rows}_rows"), || &changed.0, read);
        }
    }
}

/// The table, and its versions as loaded, after updates to its newest rows, and after updates all over it.
fn changed_table(rows: i64) -> (Fixture, Vec<Version>) {
    let fixture = Fixture::new(&spec_for(&pairs(0..0, 0)), &[]);
    let batches = (0..rows / BATCH_ROWS).map(|nth| pairs(nth * BATCH_ROWS..(nth + 1) * BATCH_ROWS, nth));
    fixture.table.append(batches).unwrap();
    let mut versions = vec![fixture.table.version().unwrap()];
    for stride in [1, rows / UPDATES] {
        let ids = (0..UPDATES).map(|nth| rows - 1 - nth * stride);
        fixture.table.update(&col("id").is_in(ids), &[("value", (-stride).into())]).unwrap();
        versions.push(fixture.table.version().unwrap());
    }
    (fixture, versions)
}
