//! Keeps the order beneath an OFFSET.
//!
//! DataFusion knows a limit only by its count. It would drop the sort beneath a bare offset, or move an outer sort
//! beneath any offset and keep too few rows there.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::output_requirements::OutputRequirements;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::limit::GlobalLimitExec;

use super::false_facts::ForgetExec;

/// Must run before the rules that move sorts.
#[derive(Debug)]
pub(super) struct KeepOrderUnderOffset;

impl PhysicalOptimizerRule for KeepOrderUnderOffset {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, config: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        let guarded = plan.transform_up(|step| {
            if step.downcast_ref::<GlobalLimitExec>().is_none_or(|limit| limit.skip() == 0) {
                return Ok(Transformed::no(step));
            }
            // The sort is held as that of a whole query is, and the barrier stops those from above.
            let held = OutputRequirements::new_add_mode().optimize(step, config)?;
            Ok(Transformed::yes(ForgetExec::above(held)))
        });
        Ok(guarded?.data)
    }

    fn name(&self) -> &str {
        "KeepOrderUnderOffset"
    }

    fn schema_check(&self) -> bool {
        true
    }
}
