//! Loading, where it meets other sessions, other writers of its files, faults and the database's directory.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use firndb::arrow::array::AsArray;
use firndb::arrow::datatypes::Int64Type;
use firndb::{Database, ErrorKind, FaultInjector, FileOperation, Options, ServiceOptions, Session};
use tempfile::TempDir;

use crate::support::{TestDb, run, write_file};

const COPY: &str = "COPY INTO t FROM @s";
const SECOND: i64 = 1_000_000;

/// A table `t` of one number, and a stage `s` on a directory.
struct Landing {
    database: TestDb,
    directory: TempDir,
    session: Session,
}

fn count(session: &mut Session, relation: &str) -> i64 {
    let batch = session.execute(&format!("SELECT COUNT(*) FROM {relation}")).unwrap().next().unwrap().unwrap();
    batch.column(0).as_primitive::<Int64Type>().value(0)
}

impl Landing {
    fn new(options: Options) -> Self {
        let (database, directory) = (TestDb::with(options), tempfile::tempdir().unwrap());
        let mut landing = Self { session: Session::new(&database).unwrap(), database, directory };
        landing.run("CREATE TABLE t (id INT)");
        landing.run(&format!("CREATE STAGE s URL = 'file://{}'", landing.path("").display()));
        landing
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn run(&mut self, sql: &str) {
        run(&mut self.session, sql).unwrap();
    }

    fn rows(&mut self) -> i64 {
        count(&mut self.session, "t")
    }

    fn other_session(&self) -> Session {
        Session::new(&self.database.reopen()).unwrap()
    }
}

type Hook = Box<dyn FnMut(FileOperation, &Path) -> io::Result<()> + Send>;

#[derive(Default)]
struct Hooked(Mutex<Option<Hook>>);

impl Hooked {
    fn landing() -> (Landing, Arc<Self>) {
        let hooked = Arc::new(Self::default());
        (Landing::new(Options::default().fault_injector(hooked.clone())), hooked)
    }

    fn set(&self, hook: impl FnMut(FileOperation, &Path) -> io::Result<()> + Send + 'static) {
        *self.0.lock().unwrap() = Some(Box::new(hook));
    }

    /// Fails the operation that so many come before. Returns how many there have been.
    fn fail_after(&self, earlier: usize) -> Arc<AtomicUsize> {
        let seen = Arc::new(AtomicUsize::new(0));
        let counter = seen.clone();
        self.set(move |_, _| match counter.fetch_add(1, Ordering::SeqCst) == earlier {
            true => Err(io::Error::other("injected")),
            false => Ok(()),
        });
        seen
    }

    fn clear(&self) {
        *self.0.lock().unwrap() = None;
    }
}

impl FaultInjector for Hooked {
    fn intercept(&self, operation: FileOperation, path: &Path) -> io::Result<()> {
        self.0.lock().unwrap().as_mut().map_or(Ok(()), |hook| hook(operation, path))
    }
}

#[test]
fn a_second_copy_waits_and_skips_while_other_writers_go_on() {
    let mut landing = Landing::new(Options::default());
    write_file(&landing.path("a.csv"), "1\n2\n");
    landing.run("BEGIN");
    landing.run(COPY);
    let mut other = landing.other_session();
    for sql in ["ALTER SESSION SET LOCK_TIMEOUT = 0", "INSERT INTO t VALUES (3)", "UPDATE t SET id = 4"] {
        run(&mut other, sql).unwrap();
    }
    let mut rival = landing.other_session();
    let waiter = landing.database.clock.spawn_waiter(move || run(&mut rival, COPY));
    landing.run("COMMIT");
    waiter.join().unwrap().unwrap();
    assert_eq!(landing.rows(), 3);
}

#[test]
fn a_file_loads_once_whichever_operation_fails() {
    let (mut landing, faults) = Hooked::landing();
    for round in 0.. {
        ["a", "b"].iter().for_each(|name| write_file(&landing.path(&format!("{name}{round}.csv")), "1\n"));
        let seen = faults.fail_after(round);
        _ = run(&mut landing.session, &format!("{COPY} PURGE = TRUE"));
        faults.clear();
        landing.run(&format!("{COPY} PURGE = TRUE"));
        assert_eq!(landing.rows(), 2 * (round as i64 + 1), "after a fault at operation {round}");
        landing.run("REMOVE @s");
        if seen.load(Ordering::SeqCst) <= round {
            return;
        }
    }
}

#[test]
fn a_failed_unload_leaves_no_file() {
    let (mut landing, faults) = Hooked::landing();
    landing.run("INSERT INTO t VALUES (1), (2)");
    for round in 0.. {
        let seen = faults.fail_after(round);
        let outcome = run(&mut landing.session, "COPY INTO @s FROM t PARTITION BY id");
        faults.clear();
        let files = glob::glob(&format!("{}/**/*", landing.path("").display())).unwrap().flatten();
        assert_eq!(files.filter(|path| path.is_file()).count(), if outcome.is_ok() { 2 } else { 0 }, "{outcome:?}");
        landing.run("REMOVE @s");
        if seen.load(Ordering::SeqCst) <= round {
            return;
        }
    }
}

#[test]
fn a_file_that_grows_while_it_is_read_is_not_recorded() {
    let (mut landing, faults) = Hooked::landing();
    let path = landing.path("a.csv");
    write_file(&path, "1\n");
    // The identity column's values are taken, in a commit, between reading the file and recording it.
    landing.run("CREATE OR REPLACE TABLE t (id INT, n INT IDENTITY)");
    faults.set(move |operation, _| match operation {
        FileOperation::Commit => std::fs::write(&path, "1\n2\n"),
        _ => Ok(()),
    });
    let error = run(&mut landing.session, "COPY INTO t (id) FROM @s").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Conflict, "{error}");
    faults.clear();
    landing.run("COPY INTO t (id) FROM @s");
    assert_eq!(landing.rows(), 2);
}

#[test]
fn a_rewrite_that_keeps_the_size_and_time_is_noticed() {
    let mut landing = Landing::new(Options::default());
    for text in ["1\n", "2\n", "3\n"] {
        write_file(&landing.path("a.csv"), text);
        std::fs::File::open(landing.path("a.csv")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        landing.run(COPY);
    }
    assert_eq!(landing.rows(), 3);
}

#[test]
fn a_large_file_that_is_skipped_at_its_last_row_gives_none() {
    let mut landing = Landing::new(Options::default());
    write_file(&landing.path("a.csv"), &("12345\n".repeat(200_000) + "x\n"));
    write_file(&landing.path("b.csv"), "1\n");
    landing.run(&format!("{COPY} ON_ERROR = SKIP_FILE"));
    assert_eq!(landing.rows(), 1);
    landing.run(&format!("{COPY} ON_ERROR = CONTINUE"));
    assert_eq!(landing.rows(), 200_001);
}

#[test]
fn links_and_the_database_are_no_part_of_a_stage() {
    let (mut landing, outside) = (Landing::new(Options::default()), tempfile::tempdir().unwrap());
    write_file(&outside.path().join("a.csv"), "1\n");
    std::os::unix::fs::symlink(outside.path(), landing.path("folder")).unwrap();
    std::os::unix::fs::symlink(outside.path().join("a.csv"), landing.path("file.csv")).unwrap();
    landing.run(COPY);
    assert_eq!(landing.rows(), 0);
    for sql in ["COPY INTO t FROM @s FILES = ('file.csv')", "REMOVE @s/folder/", "COPY INTO @s/folder/ FROM (SELECT 1)"]
    {
        assert!(run(&mut landing.session, sql).unwrap_err().to_string().contains("symbolic link"), "{sql}");
    }
    let mut inner = Session::new(&Database::open(landing.path("db")).unwrap()).unwrap();
    run(&mut inner, &format!("CREATE STAGE around URL = 'file://{}'", landing.path("").display())).unwrap();
    run(&mut inner, "REMOVE @around").unwrap();
    assert!(run(&mut inner, "REMOVE @around/db/").is_err());
    assert!(landing.path("db/firndb.catalog").exists());
}

#[test]
fn internal_stages_are_backed_up_and_go_with_their_owners() {
    let mut landing = Landing::new(Options::default());
    landing.run("CREATE STAGE inside FILE_FORMAT = (TYPE = PARQUET)");
    ["@inside", "@%t", "@~"].iter().for_each(|stage| landing.run(&format!("COPY INTO {stage} FROM (SELECT 1 AS id)")));
    assert!(landing.database.files("parquet").is_empty());
    landing.database.backup(landing.path("copy")).unwrap();
    assert_eq!(count(&mut Session::new(&Database::open(landing.path("copy")).unwrap()).unwrap(), "@inside"), 1);
    landing.run("DROP STAGE inside");
    landing.run("DROP TABLE t");
    landing.run("VACUUM");
    assert_eq!(landing.database.files("staged").len(), 2);
    landing.database.pass_days(8);
    landing.run("VACUUM");
    assert_eq!(landing.database.files("staged").len(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn a_pipe_waits_for_a_slow_writer_and_two_services_load_once() {
    let mut landing = Landing::new(Options::default());
    landing.run(&format!("CREATE PIPE p AS {COPY}"));
    let services =
        [(); 2].map(|()| landing.database.reopen_patiently().start_service(&ServiceOptions::default()).unwrap());
    let rows_after = |landing: &mut Landing, micros| {
        services.iter().for_each(|service| service.catch_up().unwrap());
        landing.database.clock.advance(micros);
        services.iter().chain(&services).for_each(|service| service.catch_up().unwrap());
        landing.rows()
    };
    let path = landing.path("a.csv");
    let open = || std::fs::OpenOptions::new().create(true).append(true).open(&path).unwrap();
    for _ in 0..3 {
        open().write_all(b"1\n").unwrap();
        assert_eq!(rows_after(&mut landing, 2 * SECOND), 0);
    }
    let mut held = open();
    held.write_all(b"2\n").unwrap();
    assert_eq!(rows_after(&mut landing, 60 * SECOND), 0);
    drop(held);
    assert_eq!(rows_after(&mut landing, 60 * SECOND), 4);
}
