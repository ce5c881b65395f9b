//! A value that the optimiser must take as it is.

use std::sync::LazyLock;

use arrow::datatypes::DataType;
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility};

/// Returns its argument, but claims to be volatile, so it is never copied into a filter.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Opaque;

impl ScalarUDFImpl for Opaque {
    fn name(&self) -> &str {
        "opaque"
    }

    fn signature(&self) -> &Signature {
        static VOLATILE: LazyLock<Signature> = LazyLock::new(|| Signature::any(1, Volatility::Volatile));
        &VOLATILE
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments.first().cloned().unwrap_or(DataType::Null))
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        call.args.pop().ok_or_else(|| internal_datafusion_err!("opaque lost its argument"))
    }
}
