//! The `firndb` program: the choice between a command, a script and the shell, and the exit status.

mod admin;
mod arguments;
mod bench;
mod cells;
mod log;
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
use std::path::Path;

use self::arguments::{Arguments, Command, DatabaseCommand};
use self::log::Log;
use self::output::{Failure, Printer};
use self::script::Origin;
use crate::sql::files::expects_panic;
use crate::sql::with_deep_stack;
pub use crate::warehouse::start_workers_with;
use crate::{Database, Error, Options, Session};

const USAGE_STATUS: u8 = 2;
/// What shells report for a program whose reader has gone away.
const CLOSED_PIPE_STATUS: u8 = 141;

/// Runs the program on the process's standard streams, and returns its exit status. The first argument is its name.
pub fn main(words: &[OsString]) -> u8 {
    quieten_file_readers();
    let arguments = match Arguments::read(words) {
        Ok(arguments) => arguments,
        Err(error) => return usage_status(&error),
    };
    let mut printer = Printer::new(match &arguments.command {
        Some(Command::Bench(bench)) => bench.format(),
        _ => arguments.format,
    });
    let outcome = match (&arguments.command, &arguments.database) {
        (Some(Command::Bench(bench)), _) => bench.run(&mut printer).map(|()| true),
        (Some(Command::Worker(worker)), _) => worker.run().map(|()| true).map_err(Failure::Work),
        (Some(Command::Completions { shell }), _) => {
            printer.print(&arguments::completions(*shell)).and_then(|()| printer.flush()).map(|()| true)
        }
        (_, None) => {
            let remedy = "name the database's directory first, as in `firndb ./shop` or `firndb ./shop check`";
            return usage_status(&arguments::misuse(remedy));
        }
        (Some(Command::OnDatabase(command)), Some(directory)) => {
            with_deep_stack(|| run_command(&arguments, directory, command))
        }
        // One deep stack serves all statements, each of which would otherwise map its own.
        (None, Some(directory)) => with_deep_stack(|| run_statements(&arguments, directory, &mut printer)),
    };
    exit_code(outcome, &mut printer)
}

fn usage_status(error: &clap::Error) -> u8 {
    _ = error.print();
    if error.use_stderr() { USAGE_STATUS } else { 0 }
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
fn run_statements(arguments: &Arguments, directory: &Path, printer: &mut Printer) -> Result<bool, Failure> {
    // First, so that a mistyped script name leaves no new database behind.
    let read = |path| File::open(path).map(|file| (path, file)).map_err(|cause| Error::io("read", path, &cause));
    let file = arguments.file.as_deref().map(read).transpose()?;
    let database = open(arguments, directory)?;
    if io::stderr().is_terminal() {
        Log::Waits.install();
    }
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

fn run_command(arguments: &Arguments, directory: &Path, command: &DatabaseCommand) -> Result<bool, Failure> {
    if arguments.catalog.is_none() && !matches!(command, DatabaseCommand::Serve) {
        require_existing(directory)?;
    }
    match command {
        DatabaseCommand::Serve => serve::serve(&open(arguments, directory)?, directory)?,
        DatabaseCommand::Check => return admin::check(&open(arguments, directory)?),
        DatabaseCommand::Backup { directory: target } => admin::backup(&open(arguments, directory)?, target)?,
        DatabaseCommand::Move { .. } if arguments.catalog.is_some() => {
            return Err(Error::invalid("only a local database can be moved; leave out --catalog").into());
        }
        DatabaseCommand::Move { target, storage } => {
            admin::move_to(directory, target, storage.as_deref().or(arguments.storage.as_deref()))?
        }
        DatabaseCommand::Recover { table, version, new_name } => {
            admin::recover(&open(arguments, directory)?, table, *version, new_name.as_deref())?
        }
    }
    Ok(true)
}

fn open(arguments: &Arguments, directory: &Path) -> Result<Database, Error> {
    let options = arguments.storage.iter().fold(Options::default(), Options::storage);
    let options = arguments.disk_cache.into_iter().fold(options, Options::disk_cache);
    let is_new = arguments.catalog.is_none() && !directory.exists();
    let database = Database::open_with(directory, &arguments.catalog.iter().fold(options, Options::catalog))?;
    // After a mistyped name, it would otherwise seem that the tables had gone.
    if is_new && io::stderr().is_terminal() {
        output::notify(&format!("note: created a new database in {}", directory.display()));
    }
    Ok(database)
}

/// A new database in a mistyped or emptied directory would have nothing wrong with it.
fn require_existing(directory: &Path) -> Result<(), Error> {
    let remedy = "name the directory of a database";
    let unreadable = |cause| Error::io("open", directory, &cause).reworded(|message| format!("{message}; {remedy}"));
    match std::fs::read_dir(directory).map_err(unreadable)?.next() {
        Some(_) => Ok(()),
        None => Err(Error::invalid(format!("{} is empty; {remedy}", directory.display()))),
    }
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
