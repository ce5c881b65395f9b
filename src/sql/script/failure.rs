//! A failure on its way to a handler: what kind it is, where it arose, and its SQLCODE.

use std::sync::Arc;

use super::Variables;
use crate::error::{Error, ErrorKind};
use crate::sql::command::script::{Catch, Exception};
use crate::sql::error::division_by_zero;
use crate::types::display_name;

#[derive(Clone)]
pub(super) struct Failure {
    error: Error,
    kind: Catch,
    line: Option<u64>,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, kind: Catch::Statement, line: None }
    }
}

impl Failure {
    pub fn of_expression(error: Error) -> Self {
        Self { error, kind: Catch::Expression, line: None }
    }

    pub fn raised(exception: &Arc<Exception>) -> Self {
        let error = Error::invalid(&exception.message).raised_with(exception.code);
        Self { error, kind: Catch::Declared(exception.clone()), line: None }
    }

    /// The innermost line is the one that is kept.
    pub fn at(self, line: u64) -> Self {
        Self { line: self.line.or(Some(line)), ..self }
    }

    pub fn is_caught_by(&self, catch: &Catch) -> bool {
        match (catch, &self.kind) {
            _ if self.error.kind() == ErrorKind::Cancelled => false,
            (Catch::Declared(caught), Catch::Declared(raised)) => Arc::ptr_eq(caught, raised),
            (Catch::Any, _) | (Catch::Statement, Catch::Statement) | (Catch::Expression, Catch::Expression) => true,
            _ => false,
        }
    }

    /// Declares SQLCODE, SQLERRM and SQLSTATE, with Snowflake's values for the common errors.
    pub fn show_to_handler(&self, variables: &mut Variables) {
        let message = self.error.to_string();
        let (code, state) = match (self.error.raised_code(), self.error.kind()) {
            (Some(code), _) => (code.into(), "P0001"),
            (_, ErrorKind::NotFound) => (2003, "42S02"),
            (_, ErrorKind::AlreadyExists) => (2002, "42710"),
            (_, ErrorKind::Unsupported) => (2, "0A000"),
            (_, ErrorKind::Locked | ErrorKind::Conflict) => (625, "57014"),
            _ if message.ends_with(&division_by_zero().to_string()) => (100_051, "22012"),
            _ => (100_000, "P0000"),
        };
        variables.declare_error(code, message, state);
    }

    /// The error of the script, which `title` names, if no handler catches this.
    pub fn uncaught(self, title: &str) -> Error {
        let error = match &self.kind {
            _ if self.error.kind() == ErrorKind::Cancelled => {
                Error::new(ErrorKind::Cancelled, "it was cancelled; what it had committed before that remains")
            }
            Catch::Declared(raised) => {
                self.error.within(format_args!("uncaught exception {} ({})", display_name(&raised.name), raised.code))
            }
            _ => self.error,
        };
        let place = self.line.map_or_else(|| title.to_owned(), |line| format!("{title}, line {line}"));
        // A recursion would repeat the place for each of its levels.
        if error.to_string().contains(&format!("{place}: ")) { error } else { error.within(place) }
    }
}
