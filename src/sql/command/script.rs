//! The syntax tree of Snowflake Scripting.

use std::sync::Arc;

use datafusion::sql::sqlparser::ast::{Expr, ObjectName, Query};

use crate::sql::overload::Argument;
use crate::types::ColumnType;

/// A statement that runs others.
pub(crate) enum Script {
    Block(Block),
    Call { name: ObjectName, arguments: Vec<Argument<Expr>> },
    Immediate { text: Box<Expr>, using: Vec<Expr> },
}

pub(crate) struct Block {
    pub declarations: Vec<Step>,
    pub body: Vec<Step>,
    pub handlers: Vec<Handler>,
}

pub(crate) struct Step {
    pub line: u64,
    pub action: Action,
}

pub(crate) enum Action {
    Block(Block),
    Nothing,
    Declare {
        name: String,
        column_type: Option<ColumnType>,
        value: Option<Source>,
    },
    DeclareResultSet {
        name: String,
        rows: Option<Source>,
    },
    DeclareCursor {
        name: String,
        rows: Source,
    },
    Assign {
        name: String,
        value: Source,
    },
    Choose {
        branches: Vec<(Condition, Vec<Step>)>,
        otherwise: Vec<Step>,
    },
    Loop {
        rounds: Rounds,
        body: Vec<Step>,
        label: Option<String>,
    },
    Jump(Jump),
    Return(Option<Box<Expr>>),
    ReturnTable(Source),
    /// Without an exception, raises the one that is being handled.
    Raise(Option<Arc<Exception>>),
    Open {
        cursor: String,
        using: Vec<Expr>,
    },
    Fetch {
        cursor: String,
        into: Vec<String>,
    },
    Close {
        cursor: String,
    },
    Sql {
        statement: Sql,
        into: Vec<String>,
    },
}

pub(crate) struct Condition {
    pub line: u64,
    pub test: Box<Expr>,
}

pub(crate) enum Rounds {
    Endless,
    While(Condition),
    Until(Condition),
    Counted { name: String, first: Box<Expr>, last: Box<Expr>, is_reversed: bool },
    Rows { name: String, rows: Source },
}

/// BREAK, or CONTINUE.
#[derive(Clone)]
pub(crate) struct Jump {
    pub leaves: bool,
    pub label: Option<String>,
}

/// What gives a variable its value, or a result set or cursor its rows.
#[derive(Clone)]
pub(crate) enum Source {
    /// With its text. Where rows are wanted, it is a query in brackets or a name.
    Expression(Box<Expr>, String),
    Statement(Sql),
}

#[derive(Clone)]
pub(crate) struct Sql {
    pub text: String,
    /// A query is kept without its INTO. Any other statement is read from the text each time it runs.
    pub query: Option<Box<Query>>,
}

pub(crate) struct Handler {
    pub catches: Vec<Catch>,
    pub body: Vec<Step>,
}

/// A kind of failure.
#[derive(Clone)]
pub(crate) enum Catch {
    Statement,
    Expression,
    Declared(Arc<Exception>),
    Any,
}

pub(crate) struct Exception {
    pub name: String,
    pub code: i16,
    pub message: String,
}
