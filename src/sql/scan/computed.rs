//! Conditions on expressions, as the core's filter sees them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_expr::expressions;
use serde::{Deserialize, Serialize};

use super::spans::{Physical, Zones};
use crate::error::{Error, Result};
use crate::prune::{Condition, Filter, KeySet, Verdict, ZoneStats};
use crate::types::{Column, arrow_schema, record_batch};

/// What an expression must come to for a row to be kept.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Wanted {
    Truth(bool),
    /// One of these keys. It only prunes: the expression might fail on rows that the query drops before using it.
    Hint(Arc<KeySet>),
}

#[derive(Debug)]
pub(super) struct Computed {
    pub expr: Physical,
    pub wanted: Wanted,
    /// Only those that the expression uses.
    columns: Vec<Column>,
    schema: SchemaRef,
}

/// A filter on an expression whose columns are positions among `available`.
pub(super) fn filter(expr: Physical, wanted: Wanted, available: &[Column]) -> Result<Filter> {
    let mut columns: Vec<Column> = Vec::new();
    let renumber = |node: Physical| {
        let Some(found) = node.downcast_ref::<expressions::Column>() else { return Ok(Transformed::no(node)) };
        let column = available.get(found.index()).ok_or_else(|| Error::internal("a filter lost its column"))?;
        let index = columns.iter().position(|used| used == column).unwrap_or_else(|| {
            columns.push(column.clone());
            columns.len() - 1
        });
        Ok(Transformed::yes(Arc::new(expressions::Column::new(&column.name, index)) as Physical))
    };
    let expr = expr.transform_up(renumber)?.data;
    Ok(Filter::Computed(Arc::new(Computed { expr, wanted, schema: arrow_schema(&columns), columns })))
}

impl Condition for Computed {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn judge(&self, zones: usize, stats_of: &ZoneStats<'_>) -> Verdict {
        let spans = Zones { count: zones, columns: &self.columns, schema: &self.schema, stats_of }.spans(&self.expr);
        let truths: Vec<_> = match &self.wanted {
            Wanted::Truth(true) => spans,
            Wanted::Truth(false) => spans.iter().map(|span| span.not()).collect(),
            Wanted::Hint(keys) => spans.iter().map(|span| keys.test(span)).collect(),
        };
        Verdict {
            possible: truths.iter().map(|truth| truth.may_be(true)).collect(),
            certain: truths
                .iter()
                .map(|truth| truth.may_be(true) && !truth.may_be(false) && !truth.has_nulls)
                .collect(),
        }
    }

    fn tests_rows(&self) -> bool {
        matches!(self.wanted, Wanted::Truth(_))
    }

    fn passing(&self, values: Vec<ArrayRef>, rows: usize) -> Result<BooleanBuffer> {
        let Wanted::Truth(wanted) = self.wanted else { return Ok(BooleanBuffer::new_set(rows)) };
        let truths = self.expr.evaluate(&record_batch(&self.schema, values, rows)?)?.into_array(rows)?;
        let truths = cast(&truths, &DataType::Boolean)?;
        let passing = if wanted { truths.as_boolean().values().clone() } else { !truths.as_boolean().values() };
        Ok(truths.nulls().map_or_else(|| passing.clone(), |valid| valid.inner() & &passing))
    }
}
