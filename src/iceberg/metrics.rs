//! Restates a partition's statistics as the metrics of a manifest entry. A bound that is in doubt is left out.

use arrow::array::AsArray;
use arrow::datatypes::Float64Type;
use serde_json::{Value, json};

use super::avro::binary;
use super::delete_file::PATH_FIELD_ID;
use super::schema::{Field, Type};
use super::values::ticks_per_microsecond;
use crate::partition::ColumnStats;
use crate::types::{Column, ColumnType, Key, float_key};
use crate::version::Live;

/// Iceberg's figures, like ours, include deleted rows.
pub(super) fn of_data(partition: &Live, columns: &[Column], fields: &[Field]) -> Value {
    let [mut values, mut nulls, mut nans, mut lower, mut upper]: [Vec<Value>; 5] = Default::default();
    for (column, field) in columns.iter().zip(fields) {
        let (stats, pair) = (partition.stats(column), |value: Value| json!({"key": field.id, "value": value}));
        values.push(pair(partition.rows.into()));
        nulls.push(pair(stats.nulls.into()));
        if field.field_type == Type::Double {
            nans.push(pair(nan_count(&stats, column).into()));
        }
        if let Some((least, greatest)) = &stats.range {
            lower.extend(bound(least, column.column_type).map(|bytes| pair(binary(&bytes))));
            upper.extend(bound(greatest, column.column_type).map(|bytes| pair(binary(&bytes))));
        }
    }
    json!({
        "value_counts": values,
        "null_value_counts": nulls,
        "nan_value_counts": nans,
        "lower_bounds": lower,
        "upper_bounds": upper,
    })
}

/// The figures for a column's default count no NaNs, but their range tells.
pub(super) fn nan_count(stats: &ColumnStats, column: &Column) -> u64 {
    let nan = Key::Int(float_key(f64::NAN).into());
    let are_all_nan = column.column_type == ColumnType::Float && stats.range == Some((nan.clone(), nan));
    if are_all_nan { stats.values } else { stats.nans }
}

/// Says which data file a delete file is for. Older readers learn that from the bounds.
pub(super) fn of_deletes(data_uri: &str) -> Value {
    let bounds = json!([{"key": PATH_FIELD_ID, "value": binary(data_uri.as_bytes())}]);
    json!({"lower_bounds": bounds, "upper_bounds": bounds, "referenced_data_file": data_uri})
}

/// Iceberg's serialization of a single value. NaN is never a bound there.
fn bound(key: &Key, column_type: ColumnType) -> Option<Vec<u8>> {
    Some(match (key, Type::of(column_type)) {
        _ if column_type.is_semi_structured() => return None,
        (Key::Bytes(bytes), Type::String) => str::from_utf8(bytes).ok()?.into(),
        (Key::Bytes(bytes), _) => bytes.clone(),
        (Key::Int(value), Type::Boolean) => vec![*value as u8],
        (Key::Int(days), Type::Date) => (*days as i32).to_le_bytes().into(),
        (Key::Int(digits), Type::Decimal { .. }) => {
            let spare_bits = if *digits < 0 { digits.leading_ones() } else { digits.leading_zeros() } - 1;
            digits.to_be_bytes()[spare_bits as usize / 8..].into()
        }
        (Key::Int(_), Type::Double) => {
            let value = key.repeat(column_type, 1).ok()?.as_primitive::<Float64Type>().value(0);
            (!value.is_nan()).then_some(value)?.to_le_bytes().into()
        }
        (Key::Int(value), _) => (*value as i64).div_euclid(ticks_per_microsecond(column_type)).to_le_bytes().into(),
    })
}
