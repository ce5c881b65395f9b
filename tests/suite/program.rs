//! The command-line contract of the `firndb` program.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

const MANY_ROWS: &str = "FROM TABLE(GENERATOR(ROWCOUNT => 100000))";

fn start(folder: &TempDir, arguments: &[&str]) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_firndb"));
    command.current_dir(folder).arg("db").args(arguments);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// The exit status, standard output and standard error.
fn run(folder: &TempDir, arguments: &[&str]) -> (i32, String, String) {
    let output = start(folder, arguments).wait_with_output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

fn print(format: &str, sql: &str) -> String {
    let (status, out, errors) = run(&TempDir::new().unwrap(), &["--format", format, "-c", sql]);
    assert_eq!((status, errors.as_str()), (0, ""), "{out}");
    out
}

#[test]
fn each_piped_statement_is_answered_with_one_json_line_before_the_next_is_sent() {
    let folder = TempDir::new().unwrap();
    let mut child = start(&folder, &["--format", "json", "--keep-going"]);
    let (mut input, mut output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    let mut ask = |sql: &[u8]| -> Value {
        input.write_all(sql).unwrap();
        serde_json::from_str(&output.next().unwrap().unwrap()).unwrap()
    };
    assert!(ask(b"CREATE TABLE t (n INT);\n")["query_id"].is_string());
    assert_eq!(ask(b"-- two rows\nINSERT INTO t\nVALUES (1), (2);\n")["stats"]["partitions_written"], 1);
    assert!(ask(b"SELECT * FROM missing;\n")["error"].as_str().unwrap().contains("MISSING"));
    assert!(ask(b"SELECT '\xff';\n")["error"].as_str().unwrap().contains("UTF-8"));
    let reply = ask(b"SELECT n, ';' AS s FROM t ORDER BY n;\n");
    assert_eq!((&reply["columns"], &reply["rows"]), (&json!(["N", "S"]), &json!([[1, ";"], [2, ";"]])));
    let stats = &reply["stats"];
    assert_eq!([&stats["partitions_total"], &stats["partitions_scanned"], &stats["partitions_written"]], [1, 1, 0]);
    assert!(stats["bytes_scanned"].as_u64() > Some(0) && stats["result_cached"] == false);
    drop(input);
    assert!(output.next().is_none());
    assert_eq!(child.wait().unwrap().code(), Some(1));
}

#[test]
fn json_keeps_every_digit_and_spells_out_what_it_has_no_type_for() {
    let sql = "ALTER SESSION SET TIMEZONE = 'Europe/Paris';
        SELECT 12345678901234567890.120, 'NaN'::FLOAT, '-inf'::FLOAT, 1.5::FLOAT, TRUE, NULL, 'a\"\\n', '2027-06-21'::DATE,
            '2027-06-21 17:45:00'::TIMESTAMP, '2027-06-21 15:45:00.123456Z'::TIMESTAMP_LTZ";
    let row = r#"[[12345678901234567890.120, "NaN", "-inf", 1.5, true, null, "a\"\n", "2027-06-21", "2027-06-21 17:45:00.000", "2027-06-21 17:45:00.123456 +0200"]]"#;
    let out = print("json", sql);
    assert!(out.contains(row), "{out}");
}

#[test]
fn a_failure_after_many_rows_is_still_one_json_line() {
    let sql = format!("SELECT REPEAT('x', 100), 1 / (99999 - SEQ8()) {MANY_ROWS}");
    let (status, out, errors) = run(&TempDir::new().unwrap(), &["--format", "json", "-c", &sql]);
    assert_eq!((status, errors.as_str(), out.lines().count()), (1, "", 1));
    assert!(serde_json::from_str::<Value>(&out).unwrap()["error"].as_str().unwrap().contains("zero"));
}

#[test]
fn long_results_are_printed_whole_in_every_format() {
    let sql = format!("SELECT REPEAT('x', 100) AS x {MANY_ROWS}");
    for format in ["table", "csv", "ndjson", "json"] {
        assert_eq!(print(format, &sql).matches(&"x".repeat(100)).count(), 100_000, "{format}");
    }
}

#[test]
fn csv_and_ndjson_lose_nothing() {
    let sql = "SELECT NULL AS a, '' AS a, 'x,\"y\"' AS b, ' z' AS c, 1.50 AS d";
    assert_eq!(print("csv", sql), "A,A,B,C,D\n,\"\",\"x,\"\"y\"\"\",\" z\",1.50\n");
    assert_eq!(
        print("ndjson", sql),
        "{\"A\": null, \"A_2\": \"\", \"B\": \"x,\\\"y\\\"\", \"C\": \" z\", \"D\": 1.50}\n"
    );
    assert_eq!(print("csv", "SELECT 1 AS n WHERE FALSE"), "N\n");
}

#[test]
fn tables_align_values_and_escape_control_characters() {
    let out = print("table", "SELECT * FROM VALUES ('日本', 5), ('\u{1b}[2J', 1000), (NULL, NULL) AS v (t, n)");
    assert_eq!(
        out,
        " T         |    N\n-----------+------\n 日本      |    5\n \\u001b[2J | 1000\n NULL      | NULL\n\n"
    );
}

#[test]
fn an_error_gives_its_line_and_ends_the_script_unless_told_to_keep_going() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("job.sql"), "\u{feff}SELECT 1 a;\r\n-- next\r\n\r\nSELECT nope;\r\nSELECT 3 c")
        .unwrap();
    let (status, out, errors) = run(&folder, &["--format", "csv", "-f", "job.sql"]);
    assert_eq!((status, out.as_str()), (1, "A\n1\n"));
    assert!(errors.contains("line 4 of job.sql") && errors.contains("NOPE"), "{errors}");
    let (status, out, _) = run(&folder, &["--format", "csv", "-f", "job.sql", "--keep-going"]);
    assert_eq!((status, out.as_str()), (1, "A\n1\nC\n3\n"));
}

#[test]
fn a_missing_script_is_named_and_creates_no_database() {
    let folder = TempDir::new().unwrap();
    let (status, _, errors) = run(&folder, &["-f", "absent.sql"]);
    assert!(status == 1 && errors.contains("absent.sql"), "{errors}");
    assert!(!folder.path().join("db").exists());
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let folder = TempDir::new().unwrap();
    let mut child = start(&folder, &["--format", "csv"]);
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(format!("SELECT SEQ8() {MANY_ROWS};").as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(141), Vec::new()));
}

#[test]
fn recover_brings_back_a_table_that_undrop_no_longer_reaches() {
    let folder = TempDir::new().unwrap();
    assert!(run(&folder, &["recover", "t"]).2.contains("cannot open db"));
    let script =
        "CREATE TABLE t DATA_RETENTION_TIME_IN_DAYS = 0 AS SELECT 7 AS n; DROP TABLE t; VACUUM; UNDROP TABLE t";
    assert!(run(&folder, &["-c", script]).2.contains("recover"));
    assert_eq!(
        run(&folder, &["recover", "t"]),
        (0, "Recovered as MAIN.PUBLIC.T_RECOVERED, with 1 row(s) (RECOVER VERSION 2)\n".into(), String::new())
    );
    assert_eq!(run(&folder, &["--format", "csv", "-c", "SELECT n FROM t_recovered"]).1, "N\n7\n");
    assert_eq!(run(&folder, &["recover", "never"]).0, 1);
}

#[test]
fn serve_reclusters_logs_it_and_stops_cleanly_on_a_signal() {
    let folder = TempDir::new().unwrap();
    let load = "CREATE TABLE t CLUSTER BY (n) MAX_PARTITION_ROWS = 10 AS \
                SELECT MOD(SEQ4(), 10) AS n FROM TABLE(GENERATOR(ROWCOUNT => 100))";
    assert_eq!(run(&folder, &["-c", load]).0, 0);
    let mut server = start(&folder, &["serve"]);
    let mut log = BufReader::new(server.stderr.take().unwrap()).lines().map(Result::unwrap);

    let line = log.find(|line| !line.contains("serving")).unwrap();
    Command::new("sh").args(["-c", &format!("kill -TERM {}", server.id())]).status().unwrap();

    assert_eq!(server.wait().unwrap().code(), Some(0));
    assert!(line.contains("reclustered MAIN.PUBLIC.T") && line.contains("rows_rewritten=100"), "{line}");
    assert!(log.last().unwrap().ends_with("stopped"));
}

#[test]
fn check_and_backup_report_through_their_exit_status() {
    let folder = TempDir::new().unwrap();
    assert_eq!(run(&folder, &["check"]).0, 1, "a database that is not there is not sound");
    assert_eq!(run(&folder, &["-c", &format!("CREATE TABLE t AS SELECT RANDOM() AS r {MANY_ROWS}")]).0, 0);
    assert_eq!(run(&folder, &["check"]).0, 0);
    assert_eq!(run(&folder, &["backup", "copy"]).0, 0);
    assert_eq!(run(&folder, &["backup", "copy"]).0, 1);

    fs::remove_dir_all(folder.path().join("db/data")).unwrap();
    let (status, out, _) = run(&folder, &["check"]);
    assert!(status == 1 && out.contains("MAIN.PUBLIC.T") && out.contains(".parquet"), "{out}");

    fs::remove_dir_all(folder.path().join("db")).unwrap();
    fs::rename(folder.path().join("copy"), folder.path().join("db")).unwrap();
    assert_eq!(run(&folder, &["check"]).0, 0);
    assert_eq!(run(&folder, &["--format", "csv", "-c", "SELECT COUNT(DISTINCT r) AS n FROM t"]).1, "N\n100000\n");
}

#[test]
fn mistaken_arguments_are_told_the_remedy_and_create_nothing() {
    let folder = TempDir::new().unwrap();
    for (arguments, status, remedy) in [
        (&[][..], 2, "Examples:"),
        (&["check"], 2, "name the database's directory first"),
        (&["-c", "SELECT 1"], 2, "name the database's directory first"),
        (&["db", "SELECT 1"], 2, "give SQL after -c"),
        (&["db", "job.sql"], 2, "a script after -f"),
        (&["db", "-c", "SELECT 1", "serve"], 2, "run them separately"),
        (&["db", "worker"], 2, "write `firndb worker …`"),
        (&["completions", "bsah"], 2, "zsh"),
        (&["db", "check"], 1, "name the directory of a database"),
        (&[":memory:", "-c", "SELECT 1"], 1, "temporary directory"),
        (&["postgresql://user:secret@127.0.0.1:1/db", "-c", "SELECT 1"], 1, "name a local directory"),
    ] {
        let mut program = Command::new(env!("CARGO_BIN_EXE_firndb"));
        let output = program.current_dir(&folder).env_remove("FIRNDB_DISK_CACHE").args(arguments).output().unwrap();
        let errors = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(status) && errors.contains(remedy), "{arguments:?}: {errors}");
        assert!(!errors.contains(":secret@"), "{errors}");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn a_file_that_the_system_cuts_short_is_named_with_the_remedy_and_changes_nothing() {
    let folder = TempDir::new().unwrap();
    assert_eq!(run(&folder, &["-c", "CREATE TABLE t (a INT, b INT)"]).0, 0);
    let script = "trap '' XFSZ; ulimit -f 1000; exec \"$0\" db -c \"$1\"";
    let insert = format!("INSERT INTO t SELECT RANDOM(), RANDOM() {MANY_ROWS}");
    let arguments = ["-c", script, env!("CARGO_BIN_EXE_firndb"), &insert];
    let output = Command::new("sh").current_dir(&folder).args(arguments).output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(errors.contains(".parquet") && errors.contains("then try again"), "{errors}");
    assert_eq!(run(&folder, &["--format", "csv", "-c", "SELECT COUNT(*) AS n FROM t"]).1, "N\n0\n");
}
