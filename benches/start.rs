//! A whole process that opens a database and answers a point query, beside DuckDB's: `cargo bench --bench start`.
//!
//! `DUCKDB` names DuckDB's own program, which is otherwise looked for as `duckdb` on the path. Each run asks for another
//! key, so no cached result answers it. Debug builds use a small table.

use std::error::Error;
use std::process::Command;
use std::time::{Duration, Instant};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ROWS: usize = if cfg!(debug_assertions) { 100_000 } else { 6_000_000 };
const RUNS: usize = 31;

struct Program {
    name: &'static str,
    /// All of its command line but the SQL.
    command: Box<dyn Fn() -> Command>,
    numbers: String,
    times: Vec<Duration>,
}

impl Program {
    fn run(&self, sql: &str) -> Result<String> {
        let output = (self.command)().args(["-c", sql]).output();
        let output = output.map_err(|cause| format!("cannot run {}: {cause}", self.name))?;
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }
}

fn main() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let (ours, theirs) = (directory.path().join("firndb"), directory.path().join("db.duckdb"));
    let firndb = move || {
        let mut command = Command::new(env!("CARGO_BIN_EXE_firndb"));
        command.arg(&ours).args(["--format", "csv"]);
        command
    };
    let duckdb = move || {
        let mut command = Command::new(std::env::var_os("DUCKDB").unwrap_or("duckdb".into()));
        command.arg(&theirs).arg("-csv");
        command
    };
    let mut programs = [
        Program {
            name: "firndb",
            command: Box::new(firndb),
            numbers: format!("SELECT SEQ8() AS id FROM TABLE(GENERATOR(ROWCOUNT => {ROWS}))"),
            times: Vec::new(),
        },
        Program {
            name: "DuckDB",
            command: Box::new(duckdb),
            numbers: format!("SELECT range AS id FROM range({ROWS})"),
            times: Vec::new(),
        },
    ];
    for program in &programs {
        program.run(&format!("CREATE TABLE t AS SELECT id, 'row ' || id AS note FROM ({})", program.numbers))?;
    }
    for id in (0..RUNS).map(|run| ROWS / RUNS * run) {
        for program in &mut programs {
            let start = Instant::now();
            let answer = program.run(&format!("SELECT note FROM t WHERE id = {id}"))?;
            program.times.push(start.elapsed());
            assert!(answer.trim_end().ends_with(&format!("row {id}")), "{answer}");
        }
    }
    for Program { name, mut times, .. } in programs {
        times.sort();
        println!("{name}: {:.1?}, the median of {RUNS} runs on {ROWS} rows", times[RUNS / 2]);
    }
    Ok(())
}
