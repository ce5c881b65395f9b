//! A summary of a query's rows, small enough to keep, by which two answers are compared.

use std::hash::{DefaultHasher, Hash, Hasher};

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Float64Type;
use arrow::row::{RowConverter, SortField};

use crate::error::Result;
use crate::types::float_key;

/// Adding floats in another order changes their last digits.
const FLOAT_TOLERANCE: f64 = 1e-9;

/// Ignores the order of rows.
#[derive(Default)]
pub(super) struct Answer {
    rows: u64,
    /// The sum of each row's hash, which leaves out finite floats.
    hash: u64,
    /// The sum of those floats, each weighted by its row's hash and its column, so that they cannot change places.
    floats: f64,
    float_magnitude: f64,
}

impl Answer {
    pub fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut hashers = vec![DefaultHasher::new(); batch.num_rows()];
        let mut floats = Vec::new();
        for column in batch.columns() {
            if let Some(values) = column.as_primitive_opt::<Float64Type>() {
                let exact_part = |value: f64| (!value.is_finite()).then(|| float_key(value));
                values.iter().zip(&mut hashers).for_each(|(value, hasher)| value.map(exact_part).hash(hasher));
                floats.push(values);
            } else {
                let converter = RowConverter::new(vec![SortField::new(column.data_type().clone())])?;
                let values = converter.convert_columns(std::slice::from_ref(column))?;
                values.iter().zip(&mut hashers).for_each(|(value, hasher)| value.hash(hasher));
            }
        }
        for values in floats {
            for (value, hasher) in values.iter().zip(&mut hashers) {
                hasher.write_u8(0);
                let weighted = value.filter(|value| value.is_finite()).unwrap_or(0.0) * weight(hasher.finish());
                self.floats += weighted;
                self.float_magnitude += weighted.abs();
            }
        }
        self.rows += batch.num_rows() as u64;
        self.hash = hashers.iter().fold(self.hash, |sum, hasher| sum.wrapping_add(hasher.finish()));
        Ok(())
    }

    pub fn agrees_with(&self, other: &Self) -> bool {
        (self.rows, self.hash) == (other.rows, other.hash)
            && (self.floats - other.floats).abs() <= FLOAT_TOLERANCE * self.float_magnitude
    }
}

/// Small enough that the greatest floats can be added up.
fn weight(hash: u64) -> f64 {
    (1.0 + hash as f64 / u64::MAX as f64) / f64::from(u32::MAX)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, Float64Array, Int64Array};

    use super::*;

    fn answer(rows: &[(i64, f64)]) -> Answer {
        let keys: ArrayRef = Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.0)));
        let values = Arc::new(Float64Array::from_iter_values(rows.iter().map(|row| row.1)));
        let mut answer = Answer::default();
        answer.add(&RecordBatch::try_from_iter([("k", keys), ("v", values)]).unwrap()).unwrap();
        answer
    }

    #[test]
    fn answers_agree_despite_order_and_rounding_and_in_no_other_case() {
        let original = answer(&[(1, 0.3), (2, 5.0), (3, f64::NAN)]);
        assert!(original.agrees_with(&answer(&[(3, f64::NAN), (2, 5.0), (1, 0.1 + 0.2)])));
        for other in [
            &[(1, 0.3), (2, 5.0)][..],
            &[(1, 5.0), (2, 0.3), (3, f64::NAN)],
            &[(1, 0.3), (2, 5.001), (3, f64::NAN)],
            &[(1, 0.3), (4, 5.0), (3, f64::NAN)],
            &[(1, 0.3), (2, 5.0), (3, f64::INFINITY)],
        ] {
            assert!(!original.agrees_with(&answer(other)), "{other:?}");
        }
    }
}
