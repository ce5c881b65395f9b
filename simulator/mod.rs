//! Random histories, run on the engine and on a plain reference. The tests, the fuzzer and `simulate` start here.
//!
//! To add an operation, give it a variant in `history`, a line in `script` and `generate`, a rule in `reference`
//! and a call in `driver`.

pub mod compare;
mod driver;
mod generate;
pub mod history;
#[cfg(feature = "sql")]
pub mod joins;
#[cfg(feature = "sql")]
pub mod oracles;
mod reference;
#[cfg(feature = "sql")]
pub mod refreshes;
mod script;
#[cfg(feature = "sql")]
mod scripted;
mod shrink;
mod spelling;
pub mod venue;
#[cfg(feature = "sql")]
pub mod views;

use std::collections::BTreeMap;
use std::fmt::{Display, Formatter};

pub use driver::Setup;
pub use generate::generate;
pub use history::History;

/// How often each kind of thing that was tried succeeded, and how often it was rightly refused.
#[derive(Debug, Default)]
pub struct Tally(pub BTreeMap<String, [u64; 2]>);

impl Tally {
    pub fn count(&mut self, kind: impl Into<String>, succeeded: bool) {
        self.0.entry(kind.into()).or_default()[usize::from(!succeeded)] += 1;
    }

    pub fn add(&mut self, other: Self) {
        for (kind, [succeeded, refused]) in other.0 {
            let sums = self.0.entry(kind).or_default();
            *sums = [sums[0] + succeeded, sums[1] + refused];
        }
    }

    pub fn total(&self) -> u64 {
        self.0.values().flatten().sum()
    }
}

/// A failing history, shrunk, and what went wrong in it.
#[derive(Debug)]
pub struct Report {
    pub history: History,
    pub failure: compare::Failure,
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}\n{}", self.history, self.failure)
    }
}

/// The bytes that a seed stands for.
pub fn bytes_of(seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; 8192];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// Compares the engine with the reference.
pub fn check(history: History, setup: &Setup) -> Result<Tally, Report> {
    check_with(history, |history| compare::run(history, setup))
}

/// Puts a history to any test, and shrinks it if it fails.
pub fn check_with<T>(history: History, test: impl Fn(&History) -> Result<T, compare::Failure>) -> Result<T, Report> {
    test(&history).map_err(|first_failure| {
        let history = shrink::shrink(history, |history| test(history).is_err());
        Report { failure: test(&history).err().unwrap_or(first_failure), history }
    })
}
