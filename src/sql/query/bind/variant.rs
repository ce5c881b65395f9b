//! Paths, and what a semi-structured value means where it is compared, sorted or passed to a function.

use std::sync::Arc;

use datafusion::common::ScalarValue;
use datafusion::logical_expr::ScalarUDF;
use datafusion::sql::sqlparser::ast::{self, JsonPathElem};

use super::Binder;
use super::scope::Scope;
use super::typed::{Typed, common_type};
use crate::error::Result;
use crate::sql::functions::{self, Path, check_path_length, not_semi_structured, parse_path};
use crate::types::ColumnType::{self, Int, Number, Variant};
use crate::types::variant::{Step, kind_of};

impl Typed {
    pub fn is_variant(&self) -> bool {
        kind_of(&self.data_type) == Some(Variant)
    }

    pub fn is_semi_structured(&self) -> bool {
        kind_of(&self.data_type).is_some()
    }
}

impl Binder<'_> {
    pub(super) fn path(&self, value: Typed, path: ast::JsonPath, scope: Scope) -> Result<Typed> {
        check_path_length(path.path.len())?;
        path.path.into_iter().try_fold(value, |value, step| {
            let key = match step {
                JsonPathElem::Dot { key, quoted: _ } => Typed::literal(key),
                JsonPathElem::Bracket { key } | JsonPathElem::ColonBracket { key } => self.expr(key, scope)?,
            };
            self.call_scalar("get", vec![value, key])
        })
    }

    /// A call of GET or GET_PATH as a [`Path`], if its steps are constant.
    pub(super) fn constant_path(&self, function: &str, arguments: &[Typed]) -> Result<Option<Typed>> {
        let ("get" | "get_path", [value, key]) = (function, arguments) else { return Ok(None) };
        let value = self.container(value.clone())?;
        let steps = match (function, self.fold(key.clone()).expr.as_literal()) {
            ("get", Some(ScalarValue::Utf8(Some(key)))) => vec![Step::Key(key.clone())],
            ("get", Some(ScalarValue::Int64(Some(index @ 0..)))) => vec![Step::Index(*index as usize)],
            ("get_path", Some(ScalarValue::Utf8(Some(path)))) => parse_path(path)?,
            _ => return Ok(None),
        };
        Ok(Some(Typed::new(Path::call(value.expr, &steps, None), Variant.to_arrow())))
    }

    /// Refuses a scalar, and gives NULL a type.
    pub(super) fn container(&self, value: Typed) -> Result<Typed> {
        match value.column_type()? {
            None => self.cast(value, Variant),
            Some(kind) if kind.is_semi_structured() => Ok(value),
            Some(scalar) => Err(not_semi_structured(scalar)),
        }
    }

    /// Casts the VARIANTs among the arguments of a function that wants scalars, so that it sees JSON's null as NULL.
    pub(super) fn unwrap_variants(&self, function: &Arc<ScalarUDF>, arguments: Vec<Typed>) -> Result<Vec<Typed>> {
        if !arguments.iter().any(Typed::is_variant) {
            return Ok(arguments);
        }
        let to = match (function.name().trim_start_matches("try_"), &arguments[..]) {
            ("coalesce" | "nvl" | "ifnull", _) => return self.unify(arguments),
            _ if functions::sees_variants(function) => return Ok(arguments),
            (name, [_]) if name.starts_with("to_") => return Ok(arguments),
            (name, [_, scale]) if name.starts_with("to_timestamp") && scale.data_type.is_numeric() => {
                Number { precision: 38, scale: 9 }
            }
            _ => ColumnType::VARCHAR,
        };
        arguments.into_iter().map(|value| if value.is_variant() { self.cast(value, to) } else { Ok(value) }).collect()
    }

    /// What a value is sorted by.
    pub(super) fn order_key(&self, value: Typed) -> Result<Typed> {
        if value.is_semi_structured() { self.key_by("order$key", value) } else { self.key(value) }
    }

    fn key_by(&self, function: &str, value: Typed) -> Result<Typed> {
        Ok(self.fold(self.call_scalar(function, vec![value])?))
    }

    /// Brings two values, of which one at least is semi-structured, to scalars that compare as they should.
    pub(super) fn scalars_to_compare(&self, left: Typed, right: Typed) -> Result<[Typed; 2]> {
        let types = [left.column_type()?.unwrap_or(Variant), right.column_type()?.unwrap_or(Variant)];
        let scalar = |value: Typed| match (types, common_type(types[0], types[1])?) {
            // No NUMBER holds every number that a VARIANT can.
            ([Int | Number { .. }, _] | [_, Int | Number { .. }], _) => self.key_by("number$key", value),
            (_, common) if common.is_semi_structured() => self.key_by("order$key", value),
            (_, common) if value.is_variant() => self.cast(value, common),
            _ => Ok(value),
        };
        Ok([scalar(left)?, scalar(right)?])
    }
}
