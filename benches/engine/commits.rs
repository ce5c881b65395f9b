//! Small durable commits, one after another or from several threads, with the folding and checkpoints that they bring about.

use std::cell::LazyCell;

use criterion::Criterion;
use firndb::Merge;

use crate::fixtures::{Fixture, group, pairs};

const ROWS: i64 = 10_000;
const ROWS_PER_COMMIT: i64 = 10;
const COMMITS_FROM_THREADS: i64 = 256;

pub fn bench(criterion: &mut Criterion) {
    let new_fixture = || Fixture::of(&[pairs(0..ROWS, 0)]);
    let mut group = group(criterion, "commit");

    let (fixture, mut next_id) = (LazyCell::new(new_fixture), ROWS);
    group.bench_function("append_10_rows", |bencher| {
        let table = &fixture.table;
        bencher.iter(|| {
            let outcome = table.append([pairs(next_id..next_id + ROWS_PER_COMMIT, 0)]).unwrap();
            assert_eq!(outcome.inserted, ROWS_PER_COMMIT as u64);
            next_id += ROWS_PER_COMMIT;
        });
    });

    for threads in [1, 4, 16] {
        let fixture = LazyCell::new(new_fixture);
        group.bench_function(format!("{COMMITS_FROM_THREADS}_appends_from_threads/{threads}"), |bencher| {
            let table = &fixture.table;
            let append = || {
                (0..COMMITS_FROM_THREADS / threads)
                    .for_each(|_| _ = table.append([pairs(0..ROWS_PER_COMMIT, 0)]).unwrap())
            };
            bencher.iter(|| {
                let before = table.snapshot().unwrap().row_count();
                std::thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(append)));
                let added = table.snapshot().unwrap().row_count() - before;
                assert_eq!(added, (COMMITS_FROM_THREADS * ROWS_PER_COMMIT) as u64);
            });
        });
    }

    let (fixture, upsert, mut round) = (LazyCell::new(new_fixture), Merge::upsert(["id"]), 0);
    group.bench_function("upsert_10_rows", |bencher| {
        let table = &fixture.table;
        bencher.iter(|| {
            round += 1;
            let first = round * ROWS_PER_COMMIT % ROWS;
            let outcome = table.merge([pairs(first..first + ROWS_PER_COMMIT, round)], &upsert).unwrap();
            assert_eq!(outcome.updated, ROWS_PER_COMMIT as u64);
        });
    });
}
