//! Prints a history for people, one step to a line, and saves it as a script that replays. Values appear as ranks.

use std::cmp::Ordering;
use std::fmt::{Display, Formatter, Result};

use super::history::*;

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn cell(cell: &Cell) -> String {
    cell.map_or("null".into(), |rank| rank.to_string())
}

fn flag(is_set: bool, text: &str) -> &str {
    if is_set { text } else { "" }
}

fn within(session: &Session) -> String {
    session.map(|session| format!("[{session}] ")).unwrap_or_default()
}

fn fork_kind(is_tag: bool) -> &'static str {
    if is_tag { "tag" } else { "branch" }
}

impl History {
    /// Each step is a line of JSON, under a comment that says it in words.
    pub fn to_script(&self) -> String {
        self.0.iter().map(|step| format!("# {}\n{}\n", step.op, serde_json::to_string(step).unwrap())).collect()
    }

    /// The names in the history are borrowed from the script.
    pub fn from_script(script: &'static str) -> std::result::Result<Self, String> {
        let steps = script.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty() && !line.starts_with('#'));
        let parse = |(line, number)| serde_json::from_str(line).map_err(|error| format!("line {number}: {error}"));
        steps.map(parse).collect::<std::result::Result<_, _>>().map(Self)
    }
}

impl Op {
    /// The name under which steps like this one are counted.
    pub fn kind(&self) -> String {
        let text = match self {
            Self::Write(_, _, write) => format!("{write:?}"),
            Self::Alter(_, change) => format!("{change:?}"),
            other => format!("{other:?}"),
        };
        text.chars().take_while(char::is_ascii_alphabetic).collect()
    }
}

impl Display for History {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        self.0.iter().try_for_each(|step| writeln!(f, "{:3}  {}", step.number, step.op))
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Create { table, columns, partition_rows, retention, failsafe, replace } => write!(
                f,
                "create {}{table} ({}) partition_rows {partition_rows} retention {retention} failsafe {failsafe}",
                flag(*replace, "or replace "),
                list(columns)
            ),
            Self::Clone { table, source, at } => write!(f, "create {table} clone {source} at {at:?}"),
            Self::Drop(table) => write!(f, "drop {table}"),
            Self::Undrop(table) => write!(f, "undrop {table}"),
            Self::Alter(table, Alter::AddColumn(column)) => write!(f, "alter {table} add {column}"),
            Self::Alter(table, change) => write!(f, "alter {table} {change:?}"),
            Self::CloneSchema(at) => write!(f, "create schema {COPY_SCHEMA} clone PUBLIC at {at:?}"),
            Self::DropSchema => write!(f, "drop schema {COPY_SCHEMA}"),
            Self::UndropSchema => write!(f, "undrop schema {COPY_SCHEMA}"),
            Self::Fork { name, is_tag, source, at, retain_days } => {
                write!(f, "create {} {name} of {source} at {at:?}", fork_kind(*is_tag))?;
                retain_days.map_or(Ok(()), |days| write!(f, " retain {days} days"))
            }
            Self::DropFork { table, name, is_tag } => write!(f, "drop {} {name} of {table}", fork_kind(*is_tag)),
            Self::CreateStream { stream, on, at, append_only, initial_rows } => write!(
                f,
                "create stream {stream} on {on} at {at:?}{}{}",
                flag(*append_only, " append only"),
                flag(*initial_rows, " show initial rows")
            ),
            Self::CloneStream { stream, source } => write!(f, "create stream {stream} clone {source}"),
            Self::DropStream(stream) => write!(f, "drop stream {stream}"),
            Self::Write(session, target, write) => write!(f, "{}{target}: {write}", within(session)),
            Self::Publish { session, table, branch, rebase } => {
                write!(f, "{}publish {table}@{branch}{}", within(session), flag(*rebase, " rebase"))
            }
            Self::Consume(session, stream) => write!(f, "{}consume {stream}", within(session)),
            Self::Begin(session) => write!(f, "[{session}] begin"),
            Self::Commit(session) => write!(f, "[{session}] commit"),
            Self::Rollback(session) => write!(f, "[{session}] rollback"),
            Self::Query(query) => query.fmt(f),
            Self::Hold(query) => write!(f, "hold {query}"),
            Self::Release => f.write_str("release what is held"),
            Self::MoveClock { hours } => write!(f, "move the clock {hours:+} hours"),
            Self::Recluster(target) => write!(f, "recluster {target}"),
            Self::RunService(table) => write!(f, "run the service on {table}"),
            Self::Vacuum => f.write_str("vacuum"),
            Self::Reopen => f.write_str("reopen"),
        }
    }
}

impl Display for Write {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Insert(batch) => write!(f, "insert {batch}"),
            Self::Overwrite(batch) => write!(f, "overwrite {batch}"),
            Self::Update(column, value, condition) => write!(f, "update {column} = {} where {condition}", cell(value)),
            Self::Delete(condition) => write!(f, "delete where {condition}"),
            Self::Merge(Merge { source, keys, clauses }) => {
                write!(f, "merge {source} on {}", list(keys))?;
                clauses.iter().try_for_each(|clause| write!(f, "; {clause}"))
            }
            Self::Truncate => f.write_str("truncate"),
            Self::Restore(at) => write!(f, "restore at {at:?}"),
        }
    }
}

impl Display for Clause {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{:?}", self.when)?;
        for (side, condition) in [("source", &self.of_source), ("target", &self.of_target)] {
            if !matches!(condition, Condition::True) {
                write!(f, " and in the {side} {condition}")?;
            }
        }
        write!(f, " then {:?}", self.action)
    }
}

impl Display for Query {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Rows { session, of, at, filter } => {
                write!(f, "{}read {of} at {at:?} where {filter}", within(session))
            }
            Self::Changes { of, from, to, append_only } => {
                write!(f, "read changes of {of} from {from:?} to {to:?}{}", flag(*append_only, " append only"))
            }
            Self::Stream(stream) => write!(f, "read stream {stream}"),
        }
    }
}

impl Display for Target {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(self.table)?;
        self.branch.map_or(Ok(()), |branch| write!(f, "@{branch}"))
    }
}

impl Display for Column {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{} {:?}{}", self.name, self.of_type, flag(self.not_null, " not null"))?;
        self.default.map_or(Ok(()), |rank| write!(f, " default {rank}"))
    }
}

impl Display for Batch {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let rows = self.rows.iter().map(|row| format!("({})", list(row.iter().map(cell))));
        write!(f, "({}) values {}", list(&self.columns), list(rows))
    }
}

impl Display for Condition {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::True => f.write_str("true"),
            Self::Compare(column, Ordering::Less, rank) => write!(f, "{column} < {rank}"),
            Self::Compare(column, Ordering::Equal, rank) => write!(f, "{column} = {rank}"),
            Self::Compare(column, Ordering::Greater, rank) => write!(f, "{column} > {rank}"),
            Self::IsNull(column) => write!(f, "{column} is null"),
            Self::Not(inner) => write!(f, "not ({inner})"),
            Self::And(both) => write!(f, "({} and {})", both[0], both[1]),
            Self::Or(both) => write!(f, "({} or {})", both[0], both[1]),
        }
    }
}

impl<Id: Display> Display for Answer<Id> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Done => f.write_str("success"),
            Self::Counts { inserted, updated, deleted } => {
                write!(f, "{inserted} inserted, {updated} updated, {deleted} deleted")
            }
            Self::Rows { columns, lines } => {
                write!(f, "{columns:?}")?;
                lines.iter().try_for_each(|Line { id, role, cells }| {
                    write!(f, "\n    {role:?} #{id} ({})", list(cells.iter().map(cell)))
                })
            }
        }
    }
}
