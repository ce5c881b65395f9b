//! Arrow's lists, structs and maps go into tables through the Rust API, and come back through every kind of change.

use std::sync::Arc;

use firndb::arrow::array::{
    Array, ArrayRef, Int64Builder, ListArray, MapBuilder, RecordBatch, StringBuilder, StructArray,
};
use firndb::arrow::datatypes::Int64Type;
use firndb::{
    ClusterKey, ColumnSpec, ColumnType, ErrorKind, Merge, Scan, SearchMethod, StreamSpec, Table, TableSpec, Value, col,
    json_texts,
};
use parquet::basic::LogicalType;
use parquet::file::reader::{FileReader, SerializedFileReader};

use crate::support::*;

fn nested(pairs: &[(i64, i64)]) -> [RecordBatch; 1] {
    let values = || pairs.iter().map(|(_, value)| *value);
    let list = ListArray::from_iter_primitive::<Int64Type, _, _>(values().map(|n| (n != 0).then_some([Some(n), None])));
    let record = StructArray::try_from(vec![("n", ints(values()))]).unwrap();
    let mut map = MapBuilder::new(None, StringBuilder::new(), Int64Builder::new());
    for value in values() {
        map.keys().append_value(format!("k{value}"));
        map.values().append_value(value);
        map.append(true).unwrap();
    }
    let ids = ints(pairs.iter().map(|(id, _)| *id));
    batch([("id", ids), ("list", Arc::new(list)), ("record", Arc::new(record)), ("map", Arc::new(map.finish()))])
}

fn table_of_nested(db: &TestDb, pairs: &[(i64, i64)]) -> Table {
    let table = db.create_table("t", &TableSpec::from_arrow(&nested(&[])[0].schema()).unwrap()).unwrap();
    table.append(nested(pairs)).unwrap();
    table
}

/// Each row's semi-structured values as JSON, sorted.
fn documents(scan: Scan) -> Vec<String> {
    let mut all = Vec::new();
    for batch in scan.run().unwrap().map(Result::unwrap) {
        let columns: Vec<_> = batch.columns().iter().filter_map(|array: &ArrayRef| json_texts(array).ok()).collect();
        let line = |row| Vec::from_iter(columns.iter().map(|it| if it.is_null(row) { "NULL" } else { it.value(row) }));
        all.extend((0..batch.num_rows()).map(|row| line(row).join(" ")));
    }
    all.sort();
    all
}

#[test]
fn nested_values_survive_merges_reclustering_and_new_columns() {
    let db = TestDb::tiny();
    let table = table_of_nested(&db, &[(3, 3), (1, 0), (2, 2)]);
    let stream = table.create_stream("s", &StreamSpec::default()).unwrap();
    table.merge(nested(&[(2, 2), (3, 4)]), &Merge::upsert(["id"])).unwrap();
    let changed = [r#"[3,null] {"n":3} {"k3":3}"#, r#"[4,null] {"n":4} {"k4":4}"#];
    assert_eq!(documents(stream.peek().unwrap().scan()), changed);

    table.add_column(&ColumnSpec::new("later", ColumnType::Variant)).unwrap();
    table.update(&col("id").eq(2), &[("record", Value::Null)]).unwrap();
    table.cluster_by(&ClusterKey::linear(["id"])).unwrap();
    assert!(table.recluster().unwrap().rows_rewritten > 0);
    assert_eq!(
        documents(db.reopen().table("t").unwrap().snapshot().unwrap().scan()),
        [r#"NULL {"n":0} {"k0":0} NULL"#, r#"[2,null] NULL {"k2":2} NULL"#, r#"[4,null] {"n":4} {"k4":4} NULL"#]
    );
    assert_eq!(documents(table.snapshot().unwrap().scan().filter(col("list").is_null())).len(), 1);
    assert!(db.check().unwrap().is_sound());
}

#[test]
fn a_whole_document_is_no_key() {
    let db = TestDb::new();
    let table = table_of_nested(&db, &[(1, 1)]);
    fails(table.cluster_by(&ClusterKey::linear(["record"])), ErrorKind::Invalid, &["record", "OBJECT"]);
    fails(table.merge(nested(&[(1, 1)]), &Merge::upsert(["list"])), ErrorKind::Unsupported, &["list", "ARRAY"]);
    fails(table.add_search_optimization(SearchMethod::Equality, "map"), ErrorKind::Invalid, &["map", "OBJECT"]);
}

#[test]
fn other_readers_see_the_columns_as_variants_and_nothing_of_the_shredding() {
    let db = TestDb::new();
    let pairs = Vec::from_iter((0..5_000).map(|id| (id, id * id)));
    table_of_nested(&db, &pairs);
    let reader = SerializedFileReader::new(std::fs::File::open(&db.files("parquet")[0]).unwrap()).unwrap();
    let fields = reader.metadata().file_metadata().schema().get_fields();
    let types = fields.iter().map(|field| field.get_basic_info().logical_type_ref());
    assert_eq!(Vec::from_iter(types.map(|it| matches!(it, Some(LogicalType::Variant(_))))), [false, true, true, true]);
    assert_eq!(reader.get_row_iter(None).unwrap().map(Result::unwrap).count(), pairs.len());
    assert!(db.check().unwrap().is_sound());
}

#[test]
fn a_callers_bytes_are_validated_even_in_the_tables_own_type() {
    let db = TestDb::new();
    let table = db.create_table("t", &TableSpec::new([ColumnSpec::new("v", ColumnType::Variant)])).unwrap();
    let firndb::arrow::datatypes::DataType::Struct(fields) = ColumnType::Variant.to_arrow() else { panic!() };
    let encoded = |value: &[u8]| {
        let parts = [&[1, 0, 0], value]
            .map(|bytes| Arc::new(firndb::arrow::array::BinaryArray::from_vec(vec![bytes])) as ArrayRef);
        batch([("v", Arc::new(StructArray::new(fields.clone(), parts.into(), None)))])
    };
    let (seven_in_two_bytes, cut_short) = ([4 << 2, 7, 0], [4 << 2, 7]);
    table.append(encoded(&seven_in_two_bytes)).unwrap();
    fails(table.append(encoded(&cut_short)), ErrorKind::Invalid, &["not a valid Parquet variant"]);
    assert_eq!(documents(table.snapshot().unwrap().scan()), ["7"]);
}
