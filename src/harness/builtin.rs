//! The workloads that need no data of one's own.

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, Int64Array, RecordBatch, TimestampMicrosecondArray};
use chrono::{Days, NaiveDate, NaiveTime};
use fastrand::Rng;
use tpchgen::distribution::Distributions;
use tpchgen::generators::LineItemGenerator;
use tpchgen::text::TextPool;
use tpchgen_arrow::LineItemArrow;

use crate::error::Result;

const BATCH_ROWS: u64 = 8192;
const FIRST_DAY: NaiveDate = NaiveDate::from_ymd_opt(2026, 1, 1).unwrap();
const FIRST_TPCH_DAY: NaiveDate = NaiveDate::from_ymd_opt(1993, 1, 1).unwrap();
const DAYS: u64 = 365;
const DAY_MICROS: f64 = 86_400e6;
const CUSTOMERS: f64 = 1000.0;
const LATE_SHARE: f64 = 0.02;
const LATEST_DAYS: f64 = 90.0;
const TPCH_ROWS_AT_SCALE_ONE: f64 = 6e6;
/// Any smaller, and TPC-H has too few suppliers to generate from.
const LEAST_TPCH_SCALE: f64 = 0.001;

/// The text from which comments are cut. The standard 300 MiB of it would take longer to make than a small run.
static TPCH_TEXT: LazyLock<TextPool> = LazyLock::new(|| TextPool::new(1 << 20, Distributions::static_default()));

/// A generated workload. All but TPC-H are a year of `EVENTS (ID, TS, CUSTOMER, AMOUNT)`, of 1,000 customers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Builtin {
    /// TPC-H's LINEITEM, queried by ship date, part and quantity. The seed varies only the queries.
    Tpch,
    /// Events that arrive in order of time, queried by time.
    TimeOrdered,
    /// Events in no order, queried by time and by customer.
    Shuffled,
    /// Events in order of time, most of them from a few customers, queried mostly by customer.
    Skewed,
    /// Events of which 2% arrive up to 90 days late, queried by time.
    LateArriving,
}

impl Builtin {
    pub(super) fn table(self) -> &'static str {
        if self == Self::Tpch { "LINEITEM" } else { "EVENTS" }
    }

    pub(super) fn batches(self, rows: u64, seed: u64) -> Box<dyn Iterator<Item = Result<RecordBatch>>> {
        if self != Self::Tpch {
            let mut random = Rng::with_seed(seed);
            let starts = (0..rows).step_by(BATCH_ROWS as usize);
            return Box::new(starts.map(move |start| self.events(start, rows, &mut random)));
        }
        // The number of lines in an order is random, so generate a few more than are needed.
        let scale = (rows as f64 * 1.05 / TPCH_ROWS_AT_SCALE_ONE).max(LEAST_TPCH_SCALE);
        let distributions = Distributions::static_default();
        let lines = LineItemGenerator::new_with_distributions_and_text_pool(scale, 1, 1, distributions, &TPCH_TEXT);
        Box::new(LineItemArrow::new(lines).scan(rows as usize, |wanted, batch| {
            let taken = batch.num_rows().min(*wanted);
            *wanted -= taken;
            (taken > 0).then(|| in_upper_case(&batch.slice(0, taken)))
        }))
    }

    fn events(self, start: u64, rows: u64, random: &mut Rng) -> Result<RecordBatch> {
        let ids = start..rows.min(start + BATCH_ROWS);
        let first_micros = FIRST_DAY.and_time(NaiveTime::MIN).and_utc().timestamp_micros();
        let times = TimestampMicrosecondArray::from_iter_values(ids.clone().map(|id| {
            let arrival = id as f64 / rows as f64 * DAYS as f64;
            let day = match self {
                Self::Shuffled => random.f64() * DAYS as f64,
                Self::LateArriving if random.f64() < LATE_SHARE => arrival - random.f64() * LATEST_DAYS.min(arrival),
                _ => arrival,
            };
            first_micros + (day * DAY_MICROS) as i64
        }));
        let customers = Int64Array::from_iter_values(ids.clone().map(|_| self.customer(random)));
        let amounts = Int64Array::from_iter_values(ids.clone().map(|_| random.i64(1..10_000)));
        Ok(RecordBatch::try_from_iter([
            ("ID", Arc::new(Int64Array::from_iter_values(ids.map(|id| id as i64))) as ArrayRef),
            ("TS", Arc::new(times)),
            ("CUSTOMER", Arc::new(customers)),
            ("AMOUNT", Arc::new(amounts)),
        ])?)
    }

    fn customer(self, random: &mut Rng) -> i64 {
        // With an even logarithm, the nth customer's share is in proportion to 1/n, as in Zipf's law.
        (if self == Self::Skewed { CUSTOMERS.powf(random.f64()) } else { 1.0 + random.f64() * CUSTOMERS }) as i64
    }

    pub(super) fn queries(self, seed: u64) -> String {
        let random = &mut Rng::with_seed(!seed);
        let queries = match self {
            Self::Tpch => tpch_queries(random),
            Self::TimeOrdered | Self::LateArriving => self.event_queries(&[1, 1, 3, 7, 7, 30], 0, random),
            Self::Shuffled => self.event_queries(&[1, 7, 30], 3, random),
            Self::Skewed => self.event_queries(&[7], 5, random),
        };
        queries.join(";\n")
    }

    fn event_queries(self, spans_in_days: &[u64], customers: usize, random: &mut Rng) -> Vec<String> {
        let mut by_time = |days: &u64| during("ts", FIRST_DAY + Days::new(random.u64(..DAYS - days)), *days);
        let mut filters: Vec<String> = spans_in_days.iter().map(&mut by_time).collect();
        filters.extend((0..customers).map(|_| format!("customer = {}", self.customer(random))));
        filters.iter().map(|filter| format!("SELECT SUM(amount) FROM events WHERE {filter}")).collect()
    }
}

fn during(column: &str, first: NaiveDate, days: u64) -> String {
    format!("{column} >= '{first}' AND {column} < '{}'", first + Days::new(days))
}

/// The filters that TPC-H's queries 1, 6, 14 and 15 put on LINEITEM, and a look-up of some parts.
fn tpch_queries(random: &mut Rng) -> Vec<String> {
    let part = random.u32(1..190);
    let mut shipped = |days| during("l_shipdate", FIRST_TPCH_DAY + Days::new(random.u64(..4 * DAYS)), days);
    let revenue = "SUM(l_extendedprice * (1 - l_discount))";
    vec![
        format!(
            "SELECT l_returnflag, l_linestatus, {revenue} FROM lineitem WHERE l_shipdate <= '1998-09-02' GROUP BY ALL"
        ),
        format!(
            "SELECT SUM(l_extendedprice * l_discount) FROM lineitem WHERE {} \
             AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24",
            shipped(DAYS)
        ),
        format!("SELECT {revenue} FROM lineitem WHERE {}", shipped(30)),
        format!("SELECT l_suppkey, {revenue} FROM lineitem WHERE {} GROUP BY ALL", shipped(90)),
        format!("SELECT {revenue} FROM lineitem WHERE l_partkey BETWEEN {part} AND {}", part + 10),
    ]
}

fn in_upper_case(batch: &RecordBatch) -> Result<RecordBatch> {
    let names = batch.schema_ref().fields().iter().map(|field| field.name().to_uppercase());
    Ok(RecordBatch::try_from_iter(names.zip(batch.columns().iter().cloned()))?)
}
