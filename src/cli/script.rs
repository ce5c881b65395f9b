//! Runs statements from an argument, a file or a pipe, answering each as soon as it is complete.

use std::io::BufRead;
use std::path::Path;

use super::output::{Failure, Format, Printer};
use crate::{Error, ScriptStatement, Session, StatementSplitter};

#[derive(Clone, Copy)]
pub(super) enum Origin<'a> {
    Argument,
    File(&'a Path),
    StandardInput,
}

pub(super) struct Runner<'a> {
    pub session: &'a mut Session,
    pub printer: &'a mut Printer,
    pub keep_going: bool,
}

impl Runner<'_> {
    /// Returns whether every statement succeeded.
    pub fn run(&mut self, mut input: impl BufRead, origin: Origin) -> Result<bool, Failure> {
        let source = if let Origin::File(path) = origin { path } else { Path::new("standard input") };
        let mut splitter = StatementSplitter::new();
        let mut succeeded = true;
        let mut byte_order_mark = Some("\u{feff}".as_bytes());
        loop {
            let piece = input.fill_buf().map_err(|cause| Error::io("read", source, &cause))?;
            let length = piece.len();
            splitter.push(byte_order_mark.take().and_then(|mark| piece.strip_prefix(mark)).unwrap_or(piece));
            input.consume(length);
            if length == 0 {
                splitter.finish();
            }
            while let Some(statement) = splitter.next_statement() {
                succeeded &= self.answer(&statement, origin)?;
                if !succeeded && !self.keep_going {
                    return Ok(false);
                }
            }
            if length == 0 {
                return Ok(succeeded);
            }
        }
    }

    fn answer(&mut self, statement: &ScriptStatement, origin: Origin) -> Result<bool, Failure> {
        let Err(failure) = self.printer.answer(self.session, statement) else { return Ok(true) };
        let Failure::Work(error) = failure else { return Err(failure) };
        let place = format!("in the statement at line {}", statement.line());
        self.printer.error(&match origin {
            Origin::File(path) => error.within(format_args!("{place} of {}", path.display())),
            Origin::Argument if statement.line() == 1 => error,
            // A program that converses in JSON knows which statement it sent last.
            Origin::StandardInput if self.printer.format == Format::Json => error,
            Origin::Argument | Origin::StandardInput => error.within(place),
        })?;
        Ok(false)
    }
}
