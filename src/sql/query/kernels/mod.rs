//! The operators that DataFusion has with another meaning, as functions that it can run.
//!
//! A plan holds them as scalar functions: downcast one to [`Cast`] or [`Arithmetic`] to see what it does.

mod applied;
mod arithmetic;
mod cast;
mod chain;
mod like_pattern;
mod moving;
mod opaque;
mod sole;
mod sum;
mod total;

use std::sync::LazyLock;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion::common::{Result as PlanResult, ScalarValue};
use datafusion::logical_expr::{ColumnarValue, Signature, Volatility};

pub(super) use self::applied::Applied;
pub(crate) use self::arithmetic::{Arithmetic, Operation};
pub(crate) use self::cast::Cast;
pub(crate) use self::chain::Chain;
pub(crate) use self::like_pattern::LikePattern;
pub(crate) use self::moving::{Moving, Summary};
pub(crate) use self::opaque::Opaque;
pub(crate) use self::sole::Sole;
pub(crate) use self::sum::Sum;
use crate::error::Result;

/// The binder has checked the arguments already.
pub(crate) static ANY_ARGUMENTS: LazyLock<Signature> = LazyLock::new(|| Signature::variadic_any(Volatility::Immutable));

/// Calls `kernel` with each constant as an array of one value. Constants alone give a constant.
pub(crate) fn invoke<const N: usize>(
    arguments: &[ColumnarValue],
    result_type: &DataType,
    kernel: impl FnOnce(&[ArrayRef; N]) -> Result<ArrayRef>,
) -> PlanResult<ColumnarValue> {
    // The optimiser tries expressions on untyped NULLs, to learn whether they keep them.
    if arguments.iter().any(|argument| argument.data_type().is_null()) {
        return Ok(ScalarValue::try_from(result_type)?.into());
    }
    let arrays: Vec<_> = arguments.iter().map(|argument| argument.to_array(1)).collect::<PlanResult<_>>()?;
    let arrays = arrays.try_into().map_err(|_| crate::Error::internal("an operator has the wrong operands"))?;
    let result = kernel(&arrays)?;
    let is_constant = arguments.iter().all(|argument| matches!(argument, ColumnarValue::Scalar(_)));
    Ok(if is_constant { ScalarValue::try_from_array(&result, 0)?.into() } else { result.into() })
}
