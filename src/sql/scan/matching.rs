//! Finds where the rows that pass a query's filters really are: the yardstick for what pruning could skip.

use std::collections::{BTreeSet, HashSet};

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Column as PlanColumn, Result as PlanResult};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::{conjunction, disjunction, split_conjunction};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit};
use datafusion::sql::sqlparser::ast::Query;

use super::Provider;
use crate::error::Result;
use crate::sql::query::Planner;
use crate::table::Rows;
use crate::types::{Column, PartitionId, RowAddress};

/// The rows of one table that pass the filters of any of a query's scans of it. Joins and limits play no part.
#[derive(Default)]
pub(crate) struct MatchingRows {
    pub rows: u64,
    pub partitions: HashSet<PartitionId>,
    /// The columns that the filters test.
    pub columns: BTreeSet<String>,
}

impl MatchingRows {
    pub(in crate::sql) fn find(planner: &Planner<'_>, query: Query, table: &str) -> Result<Self> {
        let (source, conditions) = scans_of(&planner.with_filters_at_scans(planner.query(query)?)?, table)?;
        let (Some(source), Some(condition)) = (source, disjunction(conditions)) else { return Ok(Self::default()) };
        let columns = condition.column_refs().into_iter().map(|column| column.name.clone()).collect();
        let mut found = Self { columns, ..Self::default() };
        let address = Expr::Column(PlanColumn::new_unqualified(Column::row_address().name));
        let addresses = LogicalPlanBuilder::from(super::plan(source, true)?).filter(condition)?.project([address])?;
        for batch in planner.execute(addresses.build()?)? {
            let batch = batch?;
            let addresses = batch.column(0).as_primitive::<Int64Type>().values();
            found.rows += addresses.len() as u64;
            found.partitions.extend(addresses.iter().map(|address| RowAddress(*address).partition()));
        }
        Ok(found)
    }
}

/// The table's rows, if the plan reads them, and the condition of each scan.
fn scans_of(plan: &LogicalPlan, table: &str) -> PlanResult<(Option<Rows>, Vec<Expr>)> {
    let (mut source, mut conditions) = (None, Vec::new());
    let mut note = |step: &LogicalPlan, filter_above: Option<&Expr>| {
        let LogicalPlan::TableScan(scan) = step else { return };
        let Ok(provider) = source_as_provider(&scan.source) else { return };
        let rows = provider.downcast_ref::<Provider>().map(|provider| &provider.rows);
        if let Some(rows) = rows.filter(|rows| rows.source().table.full_name() == table) {
            let tests = scan.filters.iter().chain(filter_above).flat_map(split_conjunction);
            let repeatable = tests.filter(|test| !test.contains_outer() && !test.is_volatile());
            conditions.push(conjunction(repeatable.cloned().map(unnormalize_col)).unwrap_or(lit(true)));
            source = Some(rows.clone());
        }
    };
    note(plan, None);
    plan.apply_with_subqueries(|step| {
        let filter = if let LogicalPlan::Filter(filter) = step { Some(&filter.predicate) } else { None };
        step.inputs().into_iter().for_each(|input| note(input, filter));
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok((source, conditions))
}
