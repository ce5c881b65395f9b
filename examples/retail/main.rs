//! A retail pipeline from JSON files to daily revenue, whose server is killed midway. See docs/pipelines.md.
//!
//! ```text
//! cargo run --example retail
//! ```

mod events;
#[path = "../support/mod.rs"]
mod support;

use std::error::Error;
use std::io::Read;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use firndb::{Database, ServiceOptions, Session, StatementSplitter};
use support::lines;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SERVE: &str = "--serve";
const MART: &str = "SELECT day, region, revenue FROM daily_revenue ORDER BY day, region";
/// Only ends a run that would otherwise hang.
const PATIENCE: Duration = Duration::from_secs(300);

fn main() -> Result<()> {
    if let [_, flag, database] = &std::env::args().collect::<Vec<_>>()[..]
        && flag == SERVE
    {
        // What `firndb DB serve` does, until the parent closes our input or kills us.
        let _service = Database::open(database)?.start_service(&ServiceOptions::default())?;
        return Ok(std::io::stdin().read_to_end(&mut Vec::new()).map(drop)?);
    }
    let directory = tempfile::tempdir()?;
    let (database, landing) = (directory.path().join("db"), directory.path().join("landing"));
    let session = &mut Session::new(&Database::open(&database)?)?;
    std::fs::create_dir(&landing)?;
    std::env::set_current_dir(&directory)?;
    run_script(session, include_str!("pipeline.sql"))?;

    ingest(session, &database, &landing)?;
    recover(session)?;
    rehearse(session)?;
    show(session, "The pipeline's health", "SELECT * FROM health ORDER BY measure")
}

fn ingest(session: &mut Session, database: &Path, landing: &Path) -> Result<()> {
    let mut server = start_server(database)?;
    let mut malformed = events::land_day(landing, 1, 0)? + events::land_day(landing, 2, 2)?;
    wait_for(session, MART, &events::recompute_revenue(landing)?)?;
    assert_eq!(lines(session, "SELECT COUNT(*) FROM alerts")?, ["0"]);

    malformed += events::land_day(landing, 3, 30)?;
    wait_for(session, "SELECT COUNT(DISTINCT file) FROM raw_orders", &["3".into()])?;
    server.kill()?;
    server.wait()?;
    println!("The server was killed with the third day's orders under way, and is started again.\n");
    malformed += events::land_day(landing, 4, 0)?;
    let mut server = start_server(database)?;
    wait_for(session, MART, &events::recompute_revenue(landing)?)?;
    wait_for(session, "SELECT COUNT(*) FROM quarantine", &[malformed.to_string()])?;
    wait_for(session, "SELECT COUNT(*) > 0 FROM alerts", &["true".into()])?;
    // Waiting closes its input.
    server.wait()?;
    show(session, "Daily revenue, which equals a recomputation from the files", MART)?;
    show(session, "The latest alert", "SELECT message FROM alerts ORDER BY raised_at DESC LIMIT 1")
}

fn recover(session: &mut Session) -> Result<()> {
    let before = lines(session, MART)?;
    let mistake = "DELETE FROM sales WHERE region <> 'north'; SET mistake = LAST_QUERY_ID();
        ALTER DYNAMIC TABLE daily_revenue REFRESH";
    run_script(session, mistake)?;
    assert_ne!(lines(session, MART)?, before);
    show(session, "Undoing an accidental DELETE", "ALTER TABLE sales RESTORE BEFORE(STATEMENT => $mistake)")?;
    lines(session, "ALTER DYNAMIC TABLE daily_revenue REFRESH")?;
    assert_eq!(lines(session, MART)?, before);
    assert_eq!(lines(session, "ALTER DYNAMIC TABLE daily_revenue VERIFY")?, ["0 0"]);
    Ok(())
}

/// The clone's tasks, procedures and dynamic table work on the clone's tables.
fn rehearse(session: &mut Session) -> Result<()> {
    let before = lines(session, MART)?;
    let rehearsal = "CREATE DATABASE rehearsal CLONE shop; USE DATABASE rehearsal;
        INSERT INTO raw_orders (event) VALUES
          ({'id': 9000, 'customer': 1, 'at': '2026-04-01', 'lines': [{'sku': 'tea', 'quantity': 2, 'price': 4.25}]});
        ALTER TASK sales_task RESUME; EXECUTE TASK customer_task AWAIT; ALTER DYNAMIC TABLE daily_revenue REFRESH";
    run_script(session, rehearsal)?;
    let trial = "SELECT day, revenue FROM daily_revenue WHERE day >= '2026-04-01'";
    assert_eq!(lines(session, trial)?, ["2026-04-01 8.50"]);
    show(session, "A trial order in a zero-copy clone, which the shop never sees", trial)?;
    lines(session, "USE DATABASE shop")?;
    assert_eq!(lines(session, MART)?, before);
    Ok(())
}

fn start_server(database: &Path) -> Result<Child> {
    Ok(Command::new(std::env::current_exe()?).arg(SERVE).arg(database).stdin(Stdio::piped()).spawn()?)
}

fn wait_for(session: &mut Session, query: &str, expected: &[String]) -> Result<()> {
    let started = Instant::now();
    loop {
        match lines(session, query)? {
            found if found == expected => return Ok(()),
            found if started.elapsed() > PATIENCE => {
                return Err(format!("{query} gives {found:?}, not {expected:?}").into());
            }
            _ => std::thread::sleep(Duration::from_millis(100)),
        }
    }
}

fn run_script(session: &mut Session, script: &str) -> Result<()> {
    let mut splitter = StatementSplitter::new();
    splitter.push(script);
    splitter.finish();
    while let Some(statement) = splitter.next_statement() {
        lines(session, statement.sql()?).map_err(|error| format!("line {}: {error}", statement.line()))?;
    }
    Ok(())
}

fn show(session: &mut Session, title: &str, sql: &str) -> Result<()> {
    println!("{title}:\n  {}\n", lines(session, sql)?.join("\n  "));
    Ok(())
}
