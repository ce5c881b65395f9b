//! What can be learnt from SQL without planning it.

use std::ops::ControlFlow;

use datafusion::sql::sqlparser::ast::{TableFactor, Visit, Visitor};

use super::command::{self, Command};
use super::syntax::{self, with_deep_stack};
use crate::error::{Error, Result};
use crate::types::Name;

/// The names after FROM and JOIN, those of CTEs included. Anything but a query of the present is refused.
pub(crate) fn tables_named(sql: &str) -> Result<Vec<Name>> {
    with_deep_stack(|| {
        let Command::Query(query) = command::parse(sql)? else {
            return Err(Error::invalid("this is not a query; a workload holds only SELECT statements"));
        };
        let mut tables = Tables(Vec::new());
        query.visit(&mut tables).break_value().map_or(Ok(tables.0), Err)
    })
}

struct Tables(Vec<Name>);

impl Visitor for Tables {
    type Break = Error;

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<Error> {
        let TableFactor::Table { name, args: None, version, .. } = factor else { return ControlFlow::Continue(()) };
        if version.is_some() {
            return ControlFlow::Break(Error::unsupported(format!(
                "only the present rows of {name} can be measured; leave out AT, BEFORE and CHANGES"
            )));
        }
        syntax::name(name).map(|name| self.0.push(name)).map_or_else(ControlFlow::Break, ControlFlow::Continue)
    }
}

/// A key written as `a, b`, `(a, b)` or `HILBERT(a, b)`, as it can follow CLUSTER BY. Any other text is refused.
pub(crate) fn key_clause(key: &str) -> Result<String> {
    let (key, parse) = (key.trim(), |clause: &str| with_deep_stack(|| command::parse_cluster_key(clause)));
    let clause = if parse(key).is_ok() { key.to_owned() } else { format!("({key})") };
    parse(&clause).map(|_| clause)
}
