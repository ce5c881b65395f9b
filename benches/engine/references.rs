//! Clones, tags and branches of a small table and a huge one. They should cost the same, and write no data file.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::ffi::OsString;

use criterion::{BenchmarkId, Criterion};
use firndb::{At, Table};

use crate::fixtures::{Fixture, group, pairs, sized, spec_for};

type Create = fn(&Table, &str) -> firndb::Result<()>;

const KINDS: [(&str, Create); 3] = [
    ("clone", |table, name| table.clone_as(name, At::Now).map(drop)),
    ("tag", |table, name| table.create_tag(name, At::Now, None)),
    ("branch", |table, name| table.create_branch(name, At::Now, None).map(drop)),
];

pub fn bench(criterion: &mut Criterion) {
    let mut group = group(criterion, "reference");
    for partitions in [10, sized(100_000, 2_000)] {
        let (fixture, mut created) = (LazyCell::new(|| with_partitions(partitions)), 0);
        for (kind, create) in KINDS {
            group.bench_function(BenchmarkId::new(kind, format!("{partitions}_partitions")), |bencher| {
                let files_before = data_files(&fixture);
                bencher.iter(|| {
                    created += 1;
                    create(&fixture.table, &format!("{kind}_{created}")).unwrap();
                });
                assert_eq!(data_files(&fixture), files_before, "a {kind} wrote a data file");
            });
        }
    }
}

fn with_partitions(partitions: i64) -> Fixture {
    let rows = pairs(0..partitions, 0);
    let fixture = Fixture::new(&spec_for(&rows).max_partition_rows(1), &[rows]);
    assert_eq!(fixture.table.snapshot().unwrap().partition_count(), partitions as u64);
    fixture
}

fn data_files(fixture: &Fixture) -> BTreeSet<OsString> {
    std::fs::read_dir(fixture.path().join("data")).unwrap().map(|entry| entry.unwrap().file_name()).collect()
}
