//! The crate's one error type.

use std::path::Path;

/// The result of every fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, by what the caller can do about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The statement, argument or value is wrong. Correct it.
    Invalid,
    /// No object or file has that name. Correct the name, or create the object.
    NotFound,
    /// The name is in use. Choose another, or drop or rename its holder.
    AlreadyExists,
    /// firndb does not do this. Say it another way.
    Unsupported,
    /// Another transaction changed something that this one relies on. Run it again.
    Conflict,
    /// A lock was not granted, through a timeout or a deadlock. Run the statement again later.
    Locked,
    /// The point in time is outside the object's history. Choose another.
    HistoryUnavailable,
    /// The caller asked for the work to stop.
    Cancelled,
    /// The work exceeds a limit of memory or size. Raise the limit or do less at once.
    LimitExceeded,
    /// The operating system refused. Mend the cause, such as a full disk, and run it again.
    Io,
    /// Stored bytes are not what was written. Restore them from a copy.
    Corrupt,
    /// A fault in firndb. Please report it.
    Internal,
}

/// A failure, with a message that names the object, the cause and the remedy.
///
/// To fail a write from your own source of batches, convert an [`ArrowError`](arrow::error::ArrowError) into one.
///
/// ```
/// # let directory = tempfile::tempdir()?;
/// let db = firndb::Database::open(directory.path())?;
/// assert_eq!(db.table("orders").unwrap_err().kind(), firndb::ErrorKind::NotFound);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    /// The code of the exception, if a procedure raised this.
    raised_code: Option<i16>,
    data_fault: Option<DataFault>,
}

/// What is wrong with the data, where an [`ErrorKind::Invalid`] is not the statement's own fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DataFault {
    /// A value does not convert or does not fit, or a calculation on it has no result.
    Value,
    /// A row breaks a `NOT NULL` or `CHECK` constraint.
    Constraint,
}

impl Error {
    /// What the caller can do about it.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What is wrong with the data, if that is the cause.
    pub fn data_fault(&self) -> Option<DataFault> {
        self.data_fault
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), raised_code: None, data_fault: None }
    }

    pub(crate) fn raised_with(self, code: i16) -> Self {
        Self { raised_code: Some(code), ..self }
    }

    pub(crate) fn raised_code(&self) -> Option<i16> {
        self.raised_code
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn bad_value(message: impl Into<String>) -> Self {
        Self { data_fault: Some(DataFault::Value), ..Self::invalid(message) }
    }

    pub(crate) fn violation(message: impl Into<String>) -> Self {
        Self { data_fault: Some(DataFault::Constraint), ..Self::invalid(message) }
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub(crate) fn internal(cause: impl std::fmt::Display) -> Self {
        Self::new(ErrorKind::Internal, format!("internal error: {cause}; please report this"))
    }

    pub(crate) fn corrupt(object: impl std::fmt::Display, cause: impl std::fmt::Display) -> Self {
        Self::new(ErrorKind::Corrupt, format!("{object} is damaged ({cause}); restore the database from a copy"))
    }

    pub(crate) fn batch_too_large() -> Self {
        Self::new(ErrorKind::LimitExceeded, "the strings in one batch of rows pass 2 GiB; use shorter values")
    }

    /// `action` completes "cannot …", as in "cannot write".
    pub(crate) fn io(action: &str, path: &Path, cause: &std::io::Error) -> Self {
        let missing = cause.kind() == std::io::ErrorKind::NotFound;
        let kind = if missing { ErrorKind::NotFound } else { ErrorKind::Io };
        let remedy = match cause.kind() {
            std::io::ErrorKind::StorageFull | std::io::ErrorKind::QuotaExceeded => "; free some space, then try again",
            std::io::ErrorKind::FileTooLarge => "; raise the limit on a file's size, then try again",
            _ => "",
        };
        Self::new(kind, format!("cannot {action} {}: {cause}{remedy}", path.display()))
    }

    pub(crate) fn reworded(self, reword: impl FnOnce(&str) -> String) -> Self {
        Self { message: reword(&self.message), ..self }
    }

    /// Puts the object that the failure belongs to in front of the message.
    pub(crate) fn within(self, object: impl std::fmt::Display) -> Self {
        Self { message: format!("{object}: {}", self.message), ..self }
    }
}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        match error {
            arrow::error::ArrowError::ExternalError(cause) => match cause.downcast::<Self>() {
                Ok(ours) => *ours,
                Err(cause) => Self::invalid(cause.to_string()),
            },
            arrow::error::ArrowError::IoError(message, _) => Self::new(ErrorKind::Io, message),
            arrow::error::ArrowError::OffsetOverflowError(_) => Self::batch_too_large(),
            other => Self::invalid(other.to_string()),
        }
    }
}
