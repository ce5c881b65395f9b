use arrow::array::{
    DictionaryArray, Float32Array, Float64Array, Int8Array, StringArray, TimestampSecondArray, UInt64Array,
};
use arrow::datatypes::{Float64Type, Int32Type};

use super::*;
use crate::sql::syntax;

fn zone() -> Tz {
    "America/Los_Angeles".parse().unwrap()
}

/// Casts through each of the `::`-separated types in turn, and last to text.
fn cast(mut array: ArrayRef, types: &str) -> Result<String> {
    for name in types.split("::").chain(["VARCHAR"]) {
        let to = syntax::column_type(&syntax::parser(name)?.parse_data_type()?)?;
        array = convert(&array, to, zone(), OnError::Fail)?;
        assert_eq!(array.data_type(), &to.to_arrow());
    }
    Ok(array.as_string::<i32>().value(0).to_owned())
}

fn text(value: &str) -> ArrayRef {
    Arc::new(StringArray::from(vec![value]))
}

#[test]
fn values_convert_as_in_snowflake() {
    for (value, types, expected) in [
        (" 2.5 ", "INT", "3"),
        ("-2.5", "NUMBER(5,1)::INT", "-3"),
        ("-.5e1", "FLOAT::INT", "-5"),
        ("1.005", "FLOAT::NUMBER(5,2)", "1.01"),
        ("5e-3", "NUMBER(5,2)", "0.01"),
        ("1e-999999", "NUMBER", "0"),
        ("0e999999", "NUMBER", "0"),
        ("-9223372036854775808", "INT::NUMBER(25,2)::INT", "-9223372036854775808"),
        ("0.1", "NUMBER(38,30)::FLOAT", "0.1"),
        ("-0.0", "FLOAT", "0"),
        ("-nan", "FLOAT", "NaN"),
        ("1e20", "FLOAT", "1e+20"),
        ("Yes", "BOOLEAN::INT", "1"),
        ("0.2", "NUMBER(2,1)::BOOLEAN", "true"),
        ("äöü", "VARCHAR(3)", "äöü"),
        ("0aFf", "BINARY", "0AFF"),
        ("2026-1-5", "DATE", "2026-01-05"),
        ("05-jan-2026", "DATE", "2026-01-05"),
        ("1/5/2026 23:59:59", "DATE", "2026-01-05"),
        ("9999-12-31", "DATE::TIMESTAMP", "9999-12-31 00:00:00.000"),
        ("1969-12-31 23:59:59.9999", "TIMESTAMP::TIMESTAMP(3)", "1969-12-31 23:59:59.999"),
        ("1969-12-31 23:59", "TIMESTAMP::DATE", "1969-12-31"),
        ("2026-01-05T10:00:00.123456789+02:00", "TIMESTAMP", "2026-01-05 10:00:00.123456"),
        ("Thu, 21 Dec 2000 04:01:07 PM +0200", "TIMESTAMP_TZ", "2000-12-21 16:01:07.000 +0200"),
        ("Mon Jul 08 18:09:51 +0000 2013", "TIMESTAMP_LTZ", "2013-07-08 11:09:51.000 -0700"),
        ("2026-01-05 02:00Z", "TIMESTAMP_TZ::TIMESTAMP_LTZ::DATE", "2026-01-04"),
        ("2026-03-08 02:30", "TIMESTAMP_LTZ", "2026-03-08 03:30:00.000 -0700"),
        ("2026-11-01 01:30", "TIMESTAMP_LTZ", "2026-11-01 01:30:00.000 -0700"),
        ("1700000000123", "TIMESTAMP", "2023-11-14 22:13:20.123"),
        ("1.5", "NUMBER(2,1)::TIMESTAMP", "1970-01-01 00:00:01.500"),
        ("12:30 am", "TIME", "00:30:00"),
    ] {
        assert_eq!(cast(text(value), types).unwrap(), expected, "{value}::{types}");
    }
}

#[test]
fn a_value_that_does_not_convert_is_quoted() {
    for (value, types, expected) in [
        ("abc", "INT", "Numeric value 'abc' is not recognized"),
        ("", "FLOAT", "Numeric value '' is not recognized"),
        ("9223372036854775808", "INT", "'9223372036854775808' is out of range"),
        ("99.995", "NUMBER(5,3)::NUMBER(4,2)", "'99.995' is out of range for NUMBER(4,2)"),
        ("1e999999", "NUMBER", "out of range"),
        ("inf", "FLOAT::INT", "'inf' is out of range"),
        ("abcd", "VARCHAR(3)", "'abcd' is too long"),
        ("2026-02-30", "DATE", "Date '2026-02-30' is not recognized"),
        ("20260110", "DATE", "not recognized"),
        ("2026-01-01 24:00", "TIMESTAMP", "not recognized"),
        ("9999-12-31", "TIMESTAMP(9)", "1678 to 2261"),
        ("maybe", "BOOLEAN", "Boolean value 'maybe'"),
        ("2026-01-01", "DATE::INT", "DATE cannot be converted to INT"),
    ] {
        let message = cast(text(value), types).unwrap_err().to_string();
        assert!(message.contains(expected), "{value}::{types}: {message}");
    }
}

#[test]
fn only_the_bad_values_become_null_on_request() {
    let array: ArrayRef = Arc::new(StringArray::from(vec![Some("1"), Some("x"), None]));
    let converted = convert(&array, ColumnType::Float, zone(), OnError::Null).unwrap();
    assert_eq!(converted.as_primitive::<Float64Type>(), &Float64Array::from(vec![Some(1.0), None, None]));
}

#[test]
fn foreign_arrow_types_convert() {
    let cases: [(ArrayRef, _, _); 5] = [
        (Arc::new(Int8Array::from(vec![-3])), "NUMBER(3,1)", "-3.0"),
        (Arc::new(UInt64Array::from(vec![u64::MAX])), "NUMBER", "18446744073709551615"),
        (Arc::new(Float32Array::from(vec![-0.0])), "FLOAT", "0"),
        (Arc::new(DictionaryArray::<Int32Type>::from_iter(["7"])), "INT", "7"),
        (Arc::new(TimestampSecondArray::from(vec![0]).with_timezone("+09:00")), "DATE", "1969-12-31"),
    ];
    for (array, types, expected) in cases {
        assert_eq!(cast(array, types).unwrap(), expected);
    }
}
