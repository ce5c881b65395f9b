//! The body of a SQL function, compiled on its own, so that each argument is evaluated exactly once.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::Result;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::PhysicalExpr;

use crate::types::record_batch;

#[derive(Debug)]
pub(crate) struct Applied {
    /// Unique in the statement.
    name: String,
    parameters: SchemaRef,
    body: Arc<dyn PhysicalExpr>,
    signature: Signature,
}

impl Applied {
    pub fn new(name: String, parameters: SchemaRef, body: Arc<dyn PhysicalExpr>) -> Self {
        let volatility = if is_volatile(&body) { Volatility::Volatile } else { Volatility::Immutable };
        Self { name, parameters, body, signature: Signature::variadic_any(volatility) }
    }
}

impl PartialEq for Applied {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Applied {}

impl Hash for Applied {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl ScalarUDFImpl for Applied {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        self.body.data_type(&self.parameters)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        // The optimiser tries expressions on untyped NULLs.
        let arrays = call.args.iter().zip(self.parameters.fields()).map(|(argument, parameter)| {
            Ok(arrow::compute::cast(&argument.to_array(call.number_rows)?, parameter.data_type())?)
        });
        self.body.evaluate(&record_batch(&self.parameters, arrays.collect::<Result<_>>()?, call.number_rows)?)
    }
}
