//! Carries errors into and out of DataFusion without losing their kind or wording.

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;

use crate::error::{Error, ErrorKind};

#[doc(hidden)]
impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}

#[doc(hidden)]
impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        let mut causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
        if let Some(ours) = causes.find_map(|cause| cause.downcast_ref::<Self>()) {
            return ours.clone();
        }
        match error.find_root() {
            DataFusionError::NotImplemented(message) => Self::unsupported(brief(message)),
            DataFusionError::ResourcesExhausted(message) => Self::new(
                ErrorKind::LimitExceeded,
                format!("the statement ran out of memory; raise MEMORY_LIMIT or read less ({})", brief(message)),
            ),
            DataFusionError::Internal(message) => Self::internal(brief(message)),
            DataFusionError::ExecutionJoin(cause) => Self::internal(cause),
            DataFusionError::IoError(cause) => Self::new(ErrorKind::Io, cause.to_string()),
            DataFusionError::ArrowError(cause, _) => match cause.as_ref() {
                ArrowError::DivideByZero => division_by_zero(),
                ArrowError::OffsetOverflowError(_) => Self::batch_too_large(),
                ArrowError::IoError(message, _) => Self::new(ErrorKind::Io, message),
                other => Self::invalid(other.to_string()),
            },
            other => Self::invalid(brief(&other.message())),
        }
    }
}

pub(crate) fn division_by_zero() -> Error {
    Error::bad_value("Division by zero; guard the divisor with NULLIF, or use DIV0")
}

/// The start of a message, since DataFusion's can go on to print whole plans.
fn brief(message: &str) -> String {
    excerpt(message.lines().next().unwrap_or_default(), 400)
}

/// At most `max_chars` of a text that a message quotes.
pub(crate) fn excerpt(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn our_error_survives_any_wrapping() {
        let ours = DataFusionError::from(Error::new(ErrorKind::Conflict, "retry"));
        let wrapped = DataFusionError::from(ArrowError::ExternalError(Box::new(ours))).context("optimising");
        let found = Error::from(DataFusionError::Shared(Arc::new(wrapped)));
        assert_eq!((found.kind(), found.to_string()), (ErrorKind::Conflict, "retry".to_owned()));
    }

    #[test]
    fn datafusion_errors_lose_their_prefixes() {
        assert_eq!(Error::from(DataFusionError::Plan("no".into()).context("rule")).to_string(), "no");
    }
}
