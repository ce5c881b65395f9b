//! Scans of TPC-H line items: everything, a range that statistics prune, and a filter that they cannot.

use std::cell::LazyCell;

use criterion::Criterion;
use firndb::arrow::array::AsArray;
use firndb::arrow::datatypes::Int64Type;
use firndb::{Table, col};

use crate::fixtures::{Fixture, LINEITEM, ORDERS, group, read_rows, row_count, warm_and_fresh};

pub fn bench(criterion: &mut Criterion) {
    let fixture = LazyCell::new(|| Fixture::of(&LINEITEM));
    let scan = |table: &Table| table.snapshot().unwrap().scan();
    let mut group = group(criterion, "scan");

    let rows = row_count(&LINEITEM);
    warm_and_fresh(&mut group, "full", || &fixture, |table| assert_eq!(read_rows(scan(table)), rows));

    let keys = ORDERS..=ORDERS + 1000;
    let in_range = col("l_orderkey").between(*keys.start(), *keys.end());
    let order_keys = LINEITEM.iter().flat_map(|batch| batch["l_orderkey"].as_primitive::<Int64Type>().values());
    let expected = order_keys.filter(|key| keys.contains(key)).count() as u64;
    let pruned = |table: &Table| assert_eq!(read_rows(scan(table).filter(in_range.clone())), expected);
    warm_and_fresh(&mut group, "key_range", || &fixture, pruned);
    let unpruned =
        |table: &Table| assert_eq!(read_rows(scan(table).filter(in_range.clone()).without_pruning()), expected);
    warm_and_fresh(&mut group, "key_range_unpruned", || &fixture, unpruned);

    let q6 = col("l_shipdate")
        .between("1994-01-01", "1994-12-31")
        .and(col("l_discount").between("0.05", "0.07"))
        .and(col("l_quantity").lt(24));
    let filtered = |table: &Table| {
        let found = read_rows(scan(table).filter(q6.clone()).columns(["l_extendedprice", "l_discount"]));
        assert!((rows / 100..rows * 3 / 100).contains(&found), "query 6 keeps about 2% of {rows} rows, not {found}");
    };
    warm_and_fresh(&mut group, "q6_filter", || &fixture, filtered);
}
