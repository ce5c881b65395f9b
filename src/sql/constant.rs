//! The values of properties and arguments, read as the type that each needs.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{Decimal128Type, TimestampMicrosecondType};
use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast::Expr;

use super::command::Property;
use super::convert::{OnError, convert};
use super::query::Planner;
use crate::error::{Error, Result};
use crate::types::{ColumnType, UTC, suggestion};

/// A value, and what it is the value of.
pub(super) struct Constant {
    label: String,
    value: ScalarValue,
}

impl Constant {
    pub fn new(label: &str, value: ScalarValue) -> Self {
        Self { label: label.to_owned(), value }
    }

    pub fn evaluate(planner: &Planner<'_>, label: &str, expr: &Expr) -> Result<Self> {
        Ok(Self::new(label, planner.constant(expr.clone()).map_err(|error| error.within(label))?))
    }

    /// Wall-clock times are read as UTC.
    fn as_type(&self, wanted: ColumnType) -> Result<ArrayRef> {
        if self.value.is_null() {
            return Err(Error::invalid(format!("{} cannot be NULL; give it a value", self.label)));
        }
        convert(&self.value.to_array()?, wanted, UTC.parse()?, OnError::Fail).map_err(|error| error.within(&self.label))
    }

    pub fn text(&self) -> Result<String> {
        Ok(self.as_type(ColumnType::VARCHAR)?.as_string::<i32>().value(0).to_owned())
    }

    pub fn text_or_null(&self) -> Result<Option<String>> {
        (!self.value.is_null()).then(|| self.text()).transpose()
    }

    pub fn boolean(&self) -> Result<bool> {
        Ok(self.as_type(ColumnType::Boolean)?.as_boolean().value(0))
    }

    /// The number times a million.
    pub fn millionths(&self) -> Result<i128> {
        Ok(self.as_type(ColumnType::Number { precision: 38, scale: 6 })?.as_primitive::<Decimal128Type>().value(0))
    }

    pub fn whole<T: TryFrom<i128>>(&self) -> Result<T> {
        let millionths = self.millionths()?;
        let whole = T::try_from(millionths / 1_000_000).ok().filter(|_| millionths % 1_000_000 == 0);
        whole.ok_or_else(|| {
            Error::invalid(format!(
                "{} = {} is invalid; give a whole number within its range",
                self.label,
                self.text().unwrap_or_default()
            ))
        })
    }

    pub fn micros(&self) -> Result<i64> {
        Ok(self.as_type(ColumnType::TimestampLtz { precision: 6 })?.as_primitive::<TimestampMicrosecondType>().value(0))
    }
}

/// A statement's properties. Each is taken by whoever honours it, and any that is left is an error.
pub(super) struct Properties {
    given: BTreeMap<String, Option<Constant>>,
    known: Vec<&'static str>,
}

impl Properties {
    pub fn evaluate(planner: &Planner<'_>, properties: &[Property]) -> Result<Self> {
        let value =
            |name, expr: &Option<Expr>| expr.as_ref().map(|expr| Constant::evaluate(planner, name, expr)).transpose();
        Self::collect(properties.iter().map(|(name, expr)| Ok((name, value(name, expr)?))))
    }

    pub fn of(values: &[(String, ScalarValue)]) -> Result<Self> {
        Self::collect(values.iter().map(|(name, value)| Ok((name, Some(Constant::new(name, value.clone()))))))
    }

    pub fn of_texts(texts: &[(String, String)]) -> Result<Self> {
        Self::collect(texts.iter().map(|(name, text)| Ok((name, Some(Constant::new(name, text.as_str().into()))))))
    }

    fn collect<'a>(properties: impl Iterator<Item = Result<(&'a String, Option<Constant>)>>) -> Result<Self> {
        let mut given = BTreeMap::new();
        for property in properties {
            let (name, value) = property?;
            if given.insert(name.clone(), value).is_some() {
                return Err(Error::invalid(format!("{name} is given twice; give it once")));
            }
        }
        Ok(Self { given, known: Vec::new() })
    }

    pub fn has(&self, name: &str) -> bool {
        self.given.contains_key(name)
    }

    pub fn into_values(self) -> Vec<(String, Option<Constant>)> {
        self.given.into_iter().collect()
    }

    /// Overwrites `setting` if the property is set or unset.
    pub fn apply<T>(
        &mut self,
        name: &'static str,
        read: fn(&Constant) -> Result<T>,
        setting: &mut Option<T>,
    ) -> Result<()> {
        self.known.push(name);
        if let Some(value) = self.given.remove(name) {
            *setting = value.as_ref().map(read).transpose()?;
        }
        Ok(())
    }

    /// Likewise, for a whole number that must lie in a range.
    pub fn apply_within(
        &mut self,
        name: &'static str,
        range: RangeInclusive<u32>,
        setting: &mut Option<u32>,
    ) -> Result<()> {
        self.apply(name, Constant::whole, setting)?;
        let Some(value) = setting.filter(|value| !range.contains(value)) else { return Ok(()) };
        let (least, most) = range.into_inner();
        Err(Error::invalid(format!("{name} = {value} is invalid; give a number from {least} to {most}")))
    }

    pub fn take<T>(&mut self, name: &'static str, read: fn(&Constant) -> Result<T>) -> Result<Option<T>> {
        let mut value = None;
        self.apply(name, read, &mut value).map(|()| value)
    }

    /// False unless it is given.
    pub fn flag(&mut self, name: &'static str) -> Result<bool> {
        Ok(self.take(name, Constant::boolean)?.unwrap_or(false))
    }

    pub fn finish(self, owner: impl std::fmt::Display) -> Result<()> {
        let Some(unknown) = self.given.keys().next() else { return Ok(()) };
        let (known, nearest) = (self.known.join(", "), suggestion(unknown, self.known.iter().copied()));
        Err(Error::unsupported(format!("invalid property {unknown}: that {owner} takes {known}{nearest}")))
    }
}
