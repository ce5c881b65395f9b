//! Parquet, Avro and ORC, as their libraries write them.

use std::sync::Arc;

use firndb::arrow::array::{ArrayRef, Float64Array, Int32Array, RecordBatch, StringArray};
use firndb::arrow::datatypes::Schema;

use super::packing::gzip;
use super::staged;
use crate::files::assert_fails;

/// The same four rows in each format, in two blocks where the format has them.
fn files() -> [(&'static str, Vec<u8>); 3] {
    let columns: [(&str, ArrayRef); 3] = [
        ("id", Arc::new(Int32Array::from(vec![1, 2, 3, 4]))),
        ("size", Arc::new(Float64Array::from(vec![Some(10.0), Some(1.6), None, Some(4.0)]))),
        ("day", Arc::new(StringArray::from(vec!["2026-01-31", "2026-02-01", "2026-02-02", "soon"]))),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let (mut parquet, mut avro, mut orc) = (Vec::new(), Vec::new(), Vec::new());
    let mut parquet_writer = parquet::arrow::ArrowWriter::try_new(&mut parquet, batch.schema(), None).unwrap();
    let mut avro_writer = arrow_avro::writer::AvroWriter::new(&mut avro, Schema::clone(&batch.schema())).unwrap();
    let mut orc_writer = orc_rust::ArrowWriterBuilder::new(&mut orc, batch.schema()).try_build().unwrap();
    for half in [batch.slice(0, 2), batch.slice(2, 2)] {
        parquet_writer.write(&half).unwrap();
        avro_writer.write(&half).unwrap();
        orc_writer.write(&half).unwrap();
    }
    parquet_writer.close().unwrap();
    avro_writer.finish().unwrap();
    drop(avro_writer);
    orc_writer.close().unwrap();
    [("PARQUET", parquet), ("AVRO", avro), ("ORC", orc)]
}

#[test]
fn records_load_whole_or_by_name_and_bad_ones_are_set_aside() {
    let mut folder = staged();
    for (file_type, bytes) in files() {
        let whole = folder.load("v VARIANT", gzip(&bytes), &format!("(TYPE = {file_type})")).unwrap();
        assert_eq!((whole.len(), &*whole[2]), (4, r#"{"day":"2026-02-02","id":3,"size":null}"#));
        let by_name = format!("(TYPE = {file_type}) MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE ON_ERROR = CONTINUE");
        let rows = folder.load("day DATE, missing INT, size INT, id VARCHAR", &bytes, &by_name).unwrap();
        assert_eq!(rows, ["2026-01-31|NULL|10|1", "2026-02-02|NULL|NULL|3"], "{file_type}");
        assert_eq!(folder.rejected().iter().map(|row| &row[..1]).collect::<Vec<_>>(), ["2", "4"]);
        let exactly = format!("(TYPE = {file_type}) MATCH_BY_COLUMN_NAME = CASE_SENSITIVE");
        assert_fails(folder.load("id INT", &bytes, &exactly), &["CASE_INSENSITIVE"]);
        assert_fails(folder.load("t VARCHAR", &bytes, "(TYPE = CSV)"), &[&format!("TYPE = {file_type}")]);
    }
}

#[test]
fn a_truncated_file_is_an_error_and_a_damaged_one_never_panics_or_hangs() {
    let mut folder = staged();
    for (file_type, bytes) in files() {
        let format = format!("(TYPE = {file_type})");
        assert_fails(folder.load("v VARIANT", &bytes[..bytes.len() - 9], &format), &["truncated", file_type]);
        for at in (0..bytes.len()).step_by(bytes.len() / 40) {
            let mut damaged = bytes.clone();
            damaged[at] ^= 0x06;
            if let Err(error) = folder.copy("v VARIANT", damaged, &format) {
                assert_ne!(error.kind(), firndb::ErrorKind::Internal, "{file_type} at {at}: {error}");
            }
        }
    }
}

#[test]
fn an_avro_block_with_more_records_than_it_says_is_an_error() {
    let [_, (_, mut bytes), _] = files();
    let header_end = bytes.windows(16).position(|window| bytes.ends_with(window)).unwrap() + 16;
    bytes[header_end] -= 2;
    assert_fails(staged().load("v VARIANT", bytes, "(TYPE = AVRO)"), &["damaged"]);
}
