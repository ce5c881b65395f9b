//! What 100,000 small commits, with no service running, do to a table: `cargo bench --bench age`.
//!
//! It compares commits and opening with a database that has had 200 commits, and queries with one that loaded the same
//! rows at once. The two sides take turns, so a busy machine slows both. Debug builds make 1,000 commits.

use std::error::Error;
use std::time::{Duration, Instant};

use firndb::arrow::array::RecordBatch;
use firndb::{Database, Session};
use tempfile::TempDir;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const OLD: usize = if cfg!(debug_assertions) { 1000 } else { 100_000 };
const YOUNG: usize = 200;
const ROWS_PER_COMMIT: usize = 10;

struct Events {
    session: Session,
    rows: usize,
    directory: TempDir,
}

fn open(directory: &TempDir) -> Result<Session> {
    let mut session = Session::new(&Database::open(directory.path())?)?;
    session.execute("ALTER SESSION SET USE_CACHED_RESULT = FALSE")?;
    Ok(session)
}

fn run(session: &mut Session, sql: &str) -> Result<Vec<RecordBatch>> {
    Ok(session.execute(sql)?.collect::<firndb::Result<_>>()?)
}

impl Events {
    fn after(commits: usize) -> Result<Self> {
        let directory = tempfile::tempdir()?;
        let mut events = Self { session: open(&directory)?, rows: 0, directory };
        run(&mut events.session, "CREATE TABLE events (id INT, note VARCHAR)")?;
        (0..commits).try_for_each(|_| events.commit()).map(|()| events)
    }

    fn commit(&mut self) -> Result<()> {
        let rows: Vec<_> = (self.rows..).take(ROWS_PER_COMMIT).map(|id| format!("({id}, 'event {id}')")).collect();
        self.rows += ROWS_PER_COMMIT;
        run(&mut self.session, &format!("INSERT INTO events VALUES {}", rows.join(", "))).map(drop)
    }
}

/// Prints the mean time of `work` on each side.
fn compare(
    name: &str,
    rounds: u32,
    mut sides: [&mut Events; 2],
    work: impl Fn(&mut Events) -> Result<()>,
) -> Result<()> {
    let mut totals = [Duration::ZERO; 2];
    for _ in 0..rounds {
        for (side, total) in sides.iter_mut().zip(&mut totals) {
            let start = Instant::now();
            work(side)?;
            *total += start.elapsed();
        }
    }
    let [old, other] = totals.map(|total| total / rounds);
    println!("{name}: {old:.2?} against {other:.2?}, {:.2} times", old.div_duration_f64(other));
    Ok(())
}

fn main() -> Result<()> {
    let start = Instant::now();
    let mut old = Events::after(OLD)?;
    println!("{OLD} commits took {:.2?} each", start.elapsed() / OLD as u32);

    let (mut loaded, rows) = (Events::after(0)?, old.rows);
    let load = format!("SELECT n, 'event ' || n FROM (SELECT SEQ8() AS n FROM TABLE(GENERATOR(ROWCOUNT => {rows})))");
    run(&mut loaded.session, &format!("INSERT INTO events {load}"))?;
    println!("against the same rows loaded at once:");
    for query in [
        "SELECT COUNT(*), SUM(id) FROM events".to_owned(),
        format!("SELECT note FROM events WHERE id = {}", rows / 3),
        "SELECT COUNT(*) FROM events WHERE note LIKE '%777%'".to_owned(),
        "SELECT MAX(note) FROM (SELECT note FROM events ORDER BY id DESC LIMIT 10)".to_owned(),
    ] {
        assert_eq!(run(&mut old.session, &query)?, run(&mut loaded.session, &query)?);
        compare(&query, 50, [&mut old, &mut loaded], |side| run(&mut side.session, &query).map(drop))?;
        compare("  just opened", 10, [&mut old, &mut loaded], |side| {
            run(&mut open(&side.directory)?, &query).map(drop)
        })?;
    }

    let mut young = Events::after(YOUNG)?;
    println!("against a database of {YOUNG} commits:");
    compare("open, and find the table's partitions", 50, [&mut old, &mut young], |side| {
        let snapshot = Database::open(side.directory.path())?.table("events")?.snapshot()?;
        assert_eq!(snapshot.row_count(), side.rows as u64);
        Ok(())
    })?;
    compare("commit", 256, [&mut old, &mut young], Events::commit)
}
