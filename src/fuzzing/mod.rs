//! What the targets under `fuzz/` do with their bytes. It is here to reach the decoders behind their checksums.
//!
//! Only fuzzers and tests compile it. A target may refuse its input; it panics if it finds a fault.

#[cfg(feature = "sql")]
mod statements;
mod stored;
#[cfg(test)]
mod tests;

use std::path::Path;

#[cfg(feature = "sql")]
pub use statements::STATEMENTS;
pub use stored::{DELETION_VECTORS, EDITS, MANIFESTS, OBJECTS};

/// A parser, and the checks on what it accepts.
pub struct Target {
    name: &'static str,
    /// Valid inputs to start from.
    seeds: fn() -> Vec<Vec<u8>>,
    /// Returns whether the input was accepted.
    check: fn(&[u8]) -> bool,
}

impl Target {
    /// Puts the seeds in the corpus of the fuzzing package at `package`.
    pub fn prepare(&self, package: &str) {
        let corpus = Path::new(package).join("corpus").join(self.name);
        std::fs::create_dir_all(&corpus).unwrap();
        for (number, seed) in (self.seeds)().into_iter().enumerate() {
            std::fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
        }
        // libFuzzer's hook would abort even at a library's panic that we turn into an error.
        drop(std::panic::take_hook());
    }

    /// Tries one input.
    pub fn run(&self, bytes: &[u8]) {
        (self.check)(bytes);
    }
}
