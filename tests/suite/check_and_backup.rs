//! `check` finds damage and names who suffers from it; `backup` copies one instant, whatever else is going on.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use firndb::{At, Database, ErrorKind, FaultInjector, FileOperation, ObjectKind, Options, StreamSpec, col};

use crate::support::*;

fn flip_a_bit(path: &Path) {
    let mut bytes = std::fs::read(path).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 4;
    std::fs::write(path, bytes).unwrap();
}

/// Rows that do not compress, so that they need a file.
fn scattered(ids: std::ops::Range<i64>) -> Vec<(i64, i64)> {
    let mut random = fastrand::Rng::with_seed(ids.start as u64);
    ids.map(|id| (id, random.i64(..))).collect()
}

#[test]
fn check_names_every_table_that_needs_a_damaged_file_and_no_other() {
    let db = TestDb::new();
    let orders = db.table_of("orders", &scattered(0..10_000));
    orders.clone_as("sandbox", At::Now).unwrap();
    db.table_of("other", &[(1, 1)]);
    assert_eq!(read(&orders).len(), 10_000);
    let report = db.check().unwrap();
    assert_eq!((report.is_sound(), report.tables, report.partitions), (true, 3, 2));

    let file = db.files("parquet").remove(0);
    flip_a_bit(&file);
    let problems = db.check().unwrap().problems;
    assert_eq!(problems.len(), 1, "{problems:?}");
    assert_eq!(problems[0].tables, ["MAIN.PUBLIC.ORDERS", "MAIN.PUBLIC.SANDBOX"]);
    assert!(problems[0].message.contains(file.to_str().unwrap()));
}

#[test]
fn check_reads_what_only_history_and_dropped_tables_need() {
    let db = TestDb::new();
    db.table_of("emptied", &scattered(0..10_000)).overwrite(rows(&[(1, 1)])).unwrap();
    db.table_of("gone", &scattered(1..10_000));
    db.drop_object(ObjectKind::Table, "gone").unwrap();
    db.files("parquet").iter().for_each(|file| std::fs::remove_file(file).unwrap());
    let mut named: Vec<String> = db.check().unwrap().problems.into_iter().flat_map(|problem| problem.tables).collect();
    named.sort();
    named.dedup();
    assert_eq!(named, ["MAIN.PUBLIC.EMPTIED", "MAIN.PUBLIC.GONE (dropped)"]);
}

#[test]
fn check_finds_damage_in_every_kind_of_data_file() {
    let db = TestDb::tiny();
    let table = db.table_of("t", &scattered(0..2_000));
    table.add_search_optimization(firndb::SearchMethod::Equality, "v").unwrap();
    for id in 0..30 {
        table.append(rows(&[(-id, id)])).unwrap();
        table.delete(&col("id").eq(id)).unwrap();
    }
    assert!(db.check().unwrap().is_sound());
    for extension in ["parquet", "manifest", "index", "pack"] {
        let file = db.files(extension).pop().unwrap_or_else(|| panic!("there is no {extension} file"));
        flip_a_bit(&file);
        let problems = db.check().unwrap().problems;
        assert!(problems.iter().any(|it| it.to_string().contains(file.to_str().unwrap())), "{extension}: {problems:?}");
        flip_a_bit(&file);
    }
}

type Hook = Box<dyn FnMut(FileOperation) -> io::Result<()> + Send>;

/// Calls a hook before each operation in one directory.
struct Within(tempfile::TempDir, Mutex<Hook>);

impl FaultInjector for Within {
    fn intercept(&self, operation: FileOperation, path: &Path) -> io::Result<()> {
        if path.starts_with(self.0.path()) { self.1.lock().unwrap()(operation) } else { Ok(()) }
    }
}

fn watched_target() -> Arc<Within> {
    Arc::new(Within(tempfile::tempdir().unwrap(), Mutex::new(Box::new(|_| Ok(())))))
}

#[test]
fn a_backup_holds_one_instant_and_its_history_though_others_write_and_vacuum_throughout() {
    let target = watched_target();
    let db = TestDb::with(Options::default().tiny_thresholds().fault_injector(target.clone()));
    let table = db.table_of("t", &scattered(0..200));
    let first = table.version().unwrap();
    table.create_stream("s", &StreamSpec::default()).unwrap();
    for id in 0..9 {
        table.append(rows(&scattered(1000 * (id + 1)..1000 * (id + 1) + 100))).unwrap();
    }
    let (expected, version) = (read(&table), table.version().unwrap());
    let (other, clock, catalog) = (db.reopen(), db.clock.clone(), target.0.path().join("backup.unfinished"));
    *target.1.lock().unwrap() = Box::new(move |_| {
        if catalog.metadata().is_ok_and(|copied| copied.len() > 0) {
            other.table("t").unwrap().overwrite(rows(&[(-1, -1)])).unwrap();
            clock.advance(100 * DAY);
            other.vacuum().unwrap();
        }
        Ok(())
    });
    let started = firndb::Clock::now_micros(&*db.clock);
    assert!(db.backup(target.0.path()).unwrap().version >= version);
    assert_eq!(read(&table), [(-1, -1)]);
    assert!(db.vacuum().unwrap().files_deleted > 0, "the backup must hold nothing back once it has ended");

    db.clock.advance(started - firndb::Clock::now_micros(&*db.clock));
    let copy = Database::open_with(target.0.path(), &Options::default().clock(db.clock.clone())).unwrap();
    let copied = copy.table("t").unwrap();
    assert_eq!(read(&copied), expected);
    assert_eq!(pairs(&copied.at(first).unwrap()), scattered(0..200));
    assert_eq!(copy.stream("s").unwrap().peek().unwrap().scan().count().unwrap(), 900);
    copied.append(rows(&[(5000, 0)])).unwrap();
    copy.vacuum().unwrap();
    assert!(copy.check().unwrap().is_sound());
}

#[test]
fn a_backup_that_fails_at_any_step_leaves_nothing_that_opens_as_the_database() {
    let target = watched_target();
    let db = TestDb::with(Options::default().fault_injector(target.clone()));
    db.table_of("t", &scattered(0..10_000));
    for step in 0.. {
        let seen = AtomicUsize::new(0);
        let fail_once = move |_| match seen.fetch_add(1, Ordering::Relaxed) == step {
            true => Err(io::ErrorKind::StorageFull.into()),
            false => Ok(()),
        };
        *target.1.lock().unwrap() = Box::new(fail_once);
        let directory = target.0.path().join(step.to_string());
        if db.backup(&directory).is_ok() {
            assert!(step > 5);
            assert_eq!(read(&Database::open(&directory).unwrap().table("t").unwrap()).len(), 10_000);
            break;
        }
        assert!(!directory.join("firndb.catalog").exists());
    }
}

#[test]
fn a_backup_refuses_a_used_directory_the_database_itself_and_damaged_data() {
    let (db, target) = (TestDb::new(), tempfile::tempdir().unwrap());
    db.table_of("t", &scattered(0..10_000));
    fails(db.backup(db.path().join("data/../copy")), ErrorKind::Invalid, &["inside the database"]);
    let file = db.files("parquet").remove(0);
    flip_a_bit(&file);
    fails(db.backup(&target), ErrorKind::Corrupt, &["nothing was backed up", file.to_str().unwrap()]);
    assert!(files_below(target.path()).is_empty());
    std::fs::write(target.path().join("notes.txt"), "mine").unwrap();
    fails(db.backup(&target), ErrorKind::AlreadyExists, &["notes.txt", "empty or new"]);
    assert_eq!(files_below(target.path()).len(), 1);
}
