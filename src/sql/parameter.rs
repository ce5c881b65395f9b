//! The values that a caller gives a statement, and the marks in it that they fill.

use std::collections::HashMap;

use arrow::array::ArrayRef;
use datafusion::common::ScalarValue;

use super::convert::{OnError, column_type_of, convert};
use crate::error::{Error, Result};
use crate::types::{ColumnType, Identifier, UTC, Value, suggestion};

const NANOS_PER_DAY: i64 = 86_400_000_000_000;

/// The value of one `?`, `:1` or `:name` in a [`Prepared`](crate::Prepared) statement.
///
/// Whatever converts to a [`Value`] converts to this with `into`. So does an Arrow array of one row, which can give
/// a value or a NULL of any column type.
#[derive(Clone, Debug)]
pub struct Parameter {
    name: Option<String>,
    value: Given,
}

#[derive(Clone, Debug)]
enum Given {
    Value(Value),
    Array(ArrayRef),
}

impl Parameter {
    /// The value of `:name`. The name is given without its colon, in any letter case.
    pub fn named(name: impl Into<String>, value: impl Into<Self>) -> Self {
        Self { name: Some(name.into()), ..value.into() }
    }

    fn scalar(&self) -> Result<ScalarValue> {
        match &self.value {
            Given::Value(value) => scalar_of(value)
                .ok_or_else(|| Error::invalid(format!("{value:?} is out of range for its type; give another value"))),
            Given::Array(array) if array.len() != 1 => {
                Err(Error::invalid(format!("its array has {} rows; give an array of one", array.len())))
            }
            Given::Array(array) if array.data_type().is_null() => Ok(ScalarValue::Null),
            Given::Array(array) => {
                let to = match column_type_of(array.data_type())? {
                    ColumnType::Varchar { .. } => ColumnType::Varchar { length: ColumnType::MAX_VALUE_BYTES },
                    ColumnType::Binary { .. } => ColumnType::Binary { length: ColumnType::MAX_VALUE_BYTES },
                    other => other,
                };
                Ok(ScalarValue::try_from_array(&convert(array, to, UTC.parse()?, OnError::Fail)?, 0)?)
            }
        }
    }
}

impl<T: Into<Value>> From<T> for Parameter {
    fn from(value: T) -> Self {
        Self { name: None, value: Given::Value(value.into()) }
    }
}

impl From<ArrayRef> for Parameter {
    fn from(array: ArrayRef) -> Self {
        Self { name: None, value: Given::Array(array) }
    }
}

/// With the type that a literal of the value would have.
fn scalar_of(value: &Value) -> Option<ScalarValue> {
    let fits = |bytes: usize| bytes <= ColumnType::MAX_VALUE_BYTES as usize;
    Some(match value {
        Value::Null => ScalarValue::Null,
        Value::Boolean(value) => (*value).into(),
        Value::Number { digits, scale: 0 } if i64::try_from(*digits).is_ok() => (*digits as i64).into(),
        Value::Number { digits, scale } => {
            let precision = (digits.unsigned_abs().checked_ilog10().unwrap_or(0) as u8).max(*scale).checked_add(1)?;
            (precision <= 38).then_some(ScalarValue::Decimal128(Some(*digits), precision, *scale as i8))?
        }
        Value::Float(value) => (*value).into(),
        Value::Text(text) => fits(text.len()).then(|| text.as_str().into())?,
        Value::Binary(bytes) => fits(bytes.len()).then(|| ScalarValue::Binary(Some(bytes.clone())))?,
        Value::Date(days) => ScalarValue::Date32(Some(*days)),
        Value::Time(nanos) => {
            (0..NANOS_PER_DAY).contains(nanos).then_some(ScalarValue::Time64Nanosecond(Some(*nanos)))?
        }
        Value::Timestamp(nanos) if nanos % 1000 == 0 => {
            ScalarValue::TimestampMicrosecond(Some((nanos / 1000).try_into().ok()?), None)
        }
        Value::Timestamp(nanos) => ScalarValue::TimestampNanosecond(Some((*nanos).try_into().ok()?), None),
    })
}

/// The parameters that a statement has.
#[derive(Debug, Default)]
pub(super) struct Marks {
    /// The highest position.
    pub count: usize,
    /// In the order in which they first appear.
    pub names: Vec<String>,
    places: HashMap<String, usize>,
}

/// A value for each mark.
pub(super) struct Bound {
    pub positional: Vec<ScalarValue>,
    pub named: Vec<(String, ScalarValue)>,
}

impl Marks {
    /// `mark` is what follows the colon.
    pub fn add(&mut self, mark: &str) {
        if mark.starts_with(|first: char| first.is_ascii_digit()) {
            self.count = self.count.max(mark.parse().unwrap_or(0));
        } else {
            self.places.entry(Identifier::from_text(mark).text).or_insert_with_key(|name| {
                self.names.push(name.clone());
                self.names.len() - 1
            });
        }
    }

    pub fn bind(&self, given: &[Parameter]) -> Result<Bound> {
        if self.count == 0 && self.names.is_empty() && !given.is_empty() {
            return Err(Error::invalid(
                "the statement has no parameters, so give it no values (a block, view or other stored text cannot read one)",
            ));
        }
        let (mut positional, mut named) =
            (Vec::with_capacity(self.count.min(given.len())), vec![None; self.names.len()]);
        for parameter in given {
            let Some(name) = &parameter.name else {
                let position = positional.len() + 1;
                positional
                    .push(parameter.scalar().map_err(|error| error.within(format_args!("parameter {position}")))?);
                continue;
            };
            let value = parameter.scalar().map_err(|error| error.within(format_args!("parameter :{name}")))?;
            if named[self.place_of(name)?].replace(value).is_some() {
                return Err(Error::invalid(format!("parameter :{name} is given twice; give it once")));
            }
        }
        if positional.len() != self.count {
            let (wanted, given) = (self.count, positional.len());
            return Err(Error::invalid(format!(
                "the statement has {wanted} positional parameter(s) but got {given} value(s) without a name; give one for each"
            )));
        }
        let named = self.names.iter().zip(named).map(|(name, value)| match value {
            Some(value) => Ok((name.clone(), value)),
            None => Err(Error::invalid(format!("parameter :{name} has no value; give it one by name"))),
        });
        Ok(Bound { positional, named: named.collect::<Result<_>>()? })
    }

    fn place_of(&self, name: &str) -> Result<usize> {
        self.places.get(name).or_else(|| self.places.get(&name.to_uppercase())).copied().ok_or_else(|| {
            let nearest = suggestion(name, self.names.iter().map(String::as_str));
            Error::invalid(format!("the statement has no parameter :{name}, so leave it out{nearest}"))
        })
    }
}
