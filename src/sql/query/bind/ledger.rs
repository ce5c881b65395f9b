//! What binding a statement has used so far: names, depth and size.
//!
//! Aliases, CTEs and views are copied to where they are used, so a short statement can describe an enormous plan.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan, ScalarUDF};

use super::subquery::subquery_of;
use super::typed::Typed;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{MAX_EXPRESSION_DEPTH, MAX_SUBQUERY_DEPTH, MAX_TABLES};
use crate::sql::query::kernels::Opaque;

const MAX_INLINED_NODES: usize = 500;
/// Costs are in copied nodes of expressions.
const TABLE_COST: usize = 200;
const PLAN_NODE_COST: usize = 10;
const FUNCTION_COST: usize = 50;
const BODY_BYTES_PER_NODE: usize = 16;

#[derive(Default)]
pub(crate) struct Ledger {
    names: Cell<usize>,
    source_columns: RefCell<HashSet<String>>,
    depth: Cell<usize>,
    subquery_depth: Cell<usize>,
    /// How many subqueries in expressions there have been.
    pub subqueries: Cell<usize>,
    cost: Cell<usize>,
    /// The last field, as in `$3`, that a query of a stage has mentioned.
    pub(super) staged_fields: Cell<usize>,
    /// Whether WHERE, HAVING or QUALIFY is being bound.
    pub(super) is_in_filter: Cell<bool>,
    /// Whether a function's body has needed a constant, and been given NULL.
    pub(super) has_null_constant: Cell<bool>,
    /// The nodes that each computed column would have if the columns it reads were written out too.
    inlined_nodes: RefCell<HashMap<String, usize>>,
}

/// One level of depth, given back when dropped.
pub(super) struct Level<'a>(&'a Cell<usize>);

impl<'a> Level<'a> {
    fn enter(depth: &'a Cell<usize>, limit: usize, what: &str) -> Result<Self> {
        if depth.get() >= limit {
            let message = format!("{what} are nested more than {limit} deep; regroup them, or split the statement");
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
        depth.update(|depth| depth + 1);
        Ok(Self(depth))
    }
}

impl Drop for Level<'_> {
    fn drop(&mut self) {
        self.0.update(|depth| depth - 1);
    }
}

impl Ledger {
    /// Whether no other table in the statement has had a column of this name.
    pub(super) fn is_first_column_named(&self, name: &str) -> bool {
        self.source_columns.borrow_mut().insert(name.to_owned())
    }

    /// `hint` is for people who read plans.
    pub fn unique_name(&self, hint: &str) -> String {
        self.names.update(|count| count + 1);
        format!("{}#{}", hint.chars().take(40).collect::<String>(), self.names.get())
    }

    /// Names a computed column. The optimiser moves a filter down by writing out the columns it reads, which can double
    /// its size at each subquery; so a column that has grown large is hidden from that.
    pub(super) fn define(&self, hint: &str, value: Expr) -> Result<Expr> {
        let mut inlined_nodes = self.inlined_nodes.borrow_mut();
        let mut nodes = 0;
        value.apply(|node| {
            nodes += node.try_as_col().and_then(|column| inlined_nodes.get(&column.name)).unwrap_or(&1);
            Ok(TreeNodeRecursion::Continue)
        })?;
        let name = self.unique_name(hint);
        if nodes > MAX_INLINED_NODES {
            return Ok(ScalarUDF::from(Opaque).call(vec![value]).alias(name));
        }
        inlined_nodes.insert(name.clone(), nodes);
        Ok(value.alias(name))
    }

    pub(super) fn descend(&self) -> Result<Level<'_>> {
        if self.depth.get() == 0 {
            self.cost.set(0);
        }
        Level::enter(&self.depth, MAX_EXPRESSION_DEPTH, "operators, calls and views")
    }

    pub(super) fn enter_subquery(&self) -> Result<Level<'_>> {
        self.spend(TABLE_COST / 2)?;
        self.subqueries.update(|count| count + 1);
        Level::enter(&self.subquery_depth, MAX_SUBQUERY_DEPTH, "subqueries in expressions")
    }

    pub(super) fn count_table(&self) -> Result<()> {
        self.spend(TABLE_COST)
    }

    pub(super) fn count_function(&self, body_bytes: usize) -> Result<()> {
        self.spend(FUNCTION_COST + body_bytes / BODY_BYTES_PER_NODE)
    }

    pub(super) fn copy(&self, value: &Typed) -> Result<Typed> {
        Ok(Typed::new(self.copy_expr(&value.expr)?, value.data_type.clone()))
    }

    pub(super) fn copy_expr(&self, value: &Expr) -> Result<Expr> {
        if !matches!(value, Expr::Column(_) | Expr::Literal(..)) {
            value.apply(|node| {
                self.spend(1)?;
                subquery_of(node).map(|subquery| self.copy_plan(&subquery.subquery)).transpose()?;
                Ok(TreeNodeRecursion::Continue)
            })?;
        }
        Ok(value.clone())
    }

    pub(super) fn copy_plan(&self, plan: &LogicalPlan) -> Result<LogicalPlan> {
        plan.apply_with_subqueries(|_| Ok(self.spend(PLAN_NODE_COST).map(|()| TreeNodeRecursion::Continue)?))?;
        Ok(plan.clone())
    }

    fn spend(&self, cost: usize) -> Result<()> {
        self.cost.update(|spent| spent + cost);
        if self.cost.get() > MAX_TABLES * TABLE_COST {
            let message = format!(
                "the query is too large once its aliases, CTEs and functions are expanded (the limit is that of \
                 {MAX_TABLES} tables); store a part of it in a table first"
            );
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
        Ok(())
    }
}
