//! What the tests share: a temporary database on a clock that they move, and short ways to make and read rows.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::time::Duration;

use firndb::arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use firndb::arrow::datatypes::Int64Type;
use firndb::arrow::util::display::{ArrayFormatter, FormatOptions};
use firndb::{Clock, ColumnSpec, ColumnType, Database, ErrorKind, Options, Result, Scan, Snapshot, Table, TableSpec};
use tempfile::TempDir;

use crate::simulator::venue;

pub const HOUR: i64 = 3_600_000_000;
pub const DAY: i64 = 24 * HOUR;

/// Moves only when told to, or when a writer waits for a lock.
pub struct ManualClock {
    micros: AtomicI64,
    pauses: AtomicU64,
}

impl ManualClock {
    pub fn advance(&self, micros: i64) {
        self.micros.fetch_add(micros, Ordering::SeqCst);
    }

    /// Goes to so long after the system's time, unless it is later already.
    #[cfg(feature = "sql")]
    pub fn pass_system_time(&self, micros: i64) {
        self.micros.fetch_max(std::time::UNIX_EPOCH.elapsed().unwrap().as_micros() as i64 + micros, Ordering::SeqCst);
    }

    /// Starts `work` on another thread, and returns once that is waiting for a lock.
    pub fn spawn_waiter<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> std::thread::JoinHandle<T> {
        let before = self.pauses.load(Ordering::SeqCst);
        let waiter = std::thread::spawn(work);
        while self.pauses.load(Ordering::SeqCst) == before {
            assert!(!waiter.is_finished(), "it did not wait for the lock");
            std::thread::yield_now();
        }
        waiter
    }
}

impl Clock for ManualClock {
    fn now_micros(&self) -> i64 {
        self.micros.load(Ordering::SeqCst)
    }

    fn sleep(&self, duration: Duration) {
        self.advance(duration.as_micros() as i64);
        self.pauses.fetch_add(1, Ordering::SeqCst);
        std::thread::yield_now();
    }
}

/// A manual clock that stands still while a lock is awaited.
#[cfg(feature = "sql")]
struct Patient(Arc<ManualClock>);

#[cfg(feature = "sql")]
impl Clock for Patient {
    fn now_micros(&self) -> i64 {
        self.0.now_micros()
    }
}

#[cfg(feature = "sql")]
pub fn write_file(path: &Path, text: &str) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}

#[cfg(feature = "sql")]
pub fn run(session: &mut firndb::Session, sql: &str) -> Result<()> {
    session.execute(sql)?.try_for_each(|batch| batch.map(drop))
}

/// A database that is deleted with this value.
pub struct TestDb {
    database: Database,
    options: Options,
    directory: TempDir,
    pub clock: Arc<ManualClock>,
}

impl TestDb {
    pub fn new() -> Self {
        Self::with(Options::default())
    }

    /// A few rows reach files, manifests, checkpoints and folding.
    pub fn tiny() -> Self {
        Self::with(Options::default().tiny_thresholds())
    }

    pub fn with(options: Options) -> Self {
        Self::opened_by(venue::open, options)
    }

    /// Where the options say, wherever the other tests are run.
    pub fn exactly(options: Options) -> Self {
        Self::opened_by(|directory, options| Database::open_with(directory, options), options)
    }

    fn opened_by(open: fn(&Path, &Options) -> Result<Database>, options: Options) -> Self {
        let clock = Arc::new(ManualClock { micros: (20_000 * DAY).into(), pauses: 0.into() });
        let (options, directory) = (options.clock(clock.clone()).threads(2), tempfile::tempdir().unwrap());
        Self { database: open(directory.path(), &options).unwrap(), options, directory, clock }
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    /// The same directory with nothing cached, as another process would see it.
    pub fn reopen(&self) -> Database {
        Database::open_with(self.path(), &self.options).unwrap()
    }

    /// For services, which wait for each other's locks, and must meet only the ticks that a test gives them.
    #[cfg(feature = "sql")]
    pub fn reopen_patiently(&self) -> Database {
        Database::open_with(self.path(), &self.options.clone().clock(Arc::new(Patient(self.clock.clone())))).unwrap()
    }

    /// A table of [`spec`] that holds these rows.
    pub fn table_of(&self, name: &str, pairs: &[(i64, i64)]) -> Table {
        let table = self.create_table(name, &spec()).unwrap();
        table.append(rows(pairs)).unwrap();
        table
    }

    /// The rows of a table of [`spec`], read with nothing cached.
    pub fn read(&self, name: &str) -> Vec<(i64, i64)> {
        read(&self.reopen().table(name).unwrap())
    }

    /// Goes just past so many days, since commits on a stopped clock lie a little ahead of it.
    pub fn pass_days(&self, days: i64) {
        self.clock.advance(days * DAY + HOUR);
    }

    pub fn files(&self, extension: &str) -> Vec<PathBuf> {
        files_below(self.path()).into_iter().filter(|path| path.extension().is_some_and(|it| it == extension)).collect()
    }
}

impl Deref for TestDb {
    type Target = Database;

    fn deref(&self) -> &Database {
        &self.database
    }
}

/// Two integer columns, `id` and `v`.
pub fn spec() -> TableSpec {
    TableSpec::new(["id", "v"].map(|name| ColumnSpec::new(name, ColumnType::Int)))
}

pub fn ints<T>(values: impl IntoIterator<Item = T>) -> ArrayRef
where
    Int64Array: FromIterator<T>,
{
    Arc::new(values.into_iter().collect::<Int64Array>())
}

pub fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> [RecordBatch; 1] {
    [RecordBatch::try_from_iter(columns).unwrap()]
}

/// Rows for a table of [`spec`].
pub fn rows(pairs: &[(i64, i64)]) -> [RecordBatch; 1] {
    batch([("id", ints(pairs.iter().map(|pair| pair.0))), ("v", ints(pairs.iter().map(|pair| pair.1)))])
}

/// These ids, all with one value.
pub fn run_of(ids: std::ops::Range<i64>, v: i64) -> Vec<(i64, i64)> {
    ids.map(|id| (id, v)).collect()
}

/// The sorted rows of a table of [`spec`].
pub fn read(table: &Table) -> Vec<(i64, i64)> {
    pairs(&table.snapshot().unwrap())
}

pub fn pairs(snapshot: &Snapshot) -> Vec<(i64, i64)> {
    let mut all = pairs_as_stored(snapshot);
    all.sort_unstable();
    all
}

pub fn pairs_as_stored(snapshot: &Snapshot) -> Vec<(i64, i64)> {
    let mut all = Vec::new();
    for batch in snapshot.scan().columns(["id", "v"]).run().unwrap().map(Result::unwrap) {
        let column = |index: usize| batch.column(index).as_primitive::<Int64Type>().iter().map(Option::unwrap);
        all.extend(column(0).zip(column(1)));
    }
    assert_eq!(all.len() as u64, snapshot.row_count());
    all
}

/// Each row as its values with spaces between, sorted.
pub fn lines(scan: Scan) -> Vec<String> {
    let (options, mut all) = (FormatOptions::new().with_null("NULL"), Vec::new());
    for batch in scan.run().unwrap().map(Result::unwrap) {
        let columns: Vec<_> =
            batch.columns().iter().map(|array| ArrayFormatter::try_new(array, &options).unwrap()).collect();
        let line = |row| columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>().join(" ");
        all.extend((0..batch.num_rows()).map(line));
    }
    all.sort();
    all
}

/// Asserts a failure of this kind whose message has all of the fragments.
#[track_caller]
pub fn fails<T>(outcome: Result<T>, kind: ErrorKind, fragments: &[&str]) {
    let Err(error) = outcome else { panic!("it succeeded, but should have failed with {fragments:?}") };
    assert_eq!(error.kind(), kind, "{error}");
    for fragment in fragments {
        assert!(error.to_string().contains(fragment), "`{fragment}` is not in: {error}");
    }
}

/// In order of name.
pub fn files_below(directory: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        entries.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

pub fn directory_size(directory: &Path) -> u64 {
    files_below(directory).iter().map(|path| path.metadata().unwrap().len()).sum()
}

/// The changes to a table of [`spec`], as in `1 10 INSERT false`.
pub fn change_lines(scan: Scan) -> Vec<String> {
    lines(scan.columns(["id", "v", "METADATA$ACTION", "METADATA$ISUPDATE"]))
}
