//! A hint that only rows with certain values are wanted, in a form that a logical plan can hold.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::{Result as PlanResult, ScalarValue};
use datafusion::logical_expr::{ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature};
use datafusion::physical_expr::expressions::{self, IsNullExpr};

use super::runtime_filters::is_among;
use super::spans::Physical;
use crate::error::Result;
use crate::prune::{Filter, KeySet};
use crate::sql::query::ANY_ARGUMENTS;
use crate::types::{Column, Key};

#[derive(Clone, Debug)]
pub(in crate::sql) struct Among {
    pub keys: Arc<KeySet>,
    pub has_null: bool,
    /// That of the values.
    pub data_type: DataType,
}

impl Among {
    /// A condition for a filter directly on a scan. Rows in which `value` is none of these may or may not pass it.
    pub fn hint(&self, value: Expr) -> Expr {
        ScalarUDF::from(self.clone()).call(vec![value])
    }

    pub(super) fn of(condition: &Expr) -> Option<(&Self, &Expr)> {
        let Expr::ScalarFunction(call) = condition else { return None };
        call.func.inner().downcast_ref().zip(call.args.first())
    }

    pub(super) fn filter(&self, value: Physical, columns: &[Column]) -> Result<Filter> {
        let is_listed = is_among(&value, self.keys.clone(), columns)?;
        let is_null = match value.downcast_ref::<expressions::Column>().and_then(|it| columns.get(it.index())) {
            _ if !self.has_null => return Ok(is_listed),
            Some(column) => Filter::is_null(column, false),
            None => {
                let is_null: Physical = Arc::new(IsNullExpr::new(value));
                is_among(&is_null, Arc::new(KeySet::new(vec![Key::Int(true.into())])), columns)?
            }
        };
        Ok(Filter::or(vec![is_listed, is_null]))
    }
}

impl PartialEq for Among {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.keys, &other.keys) && self.has_null == other.has_null
    }
}

impl Eq for Among {}

impl Hash for Among {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.keys).hash(state);
    }
}

impl ScalarUDFImpl for Among {
    fn name(&self) -> &str {
        "among"
    }

    fn signature(&self) -> &Signature {
        &ANY_ARGUMENTS
    }

    fn return_type(&self, _: &[DataType]) -> PlanResult<DataType> {
        Ok(DataType::Boolean)
    }

    /// Only a scan makes use of it.
    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> PlanResult<ColumnarValue> {
        Ok(ScalarValue::Boolean(Some(true)).into())
    }
}
