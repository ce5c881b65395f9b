//! `sequence.NEXTVAL`.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility};

use crate::catalog::Object;
use crate::table::Database;

#[derive(Debug)]
struct NextValue {
    database: Database,
    sequence: Object,
    signature: Signature,
}

pub(super) fn function(database: &Database, sequence: Object) -> Arc<ScalarUDF> {
    Arc::new(
        NextValue { database: database.clone(), sequence, signature: Signature::nullary(Volatility::Volatile) }.into(),
    )
}

impl PartialEq for NextValue {
    fn eq(&self, other: &Self) -> bool {
        self.sequence.id == other.sequence.id
    }
}

impl Eq for NextValue {}

impl std::hash::Hash for NextValue {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        self.sequence.id.hash(hasher);
    }
}

impl ScalarUDFImpl for NextValue {
    fn name(&self) -> &str {
        "nextval"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Int64)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(ColumnarValue::Array(self.database.next_values_of(&self.sequence, call.number_rows)?))
    }
}
