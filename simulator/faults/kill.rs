//! Real processes that write to one database side by side, and are killed.
//!
//! A writer's transaction number `n` appends rows to LEDGER, merges `n` into its row of TOTALS, and moves what a
//! stream on LEDGER holds into COPY. So each table tells which transactions the others must hold.

use std::error::Error;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use firndb::arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use firndb::arrow::datatypes::Int64Type;
use firndb::{ClusterKey, ColumnSpec, ColumnType, Database, Merge, Options, Scan, StreamSpec, TableSpec};

use crate::simulator::Tally;

type Result<T> = std::result::Result<T, Box<dyn Error>>;
/// A writer and a number.
type Row = (i64, i64);

const WRITERS: i64 = 2;
const ROUNDS_PER_DATABASE: u64 = 8;
const ROLE: &str = "FIRNDB_WRITER";
const COMMITTED: &str = "committed ";

fn open(directory: &Path) -> firndb::Result<Database> {
    let options = Options::default().tiny_thresholds().threads(2).lock_timeout(Duration::from_secs(120));
    Database::open_with(directory, &options)
}

fn batch(rows: &[Row]) -> Result<[RecordBatch; 1]> {
    let column = |part: fn(&Row) -> i64| Arc::new(Int64Array::from_iter_values(rows.iter().map(part))) as ArrayRef;
    Ok([RecordBatch::try_from_iter([("writer", column(|row| row.0)), ("n", column(|row| row.1))])?])
}

fn read(scan: Scan) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for batch in scan.columns(["writer", "n"]).run()? {
        let batch = batch?;
        let column = |index: usize| batch.column(index).as_primitive::<Int64Type>().values().iter().copied();
        rows.extend(column(0).zip(column(1)));
    }
    rows.sort_unstable();
    Ok(rows)
}

/// Some transactions are small enough to stay in the catalog, and some need files.
fn entries(writer: i64, transaction: i64) -> impl Iterator<Item = Row> {
    (0..if transaction % 3 == 0 { 25 } else { 2 }).map(move |index| (writer, index * 1_000_000 + transaction))
}

fn total(database: &Database, writer: i64) -> Result<i64> {
    let totals = read(database.table("totals")?.snapshot()?.scan())?;
    Ok(totals.iter().filter(|row| row.0 == writer).map(|row| row.1).sum())
}

/// In a process that [`check`] started, this writes until the process is killed. In any other it returns.
pub fn serve_if_writer() {
    if let Ok(role) = std::env::var(ROLE) {
        let (writer, directory) = role.split_once(' ').expect("a writer and a directory");
        let error = write(writer.parse().expect("a number"), directory.as_ref()).unwrap_err();
        panic!("writer {writer} failed: {error}");
    }
}

fn write(writer: i64, directory: &Path) -> Result<std::convert::Infallible> {
    let database = open(directory)?;
    let (ledger, totals, copy) = (database.table("ledger")?, database.table("totals")?, database.table("copy")?);
    let (stream, mut number) = (database.stream("unseen")?, total(&database, writer)?);
    loop {
        number += 1;
        let mut transaction = database.begin()?;
        transaction.merge(&totals, batch(&[(writer, number)])?, &Merge::upsert(["writer"]))?;
        transaction.append(&ledger, batch(&entries(writer, number).collect::<Vec<_>>())?)?;
        if writer == 0 {
            let unseen = read(transaction.consume(&stream)?.scan())?;
            transaction.append(&copy, batch(&unseen)?)?;
        }
        transaction.commit()?;
        // This fails once the parent is gone, which ends the writer.
        println!("\n{COMMITTED}{number}");
        match (number + writer) % 4 {
            0 => _ = database.vacuum()?,
            2 => _ = ledger.recluster()?,
            _ => {}
        }
    }
}

struct Writer {
    process: Child,
    output: BufReader<ChildStdout>,
}

impl Writer {
    fn start(arguments: &[&str], writer: i64, directory: &Path) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(arguments).env(ROLE, format!("{writer} {}", directory.display())).stdout(Stdio::piped());
        let mut process = command.spawn()?;
        Ok(Self { output: BufReader::new(process.stdout.take().ok_or("no output")?), process })
    }

    fn acknowledged(&mut self) -> impl Iterator<Item = i64> {
        self.output
            .by_ref()
            .lines()
            .map_while(|line| line.ok())
            .filter_map(|it| it.strip_prefix(COMMITTED)?.parse().ok())
    }

    /// Kills it a random time after one of its next commits, and returns the last that it acknowledged.
    fn kill(mut self, random: &mut fastrand::Rng) -> Result<i64> {
        let seen = self.acknowledged().nth(random.usize(..3)).ok_or("a writer ended early")?;
        std::thread::sleep(Duration::from_micros(random.u64(..60_000)));
        if self.process.try_wait()?.is_some() {
            return Err("a writer ended early".into());
        }
        self.process.kill()?;
        Ok(self.acknowledged().last().unwrap_or(seen))
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

/// The writers are this program, which must call [`serve_if_writer`] when it is given these arguments.
pub fn check(seed: u64, arguments: &[&str]) -> Result<Tally> {
    let (directory, mut random) = (tempfile::tempdir()?, fastrand::Rng::with_seed(seed));
    create(&open(directory.path())?)?;
    for round in 0..ROUNDS_PER_DATABASE {
        let start = |writer| Ok((writer, Writer::start(arguments, writer, directory.path())?));
        let mut writers = (0..WRITERS).map(start).collect::<Result<Vec<_>>>()?;
        random.shuffle(&mut writers);
        let kill = |(number, writer): (i64, Writer)| Ok((number, writer.kill(&mut random)?));
        let acknowledged = writers.into_iter().map(kill).collect::<Result<Vec<_>>>();
        let verified = acknowledged.and_then(|acknowledged| verify(&open(directory.path())?, &acknowledged));
        verified.map_err(|failure| format!("seed {seed}, round {round}: {failure}"))?;
    }
    Ok(Tally([("kill".into(), [ROUNDS_PER_DATABASE * WRITERS as u64, 0])].into()))
}

fn create(database: &Database) -> Result<()> {
    let spec = TableSpec::new(["writer", "n"].map(|name| ColumnSpec::new(name, ColumnType::Int)));
    let spec = spec.max_partition_rows(40).retention_days(0).failsafe_days(0);
    ["totals", "copy"].iter().try_for_each(|name| database.create_table(name, &spec).map(drop))?;
    let ledger = database.create_table("ledger", &spec)?;
    ledger.cluster_by(&ClusterKey::linear(["n"]))?;
    ledger.create_stream("unseen", &StreamSpec::default())?;
    Ok(())
}

fn verify(database: &Database, acknowledged: &[Row]) -> Result<()> {
    super::check_integrity(database)?;
    let mut expected = Vec::new();
    for &(writer, last) in acknowledged {
        let total = total(database, writer)?;
        if total != last && total != last + 1 {
            return Err(format!("writer {writer} acknowledged {last} commits, and TOTALS shows {total}").into());
        }
        expected.extend((1..=total).flat_map(|transaction| entries(writer, transaction)));
    }
    expected.sort_unstable();
    let rows_of = |table| read(database.table(table)?.snapshot()?.scan());
    let mut passed_on = [rows_of("copy")?, read(database.stream("unseen")?.peek()?.scan())?].concat();
    passed_on.sort_unstable();
    for (what, rows) in [("LEDGER", rows_of("ledger")?), ("COPY with the stream", passed_on)] {
        if rows != expected {
            return Err(format!("{what} holds {rows:?}, and TOTALS calls for {expected:?}").into());
        }
    }
    Ok(())
}
