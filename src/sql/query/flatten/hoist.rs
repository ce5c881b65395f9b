//! Follows paths into a row's values before FLATTEN repeats the row.
//!
//! In `SELECT v:id FROM t, LATERAL FLATTEN(v:items)` the whole of `v` would otherwise be copied for each of its own
//! items. A path cannot fail, so it may be followed for rows that are later dropped; a cast of it stays where it is.

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, Result};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, JoinType, LogicalPlan, Projection};
use datafusion::optimizer::AnalyzerRule;

use super::Flatten;
use crate::sql::functions::Path;
use crate::types::variant::Step;

#[derive(Debug)]
pub(in crate::sql::query) struct HoistPaths;

impl AnalyzerRule for HoistPaths {
    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let (mut hoisted, mut has_flatten) = (0, false);
        let rewritten = plan.transform_up_with_subqueries(|step| {
            has_flatten |= Flatten::of(&step).is_some();
            if has_flatten { hoist_from(step, &mut hoisted) } else { Ok(Transformed::no(step)) }
        });
        Ok(rewritten?.data)
    }

    fn name(&self) -> &str {
        "HoistPaths"
    }
}

fn hoist_from(step: LogicalPlan, hoisted: &mut usize) -> Result<Transformed<LogicalPlan>> {
    use LogicalPlan::{Aggregate, Filter, Join, Projection, Window};
    let is_rewritable = match &step {
        Aggregate(aggregate) => !aggregate.group_expr.iter().any(|key| matches!(key, Expr::GroupingSet(_))),
        other => matches!(other, Projection(_) | Filter(_) | Window(_) | Join(_)),
    };
    if !is_rewritable {
        return Ok(Transformed::no(step));
    }
    let mut inputs: Vec<LogicalPlan> = step.inputs().into_iter().cloned().collect();
    let (names, before, mut exprs) = (NamePreserver::new(&step), *hoisted, Vec::new());
    for expr in step.expressions() {
        let name = names.save(&expr);
        let replaced = expr.transform_down(|node| {
            let Some((Expr::Column(column), steps)) = Path::uncast(&node) else { return Ok(Transformed::no(node)) };
            let wanted = Wanted { steps, name: format!("PATH@{hoisted}") };
            for input in &mut inputs {
                if let Some(wider) = wanted.added_to(input, column)? {
                    (*input, *hoisted) = (wider, *hoisted + 1);
                    return Ok(Transformed::yes(wanted.column_of(input)?));
                }
            }
            Ok(Transformed::no(node))
        });
        exprs.push(name.restore(replaced?.data));
    }
    if *hoisted == before {
        return Ok(Transformed::no(step));
    }
    let rebuilt = step.with_new_exprs(exprs, inputs)?;
    let is_wider = rebuilt.schema().fields().len() > step.schema().fields().len();
    Ok(Transformed::yes(if is_wider { project(columns(&step), rebuilt)? } else { rebuilt }))
}

/// A path, and the name of the column that is to hold its value.
struct Wanted<'a> {
    steps: &'a [Step],
    name: String,
}

impl Wanted<'_> {
    /// The plan with one more column for the path into `root`, if a FLATTEN in it repeats `root`.
    fn added_to(&self, plan: &LogicalPlan, root: &Column) -> Result<Option<LogicalPlan>> {
        let Some(at) = plan.schema().maybe_index_of_column(root) else { return Ok(None) };
        if let Some(Flatten { input, options, .. }) = Flatten::of(plan) {
            if options.part(&root.name).is_some() {
                return Ok(None);
            }
            let path = Path::call(Expr::Column(root.clone()), self.steps, None).alias(&self.name);
            let here = || project(columns(input).chain([path]), input.clone());
            return Flatten::plan(self.added_to(input, root)?.map_or_else(here, Ok)?, Arc::clone(options)).map(Some);
        }
        let root = match plan {
            LogicalPlan::Projection(projection) => match projection.expr[at].clone().unalias() {
                Expr::Column(inner) => inner,
                _ => return Ok(None),
            },
            LogicalPlan::SubqueryAlias(alias) => alias.input.schema().qualified_field(at).into(),
            LogicalPlan::Join(join) if matches!(join.join_type, JoinType::Inner | JoinType::Left) => root.clone(),
            LogicalPlan::Filter(_) => root.clone(),
            _ => return Ok(None),
        };
        let mut inputs: Vec<LogicalPlan> = plan.inputs().into_iter().cloned().collect();
        for input in &mut inputs {
            let Some(wider) = self.added_to(input, &root)? else { continue };
            if let LogicalPlan::Projection(projection) = plan {
                return project(projection.expr.iter().cloned().chain([self.column_of(&wider)?]), wider).map(Some);
            }
            *input = wider;
            return plan.with_new_exprs(plan.expressions(), inputs).map(Some);
        }
        Ok(None)
    }

    fn column_of(&self, plan: &LogicalPlan) -> Result<Expr> {
        Ok(Expr::Column(plan.schema().qualified_field_with_unqualified_name(&self.name)?.into()))
    }
}

fn columns(plan: &LogicalPlan) -> impl Iterator<Item = Expr> {
    plan.schema().columns().into_iter().map(Expr::Column)
}

fn project(exprs: impl Iterator<Item = Expr>, input: LogicalPlan) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Projection(Projection::try_new(exprs.collect(), input.into())?))
}
