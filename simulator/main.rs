//! The simulator as a command: `cargo run --release --example simulate -- --help`.

mod campaign;
#[cfg(target_os = "linux")]
mod faults;
#[path = "mod.rs"]
mod simulator;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use campaign::Campaign;
use clap::Parser;
use simulator::{History, Report, Setup, bytes_of, check, generate};

/// Tests firndb with random histories.
#[derive(Parser)]
#[command(name = "simulate")]
enum Command {
    /// Compares the engine with a reference after every step.
    Histories {
        #[command(flatten)]
        campaign: Campaign,
        /// Runs every step and query as SQL.
        #[arg(long)]
        sql: bool,
    },
    /// Compares queries that prune with the same conditions evaluated on every row. A seed is one table.
    #[cfg(feature = "sql")]
    Queries {
        #[command(flatten)]
        campaign: Campaign,
        /// How many conditions to try on each table.
        #[arg(long, default_value_t = 40)]
        conditions: usize,
    },
    /// Compares joins in the planner's order with the same joins as written. A seed is three tables.
    #[cfg(feature = "sql")]
    Joins {
        #[command(flatten)]
        campaign: Campaign,
        /// How many queries to try on the tables.
        #[arg(long, default_value_t = 40)]
        queries: usize,
    },
    /// Compares streams on a random view with the view's own rows, as its tables change. A seed is one view.
    #[cfg(feature = "sql")]
    Views {
        #[command(flatten)]
        campaign: Campaign,
    },
    /// Compares random dynamic tables with their queries, as their tables change. A seed is one graph of them.
    #[cfg(feature = "sql")]
    Refreshes {
        #[command(flatten)]
        campaign: Campaign,
    },
    /// Injects a fault at every operation of each history in turn.
    #[cfg(target_os = "linux")]
    Faults {
        #[command(flatten)]
        campaign: Campaign,
        #[command(flatten)]
        sweeps: faults::Sweeps,
    },
    /// Kills processes while they write.
    #[cfg(target_os = "linux")]
    Kills {
        #[command(flatten)]
        campaign: Campaign,
    },
    /// Runs a script that a failure saved.
    Replay {
        script: PathBuf,
        /// Runs every step and query as SQL.
        #[arg(long)]
        sql: bool,
    },
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Histories { campaign, sql } => campaign
            .run(|seed| check(generate(&bytes_of(seed), sql), &setup(sql)).map_err(|report| save(seed, &report))),
        #[cfg(feature = "sql")]
        Command::Queries { campaign, conditions } => campaign.run(|seed| simulator::oracles::check(seed, conditions)),
        #[cfg(feature = "sql")]
        Command::Joins { campaign, queries } => campaign.run(|seed| simulator::joins::check(seed, queries)),
        #[cfg(feature = "sql")]
        Command::Views { campaign } => campaign.run(simulator::views::check),
        #[cfg(feature = "sql")]
        Command::Refreshes { campaign } => campaign.run(simulator::refreshes::check),
        #[cfg(target_os = "linux")]
        Command::Faults { campaign, sweeps } => campaign.run(|seed| sweeps.check(seed)),
        #[cfg(target_os = "linux")]
        Command::Kills { campaign } => {
            faults::kill::serve_if_writer();
            campaign.run(|seed| faults::kill::check(seed, &["kills"]).map_err(|failure| failure.to_string()))
        }
        Command::Replay { script, sql } => replay(&script, &setup(sql)),
    };
    outcome.inspect_err(|failure| eprintln!("{failure}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn setup(through_sql: bool) -> Setup {
    Setup { through_sql, ..Setup::default() }
}

/// Saves the history in the current directory, and returns what to tell the user.
fn save(seed: u64, report: &Report) -> String {
    let path = format!("seed-{seed}.history");
    match std::fs::write(&path, report.history.to_script()) {
        Ok(()) => format!("{report}\n\nsaved as {path}, which `replay` runs again"),
        Err(error) => format!("{report}\n\n{path} could not be written: {error}"),
    }
}

fn replay(path: &Path, setup: &Setup) -> Result<(), String> {
    let script = std::fs::read_to_string(path).map_err(|error| error.to_string());
    let history = script.and_then(|script| History::from_script(script.leak()));
    let history = history.map_err(|cause| format!("{} cannot be read: {cause}", path.display()))?;
    let steps = history.0.len();
    let tally = check(history, setup).map_err(|report| report.to_string())?;
    println!("{} of {steps} steps ran, and all agree with the reference", tally.total());
    Ok(())
}
