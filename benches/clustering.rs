//! Clustering: `cargo bench --no-default-features --bench clustering [-- scans | batches | speed | memory]`.
//!
//! Most of these figures are counts, so each case runs once and prints them. Debug builds use small tables.

use std::sync::Arc;
use std::time::{Duration, Instant};

use firndb::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use firndb::{ClusterKey, Database, Options, Result, ServiceOptions, Table, TableSpec, col};
use tempfile::TempDir;
use tpchgen::generators::LineItemGenerator;
use tpchgen_arrow::LineItemArrow;

const IS_SMALL: bool = cfg!(debug_assertions);
const KEYS: i64 = 1 << 40;
const MEMORY_LIMIT: u64 = if IS_SMALL { 2 << 20 } else { 256 << 20 };
/// Names the database in the environment of the process whose memory is measured.
const CHILD: &str = "FIRNDB_BENCH_RECLUSTER";

fn main() -> Result<()> {
    if let Some(directory) = std::env::var_os(CHILD) {
        return recluster_within_limit(&directory);
    }
    let wanted = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    let cases = [("memory", memory as fn() -> _), ("scans", scans), ("batches", batches), ("speed", speed)];
    cases.into_iter().filter(|(name, _)| name.contains(&wanted)).try_for_each(|(_, case)| case())
}

fn random_keys(random: &mut fastrand::Rng, rows: u32, keys: std::ops::Range<i64>) -> RecordBatch {
    let keys = Int64Array::from_iter_values((0..rows).map(|_| random.i64(keys.clone())));
    RecordBatch::try_from_iter([("key", Arc::new(keys) as ArrayRef)]).unwrap()
}

fn keyed_table(partition_rows: u32) -> Result<(TempDir, Database, Table)> {
    let directory = tempfile::tempdir().unwrap();
    let database = Database::open(directory.path())?;
    let spec = TableSpec::new([firndb::ColumnSpec::new("key", firndb::ColumnType::Int)]);
    let table =
        database.create_table("t", &spec.max_partition_rows(partition_rows).cluster_by(ClusterKey::linear(["key"])))?;
    Ok((directory, database, table))
}

/// Partitions read by ranges of the key, against the fewest that their rows could fill.
fn scans() -> Result<()> {
    let (partition_rows, mut random) = (if IS_SMALL { 100 } else { 5000 }, fastrand::Rng::with_seed(1));
    let (_directory, _, table) = keyed_table(partition_rows)?;
    table.append([random_keys(&mut random, 200 * partition_rows, 0..KEYS)])?;
    table.recluster()?;
    let (mut read, mut fewest, mut worst_excess) = (0, 0, 0);
    for _ in 0..200 {
        let from = random.i64(0..KEYS);
        let mut scan =
            table.snapshot()?.scan().filter(col("key").between(from, from + random.i64(0..KEYS / 10))).run()?;
        let rows = scan.by_ref().map(|batch| Ok(batch?.num_rows() as u64)).sum::<Result<u64>>()?;
        let (scanned, least) = (scan.stats().partitions_scanned, rows.div_ceil(partition_rows.into()));
        (read, fewest, worst_excess) = (read + scanned, fewest + least, worst_excess.max(scanned - least));
    }
    assert!(worst_excess <= 1);
    println!("scans: 200 ranges read {read} partitions; the fewest possible is {fewest}; at worst {worst_excess} more");
    Ok(())
}

/// The depth that the service leaves, and what that costs, over 1,000 batches of one partition each.
fn batches() -> Result<()> {
    let rows = if IS_SMALL { 20 } else { 1000 };
    for (share_of_keys, batches_per_turn) in [(1, 1), (1, 5), (20, 1)] {
        let (_directory, database, table) = keyed_table(if IS_SMALL { 10 * rows } else { rows })?;
        let service = database.start_service(&ServiceOptions::default().poll_interval(Duration::from_secs(3600)))?;
        let (mut random, mut depths, width) = (fastrand::Rng::with_seed(2), Vec::new(), KEYS / share_of_keys);
        for _ in 0..1000 / batches_per_turn {
            for _ in 0..batches_per_turn {
                let from = random.i64(0..=KEYS - width);
                table.append([random_keys(&mut random, rows, from..from + width)])?;
            }
            service.catch_up()?;
            depths.push(table.clustering_info(None)?.average_depth);
        }
        let rewritten: u64 = table.reclustering_history()?.iter().map(|done| done.rows_rewritten).sum();
        println!(
            "batches over 1/{share_of_keys} of the keys, {batches_per_turn} between turns: depth {:.2} on average and \
             {:.2} at worst; {:.2} rewrites a row",
            depths.iter().sum::<f64>() / depths.len() as f64,
            depths.iter().copied().fold(0.0, f64::max),
            rewritten as f64 / table.snapshot()?.row_count() as f64,
        );
    }
    Ok(())
}

/// TPC-H line items, to be clustered by date, and their size in Arrow's form.
fn line_items(scale: f64, options: &Options) -> Result<(TempDir, Table, usize)> {
    let (directory, mut bytes) = (tempfile::tempdir().unwrap(), 0);
    let mut batches = LineItemArrow::new(LineItemGenerator::new(scale, 1, 1)).peekable();
    let spec =
        TableSpec::from_arrow(batches.peek().unwrap().schema_ref())?.cluster_by(ClusterKey::linear(["l_shipdate"]));
    let table = Database::open_with(directory.path(), options)?.create_table("t", &spec)?;
    table.append(batches)?;
    for batch in table.snapshot()?.scan().run()? {
        bytes += batch?.columns().iter().map(|array| array.to_data().get_slice_memory_size().unwrap()).sum::<usize>();
    }
    Ok((directory, table, bytes))
}

fn speed() -> Result<()> {
    let (directory, ..) = line_items(if IS_SMALL { 0.005 } else { 1.0 }, &Options::default())?;
    let (table, started) = (Database::open(directory.path())?.table("t")?, Instant::now());
    let report = table.recluster()?;
    assert_eq!(report.rows_rewritten, table.snapshot()?.row_count());
    println!("speed: {} line items reclustered by date in {:.2?}", report.rows_rewritten, started.elapsed());
    Ok(())
}

/// Resident memory other than mapped files, which only Linux reports apart.
fn anonymous_megabytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    Some(status.split_once("RssAnon:")?.1.split_whitespace().next()?.parse::<u64>().ok()? >> 10)
}

/// The generator holds 300 MB of text, so another process does the reclustering.
fn memory() -> Result<()> {
    let (directory, _, bytes) = line_items(if IS_SMALL { 0.02 } else { 2.7 }, &Options::default())?;
    println!("memory: {} MiB of rows, under a limit of {} MiB", bytes >> 20, MEMORY_LIMIT >> 20);
    let child = std::process::Command::new(std::env::current_exe().unwrap()).env(CHILD, directory.path()).status();
    assert!(child.unwrap().success());
    Ok(())
}

fn recluster_within_limit(directory: &std::ffi::OsStr) -> Result<()> {
    let table = Database::open_with(directory, &Options::default().memory_limit(MEMORY_LIMIT))?.table("t")?;
    let (started, mut peak) = (Instant::now(), None);
    let reclustering = std::thread::spawn(move || (table.recluster(), table.snapshot()));
    while !reclustering.is_finished() {
        peak = peak.max(anonymous_megabytes());
        std::thread::sleep(Duration::from_millis(5));
    }
    let (report, snapshot) = reclustering.join().unwrap();
    assert_eq!(report?.rows_rewritten, snapshot?.row_count());
    let peak = peak.map_or("unknown".to_owned(), |peak| format!("{peak} MiB"));
    println!("memory: reclustered in {:.2?}, with a peak of {peak}", started.elapsed());
    Ok(())
}
