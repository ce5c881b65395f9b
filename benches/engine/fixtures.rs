//! The rows and databases that the benchmarks share.

use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use criterion::measurement::WallTime;
use criterion::{BatchSize, BenchmarkGroup, Criterion, SamplingMode};
use firndb::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use firndb::{Database, Scan, Table, TableSpec};
use tempfile::TempDir;
use tpchgen::generators::LineItemGenerator;
use tpchgen_arrow::LineItemArrow;

pub type Group<'a> = BenchmarkGroup<'a, WallTime>;

/// Debug builds only check that the benchmarks work.
pub const fn sized(release: i64, debug: i64) -> i64 {
    if cfg!(debug_assertions) { debug } else { release }
}

/// TPC-H orders, of about four line items each.
pub const ORDERS: i64 = sized(375_000, 7_500);

pub static LINEITEM: LazyLock<Vec<RecordBatch>> =
    LazyLock::new(|| LineItemArrow::new(LineItemGenerator::new(ORDERS as f64 / 1_500_000.0, 1, 1)).collect());

pub fn row_count(batches: &[RecordBatch]) -> u64 {
    batches.iter().map(|batch| batch.num_rows() as u64).sum()
}

/// Rows of an `id` and a `value`.
pub fn pairs(ids: Range<i64>, value: i64) -> RecordBatch {
    let values: ArrayRef = Arc::new(Int64Array::from_iter_values(ids.clone().map(|_| value)));
    RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from_iter_values(ids)) as ArrayRef), ("value", values)])
        .unwrap()
}

pub fn spec_for(batch: &RecordBatch) -> TableSpec {
    TableSpec::from_arrow(batch.schema_ref()).unwrap()
}

/// Decodes every row, which `Scan::count` would avoid.
pub fn read_rows(scan: Scan) -> u64 {
    scan.run().unwrap().map(|batch| batch.unwrap().num_rows() as u64).sum()
}

/// Samples of equal length, since many of these iterations are long.
pub fn group<'a>(criterion: &'a mut Criterion, name: &str) -> Group<'a> {
    let mut group = criterion.benchmark_group(name);
    group.sampling_mode(SamplingMode::Flat);
    group
}

/// One table in a database of its own.
pub struct Fixture {
    pub table: Table,
    directory: TempDir,
}

impl Fixture {
    pub fn new(spec: &TableSpec, batches: &[RecordBatch]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let table = Database::open(directory.path()).unwrap().create_table("bench", spec).unwrap();
        table.append(batches.iter().cloned()).unwrap();
        Self { table, directory }
    }

    pub fn of(batches: &[RecordBatch]) -> Self {
        Self::new(&spec_for(&batches[0]), batches)
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    fn reopen(&self) -> Table {
        Database::open(self.path()).unwrap().table("bench").unwrap()
    }
}

/// Times `read` with firndb's caches full, and again on a database just opened. The system's file cache stays warm.
pub fn warm_and_fresh<'a>(group: &mut Group<'_>, name: &str, fixture: impl Fn() -> &'a Fixture, read: impl Fn(&Table)) {
    group.bench_function(format!("{name}/warm"), |bencher| {
        let table = &fixture().table;
        bencher.iter(|| read(table));
    });
    group.bench_function(format!("{name}/fresh"), |bencher| {
        let fixture = fixture();
        bencher.iter_batched_ref(|| fixture.reopen(), |table| read(table), BatchSize::PerIteration);
    });
}
