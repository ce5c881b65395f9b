//! Large input through the program, under a cap on memory: what users bring works, and the rest is refused by name.

use std::io::{self, Read};
use std::process::{Command, Stdio};

use tempfile::TempDir;

const TABLE: &str = "CREATE TABLE t (a INT, s VARCHAR); INSERT INTO t VALUES (1, 'x');";

/// The exit status and the last line printed. The cap is on data, since threads reserve much that they never touch.
fn run(mut script: impl Read + Send) -> (Option<i32>, String) {
    let folder = TempDir::new().unwrap();
    let mut command = Command::new("sh");
    command.args(["-c", r#"ulimit -d 2000000 && exec "$0" db --format csv"#, env!("CARGO_BIN_EXE_firndb")]);
    command.current_dir(&folder).env("TOKIO_WORKER_THREADS", "2");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        // The program stops reading when it refuses.
        scope.spawn(move || io::copy(&mut TABLE.as_bytes().chain(&mut script), &mut input));
        child.wait_with_output().unwrap()
    });
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code(), printed.lines().last().unwrap_or_default().to_owned())
}

fn assert_refused(script: impl Read + Send, limit: &str) {
    let (status, message) = run(script);
    assert!(status == Some(1) && message.contains(limit), "expected {limit}, got {status:?}: {message}");
}

fn list(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (1..=count).map(item).collect::<Vec<_>>().join(separator)
}

#[test]
fn large_statements_that_users_write_are_answered() {
    let rows = list(1000, ",", |n| format!("({n}, '{}')", "x".repeat(10_000)));
    for (sql, expected) in [
        (format!("INSERT INTO t VALUES {rows}; SELECT COUNT(*) FROM t"), "1001"),
        (format!("SELECT LENGTH('{}') n", "x".repeat(16 << 20)), "16777216"),
        (format!("SELECT {} n FROM t", list(1000, " + ", |n| format!("a * {n}"))), "500500"),
        (format!("SELECT CASE {} END n FROM t", list(2000, " ", |n| format!("WHEN a = 2001 - {n} THEN {n}"))), "2000"),
    ] {
        assert_eq!(run(sql.as_bytes()), (Some(0), expected.to_owned()));
    }
}

#[test]
fn an_endless_statement_or_comment_is_refused() {
    assert_refused(b"SELECT '".chain(io::repeat(b'x')), "statement is longer than 32 MiB");
    assert_refused(b"/*".chain(io::repeat(b'x')), "comment is longer than 32 MiB");
}

#[test]
fn a_refusal_names_the_limit() {
    let doubling = list(40, ",", |n| format!("c{n} AS (SELECT *, * FROM c{})", n - 1));
    for (sql, limit) in [
        (format!("SELECT {}", ",".repeat(11 << 20)), "10485760 words"),
        (format!("SELECT {}", "(".repeat(100_000)), "64 levels"),
        (format!("SELECT a{} FROM t", "+a".repeat(100_000)), "4096 operators"),
        (format!("SELECT a{} FROM t", "::TEXT::INT".repeat(500)), "256 deep"),
        (format!("SELECT 1 FROM t ORDER BY a{}", ",a".repeat(100_000)), "16384 items"),
        (format!("SELECT (a, a) IN ((1, 1){}) FROM t", ",(1, 1)".repeat(20_000)), "16384 rows"),
        (format!("WITH c0 AS (SELECT {}), {doubling} SELECT 1", list(700, ",", |n| n.to_string())), "10000 columns"),
        (format!("SELECT * FROM VALUES (1{})", ",1".repeat(10_000)), "10000 columns"),
        (format!("SELECT 1{}", ",(SELECT 1)".repeat(5000)), "1000 tables"),
        (format!("SELECT 1 {}", "x".repeat(256)), "255"),
        ("SELECT REPEAT('x', 1e12)".to_owned(), "128 MB"),
        ("WITH RECURSIVE r (s) AS (SELECT 'x' UNION ALL SELECT s || s FROM r) SELECT COUNT(s) FROM r".into(), "128 MB"),
        ("SELECT 'a' RLIKE REPEAT('(a|b)', 1e6)".to_owned(), "bytes in a pattern"),
        ("SELECT s LIKE REPEAT('%a_', 1e6) FROM t".to_owned(), "bytes in a pattern"),
    ] {
        assert_refused(sql.as_bytes(), limit);
    }
}

#[test]
fn a_recursion_that_never_ends_is_refused() {
    let sql = "WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT COUNT(*) FROM r";
    assert_refused(sql.as_bytes(), "100000 rounds");
}
