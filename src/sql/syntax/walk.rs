//! Walks over a syntax tree.
//!
//! The parser's library compiles its traversal of the whole grammar anew for each type of visitor, which is half a
//! megabyte of code. So all callers share these two.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{Expr, ObjectName, Query, TableFactor, Visit, VisitMut, Visitor, VisitorMut};

use crate::error::{Error, Result};

#[derive(Clone, Copy)]
pub(crate) enum Node<'a> {
    Query(&'a Query),
    Table(&'a TableFactor),
    Relation(&'a ObjectName),
    Expr(&'a Expr),
}

/// Shows each node before those inside it, and stops at the first error.
pub(crate) fn walk(tree: &impl Visit, mut see: impl FnMut(Node<'_>) -> Result<()>) -> Result<()> {
    tree.visit(&mut Reader(&mut see)).break_value().map_or(Ok(()), Err)
}

pub(crate) fn for_each_node(tree: &impl Visit, mut see: impl FnMut(Node<'_>)) {
    _ = walk(tree, |node| {
        see(node);
        Ok(())
    });
}

pub(crate) fn any_node(tree: &impl Visit, holds: impl Fn(Node<'_>) -> bool) -> bool {
    let mut found = false;
    for_each_node(tree, |node| found |= holds(node));
    found
}

/// Offers each expression after those inside it, and tells whether it is in a subquery.
pub(crate) fn rewrite(tree: &mut impl VisitMut, mut change: impl FnMut(&mut Expr, bool) -> Result<()>) -> Result<()> {
    tree.visit(&mut Rewriter { change: &mut change, subquery_depth: 0 }).break_value().map_or(Ok(()), Err)
}

fn flow(outcome: Result<()>) -> ControlFlow<Error> {
    outcome.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

struct Reader<'a>(&'a mut dyn FnMut(Node<'_>) -> Result<()>);

impl Visitor for Reader<'_> {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Error> {
        flow(self.0(Node::Query(query)))
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<Error> {
        flow(self.0(Node::Table(table)))
    }

    fn pre_visit_relation(&mut self, name: &ObjectName) -> ControlFlow<Error> {
        flow(self.0(Node::Relation(name)))
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<Error> {
        flow(self.0(Node::Expr(expr)))
    }
}

struct Rewriter<'a> {
    change: &'a mut dyn FnMut(&mut Expr, bool) -> Result<()>,
    subquery_depth: usize,
}

impl VisitorMut for Rewriter<'_> {
    type Break = Error;

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<Error> {
        self.subquery_depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<Error> {
        self.subquery_depth -= 1;
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        flow((self.change)(expr, self.subquery_depth > 0))
    }
}
