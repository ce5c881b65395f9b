//! A tour of firndb: load a table, prune, merge, read the past, clone, and consume a stream.
//!
//! ```text
//! cargo run --release --no-default-features --example tour                  # six million TPC-H rows
//! cargo run --release --no-default-features --example tour -- --scale 0.1   # a tenth of them
//! cargo run --release --no-default-features --example tour -- FILE.parquet  # your own
//! ```
//!
//! Each step is a function below. The modules only supply the rows, choose columns and print.

#[path = "tour/input.rs"]
mod input;
#[path = "tour/report.rs"]
mod report;
#[path = "tour/sample.rs"]
mod sample;

use std::path::Path;
use std::process::ExitCode;

use firndb::{
    At, ColumnSpec, ColumnType, Database, Merge, Monitor, Predicate, Scan, Stream, StreamSpec, Table, TableSpec,
    Version, col,
};

use input::Input;
use report::{Step, count, number, size};
use sample::Sample;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    match Input::from_arguments().and_then(tour) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn tour(input: Input) -> Result<()> {
    // A database is a directory. This one is deleted when the tour ends.
    let directory = tempfile::tempdir()?;
    let db = Database::open(directory.path())?;
    let table = db.create_table("tour", &TableSpec::from_arrow(input.first_batch.schema_ref())?)?;

    let sample = Sample::new(&input, &table.snapshot()?.schema())?;
    let range = col(&sample.range_column).between(sample.low.clone(), sample.high.clone());

    let loaded = load(&table, input)?;
    prune(directory.path(), &range, &sample)?;
    // A stream is only an offset in the table's history. This one will see the merge.
    let stream = table.create_stream("tour_changes", &StreamSpec::default())?;
    merge(&table, &sample)?;
    read_the_past(&table, loaded, &range)?;
    clone(&table, loaded, &range, directory.path())?;
    consume(&db, &stream, &sample)
}

/// Writes take any iterator of Arrow batches and stream it. All of it commits, or none.
fn load(table: &Table, input: Input) -> Result<Version> {
    let step = Step::begin(format!("Load {}", input.name));
    let outcome = table.append(input.into_batches())?;
    step.end(format!("inserted {}", count(outcome.inserted, "row")), outcome.stats);
    Ok(table.version()?)
}

/// A filter skips partitions, row groups and pages by their statistics, then tests the rows that remain.
fn prune(directory: &Path, range: &Predicate, sample: &Sample) -> Result<()> {
    // A directory can be open any number of times, in any process. Here it gives each scan an empty cache.
    let scan = || -> Result<Scan> { Ok(Database::open(directory)?.table("tour")?.snapshot()?.scan()) };
    read(format!("Prune: {}", sample.range_text), scan()?.filter(range.clone()))?;
    read("The same scan without pruning", scan()?.filter(range.clone()).without_pruning())
}

fn read(title: impl std::fmt::Display, scan: Scan) -> Result<()> {
    let step = Step::begin(title);
    let (mut batches, mut rows) = (scan.run()?, 0);
    for batch in &mut batches {
        rows += batch?.num_rows() as u64;
    }
    step.end(format!("found {}", count(rows, "row")), batches.stats());
    Ok(())
}

/// A merge rewrites no partition. It marks the old rows as deleted, and writes only the rows that change.
fn merge(table: &Table, sample: &Sample) -> Result<()> {
    // Adding a column rewrites nothing either: the rows that exist read it as NULL.
    let review = &sample.review_column;
    table.add_column(&ColumnSpec::new(review, ColumnType::VARCHAR))?;

    let (verdicts, key) = (count(sample.reviews.num_rows() as u64, "verdict"), sample.key.join(", "));
    let step = Step::begin(format!("Merge {verdicts} into a new column, {review}, on ({key})"));
    let clauses = Merge::on(&sample.key).delete_if(col(review).eq("rejected")).update();
    let outcome = table.merge([sample.reviews.clone()], &clauses)?;
    step.end(
        format!("updated {} and deleted {} rejected", count(outcome.updated, "approved row"), number(outcome.deleted)),
        outcome.stats,
    );
    Ok(())
}

/// Every version within the table's retention is read just as the present is.
fn read_the_past(table: &Table, loaded: Version, range: &Predicate) -> Result<()> {
    for (when, at) in [("now", At::Now), ("as it was before the merge", At::Version(loaded))] {
        let snapshot = table.at(at)?;
        let (version, rows) = (snapshot.version(), count(snapshot.row_count(), "row"));
        read(format!("Read the range {when}: version {version}, of {rows}"), snapshot.scan().filter(range.clone()))?;
    }
    Ok(())
}

/// A clone shares its source's partitions, and from then on each goes its own way.
fn clone(table: &Table, loaded: Version, range: &Predicate, directory: &Path) -> Result<()> {
    let data_files = || std::fs::read_dir(directory.join("data")).map(Iterator::count);
    let files_before = data_files()?;
    let step = Step::begin("Clone the table as it was loaded");
    let sandbox = table.clone_as("sandbox", loaded)?;
    let cloned = sandbox.snapshot()?;
    let (rows, bytes) = (count(cloned.row_count(), "row"), size(cloned.stored_bytes()));
    step.end_with(format!("the clone has {rows} in {bytes}; wrote {} files", data_files()? - files_before));

    let step = Step::begin("Delete the range from the clone");
    let outcome = sandbox.delete(range)?;
    let (deleted, kept) = (count(outcome.deleted, "row"), number(table.snapshot()?.row_count()));
    step.end(format!("deleted {deleted}; the source still has {kept}"), outcome.stats);
    Ok(())
}

/// A stream's offset moves in the same commit as its consumer's writes, so each change is taken exactly once.
fn consume(db: &Database, stream: &Stream, sample: &Sample) -> Result<()> {
    let approved = db.create_table("approved", &TableSpec::from_arrow(sample.reviews.schema_ref())?)?;
    // An update is two changes: a DELETE of the old values and an INSERT of the new.
    read("Peek at the stream", stream.peek()?.scan())?;

    let (step, monitor) = (Step::begin("Consume the stream into another table"), Monitor::default());
    let mut transaction = db.begin()?;
    let new_values = transaction
        .consume(stream)?
        .scan()
        .filter(col("METADATA$ACTION").eq("INSERT"))
        .columns(sample.key.iter().chain([&sample.review_column]))
        .monitor(&monitor);
    let outcome = transaction.append(&approved, new_values.run()?)?;
    transaction.commit()?;

    let (copied, left) = (count(outcome.inserted, "approved row"), stream.peek()?.scan().count()?);
    let mut stats = monitor.stats();
    (stats.partitions_written, stats.bytes_written) = (outcome.stats.partitions_written, outcome.stats.bytes_written);
    step.end(format!("copied {copied}; the stream now holds {left}"), stats);
    Ok(())
}
