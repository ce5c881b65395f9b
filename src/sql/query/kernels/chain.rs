//! A long run of arithmetic as one call. Planning takes far more than linear time in an expression's depth.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion::common::{Result as PlanResult, internal_datafusion_err};
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature};
use serde::{Deserialize, Serialize};

use super::{ANY_ARGUMENTS, Arithmetic, invoke};

/// Starts from its first argument, and applies each step to the result so far and the next argument.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Chain(Vec<Arithmetic>);

impl Chain {
    /// Makes one call of `(a + b) + c`, and says whether the expression had that shape.
    pub fn flatten(expr: &mut Expr) -> bool {
        let Expr::ScalarFunction(ScalarFunction { func, args }) = expr else { return false };
        let (Some(last), [Expr::ScalarFunction(left), right]) =
            (func.inner().downcast_ref::<Arithmetic>(), &mut args[..])
        else {
            return false;
        };
        let earlier = left.func.inner();
        let steps = match (earlier.downcast_ref::<Self>(), earlier.downcast_ref::<Arithmetic>()) {
            (Some(Self(steps)), _) => [&steps[..], &[*last]].concat(),
            (_, Some(first)) => vec![*first, *last],
            _ => return false,
        };
        let mut operands = std::mem::take(&mut left.args);
        operands.push(std::mem::take(right));
        *expr = ScalarUDF::from(Self(steps)).call(operands);
        true
    }
}

impl ScalarUDFImpl for Chain {
    fn name(&self) -> &str {
        "arithmetic"
    }

    fn signature(&self) -> &Signature {
        &ANY_ARGUMENTS
    }

    fn return_type(&self, _: &[DataType]) -> PlanResult<DataType> {
        Ok(self.0.last().map_or(DataType::Null, |step| step.result.to_arrow()))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> PlanResult<ColumnarValue> {
        let mut operands = call.args.into_iter();
        let first = operands.next().ok_or_else(|| internal_datafusion_err!("a chain has no operands"))?;
        self.0.iter().zip(operands).try_fold(first, |left, (step, right)| {
            invoke(&[left, right], &step.result.to_arrow(), |[left, right]: &[ArrayRef; 2]| step.apply(left, right))
        })
    }
}
