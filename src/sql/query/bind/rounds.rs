//! Stops a recursive CTE that does not end.

use std::hash::{Hash, Hasher};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility};

use crate::limits::{MAX_RECURSION_ROUNDS, at_most};

/// A filter on the rows of the last round, which keeps them all and counts their batches.
#[derive(Debug, Default)]
pub(super) struct CountRounds(AtomicUsize);

impl ScalarUDFImpl for CountRounds {
    fn name(&self) -> &str {
        "count_rounds"
    }

    fn signature(&self) -> &Signature {
        static VOLATILE: LazyLock<Signature> = LazyLock::new(|| Signature::nullary(Volatility::Volatile));
        &VOLATILE
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let rounds = self.0.fetch_add(1, Ordering::Relaxed) + 1;
        let remedy = "check the condition that ends it, or make a series with GENERATOR";
        at_most(MAX_RECURSION_ROUNDS, rounds, "rounds of a recursive CTE", remedy)?;
        Ok(ScalarValue::from(true).into())
    }
}

impl PartialEq for CountRounds {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for CountRounds {}

impl Hash for CountRounds {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}
