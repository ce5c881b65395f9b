//! Turns constant paths into columns of the scan, so that it can prune by them and leave the documents unread.
//!
//! Only the path moves, which cannot fail. A cast of it stays where the query has it.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column as PlanColumn, Result};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection, ScalarUDF, TableScan, TableScanBuilder};
use datafusion::optimizer::{Optimizer, OptimizerConfig, OptimizerRule};
use datafusion::physical_expr::{ScalarFunctionExpr, expressions};

use super::Provider;
use super::spans::Physical;
use crate::sql::functions::Path;
use crate::sql::query::Cast;
use crate::types::variant::{Step, kind_of};
use crate::types::{Column, ColumnPath, arrow_schema};

/// Each path rebuilds the steps below it. A step that has more than this reads the rest from the documents.
const MAX_PATHS_OF_STEP: usize = 256;

/// A path that a scan can give: the column that it starts from, and its keys.
type Keyed = (PlanColumn, Vec<String>);

/// `None` if it has an index, since the elements of arrays are not shredded.
fn keys_of(function: &ScalarUDF) -> Option<(&Path, Vec<String>)> {
    let path = function.inner().downcast_ref::<Path>()?;
    let key = |step: &Step| if let Step::Key(key) = step { Some(key.clone()) } else { None };
    Some((path, path.steps.iter().map(key).collect::<Option<_>>()?))
}

fn keyed(expr: &Expr) -> Option<(&Path, Keyed)> {
    let Expr::ScalarFunction(call) = expr else { return None };
    let ((path, keys), [Expr::Column(root)]) = (keys_of(&call.func)?, &call.args[..]) else { return None };
    Some((path, (root.clone(), keys)))
}

/// Replaces each path for which `column_for` names a column.
fn replace_paths(expr: Expr, mut column_for: impl FnMut(Keyed) -> Option<PlanColumn>) -> Result<Transformed<Expr>> {
    expr.transform_down(|node| {
        let found = keyed(&node).and_then(|(path, keyed)| Some((path.cast, column_for(keyed)?)));
        let Some((cast, column)) = found else { return Ok(Transformed::no(node)) };
        let column = Expr::Column(column);
        Ok(Transformed::yes(match cast {
            Some((to, on_error)) => ScalarUDF::from(Cast::new(to, on_error)).call(vec![column]),
            None => column,
        }))
    })
}

/// A scan's own condition in terms of paths, which are added to its `columns`.
pub(super) fn with_paths_as_columns(condition: Expr, columns: &mut Vec<Column>) -> Result<Expr> {
    let column_for = |(root, keys): Keyed| {
        let mut path = columns.iter().find(|column| column.name == root.name)?.at_keys(keys);
        if let Some(same) = columns.iter().find(|column| column.derivation == path.derivation) {
            return Some(PlanColumn::from_name(&same.name));
        }
        while columns.iter().any(|column| column.name == path.name) {
            path.name.push('_');
        }
        columns.push(path.clone());
        Some(PlanColumn::from_name(path.name))
    };
    Ok(replace_paths(condition, column_for)?.data)
}

/// The paths that an expression takes into these columns.
pub(in crate::sql) fn paths_used(expr: &Physical, columns: &[Column]) -> Vec<ColumnPath> {
    let own = expr.downcast_ref::<ScalarFunctionExpr>().and_then(|call| {
        let root = call.args().first()?.downcast_ref::<expressions::Column>()?;
        Some(ColumnPath { column: columns.get(root.index())?.id, keys: keys_of(call.fun())?.1 })
    });
    own.into_iter().chain(expr.children().into_iter().flat_map(|child| paths_used(child, columns))).collect()
}

/// DataFusion's rules, with ours just before the last, which drops the documents if nothing else needs them.
pub(in crate::sql) fn optimizer_rules() -> Vec<Arc<dyn OptimizerRule + Send + Sync>> {
    let mut rules = Optimizer::new().rules;
    rules.insert(rules.len().saturating_sub(1), Arc::new(ScanPaths));
    rules
}

#[derive(Debug)]
pub(in crate::sql) struct ScanPaths;

impl OptimizerRule for ScanPaths {
    fn name(&self) -> &str {
        "scan_paths"
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        let mut reads_documents = false;
        plan.apply_with_subqueries(|step| {
            reads_documents |= matches!(step, LogicalPlan::TableScan(_))
                && step.schema().fields().iter().any(|field| kind_of(field.data_type()).is_some());
            Ok(TreeNodeRecursion::Continue)
        })?;
        if !reads_documents {
            return Ok(Transformed::no(plan));
        }
        plan.transform_up_with_subqueries(|step| scan_paths_of(step, config))
    }
}

fn scan_paths_of(mut step: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
    let names_its_results = match step {
        LogicalPlan::Projection(_) | LogicalPlan::Aggregate(_) => true,
        LogicalPlan::Filter(_) | LogicalPlan::Sort(_) | LogicalPlan::Join(_) => false,
        _ => return Ok(Transformed::no(step)),
    };
    let mut wanted = Vec::new();
    step.apply_expressions(|expr| {
        expr.apply(|node| {
            wanted.extend(keyed(node).map(|(_, path)| path).filter(|path| !wanted.contains(path)));
            Ok(if wanted.len() < MAX_PATHS_OF_STEP { TreeNodeRecursion::Continue } else { TreeNodeRecursion::Stop })
        })
    })?;
    let (results, mut scanned) = (step.schema().clone(), Vec::new());
    for path in wanted {
        let name = config.alias_generator().next(&format!("PATH${}", path.1.join(".")));
        step = step.map_children(|input| expose(input, &path, &name))?.data;
        scanned.extend(step.inputs().into_iter().find_map(|input| named(input, &name)).map(|column| (path, column)));
    }
    if scanned.is_empty() {
        return Ok(Transformed::no(step));
    }
    let column_for = |wanted: Keyed| scanned.iter().find(|(path, _)| *path == wanted).map(|(_, column)| column.clone());
    let replace = |expr: Expr| {
        let name = names_its_results.then(|| NamePreserver::new_for_projection().save(&expr));
        let restore = |expr| if let Some(name) = name { name.restore(expr) } else { expr };
        Ok(replace_paths(expr, column_for)?.update_data(restore))
    };
    let each =
        |expr: Expr| if matches!(expr, Expr::GroupingSet(_)) { expr.map_children(replace) } else { replace(expr) };
    let step = step.map_expressions(each)?.data;
    Ok(Transformed::yes(match names_its_results {
        true => step,
        false => LogicalPlan::Projection(Projection::new_from_schema(Arc::new(step.recompute_schema()?), results)),
    }))
}

fn named(plan: &LogicalPlan, name: &str) -> Option<PlanColumn> {
    plan.schema().columns_with_unqualified_name(name).pop()
}

/// Adds the path to a plan's results under `name`, if its column comes unchanged from a table.
fn expose(plan: LogicalPlan, path: &Keyed, name: &str) -> Result<Transformed<LogicalPlan>> {
    let Some(position) = plan.schema().maybe_index_of_column(&path.0) else { return Ok(Transformed::no(plan)) };
    let root = match &plan {
        LogicalPlan::TableScan(scan) => {
            let widened = scan_with(scan, path, name)?;
            return Ok(widened.map_or(Transformed::no(plan), |scan| Transformed::yes(LogicalPlan::TableScan(scan))));
        }
        LogicalPlan::Filter(_) | LogicalPlan::Sort(_) | LogicalPlan::Limit(_) | LogicalPlan::Join(_) => path.0.clone(),
        LogicalPlan::SubqueryAlias(alias) => alias.input.schema().qualified_field(position).into(),
        LogicalPlan::Projection(projection) => match projection.expr[position].clone().unalias_nested().data {
            Expr::Column(inner) => inner,
            _ => return Ok(Transformed::no(plan)),
        },
        _ => return Ok(Transformed::no(plan)),
    };
    plan.map_children(|input| expose(input, &(root.clone(), path.1.clone()), name)).and_then(|widened| {
        match widened.data {
            plan if !widened.transformed => Ok(Transformed::no(plan)),
            LogicalPlan::Projection(Projection { mut expr, input, .. }) => {
                expr.extend(named(&input, name).map(Expr::Column));
                Projection::try_new(expr, input).map(LogicalPlan::Projection).map(Transformed::yes)
            }
            plan => plan.recompute_schema().map(Transformed::yes),
        }
    })
}

fn scan_with(scan: &TableScan, (root, keys): &Keyed, name: &str) -> Result<Option<TableScan>> {
    let Ok(provider) = source_as_provider(&scan.source) else { return Ok(None) };
    let Some(mut provider) = provider.downcast_ref::<Provider>().cloned() else { return Ok(None) };
    let Some(root) = provider.columns.iter().find(|column| column.name == root.name) else { return Ok(None) };
    let (path, count) = (Column { name: name.to_owned(), ..root.at_keys(keys.clone()) }, provider.columns.len());
    provider.columns.push(path);
    provider.schema = arrow_schema(&provider.columns);
    let projection = scan.projection.as_ref().map(|kept| [&kept[..], &[count]].concat());
    let scan = TableScan { source: provider_as_source(Arc::new(provider)), ..scan.clone() };
    TableScanBuilder::from(scan).with_projection(projection).build().map(Some)
}
