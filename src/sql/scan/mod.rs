//! Presents the core's scan to DataFusion: filters go in, and batches and statistics come out.

mod among;
mod computed;
mod exec;
mod explain;
mod filters;
mod join_keys;
mod lane;
mod matching;
mod monotony;
mod path_spans;
mod paths;
mod rules;
mod runtime_filters;
#[cfg(feature = "workers")]
mod sent_filter;
#[cfg(feature = "workers")]
mod share;
mod spans;
mod statistics;
mod substrings;
mod survey;
mod totals;

use std::cell::OnceCell;
use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result as PlanResult, TableReference};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, TableProviderFilterPushDown, TableScan, TableType,
};
use datafusion::physical_plan::ExecutionPlan;

pub(super) use self::among::Among;
use self::computed::Wanted;
use self::exec::ROWS_PER_LANE;
pub(super) use self::exec::TableScanExec;
pub(super) use self::explain::{ExplainOptions, explain};
use self::filters::{is_computable, translate, translate_computing};
pub(crate) use self::matching::MatchingRows;
pub(super) use self::paths::{ScanPaths, optimizer_rules, paths_used};
pub(super) use self::rules::{add_pruning_rules, last_rules};
#[cfg(feature = "workers")]
pub(super) use self::share::{Dealing, Share};
pub(super) use self::survey::{Spread, survey};
use crate::compute::Cluster;
use crate::error::Result;
use crate::prune::Filter;
use crate::table::{Rows, Snapshot, Task};
use crate::types::{Column, arrow_schema};

#[derive(Clone)]
struct Provider {
    rows: Rows,
    columns: Vec<Column>,
    schema: SchemaRef,
    keeps_order: bool,
}

/// A plan that reads a version's rows or changes. `with_address` adds a last column that says where each row is.
pub(super) fn plan(rows: Rows, with_address: bool) -> Result<LogicalPlan> {
    let columns: Vec<Column> = rows.columns().into_iter().chain(with_address.then(Column::row_address)).collect();
    if let Some(twin) = columns
        .iter()
        .enumerate()
        .find_map(|(at, column)| columns[..at].iter().find(|earlier| earlier.name == column.name))
    {
        let table = &rows.source().table;
        return Err(crate::Error::invalid(format!(
            "the changes of {table} cannot be read while it has a column named {twin}; rename the column"
        )));
    }
    plan_columns(rows, columns)
}

/// A plan that reads just these columns, which may be hidden ones, under the names that they have here.
pub(super) fn plan_columns(rows: Rows, columns: Vec<Column>) -> Result<LogicalPlan> {
    let name = TableReference::bare(rows.source().table.object.name.as_str());
    let provider = Provider { schema: arrow_schema(&columns), rows, columns, keeps_order: false };
    Ok(LogicalPlanBuilder::scan(name, provider_as_source(Arc::new(provider)), None)?.build()?)
}

/// The version of a table that a step reads, if it reads one.
pub(super) fn snapshot_of(read: &TableScan) -> Option<Snapshot> {
    match &source_as_provider(&read.source).ok()?.downcast_ref::<Provider>()?.rows {
        Rows::Snapshot(snapshot) => Some(snapshot.clone()),
        Rows::Changes(_) => None,
    }
}

/// Whether a plan or any of its subqueries reads a table's rows or changes.
pub(super) fn reads_table(plan: &LogicalPlan) -> bool {
    use datafusion::common::tree_node::TreeNodeRecursion::{Continue, Stop};
    let is_table = |read: &TableScan| source_as_provider(&read.source).is_ok_and(|provider| provider.is::<Provider>());
    let look = |step: &LogicalPlan| {
        Ok(if matches!(step, LogicalPlan::TableScan(it) if is_table(it)) { Stop } else { Continue })
    };
    !matches!(plan.apply_with_subqueries(look), Ok(Continue))
}

/// The table's columns that a step gives, if it reads a table.
pub(super) fn columns_read(read: &TableScan) -> Vec<Column> {
    let provider = source_as_provider(&read.source).ok();
    let provider = provider.as_ref().and_then(|provider| provider.downcast_ref::<Provider>());
    provider.map_or(Vec::new(), |provider| provider.projected(read.projection.as_ref()))
}

/// Makes a plan that only filters and computes row by row return the table's rows in their stored order. A copy
/// of a table then prunes as well as the original.
pub(super) fn keep_order(plan: LogicalPlan) -> Result<LogicalPlan> {
    use LogicalPlan::{Extension, Filter, Limit, Projection, SubqueryAlias, TableScan};
    if plan.exists(|step| {
        Ok(!matches!(step, Projection(_) | Filter(_) | Extension(_) | Limit(_) | SubqueryAlias(_) | TableScan(_)))
    })? {
        return Ok(plan);
    }
    let in_order = |step| {
        let TableScan(mut scan) = step else { return Ok(Transformed::no(step)) };
        if let Some(provider) = source_as_provider(&scan.source)?.downcast_ref::<Provider>() {
            scan.source = provider_as_source(Arc::new(Provider { keeps_order: true, ..provider.clone() }));
        }
        Ok(Transformed::yes(TableScan(scan)))
    };
    Ok(plan.transform_up(in_order)?.data)
}

impl Provider {
    fn projected(&self, projection: Option<&Vec<usize>>) -> Vec<Column> {
        projection.map_or_else(
            || self.columns.clone(),
            |wanted| wanted.iter().map(|index| self.columns[*index].clone()).collect(),
        )
    }

    fn filter(&self, condition: &Expr, session: &dyn Session) -> Result<Filter> {
        if !is_computable(condition) {
            return Ok(translate(condition, &self.columns).filter);
        }
        let mut columns = self.columns.clone();
        let condition = paths::with_paths_as_columns(condition.clone(), &mut columns)?;
        let (schema, failure) = (DFSchema::try_from(arrow_schema(&columns))?, OnceCell::new());
        if let Some((among, value)) = Among::of(&condition) {
            return among.filter(session.create_physical_expr(value.clone(), &schema)?, &columns);
        }
        let compile = |part: &Expr, truth| {
            computed::filter(session.create_physical_expr(part.clone(), &schema)?, Wanted::Truth(truth), &columns)
        };
        let compute = |part: &Expr, truth| compile(part, truth).map_err(|error| failure.set(error)).ok();
        let filter = translate_computing(&condition, &columns, &compute).filter;
        failure.into_inner().map_or(Ok(filter), Err)
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.rows.source().table)
    }
}

#[async_trait]
impl TableProvider for Provider {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> PlanResult<Vec<TableProviderFilterPushDown>> {
        let support = |expr: &&Expr| match translate(expr, &self.columns) {
            _ if is_computable(expr) => TableProviderFilterPushDown::Exact,
            translated if translated.is_exact => TableProviderFilterPushDown::Exact,
            translated if translated.filter.keeps_all() => TableProviderFilterPushDown::Unsupported,
            _ => TableProviderFilterPushDown::Inexact,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> PlanResult<Arc<dyn ExecutionPlan>> {
        let columns = self.projected(projection);
        let filter = Filter::and(filters.iter().map(|expr| self.filter(expr, session)).collect::<Result<_>>()?);
        let plan = self.rows.plan(columns, filter, true)?;
        let has_workers = session.config().get_extension::<Cluster>().is_some();
        // The same figure, unless a test has made row groups tiny so that few rows reach every path.
        let half_a_row_group = u64::from(plan.source.engine.thresholds.layout.row_group_rows / 2);
        let rows_per_lane = if has_workers { half_a_row_group } else { ROWS_PER_LANE };
        let max_lanes = if self.keeps_order || limit.is_some() { 1 } else { session.config().target_partitions() };
        let rows: u64 = plan.tasks.iter().map(Task::rows).sum();
        let lanes = max_lanes.min(plan.tasks.len()).min((rows / rows_per_lane) as usize).max(1);
        let scan = TableScanExec::new(plan.work.clone(), filters, limit, lanes);
        #[cfg(feature = "workers")]
        let scan = if has_workers { scan.offered_to_workers(&self.rows) } else { scan };
        Ok(Arc::new(scan))
    }
}
