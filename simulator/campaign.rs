//! Runs a test for one seed after another, on several threads, and reports how it goes.

use std::num::NonZeroUsize;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::simulator::Tally;

const DEFAULT_COUNT: u64 = 100;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Campaign {
    /// The first seed.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many seeds to try [default: 100, or as many as the duration allows].
    #[arg(long)]
    count: Option<u64>,
    /// How long to go on, such as 90s or 2h.
    #[arg(long, value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
    /// How many seeds to try at once.
    #[arg(long, default_value = "1")]
    jobs: NonZeroUsize,
}

#[derive(Default)]
struct Progress {
    begun: u64,
    passed: u64,
    tally: Tally,
    failure: Option<String>,
    last_shown: Duration,
}

impl Campaign {
    /// Stops at the first failure.
    pub fn run(&self, test: impl Fn(u64) -> Result<Tally, String> + Sync) -> Result<(), String> {
        let (start, progress) = (Instant::now(), Mutex::new(Progress::default()));
        let work = || {
            while let Some(seed) = self.next_seed(&progress, start.elapsed()) {
                let outcome = test(seed).map_err(|failure| format!("seed {seed} fails:\n{failure}"));
                progress.lock().unwrap().record(outcome, start.elapsed());
            }
        };
        std::thread::scope(|scope| (0..self.jobs.get()).for_each(|_| _ = scope.spawn(work)));
        let progress = progress.into_inner().unwrap();
        println!("{:24} {:>10} {:>10}", "", "succeeded", "refused");
        for (kind, [succeeded, refused]) in &progress.tally.0 {
            println!("{kind:24} {succeeded:10} {refused:10}");
        }
        println!("{}", progress.summary(start.elapsed()));
        progress.failure.map_or(Ok(()), Err)
    }

    fn next_seed(&self, progress: &Mutex<Progress>, elapsed: Duration) -> Option<u64> {
        let mut progress = progress.lock().unwrap();
        let count = self.count.unwrap_or(if self.duration.is_some() { u64::MAX } else { DEFAULT_COUNT });
        let has_time = self.duration.is_none_or(|duration| elapsed < duration);
        (has_time && progress.begun < count && progress.failure.is_none()).then(|| {
            progress.begun += 1;
            self.seed.wrapping_add(progress.begun - 1)
        })
    }
}

impl Progress {
    fn record(&mut self, outcome: Result<Tally, String>, elapsed: Duration) {
        match outcome {
            Ok(tally) => {
                self.passed += 1;
                self.tally.add(tally);
            }
            Err(failure) => _ = self.failure.get_or_insert(failure),
        }
        if elapsed >= self.last_shown + PROGRESS_INTERVAL {
            self.last_shown = elapsed;
            eprintln!("{}", self.summary(elapsed));
        }
    }

    fn summary(&self, elapsed: Duration) -> String {
        format!("{} seeds passed, with {} steps, in {elapsed:.0?}", self.passed, self.tally.total())
    }
}
