//! Conditions on rows, as callers write them.

use super::Filter;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::MAX_PREDICATE_DEPTH;
use crate::types::{Column, Identifier, Value, find_column};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comparison {
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

/// A condition on rows, with SQL's logic: comparing with NULL is neither true nor false, so neither a
/// predicate nor its negation (`!`) keeps such a row.
///
/// ```
/// use firndb::col;
///
/// let recent_bargains = col("day").ge("2026-01-01").and(col("price").lt(10).or(!col("coupon").is_null()));
/// ```
#[derive(Clone, Debug)]
pub struct Predicate {
    node: Node,
    depth: usize,
}

#[derive(Clone, Debug)]
enum Node {
    Compare(String, Comparison, Value),
    In(String, Vec<Value>),
    StartsWith(String, String),
    Contains(String, String),
    IsNull(String),
    Not(Box<Node>),
    And(Vec<Node>),
    Or(Vec<Node>),
    TooDeep,
}

/// Names a column, to begin a [`Predicate`]. If no column has exactly this name, it means the only one that
/// differs in case.
pub fn col(name: impl Into<String>) -> ColumnRef {
    ColumnRef(name.into())
}

/// A column about to be tested. See [`col`].
#[derive(Clone, Debug)]
pub struct ColumnRef(String);

impl ColumnRef {
    /// Equal to the value.
    pub fn eq(self, value: impl Into<Value>) -> Predicate {
        self.is_in([value])
    }

    /// Not equal to the value.
    pub fn ne(self, value: impl Into<Value>) -> Predicate {
        !self.eq(value)
    }

    /// Less than the value.
    pub fn lt(self, value: impl Into<Value>) -> Predicate {
        self.compare(Comparison::Less, value.into())
    }

    /// At most the value.
    pub fn le(self, value: impl Into<Value>) -> Predicate {
        self.compare(Comparison::LessOrEqual, value.into())
    }

    /// Greater than the value.
    pub fn gt(self, value: impl Into<Value>) -> Predicate {
        self.compare(Comparison::Greater, value.into())
    }

    /// At least the value.
    pub fn ge(self, value: impl Into<Value>) -> Predicate {
        self.compare(Comparison::GreaterOrEqual, value.into())
    }

    /// From `low` to `high`, both included.
    pub fn between(self, low: impl Into<Value>, high: impl Into<Value>) -> Predicate {
        self.clone().ge(low).and(self.le(high))
    }

    /// Equal to one of the values.
    pub fn is_in(self, values: impl IntoIterator<Item = impl Into<Value>>) -> Predicate {
        Predicate::new(Node::In(self.0, values.into_iter().map(Into::into).collect()), 0)
    }

    /// A string that begins with `prefix`.
    pub fn starts_with(self, prefix: impl Into<String>) -> Predicate {
        Predicate::new(Node::StartsWith(self.0, prefix.into()), 0)
    }

    /// A string in which `text` occurs.
    pub fn contains(self, text: impl Into<String>) -> Predicate {
        Predicate::new(Node::Contains(self.0, text.into()), 0)
    }

    /// NULL.
    pub fn is_null(self) -> Predicate {
        Predicate::new(Node::IsNull(self.0), 0)
    }

    fn compare(self, comparison: Comparison, value: Value) -> Predicate {
        Predicate::new(Node::Compare(self.0, comparison, value), 0)
    }
}

impl Predicate {
    /// True for every row.
    pub fn all() -> Self {
        Self::new(Node::And(Vec::new()), 0)
    }

    /// Both are true.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        match self.node {
            Node::And(earlier) => Self::new(Node::And(with(earlier, other.node)), self.depth.max(other.depth + 1)),
            first => Self::new(Node::And(vec![first, other.node]), self.depth.max(other.depth) + 1),
        }
    }

    /// Either is true.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        match self.node {
            Node::Or(earlier) => Self::new(Node::Or(with(earlier, other.node)), self.depth.max(other.depth + 1)),
            first => Self::new(Node::Or(vec![first, other.node]), self.depth.max(other.depth) + 1),
        }
    }

    /// Too deep a tree is cut off as it is built, since even dropping one would overflow the stack.
    fn new(node: Node, depth: usize) -> Self {
        Self { node: if depth > MAX_PREDICATE_DEPTH { Node::TooDeep } else { node }, depth }
    }

    pub(crate) fn bind(&self, columns: &[Column]) -> Result<Filter> {
        self.node.bind(columns, false)
    }
}

fn with(mut nodes: Vec<Node>, last: Node) -> Vec<Node> {
    nodes.push(last);
    nodes
}

impl std::ops::Not for Predicate {
    type Output = Self;

    fn not(self) -> Self {
        Self::new(Node::Not(Box::new(self.node)), self.depth + 1)
    }
}

impl Node {
    /// The filter for the rows where this is true or, if `negated`, false.
    fn bind(&self, columns: &[Column], negated: bool) -> Result<Filter> {
        let column = |name: &str| find_column(columns, &Identifier::lenient(name)).map(|position| &columns[position]);
        let bind_all =
            |nodes: &[Self]| nodes.iter().map(|node| node.bind(columns, negated)).collect::<Result<Vec<_>>>();
        match self {
            Self::Compare(name, comparison, value) => Filter::compare(column(name)?, *comparison, value, negated),
            Self::In(name, values) => Filter::is_in(column(name)?, values, negated),
            Self::StartsWith(name, prefix) => Filter::starts_with(column(name)?, prefix, negated),
            Self::Contains(name, text) => Filter::contains(column(name)?, text, negated),
            Self::IsNull(name) => Ok(Filter::is_null(column(name)?, negated)),
            Self::Not(inner) => inner.bind(columns, !negated),
            Self::And(nodes) | Self::Or(nodes) if matches!(self, Self::And(_)) != negated => {
                bind_all(nodes).map(Filter::and)
            }
            Self::And(nodes) | Self::Or(nodes) => bind_all(nodes).map(Filter::or),
            Self::TooDeep => Err(Error::new(
                ErrorKind::LimitExceeded,
                format!("a predicate can be nested {MAX_PREDICATE_DEPTH} deep; flatten this one"),
            )),
        }
    }
}
