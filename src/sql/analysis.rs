//! What can be learnt from SQL without planning it.

use datafusion::sql::sqlparser::ast::TableFactor;

use super::command::{self, Command};
use super::syntax::{self, Node, with_deep_stack};
use crate::error::{Error, Result};
use crate::types::Name;

/// The names after FROM and JOIN, those of CTEs included. Anything but a query of the present is refused.
pub(crate) fn tables_named(sql: &str) -> Result<Vec<Name>> {
    with_deep_stack(|| {
        let Command::Query(query) = command::parse(sql)? else {
            return Err(Error::invalid("this is not a query; a workload holds only SELECT statements"));
        };
        let mut tables = Vec::new();
        syntax::walk(&query, |node| match node {
            Node::Table(TableFactor::Table { name, args: None, version: Some(_), .. }) => Err(Error::unsupported(
                format!("only the present rows of {name} can be measured; leave out AT, BEFORE and CHANGES"),
            )),
            Node::Table(TableFactor::Table { name, args: None, .. }) => syntax::name(name).map(|it| tables.push(it)),
            _ => Ok(()),
        })?;
        Ok(tables)
    })
}

/// A key written as `a, b`, `(a, b)` or `HILBERT(a, b)`, as it can follow CLUSTER BY. Any other text is refused.
pub(crate) fn key_clause(key: &str) -> Result<String> {
    let (key, parse) = (key.trim(), |clause: &str| with_deep_stack(|| command::parse_cluster_key(clause)));
    let clause = if parse(key).is_ok() { key.to_owned() } else { format!("({key})") };
    parse(&clause).map(|_| clause)
}
