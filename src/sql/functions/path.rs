//! A constant path into a semi-structured value, as one step of a plan.

use std::fmt::Write;

use arrow::datatypes::DataType;
use datafusion::common::Result as PlanResult;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::limits::{MAX_VARIANT_DEPTH, at_most};
use crate::sql::convert::{OnError, convert_variants};
use crate::sql::error::excerpt;
use crate::sql::query::{ANY_ARGUMENTS, invoke};
use crate::types::variant::{Step, Variants, follow};
use crate::types::{ColumnType, UTC};

/// Takes one VARIANT, OBJECT or ARRAY.
///
/// The binder writes a cast of a path as a `Cast` around this, so that GROUP BY finds the path in it. The simplifier
/// then fuses the two, which spares encoding the value in between.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Path {
    pub steps: Vec<Step>,
    /// Without one, the result is a VARIANT.
    pub cast: Option<(ColumnType, OnError)>,
    /// DataFusion tells group keys apart by name, so this includes all of the above.
    name: String,
}

impl Path {
    /// The call on `value`, which it absorbs if that is a path too.
    pub fn call(value: Expr, steps: &[Step], cast: Option<(ColumnType, OnError)>) -> Expr {
        let (value, steps) = match Self::uncast(&value) {
            Some((inner, first)) => (inner.clone(), [first, steps].concat()),
            None => (value, steps.to_vec()),
        };
        let mut name = String::from("path<");
        for step in &steps {
            _ = match step {
                Step::Key(key) => write!(name, "[{key:?}]"),
                Step::Index(index) => write!(name, "[{index}]"),
            };
        }
        if let Some((to, on_error)) = cast {
            _ = write!(name, "::{}{to}", if on_error == OnError::Null { "TRY " } else { "" });
        }
        ScalarUDF::from(Self { steps, cast, name: name + ">" }).call(vec![value])
    }

    /// The argument and the steps, if `expr` is a path with no cast fused into it.
    pub fn uncast(expr: &Expr) -> Option<(&Expr, &[Step])> {
        let Expr::ScalarFunction(call) = expr else { return None };
        let path = call.func.inner().downcast_ref::<Self>().filter(|path| path.cast.is_none())?;
        Some((call.args.first()?, &path.steps))
    }

    fn result(&self) -> (ColumnType, OnError) {
        self.cast.unwrap_or((ColumnType::Variant, OnError::Fail))
    }
}

impl ScalarUDFImpl for Path {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &ANY_ARGUMENTS
    }

    fn return_type(&self, _: &[DataType]) -> PlanResult<DataType> {
        Ok(self.result().0.to_arrow())
    }

    fn is_strict(&self) -> bool {
        true
    }

    fn simplify(&self, arguments: Vec<Expr>, _: &SimplifyContext) -> PlanResult<ExprSimplifyResult> {
        Ok(match &arguments[..] {
            [value] if Self::uncast(value).is_some() => {
                ExprSimplifyResult::Simplified(Self::call(value.clone(), &self.steps, self.cast))
            }
            _ => ExprSimplifyResult::Original(arguments),
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> PlanResult<ColumnarValue> {
        let zone = call.config_options.execution.time_zone.as_deref().unwrap_or(UTC).parse()?;
        let (to, on_error) = self.result();
        invoke(&call.args, call.return_type(), |[values]| {
            let values = Variants::of(values).ok_or_else(|| Error::internal("a path starts from a scalar"))?;
            convert_variants(values.iter().map(|value| follow(value?, &self.steps)), to, zone, on_error)
        })
    }
}

/// Reads a path that is given as text, such as `a."b c"[0]['d']`.
pub(crate) fn parse_path(text: &str) -> Result<Vec<Step>> {
    let (mut steps, mut rest) = (Vec::new(), text);
    while !rest.is_empty() {
        let (step, after) = first_step(rest, steps.is_empty()).ok_or_else(|| {
            Error::invalid(format!("'{}' is not a path; write one such as 'a.b[0].\"c d\"'", excerpt(text, 80)))
        })?;
        steps.push(step);
        check_path_length(steps.len())?;
        rest = after;
    }
    Ok(steps)
}

pub(crate) fn check_path_length(steps: usize) -> Result<()> {
    at_most(MAX_VARIANT_DEPTH, steps, "steps in a path", "no value is nested more deeply")
}

fn first_step(text: &str, is_first: bool) -> Option<(Step, &str)> {
    fn key<'a>((key, rest): (&str, &'a str)) -> (Step, &'a str) {
        (Step::Key(key.to_owned()), rest)
    }
    if let Some(inside) = text.strip_prefix('[') {
        return match inside.chars().next()? {
            quote @ ('\'' | '"') => inside[1..].split_once(&format!("{quote}]")).map(key),
            _ => inside.split_once(']').and_then(|(index, rest)| Some((Step::Index(index.trim().parse().ok()?), rest))),
        };
    }
    let text = if is_first { text } else { text.strip_prefix(['.', ':'])? };
    match text.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"').map(key),
        None => Some(text.split_at(text.find(['.', ':', '[']).unwrap_or(text.len())))
            .filter(|(name, _)| !name.is_empty())
            .map(key),
    }
}
