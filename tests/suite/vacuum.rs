//! What a vacuum frees and spares, fail-safe, and where the bytes are.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

use firndb::{
    At, Database, ErrorKind, FaultInjector, FileOperation, ObjectKind, Options, Predicate, Result, Table, col,
};

use crate::support::*;

/// A table of one file, which keeps no history.
fn forgetful(db: &TestDb) -> Result<Table> {
    let t = db.create_table("t", &spec().retention_days(0).failsafe_days(0))?;
    t.append(rows(&run_of(0..50, 0))).map(|_| t)
}

/// Vacuums as another process would, and checks that a dry run foretold it. Returns the files deleted.
#[track_caller]
fn vacuum(db: &TestDb) -> u64 {
    let (other, files) = (db.reopen(), db.files("parquet"));
    let foretold = other.vacuum_dry_run().unwrap();
    assert_eq!(db.files("parquet"), files);
    assert_eq!(other.vacuum().unwrap(), foretold);
    foretold.files_deleted
}

#[test]
fn history_is_freed_after_retention_and_fail_safe() -> Result<()> {
    let db = TestDb::tiny();
    db.table_of("t", &run_of(0..50, 0)).delete(&Predicate::all())?;
    db.pass_days(7);
    assert_eq!(vacuum(&db), 0);
    db.pass_days(1);
    assert_eq!((vacuum(&db), db.files("parquet").len()), (1, 0));
    Ok(())
}

#[test]
fn a_clone_of_a_clone_keeps_its_rows_after_both_sources_are_purged() -> Result<()> {
    let db = TestDb::tiny();
    forgetful(&db)?.clone_as("middle", At::Now)?.clone_as("last", At::Now)?;
    for source in ["middle", "t"] {
        db.drop_object(ObjectKind::Table, source)?;
        assert_eq!((vacuum(&db), db.read("last").len()), (0, 50));
    }
    db.drop_object(ObjectKind::Table, "last")?;
    assert_eq!(vacuum(&db), 1);
    Ok(())
}

#[test]
fn a_branch_or_tag_keeps_its_rows_until_it_is_dropped() -> Result<()> {
    for is_tag in [false, true] {
        let db = TestDb::tiny();
        let t = forgetful(&db)?;
        if is_tag {
            t.create_tag("r", At::Now, None)?
        } else {
            drop(t.create_branch("r", At::Now, None)?)
        }
        t.delete(&Predicate::all())?;
        assert_eq!(vacuum(&db), 0);
        let at = if is_tag { At::Tag("r".into()) } else { At::Branch("r".into()) };
        assert_eq!(pairs(&db.reopen().table("t")?.at(at)?).len(), 50);
        if is_tag {
            t.drop_tag("r")?
        } else {
            t.drop_branch("r")?
        }
        assert_eq!(vacuum(&db), 1);
    }
    Ok(())
}

#[test]
fn a_reader_keeps_its_rows_though_the_table_is_purged() -> Result<()> {
    let db = TestDb::tiny();
    let t = forgetful(&db)?;
    t.overwrite(rows(&run_of(0..50, 1)))?;
    let snapshot = db.reopen().table("t")?.snapshot()?;
    db.drop_object(ObjectKind::Table, "t")?;
    assert_eq!(vacuum(&db), 1, "only what the reader cannot see");
    assert_eq!(pairs(&snapshot), run_of(0..50, 1));
    drop(snapshot);
    assert_eq!(vacuum(&db), 1);
    Ok(())
}

#[test]
fn an_open_transaction_keeps_what_it_wrote_and_what_it_restores() -> Result<()> {
    let db = TestDb::tiny();
    let t = forgetful(&db)?;
    t.create_tag("full", At::Now, None)?;
    t.delete(&Predicate::all())?;
    let mut transaction = db.begin()?;
    transaction.restore(&t, At::Tag("full".into()))?;
    transaction.append(&t, rows(&run_of(50..100, 0)))?;
    t.drop_tag("full")?;
    assert_eq!(vacuum(&db), 0);
    transaction.commit()?;
    assert_eq!((vacuum(&db), db.read("t")), (0, run_of(0..100, 0)));
    Ok(())
}

type Action = Box<dyn FnOnce() + Send>;

/// Runs an action just before the first write to the catalog that follows a look at the pins.
#[derive(Default)]
struct AfterPins(Mutex<(bool, Option<Action>)>);

impl FaultInjector for AfterPins {
    fn intercept(&self, operation: FileOperation, path: &Path) -> io::Result<()> {
        let (has_looked, action) = &mut *self.0.lock().unwrap();
        *has_looked |= operation == FileOperation::List && path.ends_with("leases");
        if let Some(action) = action.take_if(|_| *has_looked && operation == FileOperation::Write) {
            action();
        }
        Ok(())
    }
}

#[test]
fn a_reader_that_starts_during_a_vacuum_keeps_a_branch_that_is_dropped_during_it() -> Result<()> {
    let db = TestDb::exactly(Options::default().tiny_thresholds());
    let t = db.table_of("t", &[]);
    t.create_branch("b", At::Now, None)?.append(rows(&run_of(0..50, 0)))?;
    let (interloper, (sender, snapshots)) = (Arc::new(AfterPins::default()), std::sync::mpsc::channel());
    interloper.0.lock().unwrap().1 = Some(Box::new(move || {
        sender.send(t.at(At::Branch("b".into())).unwrap()).unwrap();
        t.drop_branch("b").unwrap();
    }));
    Database::open_with(db.path(), &Options::default().clock(db.clock.clone()).fault_injector(interloper))?.vacuum()?;
    assert_eq!(pairs(&snapshots.try_recv().unwrap()).len(), 50);
    Ok(())
}

#[test]
fn fail_safe_gives_back_what_no_query_can_read() -> Result<()> {
    let db = TestDb::tiny();
    let emptied = db.table_of("emptied", &run_of(0..50, 0));
    let loaded = emptied.version()?;
    emptied.delete(&col("id").gt(0))?;
    db.table_of("dropped", &[(1, 1)]);
    db.create_table("transient", &spec().transient())?;
    for name in ["dropped", "transient"] {
        db.drop_object(ObjectKind::Table, name)?;
    }
    db.pass_days(2);
    vacuum(&db);
    fails(emptied.at(loaded), ErrorKind::HistoryUnavailable, &["retention"]);
    assert_eq!(db.recover("dropped", None, None)?, "MAIN.PUBLIC.DROPPED_RECOVERED");
    db.recover("emptied", None, Some("whole"))?;
    fails(db.recover("transient", None, None), ErrorKind::NotFound, &["fail-safe"]);
    db.pass_days(7);
    fails(db.recover("emptied", Some(loaded), None), ErrorKind::HistoryUnavailable, &["expired"]);
    vacuum(&db);
    assert_eq!((db.read("dropped_recovered"), db.read("whole")), (vec![(1, 1)], run_of(0..50, 0)));
    Ok(())
}

#[test]
fn storage_metrics_follow_the_bytes_from_active_to_freed() -> Result<()> {
    let db = TestDb::tiny();
    let t = db.table_of("t", &run_of(0..50, 0));
    let bytes = t.snapshot()?.stored_bytes();
    let metrics = || {
        let split = |it: firndb::StorageMetrics| {
            [it.active_bytes, it.time_travel_bytes, it.retained_for_clone_bytes, it.failsafe_bytes]
        };
        db.storage_metrics().unwrap().into_iter().map(split).collect::<Vec<_>>()
    };
    db.set_retention_days(ObjectKind::Schema, "public", Some(1))?;
    let clone = t.clone_as("clone", At::Now)?;
    assert_eq!(metrics(), [[bytes, 0, 0, 0], [0; 4]]);
    t.delete(&Predicate::all())?;
    assert_eq!(metrics()[0], [0, bytes, 0, 0]);
    db.pass_days(1);
    assert_eq!(metrics()[0], [0, 0, bytes, 0]);
    clone.delete(&Predicate::all())?;
    db.pass_days(1);
    assert_eq!(metrics()[0], [0, 0, 0, bytes]);
    db.pass_days(7);
    assert_eq!((db.vacuum()?.bytes_freed, metrics()), (bytes, vec![[0; 4]; 2]));
    Ok(())
}

#[test]
fn the_directory_shrinks_back_once_everything_is_dropped_and_expired() -> Result<()> {
    let db = TestDb::new();
    db.vacuum()?;
    let empty = directory_size(db.path());
    db.create_schema("s")?;
    let t = db.table_of("s.t", &(0..40_000).map(|id| (id, id * id * id % 1_000_000_007)).collect::<Vec<_>>());
    for id in 0..100 {
        t.update(&col("id").eq(id), &[("v", 0.into())])?;
    }
    t.create_branch("b", At::Now, None)?.append(rows(&run_of(0..500, 1)))?;
    t.create_stream("s.changes", &Default::default())?;
    db.clone_object(ObjectKind::Database, "main", "copy", At::Now)?;
    db.drop_object(ObjectKind::Schema, "s")?;
    db.drop_object(ObjectKind::Database, "copy")?;
    vacuum(&db);
    assert!(directory_size(db.path()) > 2 * empty);
    db.pass_days(8);
    vacuum(&db);
    assert_eq!(files_below(&db.path().join("data")).len(), 0);
    assert!(directory_size(db.path()) <= empty + empty / 4, "{} against {empty}", directory_size(db.path()));
    Ok(())
}
