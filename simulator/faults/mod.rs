//! Histories on a disk that fails, and processes that are killed.
//!
//! This stands beside the rest of the simulator, since a fuzzer's sanitizers replace the same functions as `calls`.

mod calls;
pub mod device;
pub mod image;
pub mod kill;
mod sweep;

use std::num::NonZeroUsize;

use clap::ValueEnum;

use crate::simulator::history::Op;
use crate::simulator::{Report, Tally, bytes_of, check_with, generate};
use sweep::Sweep;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Fault {
    /// One operation fails.
    Error,
    /// Writes fail from one operation until the end of the step.
    FullDisk,
    /// The disk fills halfway through a write.
    ShortWrite,
    /// The process ends, and all that it wrote stays.
    Crash,
    /// All that was not synced is lost.
    PowerLoss,
    /// A random part of what was not synced is lost.
    TornPowerLoss,
}

impl Fault {
    fn ends_the_process(self) -> bool {
        matches!(self, Self::Crash | Self::PowerLoss | Self::TornPowerLoss)
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}

/// Which faults to inject.
#[derive(clap::Args)]
pub struct Sweeps {
    /// The kinds of fault [default: all].
    #[arg(long = "fault", value_delimiter = ',')]
    pub faults: Vec<Fault>,
    /// How many steps of each history to run.
    #[arg(long, default_value_t = 20)]
    pub steps: usize,
    /// Strike only one operation in this many.
    #[arg(long, default_value = "1")]
    pub stride: NonZeroUsize,
    /// Strike only steps of this kind, such as Vacuum or Merge.
    #[arg(long)]
    pub only: Option<String>,
}

#[derive(Clone, Copy)]
struct Plan<'a> {
    seed: u64,
    fault: Fault,
    steps: usize,
    stride: usize,
    kind: Option<&'a str>,
}

impl Sweeps {
    /// Counts the faults that the database survived.
    pub fn check(&self, seed: u64) -> Result<Tally, String> {
        let faults = if self.faults.is_empty() { Fault::value_variants() } else { &self.faults };
        let count = |&fault: &Fault| {
            let injected =
                check(Plan { seed, fault, steps: self.steps, stride: self.stride.get(), kind: self.only.as_deref() })?;
            Ok((fault.to_string(), [injected, 0]))
        };
        faults.iter().map(count).collect::<Result<_, _>>().map(Tally)
    }
}

/// Returns how many faults were injected, or a report of the first that the database did not survive.
fn check(plan: Plan<'_>) -> Result<u64, String> {
    let mut history = generate(&bytes_of(plan.seed), false);
    // The service has a thread of its own, and only logs its errors.
    history.0.retain(|step| !matches!(step.op, Op::RunService(_)));
    history.0.truncate(plan.steps);
    let mut sweep = Sweep::new(plan, None);
    let Err(failure) = sweep.run(&history) else { return Ok(sweep.injected) };
    let Plan { seed, fault, steps, stride, kind } = plan;
    let replay = format!("simulate faults --seed {seed} --count 1 --fault {fault} --steps {steps} --stride {stride}");
    let replay = replay + &kind.map(|kind| format!(" --only {kind}")).unwrap_or_default();
    eprintln!("fault {} was not survived, {failure}\nshrinking", sweep.injected);
    // The last fault alone is quick enough to shrink with. If it does not fail alone, the history stays whole.
    let alone = check_with(history.clone(), |history| Sweep::new(plan, Some(sweep.latest)).run(history));
    Err(format!("{}\n\n`{replay}` runs it again", alone.err().unwrap_or(Report { history, failure })))
}

fn check_integrity(database: &firndb::Database) -> Result<(), String> {
    let report = database.check().map_err(|error| error.to_string())?;
    report.problems.first().map_or(Ok(()), |problem| Err(format!("check finds that {}", problem.message)))
}
