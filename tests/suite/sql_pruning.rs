//! Each way of pruning in SQL gives the answer of the same query over rows that cannot be pruned, and does prune.

use fastrand::Rng;
use firndb::arrow::util::display::{ArrayFormatter, FormatOptions};
use firndb::{Result, ScanStats, Session};

use crate::support::TestDb;

/// No filter passes a limit, and no bound comes of one that is never reached.
const UNPRUNED: &str = "(SELECT * FROM t ORDER BY id LIMIT 100000)";
const ROWS: i64 = 90;
/// Three days before the clocks of New York are set forward, and before they are set back.
const NEAR_CLOCK_CHANGES: [i64; 2] = [1_772_694_000, 1_793_253_600];

/// Expressions of one type each. `#` stands for a small number.
const NUMBERS: &[&str] = &[
    "i",
    "d",
    "f",
    "i * # + 1",
    "# - i",
    "i + id",
    "i * id",
    "id - i",
    "d * i",
    "d / #",
    "100 / d",
    "i % 7",
    "f * #",
    "f - id",
    "f / d",
    "-f",
    "f * f",
    "d::INT",
    "i::FLOAT",
    "f::NUMBER(9, 1)",
    "d::NUMBER(3, 0)",
    "ABS(i)",
    "ROUND(d)",
    "FLOOR(f)",
    "SIGN(i)",
    "GREATEST(i, id)",
    "COALESCE(i, #)",
    "COALESCE(i, d + 1, #)",
    "NVL(f, d)",
    "NULLIF(i, #)",
    "IFF(b, i, id)",
    "IFF(i > #, d * 2, -id)",
    "CASE WHEN s < 'k3' THEN i WHEN b THEN # END",
    "LENGTH(s)",
    "b::INT",
    "CASE i WHEN # THEN 1 ELSE id END",
    "YEAR(day)",
    "MONTH(day)",
    "DAY(ts)",
    "HOUR(ts)",
    "HOUR(ltz)",
    "DATEDIFF(day, day, '2026-06-01')",
    "DATEDIFF(hour, ts, ltz)",
    "DATE_PART(epoch_second, ltz)",
];
const OTHERS: &[&str] = &[
    "s",
    "LEFT(s, 2)",
    "SUBSTR(s, 1, 3)",
    "UPPER(s)",
    "COALESCE(s, 'k4')",
    "i::VARCHAR",
    "b",
    "i > id",
    "ts::DATE",
    "ltz::DATE",
    "ltz::TIMESTAMP_NTZ",
    "ts::TIMESTAMP_LTZ",
    "ts::TIME",
    "day::TIMESTAMP",
    "DATE_TRUNC('month', day)",
    "DATE_TRUNC('hour', ltz)",
    "DATE_TRUNC('day', ltz)",
    "DATEADD(day, #, ltz)",
    "DATEADD(month, 1, ts)",
    "day + #",
    "TO_DATE(ltz)",
    "LAST_DAY(day)",
];

struct Trial {
    session: Session,
    random: Rng,
    seed: u64,
    _database: TestDb,
}

impl Trial {
    /// A table whose columns drift with its rows, so that ranges are narrow, with awkward values strewn in.
    fn new(seed: u64) -> Self {
        let (database, mut random) = (TestDb::tiny(), Rng::with_seed(seed));
        let start = NEAR_CLOCK_CHANGES[seed as usize % 2] + 60 * 3600;
        let mut row = |id: i64| {
            let near = id - ROWS / 2 + random.i64(-3..4);
            let seconds = start + id * 1000;
            let mut cell = |usual: String, odd: &[&str]| match random.usize(..60) {
                0 | 1 => "NULL".to_owned(),
                _ if id / 9 == seed as i64 % 10 => "NULL".to_owned(),
                pick => odd.get(pick - 2).map_or(usual, ToString::to_string),
            };
            let cells = [
                cell(near.to_string(), if seed.is_multiple_of(3) { &["9223372036854775807"] } else { &["0"] }),
                cell(format!("{near}.25"), &["-999.99"]),
                cell(format!("'{}'", near as f64 / 3.0), &["'NaN'", "'-inf'", "'-0'", "'1e308'"]),
                cell(format!("'k{}{}{id}'", id / 10, "é".repeat(seed as usize % 2 * 90)), &["''"]),
                cell((id / 20 % 2 == 0).to_string(), &[]),
                cell(format!("'2025-11-01'::DATE + {}", id * 5), &["'1600-02-29'::DATE"]),
                cell(format!("({seconds} - 5 * 3600)::TIMESTAMP_NTZ"), &[]),
                cell(format!("{seconds}::TIMESTAMP_LTZ"), &[]),
            ];
            format!("({id}, {})", cells.join(", "))
        };
        let rows: Vec<String> = (0..ROWS).map(&mut row).collect();
        let mut trial = Self { session: Session::new(&database.reopen()).unwrap(), random, seed, _database: database };
        let partition_rows = [7, 12, 25][seed as usize % 3];
        for sql in [
            "ALTER SESSION SET TIMEZONE = 'America/New_York', USE_CACHED_RESULT = FALSE".to_owned(),
            format!(
                "CREATE TABLE t (id INT, i INT, d NUMBER(9, 2), f FLOAT, s VARCHAR, b BOOLEAN, day DATE, ts TIMESTAMP,
                 ltz TIMESTAMP_LTZ) MAX_PARTITION_ROWS = {partition_rows}"
            ),
            format!("INSERT INTO t VALUES {}", rows.join(", ")),
            format!("DELETE FROM t WHERE id % 11 = {} OR id > 86", seed % 11),
        ] {
            trial.rows(&sql).unwrap();
        }
        trial
    }

    fn rows(&mut self, sql: &str) -> Result<Vec<String>> {
        let (options, mut rows) = (FormatOptions::new().with_null("NULL"), Vec::new());
        for batch in self.session.execute(sql)? {
            let batch = batch?;
            let columns: Vec<_> =
                batch.columns().iter().map(|array| ArrayFormatter::try_new(array, &options).unwrap()).collect();
            let cells = |row| columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>().join("|");
            rows.extend((0..batch.num_rows()).map(cells));
        }
        Ok(rows)
    }

    /// Compares the answers with `@` as the table and as its unpruned rows. A query that fails on some row has none.
    fn check(&mut self, sql: &str) -> Vec<ScanStats> {
        let Ok(expected) = self.rows(&sql.replace('@', UNPRUNED)) else { return Vec::new() };
        let found = self.rows(&sql.replace('@', "t")).map_err(|error| error.to_string());
        assert_eq!(found, Ok(expected), "seed {}: {sql}", self.seed);
        self.session.monitor().scans()
    }

    fn fill(&mut self, pattern: &str) -> String {
        pattern.replace('#', &format!("({})", [-3, -1, 1, 2, 5][self.random.usize(..5)]))
    }

    fn expression(&mut self) -> String {
        let pattern = NUMBERS.iter().chain(OTHERS).nth(self.random.usize(..NUMBERS.len() + OTHERS.len())).unwrap();
        self.fill(pattern)
    }

    /// A value that the expression takes, in a variable, so that it has the same type.
    fn sample(&mut self, expression: &str, name: &str) -> String {
        let id = self.random.i64(0..ROWS);
        match self.rows(&format!("SET {name} = (SELECT {expression} FROM t WHERE id = {id})")) {
            Ok(_) => format!("${name}"),
            Err(_) => "NULL".to_owned(),
        }
    }

    fn condition(&mut self, expression: &str, name: &str) -> String {
        let value = self.sample(expression, name);
        let tests = ["= ?", "= ?", "<> ?", "< ?", "<= ?", "> ?", ">= ?", "IS NULL", "IS DISTINCT FROM ?"];
        let test = tests[self.random.usize(..tests.len())].replace('?', &value);
        format!("{}(({expression}) {test})", if self.random.usize(..4) == 0 { "NOT " } else { "" })
    }
}

fn total(scans: &[ScanStats], figure: fn(&ScanStats) -> u64) -> u64 {
    scans.iter().map(figure).sum()
}

#[test]
fn filters_on_expressions_prune_and_change_no_answer() {
    let mut scans = Vec::new();
    for seed in 0..2 {
        let mut trial = Trial::new(seed);
        for pattern in NUMBERS.iter().chain(OTHERS).skip(seed as usize).step_by(2) {
            let expression = trial.fill(pattern);
            let mut condition = trial.condition(&expression, "one");
            if let Some(connective) = ["AND", "OR"].get(trial.random.usize(..6)) {
                let other = trial.expression();
                condition = format!("{condition} {connective} {}", trial.condition(&other, "other"));
            }
            let outputs = if trial.random.bool() { "COUNT(*)" } else { "COUNT(*), SUM(id * id)" };
            scans.extend(trial.check(&format!("SELECT {outputs} FROM @ WHERE {condition}")));
        }
    }
    assert!(scans.len() > 45, "only {} queries ran", scans.len());
    assert!(total(&scans, |scan| scan.skipped_by_filter) * 6 > total(&scans, |scan| scan.partitions_total));
    assert!(total(&scans, |scan| scan.skipped_by_metadata) > 5);
    assert!(total(&scans, |scan| scan.blocks_skipped) > 5);
}

#[test]
fn top_k_and_limit_prune_and_change_no_answer() {
    let mut scans = Vec::new();
    for seed in 4..6 {
        let mut trial = Trial::new(seed);
        for round in 0..7 {
            let key = ["i", "f", "s", "ltz"].get(round % 8).map_or_else(|| trial.expression(), ToString::to_string);
            let order = ["", "DESC", "NULLS FIRST", "DESC NULLS LAST"][trial.random.usize(..4)];
            let (limit, least) = (trial.random.usize(1..15), trial.random.i64(-60..20));
            let filter = if trial.random.bool() { format!("WHERE i + 1 > {least}") } else { String::new() };
            scans.extend(trial.check(&format!("SELECT id FROM @ {filter} ORDER BY {key} {order}, id LIMIT {limit}")));
            let some = format!("SELECT id FROM @ WHERE id > {least} LIMIT {limit}");
            scans.extend(trial.check(&format!("SELECT COUNT(DISTINCT id), COUNT_IF(id > {least}) FROM ({some})")));
        }
    }
    assert!(total(&scans, |scan| scan.skipped_by_top_k) > 5);
    assert!(total(&scans, |scan| scan.skipped_by_limit) > 5);
}

#[test]
fn joins_prune_and_change_no_answer() {
    let mut scans = Vec::new();
    for seed in 7..9 {
        let mut trial = Trial::new(seed);
        for round in 0..6 {
            let ids: Vec<String> =
                (0..trial.random.usize(1..5)).map(|_| trial.random.i64(0..ROWS).to_string()).collect();
            let key = ["i", "f", "s", "d"].get(round % 6).map_or_else(|| trial.expression(), ToString::to_string);
            let few = format!(
                "CREATE OR REPLACE TABLE w AS SELECT {key} AS k, b AS c FROM t WHERE id IN ({})",
                ids.join(",")
            );
            if trial.rows(&few).is_err() {
                continue;
            }
            let from = [
                format!("@ JOIN w ON ({key}) = k"),
                format!("w LEFT JOIN @ ON ({key}) = k AND b = c"),
                format!("@ LEFT JOIN w ON ({key}) = k"),
                format!("@ JOIN w ON ({key}) IS NOT DISTINCT FROM k"),
                format!("@ WHERE ({key}) IN (SELECT k FROM w)"),
                format!("@ WHERE ({key}) NOT IN (SELECT k FROM w)"),
            ];
            for from in trial.random.choose_multiple(from, 3) {
                scans.extend(trial.check(&format!("SELECT COUNT(*), SUM(id * id) FROM {from}")));
            }
        }
    }
    assert!(total(&scans, |scan| scan.skipped_by_join) > 10);
}

#[test]
fn top_k_reads_one_block_of_an_ordered_table() {
    let mut trial = Trial::new(0);
    trial.rows("CREATE TABLE u AS SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 400))").unwrap();
    assert_eq!(trial.rows("SELECT n FROM u ORDER BY n DESC LIMIT 2").unwrap(), ["399", "398"]);
    let [scan] = &trial.session.monitor().scans()[..] else { panic!("there is one table") };
    assert_eq!(scan.blocks_total - scan.blocks_skipped, 1);
}

#[test]
fn explain_shows_what_each_technique_skipped() {
    let mut trial = Trial::new(0);
    trial.rows("CREATE TABLE u (n INT) MAX_PARTITION_ROWS = 10").unwrap();
    trial.rows("INSERT INTO u SELECT SEQ4() FROM TABLE(GENERATOR(ROWCOUNT => 100))").unwrap();
    let query = "SELECT n FROM u WHERE n * 2 >= 60 ORDER BY n LIMIT 1";
    let table = trial.rows(&format!("EXPLAIN {query}")).unwrap();
    assert!(table[0].starts_with("NULL|NULL|NULL|GlobalStats|NULL|NULL|10|7|"), "{table:?}");
    assert_eq!(trial.session.monitor().stats().partitions_scanned, 0);
    let text = trial.rows(&format!("EXPLAIN ANALYZE USING TEXT {query}")).unwrap();
    let scan = text.iter().find(|line| line.contains("TableScan")).unwrap();
    for part in [".U ", "partitionsScanned=1,", "skippedByFilter=3,", "skippedByTopK=6,"] {
        assert!(scan.contains(part), "{scan}");
    }
    let count = trial.rows("EXPLAIN ANALYZE USING TEXT SELECT COUNT(*) FROM u").unwrap();
    assert!(count.last().unwrap().contains("skippedByMetadata=10,"), "{count:?}");
}
