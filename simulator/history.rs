//! A history as plain data. It knows neither the engine nor the reference, so anything can run it.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

/// A table in the second schema has that in its name, as in `X.T`.
pub type Name = &'static str;

/// The second schema, which begins as a clone of the first.
pub const COPY_SCHEMA: Name = "X";

/// NULL, or a rank up to [`MAX_RANK`]. Each type of column spells ranks as its own values, in the same order.
pub type Cell = Option<u8>;
pub const MAX_RANK: u8 = 12;

/// A step's number, and the state just after it. Steps keep their numbers while a history shrinks.
pub type Moment = usize;

/// One of the connections that hold transactions open. `None` commits at once.
pub type Session = Option<usize>;
pub const SESSIONS: usize = 2;

#[derive(Clone, Debug)]
pub struct History(pub Vec<Step>);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub struct Step {
    pub number: Moment,
    pub op: Op,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub enum Op {
    Create {
        table: Name,
        columns: Vec<Column>,
        partition_rows: u32,
        retention: u32,
        failsafe: u32,
        replace: bool,
    },
    Clone {
        table: Name,
        source: Target,
        at: Point,
    },
    Drop(Name),
    Undrop(Name),
    Alter(Name, Alter),
    /// Makes [`COPY_SCHEMA`] from `PUBLIC`.
    CloneSchema(Point),
    DropSchema,
    UndropSchema,
    /// Makes a branch or a tag.
    Fork {
        name: Name,
        is_tag: bool,
        source: Target,
        at: Point,
        retain_days: Option<u32>,
    },
    DropFork {
        table: Name,
        name: Name,
        is_tag: bool,
    },
    CreateStream {
        stream: Name,
        on: Target,
        at: Point,
        append_only: bool,
        initial_rows: bool,
    },
    CloneStream {
        stream: Name,
        source: Name,
    },
    DropStream(Name),
    Write(Session, Target, Write),
    Publish {
        session: Session,
        table: Name,
        branch: Name,
        rebase: bool,
    },
    Consume(Session, Name),
    Begin(usize),
    Commit(usize),
    Rollback(usize),
    Query(Query),
    /// Keeps what a query reads open, to be read again when it is released or the history ends.
    Hold(Query),
    Release,
    MoveClock {
        hours: i64,
    },
    /// Gives the table a key for as long as it takes to recluster it, or one of its branches.
    Recluster(Target),
    /// Gives the table a key for as long as it takes the background service to recluster and vacuum.
    RunService(Name),
    Vacuum,
    Reopen,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub enum Alter {
    AddColumn(Column),
    DropColumn(Name),
    RenameColumn(Name, Name),
    Retype(Name, Type),
    NotNull(Name, bool),
    /// Adds search optimization for equality on a column.
    Index(Name),
    Retention(u32),
    /// The days for which changes wait for a stream.
    Extension(u32),
    Rename(Name),
    Swap(Name),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub enum Write {
    Insert(Batch),
    Overwrite(Batch),
    Update(Name, Cell, Condition),
    Delete(Condition),
    Merge(Merge),
    /// Like a restore, it answers with no counts.
    Truncate,
    Restore(Point),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub struct Merge {
    pub source: Batch,
    pub keys: Vec<Name>,
    pub clauses: Vec<Clause>,
}

/// It fires if both conditions are true. That on a side which has no row is [`Condition::True`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub struct Clause {
    pub when: When,
    pub of_source: Condition,
    pub of_target: Condition,
    pub action: Action,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum When {
    Matched,
    NotMatched,
    NotMatchedBySource,
}

/// What is written: to a new row if the clause is [`When::NotMatched`], and else to the target's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub enum Action {
    /// Every column of the source.
    CopyAll,
    Copy(Name),
    Set(Name, Cell),
    Delete,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub enum Query {
    Rows { session: Session, of: Target, at: Point, filter: Condition },
    Changes { of: Target, from: Point, to: Point, append_only: bool },
    Stream(Name),
}

/// A table, or one of its branches.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub struct Target {
    pub table: Name,
    pub branch: Option<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub enum Point {
    Now,
    Version(Moment),
    Time(Moment),
    Statement(Moment),
    BeforeStatement(Moment),
    Tag(Name),
    Branch(Name),
    Stream(Name),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub struct Column {
    pub name: Name,
    pub of_type: Type,
    pub default: Cell,
    pub not_null: bool,
}

/// Numbers and strings hold the ranks up to their width.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Type {
    Int,
    Float,
    Date,
    Number(u8),
    Text(u8),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub struct Batch {
    pub columns: Vec<Name>,
    pub rows: Vec<Vec<Cell>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub enum Condition {
    True,
    Compare(Name, #[serde(with = "SavedOrdering")] Ordering, u8),
    IsNull(Name),
    Not(Box<Condition>),
    And(Box<[Condition; 2]>),
    Or(Box<[Condition; 2]>),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Ordering")]
enum SavedOrdering {
    Less,
    Equal,
    Greater,
}

/// What a step that succeeds gives. It does not tell the width of strings, which all appear as the widest.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer<Id> {
    Done,
    Counts { inserted: u64, updated: u64, deleted: u64 },
    Rows { columns: Vec<(String, Type)>, lines: Vec<Line<Id>> },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line<Id> {
    pub id: Id,
    pub role: Role,
    pub cells: Vec<Cell>,
}

/// Why a line is in an answer: as a row of a table, or as a change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Row,
    Deleted,
    BeforeUpdate,
    AfterUpdate,
    Inserted,
}

/// Why a step fails.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    Invalid,
    NameInUse,
    Locked,
    Conflict,
    Unavailable,
}

impl Clause {
    /// Whether the Rust API lacks it.
    pub fn needs_sql(&self) -> bool {
        self.when == When::NotMatchedBySource
            || !matches!((&self.of_target, self.action), (Condition::True, Action::CopyAll | Action::Delete))
    }
}

impl Target {
    pub fn main(table: Name) -> Self {
        Self { table, branch: None }
    }
}

impl Query {
    pub fn all_rows(session: Session, of: Target, at: Point) -> Self {
        Self::Rows { session, of, at, filter: Condition::True }
    }
}
