//! Carries out steps on a real database, through the public API alone.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use firndb::arrow::array::AsArray;
use firndb::{
    At, ChangeKind, Changes, Clock, ClusterKey, Database, ErrorKind, ObjectKind, Options, Outcome, Predicate, Publish,
    Result, Snapshot, StreamSpec, Table, TableSpec, Transaction, Version,
};

use super::history::*;
use super::spelling::{self, Schema};

const SECOND_MICROS: i64 = 1_000_000;
const START_MICROS: i64 = 1_800_000_000 * SECOND_MICROS;

struct ManualClock(AtomicI64);

impl Clock for ManualClock {
    fn now_micros(&self) -> i64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// What a query opened. It gives the same answer for as long as it lives.
pub enum Reading {
    Rows(Snapshot, Predicate),
    Changes(Changes),
}

pub struct Driver {
    sessions: [Option<Transaction>; SESSIONS],
    /// The second has caches of its own, as another process would. Each session uses the one with its number.
    databases: Vec<Database>,
    clock: Arc<ManualClock>,
    /// What the points of a history are called in this database.
    points: HashMap<Moment, (i64, Version)>,
    statements: HashMap<Moment, String>,
    latest_version: Version,
    directory: tempfile::TempDir,
}

impl Driver {
    pub fn new() -> Result<Self> {
        let mut driver = Self {
            sessions: Default::default(),
            databases: Vec::new(),
            clock: Arc::new(ManualClock(START_MICROS.into())),
            points: HashMap::new(),
            statements: HashMap::new(),
            latest_version: Version::default(),
            directory: tempfile::tempdir().unwrap(),
        };
        driver.reopen().map(|()| driver)
    }

    fn open_database(&self) -> Result<Database> {
        let options = Options::default().tiny_thresholds().threads(1).memory_limit(64 << 20);
        Database::open_with(self.directory.path(), &options.lock_timeout(Duration::ZERO).clock(self.clock.clone()))
    }

    fn reopen(&mut self) -> Result<()> {
        (self.sessions, self.databases) = Default::default();
        self.databases = (0..SESSIONS).map(|_| self.open_database()).collect::<Result<_>>()?;
        Ok(())
    }

    /// Cached data would hide that a vacuum has deleted too much.
    fn forget_caches(&mut self) -> Result<()> {
        self.open_database().map(|database| self.databases[0] = database)
    }

    /// Opens a query with caches that nothing else fills.
    pub fn hold(&mut self, query: &Query) -> Result<Reading> {
        self.forget_caches()?;
        let reading = self.open(query)?;
        self.forget_caches().map(|()| reading)
    }

    pub fn set_clock(&self, seconds: i64) -> Result<()> {
        let micros = START_MICROS + seconds * SECOND_MICROS;
        if micros < self.clock.now_micros() {
            // A database remembers only the times at which it committed.
            self.databases[0].set_comment(ObjectKind::Schema, "PUBLIC", Some(&seconds.to_string()))?;
        }
        self.clock.0.store(micros, Ordering::Relaxed);
        Ok(())
    }

    /// Lists the tables, branches and tags, and notes the version that the step has left them at.
    pub fn survey(&mut self, moment: Moment) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for object in self.databases[0].objects(ObjectKind::Table)? {
            if object.dropped_at.is_none() {
                let table = self.databases[0].table(&object.name)?;
                self.latest_version = self.latest_version.max(table.version()?);
                for fork in table.refs()? {
                    let published = fork.published_at.map(|(_, version)| version).unwrap_or_default();
                    self.latest_version = self.latest_version.max(fork.version).max(published);
                    names.push(format!("{}@{}", object.name, fork.name));
                }
                names.push(object.name);
            }
        }
        let earlier = self.points.values().map(|(micros, _)| *micros).max();
        self.points.insert(moment, (self.clock.now_micros().max(earlier.unwrap_or(0)), self.latest_version));
        names.sort();
        Ok(names)
    }

    fn at(&self, point: Point) -> At {
        // A step that the reference refuses for another reason may name a point that never came.
        let known = |moment| self.points.get(&moment).copied().unwrap_or_default();
        let statement = |moment| self.statements.get(&moment).cloned().unwrap_or_default();
        match point {
            Point::Now => At::Now,
            Point::Version(moment) => At::Version(known(moment).1),
            Point::Time(moment) => At::Timestamp(known(moment).0 + SECOND_MICROS / 2),
            Point::Statement(moment) => At::Statement(statement(moment)),
            Point::BeforeStatement(moment) => At::BeforeStatement(statement(moment)),
            Point::Tag(name) => At::Tag(name.into()),
            Point::Branch(name) => At::Branch(name.into()),
            Point::Stream(name) => At::Stream(name.into()),
        }
    }

    fn table(&self, target: Target) -> Result<Table> {
        let table = self.databases[0].table(target.table)?;
        target.branch.map_or(Ok(table.clone()), |branch| table.branch(branch))
    }

    pub fn run(&mut self, step: &Step) -> Result<Answer<String>> {
        let database = &self.databases[0];
        match step.op {
            Op::Write(session, target, ref write) => {
                let outcome = self.write(session, target, write)?;
                let counts = self.counts(step.number, outcome);
                return Ok(if matches!(write, Write::Restore(_)) { Answer::Done } else { counts });
            }
            Op::Publish { session, table, branch, rebase } => {
                let table = database.table(table)?;
                let conditions = if rebase { Publish::default().rebase() } else { Publish::default() };
                let outcome = self.within(session, |transaction| transaction.publish(&table, branch, &conditions))?;
                return Ok(self.counts(step.number, outcome));
            }
            Op::Consume(session, stream) => {
                let stream = database.stream(stream)?;
                return self.within(session, |transaction| Reading::Changes(transaction.consume(&stream)?).read());
            }
            Op::Query(ref query) | Op::Hold(ref query) => return self.open(query)?.read(),
            Op::Create { table, ref columns, partition_rows, retention, failsafe, replace } => {
                let spec = TableSpec::new(columns.iter().map(spelling::column_spec));
                let spec = spec.max_partition_rows(partition_rows).retention_days(retention).failsafe_days(failsafe);
                database.create_table(table, &if replace { spec.or_replace() } else { spec })?;
            }
            Op::Clone { table, source, at } => _ = self.table(source)?.clone_as(table, self.at(at))?,
            Op::Drop(table) => database.drop_object(ObjectKind::Table, table)?,
            Op::Undrop(table) => database.undrop(ObjectKind::Table, table)?,
            Op::Alter(table, ref change) => self.alter(table, change)?,
            Op::Fork { name, is_tag: true, source, at, retain_days } => {
                self.table(source)?.create_tag(name, self.at(at), retain_days)?;
            }
            Op::Fork { name, is_tag: false, source, at, retain_days } => {
                self.table(source)?.create_branch(name, self.at(at), retain_days)?;
            }
            Op::DropFork { table, name, is_tag: true } => database.table(table)?.drop_tag(name)?,
            Op::DropFork { table, name, is_tag: false } => database.table(table)?.drop_branch(name)?,
            Op::CreateStream { stream, on, at, append_only, initial_rows } => {
                let spec = StreamSpec::default().starting_at(self.at(at));
                let spec = if append_only { spec.append_only() } else { spec };
                self.table(on)?.create_stream(stream, &if initial_rows { spec.show_initial_rows() } else { spec })?;
            }
            Op::DropStream(stream) => database.drop_object(ObjectKind::Stream, stream)?,
            Op::Begin(session) => self.sessions[session] = Some(self.databases[session].begin()?),
            Op::Commit(session) => _ = self.sessions[session].take().unwrap().commit()?,
            Op::Rollback(session) => self.sessions[session].take().unwrap().rollback(),
            Op::Recluster(target) => recluster(&self.table(target)?, step.number)?,
            Op::Vacuum => self.databases[step.number % SESSIONS].vacuum().and_then(|_| self.forget_caches())?,
            Op::Reopen => self.reopen()?,
            Op::Release | Op::MoveClock { .. } => {}
        }
        Ok(Answer::Done)
    }

    fn within<T>(&mut self, session: Session, run: impl FnOnce(&mut Transaction) -> Result<T>) -> Result<T> {
        if let Some(session) = session {
            return run(self.sessions[session].as_mut().unwrap());
        }
        let mut transaction = self.databases[0].begin()?;
        let result = run(&mut transaction)?;
        transaction.commit().map(|_| result)
    }

    fn counts(&mut self, moment: Moment, outcome: Outcome) -> Answer<String> {
        self.statements.insert(moment, outcome.statement_id);
        Answer::Counts { inserted: outcome.inserted, updated: outcome.updated, deleted: outcome.deleted }
    }

    fn write(&mut self, session: Session, target: Target, write: &Write) -> Result<Outcome> {
        let table = &self.table(target)?;
        let schema = Schema::of(&table.snapshot()?.schema());
        match write {
            Write::Insert(batch) => self.within(session, |it| it.append(table, schema.batches(batch))),
            Write::Overwrite(batch) => self.within(session, |it| it.overwrite(table, schema.batches(batch))),
            Write::Update(name, cell, condition) => {
                let values = [(*name, spelling::value(schema.type_of(name), *cell))];
                self.within(session, |it| it.update(table, &schema.predicate(condition), &values))
            }
            Write::Delete(condition) => self.within(session, |it| it.delete(table, &schema.predicate(condition))),
            Write::Merge(Merge { source, keys, matched, not_matched }) => {
                let mut merge = firndb::Merge::on(keys.iter().copied());
                for (condition, action) in matched {
                    merge = match action {
                        Matched::Update => merge.update_if(schema.predicate(condition)),
                        Matched::Delete => merge.delete_if(schema.predicate(condition)),
                    };
                }
                let merge = not_matched.iter().fold(merge, |merge, when| merge.insert_if(schema.predicate(when)));
                self.within(session, |it| it.merge(table, schema.batches(source), &merge))
            }
            Write::Restore(point) => {
                let at = self.at(*point);
                self.within(session, |it| it.restore(table, at))
            }
        }
    }

    fn alter(&self, name: Name, change: &Alter) -> Result<()> {
        let database = &self.databases[0];
        let table = database.table(name)?;
        match *change {
            Alter::AddColumn(column) => table.add_column(&spelling::column_spec(&column)),
            Alter::DropColumn(column) => table.drop_column(column),
            Alter::RenameColumn(column, new_name) => table.rename_column(column, new_name),
            Alter::Retype(column, of_type) => table.widen_column(column, spelling::column_type(of_type)),
            Alter::Retention(days) => database.set_retention_days(ObjectKind::Table, name, Some(days)),
            Alter::Rename(new_name) => database.rename(ObjectKind::Table, name, new_name),
        }
    }

    pub fn open(&mut self, query: &Query) -> Result<Reading> {
        match *query {
            Query::Rows { session, of, at, ref filter } => {
                let table = self.table(of)?;
                let snapshot = match session {
                    Some(_) => self.within(session, |transaction| transaction.snapshot(&table))?,
                    None => table.at(self.at(at))?,
                };
                let predicate = Schema::of(&snapshot.schema()).predicate(filter);
                Ok(Reading::Rows(snapshot, predicate))
            }
            Query::Changes { of, from, to, append_only } => {
                let kind = if append_only { ChangeKind::AppendOnly } else { ChangeKind::Net };
                self.table(of)?.changes(self.at(from), self.at(to), kind).map(Reading::Changes)
            }
            Query::Stream(stream) => self.databases[0].stream(stream)?.peek().map(Reading::Changes),
        }
    }
}

impl Reading {
    pub fn read(&self) -> Result<Answer<String>> {
        let scan = || match self {
            Self::Rows(snapshot, predicate) => snapshot.scan().filter(predicate.clone()),
            Self::Changes(changes) => changes.scan(),
        };
        let batches = scan().with_row_ids().run()?;
        let Schema(columns) = Schema::of(&batches.schema());
        let mut lines = Vec::new();
        for batch in batches {
            let batch = batch?;
            for row in 0..batch.num_rows() {
                let role = batch.column_by_name("METADATA$ACTION").map_or(Role::Row, |action| {
                    match (action.as_string::<i32>().value(row), batch["METADATA$ISUPDATE"].as_boolean().value(row)) {
                        ("DELETE", false) => Role::Deleted,
                        ("DELETE", true) => Role::BeforeUpdate,
                        ("INSERT", true) => Role::AfterUpdate,
                        ("INSERT", false) => Role::Inserted,
                        (action, _) => panic!("{action} is not an action"),
                    }
                });
                let cells = (columns.iter().zip(batch.columns()))
                    .map(|((_, of_type), array)| spelling::cell(*of_type, array, row))
                    .collect();
                lines.push(Line { id: batch["METADATA$ROW_ID"].as_string::<i32>().value(row).into(), role, cells });
            }
        }
        assert_eq!(scan().count()?, lines.len() as u64, "counting and reading disagree");
        if let Self::Changes(changes) = self {
            assert!(lines.is_empty() || !changes.is_empty(), "changes claim to be empty, and are not");
        }
        Ok(Answer::Rows { columns, lines })
    }
}

fn recluster(table: &Table, choice: usize) -> Result<()> {
    let snapshot = table.snapshot()?;
    let names = snapshot.columns().iter().map(|column| column.name());
    let names = names.skip(choice % snapshot.columns().len()).take(3);
    table.cluster_by(&if choice.is_multiple_of(3) { ClusterKey::hilbert(names) } else { ClusterKey::linear(names) })?;
    match table.recluster() {
        // A transaction may hold a branch's lock, which matters only if there is something to rewrite.
        Err(error) if error.kind() == ErrorKind::Locked => {}
        outcome => assert_eq!(outcome.and_then(|_| table.recluster())?.partitions_written, 0),
    }
    table.drop_clustering_key()
}
