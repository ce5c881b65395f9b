//! The interactive shell: runs what is typed, and sums up each result.

use std::time::{Duration, Instant};

use indicatif::HumanCount;
use rustyline::error::ReadlineError;

use super::cells::Cells;
use super::output::{self, Failure, Format, Printer, notify};
use super::progress::{self, Interrupts};
use super::prompt::{Command, Prompt};
use super::table;
use crate::{Error, ErrorKind, ScriptStatement, Session, StatementSplitter, Stats};

const ROWS_ON_SCREEN: usize = 100;
const NO_SUCH_COMMAND: &str =
    "error: the only commands are help and exit; use SQL, such as SHOW TABLES; or DESCRIBE TABLE t;";
const HELP: &str = "\
End each statement with a semicolon. For example:
  CREATE TABLE t AS SELECT * FROM read_csv('data.csv');
  SHOW TABLES;
  DESCRIBE TABLE t;

Up, Down, Ctrl-R  recall and search earlier statements
Ctrl-C            cancel the statement that is running or being typed
Ctrl-D, exit      leave";

pub(super) fn run(session: &mut Session, printer: &mut Printer) -> Result<(), Failure> {
    let interrupts = Interrupts::listen().map_err(terminal_failed)?;
    notify(concat!("firndb ", env!("CARGO_PKG_VERSION"), ". Type help for help, or exit to leave."));
    let mut shell = Shell { session, printer, interrupts, prompt: Prompt::new().map_err(terminal_failed)? };
    loop {
        let label = if shell.session.in_transaction() { "firndb*> " } else { "firndb> " };
        match shell.prompt.read(label) {
            Ok(entry) => match Command::parse(&entry) {
                Some(Command::Exit) => return Ok(()),
                Some(Command::Help) => notify(HELP),
                Some(Command::Unknown) => notify(NO_SUCH_COMMAND),
                None => shell.answer_all(&entry)?,
            },
            Err(ReadlineError::Interrupted) => {}
            Err(ReadlineError::Eof) => return Ok(()),
            Err(ReadlineError::Io(cause)) if cause.kind() == std::io::ErrorKind::InvalidData => {
                notify("error: the input is not UTF-8 text; set the terminal to UTF-8");
            }
            Err(cause) => return Err(terminal_failed(cause).into()),
        }
    }
}

fn terminal_failed(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Io, format!("cannot use the terminal: {cause}; pass statements with -c or -f"))
}

struct Shell<'a> {
    session: &'a mut Session,
    printer: &'a mut Printer,
    interrupts: Interrupts,
    prompt: Prompt,
}

impl Shell<'_> {
    /// Stops at the first failure, since later statements of a paste may rely on it.
    fn answer_all(&mut self, entry: &str) -> Result<(), Failure> {
        let mut splitter = StatementSplitter::new();
        splitter.push(entry);
        splitter.finish();
        while let Some(statement) = splitter.next_statement() {
            let Err(failure) = self.answer(&statement) else { continue };
            let Failure::Work(error) = failure else { return Err(failure) };
            self.printer.error(&error)?;
            if splitter.next_statement().is_some() {
                notify("The statements after it were not run.");
            }
            break;
        }
        Ok(())
    }

    fn answer(&mut self, statement: &ScriptStatement) -> Result<(), Failure> {
        let (monitor, started) = (self.session.monitor().clone(), Instant::now());
        let (rows, shown) = if self.printer.on_terminal && self.printer.format == Format::Table {
            let work = || preview(self.session, statement, self.prompt.screen_width);
            let (text, rows) = progress::watch(&monitor, &self.interrupts, true, work)?;
            self.printer.print(&text)?;
            self.printer.flush()?;
            (rows, rows.min(ROWS_ON_SCREEN))
        } else {
            // A bar would be drawn over rows that stream to the same screen.
            let draws = !self.printer.on_terminal;
            let rows =
                progress::watch(&monitor, &self.interrupts, draws, || self.printer.answer(self.session, statement))?;
            (rows, rows)
        };
        notify(&summary(rows, shown, started.elapsed(), monitor.stats()));
        Ok(())
    }
}

/// The start of a statement's result as a table, and the number of all its rows.
fn preview(session: &mut Session, statement: &ScriptStatement, screen_width: u16) -> crate::Result<(String, usize)> {
    let (result, zone) = output::start(session, statement)?;
    let schema = result.schema();
    let (mut first, mut rows) = (Vec::new(), 0);
    for batch in result {
        let batch = batch?;
        if rows < ROWS_ON_SCREEN {
            first.push(Cells::new(&batch.slice(0, batch.num_rows().min(ROWS_ON_SCREEN - rows)), zone)?);
        }
        rows += batch.num_rows();
    }
    Ok((table::fit_to_screen(&schema, &first, screen_width), rows))
}

fn summary(rows: usize, shown: usize, elapsed: Duration, stats: Stats) -> String {
    let mut line = format!("{} {}", HumanCount(rows as u64), if rows == 1 { "row" } else { "rows" });
    if shown < rows {
        line += &format!(" (first {shown} shown)");
    }
    line += &format!(" in {:.3} s", elapsed.as_secs_f64());
    if stats.result_cached {
        line += ", from the result cache";
    }
    if stats.partitions_total > 0 {
        let (scanned, total) = (HumanCount(stats.partitions_scanned), HumanCount(stats.partitions_total));
        line += &format!(", {scanned} of {total} partitions scanned");
    }
    if stats.partitions_written > 0 {
        line += &format!(
            ", {} partition{} written",
            stats.partitions_written,
            if stats.partitions_written == 1 { "" } else { "s" }
        );
    }
    line + "\n"
}
