//! The pruning harness: its figures, its advice, its page and its refusals.

use std::ops::ControlFlow;

use firndb::harness::{Builtin, Cost, Harness, Report, Workload};
use firndb::{Database, ErrorKind, Session};
use tempfile::TempDir;

use crate::support::fails;

/// 2,000 rows in order of `id`. Every partition has each `sensor`, and the first two have a `fault`.
const READINGS: &str = "CREATE TABLE readings MAX_PARTITION_ROWS = 200 AS
    SELECT n AS id, MOD(n, 10) AS sensor, IFF(n IN (7, 207), 5, MOD(n, 2) * 10) AS fault, MOD(HASH(n), 99999) AS v
    FROM (SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 2000))) ORDER BY n";
const BY_SENSOR: &str = "SELECT SUM(v) FROM readings WHERE sensor = 3";

fn database(statements: &[&str]) -> (TempDir, Database) {
    let folder = TempDir::new().unwrap();
    let database = Database::open(folder.path()).unwrap();
    let mut session = Session::new(&database).unwrap();
    statements.iter().for_each(|sql| drop(session.execute(sql).unwrap()));
    (folder, database)
}

fn on_readings(database: &Database, queries: &str) -> Harness {
    Harness::new(Workload::table(database, "readings", queries)).partition_rows([200])
}

fn partitions(cost: &Cost) -> [u64; 3] {
    [cost.partitions_scanned, cost.partitions_matching, cost.partitions_fewest]
}

fn keys(report: &Report) -> Vec<&str> {
    report.layouts.iter().filter_map(|layout| layout.key.as_deref()).collect()
}

#[test]
fn a_scattered_column_is_recommended_with_its_gain_and_the_table_is_left_alone() {
    let (_folder, db) = database(&[READINGS]);
    let version = db.table("readings").unwrap().version().unwrap();
    let report = on_readings(&db, BY_SENSOR).partition_rows([200, 100]).run().unwrap();

    let [arrival, keyed, smaller] = report.layouts.as_slice() else { panic!("{:?}", keys(&report)) };
    assert_eq!([arrival, keyed, smaller].map(|layout| partitions(&layout.total)), [[10, 10, 1], [1, 1, 1], [2, 2, 2]]);
    assert!(arrival.bytes_rewritten == 0 && keyed.bytes_rewritten >= keyed.bytes);
    let advice = &report.recommendation;
    assert_eq!(advice.statement.as_deref(), Some("ALTER TABLE MAIN.PUBLIC.READINGS CLUSTER BY (SENSOR);"));
    assert!(advice.saving > 0.8 && advice.payback_runs > Some(1), "{advice:?}");
    assert!(report.queries[0].answers_agree && report.warnings.is_empty());
    assert_eq!(db.table("readings").unwrap().version().unwrap(), version);

    let impatient = on_readings(&db, BY_SENSOR).payback_runs(1).run().unwrap().recommendation;
    assert!(impatient.key.is_none() && impatient.summary.contains("the limit is 1"), "{impatient:?}");
}

#[test]
fn the_minimum_follows_the_rows_through_any_shape_of_query() {
    let (_folder, db) = database(&[READINGS, "CREATE TABLE sensors AS SELECT 3 AS sensor, 'roof' AS place"]);
    let queries = "SELECT v FROM readings WHERE fault = 5;
        WITH r AS (SELECT v, id AS i FROM readings) SELECT v FROM r WHERE MOD(i, 1000) = 1 OR MOD(i, 1000) = 2;
        SELECT place FROM readings r JOIN sensors s ON r.sensor = s.sensor WHERE id < 250;
        SELECT v FROM readings WHERE id < 5 UNION ALL SELECT v FROM readings WHERE id >= 1995;
        SELECT (SELECT MAX(v) FROM readings WHERE id = 900);
        SELECT v FROM readings WHERE id > (SELECT MAX(sensor) FROM sensors) + 1990;
        SELECT SUM(v) FROM readings;
        SELECT v FROM readings WHERE FALSE";
    let report = on_readings(&db, queries).keys(["id"]).run().unwrap();
    let rows: Vec<u64> = report.queries.iter().map(|query| query.rows_matching).collect();
    assert_eq!(rows, [2, 4, 250, 10, 1, 6, 2000, 0]);
    let costs = &report.layouts[0].queries;
    assert_eq!(costs.iter().map(|cost| cost.partitions_matching).collect::<Vec<_>>(), [2, 2, 2, 2, 1, 1, 10, 0]);
    assert_eq!([partitions(&costs[0]), partitions(&costs[2])], [[10, 2, 1], [2, 2, 2]]);
    assert_eq!(report.queries[1].filtered_columns, ["ID"]);
}

#[test]
fn no_key_is_recommended_where_none_would_help() {
    let (_folder, db) = database(&[READINGS]);
    for (harness, reason) in [
        (on_readings(&db, "SELECT SUM(v) FROM readings WHERE id < 300"), "the best, (ID),"),
        (on_readings(&db, "SELECT SUM(v) FROM readings"), "no filter"),
        (on_readings(&db, BY_SENSOR).partition_rows([5000]), "one partition"),
    ] {
        let advice = harness.run().unwrap().recommendation;
        assert!(advice.key.is_none() && advice.summary.contains(reason), "{advice:?}");
    }
}

#[test]
fn columns_filtered_independently_get_a_hilbert_key() {
    let queries = "SELECT SUM(amount) FROM events WHERE customer < 50;
        SELECT SUM(amount) FROM events WHERE ts < '2026-01-15'";
    let workload = Workload::builtin(Builtin::Shuffled, 3200, 1).with_queries(queries);
    let report = Harness::new(workload).partition_rows([200]).run().unwrap();
    assert!(keys(&report).contains(&"(TO_DATE(TS), CUSTOMER)"), "{:?}", keys(&report));
    assert!(report.recommendation.key.as_ref().unwrap().starts_with("HILBERT("), "{:?}", report.recommendation);
}

#[test]
fn built_in_workloads_have_the_rows_asked_for_and_follow_their_seed() {
    let scanned = |kind, seed| {
        let key = if kind == Builtin::Tpch { "l_shipdate" } else { "ts" };
        let report = Harness::new(Workload::builtin(kind, 400, seed)).keys([key]).partition_rows([200]).run().unwrap();
        assert!(report.rows == 400 && report.warnings.is_empty(), "{report:?}");
        report.layouts[0].queries.iter().map(|cost| cost.bytes_scanned).collect::<Vec<_>>()
    };
    assert_eq!(scanned(Builtin::Skewed, 1), scanned(Builtin::Skewed, 1));
    assert_ne!(scanned(Builtin::LateArriving, 1), scanned(Builtin::LateArriving, 2));
    assert_eq!(scanned(Builtin::Tpch, 1).len(), 5);
}

#[test]
fn an_answer_that_depends_on_the_layout_is_flagged_with_its_line() {
    let (_folder, db) = database(&[READINGS]);
    let queries = "SELECT sensor, AVG(v::FLOAT / 7) FROM readings GROUP BY 1;\nSELECT id FROM readings LIMIT 5";
    let report = on_readings(&db, queries).keys(["v"]).run().unwrap();
    assert_eq!(report.queries.iter().map(|query| query.answers_agree).collect::<Vec<_>>(), [true, false]);
    assert!(report.warnings[0].contains("line 2"), "{:?}", report.warnings);
}

#[test]
fn bad_queries_keys_and_sizes_are_named() {
    let (_folder, db) =
        database(&[READINGS, "CREATE VIEW recent AS SELECT * FROM readings", "CREATE TABLE bare (n INT)"]);
    let third_line = |sql: &str| on_readings(&db, &format!("\u{feff}{BY_SENSOR};\r\n-- next\r\n{sql};")).run();
    fails(third_line("DELETE FROM readings"), ErrorKind::Invalid, &["line 3", "not a query"]);
    fails(third_line("SELECT 1 +"), ErrorKind::Invalid, &["line 3", "syntax"]);
    fails(third_line("SELECT v / fault FROM readings"), ErrorKind::Invalid, &["line 3", "zero"]);
    fails(third_line("SELECT * FROM missing"), ErrorKind::NotFound, &["line 3", "MISSING"]);
    fails(third_line("SELECT * FROM recent"), ErrorKind::Invalid, &["line 3", "is a view"]);
    fails(third_line("SELECT * FROM readings AT(OFFSET => 0)"), ErrorKind::Unsupported, &["line 3", "present"]);
    fails(on_readings(&db, "-- nothing").run(), ErrorKind::Invalid, &["no queries"]);
    fails(on_readings(&db, "SELECT 1").run(), ErrorKind::Invalid, &["no query reads MAIN.PUBLIC.READINGS"]);
    fails(on_readings(&db, BY_SENSOR).partition_rows([200, 0]).run(), ErrorKind::Invalid, &["0 rows"]);
    fails(Harness::new(Workload::table(&db, "bare", "SELECT * FROM bare")).run(), ErrorKind::Invalid, &["no rows"]);
    fails(on_readings(&db, BY_SENSOR).run_watched(|_| ControlFlow::Break(())), ErrorKind::Cancelled, &[]);
    for key in ["sensr", "RANDOM()", "id) + (v", ""] {
        let message = on_readings(&db, BY_SENSOR).keys(["id", key]).run().unwrap_err().to_string();
        assert!(message.contains(&format!("in the key `{key}`")), "{message}");
    }
    assert_eq!(db.table("readings").unwrap().snapshot().unwrap().row_count(), 2000);
}

#[test]
fn names_values_and_queries_stay_text_on_the_page() {
    let create = r#"CREATE TABLE "<s>"."<i>'t" MAX_PARTITION_ROWS = 100 AS
        SELECT '<u>' || MOD(SEQ4(), 4) AS "<em>""", HASH(SEQ4()) AS v FROM TABLE(GENERATOR(ROWCOUNT => 400))"#;
    let (_folder, db) = database(&[r#"CREATE SCHEMA "<s>""#, "USE SCHEMA PUBLIC", create]);
    let query = r#"SELECT MAX(v), '<script>&' FROM "<i>'t" WHERE "<em>""" = '<u>1'"#;
    let page = Harness::new(Workload::table(&db, r#""<s>"."<i>'t""#, query)).run().unwrap().to_html();
    for markup in ["<s>", "<i>", "<em>", "<u>", "<script", "http:", "https:"] {
        assert!(!page.contains(markup), "{markup}");
    }
    for shown in ["&lt;script&gt;&amp;", "CLUSTER BY (&quot;&lt;em&gt;&quot;&quot;&quot;)", ">&lt;u&gt;3</text>"] {
        assert!(page.contains(shown), "{shown}");
    }
}

#[cfg(feature = "cli")]
#[test]
fn the_program_measures_parquet_files_and_leaves_only_its_page() {
    use crate::support::{batch, ints};

    let folder = TempDir::new().unwrap();
    let [rows] = batch([("k", ints((0..1000).map(|n| n % 10))), ("v", ints((0..1000).map(|n| n * n)))]);
    let file = std::fs::File::create(folder.path().join("it's.parquet")).unwrap();
    let mut writer = parquet::arrow::ArrowWriter::try_new(file, rows.schema(), None).unwrap();
    writer.write(&rows).and_then(|()| writer.close()).unwrap();
    std::fs::write(folder.path().join("q.sql"), "SELECT SUM(v) FROM t WHERE k = 1;").unwrap();
    let bench = |arguments: &str| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_firndb"));
        command.current_dir(&folder).env("TMPDIR", folder.path()).arg("bench").args(arguments.split_whitespace());
        let output = command.output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    };
    let measure = "pruning --parquet it's.parquet --table t --queries q.sql --partition-rows 100";

    let (status, text) = bench(&format!("{measure} --html page.html"));
    assert!(status == 0 && text.contains("(\"k\") *") && text.contains("CLUSTER BY (\"k\");"), "{text}");
    let json: serde_json::Value = serde_json::from_str(&bench(&format!("{measure} --format json")).1).unwrap();
    assert_eq!(json["layouts"][1]["total"]["partitions_scanned"], 1);
    assert_eq!(bench("pruning --db missing --table t --queries q.sql").0, 1);
    assert_eq!(bench("").0, 2);
    let mut left: Vec<_> = folder.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    left.sort();
    assert_eq!(left, ["it's.parquet", "page.html", "q.sql"]);
}
