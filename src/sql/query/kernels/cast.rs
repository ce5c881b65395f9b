//! A cast in a plan. Unlike DataFusion's own, the optimiser never moves or drops it, though a path may absorb it.

use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDFImpl, Signature};
use serde::{Deserialize, Serialize};

use super::{ANY_ARGUMENTS, invoke};
use crate::sql::convert::{OnError, convert};
use crate::sql::functions::Path;
use crate::types::{ColumnType, UTC};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Cast {
    pub to: ColumnType,
    pub on_error: OnError,
    /// DataFusion tells group keys apart by name, so this includes the type.
    name: String,
}

impl Cast {
    pub fn new(to: ColumnType, on_error: OnError) -> Self {
        let prefix = if on_error == OnError::Null { "try_" } else { "" };
        Self { to, on_error, name: format!("{prefix}cast<{to}>") }
    }
}

impl ScalarUDFImpl for Cast {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &ANY_ARGUMENTS
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.to.to_arrow())
    }

    fn is_strict(&self) -> bool {
        true
    }

    fn simplify(&self, arguments: Vec<Expr>, _: &SimplifyContext) -> Result<ExprSimplifyResult> {
        Ok(match &arguments[..] {
            [value] if Path::uncast(value).is_some() => {
                let cast = (self.to != ColumnType::Variant).then_some((self.to, self.on_error));
                ExprSimplifyResult::Simplified(Path::call(value.clone(), &[], cast))
            }
            _ => ExprSimplifyResult::Original(arguments),
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let zone = call.config_options.execution.time_zone.as_deref().unwrap_or(UTC).parse()?;
        invoke(&call.args, call.return_type(), |[values]| convert(values, self.to, zone, self.on_error))
    }
}
