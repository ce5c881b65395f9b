//! A session on a database of its own, which keeps its statements so that a failure can be shown as a script.

use firndb::{Options, Session};
use tempfile::TempDir;

use super::oracles::trial::rows;
use super::{Tally, venue};

pub struct Scripted {
    pub tally: Tally,
    session: Session,
    script: Vec<String>,
    _directory: TempDir,
}

impl Scripted {
    /// Most seeds get tiny thresholds, and the rest the usual ones.
    pub fn new(seed: u64) -> Result<Self, String> {
        let directory = tempfile::tempdir().map_err(|error| error.to_string())?;
        let options = if seed % 4 == 3 { Options::default() } else { Options::default().tiny_thresholds() };
        let session = venue::open(directory.path(), &options).and_then(|database| venue::session(&database));
        let session = session.map_err(|error| error.to_string())?;
        Ok(Self { tally: Tally::default(), session, script: Vec::new(), _directory: directory })
    }

    /// Each row's values, with `|` between them.
    pub fn execute(&mut self, sql: &str) -> Result<Vec<String>, String> {
        self.script.push(sql.into());
        rows(&mut self.session, sql).map_err(|error| format!("failed: {error}"))
    }

    pub fn expect(&mut self, query: &str, expected: &[String]) -> Result<(), String> {
        same_rows(self.execute(query)?, expected)
    }

    /// A failure says what the last statement did.
    pub fn finish(self, outcome: Result<(), String>) -> Result<Tally, String> {
        outcome
            .map(|()| self.tally)
            .map_err(|what| format!("{};\n-- The last statement {what}", self.script.join(";\n")))
    }
}

/// In any order.
pub fn same_rows<T: Clone + Ord + std::fmt::Debug>(mut found: Vec<T>, expected: &[T]) -> Result<(), String> {
    let mut expected = expected.to_vec();
    expected.sort();
    found.sort();
    if found == expected { Ok(()) } else { Err(format!("gave {found:?}\n-- and should give {expected:?}")) }
}
