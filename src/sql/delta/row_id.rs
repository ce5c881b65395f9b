//! The id of a view's row as users see it. They store these, so how one is computed must never change.

use std::sync::{Arc, LazyLock};

use arrow::array::{AsArray, StringArray};
use arrow::datatypes::{DataType, Int64Type};
use datafusion::common::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use sha2::{Digest, Sha256};

use crate::types::row_id_text;

/// Forty hexadecimal digits: those of a table's row for one part, and the start of their SHA-256 for several.
pub(super) fn row_id(parts: Vec<Expr>) -> Expr {
    ScalarUDF::from(RowId).call(parts)
}

fn text(parts: &[i64]) -> String {
    if let [only] = parts {
        return row_id_text(*only);
    }
    let digest = parts.iter().fold(Sha256::new(), |hash, part| hash.chain_update(part.to_le_bytes())).finalize();
    let digits = digest.iter().take(20).flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct RowId;

impl ScalarUDFImpl for RowId {
    fn name(&self) -> &str {
        "row_id"
    }

    fn signature(&self) -> &Signature {
        static INTEGERS: LazyLock<Signature> =
            LazyLock::new(|| Signature::variadic(vec![DataType::Int64], Volatility::Immutable));
        &INTEGERS
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Utf8)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let arrays: Vec<_> = call.args.iter().map(|part| part.to_array(call.number_rows)).collect::<Result<_>>()?;
        let parts: Vec<_> = arrays.iter().map(|array| array.as_primitive::<Int64Type>()).collect();
        let ids = (0..call.number_rows).map(|row| text(&parts.iter().map(|part| part.value(row)).collect::<Vec<_>>()));
        Ok(ColumnarValue::Array(Arc::new(StringArray::from_iter_values(ids))))
    }
}
