//! The shapes of simple plans, and the rules of the optimiser that each can do without.
//!
//! A query that reads a few rows spends most of its time being planned, on rules that find nothing to change. Rules are
//! left out by name, so one that is new or renamed always runs.

use arrow::datatypes::FieldRef;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan};

use super::bind::has_subquery;
use crate::sql::scan::snapshot_of;
use crate::types::variant::kind_of;

/// Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Shape {
    /// Expressions over the rows of one table that pass a filter on its own columns.
    Rows,
    /// Aggregates of all such rows.
    Totals,
    /// One table under any filters, groups, sorts and limits.
    Chain,
    Any,
}

const NEEDED_FROM_TOTALS: [&str; 3] = ["aggregate_statistics", "EnsureRequirements", "CombinePartialFinalAggregate"];

const NEEDED_FROM_CHAIN: [&str; 20] = [
    "eliminate_duplicated_expr",
    "eliminate_limit",
    "propagate_empty_relation",
    "push_down_limit",
    "single_distinct_aggregation_to_group_by",
    "eliminate_group_by_constant",
    "scan_paths",
    "OutputRequirements",
    "LimitedDistinctAggregation",
    "FilterPushdown",
    "FilterPushdown(Post)",
    "OptimizeAggregateOrder",
    "ProjectionPushdown",
    "LimitAggregation",
    "KeepOrderUnderOffset",
    "LimitPushdown",
    "TopKRepartition",
    "PushdownSort",
    "ForgetFalseFacts",
    "LinkRuntimeFilters",
];

const NEEDED_FROM_ANY: [&str; 19] = [
    "rewrite_set_comparison",
    "optimize_unions",
    "unions_to_filter",
    "replace_distinct_aggregate",
    "decorrelate_predicate_subquery",
    "scalar_subquery_to_join",
    "decorrelate_lateral_join",
    "extract_equijoin_predicate",
    "eliminate_cross_join",
    "filter_null_join_keys",
    "eliminate_outer_join",
    "extract_leaf_expressions",
    "push_down_leaf_projections",
    "join_selection",
    "ProbeTarget",
    "HashJoinBuffering",
    "LetJoinsSpill",
    "WindowTopN",
    "LimitPushPastWindows",
];

impl Shape {
    pub const COUNT: usize = Self::Any as usize + 1;

    pub fn of(plan: &LogicalPlan) -> Self {
        let (mut shape, mut step, mut is_under_filter) = (Self::Rows, plan, false);
        loop {
            let (own, input) = match step {
                _ if reads_subquery(step) => return Self::Any,
                LogicalPlan::TableScan(scan) if snapshot_of(scan).is_some() => {
                    let is_document = |field: &FieldRef| kind_of(field.data_type()).is_some();
                    return if step.schema().fields().iter().any(is_document) { Self::Chain } else { shape };
                }
                // Rows that were kept earlier notice no cancellation, so nothing may hold them back.
                LogicalPlan::TableScan(scan) if shape == Self::Rows && !is_under_filter && reads_kept_rows(scan) => {
                    return shape;
                }
                LogicalPlan::SubqueryAlias(alias) => (Self::Rows, &alias.input),
                LogicalPlan::Projection(projection) if !is_under_filter || projection.expr.iter().all(is_column) => {
                    (Self::Rows, &projection.input)
                }
                LogicalPlan::Filter(filter) if !is_under_filter => {
                    is_under_filter = true;
                    (Self::Rows, &filter.input)
                }
                LogicalPlan::Aggregate(totals)
                    if !is_under_filter
                        && totals.group_expr.is_empty()
                        && totals.aggr_expr.iter().all(is_plain_total) =>
                {
                    (Self::Totals, &totals.input)
                }
                LogicalPlan::Projection(projection) => (Self::Chain, &projection.input),
                LogicalPlan::Filter(filter) => (Self::Chain, &filter.input),
                LogicalPlan::Aggregate(groups) => (Self::Chain, &groups.input),
                LogicalPlan::Sort(sort) => (Self::Chain, &sort.input),
                LogicalPlan::Limit(limit) => (Self::Chain, &limit.input),
                _ => return Self::Any,
            };
            (shape, step) = (shape.max(own), input);
        }
    }

    pub fn needs(self, rule: &str) -> bool {
        let lists: [(Self, &[&str]); 3] =
            [(Self::Totals, &NEEDED_FROM_TOTALS), (Self::Chain, &NEEDED_FROM_CHAIN), (Self::Any, &NEEDED_FROM_ANY)];
        lists.iter().all(|(least, rules)| self >= *least || !rules.contains(&rule))
    }

    /// Whether no rule can make work for an earlier one, and the rows only ever flow straight from the scan.
    pub fn is_direct(self) -> bool {
        self <= Self::Totals
    }
}

fn reads_kept_rows(scan: &TableScan) -> bool {
    source_as_provider(&scan.source).is_ok_and(|provider| provider.is::<StreamingTable>())
}

fn reads_subquery(step: &LogicalPlan) -> bool {
    let look = |expr: &Expr| Ok(if has_subquery(expr) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue });
    !matches!(step.apply_expressions(look), Ok(TreeNodeRecursion::Continue))
}

fn without_alias(expr: &Expr) -> &Expr {
    if let Expr::Alias(alias) = expr { &alias.expr } else { expr }
}

fn is_column(expr: &Expr) -> bool {
    matches!(without_alias(expr), Expr::Column(_))
}

fn is_plain_total(expr: &Expr) -> bool {
    matches!(without_alias(expr), Expr::AggregateFunction(call) if !call.params.distinct && call.params.order_by.is_empty())
}
