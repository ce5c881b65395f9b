//! An error on its way from worker to worker to coordinator.
//!
//! The transport keeps only the text of an error that is not DataFusion's own, so ours travel as text.

use datafusion::error::DataFusionError;
use serde::{Deserialize, Serialize};

use crate::error::{DataFault, Error, ErrorKind};

const MARK: &str = "firndb failure: ";

#[derive(Serialize, Deserialize)]
pub(crate) struct Failure {
    #[serde(with = "Kind")]
    kind: ErrorKind,
    message: String,
    is_bad_value: bool,
    is_violation: bool,
    pub remedy: Option<Remedy>,
}

/// What may let another attempt succeed.
#[derive(Serialize, Deserialize)]
pub(crate) enum Remedy {
    /// Doing without the worker at this URL.
    Avoid(String),
    MoreIds,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ErrorKind")]
enum Kind {
    Invalid,
    NotFound,
    AlreadyExists,
    Unsupported,
    Conflict,
    Locked,
    HistoryUnavailable,
    Cancelled,
    LimitExceeded,
    Io,
    Corrupt,
    Internal,
}

impl Failure {
    pub fn new(error: &Error, remedy: Option<Remedy>) -> Self {
        Self {
            kind: error.kind(),
            message: error.to_string(),
            is_bad_value: error.data_fault() == Some(DataFault::Value),
            is_violation: error.data_fault() == Some(DataFault::Constraint),
            remedy,
        }
    }

    /// The failure that an error carries, or else the error as `blame` words it.
    pub fn within(error: DataFusionError, blame: impl FnOnce(Error) -> Error) -> Self {
        let carried = match error.find_root() {
            DataFusionError::Execution(text) => text.strip_prefix(MARK).and_then(|it| serde_json::from_str(it).ok()),
            _ => None,
        };
        carried.unwrap_or_else(|| Self::new(&blame(error.into()), None))
    }

    pub fn carried(&self) -> DataFusionError {
        DataFusionError::Execution(format!("{MARK}{}", serde_json::to_string(self).unwrap_or_default()))
    }

    pub fn into_error(self) -> Error {
        match self {
            Self { is_bad_value: true, .. } => Error::bad_value(self.message),
            Self { is_violation: true, .. } => Error::violation(self.message),
            _ => Error::new(self.kind, self.message),
        }
    }
}
