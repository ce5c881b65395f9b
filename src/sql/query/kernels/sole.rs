//! The value of a subquery that must find at most one row.

use std::sync::LazyLock;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Int64Type};
use datafusion::common::Result;
use datafusion::common::utils::take_function_args;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility};

use crate::error::Error;

/// Takes a value of the rows found and their number, and returns the value.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Sole;

impl ScalarUDFImpl for Sole {
    fn name(&self) -> &str {
        "sole"
    }

    fn signature(&self) -> &Signature {
        static ANY_TWO: LazyLock<Signature> = LazyLock::new(|| Signature::any(2, Volatility::Immutable));
        &ANY_TWO
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments.first().cloned().unwrap_or(DataType::Null))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let [value, counts] = take_function_args(self.name(), call.args)?;
        let counts = counts.into_array(call.number_rows)?;
        if counts.as_primitive::<Int64Type>().iter().flatten().any(|count| count > 1) {
            let message = "a single-row subquery returns more than one row; aggregate it, or narrow its WHERE";
            return Err(Error::invalid(message).into());
        }
        Ok(value.into_array(call.number_rows)?.into())
    }
}
