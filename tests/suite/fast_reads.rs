//! Decoding pages directly, filtering on codes and aggregating inside the scan give what the plain ways give.

use std::sync::Arc;

use fastrand::Rng;
use firndb::Session;
use firndb::arrow::array::{
    ArrayRef, Date32Array, Decimal128Array, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray,
};
use firndb::arrow::compute::concat_batches;

use crate::simulator::oracles::trial::rows;
use crate::support::TestDb;

/// More than a block, and not a multiple of anything.
const ROWS: usize = 9001;
const NUMBERS: [&str; 5] = ["i", "j", "small", "medium", "large"];
const COLUMNS: [&str; 9] = ["i", "j", "small", "medium", "large", "day", "moment", "s", "u"];

/// Values of at most `limit` either side of zero, in one of the shapes that lead to different encodings.
fn integers(random: &mut Rng, limit: i64) -> Vec<Option<i64>> {
    let (shape, nulls) = (random.u8(..8), random.choice([0.0, 0.0, 0.0, 0.01, 0.9]).unwrap());
    let (reach, last_null) = ((limit >> random.u32(..=limit.ilog2())).max(1), random.choice([0, 0, 0, 8192]).unwrap());
    let value = |row: i64| {
        let value = match shape {
            0 | 1 => random.i64(-2..3),
            2 => random.i64(0..300),
            3 => row / 700 - 4,
            4 => row * 3 + random.i64(0..3),
            5 => random.i64(-reach..=reach),
            6 => limit - random.i64(0..5),
            _ => random.choice([-limit, 0, limit]).unwrap(),
        };
        (random.f64() >= nulls && row >= last_null).then_some(value)
    };
    (0..ROWS as i64).map(value).collect()
}

fn random_rows(random: &mut Rng) -> RecordBatch {
    let mut decimals = |limit, precision, scale| -> ArrayRef {
        let values: Decimal128Array = integers(random, limit).into_iter().map(|value| value.map(i128::from)).collect();
        Arc::new(values.with_precision_and_scale(precision, scale).unwrap())
    };
    let numbers = [decimals(999_999_999, 9, 2), decimals(10_i64.pow(18) - 1, 18, 4), decimals(i64::MAX, 38, 1)];
    let spell = |value: i64| format!("{value:x}").replace('0', "").replace('1', "é");
    let texts = [(); 2].map(|()| -> ArrayRef {
        Arc::new(integers(random, 1 << 40).into_iter().map(|value| value.map(spell)).collect::<StringArray>())
    });
    let ints = [(); 2].map(|()| -> ArrayRef { Arc::new(Int64Array::from(integers(random, i64::MAX))) });
    let days: Date32Array = integers(random, 500_000).into_iter().map(|day| day.map(|day| day as i32)).collect();
    let times: [ArrayRef; 2] = [Arc::new(days), Arc::new(TimestampMicrosecondArray::from(integers(random, 1 << 54)))];
    let arrays = [&ints[..], &numbers, &times, &texts].concat();
    RecordBatch::try_from_iter_with_nullable(COLUMNS.iter().zip(arrays).map(|(name, array)| (name, array, true)))
        .unwrap()
}

fn load(database: &TestDb, batch: &RecordBatch) -> firndb::Table {
    let table = database.create_table("t", &firndb::TableSpec::from_arrow(&batch.schema()).unwrap()).unwrap();
    table.append([batch.clone()]).unwrap();
    table
}

#[test]
fn pages_of_every_encoding_read_back_as_written() {
    for seed in 0..24 {
        let (database, written) = (TestDb::new(), random_rows(&mut Rng::with_seed(seed)));
        let batches: Vec<_> =
            load(&database, &written).snapshot().unwrap().scan().run().unwrap().map(Result::unwrap).collect();
        let read = concat_batches(&batches[0].schema(), &batches).unwrap();
        for (index, name) in COLUMNS.iter().enumerate() {
            assert!(read.column(index) == written.column(index), "seed {seed}: column {name} differs");
        }
    }
}

fn formula(random: &mut Rng, depth: u32) -> String {
    match random.u8(..if depth == 0 { 4 } else { 9 }) {
        0 => random.choice(["1", "0.5", "-7", "4611686018427387904"]).unwrap().to_owned(),
        1..=3 => random.choice(NUMBERS).unwrap().to_owned(),
        4 => format!(
            "({})::{}",
            formula(random, depth - 1),
            random.choice(["INT", "NUMBER(38, 6)", "NUMBER(5, 4)"]).unwrap()
        ),
        _ => {
            let operator = random.choice(['+', '-', '*']).unwrap();
            format!("({} {operator} {})", formula(random, depth - 1), formula(random, depth - 1))
        }
    }
}

fn aggregate(random: &mut Rng) -> String {
    match random.u8(..6) {
        0 => "COUNT(*)".to_owned(),
        1 => format!("{}({})", random.choice(["COUNT", "MIN", "MAX"]).unwrap(), random.choice(COLUMNS).unwrap()),
        _ => {
            format!("{}({})", random.choice(["SUM", "SUM", "AVG", "COUNT", "MIN", "MAX"]).unwrap(), formula(random, 2))
        }
    }
}

fn condition(random: &mut Rng) -> &'static str {
    let on_codes = ["s = 'é'", "s <> ''", "s >= '2'", "u IN ('', '2', 'c')", "u NOT IN ('2')", "CONTAINS(s, 'f')"];
    let others = ["TRUE", "TRUE", "TRUE", "TRUE", "i <> 1", "small < 0.02", "j IN (0, 2, 250)", "u IS NULL"];
    random.choice([&on_codes[..], &others].concat()).unwrap()
}

#[test]
fn aggregating_inside_the_scan_changes_no_answer_and_no_error() {
    let (mut in_scan, mut refused) = (0, 0);
    for seed in 0..std::env::var("FIRNDB_SEEDS").map_or(8, |seeds| seeds.parse().unwrap()) {
        let (database, random) = (TestDb::new(), &mut Rng::with_seed(seed));
        load(&database, &random_rows(random)).append([random_rows(random)]).unwrap();
        let mut session = Session::new(&database).unwrap();
        rows(&mut session, "DELETE FROM t WHERE medium = 0.0001").unwrap();
        for _ in 0..12 {
            let keys: Vec<&str> = (0..random.usize(..3)).map(|_| random.choice(COLUMNS).unwrap()).collect();
            let aggregates = (0..random.usize(1..3)).map(|_| aggregate(random));
            let columns = keys.iter().map(|key| key.to_string()).chain(aggregates).collect::<Vec<_>>().join(", ");
            let grouping = if keys.is_empty() { "" } else { "GROUP BY ALL" };
            let condition = condition(random);
            let query = |from: &str| format!("SELECT {columns} FROM {from} WHERE {condition} {grouping}");
            let mut answer = |sql: &str| {
                let mut rows = rows(&mut session, sql).map_err(|error| error.kind())?;
                rows.sort();
                Ok::<_, firndb::ErrorKind>(rows)
            };
            // Neither a filter nor an aggregation can pass a limit.
            let (fast, plain) = (answer(&query("t")), answer(&query("(SELECT * FROM t LIMIT 1000000)")));
            assert!(fast == plain, "seed {seed}: {}", query("t"));
            let plan = answer(&format!("EXPLAIN {}", query("t"))).unwrap_or_default();
            if plan.iter().any(|line| line.contains("ScanTotals")) {
                *if fast.is_ok() { &mut in_scan } else { &mut refused } += 1;
            }
        }
    }
    assert!(in_scan >= 20 && refused > 0, "{in_scan} were answered in the scan and {refused} refused");
}
