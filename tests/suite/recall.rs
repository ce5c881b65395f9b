//! What the result cache and the query history do to the directory.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use firndb::arrow::array::RecordBatch;
use firndb::{FaultInjector, FileOperation, Options, Result, Session};

use crate::support::*;

/// The rows, and whether they came from the cache.
fn run(session: &mut Session, sql: &str) -> Result<(Vec<RecordBatch>, bool)> {
    let mut result = session.execute(sql)?;
    Ok((result.by_ref().collect::<Result<_>>()?, result.stats().result_cached))
}

fn is_in(path: &Path, directory: &str) -> bool {
    path.parent().is_some_and(|parent| parent.ends_with(directory))
}

#[derive(Default)]
struct Watcher {
    seen: Mutex<Vec<(FileOperation, PathBuf)>>,
    refuses_extras: bool,
}

impl FaultInjector for Watcher {
    fn intercept(&self, operation: FileOperation, path: &Path) -> std::io::Result<()> {
        self.seen.lock().unwrap().push((operation, path.to_owned()));
        let is_refused = self.refuses_extras && (is_in(path, "results") || is_in(path, "queries"));
        if is_refused { Err(std::io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }
}

fn watched(refuses_extras: bool) -> Result<(TestDb, Session, Arc<Watcher>)> {
    let watcher = Arc::new(Watcher { refuses_extras, ..Watcher::default() });
    let db = TestDb::with(Options::default().fault_injector(watcher.clone()));
    db.table_of("t", &run_of(0..200_000, 1));
    let session = Session::new(&db)?;
    watcher.seen.lock().unwrap().clear();
    Ok((db, session, watcher))
}

#[test]
fn reads_sync_nothing_and_with_the_cache_off_a_small_result_has_no_file() -> Result<()> {
    let (_db, mut session, watcher) = watched(false)?;
    let small = "SELECT * FROM t LIMIT 3";
    assert_eq!([run(&mut session, small)?.1, run(&mut session, small)?.1], [false, true]);
    let is_durable = |operation| [FileOperation::Sync, FileOperation::Commit].contains(&operation);
    assert!(!watcher.seen.lock().unwrap().drain(..).any(|(operation, _)| is_durable(operation)));
    for sql in ["ALTER SESSION SET USE_CACHED_RESULT = FALSE", small, "INSERT INTO t VALUES (1, 1)"] {
        run(&mut session, sql)?;
    }
    let operations_in = |directory| watcher.seen.lock().unwrap().iter().filter(|it| is_in(&it.1, directory)).count();
    assert_eq!((operations_in("results"), operations_in("queries")), (0, 3));
    Ok(())
}

#[test]
fn a_disk_too_full_for_results_and_history_fails_no_query() -> Result<()> {
    let (_db, mut session, _) = watched(true)?;
    for _ in 0..2 {
        let (batches, is_cached) = run(&mut session, "SELECT * FROM t")?;
        assert_eq!((batches.iter().map(RecordBatch::num_rows).sum::<usize>(), is_cached), (200_000, false));
    }
    Ok(())
}

#[test]
fn a_result_that_is_unfinished_or_damaged_is_computed_again() -> Result<()> {
    let (db, mut session, _) = watched(false)?;
    let sql = "SELECT * FROM t";
    assert_eq!(session.execute(sql)?.take(12).count(), 12);
    assert!(files_below(&db.path().join("results")).is_empty());
    let (expected, is_cached) = run(&mut session, sql)?;
    assert!(!is_cached);
    let file = &files_below(&db.path().join("results"))[0];
    let mut flipped = std::fs::read(file).unwrap();
    flipped[2_000_000] ^= 1;
    for damaged in [&flipped[..], &flipped[..1000], &[]] {
        assert!(run(&mut session, sql)? == (expected.clone(), true));
        std::fs::write(file, damaged).unwrap();
        assert!(run(&mut session, sql)? == (expected.clone(), false));
    }
    Ok(())
}

#[test]
fn purging_a_table_leaves_no_copy_of_its_rows_among_the_results() -> Result<()> {
    let (db, mut session, _) = watched(false)?;
    run(&mut session, "CREATE TRANSIENT TABLE brief DATA_RETENTION_TIME_IN_DAYS = 0 AS SELECT * FROM t")?;
    run(&mut session, "SELECT * FROM brief")?;
    run(&mut session, "DROP TABLE brief")?;
    assert_eq!(files_below(&db.path().join("results")).len(), 1);
    db.vacuum()?;
    assert!(files_below(&db.path().join("results")).is_empty());
    Ok(())
}

#[test]
fn a_vacuum_removes_results_and_history_once_they_expire() -> Result<()> {
    let (db, mut session, _) = watched(false)?;
    run(&mut session, "SELECT * FROM t")?;
    let mut left = Vec::new();
    for days in [0, 1, 7] {
        db.pass_days(days);
        db.vacuum()?;
        left.push(["results", "queries"].map(|directory| files_below(&db.path().join(directory)).len()));
    }
    assert_eq!(left, [[1, 1], [0, 1], [0, 0]]);
    Ok(())
}
