//! The program's arguments, their help and their completions.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, Parser, Subcommand, ValueHint};
use clap_complete::Shell;

use super::output::Format;
use super::{bench, worker};

const USAGE: &str = "\
firndb <DB> [OPTIONS]
       firndb <DB> <serve|check|backup|move|recover> …
       firndb <bench|worker|completions> …";

const EXAMPLES: &str = "\
Examples:
  firndb shop                       open a shell on ./shop
  firndb shop -c \"CREATE TABLE t AS SELECT * FROM read_csv('t.csv')\"
  firndb shop -c 'SELECT * FROM t' --format csv > out.csv
  firndb shop backup shop-monday

Environment:
  PGPASSWORD, PGSSLROOTCERT         for --catalog
  AWS_*, GOOGLE_*, AZURE_*          credentials and settings of buckets
  FIRNDB_WORKER_TOKEN               the secret that workers and their callers share
  FIRNDB_WORKER_CA_FILE             the authorities of workers' certificates
  TMPDIR                            where queries spill

Exit status: 0 for success, 1 if a statement or command failed, 2 for wrong arguments, and 141 if the output's reader
went away.";

/// Runs SQL on a firndb database
///
/// With neither -c nor -f, statements come from standard input, which on a terminal opens a shell.
#[derive(Parser)]
#[command(name = "firndb", bin_name = "firndb", version, override_usage = USAGE, after_help = EXAMPLES)]
#[command(arg_required_else_help = true)]
pub(super) struct Arguments {
    /// The database's directory, created if it is missing; write ./check for one named like a command
    #[arg(value_name = "DB", value_hint = ValueHint::DirPath)]
    pub database: Option<PathBuf>,
    /// Run these statements
    #[arg(short = 'c', value_name = "SQL", conflicts_with = "file", allow_hyphen_values = true)]
    pub sql: Option<String>,
    /// Run the statements in this file
    #[arg(short = 'f', value_name = "FILE")]
    pub file: Option<PathBuf>,
    /// How results are printed
    #[arg(long, value_enum, default_value_t = Format::Table)]
    pub format: Format,
    /// Go on after a statement fails; the exit status is still 1
    #[arg(long)]
    pub keep_going: bool,
    /// The PostgreSQL that holds a shared database, as postgresql://user@host/name; DB remembers it, but no password
    #[arg(long, value_name = "URL")]
    pub catalog: Option<String>,
    /// Where a new database keeps its data files, as s3://bucket/prefix; it is remembered
    #[arg(long, value_name = "URL")]
    pub storage: Option<String>,
    /// How much of a bucket's data files to keep in the database's directory [default: 8GB]
    #[arg(long, value_name = "SIZE", env = "FIRNDB_DISK_CACHE", value_parser = cache_size)]
    pub disk_cache: Option<u64>,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub(super) enum Command {
    #[command(flatten)]
    OnDatabase(DatabaseCommand),
    /// Measure how well layouts of a table prune
    #[command(subcommand)]
    Bench(Box<bench::Arguments>),
    Worker(worker::Arguments),
    /// Print a script that completes this program's arguments in a shell
    ///
    /// In bash, for example: source <(firndb completions bash)
    Completions {
        /// The shell that will read the script
        shell: Shell,
    },
}

#[derive(Subcommand)]
pub(super) enum DatabaseCommand {
    /// Run tasks, pipes and refreshes, and recluster, compact and vacuum, until stopped; logs to standard error
    #[command(override_usage = "firndb <DB> serve")]
    Serve,
    /// Verify every checksum and invariant, and name the tables affected; the exit status is 0 if all is sound
    #[command(override_usage = "firndb <DB> check")]
    Check,
    /// Write a consistent copy, with its history, while others go on writing
    #[command(override_usage = "firndb <DB> backup <DIR>")]
    Backup {
        /// A new or empty directory, which then opens as a database
        #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
        directory: PathBuf,
    },
    /// Move the database, with its history, to a shared catalog and storage
    #[command(override_usage = "firndb <DB> move <CATALOG> [OPTIONS]")]
    Move {
        /// The PostgreSQL that is to hold it, as postgresql://user@host/name
        #[arg(value_name = "CATALOG")]
        target: String,
        /// Where its data files go, as s3://bucket/prefix, unless they are in shared storage already
        #[arg(long, value_name = "URL")]
        storage: Option<String>,
    },
    /// Bring a table back from fail-safe, under a new name
    ///
    /// That is the table of this name that was dropped last or, if none was, the last rows of the live table that
    /// time travel no longer reaches.
    #[command(override_usage = "firndb <DB> recover <TABLE> [OPTIONS]")]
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

pub(super) fn cache_size(text: &str) -> Result<u64, &'static str> {
    crate::sql::size_in_bytes(text).ok_or("give a size such as 500MB or 20GB")
}

impl Arguments {
    /// The error is also how help and the version are asked for.
    pub fn read(words: &[OsString]) -> Result<Self, clap::Error> {
        let arguments = Self::try_parse_from(words).map_err(with_tip)?;
        let name = match arguments.command {
            Some(Command::Bench(_)) => "bench",
            Some(Command::Worker(_)) => "worker",
            Some(Command::Completions { .. }) => "completions",
            Some(Command::OnDatabase(_)) if arguments.sql.is_some() || arguments.file.is_some() => {
                return Err(misuse("-c and -f cannot be combined with a command; run them separately"));
            }
            Some(Command::OnDatabase(_)) | None => return Ok(arguments),
        };
        match words.get(1) {
            Some(first) if first == name => Ok(arguments),
            _ => Err(misuse(&format!("nothing may come before {name}; write `firndb {name} …`"))),
        }
    }
}

pub(super) fn misuse(message: &str) -> clap::Error {
    Arguments::command().error(ErrorKind::ArgumentConflict, message)
}

/// Other databases' programs take SQL, or a script, as a second argument.
fn with_tip(mut error: clap::Error) -> clap::Error {
    let stray = error.get(ContextKind::InvalidArg).or(error.get(ContextKind::InvalidSubcommand));
    let tip = match (error.kind(), stray) {
        (ErrorKind::UnknownArgument | ErrorKind::InvalidSubcommand, Some(ContextValue::String(word))) => {
            (word.contains(' ') || word.ends_with(".sql")).then_some("give SQL after -c, and a script after -f")
        }
        _ => None,
    };
    if let Some(tip) = tip {
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

pub(super) fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "firndb", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}
