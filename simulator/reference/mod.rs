//! What every history should give, worked out the slow and obvious way, with nothing from the engine.
//!
//! A table, branch or tag is a list of versions, and a version is all of its rows. Nothing is ever removed:
//! expiry only decides what may be asked for, so a vacuum does nothing here.

mod merge;
mod objects;
mod reading;
mod rows;
mod schemas;
mod writing;

use std::collections::BTreeMap;
use std::rc::Rc;

pub use rows::RowId;
use rows::{Columns, Row, Rows};
use schemas::Schemas;
use writing::Transaction;

use super::history::*;

const HOUR_SECONDS: i64 = 3600;
const DAY_SECONDS: i64 = 24 * HOUR_SECONDS;
const STREAM_EXTENSION_DAYS: u32 = 14;

/// Why a step gives no answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    Refused(Refusal),
    /// It names something that is not there, or no rule settles its result. It is not run.
    Skipped,
}

/// A table, branch or tag, as a target and the point that is its present.
pub type Head = (Target, Point);

type Verdict<T> = Result<T, Stop>;

fn require(holds: bool, refusal: Refusal) -> Verdict<()> {
    if holds { Ok(()) } else { Err(Stop::Refused(refusal)) }
}

fn skip_unless(holds: bool) -> Verdict<()> {
    if holds { Ok(()) } else { Err(Stop::Skipped) }
}

/// Whether history past its retention is served where the engine may either serve it rightly or refuse it.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Grace {
    #[default]
    Given,
    Withheld,
}

#[derive(Clone, Default)]
pub struct Reference {
    moment: Moment,
    /// In seconds. It ticks at each step and may be set back.
    pub clock: i64,
    /// When each step ran. Unlike the clock, this never goes back.
    times: BTreeMap<Moment, i64>,
    /// The steps that wrote and committed by themselves, and so can be named as statements.
    statements: Vec<Moment>,
    grace: Grace,
    last_id: u32,
    schemas: Schemas,
    tables: Vec<Table>,
    logs: Vec<Log>,
    streams: BTreeMap<Name, Stream>,
    sessions: [Option<Transaction>; SESSIONS],
}

#[derive(Clone)]
struct Table {
    name: Name,
    columns: Vec<(Moment, Rc<Columns>)>,
    retention: u32,
    extension: u32,
    dropped: Option<Moment>,
    /// The last moment that has ever been beyond retention.
    expired: Moment,
    /// When its rows were last held to a new constraint.
    constrained: Moment,
}

/// The versions of a table, or of one of its branches or tags.
#[derive(Clone)]
struct Log {
    table: usize,
    versions: Vec<Rc<Version>>,
    fork: Option<Fork>,
}

struct Version {
    moment: Moment,
    rows: Rows,
    /// The rows that it inserted, as they were then.
    inserted: Vec<(RowId, Row)>,
}

#[derive(Clone)]
struct Fork {
    name: Name,
    is_tag: bool,
    /// A clone of a tag has the columns of this moment.
    shaped_at: Option<Moment>,
    ends_at: i64,
    /// Publishing applies the difference from these rows.
    base: Rc<Rows>,
    /// Publishing needs a rebase if the table has changed after this.
    builds_on: Moment,
    published: Moment,
}

#[derive(Clone)]
struct Stream {
    log: usize,
    offset: Moment,
    append_only: bool,
    initial_rows: bool,
    has_been_stale: bool,
}

impl Reference {
    /// The state after a step and the step's result, or `None` if the step is to be left out.
    pub fn after(&self, step: &Step, grace: Grace) -> Option<(Self, Result<Answer<RowId>, Refusal>)> {
        let mut next = Self { moment: step.number, grace, ..self.clone() };
        next.clock += 1 + if let Op::MoveClock { hours } = step.op { hours * HOUR_SECONDS } else { 0 };
        next.times.insert(step.number, next.clock.max(self.now()));
        next.expire();
        let result = match next.apply(&step.op) {
            Ok(answer) => Ok(answer),
            Err(Stop::Refused(refusal)) => Err(refusal),
            Err(Stop::Skipped) => return None,
        };
        next.expire();
        next.note_schema_contents();
        Some((next, result))
    }

    /// The state after a step, which may have been taken already.
    pub fn reaching(&self, step: &Step) -> Self {
        let next = self.after(step, Grace::Given).filter(|_| self.moment < step.number);
        next.map_or_else(|| self.clone(), |(next, _)| next)
    }

    pub fn without_sessions(&self) -> Self {
        Self { sessions: Default::default(), ..self.clone() }
    }

    pub fn ask(&self, query: &Query, grace: Grace) -> Verdict<Answer<RowId>> {
        if grace == self.grace { self.query(query) } else { Self { grace, ..self.clone() }.query(query) }
    }

    fn apply(&mut self, op: &Op) -> Verdict<Answer<RowId>> {
        match *op {
            Op::Write(session, target, ref write) => {
                return self.statement(session, |this, transaction| this.write(transaction, target, write));
            }
            Op::Publish { session, table, branch, rebase } => {
                return self.statement(session, |this, transaction| this.publish(transaction, table, branch, rebase));
            }
            Op::Consume(session, stream) => {
                return self.statement(session, |this, transaction| this.consume(transaction, stream));
            }
            Op::Query(ref query) | Op::Hold(ref query) => return self.query(query),
            Op::Create { table, ref columns, retention, replace, .. } => {
                self.create(table, columns, retention, replace)?;
            }
            Op::Clone { table, source, at } => self.clone_table(table, source, at)?,
            Op::Drop(table) => self.drop_table(table)?,
            Op::Undrop(table) => self.undrop(table)?,
            Op::Alter(table, ref change) => self.alter(table, change)?,
            Op::CloneSchema(at) => self.clone_schema(at)?,
            Op::DropSchema => self.drop_schema()?,
            Op::UndropSchema => self.undrop_schema()?,
            Op::Fork { name, is_tag, source, at, retain_days } => self.fork(name, is_tag, source, at, retain_days)?,
            Op::DropFork { table, name, is_tag } => self.drop_fork(table, name, is_tag)?,
            Op::CreateStream { stream, on, at, append_only, initial_rows } => {
                self.create_stream(stream, on, at, append_only, initial_rows)?;
            }
            Op::CloneStream { stream, source } => self.clone_stream(stream, source)?,
            Op::DropStream(stream) => self.drop_stream(stream)?,
            Op::Begin(session) => skip_unless(self.sessions[session].replace(Transaction::new(self.moment)).is_none())?,
            Op::Commit(session) => {
                let transaction = self.sessions[session].take().ok_or(Stop::Skipped)?;
                self.commit(transaction)?;
            }
            Op::Rollback(session) => skip_unless(self.sessions[session].take().is_some())?,
            Op::Recluster(target) => self.recluster(target)?,
            Op::RunService(table) => {
                // The service waits for locks by the database's clock, which stands still during a step.
                skip_unless(self.sessions.iter().flatten().all(|transaction| transaction.locks.is_empty()))?;
                self.recluster(Target::main(table))?;
            }
            Op::Reopen => self.sessions = Default::default(),
            Op::Release | Op::MoveClock { .. } | Op::Vacuum => {}
        }
        Ok(Answer::Done)
    }

    fn now(&self) -> i64 {
        self.times.values().next_back().copied().unwrap_or(0)
    }

    /// The last moment that was at least this long ago.
    fn days_ago(&self, days: u32) -> Moment {
        let limit = self.now() - i64::from(days) * DAY_SECONDS;
        self.times.iter().rfind(|(_, time)| **time <= limit).map_or(0, |(moment, _)| *moment)
    }

    fn expire(&mut self) {
        for table in 0..self.tables.len() {
            self.tables[table].expired = self.tables[table].expired.max(self.days_ago(self.tables[table].retention));
        }
        let stale: Vec<bool> = self.streams.values().map(|stream| self.is_stale(stream)).collect();
        self.streams.values_mut().zip(stale).for_each(|(stream, is_stale)| stream.has_been_stale |= is_stale);
    }

    fn new_id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    fn is_live(&self, log: usize) -> bool {
        let log = &self.logs[log];
        self.tables[log.table].dropped.is_none() && log.fork.as_ref().is_none_or(|fork| fork.ends_at > self.now())
    }

    fn live_logs(&self) -> impl Iterator<Item = usize> {
        (0..self.logs.len()).filter(|log| self.is_live(*log))
    }

    fn table_of(&self, log: usize) -> &Table {
        &self.tables[self.logs[log].table]
    }

    /// The log of a table, or of the branch or tag (`true`) with this name.
    fn find(&self, table: Name, fork: Option<(Name, bool)>) -> Verdict<usize> {
        let fork_of = |log: usize| self.logs[log].fork.as_ref().map(|fork| (fork.name, fork.is_tag));
        self.live_logs().find(|log| self.table_of(*log).name == table && fork_of(*log) == fork).ok_or(Stop::Skipped)
    }

    fn log_of(&self, target: Target) -> Verdict<usize> {
        self.find(target.table, target.branch.map(|branch| (branch, false)))
    }

    fn columns(&self, log: usize, at: Moment) -> &Columns {
        &self.table_of(log).columns.iter().rfind(|(since, _)| *since <= at).unwrap().1
    }

    pub fn heads(&self) -> Vec<Head> {
        let head = |log: usize| match (self.table_of(log).name, &self.logs[log].fork) {
            (table, Some(tag)) if tag.is_tag => (Target::main(table), Point::Tag(tag.name)),
            (table, branch) => (Target { table, branch: branch.as_ref().map(|branch| branch.name) }, Point::Now),
        };
        self.live_logs().map(head).collect()
    }

    /// When each version of a target began.
    pub fn moments(&self, target: Target) -> Vec<Moment> {
        self.log_of(target).iter().flat_map(|log| &self.logs[*log].versions).map(|version| version.moment).collect()
    }

    pub fn columns_of(&self, table: Name) -> Vec<Column> {
        self.find(table, None).iter().flat_map(|log| self.columns(*log, self.moment).values()).copied().collect()
    }

    /// Every stream, with its target and whether it should hold exactly the net changes to that.
    pub fn streams(&self) -> Vec<(Name, Target, bool)> {
        let describe = |(name, stream): (&Name, &Stream)| {
            let branch = self.logs[stream.log].fork.as_ref().map(|fork| fork.name);
            let is_net = !stream.append_only && !stream.initial_rows && self.is_live(stream.log);
            (*name, Target { table: self.table_of(stream.log).name, branch }, is_net)
        };
        self.streams.iter().map(describe).collect()
    }

    pub fn open_sessions(&self) -> Vec<usize> {
        (0..SESSIONS).filter(|session| self.sessions[*session].is_some()).collect()
    }
}

impl Table {
    fn days(&self) -> (u32, u32) {
        (self.retention, self.extension)
    }
}

impl Log {
    fn at(&self, moment: Moment) -> &Version {
        self.versions.iter().rfind(|version| version.moment <= moment).unwrap()
    }

    fn head(&self) -> &Version {
        self.versions.last().unwrap()
    }

    /// Whether the version at `moment` had been replaced by `then`.
    fn was_replaced(&self, moment: Moment, then: Moment) -> bool {
        self.versions.iter().any(|version| moment < version.moment && version.moment <= then)
    }
}
