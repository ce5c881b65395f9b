//! The Rust API beside the `parquet` crate reading the table's own files, with no catalog, checksums or cache.

use std::cell::LazyCell;
use std::fs::File;
use std::ops::RangeInclusive;

use criterion::Criterion;
use firndb::arrow::array::{AsArray, BooleanArray, RecordBatch};
use firndb::arrow::datatypes::Int64Type;
use firndb::{Table, col};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowPredicateFn, ParquetRecordBatchReaderBuilder, RowFilter};
use parquet::file::statistics::Statistics;

use crate::fixtures::{Fixture, LINEITEM, ORDERS, group, read_rows, warm_and_fresh};

const KEY: &str = "l_orderkey";

type Keys = Option<RangeInclusive<i64>>;

/// As a careful user would: it skips row groups by their statistics, and filters before it decodes the other columns.
fn read_file(file: File, columns: &[&str], keys: &Keys) -> u64 {
    let mut reader = ParquetRecordBatchReaderBuilder::try_new(file).unwrap().with_batch_size(8192);
    let position = |name: &str| reader.schema().fields().iter().position(|it| it.name().eq_ignore_ascii_case(name));
    let mask =
        |names: &[&str]| ProjectionMask::roots(reader.parquet_schema(), names.iter().filter_map(|it| position(it)));
    let (key, key_mask, wanted) = (position(KEY).unwrap(), mask(&[KEY]), mask(columns));
    if let Some(keys) = keys.clone() {
        let may_match = |group: &usize| match reader.metadata().row_group(*group).column(key).statistics() {
            Some(Statistics::Int64(bounds)) => {
                bounds.min_opt() <= Some(keys.end()) && bounds.max_opt() >= Some(keys.start())
            }
            _ => true,
        };
        let groups = (0..reader.metadata().num_row_groups()).filter(may_match).collect();
        let test = ArrowPredicateFn::new(key_mask, move |batch: RecordBatch| {
            Ok(BooleanArray::from_unary(batch.column(0).as_primitive::<Int64Type>(), |key| keys.contains(&key)))
        });
        reader = reader.with_row_groups(groups).with_row_filter(RowFilter::new(vec![Box::new(test)]));
    }
    reader.with_projection(wanted).build().unwrap().map(|batch| batch.unwrap().num_rows() as u64).sum()
}

fn read_files(fixture: &Fixture, columns: &[&str], keys: &Keys) -> u64 {
    let paths = std::fs::read_dir(fixture.path().join("data")).unwrap().map(|entry| entry.unwrap().path());
    let partitions = paths.filter(|path| path.extension().is_some_and(|extension| extension == "parquet"));
    partitions.map(|path| read_file(File::open(path).unwrap(), columns, keys)).sum()
}

pub fn bench(criterion: &mut Criterion) {
    let (fixture, schema) = (LazyCell::new(|| Fixture::of(&LINEITEM)), LINEITEM[0].schema());
    let all: Vec<&str> = schema.fields().iter().map(|field| field.name().as_str()).collect();
    let mut group = group(criterion, "beside_parquet");
    for (name, columns, keys) in [
        ("all", &all[..], None),
        ("two_columns", &["l_extendedprice", "l_shipdate"], None),
        ("key_range", &all, Some(ORDERS..=ORDERS + 1000)),
    ] {
        let all_keys = LINEITEM.iter().flat_map(|batch| batch[KEY].as_primitive::<Int64Type>().values());
        let expected = all_keys.filter(|key| keys.as_ref().is_none_or(|keys| keys.contains(key))).count() as u64;
        let through_table = |table: &Table| {
            let mut scan = table.snapshot().unwrap().scan().columns(columns.iter().copied());
            if let Some(keys) = &keys {
                scan = scan.filter(col(KEY).between(*keys.start(), *keys.end()));
            }
            assert_eq!(read_rows(scan), expected);
        };
        warm_and_fresh(&mut group, name, || &fixture, through_table);
        group.bench_function(format!("{name}/parquet"), |bencher| {
            let fixture = &*fixture;
            bencher.iter(|| assert_eq!(read_files(fixture, columns, &keys), expected));
        });
    }
}
