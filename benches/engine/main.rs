//! Benchmarks of the core: `cargo bench --no-default-features [-- FILTER]`.
//!
//! Databases are made under `TMPDIR`, so its disk decides what a commit costs. Each benchmark also checks its
//! answer; `cargo test --no-default-features --bench engine` runs them all once, on small tables.

mod commits;
mod fixtures;
mod history;
mod load;
mod merge;
mod parquet_files;
mod references;
mod scan;
mod streams;

use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};

fn brief() -> Criterion {
    Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
}

criterion_group! {
    name = benches;
    config = brief();
    targets = load::bench, scan::bench, parquet_files::bench, merge::bench, commits::bench,
        references::bench, history::bench, streams::bench
}
criterion_main!(benches);
