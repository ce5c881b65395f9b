//! Restates a LIKE pattern for Arrow, which always escapes with a backslash. Snowflake escapes only on request.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::datatypes::DataType;
use datafusion::common::Result as PlanResult;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature};
use serde::{Deserialize, Serialize};

use super::{ANY_ARGUMENTS, invoke};
use crate::error::{Error, Result};
use crate::limits::{MAX_PATTERN_BYTES, at_most};
use crate::sql::error::excerpt;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct LikePattern {
    pub escape: Option<char>,
}

impl LikePattern {
    fn restate(&self, pattern: &str) -> Result<String> {
        at_most(MAX_PATTERN_BYTES, pattern.len(), "bytes in a pattern", "shorten it")?;
        let mut restated = String::with_capacity(pattern.len());
        let mut characters = pattern.chars();
        while let Some(character) = characters.next() {
            let is_escaped = Some(character) == self.escape;
            let meant = if is_escaped { characters.next() } else { Some(character) }.ok_or_else(|| {
                let pattern = excerpt(pattern, 100);
                Error::invalid(format!("the pattern '{pattern}' ends in its escape character; write that twice"))
            })?;
            if meant == '\\' || (is_escaped && matches!(meant, '%' | '_')) {
                restated.push('\\');
            }
            restated.push(meant);
        }
        Ok(restated)
    }
}

impl ScalarUDFImpl for LikePattern {
    fn name(&self) -> &str {
        "like_pattern"
    }

    fn signature(&self) -> &Signature {
        &ANY_ARGUMENTS
    }

    fn return_type(&self, _: &[DataType]) -> PlanResult<DataType> {
        Ok(DataType::Utf8)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> PlanResult<ColumnarValue> {
        invoke(&call.args, call.return_type(), |[patterns]| {
            let restated =
                patterns.as_string::<i32>().iter().map(|text| text.map(|text| self.restate(text)).transpose());
            Ok(Arc::new(restated.collect::<Result<StringArray>>()?) as ArrayRef)
        })
    }
}
