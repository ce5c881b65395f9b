//! Several processes on one directory. A test's children are this program, running the same test in a role.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use firndb::{Database, ErrorKind, Merge, Options, Predicate, Result};

use crate::support::*;

const READY: &str = "the child is ready";

pub fn open(directory: impl AsRef<Path>) -> Result<Database> {
    Database::open_with(directory, &Options::default().tiny_thresholds().lock_timeout(Duration::from_secs(120)))
}

/// In a child: the database's directory and the child's number.
pub fn role() -> Option<(String, i64)> {
    Some((std::env::var("FIRNDB_TEST_DIRECTORY").ok()?, std::env::var("FIRNDB_TEST_CHILD").ok()?.parse().ok()?))
}

/// In a child: tells the parent, and waits for it to call [`Peer::release`].
pub fn await_release() {
    println!("\n{READY}");
    std::io::stdin().read_exact(&mut [0]).unwrap();
}

pub struct Peer(Child, BufReader<ChildStdout>);

impl Peer {
    /// Returns once the child has called [`await_release`].
    pub fn start(directory: &Path, number: i64) -> Self {
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args([std::thread::current().name().unwrap(), "--exact", "--nocapture"])
            .env("FIRNDB_TEST_DIRECTORY", directory)
            .env("FIRNDB_TEST_CHILD", number.to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let mut peer = Self(child, output);
        assert!(peer.1.by_ref().lines().any(|line| line.unwrap() == READY), "child {number} ended early");
        peer
    }

    pub fn release(&mut self) {
        self.0.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.0.try_wait().unwrap().inspect(|status| assert!(status.success(), "a child failed")).is_some()
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Starts children, and lets them all go at once.
fn race(directory: &Path, children: i64) -> Vec<Peer> {
    let mut peers: Vec<Peer> = (0..children).map(|number| Peer::start(directory, number)).collect();
    peers.iter_mut().for_each(Peer::release);
    peers
}

fn finish(peers: Vec<Peer>) {
    for mut peer in peers {
        assert!(peer.0.wait().unwrap().success(), "a child failed");
    }
}

#[test]
fn two_processes_appending_to_one_table_lose_nothing() -> Result<()> {
    if let Some((directory, number)) = role() {
        let t = open(directory)?.table("t")?;
        await_release();
        return (0..40).try_for_each(|id| t.append(rows(&[(number * 40 + id, 0)])).map(drop));
    }
    let directory = tempfile::tempdir().unwrap();
    let t = open(&directory)?.create_table("t", &spec())?;
    finish(race(directory.path(), 2));
    assert_eq!(read(&t), run_of(0..80, 0));
    Ok(())
}

#[test]
fn four_processes_upserting_the_same_keys_beside_a_vacuum_lose_and_double_nothing() -> Result<()> {
    const ROUNDS: i64 = 15;
    if let Some((directory, _)) = role() {
        let db = open(directory)?;
        let t = db.table("t")?;
        await_release();
        for round in 0..ROUNDS {
            t.merge(rows(&[(100 + round, 0)]), &Merge::upsert(["id"]))?;
            let mut transaction = db.begin()?;
            transaction.lock_table(&t)?;
            let count = pairs(&transaction.snapshot(&t)?).first().filter(|row| row.0 == 0).map_or(0, |row| row.1);
            transaction.merge(&t, rows(&run_of(0..20, count + 1)), &Merge::upsert(["id"]))?;
            transaction.commit()?;
            assert!(read(&t).is_sorted_by(|a, b| a.0 < b.0), "a key is there twice");
        }
        return Ok(());
    }
    let directory = tempfile::tempdir().unwrap();
    let db = open(&directory)?;
    let t = db.create_table("t", &spec().retention_days(0).failsafe_days(0))?;
    let (mut writers, mut files_deleted) = (race(directory.path(), 4), 0);
    while !writers.is_empty() {
        files_deleted += db.vacuum()?.files_deleted;
        writers.retain_mut(|writer| !writer.has_ended());
    }
    assert_eq!(read(&t), [run_of(0..20, 4 * ROUNDS), run_of(100..100 + ROUNDS, 0)].concat());
    assert!(files_deleted > 0);
    Ok(())
}

#[test]
fn a_writer_killed_while_holding_a_lock_blocks_nobody_and_leaves_nothing() -> Result<()> {
    if let Some((directory, _)) = role() {
        let db = open(directory)?;
        let mut transaction = db.begin()?;
        transaction.overwrite(&db.table("t")?, rows(&run_of(0..50, 9)))?;
        await_release();
        return Ok(());
    }
    let db = TestDb::new();
    let t = db.table_of("t", &[(1, 1)]);
    let writer = Peer::start(db.path(), 0);
    db.set_lock_timeout(Duration::ZERO);
    fails(t.delete(&Predicate::all()), ErrorKind::Locked, &["table T"]);
    assert_eq!((db.vacuum()?.files_deleted, db.files("parquet").len()), (0, 1));
    drop(writer);
    if std::env::var_os("FIRNDB_TEST_ON").is_some() {
        // PostgreSQL learns of the death a moment later.
        db.set_lock_timeout(Duration::from_secs(600));
    }
    t.update(&Predicate::all(), &[("v", 2.into())])?;
    assert_eq!((db.vacuum()?.files_deleted, db.files("parquet").len(), read(&t)), (1, 0, vec![(1, 2)]));
    Ok(())
}

#[test]
fn processes_creating_one_database_at_once_all_get_the_same() -> Result<()> {
    const DATABASES: usize = 8;
    if let Some((directory, number)) = role() {
        await_release();
        let create = |index| open(format!("{directory}/new/{index}"))?.create_table(&format!("t{number}"), &spec());
        return (0..DATABASES).try_for_each(|index| create(index).map(drop));
    }
    let directory = tempfile::tempdir().unwrap();
    finish(race(directory.path(), 4));
    for index in 0..DATABASES {
        assert_eq!(open(directory.path().join(format!("new/{index}")))?.objects(firndb::ObjectKind::Table)?.len(), 4);
    }
    Ok(())
}
