//! A database that the first release wrote, which every later one must read and go on writing. Never write it again:
//! a new format gets a folder of its own.
//!
//! In the scripts a statement ends at a line that ends in `;`, outside `$$`. Lines that begin with `-->` are the rows
//! of the one before, and `--!` the kind of its error. `--@ at TIME` sets the clock, `--@ serve` lets a service do all
//! that is due, and `--@ check` verifies the database.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use firndb::arrow::array::ArrayRef;
use firndb::arrow::util::display::{ArrayFormatter, FormatOptions};
use firndb::{Clock, Database, Options, Result, ServiceOptions, Session};

use super::{assert_file_holds, here};

#[test]
fn a_database_of_the_first_release_is_read_and_written() {
    let directory = tempfile::tempdir().unwrap();
    copy(&here("format-1/database"), directory.path());
    for script in ["format-1/read.sql", "format-1/go_on.sql"] {
        assert_file_holds(script, &run(script, directory.path()));
    }
}

/// It is how the committed database was made: `FIRNDB_NEW_FIXTURE` names a directory in which to keep the new one.
#[test]
fn the_script_that_wrote_it_still_runs() {
    let scratch = tempfile::tempdir().unwrap();
    let directory = std::env::var_os("FIRNDB_NEW_FIXTURE").map_or_else(|| scratch.path().to_owned(), Into::into);
    assert_file_holds("format-1/write.sql", &run("format-1/write.sql", &directory));
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() { copy(&from, &to) } else { fs::write(to, fs::read(from).unwrap()).unwrap() }
    }
}

struct SetClock(AtomicI64);

impl Clock for SetClock {
    fn now_micros(&self) -> i64 {
        self.0.load(Ordering::SeqCst)
    }
}

/// Returns the script with the answers that it got in place of those that it has.
fn run(script: &str, directory: &Path) -> String {
    let micros = |time: &str| chrono::DateTime::parse_from_rfc3339(time).unwrap().timestamp_micros();
    let clock = Arc::new(SetClock(micros("2025-01-01T00:00:00Z").into()));
    let database = Database::open_with(directory, &Options::default().clock(clock.clone()).threads(2)).unwrap();
    let (mut session, mut sql, mut answered) = (Session::new(&database).unwrap(), String::new(), String::new());
    let script = fs::read_to_string(here(script)).unwrap();
    for line in script.lines().filter(|line| !line.starts_with("-->") && !line.starts_with("--!")) {
        answered += &format!("{line}\n");
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["--@", "at", time] => clock.0.store(micros(time), Ordering::SeqCst),
            ["--@", "serve"] => database.start_service(&ServiceOptions::default()).unwrap().catch_up().unwrap(),
            ["--@", "check"] => {
                let report = database.check().unwrap();
                assert!(report.is_sound() && report.partitions > 0, "{report:?}");
            }
            ["--", ..] | [""] => {}
            _ => sql += &format!("{line}\n"),
        }
        if sql.ends_with(";\n") && sql.matches("$$").count().is_multiple_of(2) {
            let statement = std::mem::take(&mut sql);
            answered += &answer(&mut session, &statement).unwrap_or_else(|error| {
                println!("{statement}{error}");
                format!("--! {:?}\n", error.kind())
            });
        }
    }
    assert_eq!(sql, "", "the last statement has no end");
    answered
}

/// Only queries, calls and verdicts have their rows shown, since the others' may be reworded or gain columns.
fn answer(session: &mut Session, sql: &str) -> Result<String> {
    let (options, mut rows) = (FormatOptions::new().with_null("NULL"), String::new());
    let is_shown = sql.starts_with("SELECT") || sql.starts_with("CALL") || sql.ends_with("VERIFY;\n");
    let mut result = session.execute(sql)?;
    for batch in result.by_ref() {
        let batch = batch?;
        let readable = |array: &ArrayRef| -> ArrayRef {
            firndb::json_texts(array).map_or_else(|_| array.clone(), |json| Arc::new(json))
        };
        let arrays: Vec<ArrayRef> = batch.columns().iter().map(readable).collect();
        let columns: Vec<_> = arrays.iter().map(|array| ArrayFormatter::try_new(array, &options).unwrap()).collect();
        for row in (0..batch.num_rows()).filter(|_| is_shown) {
            let cells: Vec<String> = columns.iter().map(|column| column.value(row).to_string()).collect();
            rows += &format!("--> {}\n", cells.join("|").replace('\n', "\\n").trim_end());
        }
    }
    if sql.contains("/* pruned */") {
        let stats = result.stats();
        rows += &format!("--> from {} of {} partitions\n", stats.partitions_scanned, stats.partitions_total);
    }
    Ok(rows)
}
