//! Query oracles: whatever a query skips or answers from statistics, it must agree with evaluating every row.

mod checks;
mod documents;
pub mod grammar;
pub mod table;
pub mod trial;

use fastrand::Rng;
use trial::{Stop, Trial};

use super::Tally;

/// Tries so many conditions on the table that the seed stands for. A failure is a SQL script that shows it.
pub fn check(seed: u64, conditions: usize) -> Result<Tally, String> {
    let mut trial = Trial::new(Rng::with_seed(seed))?;
    for _ in 0..conditions {
        match trial.round() {
            Ok(()) => {}
            Err(Stop::NoAnswer) => trial.tally.count("Not pruned", false),
            Err(Stop::Failed(script)) => return Err(script),
        }
    }
    Ok(trial.tally)
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}
