//! Constants, in the forms that `firndb._values` gives them, as parameters and in predicates.

use firndb::{Parameter, Value, col};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyInt, PyString, PyTuple};
use pyo3_arrow::PyArray;

use crate::error::{Exception, Result};

pub fn value(given: &Bound<'_, PyAny>) -> Result<Value> {
    Ok(if given.is_none() {
        Value::Null
    } else if given.is_instance_of::<PyBool>() {
        Value::Boolean(given.extract()?)
    } else if given.is_instance_of::<PyInt>() {
        Value::Number { digits: given.extract()?, scale: 0 }
    } else if given.is_instance_of::<PyFloat>() {
        Value::Float(given.extract()?)
    } else if given.is_instance_of::<PyString>() {
        Value::Text(given.extract()?)
    } else if let Ok(bytes) = given.cast::<PyBytes>() {
        Value::Binary(bytes.as_bytes().to_vec())
    } else {
        let (kind, number) = (given.get_item(0)?, given.get_item(1)?);
        match kind.extract()? {
            "number" => Value::Number { digits: number.extract()?, scale: given.get_item(2)?.extract()? },
            "date" => Value::Date(number.extract()?),
            "time" => Value::Time(number.extract()?),
            "timestamp" => Value::Timestamp(number.extract()?),
            other => return Err(Exception::internal(format_args!("{other} is no kind of value"))),
        }
    })
}

/// From a list of values, or a dictionary of them.
pub fn parameters(given: &Bound<'_, PyAny>) -> Result<Vec<Parameter>> {
    let parameter = |given: &Bound<'_, PyAny>| match given.cast::<PyTuple>() {
        Ok(tagged) if tagged.get_item(0)?.eq("arrow")? => {
            Ok(Parameter::from(tagged.get_item(1)?.extract::<PyArray>()?.into_inner().0))
        }
        _ => value(given).map(Parameter::from),
    };
    match given.cast::<pyo3::types::PyDict>() {
        Ok(named) => named
            .iter()
            .map(|(name, value)| Ok(Parameter::named(name.extract::<String>()?, parameter(&value)?)))
            .collect(),
        Err(_) => given.try_iter()?.map(|value| parameter(&value?)).collect(),
    }
}

#[pyclass(frozen, from_py_object, module = "firndb._native")]
#[derive(Clone)]
pub struct Predicate(pub firndb::Predicate);

#[pymethods]
impl Predicate {
    #[new]
    fn new(column: String, test: &str, operands: Vec<Bound<'_, PyAny>>) -> Result<Self> {
        let (column, values) = (col(column), operands.iter().map(value).collect::<Result<Vec<_>>>()?);
        Ok(Self(match (test, &values[..]) {
            ("in", _) => column.is_in(values),
            ("null", []) => column.is_null(),
            ("<", [value]) => column.lt(value.clone()),
            ("<=", [value]) => column.le(value.clone()),
            (">", [value]) => column.gt(value.clone()),
            (">=", [value]) => column.ge(value.clone()),
            ("starts_with", [Value::Text(text)]) => column.starts_with(text),
            ("contains", [Value::Text(text)]) => column.contains(text),
            _ => return Err(Exception::invalid(format!("{test} cannot take {values:?}; give it a string"))),
        }))
    }

    #[staticmethod]
    fn all() -> Self {
        Self(firndb::Predicate::all())
    }

    fn __and__(&self, other: Self) -> Self {
        Self(self.0.clone().and(other.0))
    }

    fn __or__(&self, other: Self) -> Self {
        Self(self.0.clone().or(other.0))
    }

    fn __invert__(&self) -> Self {
        Self(!self.0.clone())
    }
}
