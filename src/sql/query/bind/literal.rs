//! Literals, variables and intervals.

use datafusion::common::ScalarValue;
use datafusion::sql::sqlparser::ast;

use super::scope::Scope;
use super::typed::Typed;
use super::{Binder, unsupported};
use crate::error::{Error, Result};
use crate::sql::convert::parse_decimal;
use crate::sql::error::excerpt;
use crate::types::{ColumnType, Identifier, Name};

impl Binder<'_> {
    pub(super) fn value(&self, value: ast::Value, scope: Scope) -> Result<Typed> {
        if let Some(plain) = plain_literal(&value) {
            return plain.map(Typed::literal);
        }
        match value {
            ast::Value::HexStringLiteral(digits) => self.cast(Typed::literal(digits), ColumnType::BINARY),
            ast::Value::Placeholder(text) if text.starts_with(':') => self.bind_variable(&text[1..]),
            ast::Value::Placeholder(text) => match text.strip_prefix('$') {
                Some(name) if name.parse::<usize>().is_ok() => self.column(&[Identifier::unquoted(&text)], scope),
                Some(name) => {
                    self.adopt(Typed::literal(self.planner.environment.variable(&Identifier::unquoted(name))?))
                }
                None => Err(unsupported(format_args!("the parameter {text}"))),
            },
            other => Err(unsupported(format_args!("the literal {other}"))),
        }
    }

    /// What follows the colon of `:x`, `:row.x` or `:1`.
    fn bind_variable(&self, text: &str) -> Result<Typed> {
        let is_position = text.starts_with(|first: char| first.is_ascii_digit());
        let name = if is_position { Name(vec![Identifier::exact(text)]) } else { Name::parse(text)? };
        if let Some(value) = self.argument(&name.0)? {
            return Ok(value);
        }
        let value = self.planner.environment.script_variable(&name).ok_or_else(|| {
            let remedy = if is_position {
                "give its value after USING, or as a parameter"
            } else {
                "DECLARE it, or pass it with USING"
            };
            Error::invalid(format!(
                "bind variable :{text} is not set; {remedy} (a view, function or other stored text cannot read one)"
            ))
        });
        self.adopt(Typed::literal(value??))
    }
}

/// `None` for a value whose meaning needs a binder.
pub(in crate::sql::query) fn plain_literal(value: &ast::Value) -> Option<Result<ScalarValue>> {
    Some(match value {
        ast::Value::Null => Ok(ScalarValue::Null),
        ast::Value::Boolean(value) => Ok((*value).into()),
        ast::Value::SingleQuotedString(text) => Ok(text.as_str().into()),
        ast::Value::Number(text, false) => number(text),
        _ => return None,
    })
}

/// An INT if it can be, else a NUMBER with the digits written, else a FLOAT.
pub(super) fn number(text: &str) -> Result<ScalarValue> {
    if let Ok(int) = text.parse::<i64>() {
        return Ok(int.into());
    }
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let exact = || {
        let fraction_digits = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len()) as i64;
        let scale = (fraction_digits - i64::from(exponent.parse::<i32>().ok()?)).max(0);
        let scale = u8::try_from(scale).ok().filter(|scale| *scale <= 37)?;
        let digits = parse_decimal(text, scale).ok()?;
        let precision = digit_count(digits).max(scale + 1);
        (precision <= 38).then_some(ScalarValue::Decimal128(Some(digits), precision, scale as i8))
    };
    let float = || text.parse::<f64>().ok().filter(|float| float.is_finite() && text.contains(['.', 'e', 'E']));
    exact().or_else(|| float().map(|float| (float + 0.0).into())).ok_or_else(|| {
        Error::invalid(format!(
            "Numeric value '{}' is out of range; a NUMBER has at most 38 digits",
            excerpt(text, 100)
        ))
    })
}

pub(super) fn digit_count(value: i128) -> u8 {
    value.unsigned_abs().checked_ilog10().map_or(1, |log| log as u8 + 1)
}

/// The amounts and units of `INTERVAL '1 year, 2 days'` or `INTERVAL '3' DAY`, in the order written.
pub(super) fn interval_steps(interval: &ast::Interval) -> Result<Vec<(i64, String)>> {
    let malformed = || Error::invalid(format!("{interval} is not recognized; write it as INTERVAL '1 day, 2 hours'"));
    let ast::Interval { value, leading_field, leading_precision, last_field: None, fractional_seconds_precision: None } =
        interval
    else {
        return Err(malformed());
    };
    let text = match value.as_ref() {
        ast::Expr::Value(value) => value.clone().into_string().unwrap_or_else(|| value.to_string()),
        signed => signed.to_string(),
    };
    let step = |step: &str| {
        let (amount, unit) = step.split_at(step.find(char::is_alphabetic).unwrap_or(step.len()));
        let unit = match (unit.trim(), leading_field) {
            ("", Some(field)) => field.to_string(),
            ("", None) => "second".to_owned(),
            (unit, None) if unit.chars().all(char::is_alphabetic) => unit.to_owned(),
            _ => return None,
        };
        let digits = amount.chars().filter(char::is_ascii_digit).count() as u64;
        leading_precision.is_none_or(|most| digits <= most).then_some((amount.trim().parse().ok()?, unit))
    };
    text.split(',').map(step).collect::<Option<Vec<_>>>().filter(|steps| steps.len() <= 16).ok_or_else(malformed)
}
