//! Holds this release to the promises of the first: programs go on compiling, and databases go on opening.
//!
//! What is expected is in text files here. `FIRNDB_ACCEPT=1 cargo test --test suite compatibility` rewrites them. In
//! the difference, a new line is an addition, and a line that has changed or gone is a break.

mod api;
#[cfg(feature = "sql")]
mod format;
mod source;

use std::path::{Path, PathBuf};

/// Cargo runs tests in the package's root.
fn here(name: &str) -> PathBuf {
    Path::new("tests/suite/compatibility").join(name)
}

#[track_caller]
fn assert_file_holds(name: &str, found: &str) {
    if std::env::var_os("FIRNDB_ACCEPT").is_some() {
        return std::fs::write(here(name), found).unwrap();
    }
    let expected = std::fs::read_to_string(here(name)).unwrap();
    let only_in = |mark: char, one: &str, other: &str| -> String {
        let missing = one.lines().zip(1..).filter(|(line, _)| !other.lines().any(|known| known == *line));
        missing.map(|(line, number)| format!("{mark}{number:5} {line}\n")).collect()
    };
    assert!(
        expected == found,
        "{name} differs:\n{}{}If that is meant, run this test with FIRNDB_ACCEPT=1, and review the difference.",
        only_in('-', &expected, found),
        only_in('+', found, &expected),
    );
}
