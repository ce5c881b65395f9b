//! From a local database to a shared one, and back through a backup.

use std::path::Path;
use std::process::Command;

use firndb::{Database, ErrorKind, Options, Result};

use crate::simulator::venue::{bucket, catalog_for};
use crate::support::*;

fn firndb(directory: &Path, arguments: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_firndb")).arg(directory).args(arguments).output().unwrap();
    assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

const BUILD: &str = "
    CREATE TABLE t AS SELECT SEQ8() AS id, UUID_STRING() AS note FROM TABLE(GENERATOR(ROWCOUNT => 20000));
    ALTER TABLE t CREATE TAG loaded;
    CREATE STREAM s ON TABLE t;
    DELETE FROM t WHERE id % 10 = 0;
    INSERT INTO t VALUES (-1, 'inline');
    CREATE TABLE gone CLONE t;
    DROP TABLE gone;
    CREATE SEQUENCE numbers;
    SELECT numbers.NEXTVAL;
    CREATE STAGE inside;
    COPY INTO @inside FROM (SELECT id FROM t WHERE id < 5);";

const ASK: &str = "
    SELECT COUNT(*), SUM(HASH(note)) FROM t;
    SELECT COUNT(*), SUM(HASH(note)) FROM t AT(TAG => 'loaded');
    SELECT METADATA$ACTION, COUNT(*) FROM s GROUP BY 1 ORDER BY 1;
    SELECT $1 FROM @inside ORDER BY 1;
    SHOW VERSIONS IN TABLE t;";

#[test]
#[ignore = "needs scripts/test-cluster"]
fn one_command_moves_a_database_with_its_history_and_a_backup_brings_it_back() {
    let root = tempfile::tempdir().unwrap();
    let [local, other, backup] = ["local", "other", "backup"].map(|name| root.path().join(name));
    let catalog = catalog_for(&local);
    firndb(&local, &["-c", BUILD]);
    let answers = firndb(&local, &["--format", "csv", "-c", ASK]);
    firndb(&local, &["move", &catalog, "--storage", &bucket()]);
    std::fs::remove_dir_all(local.join("data")).unwrap();

    assert_eq!(firndb(&other, &["--catalog", &catalog, "--format", "csv", "-c", ASK]), answers);
    firndb(&other, &["-c", "UNDROP TABLE gone; INSERT INTO gone SELECT -numbers.NEXTVAL, 'new'; VACUUM"]);
    let least = |directory: &Path| firndb(directory, &["--format", "csv", "-c", "SELECT MIN(id) AS n FROM gone"]);
    assert_eq!(least(&local), "N\n-2\n");

    firndb(&other, &["backup", backup.to_str().unwrap()]);
    assert_eq!((firndb(&backup, &["--format", "csv", "-c", ASK]), least(&backup)), (answers, least(&local)));
    [local, backup].iter().for_each(|directory| assert!(firndb(directory, &["check"]).contains("sound")));
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn a_move_that_is_refused_leaves_the_database_where_it_was() -> Result<()> {
    let [directory, other] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let (catalog, bucket) = (catalog_for(other.path()), bucket());
    let move_to = |storage: Option<&str>| Database::move_to(&directory, &catalog, storage);
    let db = Database::open(&directory)?;
    db.create_table("t", &spec())?;
    fails(move_to(Some(&bucket)), ErrorKind::Locked, &["in use"]);
    drop(db);
    fails(move_to(None), ErrorKind::Invalid, &["name a storage"]);
    assert!(move_to(Some("s3://no-such-bucket")).is_err_and(|error| error.to_string().contains("no-such-bucket")));
    Database::move_to(&other, &catalog, Some(&bucket))?;
    fails(move_to(Some(&bucket)), ErrorKind::AlreadyExists, &["already holds a database"]);
    fails(Database::move_to(&other, &catalog, None), ErrorKind::Invalid, &["shared already"]);
    Database::open(&directory)?.table("t")?.append(rows(&[(1, 1)])).map(drop)
}

#[test]
#[ignore = "needs scripts/test-cluster"]
fn the_catalog_that_a_move_leaves_behind_can_neither_commit_nor_vacuum() -> Result<()> {
    let directory = tempfile::tempdir().unwrap();
    Database::open_with(&directory, &Options::default().storage(bucket()))?.create_table("t", &spec())?;
    Database::move_to(&directory, &catalog_for(directory.path()), None)?;
    std::fs::remove_file(directory.path().join("firndb.link")).unwrap();
    let old = Database::open(&directory)?;
    fails(old.table("t")?.append(rows(&[(1, 1)])), ErrorKind::Invalid, &["has moved"]);
    fails(old.vacuum(), ErrorKind::Invalid, &["has moved"]);
    Ok(())
}
