//! The Rust side of `python_scan.py`: for each line of input, scans a table into batches and prints the seconds.

use std::error::Error;
use std::time::Instant;

use firndb::Database;

fn main() -> Result<(), Box<dyn Error>> {
    let Some(directory) = std::env::args().nth(1).filter(|argument| !argument.starts_with('-')) else {
        println!("run benches/python_scan.py, which starts this");
        return Ok(());
    };
    let table = Database::open(directory)?.table("t")?;
    for line in std::io::stdin().lines() {
        let (rows, started) = (line?.parse::<usize>()?, Instant::now());
        let batches = table.snapshot()?.scan().run()?.collect::<firndb::Result<Vec<_>>>()?;
        let seconds = started.elapsed().as_secs_f64();
        assert_eq!(batches.into_iter().map(|batch| batch.num_rows()).sum::<usize>(), rows);
        println!("{seconds}");
    }
    Ok(())
}
