//! What a refresh of a join with groups costs after 0.1% of the rows change, against rebuilding it:
//! `cargo bench --bench refresh`. `FIRNDB_BENCH_ROWS` sets the number of sales, which is 4 million by default,
//! and `FIRNDB_BENCH_MEMORY` the `MEMORY_LIMIT`, which is 1GB.
//!
//! Each time is the median of several refreshes, and includes the commit. Memory is the peak of the process so far.

use std::error::Error;
use std::time::{Duration, Instant};

use firndb::arrow::util::display::array_value_to_string;
use firndb::{Database, Session};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ROUNDS: u64 = 5;
const PRODUCTS: u64 = 10_000;
const DAYS: u64 = 365;

struct Shop {
    session: Session,
    sales_per_day: u64,
    next_id: u64,
}

impl Shop {
    /// Returns the cells of the result.
    fn run(&mut self, sql: &str) -> Result<Vec<String>> {
        let mut cells = Vec::new();
        for batch in self.session.execute(sql)? {
            let batch = batch?;
            for row in 0..batch.num_rows() {
                for column in batch.columns() {
                    cells.push(array_value_to_string(column, row)?);
                }
            }
        }
        Ok(cells)
    }

    fn sell(&mut self, rows: u64) -> Result<()> {
        let (first, per_day) = (self.next_id, self.sales_per_day);
        self.next_id += rows;
        self.run(&format!(
            "INSERT INTO sales
             SELECT id, DATEADD(day, FLOOR(id / {per_day})::INT, '2025-01-01'::DATE), id * 7919 % {PRODUCTS}, 1 + id % 7,
                    id * 31 % 9973 / 100
             FROM (SELECT {first} + SEQ8() AS id FROM TABLE(GENERATOR(ROWCOUNT => {rows})))"
        ))
        .map(drop)
    }

    /// Times `refresh` after each call of `change`, and checks the result.
    fn median(&mut self, refresh: &str, change: impl Fn(&mut Self, u64) -> Result<()>) -> Result<Duration> {
        let mut times = Vec::new();
        for round in 0..ROUNDS {
            change(self, round)?;
            let started = Instant::now();
            self.run(&format!("ALTER DYNAMIC TABLE revenue {refresh}"))?;
            times.push(started.elapsed());
        }
        assert_eq!(self.run("ALTER DYNAMIC TABLE revenue VERIFY")?, ["0", "0"], "the refresh is wrong");
        times.sort();
        Ok(times[times.len() / 2])
    }
}

/// As Linux tells it.
fn peak_memory() -> Option<String> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kib: u64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(format!("{} MiB", kib >> 10))
}

fn main() -> Result<()> {
    let rows: u64 = std::env::var("FIRNDB_BENCH_ROWS").map_or(Ok(4_000_000), |rows| rows.parse())?;
    let (directory, changed) = (tempfile::tempdir()?, (rows / 1000).max(2));
    let session = Session::new(&Database::open(directory.path())?)?;
    let mut shop = Shop { session, sales_per_day: rows.div_ceil(DAYS), next_id: 0 };
    let limit = std::env::var("FIRNDB_BENCH_MEMORY").unwrap_or_else(|_| "1GB".to_owned());
    shop.run(&format!("ALTER SESSION SET MEMORY_LIMIT = '{}'", limit.replace('\'', "''")))?;
    shop.run("CREATE TABLE sales (id INT, day DATE, product INT, units INT, price NUMBER(10, 2))")?;
    shop.run(&format!(
        "CREATE TABLE products AS
         SELECT SEQ4() AS product, 'category ' || (SEQ4() % 20) AS category FROM TABLE(GENERATOR(ROWCOUNT => {PRODUCTS}))"
    ))?;
    shop.sell(rows)?;
    shop.run(
        "CREATE DYNAMIC TABLE revenue TARGET_LAG = '1 minute' REFRESH_MODE = INCREMENTAL AS
         SELECT s.day, p.category, COUNT(*) AS sales, SUM(s.units * s.price) AS revenue, AVG(s.price) AS price
         FROM sales s JOIN products p ON p.product = s.product GROUP BY 1, 2",
    )?;
    let recent = |shop: &mut Shop, _| {
        let oldest = shop.next_id.saturating_sub(changed * 5);
        shop.run(&format!("UPDATE sales SET units = units + 1 WHERE id >= {oldest} AND id % 10 = 0"))?;
        shop.sell(changed / 2)
    };
    let scattered = |shop: &mut Shop, round| {
        shop.run(&format!("UPDATE sales SET units = units + 1 WHERE id % 997 = {round}")).map(drop)
    };
    let rebuild = shop.median("REFRESH FULL", recent)?;
    println!("{rows} sales, of which {changed} change, with a MEMORY_LIMIT of {limit}");
    let report = |changes: &str, time: Duration| {
        let (ratio, memory) = (rebuild.as_secs_f64() / time.as_secs_f64(), peak_memory().unwrap_or_default());
        println!("{changes:<32} {time:>10.1?}   1/{ratio:<4.1} of a rebuild {memory:>10}");
    };
    report("REFRESH FULL", rebuild);
    report("new rows and recent updates", shop.median("REFRESH", recent)?);
    report("scattered updates", shop.median("REFRESH", scattered)?);
    Ok(())
}
