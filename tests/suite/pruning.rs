//! Pruning changes no answer: pruned and unpruned scans agree with a plain evaluation, row by row.

use std::cmp::Ordering;
use std::sync::Arc;

use fastrand::Rng;
use firndb::arrow::array::*;
use firndb::arrow::datatypes::{DataType, Int64Type};
use firndb::{ColumnSpec, ColumnType, Monitor, Predicate, Result, Scan, SearchMethod, Table, TableSpec, Value, col};

use crate::support::*;

fn random_type(rng: &mut Rng) -> ColumnType {
    let precision = [3, 6, 9][rng.usize(..3)];
    let digits = [1, 2, 9, 10, 18, 19, 38][rng.usize(..7)];
    match rng.u8(..13) {
        0 => ColumnType::Boolean,
        1 => ColumnType::Int,
        2..=4 => ColumnType::Number { precision: digits, scale: rng.u8(..digits.min(3)) },
        5 | 6 => ColumnType::Float,
        7 | 8 => ColumnType::VARCHAR,
        9 => ColumnType::BINARY,
        10 => [ColumnType::Date, ColumnType::Time { precision }][rng.usize(..2)],
        11 => ColumnType::Timestamp { precision },
        _ => ColumnType::TimestampLtz { precision },
    }
}

/// The ends of the range, and values around zero and around `drift`, so that neighbouring rows are alike.
fn random_integer(rng: &mut Rng, drift: i128, min: i128, max: i128) -> i128 {
    match rng.u8(..30) {
        0 => min,
        1 => max,
        2 => rng.i128(min..=max),
        _ => (drift + rng.i128(-3..=3)).clamp(min, max),
    }
}

fn random_value(rng: &mut Rng, column_type: ColumnType, drift: i128) -> Value {
    let mut within = |min: i64, max: i64| random_integer(rng, drift, min.into(), max.into());
    let tick = |precision: u8| 10i128.pow(9 - u32::from(precision));
    match column_type {
        ColumnType::Boolean => Value::Boolean(within(-9, 9) > 0),
        ColumnType::Int => Value::Number { digits: within(i64::MIN, i64::MAX), scale: 0 },
        ColumnType::Date => Value::Date(within(i32::MIN.into(), i32::MAX.into()) as i32),
        ColumnType::Time { precision } => Value::Time((within(0, 86_399) * tick(precision)) as i64),
        ColumnType::Timestamp { precision } | ColumnType::TimestampLtz { precision } => {
            let unit = 10i64.pow(if precision == 3 { 3 } else { 0 });
            Value::Timestamp(within(i64::MIN / unit, i64::MAX / unit) * tick(precision))
        }
        ColumnType::Number { precision, scale } => {
            let max = 10i128.pow(precision.into()) - 1;
            Value::Number { digits: random_integer(rng, drift, -max, max), scale }
        }
        ColumnType::Float => {
            let odd = [f64::NAN, -f64::NAN, -0.0, 0.0, f64::INFINITY, f64::NEG_INFINITY, f64::MIN, 5e-324];
            let plain = within(-1000, 1000) as f64 / 2.0;
            Value::Float(odd.get(rng.usize(..if drift % 3 == 0 { 10 } else { 90 })).copied().unwrap_or(plain))
        }
        ColumnType::Varchar { .. } => {
            // Parquet cuts bounds at 64 bytes: within these prefixes, and sometimes within a character.
            let (letter, times) =
                [("a", 0), ("a", 63), ("é", 32), ("€", 22), ("\u{10ffff}", 17)][drift.rem_euclid(5) as usize];
            let tail =
                (0..rng.usize(..3)).map(|_| ['\0', 'a', 'b', '\u{7f}', 'é', '\u{d7ff}', '\u{10ffff}'][rng.usize(..7)]);
            Value::Text(letter.repeat(times) + &tail.collect::<String>())
        }
        _ => {
            let prefix =
                vec![[0, 0x80, 0xff][drift.rem_euclid(3) as usize]; [0, 63, 70][drift.rem_euclid(9) as usize / 3]];
            Value::Binary(prefix.into_iter().chain((0..rng.usize(..3)).map(|_| [0, 1, 0xff][rng.usize(..3)])).collect())
        }
    }
}

fn to_array(column_type: ColumnType, values: &[&Value]) -> ArrayRef {
    macro_rules! collect {
        ($array:ty, $($pattern:pat => $native:expr),+) => {
            values.iter().map(|value| match value { $($pattern => Some($native),)+ _ => None }).collect::<$array>().into_data()
        };
    }
    let data_type = column_type.to_arrow();
    let data = match &data_type {
        DataType::Boolean => collect!(BooleanArray, Value::Boolean(it) => *it),
        DataType::Float64 => collect!(Float64Array, Value::Float(it) => *it),
        DataType::Utf8 => collect!(StringArray, Value::Text(it) => it),
        DataType::Binary => collect!(BinaryArray, Value::Binary(it) => it),
        DataType::Date32 => collect!(Date32Array, Value::Date(it) => *it),
        DataType::Decimal128(..) => collect!(Decimal128Array, Value::Number { digits, .. } => *digits),
        DataType::Timestamp(unit, _) => {
            let nanos = if *unit == firndb::arrow::datatypes::TimeUnit::Microsecond { 1000 } else { 1 };
            collect!(Int64Array, Value::Timestamp(it) => (it / nanos) as i64)
        }
        _ => collect!(Int64Array, Value::Number { digits, .. } => *digits as i64, Value::Time(it) => *it),
    };
    make_array(data.into_builder().data_type(data_type).build().unwrap())
}

/// `None` if either is NULL. A constant may have one digit more than its column.
fn compare(stored: &Value, constant: &Value) -> Option<Ordering> {
    Some(match (stored, constant) {
        (Value::Boolean(a), Value::Boolean(b)) => a.cmp(b),
        (Value::Number { digits: a, scale }, Value::Number { digits: b, scale: finer }) => {
            a.saturating_mul(10i128.pow((finer - scale).into())).cmp(b)
        }
        (Value::Float(a), Value::Float(b)) => a.partial_cmp(b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan())),
        (Value::Text(a), Value::Text(b)) => a.cmp(b),
        (Value::Binary(a), Value::Binary(b)) => a.cmp(b),
        (Value::Date(a), Value::Date(b)) => a.cmp(b),
        (Value::Time(a), Value::Time(b)) => a.cmp(b),
        (Value::Timestamp(a), Value::Timestamp(b)) => a.cmp(b),
        _ => return None,
    })
}

/// SQL's three truth values, in the order that makes AND the least and OR the greatest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Truth {
    False,
    Unknown,
    True,
}

impl Truth {
    fn of(known: Option<bool>) -> Self {
        known.map_or(Self::Unknown, |holds| if holds { Self::True } else { Self::False })
    }
}

type Evaluate = Box<dyn Fn(&[Value]) -> Truth>;

/// A table beside the rows that it should hold. The first column numbers them.
struct Trial {
    rng: Rng,
    table: Table,
    types: Vec<ColumnType>,
    rows: Vec<Vec<Value>>,
    appended: i64,
}

fn name(column: usize) -> String {
    format!("c{column}")
}

impl Trial {
    fn new(db: &TestDb, seed: u64, more_types: &[ColumnType], partition_rows: u32) -> Result<Self> {
        let types = [&[ColumnType::Int], more_types].concat();
        let spec = TableSpec::new(types.iter().enumerate().map(|(column, it)| ColumnSpec::new(name(column), *it)));
        let table = db.create_table(&format!("seed_{seed}"), &spec.max_partition_rows(partition_rows))?;
        Ok(Self { rng: Rng::with_seed(seed), table, types, rows: Vec::new(), appended: 0 })
    }

    /// Rows come in runs of about `run` that are alike in their values and their share of NULLs.
    fn append(&mut self, count: i64, run: u32) -> Result<()> {
        let (rng, mut moods, first) = (&mut self.rng, Vec::new(), self.rows.len());
        for number in self.appended..self.appended + count {
            if moods.is_empty() || rng.u32(..run) == 0 {
                moods = self.types.iter().map(|_| (rng.i128(-30..30), [0, 0, 0, 3, 10][rng.usize(..5)])).collect();
            }
            let values = self.types.iter().zip(&moods).skip(1).map(|(column_type, (drift, nulls))| {
                if rng.u8(..10) < *nulls { Value::Null } else { random_value(rng, *column_type, *drift) }
            });
            self.rows.push([number.into()].into_iter().chain(values).collect());
        }
        self.appended += count;
        let array = |column: usize| {
            to_array(self.types[column], &self.rows[first..].iter().map(|row| &row[column]).collect::<Vec<_>>())
        };
        self.table
            .append([RecordBatch::try_from_iter((0..self.types.len()).map(|column| (name(column), array(column))))])
            .map(drop)
    }

    /// NULL, a value that some row has, or any other.
    fn storable(&mut self, column: usize) -> Value {
        let drift = self.rng.i128(-30..30);
        match self.rng.u8(..12) {
            0 => Value::Null,
            1..7 if !self.rows.is_empty() => self.rows[self.rng.usize(..self.rows.len())][column].clone(),
            _ => random_value(&mut self.rng, self.types[column], drift),
        }
    }

    /// Sometimes it falls between two values that the column can hold.
    fn constant(&mut self, column: usize) -> Value {
        match (self.storable(column), self.rng.u8(..4), self.rng.i128(-1..=1)) {
            (Value::Number { digits, scale }, 0, nudge) if digits.abs() < 1 << 100 => {
                Value::Number { digits: digits * 10 + nudge, scale: scale + 1 }
            }
            (Value::Timestamp(nanos), 0, nudge) => Value::Timestamp(nanos + nudge),
            (value, ..) => value,
        }
    }

    fn predicate(&mut self, depth: u8) -> (Predicate, Evaluate) {
        let choice = self.rng.u8(..6);
        if depth == 0 || choice > 3 {
            return self.test();
        }
        let (a, is_a) = self.predicate(depth - 1);
        if choice == 0 {
            return (!a, Box::new(move |row| [Truth::True, Truth::Unknown, Truth::False][is_a(row) as usize]));
        }
        let (b, is_b) = self.predicate(depth - 1);
        match choice {
            1 => (a.or(b), Box::new(move |row| is_a(row).max(is_b(row)))),
            _ => (a.and(b), Box::new(move |row| is_a(row).min(is_b(row)))),
        }
    }

    fn test(&mut self) -> (Predicate, Evaluate) {
        let at = self.rng.usize(..self.types.len());
        let (column, value) = (col(name(at)), self.constant(at));
        let (predicate, holds): (_, fn(Ordering) -> bool) = match (self.rng.u8(..10), value.clone()) {
            (0, value) => (column.lt(value), Ordering::is_lt),
            (1, value) => (column.le(value), Ordering::is_le),
            (2, value) => (column.gt(value), Ordering::is_gt),
            (3, value) => (column.ge(value), Ordering::is_ge),
            (4, value) => (column.eq(value), Ordering::is_eq),
            (5, value) => (column.ne(value), Ordering::is_ne),
            (6, _) => return (column.is_null(), Box::new(move |row| Truth::of(Some(row[at] == Value::Null)))),
            (8, Value::Text(text)) => {
                let part: String = text.chars().skip(self.rng.usize(..3)).take(self.rng.usize(3..12)).collect();
                let holds = move |value: &Value, part: &str| {
                    if let Value::Text(it) = value { Some(it.contains(part)) } else { None }
                };
                return (column.contains(&part), Box::new(move |row| Truth::of(holds(&row[at], &part))));
            }
            (7, Value::Text(text)) => {
                let prefix: String = text.chars().take(self.rng.usize(..80)).collect();
                let begins = move |value: &Value, prefix: &str| {
                    if let Value::Text(it) = value { Some(it.starts_with(prefix)) } else { None }
                };
                return (column.starts_with(&prefix), Box::new(move |row| Truth::of(begins(&row[at], &prefix))));
            }
            _ => {
                let list: Vec<Value> = (0..self.rng.u8(..9)).map(|_| self.constant(at)).collect();
                let equals = move |row: &[Value], value| Truth::of(compare(&row[at], &value).map(Ordering::is_eq));
                return (
                    column.is_in(list.clone()),
                    Box::new(move |row| list.iter().map(|it| equals(row, it.clone())).max().unwrap_or(Truth::False)),
                );
            }
        };
        (predicate, Box::new(move |row| Truth::of(compare(&row[at], &value).map(holds))))
    }

    /// A random predicate that spares most rows, and which rows it keeps.
    fn few_rows(&mut self) -> (Predicate, Vec<bool>) {
        let ((predicate, evaluate), low) = (self.predicate(1), self.rng.i64(0..self.appended));
        let (high, is_below) = (low + self.appended / 5, |row: &[Value], limit: i64| {
            compare(&row[0], &limit.into()) == Some(Ordering::Less)
        });
        let kept =
            self.rows.iter().map(|row| !is_below(row, low) && is_below(row, high) && evaluate(row) == Truth::True);
        (col("c0").between(low, high - 1).and(predicate), kept.collect())
    }

    fn delete(&mut self) -> Result<()> {
        let (predicate, kept) = self.few_rows();
        let mut goes = kept.into_iter();
        self.rows.retain(|_| goes.next() == Some(false));
        self.table.delete(&predicate).map(drop)
    }

    fn update(&mut self) -> Result<()> {
        let ((predicate, kept), column) = (self.few_rows(), self.rng.usize(1..self.types.len()));
        let value = self.storable(column);
        self.rows.iter_mut().zip(kept).filter(|(_, kept)| *kept).for_each(|(row, _)| row[column] = value.clone());
        self.table.update(&predicate, &[(&name(column), value)]).map(drop)
    }

    fn add_column(&mut self) -> Result<()> {
        let column_type = random_type(&mut self.rng);
        let default = if self.rng.bool() { Value::Null } else { random_value(&mut self.rng, column_type, 0) };
        self.table.add_column(&ColumnSpec::new(name(self.types.len()), column_type).default_value(default.clone()))?;
        self.types.push(column_type);
        self.rows.iter_mut().for_each(|row| row.push(default.clone()));
        Ok(())
    }

    fn widen_column(&mut self) -> Result<()> {
        let column = self.rng.usize(1..self.types.len());
        self.types[column] = match self.types[column] {
            ColumnType::Int => ColumnType::Number { precision: 19, scale: 0 },
            ColumnType::Number { precision: ..=18, scale: 0 } => ColumnType::Int,
            ColumnType::Number { precision, scale } => ColumnType::Number { precision: 38.min(precision + 9), scale },
            ColumnType::Timestamp { precision: 3 } => ColumnType::Timestamp { precision: 6 },
            same => same,
        };
        self.table.widen_column(&name(column), self.types[column])
    }

    /// Adds the indexes that suit a column, or drops those that it has.
    fn toggle_search(&mut self, column: usize) -> Result<()> {
        let is_text = matches!(self.types[column], ColumnType::Varchar { .. });
        for method in [SearchMethod::Equality].into_iter().chain(is_text.then_some(SearchMethod::Substring)) {
            match self.table.search_optimization()?.contains(&(method, name(column))) {
                true => self.table.drop_search_optimization(method, &name(column))?,
                false => self.table.add_search_optimization(method, &name(column))?,
            }
        }
        Ok(())
    }

    /// Checks the values, the figures from metadata, and the answers to some predicates.
    fn check(&mut self, predicates: usize, tally: &mut Tally) -> Result<()> {
        let snapshot = self.table.snapshot()?;
        assert_eq!(snapshot.row_count(), self.rows.len() as u64, "{:?}", self.table);
        let all: Vec<RecordBatch> = snapshot.scan().run()?.collect::<Result<_>>()?;
        let all = firndb::arrow::compute::concat_batches(&snapshot.schema(), &all)?;
        let order = firndb::arrow::compute::sort_to_indices(all.column(0), None, None)?;
        for (column, column_type) in self.types.iter().enumerate() {
            let stored: Vec<Value> = self.rows.iter().map(|row| as_stored(&row[column])).collect();
            let found = firndb::arrow::compute::take(all.column(column), &order, None)?;
            assert!(
                *found == *to_array(*column_type, &stored.iter().collect::<Vec<_>>()),
                "c{column} of {:?}",
                self.table
            );
            if let Some(extremes) = snapshot.min_max(&name(column))? {
                let values = || stored.iter().filter(|value| **value != Value::Null);
                let order = |a: &&Value, b: &&Value| compare(a, b).unwrap();
                let expected = [values().min_by(order), values().max_by(order)].map(|it| it.unwrap_or(&Value::Null));
                assert_eq!(format!("{:?}", [extremes.0, extremes.1]), format!("{expected:?}"), "{:?}", self.table);
                tally.extremes_known += 1;
            }
        }
        for _ in 0..predicates {
            let (predicate, evaluate) = self.predicate(3);
            let expected: Vec<Value> =
                self.rows.iter().filter(|row| evaluate(row) == Truth::True).map(|row| row[0].clone()).collect();
            let scan = || snapshot.scan().filter(predicate.clone());
            let answers =
                [scan().monitor(&tally.pruned), scan().without_pruning().monitor(&tally.unpruned)].map(numbers);
            assert!(answers[0] == expected && answers[1] == expected, "{predicate:?} on {:?}", self.table);
            assert_eq!(scan().count()?, expected.len() as u64, "{predicate:?} on {:?}", self.table);
        }
        Ok(())
    }
}

fn as_stored(value: &Value) -> Value {
    match value {
        Value::Float(float) => Value::Float(if float.is_nan() { f64::NAN } else { float + 0.0 }),
        other => other.clone(),
    }
}

fn numbers(scan: Scan) -> Vec<Value> {
    let batches = scan.columns(["c0"]).run().unwrap().map(Result::unwrap);
    let mut all: Vec<i64> =
        batches.flat_map(|batch| batch.column(0).as_primitive::<Int64Type>().values().to_vec()).collect();
    all.sort_unstable();
    all.into_iter().map(Value::from).collect()
}

#[derive(Default)]
struct Tally {
    pruned: Monitor,
    unpruned: Monitor,
    extremes_known: u32,
}

impl Tally {
    fn assert_statistics_were_used(&self) {
        let (pruned, unpruned) = (self.pruned.stats(), self.unpruned.stats());
        assert!(pruned.rows_planned < unpruned.rows_planned * 9 / 10, "{pruned:?} {unpruned:?}");
        assert!(pruned.bytes_scanned < unpruned.bytes_scanned * 9 / 10, "{pruned:?} {unpruned:?}");
        assert!(self.extremes_known > 0);
    }
}

#[test]
fn pruning_changes_no_answer_whatever_was_done_to_the_table() -> Result<()> {
    let (db, mut tally) = (TestDb::tiny(), Tally::default());
    for seed in 0..16 {
        let mut rng = Rng::with_seed(!seed);
        let mut trial = Trial::new(&db, seed, &[(); 3].map(|()| random_type(&mut rng)), rng.u32(3..30))?;
        trial.append(20, 6)?;
        for _ in 0..12 {
            match rng.u8(..9) {
                0..4 => trial.append(rng.i64(1..30), 6)?,
                4 | 5 => trial.delete()?,
                6 => trial.update()?,
                7 => trial.add_column()?,
                _ => trial.widen_column()?,
            }
            if seed % 4 > 0 {
                trial.toggle_search(rng.usize(..trial.types.len()))?;
            }
            trial.check(4, &mut tally)?;
        }
    }
    tally.assert_statistics_were_used();
    assert!(tally.pruned.scans().iter().any(|scan| scan.skipped_by_search > 0));
    Ok(())
}

#[test]
fn pruning_changes_no_answer_across_full_sized_pages_and_row_groups() -> Result<()> {
    let (db, mut tally) = (TestDb::new(), Tally::default());
    let wide = ColumnType::Number { precision: 38, scale: 2 };
    let mut trial = Trial::new(&db, 1, &[ColumnType::Float, ColumnType::VARCHAR, wide], 135_000)?;
    trial.toggle_search(2)?;
    trial.append(145_000, 20_000)?;
    trial.toggle_search(1)?;
    trial.delete()?;
    trial.update()?;
    trial.check(12, &mut tally)?;
    tally.assert_statistics_were_used();
    Ok(())
}

#[test]
fn a_narrow_range_reads_one_page_of_one_partition() -> Result<()> {
    let db = TestDb::new();
    let t = db.create_table("t", &spec().max_partition_rows(40_000))?;
    t.append(rows(&run_of(0..80_000, 0)))?;
    let (snapshot, [narrow, whole]) = (t.snapshot()?, <[Monitor; 2]>::default());
    assert_eq!(snapshot.scan().filter(col("id").between(50_000, 50_009)).monitor(&narrow).count()?, 10);
    assert_eq!(snapshot.scan().filter(col("id").ge(40_000)).monitor(&whole).count()?, 40_000);
    assert_eq!((narrow.stats().partitions_total, narrow.stats().partitions_scanned), (2, 1));
    assert!(narrow.stats().bytes_scanned < snapshot.stored_bytes() / 8);
    assert_eq!(whole.stats().partitions_scanned, 0);
    assert_eq!(snapshot.min_max("id")?, Some((0.into(), 79_999.into())));
    Ok(())
}

#[test]
fn zoned_times_survive_storage_and_are_tested_only_for_null() -> Result<()> {
    let (db, zoned) = (TestDb::tiny(), ColumnType::TimestampTz { precision: 6 });
    let DataType::Struct(fields) = zoned.to_arrow() else { panic!("a zoned time is a struct") };
    let instants = Arc::new(TimestampMicrosecondArray::from_iter_values(0..12).with_timezone("+00:00"));
    let parts: Vec<ArrayRef> = vec![instants, Arc::new(Int32Array::from_value(60, 12))];
    let times: ArrayRef = Arc::new(StructArray::new(fields, parts, Some((0..12).map(|row| row % 5 > 0).collect())));
    let t = db.create_table("t", &TableSpec::new([ColumnSpec::new("at", zoned)]))?;
    t.append(batch([("at", times.clone())]))?;
    assert_eq!(t.snapshot()?.scan().run()?.next().unwrap()?.columns(), [times.slice(0, 10)]);
    assert_eq!(t.snapshot()?.scan().filter(col("at").is_null()).count()?, 3);
    assert_eq!(t.snapshot()?.min_max("at")?, None);
    fails(t.snapshot()?.scan().filter(col("at").gt("2026-01-01")).count(), firndb::ErrorKind::Invalid, &["\"at\""]);
    Ok(())
}
