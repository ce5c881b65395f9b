//! A session's settings for queries, and the DataFusion state built from them.

use std::sync::{Arc, OnceLock};

use arrow::array::timezone::Tz;
use chrono::DateTime;
use datafusion::common::Result as PlanResult;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::optimizer::Analyzer;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;

use super::flatten::{FlattenPlanner, HoistPaths};
use super::guards;
use super::shape::Shape;
use super::spilling::LetJoinsSpill;
use crate::compute::Cluster;
use crate::error::{Error, Result};
use crate::warehouse::Claim;

/// Divided by the threads, the rows of the largest hash table that one of them builds for all. To share that work,
/// both sides of the join have to be dealt out, which pays the sooner the more threads there are.
const ROWS_BUILT_ALONE: usize = 4 << 20;

/// The name of the step whose input runs on workers.
pub(in crate::sql) const WORKERS_STEP: &str = "Workers";

/// Cheap to make: nothing is built until the first query needs it.
pub(crate) struct Engine {
    time_zone: String,
    memory_limit: Option<usize>,
    /// If not, joins run as they are written.
    pub reorders_joins: bool,
    /// Where plans that read tables run, if not in this process.
    pub warehouse: Option<Claim>,
    states: [OnceLock<SessionState>; Shape::COUNT],
    /// These leave out the last rules.
    states_for_workers: [OnceLock<SessionState>; Shape::COUNT],
}

impl Engine {
    /// In UTC, with no limit on memory.
    pub fn new() -> Self {
        let (states, states_for_workers) = Default::default();
        Self {
            time_zone: "UTC".to_owned(),
            memory_limit: None,
            reorders_joins: true,
            warehouse: None,
            states,
            states_for_workers,
        }
    }

    pub fn time_zone(&self) -> &str {
        &self.time_zone
    }

    pub fn set_time_zone(&mut self, name: &str) -> Result<()> {
        let known = chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name()).find(|zone| zone.eq_ignore_ascii_case(name));
        let name = known.unwrap_or(name);
        parse_zone(name)?;
        name.clone_into(&mut self.time_zone);
        (self.states, self.states_for_workers) = Default::default();
        Ok(())
    }

    /// Sorts, aggregations and joins by equality spill to disk beyond this.
    pub fn set_memory_limit(&mut self, bytes: usize) {
        self.memory_limit = Some(bytes);
        (self.states, self.states_for_workers) = Default::default();
    }

    /// The workers on which the statement has its turn. It has none until `Planner::await_turn` has seen a table.
    pub(super) fn cluster(&self) -> Option<Arc<Cluster>> {
        self.warehouse.as_ref()?.cluster()
    }

    pub fn zone(&self) -> Result<Tz> {
        parse_zone(&self.time_zone)
    }

    pub(super) fn has_fixed_offset(&self) -> bool {
        self.time_zone.starts_with(['+', '-']) || matches!(self.time_zone.as_str(), "UTC" | "Etc/UTC" | "GMT")
    }

    pub(super) fn state_at(&self, now_micros: i64, shape: Shape) -> SessionState {
        let narrowed = |states: &'_ [OnceLock<SessionState>], for_workers| {
            states[shape as usize].get_or_init(|| with_rules_for(shape, for_workers, self.timeless_state())).clone()
        };
        let mut state = match self.cluster() {
            Some(cluster) => {
                let mut state = narrowed(&self.states_for_workers, true);
                // Only a plan for several lanes can be spread over several workers.
                let lanes = &mut state.config_mut().options_mut().execution.target_partitions;
                *lanes = cluster.threads().unwrap_or(*lanes).max(2);
                state.config_mut().set_extension(cluster);
                state
            }
            None if shape == Shape::Any => self.timeless_state().clone(),
            None => narrowed(&self.states, false),
        };
        state.mark_start_execution();
        state.execution_props_mut().query_execution_start_time = DateTime::from_timestamp_micros(now_micros);
        state
    }

    /// For what does not read the time. It costs no copy.
    pub(super) fn timeless_state(&self) -> &SessionState {
        self.states[Shape::Any as usize].get_or_init(|| {
            let mut state = self.build_state();
            state.mark_start_execution();
            state
        })
    }

    /// It has no functions and no catalog, as plans arrive with both resolved.
    fn build_state(&self) -> SessionState {
        let mut config = SessionConfig::new().with_create_default_catalog_and_schema(false);
        let options = config.options_mut();
        set_execution_options(options, &self.time_zone, self.memory_limit);
        // Dealing out the batches of a single stream would shuffle rows that a load should keep in arrival order.
        options.optimizer.enable_round_robin_repartition = false;
        options.optimizer.enable_leaf_expression_pushdown = false;
        guards::turn_off_unsound_shortcuts(options);
        // The sides of joins are chosen with their order.
        options.optimizer.join_reordering = false;
        let rows_built_alone = (ROWS_BUILT_ALONE / options.execution.target_partitions.max(1)).max(128 << 10);
        options.optimizer.hash_join_single_partition_threshold_rows = rows_built_alone;
        options.optimizer.hash_join_single_partition_threshold = rows_built_alone * 32;
        // DataFusion holds `x IS TRUE` never to be NULL while planning and nullable while running, and would then refuse
        // to aggregate over it.
        options.execution.skip_physical_aggregate_schema_check = true;
        let mut runtime = RuntimeEnv::default();
        if let Some(bytes) = self.memory_limit {
            runtime.memory_pool = Arc::new(FairSpillPool::new(bytes));
        }
        let mut rules = Vec::from_iter(guards::first_rules().into_iter().chain(PhysicalOptimizer::new().rules));
        crate::sql::scan::add_pruning_rules(&mut rules);
        rules.extend(last_rules());
        let mut analysis = Analyzer::new().rules;
        analysis.insert(0, Arc::new(HoistPaths));
        SessionStateBuilder::new()
            .with_analyzer_rules(analysis)
            .with_query_planner(Arc::new(FlattenPlanner))
            .with_config(config)
            .with_optimizer_rules(
                crate::sql::scan::optimizer_rules().into_iter().filter_map(guards::restrained).collect(),
            )
            .with_physical_optimizer_rules(rules)
            .with_runtime_env(Arc::new(runtime))
            .build()
    }
}

/// The options that matter once a plan is made, and so on a worker too.
pub(in crate::sql) fn set_execution_options(options: &mut ConfigOptions, time_zone: &str, memory_limit: Option<usize>) {
    options.execution.time_zone = Some(time_zone.to_owned());
    if let Some(bytes) = memory_limit {
        let reserve = &mut options.execution.sort_spill_reservation_bytes;
        *reserve = (*reserve).min(bytes / 8 / options.execution.target_partitions.max(1));
    }
}

/// The rules whose steps cannot travel. Each process applies them to the part of a plan that it runs.
pub(in crate::sql) fn last_rules() -> Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> {
    let mut rules = crate::sql::scan::last_rules();
    rules.push(Arc::new(LetJoinsSpill));
    rules
}

/// Offers the steps that this process runs to `rewrite`, from the leaves up.
pub(in crate::sql) fn rewrite_own_steps(
    plan: Arc<dyn ExecutionPlan>,
    rewrite: impl FnMut(Arc<dyn ExecutionPlan>) -> PlanResult<Transformed<Arc<dyn ExecutionPlan>>>,
) -> PlanResult<Arc<dyn ExecutionPlan>> {
    let enter = |step: Arc<dyn ExecutionPlan>| {
        let next = if step.name() == WORKERS_STEP { TreeNodeRecursion::Jump } else { TreeNodeRecursion::Continue };
        Ok(Transformed::new(step, false, next))
    };
    Ok(plan.transform_down_up(enter, rewrite)?.data)
}

fn with_rules_for(shape: Shape, for_workers: bool, state: &SessionState) -> SessionState {
    let mut config = state.config().clone();
    if shape.is_direct() {
        config.options_mut().optimizer.max_passes = 1;
    }
    let logical = state.optimizers().iter().filter(|rule| shape.needs(rule.name()));
    let early = state.physical_optimizers().len() - if for_workers { last_rules().len() } else { 0 };
    let physical = state.physical_optimizers()[..early].iter().filter(|rule| shape.needs(rule.name()));
    SessionStateBuilder::new_from_existing(state.clone())
        .with_config(config)
        .with_optimizer_rules(logical.cloned().collect())
        .with_physical_optimizer_rules(physical.cloned().collect())
        .build()
}

fn parse_zone(name: &str) -> Result<Tz> {
    name.parse().map_err(|_| {
        Error::invalid(format!("unknown time zone '{name}'; use a name such as 'UTC' or 'America/Los_Angeles'"))
    })
}
