//! Upserting one line item in a hundred: neighbours, whose keys prune, and rows spread over the whole table.

use std::cell::LazyCell;

use criterion::{BatchSize, Criterion};
use firndb::arrow::compute::interleave_record_batch;
use firndb::{At, Merge};

use crate::fixtures::{Fixture, LINEITEM, group, row_count};

pub fn bench(criterion: &mut Criterion) {
    let fixture = LazyCell::new(|| Fixture::of(&LINEITEM));
    let upsert = Merge::upsert(["l_orderkey", "l_linenumber"]);
    let (changed, mut clones) = (row_count(&LINEITEM) / 100, 0);
    let mut group = group(criterion, "merge");
    for (name, stride) in [("neighbouring", 1), ("scattered", 100)] {
        let all =
            LINEITEM.iter().enumerate().flat_map(|(index, batch)| (0..batch.num_rows()).map(move |row| (index, row)));
        let rows: Vec<(usize, usize)> = all.step_by(stride).take(changed as usize).collect();
        let source = interleave_record_batch(&LINEITEM.iter().collect::<Vec<_>>(), &rows).unwrap();
        group.bench_function(name, |bencher| {
            // Each merge gets a clone, so that none pays for the deletions of those before it.
            let untouched = || {
                clones += 1;
                fixture.table.clone_as(&format!("clone_{clones}"), At::Now).unwrap()
            };
            bencher.iter_batched_ref(
                untouched,
                |table| assert_eq!(table.merge([source.clone()], &upsert).unwrap().updated, changed),
                BatchSize::PerIteration,
            );
        });
    }
}
