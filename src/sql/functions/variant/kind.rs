//! What type a VARIANT holds: TYPEOF, and the `IS_` and `AS_` families.

use arrow::array::ArrayRef;
use parquet::variant::Variant;

use super::{ARRAY, OBJECT};
use crate::error::{Error, Result};
use crate::sql::convert::{OnError, convert_variants};
use crate::sql::functions::call::Call;
use crate::sql::functions::scalar::{BOOLEAN, DATE, FLOAT, Function, Returns, TEXT, TIME, function};
use crate::sql::functions::shape::Shape;
use crate::types::ColumnType::{self, Number, Timestamp, TimestampLtz, TimestampTz};

pub(super) const FUNCTIONS: &[Function] = &[
    function("TYPEOF(value)", TEXT, type_of),
    function("IS_NULL_VALUE|IS_ARRAY|IS_OBJECT|IS_BOOLEAN|IS_BINARY|IS_CHAR|IS_VARCHAR(value)", BOOLEAN, is),
    function("IS_INTEGER|IS_DECIMAL|IS_DOUBLE|IS_REAL|IS_DATE|IS_DATE_VALUE|IS_TIME(value)", BOOLEAN, is),
    function("IS_TIMESTAMP_NTZ|IS_TIMESTAMP_LTZ|IS_TIMESTAMP_TZ(value)", BOOLEAN, is),
    function("AS_ARRAY(value)", ARRAY, only),
    function("AS_OBJECT(value)", OBJECT, only),
    function("AS_BOOLEAN(value)", BOOLEAN, only),
    function("AS_BINARY(value)", Returns::Always(ColumnType::BINARY), only),
    function("AS_CHAR|AS_VARCHAR(value)", TEXT, only),
    function("AS_INTEGER(value)", Returns::Always(Number { precision: 38, scale: 0 }), only),
    function("AS_DECIMAL|AS_NUMBER(value [, precision, scale])", Returns::Depending(decimal_type), only),
    function("AS_DOUBLE|AS_REAL(value)", FLOAT, only),
    function("AS_DATE(value)", DATE, only),
    function("AS_TIME(value)", TIME, only),
    function("AS_TIMESTAMP_NTZ(value)", Returns::Always(Timestamp { precision: 6 }), only),
    function("AS_TIMESTAMP_LTZ(value)", Returns::Always(TimestampLtz { precision: 6 }), only),
    function("AS_TIMESTAMP_TZ(value)", Returns::Always(TimestampTz { precision: 6 }), only),
];

fn type_name(value: &Variant<'_, '_>) -> &'static str {
    match value {
        Variant::Null => "NULL_VALUE",
        Variant::BooleanTrue | Variant::BooleanFalse => "BOOLEAN",
        Variant::Int8(_) | Variant::Int16(_) | Variant::Int32(_) | Variant::Int64(_) => "INTEGER",
        Variant::Decimal16(number) if number.scale() == 0 => "INTEGER",
        Variant::Decimal4(_) | Variant::Decimal8(_) | Variant::Decimal16(_) => "DECIMAL",
        Variant::Float(_) | Variant::Double(_) => "DOUBLE",
        Variant::String(_) | Variant::ShortString(_) | Variant::Uuid(_) => "VARCHAR",
        Variant::Binary(_) => "BINARY",
        Variant::Date(_) => "DATE",
        Variant::Time(_) => "TIME",
        Variant::TimestampNtzMicros(_) | Variant::TimestampNtzNanos(_) => "TIMESTAMP_NTZ",
        Variant::TimestampMicros(_) | Variant::TimestampNanos(_) => "TIMESTAMP_LTZ",
        Variant::List(_) => "ARRAY",
        Variant::Object(_) => "OBJECT",
    }
}

fn type_of(call: &Call) -> Result<ArrayRef> {
    let values = call.variants(0)?;
    call.texts(|row, output| output.push(values.at(row).as_ref().map_or("", type_name)))
}

/// Whether a value is of the type that follows `IS_` or `AS_` in the function's name.
fn fits(call: &Call, value: &Variant<'_, '_>) -> bool {
    let own = type_name(value);
    match call.name.split_once('_').unwrap_or_default().1 {
        "char" => own == "VARCHAR",
        "decimal" | "number" => matches!(own, "INTEGER" | "DECIMAL"),
        "double" | "real" => matches!(own, "INTEGER" | "DECIMAL" | "DOUBLE"),
        "date_value" => own == "DATE",
        "timestamp_tz" => own == "TIMESTAMP_LTZ",
        named => named.eq_ignore_ascii_case(own),
    }
}

fn is(call: &Call) -> Result<ArrayRef> {
    let values = call.variants(0)?;
    call.booleans(|row| Ok(values.at(row).is_some_and(|value| fits(call, &value))))
}

fn only(call: &Call) -> Result<ArrayRef> {
    let values = call.variants(0)?;
    let fitting = (0..call.rows).map(|row| values.at(row).filter(|value| fits(call, value)));
    convert_variants(fitting, call.result, call.zone, OnError::Fail)
}

fn decimal_type(shape: &Shape) -> Result<ColumnType> {
    let misuse = || Error::invalid("the precision and scale must be literals from 0 to 38");
    let digits = |index, default| shape.small_int_or(index, default).ok_or_else(misuse);
    Number { precision: digits(1, 38)?, scale: digits(2, 0)? }.validate()
}
