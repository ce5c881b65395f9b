//! Aggregation inside the scan: counts, exact sums and extremes, straight from the cache's integers and codes.
//!
//! The ordinary partial aggregation stays in the plan. The scan offers each block to a [`Tally`] and passes on the
//! rows of those that it declines, so anything unusual, an overflow included, takes the ordinary way. The final
//! aggregation then merges the states of both.

mod formulas;
mod groups;
mod recipe;
mod tally;

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties};
use futures::{StreamExt, stream};
use parking_lot::Mutex;

use self::recipe::Recipe;
pub(super) use self::tally::Tally;
use super::exec::TableScanExec;
use super::spans::Physical;
use crate::partition::{Chunk, Narrow};

type Plan = Arc<dyn ExecutionPlan>;

/// So many rows of each step fit the processor's nearest caches.
const PIECE_ROWS: usize = 512;

/// A chunk's values or codes.
#[inline(always)]
fn numbers_of(chunk: &Chunk) -> Option<&Narrow> {
    match chunk {
        Chunk::Narrow(numbers) | Chunk::Coded { codes: numbers, .. } => Some(numbers),
        Chunk::Arrow(_) => None,
    }
}

/// Lets the scan under an aggregation take part in it, if it can.
pub(super) fn total_in_scan(step: &Plan) -> Result<Option<Plan>> {
    let Some(aggregation) = step.downcast_ref::<AggregateExec>() else { return Ok(None) };
    let Some(recipe) = Recipe::of(aggregation).map(Arc::new) else { return Ok(None) };
    match aggregation.mode() {
        AggregateMode::Partial => Ok(Some(Arc::new(ScanTotalsExec { partial: step.clone(), recipe }))),
        AggregateMode::Single | AggregateMode::SinglePartitioned
            if matches!(aggregation.input().properties().partitioning, Partitioning::UnknownPartitioning(1)) =>
        {
            let phase = |mode, keys, input| {
                let (calls, filters) = (aggregation.aggr_expr().to_vec(), aggregation.filter_expr().to_vec());
                AggregateExec::try_new(mode, keys, calls, filters, input, aggregation.input_schema())
            };
            let keys = aggregation.group_expr();
            let partial = Arc::new(phase(AggregateMode::Partial, keys.clone(), aggregation.input().clone())?);
            let whole = phase(AggregateMode::Final, keys.as_final(), Arc::new(ScanTotalsExec { partial, recipe }))?;
            Ok((whole.schema() == step.schema()).then(|| Arc::new(whole) as Plan))
        }
        _ => Ok(None),
    }
}

/// Gives a partial aggregation's states, and then those of the blocks that its scan kept from it.
#[derive(Debug)]
struct ScanTotalsExec {
    partial: Plan,
    recipe: Arc<Recipe>,
}

impl DisplayAs for ScanTotalsExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for ScanTotalsExec {
    fn name(&self) -> &str {
        "ScanTotalsExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.partial.properties()
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.partial]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Physical) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        let partial = children.pop().ok_or_else(|| internal_datafusion_err!("ScanTotalsExec lost its input"))?;
        Ok(Arc::new(Self { partial, recipe: self.recipe.clone() }))
    }

    fn execute(&self, lane: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (tally, schema) = (Arc::new(Mutex::new(Tally::new(&self.recipe))), self.schema());
        let partial = self.partial.clone().transform_up(|step| {
            let scan = step.downcast_ref::<TableScanExec>().map(|scan| Arc::new(scan.tallying(&tally)) as Plan);
            Ok(scan.map_or(Transformed::no(step), Transformed::yes))
        })?;
        let absorbed = stream::once(async move { Ok(tally.lock().states(&schema)?) });
        let absorbed = absorbed.filter(|states| std::future::ready(!matches!(states, Ok(it) if it.num_rows() == 0)));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), partial.data.execute(lane, context)?.chain(absorbed))))
    }
}
