//! The commands that work on a whole database and run no SQL: `check`, `backup`, `move` and `recover`.

use std::io::{self, Write};
use std::path::Path;

use super::cells::printable;
use super::output::Failure;
use crate::Database;

fn say(line: &str) -> Result<(), Failure> {
    writeln!(io::stdout(), "{}", printable(line)).map_err(Failure::Output)
}

/// Returns whether the database is sound.
pub(super) fn check(database: &Database) -> Result<bool, Failure> {
    let report = database.check()?;
    report.problems.iter().try_for_each(|problem| say(&problem.to_string()))?;
    let verdict = if report.is_sound() { "sound".into() } else { format!("{} problem(s)", report.problems.len()) };
    say(&format!(
        "Checked {} table(s), {} partition(s), {} bytes: {verdict}",
        report.tables, report.partitions, report.bytes
    ))?;
    Ok(report.is_sound())
}

pub(super) fn backup(database: &Database, target: &Path) -> Result<(), Failure> {
    let report = database.backup(target)?;
    say(&format!(
        "Backed up version {} to {}: {} file(s), {} bytes",
        report.version,
        target.display(),
        report.files,
        report.bytes
    ))
}

pub(super) fn move_to(directory: &Path, catalog: &str, storage: Option<&str>) -> Result<(), Failure> {
    Database::move_to(directory, catalog, storage)?;
    say(&format!("Moved. {} now opens the shared database, and no longer needs its old files", directory.display()))
}

pub(super) fn recover(
    database: &Database,
    table: &str,
    version: Option<u64>,
    new_name: Option<&str>,
) -> Result<(), Failure> {
    let name = database.recover(table, version.map(Into::into), new_name)?;
    let recovered = database.table(&name)?;
    let (rows, origin) = (recovered.snapshot()?.row_count(), recovered.versions()?.into_iter().next());
    let operation = origin.map(|origin| origin.operation).unwrap_or_default();
    say(&format!("Recovered as {name}, with {rows} row(s) ({operation})"))
}
