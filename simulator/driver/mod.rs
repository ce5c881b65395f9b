//! A real database under test, which is reached through its public interfaces alone.

mod api;
#[cfg(feature = "sql")]
mod sql;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use firndb::{At, Clock, Database, FaultInjector, ObjectKind, Options, Result, Table, Transaction, Version};

use super::history::*;
pub use api::Reading;

const SECOND_MICROS: i64 = 1_000_000;
const START_MICROS: i64 = 1_800_000_000 * SECOND_MICROS;
/// Holds tables that are the driver's own, and no part of the history.
const SCRATCH_SCHEMA: &str = "SCRATCH";

struct ManualClock(AtomicI64);

impl Clock for ManualClock {
    fn now_micros(&self) -> i64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// How a history is run.
#[derive(Clone, Default)]
pub struct Setup {
    pub faults: Option<Arc<dyn FaultInjector>>,
    /// Whether steps and queries are SQL, rather than calls of the Rust API. It needs the feature `sql`.
    pub through_sql: bool,
}

impl Setup {
    pub fn with_faults(faults: Arc<dyn FaultInjector>) -> Self {
        Self { faults: Some(faults), ..Self::default() }
    }
}

pub struct Driver {
    setup: Setup,
    sessions: [Option<Transaction>; SESSIONS],
    #[cfg(feature = "sql")]
    sql: sql::Sessions,
    #[cfg(feature = "sql")]
    transcript: sql::Transcript,
    /// The second has caches of its own, as another process would. Each session uses the one with its number.
    databases: Vec<Database>,
    clock: Arc<ManualClock>,
    /// What the points of a history are called in this database.
    points: HashMap<Moment, (i64, Version)>,
    statements: HashMap<Moment, String>,
    latest_version: Version,
    directory: PathBuf,
}

impl Driver {
    pub fn new(directory: &Path, setup: &Setup) -> Result<Self> {
        assert!(cfg!(feature = "sql") || !setup.through_sql, "this build has no SQL");
        let mut driver = Self {
            setup: setup.clone(),
            sessions: Default::default(),
            #[cfg(feature = "sql")]
            sql: Default::default(),
            #[cfg(feature = "sql")]
            transcript: Default::default(),
            databases: Vec::new(),
            clock: Arc::new(ManualClock(START_MICROS.into())),
            points: HashMap::new(),
            statements: HashMap::new(),
            latest_version: Version::default(),
            directory: directory.into(),
        };
        driver.reopen().map(|()| driver)
    }

    /// Opens a copy of the directory that was taken during the step at `moment`, on a sound disk.
    pub fn resume(&self, copy: &Path, moment: Moment) -> Result<Self> {
        let setup = Setup { faults: None, ..self.setup.clone() };
        let mut driver = Self::new(copy, &setup)?;
        driver.clock.0.store(self.clock.now_micros(), Ordering::Relaxed);
        driver.points.extend(self.points.iter().filter(|(earlier, _)| **earlier < moment));
        driver.latest_version = driver.points.values().map(|(_, version)| *version).max().unwrap_or_default();
        driver.statements.clone_from(&self.statements);
        Ok(driver)
    }

    pub fn database(&self) -> &Database {
        &self.databases[0]
    }

    fn open_database(&self) -> Result<Database> {
        let options = Options::default().tiny_thresholds().threads(1).memory_limit(64 << 20);
        let options = self.setup.faults.iter().cloned().fold(options, Options::fault_injector);
        super::venue::open(&self.directory, &options.lock_timeout(Duration::ZERO).clock(self.clock.clone()))
    }

    pub fn reopen(&mut self) -> Result<()> {
        #[cfg(feature = "sql")]
        drop(std::mem::take(&mut self.sql));
        (self.sessions, self.databases) = Default::default();
        self.databases = (0..SESSIONS).map(|_| self.open_database()).collect::<Result<_>>()?;
        Ok(())
    }

    /// Cached data would hide that a vacuum has deleted too much.
    fn forget_caches(&mut self) -> Result<()> {
        #[cfg(feature = "sql")]
        drop(self.sql.autocommit.take());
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
            if object.dropped_at.is_none() && !object.full_name.contains(SCRATCH_SCHEMA) {
                let name = object.full_name.split_once('.').unwrap().1.trim_start_matches("PUBLIC.").to_owned();
                let table = self.databases[0].table(&name)?;
                self.latest_version = self.latest_version.max(table.version()?);
                for fork in table.refs()? {
                    let published = fork.published_as.unwrap_or_default();
                    self.latest_version = self.latest_version.max(fork.version).max(published);
                    names.push(format!("{name}@{}", fork.name));
                }
                names.push(name);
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
        #[cfg(feature = "sql")]
        if self.setup.through_sql {
            return self.run_through_sql(step);
        }
        self.run_through_api(step)
    }

    pub fn open(&mut self, query: &Query) -> Result<Reading> {
        #[cfg(feature = "sql")]
        if self.setup.through_sql {
            return self.open_through_sql(query);
        }
        self.open_through_api(query)
    }

    /// The SQL that has run, as a script for people.
    pub fn transcript(&self) -> &str {
        #[cfg(feature = "sql")]
        if self.setup.through_sql {
            return &self.transcript.text;
        }
        ""
    }
}
