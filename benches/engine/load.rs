//! Loading TPC-H line items from memory into a new table, up to the durable commit.

use criterion::{BatchSize, Criterion, Throughput};

use crate::fixtures::{Fixture, LINEITEM, group, row_count, spec_for};

pub fn bench(criterion: &mut Criterion) {
    let rows = row_count(&LINEITEM);
    group(criterion, "load").throughput(Throughput::Elements(rows)).bench_function("lineitem", |bencher| {
        bencher.iter_batched_ref(
            || Fixture::new(&spec_for(&LINEITEM[0]), &[]),
            |empty| assert_eq!(empty.table.append(LINEITEM.iter().cloned()).unwrap().inserted, rows),
            BatchSize::PerIteration,
        );
    });
}
