//! `+ - * / %` with Snowflake's scales and rounding, where overflow and division by zero are errors.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, PrimitiveArray, new_null_array};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{ArrowPrimitiveType, DataType, Decimal128Type, Float64Type, Int64Type, i256};
use arrow::util::display::array_value_to_string;
use datafusion::common::Result as PlanResult;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature};
use serde::{Deserialize, Serialize};

use super::{ANY_ARGUMENTS, invoke};
use crate::error::{Error, Result};
use crate::sql::convert::{divide_rounding, normalize_float, power_of_ten, precision_and_scale};
use crate::sql::error::division_by_zero;
use crate::types::ColumnType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
}

impl Operation {
    pub fn symbol(self) -> char {
        match self {
            Self::Add => '+',
            Self::Subtract => '-',
            Self::Multiply => '*',
            Self::Divide => '/',
            Self::Modulo => '%',
        }
    }

    /// The precision that holds every result, which may be above 38, and the scale.
    pub fn precision_and_scale(self, left: (u8, u8), right: (u8, u8)) -> (u8, u8) {
        let ((left_whole, left_scale), (right_whole, right_scale)) =
            ((left.0 - left.1, left.1), (right.0 - right.1, right.1));
        let larger_scale = left_scale.max(right_scale);
        let (whole, scale) = match self {
            Self::Add | Self::Subtract => (left_whole.max(right_whole) + 1, larger_scale),
            Self::Multiply => (left_whole + right_whole, (left_scale + right_scale).min(larger_scale.max(12))),
            Self::Divide => (left_whole + right_scale, left_scale.max((left_scale + 6).min(12))),
            Self::Modulo => (left_whole.max(right_whole), larger_scale),
        };
        (whole + scale, scale)
    }
}

/// Takes two INTs, two FLOATs or two NUMBERs of any scales.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Arithmetic {
    pub operation: Operation,
    pub result: ColumnType,
}

impl ScalarUDFImpl for Arithmetic {
    fn name(&self) -> &str {
        match self.operation {
            Operation::Add => "add",
            Operation::Subtract => "subtract",
            Operation::Multiply => "multiply",
            Operation::Divide => "divide",
            Operation::Modulo => "modulo",
        }
    }

    fn signature(&self) -> &Signature {
        &ANY_ARGUMENTS
    }

    fn return_type(&self, _: &[DataType]) -> PlanResult<DataType> {
        Ok(self.result.to_arrow())
    }

    fn is_strict(&self) -> bool {
        true
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> PlanResult<ColumnarValue> {
        invoke(&call.args, call.return_type(), |[left, right]| self.apply(left, right))
    }
}

impl Arithmetic {
    /// An operand of one value goes with every row of the other.
    pub fn apply(&self, left: &ArrayRef, right: &ArrayRef) -> Result<ArrayRef> {
        use Operation::*;
        let operands = Operands { arithmetic: self, left, right };
        match (self.result, self.operation) {
            (ColumnType::Int, Add) => operands.zip::<Int64Type>(i64::checked_add),
            (ColumnType::Int, Subtract) => operands.zip::<Int64Type>(i64::checked_sub),
            (ColumnType::Int, Multiply) => operands.zip::<Int64Type>(i64::checked_mul),
            (ColumnType::Int, Modulo) => operands.zip::<Int64Type>(i64::checked_rem),
            (ColumnType::Float, Add) => operands.floats(|a, b| Some(a + b)),
            (ColumnType::Float, Subtract) => operands.floats(|a, b| Some(a - b)),
            (ColumnType::Float, Multiply) => operands.floats(|a, b| Some(a * b)),
            (ColumnType::Float, Divide) => operands.floats(|a, b| (b != 0.0).then(|| a / b)),
            (ColumnType::Float, Modulo) => operands.floats(|a, b| (b != 0.0).then(|| a % b)),
            _ => operands.decimals(),
        }
    }
}

struct Operands<'a> {
    arithmetic: &'a Arithmetic,
    left: &'a ArrayRef,
    right: &'a ArrayRef,
}

impl Operands<'_> {
    fn floats(&self, compute: impl Fn(f64, f64) -> Option<f64>) -> Result<ArrayRef> {
        self.zip::<Float64Type>(|a, b| compute(a, b).map(normalize_float))
    }

    fn decimals(&self) -> Result<ArrayRef> {
        use Operation::*;
        let operation = self.arithmetic.operation;
        let digits = |array: &ArrayRef| {
            precision_and_scale(array.data_type()).ok_or_else(|| Error::internal("an operand is not a NUMBER"))
        };
        let (left, right) = (digits(self.left)?, digits(self.right)?);
        let (precision, scale) = operation.precision_and_scale(left, right);
        let keeps_digits = if operation == Multiply { scale == left.1 + right.1 } else { left.1 == right.1 };
        let cannot_overflow = precision <= 38;
        let limit = power_of_ten(38).unsigned_abs();
        let fit = |value: i128| (value.unsigned_abs() < limit).then_some(value);
        let general = Rescaling::new(operation, left.1, right.1, scale);
        match operation {
            Add if keeps_digits && cannot_overflow => self.zip::<Decimal128Type>(|a, b| Some(a.wrapping_add(b))),
            Subtract if keeps_digits && cannot_overflow => self.zip::<Decimal128Type>(|a, b| Some(a.wrapping_sub(b))),
            Multiply if keeps_digits && cannot_overflow => self.zip::<Decimal128Type>(|a, b| Some(a.wrapping_mul(b))),
            Multiply if keeps_digits => self.zip::<Decimal128Type>(|a, b| multiply(a, b).and_then(fit)),
            _ => self.zip::<Decimal128Type>(|a, b| general.narrow(a, b).or_else(|| general.wide(a, b)).and_then(fit)),
        }
    }

    /// Computes every slot without looking at NULLs, which keeps the loop tight, and looks only if one fails.
    fn zip<T: ArrowPrimitiveType>(
        &self,
        compute: impl Fn(T::Native, T::Native) -> Option<T::Native>,
    ) -> Result<ArrayRef> {
        let data_type = self.arithmetic.result.to_arrow();
        let rows = if self.left.len() == 1 { self.right.len() } else { self.left.len() };
        if [self.left, self.right].iter().any(|operand| operand.null_count() == operand.len()) {
            return Ok(new_null_array(&data_type, rows));
        }
        let nulls = NullBuffer::union(
            self.left.nulls().filter(|nulls| nulls.len() == rows),
            self.right.nulls().filter(|nulls| nulls.len() == rows),
        );
        let (left, right) = (self.left.as_primitive::<T>().values(), self.right.as_primitive::<T>().values());
        let mut any_failed = false;
        let mut step = |a, b| {
            let result = compute(a, b);
            any_failed |= result.is_none();
            result.unwrap_or_default()
        };
        let values: Vec<_> = match (&left[..], &right[..]) {
            (&[a], right) => right.iter().map(|&b| step(a, b)).collect(),
            (left, &[b]) => left.iter().map(|&a| step(a, b)).collect(),
            (left, right) => left.iter().zip(right).map(|(&a, &b)| step(a, b)).collect(),
        };
        let valid_rows = (0..rows).filter(|&row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)));
        let mut slots = valid_rows.map(|row| (row % left.len(), row % right.len()));
        if any_failed && let Some((a, b)) = slots.find(|&(a, b)| compute(left[a], right[b]).is_none()) {
            return Err(if right[b] == T::Native::default() && self.divides() {
                division_by_zero()
            } else {
                self.overflow(a, b)?
            });
        }
        Ok(Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(data_type)))
    }

    fn divides(&self) -> bool {
        matches!(self.arithmetic.operation, Operation::Divide | Operation::Modulo)
    }

    fn overflow(&self, left_row: usize, right_row: usize) -> Result<Error> {
        let (left, right) =
            (array_value_to_string(self.left, left_row)?, array_value_to_string(self.right, right_row)?);
        let (symbol, result) = (self.arithmetic.operation.symbol(), self.arithmetic.result);
        let wider = if result == ColumnType::Int { "NUMBER" } else { "FLOAT" };
        Ok(Error::bad_value(format!(
            "numeric overflow: {left} {symbol} {right} is out of range for {result}; cast an operand to {wider}"
        )))
    }
}

/// Most values fit 64 bits whatever their type allows, and then one instruction multiplies them safely.
fn multiply(a: i128, b: i128) -> Option<i128> {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => Some(i128::from(a) * i128::from(b)),
        _ => a.checked_mul(b),
    }
}

/// An operation whose operands must be scaled up first, or whose product must be scaled down after.
struct Rescaling {
    operation: Operation,
    /// For the left operand, the right operand and the product.
    factors: [i256; 3],
    narrow_factors: Option<[i128; 3]>,
}

impl Rescaling {
    fn new(operation: Operation, left_scale: u8, right_scale: u8, scale: u8) -> Self {
        let exponents = match operation {
            Operation::Multiply => [0, 0, left_scale + right_scale - scale],
            Operation::Divide => [scale - left_scale + right_scale, 0, 0],
            _ => [scale - left_scale, scale - right_scale, 0],
        };
        let factors = exponents.map(|exponent| i256::from_i128(10).wrapping_pow(exponent.into()));
        let narrow_factors = exponents.iter().all(|&exponent| exponent <= 38).then(|| exponents.map(power_of_ten));
        Self { operation, factors, narrow_factors }
    }

    fn narrow(&self, a: i128, b: i128) -> Option<i128> {
        let [left, right, product] = self.narrow_factors?;
        let (a, b) = (multiply(a, left)?, multiply(b, right)?);
        match self.operation {
            Operation::Add => a.checked_add(b),
            Operation::Subtract => a.checked_sub(b),
            Operation::Multiply => divide_rounding(multiply(a, b)?, product),
            Operation::Divide => divide_rounding(a, b),
            Operation::Modulo => a.checked_rem(b),
        }
    }

    /// For a result that fits although a step towards it does not.
    #[cold]
    fn wide(&self, a: i128, b: i128) -> Option<i128> {
        let [left, right, product] = self.factors;
        let (a, b) = (i256::from_i128(a).checked_mul(left)?, i256::from_i128(b).checked_mul(right)?);
        let rounded = |dividend: i256, divisor: i256| {
            let half = divisor.wrapping_abs() >> 1_u8;
            dividend.checked_add(if dividend.is_negative() { half.wrapping_neg() } else { half })?.checked_div(divisor)
        };
        match self.operation {
            Operation::Add => a.checked_add(b),
            Operation::Subtract => a.checked_sub(b),
            Operation::Multiply => rounded(a.checked_mul(b)?, product),
            Operation::Divide => rounded(a, b),
            Operation::Modulo => a.checked_rem(b),
        }?
        .to_i128()
    }
}
