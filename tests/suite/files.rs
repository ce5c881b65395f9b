//! The functions that read Parquet, CSV and JSON files.

use std::fs::{self, File};
use std::sync::Arc;

use firndb::arrow::array::{
    ArrayRef, AsArray, DictionaryArray, Int8Array, Int64Array, IntervalYearMonthArray, ListArray, RecordBatch,
    StringArray, TimestampMillisecondArray, UInt64Array,
};
use firndb::arrow::datatypes::{Int32Type, Int64Type};
use firndb::arrow::util::display::array_value_to_string;
use firndb::{Database, ErrorKind, QueryResult, Result, Session};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use tempfile::TempDir;

/// A session beside a folder of files, which statements call `$DIR`.
pub struct Folder {
    session: Session,
    pub directory: TempDir,
}

impl Folder {
    pub fn new() -> Self {
        let directory = TempDir::new().unwrap();
        let session = Session::new(&Database::open(directory.path().join("db")).unwrap()).unwrap();
        Self { session, directory }
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.directory.path().join(name), bytes).unwrap();
    }

    pub fn write_parquet(&self, name: &str, columns: Vec<(&str, ArrayRef)>) {
        let batch = RecordBatch::try_from_iter(columns).unwrap();
        let file = File::create(self.directory.path().join(name)).unwrap();
        let properties = WriterProperties::builder().set_max_row_group_row_count(Some(7000)).build();
        let mut writer = ArrowWriter::try_new(file, batch.schema(), Some(properties)).unwrap();
        writer.write(&batch).unwrap();
        writer.close().unwrap();
    }

    fn start(&mut self, sql: &str) -> Result<QueryResult> {
        self.session.execute(&sql.replace("$DIR", self.directory.path().to_str().unwrap()))
    }

    /// The names and Arrow types of the columns, then each row, with `|` between values.
    pub fn lines(&mut self, sql: &str) -> Result<Vec<String>> {
        let result = self.start(sql)?;
        let schema = result.schema();
        let header = schema.fields().iter().map(|field| format!("{} {}", field.name(), field.data_type()));
        let mut lines = vec![header.collect::<Vec<_>>().join("|")];
        for batch in result {
            let batch = batch?;
            for row in 0..batch.num_rows() {
                let values = batch.columns().iter().map(|column| match column.is_null(row) {
                    true => "NULL".to_owned(),
                    false => array_value_to_string(column, row).unwrap(),
                });
                lines.push(values.collect::<Vec<_>>().join("|"));
            }
        }
        Ok(lines)
    }

    /// The rows, with every value as SQL spells it.
    pub fn rows(&mut self, query: &str) -> Result<Vec<String>> {
        let schema = self.start(&format!("SELECT * FROM ({query}) LIMIT 0"))?.schema();
        let texts = schema.fields().iter().map(|field| format!("\"{}\"::VARCHAR", field.name()));
        Ok(self.lines(&format!("SELECT {} FROM ({query})", texts.collect::<Vec<_>>().join(", ")))?.split_off(1))
    }

    fn json(&mut self, text: impl AsRef<[u8]>, options: &str) -> Result<Vec<String>> {
        self.write("data.json", text);
        self.rows(&format!("SELECT * FROM read_json('$DIR/data.json'{options})"))
    }

    fn csv(&mut self, text: impl AsRef<[u8]>, options: &str) -> Result<Vec<String>> {
        self.write("data.csv", text);
        self.lines(&format!("SELECT * FROM read_csv('$DIR/data.csv'{options})"))
    }
}

#[track_caller]
pub fn assert_fails(outcome: Result<Vec<String>>, parts: &[&str]) {
    let message = outcome.unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

fn integers(values: std::ops::Range<i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

fn texts(values: std::ops::Range<i64>) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(values.map(|value| value.to_string())))
}

#[test]
fn parquet_rows_keep_their_order_across_row_groups_and_files() {
    let mut folder = Folder::new();
    folder.write_parquet("2.parquet", vec![("T", texts(20_000..45_000)), ("n", integers(20_000..45_000))]);
    folder.write_parquet("1.parquet", vec![("n", integers(0..20_000)), ("t", texts(0..20_000))]);
    for (limit, rows) in [("", 45_000), ("LIMIT 20001", 20_001)] {
        let mut result = folder.start(&format!("SELECT t, n FROM read_parquet('$DIR/*.parquet') {limit}")).unwrap();
        let mut next = 0;
        for batch in result.by_ref().map(Result::unwrap) {
            for (text, n) in batch.column(0).as_string::<i32>().iter().zip(batch.column(1).as_primitive::<Int64Type>())
            {
                assert_eq!((text, n), (Some(next.to_string().as_str()), Some(next)));
                next += 1;
            }
        }
        assert_eq!(next, rows);
        assert_eq!((result.stats().rows_planned, result.stats().rows_visited), (rows as u64, rows as u64));
    }
}

#[test]
fn a_cancelled_read_stops() {
    let mut folder = Folder::new();
    folder.write_parquet("a.parquet", vec![("n", integers(0..500_000))]);
    let result = folder.start("SELECT n FROM read_parquet('$DIR/a.parquet')").unwrap();
    folder.session.monitor().cancel();
    assert_eq!(result.collect::<Result<Vec<_>>>().unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn parquet_types_widen_and_an_unsupported_column_fails_only_if_selected() {
    let mut folder = Folder::new();
    let columns: Vec<(&str, ArrayRef)> = vec![
        ("tags", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1)])]))),
        ("span", Arc::new(IntervalYearMonthArray::from(vec![1]))),
        ("i", Arc::new(Int8Array::from(vec![-3]))),
        ("u", Arc::new(UInt64Array::from(vec![u64::MAX]))),
        ("d", Arc::new(DictionaryArray::<Int32Type>::from_iter(["x"]))),
        ("ts", Arc::new(TimestampMillisecondArray::from(vec![1500]))),
    ];
    folder.write_parquet("a.parquet", columns);
    assert_eq!(
        folder.lines("SELECT * EXCLUDE (tags, span) FROM read_parquet('$DIR/a.parquet')").unwrap(),
        ["i Int64|u Decimal128(20, 0)|d Utf8|ts Timestamp(µs)", "-3|18446744073709551615|x|1970-01-01T00:00:01.500"]
    );
    assert_fails(folder.lines("SELECT * FROM read_parquet('$DIR/a.parquet')"), &["span", "Interval", "a.parquet"]);
    assert_eq!(folder.rows("SELECT tags, tags[0] + 1 AS n FROM read_parquet('$DIR/a.parquet')").unwrap(), ["[1]|2"]);
}

#[test]
fn files_that_disagree_are_refused_by_name() {
    let mut folder = Folder::new();
    folder.write_parquet("a.parquet", vec![("n", integers(0..1))]);
    folder.write_parquet("b.parquet", vec![("n", texts(0..1))]);
    folder.write_parquet("c.parquet", vec![("n", integers(0..1)), ("extra", texts(0..1))]);
    assert_fails(folder.lines("SELECT * FROM read_parquet('$DIR/[ab].parquet')"), &["INT", "VARCHAR", "b.parquet"]);
    assert_fails(folder.lines("SELECT * FROM read_parquet('$DIR/[ac].parquet')"), &["a.parquet lacks", "extra"]);
}

#[test]
fn a_missing_empty_truncated_or_damaged_file_is_named() {
    let mut folder = Folder::new();
    folder.write_parquet("whole", vec![("n", integers(0..100))]);
    let mut bytes = fs::read(folder.directory.path().join("whole")).unwrap();
    folder.write("empty", "");
    folder.write("truncated", &bytes[..bytes.len() - 20]);
    bytes[4..40].fill(0xff);
    folder.write("damaged", bytes);
    for name in ["missing", "missing*", "empty", "truncated", "damaged", "db"] {
        assert_fails(folder.lines(&format!("SELECT * FROM read_parquet('$DIR/{name}')")), &[&format!("/{name}")]);
    }
}

#[test]
fn every_ordinary_way_of_saving_a_csv_file_gives_the_same_rows() {
    let clean = "zip,name,amount,day\n00501,\"Smith, Ann\",1234.50,2026-01-02\n10001,Zoë,-7.25,2026-03-25\n";
    let saved = [
        clean.to_owned(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r").trim_end().to_owned(),
        clean.replace('\n', "\n\n  \n,,,\n"),
        clean.replace('\n', ",\n"),
        format!("Sales, by region\n\n{clean}"),
        format!("Sales,,,\n{clean}"),
        format!("sep=,\n{clean}"),
        "zip;name;amount;day\n00501;Smith, Ann;1.234,50;02.01.2026\n10001;Zoë;-7,25;25.03.2026\n".to_owned(),
        "zip\tname\tamount\tday\n00501\tSmith, Ann\t1,234.50\t1/2/2026\n10001\tZoë\t(7.25)\t3/25/2026\n".to_owned(),
        "zip | name | amount | day\n00501 | \"Smith, Ann\" | \"1234.5\" | 2 Jan 2026\n10001|Zoë|-7.25|2026/03/25"
            .to_owned(),
    ];
    let expected = [
        "zip Utf8|name Utf8|amount Decimal128(18, 2)|day Date32",
        "00501|Smith, Ann|1234.50|2026-01-02",
        "10001|Zoë|-7.25|2026-03-25",
    ];
    let mut folder = Folder::new();
    for text in saved {
        assert_eq!(folder.csv(&text, "").unwrap(), expected, "{text}");
    }
}

#[test]
fn csv_tells_empty_strings_from_nulls_and_keeps_quoted_text_as_it_is() {
    let lines = Folder::new().csv("n,t\n1,\"\"\n2,\n\\N,\\N\n\"\",\"\\N\"\n5,\" a\n\"\"b\\\"\n", "").unwrap();
    assert_eq!(lines, ["n Int64|t Utf8", "1|", "2|NULL", "NULL|NULL", "NULL|\\N", "5| a\n\"b\\"]);
}

#[test]
fn a_csv_column_gets_a_type_only_if_nothing_is_lost() {
    let mut folder = Folder::new();
    for (values, data_type, first) in [
        ("9223372036854775807\n1", "Int64", "9223372036854775807"),
        ("9223372036854775808\n1", "Decimal128(38, 0)", "9223372036854775808"),
        ("0.1\n2.125", "Decimal128(18, 3)", "0.100"),
        ("1e3\nNaN", "Float64", "1000.0"),
        ("TRUE\nfalse", "Boolean", "true"),
        ("2026-01-02\n2026-01-02T03:04:05", "Timestamp(µs)", "2026-01-02T00:00:00"),
        ("2026-01-02 03:04:05+02", "Timestamp(µs, \"+00:00\")", "2026-01-02T01:04:05Z"),
        ("1:02:03 PM", "Time64(ns)", "13:02:03"),
        ("+4930123456", "Utf8", "+4930123456"),
        ("192.168.100.200", "Utf8", "192.168.100.200"),
        ("Nan", "Utf8", "Nan"),
        ("1\nn/a", "Utf8", "1"),
    ] {
        assert_eq!(folder.csv(format!("v\n{values}"), "").unwrap()[..2], [&format!("v {data_type}"), first]);
    }
}

#[test]
fn an_ambiguous_csv_file_names_the_option_that_settles_it() {
    let mut folder = Folder::new();
    for (text, cause, option, last_row) in [
        ("d\n01/02/2026", "line 2, column \"d\": '01/02/2026'", "date_order => 'DMY'", "2026-02-01"),
        ("n;m\n1,234;x", "'1,234'", "decimal_separator => ','", "1.234|x"),
        ("n;m\n1.234;2,5", "'1.234'", "decimal_separator => ','", "1234|2.5"),
        ("a,b;c\nx,y;z", "delimiter is ambiguous", "delimiter => ';'", "x,y|z"),
        ("country,2025\nPeru,7", "header or data", "header => TRUE", "Peru|7"),
        ("a,n\n,kg\nx,1", "second header row", "header => 2", "x|1"),
        ("a,n\nx,1\nTotal,1", "row of totals", "skip_footer => 1", "x|1"),
        ("a,n\nx,1\ny", "line 3: the row has 1 field", "null_padding => TRUE", "y|NULL"),
        ("a,n\n\"x,1", "never closed", "quote => ''", "\"x|1"),
    ] {
        assert_fails(folder.csv(text, ""), &["data.csv", cause, option]);
        assert_eq!(folder.csv(text, &format!(", {option}")).unwrap().last().unwrap(), last_row);
    }
}

#[test]
fn a_value_beyond_the_sample_is_never_misread() {
    let mut folder = Folder::new();
    for (early, late) in [("1", "1.6"), ("1", "007"), ("1.5", "1.55"), ("2026-01-02", "01/02/2026"), ("true", "1")] {
        let text = format!("v\n{early}\n{late}\n");
        assert_fails(folder.csv(text, ", sample_size => 1"), &["data.csv: line 3, column \"v\"", late, "sample_size"]);
    }
    assert_eq!(folder.csv("v\n1\n1.6\n", ", sample_size => -1").unwrap()[1..], ["1.0", "1.6"]);
}

#[test]
fn csv_options_are_honoured_or_refused() {
    let mut folder = Folder::new();
    let options = ", types => 'zip INT', all_varchar => TRUE, null_if => 'n/a'";
    assert_eq!(folder.csv("zip,n\n007,1\nn/a,2", options).unwrap(), ["zip Int64|n Utf8", "7|1", "NULL|2"]);
    assert_eq!(folder.csv("1,a\n2,b", "").unwrap(), ["C1 Int64|C2 Utf8", "1|a", "2|b"]);
    assert_fails(folder.csv("n\n1\n1.6", ", types => 'n INT'"), &["line 3", "'1.6' does not fit INT"]);
    assert_fails(folder.csv("n\n1000", ", types => 'n NUMBER(2)'"), &["line 2", "'1000' does not fit NUMBER(2,0)"]);
    assert_fails(folder.csv("n\n1", ", delimeter => ';'"), &["did you mean DELIMITER"]);
    assert_fails(folder.csv("n\n1", ", skip => 1.5"), &["skip", "whole number"]);
    assert_fails(folder.csv(b"n\ncaf\xe9", ""), &["data.csv: line 2", "caf", "encoding =>"]);
    assert_eq!(folder.csv(b"n\ncaf\xe9", ", encoding => 'latin1'").unwrap()[1], "café");
}

#[test]
fn several_csv_files_share_one_set_of_types() {
    let mut folder = Folder::new();
    folder.write("a.csv", "id,price\n1,2\n");
    folder.write("b.csv", "PRICE;ID\n2.5;2\n");
    let lines = folder.lines("SELECT * FROM read_csv('$DIR/*.csv')").unwrap();
    assert_eq!(lines, ["id Int64|price Decimal128(18, 1)", "1|2.0", "2|2.5"]);
}

#[test]
fn the_footer_of_a_long_csv_file_is_found() {
    let mut folder = Folder::new();
    let rows: String = (0..12_000).map(|row| format!("{row},{}\n", "x".repeat(100))).collect();
    folder.write("a.csv", format!("n,t\n{rows}Total,1\nprinted today\n"));
    let count = "SELECT COUNT(*) AS c, MAX(n) AS m FROM read_csv('$DIR/a.csv', sample_size => 9, skip_footer => 2)";
    assert_eq!(folder.rows(count).unwrap(), ["12000|11999"]);
}

#[test]
fn every_ordinary_way_of_saving_json_gives_the_same_rows() {
    let one = r#"{"id": 9007199254740993, "zip": "00501", "price": 1.10, "day": "2026-01-02", "tags": ["a"]}"#;
    let two = r#"{"zip": "é\"", "id": 2, "price": -7, "day": null, "tags": {"b": 1}, "late": true}"#;
    let pretty = |text: &str| text.replace(", ", ",\n  ").replacen('{', "{\n  ", 1);
    let lines = format!("{one}\n{two}\n");
    let mut folder = Folder::new();
    for text in [
        lines.clone().into_bytes(),
        format!("\u{feff}\r\n{one}\r\n\r\n{two}").into(),
        format!("{one}{two}").into(),
        format!("{one},\n{two},\n").into(),
        format!("[{one},{two}]").into(),
        format!("[\n{},\n{}\n]\n", pretty(one), pretty(two)).into(),
        format!("{}\n{}", pretty(one), pretty(two)).into(),
        format!("\u{feff}{lines}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        zstd::encode_all(lines.as_bytes(), 0).unwrap(),
    ] {
        let expected = [r#"9007199254740993|00501|1.10|2026-01-02|["a"]|NULL"#, r#"2|é"|-7.00|NULL|{"b":1}|true"#];
        assert_eq!(folder.json(&text, "").unwrap(), expected, "{}", String::from_utf8_lossy(&text));
    }
    let header = folder.lines("SELECT * EXCLUDE tags FROM read_json('$DIR/data.json')").unwrap().remove(0);
    assert_eq!(header, "id Int64|zip Utf8|price Decimal128(18, 2)|day Date32|late Boolean");
}

#[test]
fn json_beyond_the_sample_is_never_dropped_or_misread() {
    let mut folder = Folder::new();
    for (late, cause, row) in [
        (r#"{"a": 2, "b": 3}"#, "'b'", "2|3"),
        (r#"{"a": 1.6}"#, "1.6", "1.6"),
        (r#"{"a": "007"}"#, "007", "007"),
        (r#"{"a": [2]}"#, "[2]", "[2]"),
        ("5", "'5' is not an object", "5"),
    ] {
        let text = format!("{{\"a\": 1}}\n{late}\n");
        assert_fails(folder.json(&text, ", sample_size => 1"), &["data.json: line 2", cause, "sample_size => -1"]);
        assert_eq!(folder.json(&text, ", sample_size => -1").unwrap()[1], row);
    }
}

#[test]
fn ambiguous_json_names_the_option_that_settles_it() {
    let mut folder = Folder::new();
    for (text, option, last_row) in [
        (r#"{"d": "01/02/2026"}"#, "date_order => 'DMY'", "2026-02-01"),
        ("[1, 2]\n[3, 4]", "strip_outer_array => FALSE", "[3,4]"),
        (r#"{"a": 1, "a": 2}"#, "allow_duplicate => TRUE", "2"),
    ] {
        assert_fails(folder.json(text, ""), &["data.json: line", option]);
        assert_eq!(folder.json(text, &format!(", {option}")).unwrap().last().unwrap(), last_row);
    }
    assert_eq!(folder.json(r#"[{"a": 1.50}, {"a": "-"}]"#, ", null_if => '-'").unwrap(), ["1.50", "NULL"]);
    assert_fails(folder.json(r#"[{"a": 1}, {"a": 2}"#, ""), &["ends inside its outer array"]);
}
