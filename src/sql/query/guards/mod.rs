//! Keeps DataFusion's optimiser from the rewrites that change an answer. `tests/suite/scenarios/shortcuts.sql` has a case of each.

mod branches;
mod false_facts;
mod filters;
mod join_keys;
mod last_touches;
mod lists;
mod null_keys;
mod offsets;
mod repeated_names;
mod unique_keys;

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::optimizer::OptimizerRule;
use datafusion::physical_optimizer::PhysicalOptimizerRule;

pub(in crate::sql) use self::branches::lazy_operand;
#[cfg(feature = "workers")]
pub(in crate::sql) use self::false_facts::ForgetExec;
pub(super) use self::last_touches::last_touches;
pub(super) use self::lists::simplified;
pub(super) use self::repeated_names::RepeatedNames;
pub(in crate::sql) use self::unique_keys::without_unused_columns;

pub(super) fn turn_off_unsound_shortcuts(options: &mut ConfigOptions) {
    // This would prune by one MIN or MAX the rows that another still needs.
    options.optimizer.enable_aggregate_dynamic_filter_pushdown = false;
    // These would cut off, at a limit, groups that a window counts and rows that stacked windows look ahead to.
    options.optimizer.enable_topk_aggregation = false;
    options.optimizer.enable_window_limits = false;
    // This fails once the rows of a DISTINCT turn out to be in order.
    options.optimizer.enable_distinct_aggregation_soft_limit = false;
}

/// The rule itself, one of the same name that holds it back, or none.
pub(super) fn restrained(rule: Arc<dyn OptimizerRule + Send + Sync>) -> Option<Arc<dyn OptimizerRule + Send + Sync>> {
    Some(match rule.name() {
        // It relies on unique keys, and works them out anew as it goes.
        "eliminate_join" => return None,
        name if unique_keys::BELIEVERS.contains(&name) => Arc::new(unique_keys::WithoutUniqueKeys(rule)),
        join_keys::NAME => Arc::new(join_keys::RearrangeKeepingKeys),
        filters::NAME => Arc::new(filters::PushDownSoundFilters),
        lists::NAME => Arc::new(lists::SimplifyListsApart),
        null_keys::NAME => Arc::new(null_keys::ExtractPlainKeys),
        _ => rule,
    })
}

/// To run before all of DataFusion's.
pub(super) fn first_rules() -> [Arc<dyn PhysicalOptimizerRule + Send + Sync>; 2] {
    [Arc::new(offsets::KeepOrderUnderOffset), Arc::new(false_facts::ForgetFalseFacts)]
}
