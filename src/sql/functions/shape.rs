//! What is known of a call before it runs: how many arguments it may have, their types and its literals.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;

use crate::error::{Error, Result};
use crate::sql::convert::column_type_of;
use crate::types::ColumnType;

/// A function's names and parameters as a manual writes them: `SUBSTR|SUBSTRING(text, start [, length])`.
/// What follows `[` is optional, and `...` allows any number more.
#[derive(Clone, Copy, Debug)]
pub(super) struct Usage(pub &'static str);

impl Usage {
    pub(super) fn names(self) -> impl Iterator<Item = &'static str> {
        self.0.split('(').next().unwrap_or_default().split('|')
    }

    pub(super) fn check(self, name: &str, given: usize) -> Result<()> {
        let parameters = self.0.split_once('(').unwrap_or_default().1;
        let count = |list: &str| list.split(',').filter(|parameter| parameter.contains(char::is_alphabetic)).count();
        let required = count(parameters.split('[').next().unwrap_or_default());
        if given >= required && (given <= count(parameters) || parameters.contains("...")) {
            return Ok(());
        }
        let plural = if given == 1 { "" } else { "s" };
        Err(Error::invalid(format!("{name} cannot take {given} argument{plural}; write {name}({parameters}")))
    }
}

pub(super) struct Shape<'a> {
    /// In lower case.
    pub name: &'a str,
    /// `None` for an untyped NULL.
    pub types: Vec<Option<ColumnType>>,
    constants: &'a [Option<&'a ScalarValue>],
}

impl<'a> Shape<'a> {
    pub(super) fn new(name: &'a str, types: &[DataType], constants: &'a [Option<&'a ScalarValue>]) -> Result<Self> {
        let types = types.iter().map(|found| (!found.is_null()).then(|| column_type_of(found)).transpose());
        Ok(Self { name, types: types.collect::<Result<_>>()?, constants })
    }

    pub(super) fn has(&self, index: usize) -> bool {
        index < self.types.len()
    }

    pub(super) fn type_of(&self, index: usize) -> ColumnType {
        self.types.get(index).copied().flatten().unwrap_or(ColumnType::VARCHAR)
    }

    pub(super) fn text(&self, index: usize) -> Option<&str> {
        self.constants.get(index).copied()??.try_as_str()?
    }

    /// A precision or a scale: `None` if it is given, but not as a literal that could be one.
    pub(super) fn small_int_or(&self, index: usize, default: u8) -> Option<u8> {
        if self.has(index) { self.int(index)?.try_into().ok() } else { Some(default) }
    }

    pub(super) fn int(&self, index: usize) -> Option<i64> {
        match self.constants.get(index).copied()?? {
            ScalarValue::Int64(value) => *value,
            ScalarValue::Decimal128(value, _, 0) => (*value)?.try_into().ok(),
            _ => None,
        }
    }
}
