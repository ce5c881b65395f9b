//! The engine's errors and panics, as the exceptions of `firndb.errors`.

use std::panic::{AssertUnwindSafe, catch_unwind};

use firndb::{DataFault, ErrorKind};
use pyo3::{PyErr, import_exception};

import_exception!(firndb.errors, CancelledError);
import_exception!(firndb.errors, ConflictError);
import_exception!(firndb.errors, DataError);
import_exception!(firndb.errors, IntegrityError);
import_exception!(firndb.errors, InterfaceError);
import_exception!(firndb.errors, InternalError);
import_exception!(firndb.errors, NotSupportedError);
import_exception!(firndb.errors, OperationalError);
import_exception!(firndb.errors, ProgrammingError);

pub type Result<T, E = Exception> = std::result::Result<T, E>;

/// An exception that `?` can make from the engine's error, with or without the GIL.
pub struct Exception(PyErr);

impl Exception {
    pub fn misuse(message: &'static str) -> Self {
        Self(InterfaceError::new_err(message))
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self(ProgrammingError::new_err(message.into()))
    }

    pub fn internal(cause: impl std::fmt::Display) -> Self {
        Self(InternalError::new_err(format!("internal error: {cause}; please report this")))
    }
}

impl From<firndb::Error> for Exception {
    fn from(error: firndb::Error) -> Self {
        let raise = match (error.data_fault(), error.kind()) {
            (Some(DataFault::Constraint), _) => IntegrityError::new_err,
            (Some(_), _) => DataError::new_err,
            (_, ErrorKind::Invalid | ErrorKind::NotFound | ErrorKind::AlreadyExists) => ProgrammingError::new_err,
            (_, ErrorKind::Unsupported) => NotSupportedError::new_err,
            (_, ErrorKind::Conflict | ErrorKind::Locked) => ConflictError::new_err,
            (_, ErrorKind::Cancelled) => CancelledError::new_err,
            (_, ErrorKind::Internal) => InternalError::new_err,
            _ => OperationalError::new_err::<String>,
        };
        Self(raise(error.to_string()))
    }
}

impl From<PyErr> for Exception {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Exception> for PyErr {
    fn from(exception: Exception) -> Self {
        exception.0
    }
}

/// Left alone, a panic would become an exception that `except Exception` does not catch or, in a callback, an abort.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Exception::internal(message.unwrap_or("a panic")))
    })
}
