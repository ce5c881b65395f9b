//! Runs a history on the engine and the reference side by side, and compares what can be seen after each step.

use std::collections::{BTreeMap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use firndb::ErrorKind;

use super::Tally;
use super::driver::{Driver, Reading, Setup};
use super::history::*;
use super::reference::{Grace, Head, Reference, RowId, Stop};

/// What went wrong, in words.
pub type Failure = String;

pub fn run(history: &History, setup: &Setup) -> Result<Tally, Failure> {
    let directory = tempfile::tempdir().map_err(|error| error.to_string())?;
    let mut run = Run::new(directory.path(), setup)?;
    for (index, step) in history.0.iter().enumerate() {
        let is_last = index + 1 == history.0.len();
        let result = catch_unwind(AssertUnwindSafe(|| run.step(step, is_last))).unwrap_or(Err("it panicked".into()));
        result.map_err(|failure| format!("at step {}: {failure}\n{}", step.number, run.driver.transcript()))?;
    }
    let problems = run.database().check().map_err(|error| format!("`check` fails: {error}"))?.problems;
    if problems.is_empty() { Ok(run.tally) } else { Err(format!("`check` finds {problems:?}")) }
}

/// What a database should hold, kept to be compared with a copy of it.
#[derive(Default)]
pub struct Expectations {
    reference: Reference,
    ids: HashMap<String, RowId>,
}

impl Expectations {
    pub fn after(&self, step: &Step) -> Self {
        Self { reference: self.reference.reaching(step), ids: self.ids.clone() }
    }
}

pub struct Run {
    held: Vec<(Query, Reading, Answer<RowId>)>,
    driver: Driver,
    reference: Reference,
    /// Which of the reference's rows each of the engine's ids has stood for since it was first seen.
    ids: HashMap<String, RowId>,
    tally: Tally,
}

fn refusal(error: &firndb::Error) -> Option<Refusal> {
    match error.kind() {
        ErrorKind::Invalid => Some(Refusal::Invalid),
        ErrorKind::AlreadyExists => Some(Refusal::NameInUse),
        ErrorKind::Locked => Some(Refusal::Locked),
        ErrorKind::Conflict => Some(Refusal::Conflict),
        ErrorKind::HistoryUnavailable | ErrorKind::NotFound => Some(Refusal::Unavailable),
        _ => None,
    }
}

fn grace<T>(actual: &firndb::Result<T>) -> Grace {
    if actual.as_ref().err().and_then(refusal) == Some(Refusal::Unavailable) { Grace::Withheld } else { Grace::Given }
}

/// Whether the step works on this table, branch or tag. One that could touch anything concerns them all.
fn concerns(op: &Op, (target, present): Head) -> bool {
    match *op {
        Op::Write(_, written, _) | Op::Recluster(written) => (target, present) == (written, Point::Now),
        Op::Fork { name, source, .. } => {
            target.table == source.table && (target.branch == Some(name) || present == Point::Tag(name))
        }
        Op::Create { table, replace: false, .. } | Op::Clone { table, .. } | Op::Publish { table, .. } => {
            target.table == table
        }
        Op::Alter(table, ref change) => target.table == table || matches!(change, Alter::Rename(_) | Alter::Swap(_)),
        Op::Query(_) | Op::Hold(_) | Op::Release | Op::Begin(_) => false,
        Op::CreateStream { .. } | Op::CloneStream { .. } | Op::DropStream(_) | Op::Consume(..) => false,
        _ => true,
    }
}

impl Run {
    pub fn new(directory: &Path, setup: &Setup) -> Result<Self, Failure> {
        Self::expecting(Driver::new(directory, setup), &Expectations::default())
    }

    /// Goes on in a copy of the directory that was taken during the step at `moment`. Open transactions are gone.
    pub fn resume(&self, copy: &Path, moment: Moment, expected: &Expectations) -> Result<Self, Failure> {
        Self::expecting(self.driver.resume(copy, moment), expected)
    }

    fn expecting(driver: firndb::Result<Driver>, expected: &Expectations) -> Result<Self, Failure> {
        let (driver, reference) = (driver.map_err(|error| error.to_string())?, expected.reference.without_sessions());
        Ok(Self { held: Vec::new(), driver, reference, ids: expected.ids.clone(), tally: Tally::default() })
    }

    pub fn database(&self) -> &firndb::Database {
        self.driver.database()
    }

    pub fn reopen(&mut self) -> Result<(), Failure> {
        self.driver.reopen().map_err(|error| error.to_string())
    }

    pub fn expectations(&self) -> Expectations {
        Expectations { reference: self.reference.clone(), ids: self.ids.clone() }
    }

    pub fn step(&mut self, step: &Step, is_last: bool) -> Result<(), Failure> {
        if !self.prepare(step)? {
            return Ok(());
        }
        let actual = self.execute(step);
        self.judge(step, actual, is_last)
    }

    /// Returns whether the step is to be run.
    pub fn prepare(&mut self, step: &Step) -> Result<bool, Failure> {
        let Some(expected) = self.reference.after(step, Grace::Given) else { return Ok(false) };
        self.driver.set_clock(expected.0.clock).map_err(|error| error.to_string())?;
        if matches!(step.op, Op::Release | Op::Reopen) {
            self.release_held()?;
        }
        Ok(true)
    }

    pub fn execute(&mut self, step: &Step) -> firndb::Result<Answer<String>> {
        self.driver.run(step)
    }

    /// Compares everything at `moment`, whose step counts as undone unless it has been judged.
    pub fn inspect(&mut self, moment: Moment, whole_past: bool) -> Result<(), Failure> {
        let idle = Step { number: moment, op: Op::Release };
        let then = self.reference.reaching(&idle);
        let now = std::mem::replace(&mut self.reference, then);
        self.check_names(moment)?;
        self.check_tables(&idle, whole_past, |_| true)?;
        self.check_streams(&idle, |_| true).map(|()| self.reference = now)
    }

    pub fn judge(&mut self, step: &Step, actual: firndb::Result<Answer<String>>, is_last: bool) -> Result<(), Failure> {
        let Some(mut expected) = self.reference.after(step, Grace::Given) else { return Ok(()) };
        if grace(&actual) == Grace::Withheld {
            expected = self.reference.after(step, Grace::Withheld).unwrap_or(expected);
        }
        self.compare(&expected.1, actual)?;
        self.tally.count(step.op.kind(), expected.1.is_ok());
        if let (Op::Hold(query), Ok(answer)) = (&step.op, expected.1) {
            self.held.push((query.clone(), self.driver.hold(query).map_err(|error| error.to_string())?, answer));
        }
        self.reference = expected.0;
        self.check_names(step.number)?;
        // Reading everything after every step would take most of the time, so what the step left alone takes turns.
        let heads = self.reference.heads();
        let in_turn = heads.get(step.number / 2 % heads.len().max(1)).filter(|_| step.number.is_multiple_of(2));
        let is_due = |head| is_last || in_turn == Some(&head) || concerns(&step.op, head);
        self.check_tables(step, is_last || matches!(step.op, Op::Vacuum | Op::RunService(_)), is_due)?;
        self.check_streams(step, is_due)?;
        if is_last {
            self.release_held()?;
        }
        Ok(())
    }

    fn check_names(&mut self, moment: Moment) -> Result<(), Failure> {
        let name =
            |(target, point)| if let Point::Tag(tag) = point { format!("{target}@{tag}") } else { format!("{target}") };
        let mut expected: Vec<String> = self.reference.heads().into_iter().map(name).collect();
        expected.sort();
        let actual = self.driver.survey(moment).map_err(|error| error.to_string())?;
        if actual == expected { Ok(()) } else { Err(format!("expected {expected:?} to exist, and found {actual:?}")) }
    }

    /// Short of the whole past, it reads one past version of each.
    fn check_tables(&mut self, step: &Step, whole_past: bool, is_due: impl Fn(Head) -> bool) -> Result<(), Failure> {
        if let Op::Write(session @ Some(_), target, _) = step.op {
            self.check(&Query::all_rows(session, target, Point::Now))?;
        } else if let Op::Publish { session: session @ Some(_), table, .. } = step.op {
            self.check(&Query::all_rows(session, Target::main(table), Point::Now))?;
        }
        for (target, present) in self.reference.heads().into_iter().filter(|head| is_due(*head)) {
            self.check(&Query::all_rows(None, target, present))?;
            let moments = if present == Point::Now { self.reference.moments(target) } else { Vec::new() };
            for (index, moment) in moments.iter().enumerate().rev().skip(1) {
                if whole_past || index == step.number * 7 % moments.len() {
                    self.check(&Query::all_rows(None, target, Point::Version(*moment)))?;
                }
            }
        }
        Ok(())
    }

    fn check_streams(&mut self, step: &Step, is_due: impl Fn(Head) -> bool) -> Result<(), Failure> {
        for (stream, target, is_net) in self.reference.streams() {
            let is_named = matches!(step.op, Op::Consume(_, name) | Op::CreateStream { stream: name, .. } | Op::CloneStream { stream: name, .. } if name == stream);
            if !is_named && !is_due((target, Point::Now)) {
                continue;
            }
            let Some(changes) = self.check(&Query::Stream(stream))?.filter(|_| is_net) else { continue };
            let old = self.check(&Query::all_rows(None, target, Point::Stream(stream)))?;
            let new = self.check(&Query::all_rows(None, target, Point::Now))?;
            if old.and_then(|old| apply(old, changes)) != new.and_then(|new| apply(new, Vec::new())) {
                return Err(format!("the changes in {stream} do not lead from its offset to the present"));
            }
        }
        Ok(())
    }

    fn release_held(&mut self) -> Result<(), Failure> {
        std::mem::take(&mut self.held).into_iter().try_for_each(|(query, reading, answer)| {
            self.compare(&Ok(answer), reading.read()).map_err(|failure| format!("held `{query}`: {failure}"))
        })
    }

    /// Returns the engine's own lines, unless it rightly refused.
    fn check(&mut self, query: &Query) -> Result<Option<Vec<Line<String>>>, Failure> {
        let actual = self.driver.open(query).and_then(|reading| reading.read());
        let expected = self.reference.ask(query, grace(&actual)).map_err(|stop| match stop {
            Stop::Refused(refusal) => refusal,
            Stop::Skipped => panic!("`{query}` names nothing in the reference"),
        });
        self.compare(&expected, actual.clone()).map_err(|failure| format!("`{query}`: {failure}"))?;
        Ok(if let Ok(Answer::Rows { lines, .. }) = actual { Some(lines) } else { None })
    }

    fn compare(
        &mut self,
        expected: &Result<Answer<RowId>, Refusal>,
        actual: firndb::Result<Answer<String>>,
    ) -> Result<(), Failure> {
        match (expected, actual) {
            (Err(expected), Err(error)) if refusal(&error) == Some(*expected) => Ok(()),
            (Err(expected), Err(error)) => Err(format!("expected {expected:?}, got {:?}: {error}", error.kind())),
            (Err(expected), Ok(actual)) => Err(format!("expected {expected:?}, got {actual}")),
            (Ok(expected), Err(error)) => Err(format!("got {:?}: {error}\nexpected {expected}", error.kind())),
            (Ok(expected), Ok(actual)) => match self.translate(actual, expected) {
                actual if actual == *expected => Ok(()),
                actual => Err(format!("expected {expected}\ngot {actual}")),
            },
        }
    }

    /// An id that is new stands for a new row of the reference with the same values, or else for row 0, which none is.
    fn translate(&mut self, actual: Answer<String>, expected: &Answer<RowId>) -> Answer<RowId> {
        let (columns, lines) = match actual {
            Answer::Done => return Answer::Done,
            Answer::Counts { inserted, updated, deleted } => return Answer::Counts { inserted, updated, deleted },
            Answer::Rows { columns, lines } => (columns, lines),
        };
        let candidates = if let Answer::Rows { lines, .. } = expected { &lines[..] } else { &[] };
        let mut translated: Vec<Line<RowId>> = Vec::new();
        for Line { id, role, cells } in lines {
            if id.is_empty() {
                // SQL shows no ids of a transaction's rows, so any row with these values will do.
                let twin = candidates.iter().find(|line| line.cells == cells && !translated.contains(line));
                translated.push(Line { id: twin.map_or(0, |line| line.id), role, cells });
                continue;
            }
            let is_new = |line: &&Line<RowId>| line.cells == cells && !self.ids.values().any(|id| *id == line.id);
            let known = self.ids.get(&id).copied();
            let row = known.or_else(|| candidates.iter().find(is_new).map(|line| line.id)).unwrap_or(0);
            self.ids.insert(id, row);
            translated.push(Line { id: row, role, cells });
        }
        translated.sort();
        Answer::Rows { columns, lines: translated }
    }
}

/// Applies changes in the order given, as a consumer would. `None` if one does not fit the rows.
fn apply(rows: Vec<Line<String>>, changes: Vec<Line<String>>) -> Option<BTreeMap<String, Vec<Cell>>> {
    let mut table = BTreeMap::new();
    let fits = rows.into_iter().chain(changes).all(|Line { id, role, cells }| match role {
        Role::Deleted | Role::BeforeUpdate => table.remove(&id) == Some(cells),
        Role::Row | Role::Inserted | Role::AfterUpdate => table.insert(id, cells).is_none(),
    });
    fits.then_some(table)
}
