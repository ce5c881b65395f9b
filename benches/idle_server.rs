//! What `firndb DB serve` costs while 1,000 resumed tasks have nothing to do: `cargo bench --bench idle_server`.
//!
//! Half of the tasks are scheduled far ahead, and half wait for streams of their own. It reads the server's processor
//! time from `/proc`, so it needs Linux. Debug builds use a tenth of the tasks.

use std::error::Error;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use firndb::{Database, Session};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const PAIRS_OF_TASKS: usize = if cfg!(debug_assertions) { 50 } else { 500 };
const WINDOW: Duration = Duration::from_secs(if cfg!(debug_assertions) { 1 } else { 20 });

struct Server(Child);

impl Server {
    /// In user and system mode, of all threads. Linux counts it in hundredths of a second.
    fn processor_seconds(&self) -> Result<f64> {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.0.id()))?;
        let fields = stat.rsplit_once(") ").ok_or("/proc has another format")?.1.split(' ');
        Ok(fields.skip(11).take(2).map(str::parse::<f64>).sum::<std::result::Result<f64, _>>()? / 100.0)
    }

    /// The share of one core that it uses while `each_second` is called.
    fn load(&self, mut each_second: impl FnMut() -> Result<()>) -> Result<f64> {
        let (started, before) = (Instant::now(), self.processor_seconds()?);
        while started.elapsed() < WINDOW {
            each_second()?;
            std::thread::sleep(Duration::from_secs(1));
        }
        Ok((self.processor_seconds()? - before) / started.elapsed().as_secs_f64())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn main() -> Result<()> {
    let directory = tempfile::tempdir()?;
    let mut session = Session::new(&Database::open(directory.path())?)?;
    let mut run = |sql: &str| -> Result<usize> {
        Ok(session.execute(sql)?.map(|batch| batch.map(|batch| batch.num_rows())).sum::<firndb::Result<_>>()?)
    };
    for table in ["source", "sink", "unrelated"] {
        run(&format!("CREATE TABLE {table} (n INT)"))?;
    }
    for n in 0..PAIRS_OF_TASKS {
        run(&format!("CREATE STREAM s{n} ON TABLE source"))?;
        run(&format!("CREATE TASK a{n} WHEN SYSTEM$STREAM_HAS_DATA('s{n}') AS INSERT INTO sink SELECT n FROM s{n}"))?;
        run(&format!("CREATE TASK b{n} SCHEDULE = 'USING CRON 0 3 29 2 * Europe/Oslo' AS SELECT 1"))?;
        run(&format!("ALTER TASK a{n} RESUME"))?;
        run(&format!("ALTER TASK b{n} RESUME"))?;
    }

    let server = Server(Command::new(env!("CARGO_BIN_EXE_firndb")).arg(directory.path()).arg("serve").spawn()?);
    std::thread::sleep(WINDOW / 4);
    println!("{} tasks; starting took {:.2} s of processor time", 2 * PAIRS_OF_TASKS, server.processor_seconds()?);
    println!("idle: {:.2}% of a core", 100.0 * server.load(|| Ok(()))?);
    let busy = server.load(|| run("INSERT INTO unrelated VALUES (1)").map(drop))?;
    println!("beside a commit each second to another table: {:.2}% of a core", 100.0 * busy);

    // The server was watching all along: one change sets off every triggered task.
    run("INSERT INTO source VALUES (1)")?;
    let changed = Instant::now();
    while run("SELECT n FROM sink")? < PAIRS_OF_TASKS {
        assert!(changed.elapsed() < Duration::from_secs(120), "the triggered tasks did not all run");
        std::thread::sleep(Duration::from_millis(100));
    }
    println!("one change ran {PAIRS_OF_TASKS} triggered tasks within {:.1?}", changed.elapsed());
    Ok(())
}
