//! Random histories, run on the engine and on a plain reference. The seeded test and the fuzzer both start here.
//!
//! To add an operation, give it a variant in `history`, a line in `script` and `generate`, a rule in `reference`
//! and a call in `driver`.

mod compare;
mod driver;
mod generate;
mod history;
mod reference;
mod script;
mod shrink;
mod spelling;

/// Runs the history that the bytes stand for. Returns its number of steps, or a report with a shrunk script.
pub fn check(bytes: &[u8]) -> Result<usize, String> {
    let history = generate::generate(bytes);
    compare::run(&history).map_err(|first_failure| {
        let shrunk = shrink::shrink(history, |history| compare::run(history).is_err());
        format!("{shrunk}\n{}", compare::run(&shrunk).err().unwrap_or(first_failure))
    })
}
