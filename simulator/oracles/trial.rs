//! One random table in a session, with the statements that led to the present query.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use firndb::arrow::util::display::{ArrayFormatter, FormatOptions};
use firndb::{ErrorKind, Options, ScanStats, Session};
use tempfile::TempDir;

use super::grammar::Grammar;
use super::table::Shape;
use crate::simulator::Tally;
use crate::simulator::venue;

pub enum Stop {
    /// Evaluating every row failed, as on an overflow, so there is nothing to compare with.
    NoAnswer,
    Failed(String),
}

/// Each row's values, with `|` between them.
pub type Rows = Vec<String>;

type Figure = fn(&ScanStats) -> u64;

/// A query is counted under the first of these that spared it anything.
pub const TECHNIQUES: [(&str, Figure); 7] = [
    ("Pruned by search", |scan| scan.skipped_by_search),
    ("Pruned by join", |scan| scan.skipped_by_join),
    ("Pruned by top-k", |scan| scan.skipped_by_top_k),
    ("Pruned by limit", |scan| scan.skipped_by_limit),
    ("Pruned by metadata", |scan| scan.skipped_by_metadata),
    ("Pruned by block", |scan| scan.blocks_skipped),
    ("Pruned by filter", |scan| scan.skipped_by_filter),
];

pub struct Trial {
    pub random: Rng,
    pub tally: Tally,
    shape: Shape,
    session: Session,
    /// The statements that made the table, then those of this round.
    script: Vec<String>,
    table_statements: usize,
    _directory: TempDir,
}

impl Trial {
    pub fn new(mut random: Rng) -> Result<Self, String> {
        let directory = tempfile::tempdir().map_err(|error| error.to_string())?;
        let options = if random.usize(..4) == 0 { Options::default() } else { Options::default().tiny_thresholds() };
        let database =
            venue::open(directory.path(), &options.threads(random.usize(1..3))).map_err(|error| error.to_string())?;
        let session = venue::session(&database).map_err(|error| error.to_string())?;
        let shape = Shape::new(&mut random);
        let script = shape.script(&mut random);
        let (table_statements, tally) = (script.len(), Tally::default());
        let mut trial =
            Self { random, tally, shape, session, script: Vec::new(), table_statements, _directory: directory };
        for sql in script {
            if let Err(Stop::Failed(script)) = trial.rows(&sql) {
                return Err(script);
            }
        }
        match database.check().map_err(|error| error.to_string())? {
            report if report.is_sound() => Ok(trial),
            report => Err(format!("{};\n-- A check finds {:?}", trial.script.join(";\n"), report.problems)),
        }
    }

    pub fn begin_round(&mut self) {
        self.script.truncate(self.table_statements);
    }

    pub fn grammar(&mut self) -> Grammar<'_> {
        Grammar { random: &mut self.random, shape: &self.shape }
    }

    /// Runs a statement that must succeed.
    pub fn rows(&mut self, sql: &str) -> Result<Rows, Stop> {
        self.execute(sql)?.map_err(|error| self.failure(format!("failed: {error}")))
    }

    /// Runs a statement that evaluates random expressions, and so may meet a value that they refuse.
    pub fn evaluate(&mut self, sql: &str) -> Result<Rows, Stop> {
        self.execute(sql)?.map_err(|error| match error.kind() {
            ErrorKind::Invalid => Stop::NoAnswer,
            _ => self.failure(format!("failed: {error}")),
        })
    }

    /// Runs the query under test.
    pub fn verify(&mut self, sql: &str, expected: impl Display, holds: impl Fn(&Rows) -> bool) -> Result<(), Stop> {
        // No order is promised for the sides of these, so one plan may meet a bad value that another passed over.
        let has_connective = sql.contains(" AND ") || sql.contains(" OR ");
        let rows = if has_connective { self.evaluate(sql)? } else { self.rows(sql)? };
        if !holds(&rows) {
            return Err(self.failure(format!("gave {rows:?}\n-- and should give {expected}")));
        }
        let scans = self.session.monitor().scans();
        let technique = TECHNIQUES.iter().find(|(_, figure)| scans.iter().any(|scan| figure(scan) > 0));
        self.tally.count(technique.map_or("Not pruned", |(name, _)| name), true);
        Ok(())
    }

    fn execute(&mut self, sql: &str) -> Result<firndb::Result<Rows>, Stop> {
        self.script.push(sql.into());
        catch_unwind(AssertUnwindSafe(|| rows(&mut self.session, sql))).map_err(|_| self.failure("panicked".into()))
    }

    fn failure(&self, what: String) -> Stop {
        Stop::Failed(format!("{};\n-- The last statement {what}", self.script.join(";\n")))
    }
}

pub fn rows(session: &mut Session, sql: &str) -> firndb::Result<Rows> {
    let (options, mut rows) = (FormatOptions::new().with_null("NULL"), Vec::new());
    for batch in session.execute(sql)? {
        let batch = batch?;
        let columns: Vec<_> =
            batch.columns().iter().map(|array| ArrayFormatter::try_new(array, &options).unwrap()).collect();
        let cells = |row| columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>().join("|");
        rows.extend((0..batch.num_rows()).map(cells));
    }
    Ok(rows)
}
