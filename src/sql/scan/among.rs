//! A hint that only rows with certain values are wanted, in a form that a logical plan can hold.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use datafusion::common::{Result as PlanResult, ScalarValue};
use datafusion::logical_expr::{ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature};
use datafusion::physical_expr::expressions::IsNullExpr;

use super::join_keys::key_set;
use super::runtime_filters::{is_among, plain_column};
use super::spans::Physical;
use crate::error::Result;
use crate::prune::{Filter, KeySet, Test};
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
    /// `None` for a type that has no keys.
    pub fn values(array: &ArrayRef) -> Option<Self> {
        let (keys, data_type) = (key_set([array].into_iter())?, array.data_type().clone());
        Some(Self { keys, has_null: array.null_count() > 0, data_type })
    }

    /// Keeps the rows in which a column of the values' type has one of them.
    pub fn test(&self, column: &Column) -> Filter {
        let is_listed = Filter::test(column, Test::In(self.keys.clone()));
        if self.has_null { Filter::or(vec![is_listed, Filter::is_null(column, false)]) } else { is_listed }
    }

    /// A condition for a filter directly on a scan. Rows in which `value` is none of these may or may not pass it.
    pub fn hint(&self, value: Expr) -> Expr {
        ScalarUDF::from(self.clone()).call(vec![value])
    }

    pub fn of(condition: &Expr) -> Option<(&Self, &Expr)> {
        let Expr::ScalarFunction(call) = condition else { return None };
        call.func.inner().downcast_ref().zip(call.args.first())
    }

    pub(super) fn filter(&self, value: Physical, columns: &[Column]) -> Result<Filter> {
        if let Some(column) = plain_column(&value, columns) {
            return Ok(self.test(column));
        }
        let is_listed = is_among(&value, self.keys.clone(), columns)?;
        if !self.has_null {
            return Ok(is_listed);
        }
        let is_null: Physical = Arc::new(IsNullExpr::new(value));
        let is_null = is_among(&is_null, Arc::new(KeySet::new(vec![Key::Int(true.into())])), columns)?;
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
