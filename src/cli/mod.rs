//! The `firndb` program: its arguments, and the choice between running a script and opening the shell.

mod admin;
mod bench;
mod cells;
mod output;
mod progress;
mod prompt;
mod script;
mod serve;
mod shell;
mod table;
mod worker;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufReader, IsTerminal};
use std::path::PathBuf;

use clap::{Parser, Subcommand};

use self::output::{Failure, Format, Printer};
use self::script::Origin;
use crate::sql::files::expects_panic;
use crate::sql::with_deep_stack;
pub use crate::warehouse::start_workers_with;
use crate::{Database, Error, Options, Session};

/// What shells report for a program whose reader has gone away.
const CLOSED_PIPE_STATUS: u8 = 141;

/// Runs SQL on a firndb database.
///
/// With neither -c nor -f, statements come from standard input, which on a terminal opens a shell.
///
/// `firndb bench pruning` compares layouts of a table, and `firndb worker` runs queries for a warehouse. Write ./bench
/// or ./worker for a database of that name.
#[derive(Parser)]
#[command(name = "firndb", version)]
struct Arguments {
    /// The database's directory, created if it is missing
    #[arg(value_name = "DB")]
    database: PathBuf,
    /// Run these statements
    #[arg(short = 'c', value_name = "SQL", conflicts_with = "file", allow_hyphen_values = true)]
    sql: Option<String>,
    /// Run the statements in this file
    #[arg(short = 'f', value_name = "FILE")]
    file: Option<PathBuf>,
    /// How results are printed
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    /// Go on after a statement fails; the exit status is still 1
    #[arg(long)]
    keep_going: bool,
    /// The PostgreSQL that holds a shared database, as postgresql://user@host/name; DB remembers it, but no password
    #[arg(long, value_name = "URL")]
    catalog: Option<String>,
    /// Where a new database keeps its data files, as s3://bucket/prefix; it is remembered
    #[arg(long, value_name = "URL", global = true)]
    storage: Option<String>,
    /// How much of a bucket's data files to keep in the database's directory [default: 8GB]
    #[arg(long, value_name = "SIZE", env = "FIRNDB_DISK_CACHE", value_parser = cache_size)]
    disk_cache: Option<u64>,
    #[command(subcommand)]
    command: Option<Command>,
}

fn cache_size(text: &str) -> Result<u64, &'static str> {
    crate::sql::size_in_bytes(text).ok_or("give a size such as 500MB or 20GB")
}

impl Arguments {
    fn open(&self) -> Result<Database, Error> {
        let options = self.storage.iter().fold(Options::default(), Options::storage);
        let options = self.disk_cache.into_iter().fold(options, Options::disk_cache);
        Database::open_with(&self.database, &self.catalog.iter().fold(options, Options::catalog))
    }

    /// A new database in a mistyped or emptied directory would have nothing wrong with it.
    fn require_existing(&self) -> Result<&Self, Error> {
        let directory = &self.database;
        let entries = || std::fs::read_dir(directory).map_err(|cause| Error::io("open", directory, &cause));
        if self.catalog.is_none() && entries()?.next().is_none() {
            return Err(Error::invalid(format!("{} is empty; name the directory of a database", directory.display())));
        }
        Ok(self)
    }
}

#[derive(Subcommand)]
enum Command {
    /// Run tasks, pipes and refreshes, and recluster, compact and vacuum, until stopped; logs to standard error
    Serve,
    /// Verify every checksum and invariant, and name the tables affected; the exit status is 0 if all is sound
    Check,
    /// Write a consistent copy, with its history, while others go on writing
    Backup {
        /// A new or empty directory, which then opens as a database
        #[arg(value_name = "DIR")]
        directory: PathBuf,
    },
    /// Move the database, with its history, to a shared catalog, and its files to --storage
    Move {
        /// As postgresql://user@host/name
        #[arg(value_name = "CATALOG")]
        target: String,
    },
    /// Bring a table back from fail-safe, under a new name
    ///
    /// That is the table of this name that was dropped last or, if none was, the last rows of the live table that
    /// time travel no longer reaches.
    Recover {
        /// The table's name, as it would be written in SQL
        table: String,
        /// The version to bring back instead
        #[arg(long = "at-version", value_name = "N")]
        version: Option<u64>,
        /// The new name [default: TABLE_RECOVERED]
        #[arg(long = "as", value_name = "NAME")]
        new_name: Option<String>,
    },
}

/// Runs the program on the process's standard streams, and returns its exit status. The first argument is its name.
pub fn main(arguments: &[OsString]) -> u8 {
    quieten_file_readers();
    if arguments.get(1).is_some_and(|first| first == "bench") {
        let bench = bench::Arguments::parse_from(arguments.iter().skip(1));
        let mut printer = Printer::new(bench.format());
        return exit_code(bench.run(&mut printer).map(|()| true), &mut printer);
    }
    if arguments.get(1).is_some_and(|first| first == "worker") {
        let outcome = worker::Arguments::parse_from(arguments.iter().skip(1)).run();
        return exit_code(outcome.map(|()| true).map_err(Failure::Work), &mut Printer::new(Format::Table));
    }
    let arguments = Arguments::parse_from(arguments);
    let mut printer = Printer::new(arguments.format);
    // One deep stack serves all statements, each of which would otherwise map its own.
    exit_code(with_deep_stack(|| run(&arguments, &mut printer)), &mut printer)
}

fn exit_code(outcome: Result<bool, Failure>, printer: &mut Printer) -> u8 {
    let outcome = match outcome {
        Err(Failure::Work(error)) => printer.error(&error).map(|()| false),
        other => other,
    };
    match outcome {
        Ok(true) => 0,
        Err(Failure::Output(cause)) if cause.kind() == io::ErrorKind::BrokenPipe => CLOSED_PIPE_STATUS,
        Err(Failure::Output(cause)) => {
            output::notify(&format!("error: cannot write the result: {cause}"));
            1
        }
        Ok(false) | Err(Failure::Work(_)) => 1,
    }
}

/// Returns whether all went well.
fn run(arguments: &Arguments, printer: &mut Printer) -> Result<bool, Failure> {
    if let Some(command) = &arguments.command {
        return run_command(arguments, command);
    }
    // First, so that a mistyped script name leaves no new database behind.
    let open = |path| File::open(path).map(|file| (path, file)).map_err(|cause| Error::io("read", path, &cause));
    let file = arguments.file.as_deref().map(open).transpose()?;
    let database = arguments.open()?;
    let mut session = Session::new(&database)?;
    let mut script = script::Runner { session: &mut session, printer, keep_going: arguments.keep_going };
    let succeeded = match (&arguments.sql, file) {
        (Some(sql), _) => script.run(sql.as_bytes(), Origin::Argument)?,
        (None, Some((path, file))) => script.run(BufReader::new(file), Origin::File(path))?,
        (None, None) if io::stdin().is_terminal() => shell::run(&mut session, printer).map(|()| true)?,
        (None, None) => script.run(io::stdin().lock(), Origin::StandardInput)?,
    };
    if session.in_transaction() {
        output::notify("warning: the open transaction was rolled back; end it with COMMIT to keep its changes");
    }
    Ok(succeeded)
}

fn run_command(arguments: &Arguments, command: &Command) -> Result<bool, Failure> {
    if arguments.sql.is_some() || arguments.file.is_some() {
        return Err(Error::invalid("-c and -f cannot be combined with a command; run them separately").into());
    }
    match command {
        Command::Serve => serve::serve(&arguments.open()?, &arguments.database)?,
        Command::Check => return admin::check(&arguments.require_existing()?.open()?),
        Command::Backup { directory: target } => admin::backup(&arguments.require_existing()?.open()?, target)?,
        Command::Move { .. } if arguments.catalog.is_some() => {
            return Err(Error::invalid("only a local database can be moved; leave out --catalog").into());
        }
        Command::Move { target } => {
            admin::move_to(&arguments.require_existing()?.database, target, arguments.storage.as_deref())?
        }
        Command::Recover { table, version, new_name } => {
            admin::recover(&arguments.require_existing()?.open()?, table, *version, new_name.as_deref())?
        }
    }
    Ok(true)
}

/// The user hears of a damaged file through the statement's error, and has no use for a backtrace beside it.
fn quieten_file_readers() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !expects_panic() {
            report(panic);
        }
    }));
}
