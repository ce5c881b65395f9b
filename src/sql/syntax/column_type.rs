//! Snowflake's type names.

use datafusion::sql::sqlparser::ast::DataType;

use crate::error::{Error, Result};
use crate::sql::foreign;
use crate::types::{ColumnType, suggestion};

const COMMON_NAMES: &str =
    "BOOLEAN INT INTEGER BIGINT NUMBER DECIMAL FLOAT DOUBLE VARCHAR STRING TEXT BINARY DATE TIME TIMESTAMP VARIANT";

pub(crate) fn column_type(data_type: &DataType) -> Result<ColumnType> {
    // The parser knows some of these names and not others, but prints them all as a name and its parameters.
    let written = data_type.to_string();
    let (before, rest) = written.split_once('(').unwrap_or((&written, ")"));
    let (parameters, after) = rest.split_once(')').unwrap_or_default();
    let name = format!("{before}{after}").to_uppercase();
    let malformed = || Error::invalid(format!("{written} is not a valid type: check its parameters"));
    let parameters = parameters.split_terminator(',').map(|number| number.trim().parse().map_err(|_| malformed()));
    let parameters: Vec<u32> = parameters.collect::<Result<_>>()?;
    let length_or = |default| parameters.first().copied().unwrap_or(default);
    let digits_or = |at: usize, default| parameters.get(at).map_or(default, |n| u8::try_from(*n).unwrap_or(u8::MAX));
    let (column_type, max_parameters) = match name.as_str() {
        "BOOLEAN" | "BOOL" => (ColumnType::Boolean, 0),
        "INT" | "INTEGER" | "BIGINT" | "SMALLINT" | "TINYINT" | "BYTEINT" => (ColumnType::Int, 0),
        "NUMBER" | "DECIMAL" | "DEC" | "NUMERIC" => {
            (ColumnType::Number { precision: digits_or(0, 38), scale: digits_or(1, 0) }, 2)
        }
        "FLOAT" | "FLOAT4" | "FLOAT8" | "DOUBLE" | "DOUBLE PRECISION" | "REAL" => (ColumnType::Float, 0),
        "VARCHAR" | "STRING" | "TEXT" | "NVARCHAR" | "NVARCHAR2" | "VARCHAR2" | "CHAR VARYING"
        | "CHARACTER VARYING" => {
            (parameters.first().map_or(ColumnType::VARCHAR, |&length| ColumnType::Varchar { length }), 1)
        }
        "CHAR" | "CHARACTER" | "NCHAR" => (ColumnType::Varchar { length: length_or(1) }, 1),
        "BINARY" | "VARBINARY" => {
            (parameters.first().map_or(ColumnType::BINARY, |&length| ColumnType::Binary { length }), 1)
        }
        "DATE" => (ColumnType::Date, 0),
        "TIME" | "TIME WITHOUT TIME ZONE" => (ColumnType::Time { precision: digits_or(0, 9) }, 1),
        "TIMESTAMP" | "DATETIME" | "TIMESTAMP_NTZ" | "TIMESTAMPNTZ" | "TIMESTAMP WITHOUT TIME ZONE" => {
            (ColumnType::Timestamp { precision: digits_or(0, 6) }, 1)
        }
        "TIMESTAMP_LTZ" | "TIMESTAMPLTZ" => (ColumnType::TimestampLtz { precision: digits_or(0, 6) }, 1),
        "TIMESTAMP_TZ" | "TIMESTAMPTZ" | "TIMESTAMP WITH TIME ZONE" => {
            (ColumnType::TimestampTz { precision: digits_or(0, 6) }, 1)
        }
        "VARIANT" => (ColumnType::Variant, 0),
        "OBJECT" => (ColumnType::Object, 0),
        "ARRAY" => (ColumnType::Array, 0),
        "MAP" | "GEOGRAPHY" | "GEOMETRY" | "VECTOR" => {
            return Err(Error::unsupported(format!("the type {name} is not supported; keep such values as VARIANT")));
        }
        _ => {
            let nearest = suggestion(&name, COMMON_NAMES.split(' '));
            let remedy = foreign::column_type(&name).unwrap_or(&nearest);
            return Err(Error::unsupported(format!("unknown type {written}{remedy}")));
        }
    };
    if parameters.len() > max_parameters { Err(malformed()) } else { column_type.validate() }
}
