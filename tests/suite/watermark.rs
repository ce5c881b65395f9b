//! The example of watermark ingestion, through the program, killed again and again.

use std::path::Path;
use std::process::{Command, Stdio};

use firndb::Database;

const DIFFERENCES: &str = "SELECT COUNT(*) FROM
    ((SELECT * FROM source EXCEPT SELECT * FROM orders) UNION ALL (SELECT * FROM orders EXCEPT SELECT * FROM source))";

fn program(directory: &Path, sql: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_firndb"));
    command.arg(directory).args(["--format", "csv", "-c", sql]);
    command
}

/// The last line of the output.
fn run(directory: &Path, sql: &str) -> String {
    let output = program(directory, sql).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().last().unwrap().to_owned()
}

#[test]
fn ingestion_resumes_after_kills_and_reconciliation_mends_what_it_missed() {
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path();
    run(directory, include_str!("../../examples/watermark.sql"));
    run(directory, "CALL make_source(2000)");
    let (batches, mut random) =
        (Database::open(directory).unwrap().table("batches").unwrap(), fastrand::Rng::with_seed(7));
    let committed = || batches.snapshot().unwrap().row_count();
    for _ in 0..5 {
        let before = committed();
        let mut child = program(directory, "CALL ingest(100)").stdout(Stdio::null()).spawn().unwrap();
        while committed() == before && child.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        // Some way into the next batch.
        (0..random.usize(..200)).for_each(|_| _ = committed());
        child.kill().unwrap();
        child.wait().unwrap();
        let logged = "SELECT SUM(changed_rows) = (SELECT COUNT(*) FROM orders) FROM batches";
        assert_eq!(run(directory, logged), "true");
    }
    run(directory, "CALL ingest(100)");
    assert_eq!(run(directory, DIFFERENCES), "0");
    let merged = "SELECT SUM(changed_rows), SUM(IFF(kind = 'undated', changed_rows, 0)), COUNT(*) FROM batches";
    assert_eq!(run(directory, merged), "2000,40,21", "a row at a batch's edge was merged twice, or not at all");

    let changes = "UPDATE source SET amount = -1, modified_at = '2027-01-01' WHERE id = 1;
        UPDATE source SET amount = -1 WHERE id IN (550, 551); DELETE FROM source WHERE id >= 1900;
        INSERT INTO source VALUES (2500, '2020-01-01', 0); CALL ingest(100)";
    run(directory, changes);
    assert_eq!(run(directory, DIFFERENCES), "105");
    assert_eq!(run(directory, "CALL reconcile(100)"), "3");
    assert_eq!((run(directory, DIFFERENCES), run(directory, "CALL reconcile(100)")), ("0".into(), "0".into()));
}
