//! Says why a request failed.
//!
//! The library's messages hold the request's URL and the server's whole reply, which can repeat a token. So ours are
//! built from the status and the error's code alone.

use super::address::{Address, Cloud};
use crate::error::{Error, ErrorKind};

/// The library does not export the type that has the status.
const BEFORE_STATUS: &str = "Server returned non-2xx status code: ";
const SECRET_NAMES: [&str; 5] = ["KEY", "SECRET", "TOKEN", "PASSWORD", "SERVICE_ACCOUNT"];
const MIN_SECRET_BYTES: usize = 8;

pub(super) struct Failure {
    status: Option<u16>,
    code: String,
    cause: String,
}

impl Cloud {
    /// Begins the names of its variables.
    pub(super) fn prefix(&self) -> &'static str {
        match self {
            Self::Amazon => "AWS_",
            Self::Google => "GOOGLE_",
            Self::Azure { .. } => "AZURE_",
        }
    }

    pub(super) fn variables(&self) -> Vec<(String, String)> {
        let all = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        all.filter(|(name, _)| name.starts_with(self.prefix())).collect()
    }

    pub(super) fn credential_variables(&self) -> &'static str {
        match self {
            Self::Amazon => "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
            Self::Google => "GOOGLE_APPLICATION_CREDENTIALS",
            Self::Azure { .. } => "AZURE_STORAGE_ACCOUNT_NAME and AZURE_STORAGE_ACCOUNT_KEY",
        }
    }

    /// A complaint about a setting may quote it.
    pub(super) fn without_secrets(&self, text: &str) -> String {
        let is_secret = |(name, value): &(String, String)| {
            value.len() >= MIN_SECRET_BYTES && SECRET_NAMES.iter().any(|word| name.contains(word))
        };
        let secrets = self.variables().into_iter().filter(is_secret);
        secrets.fold(text.to_owned(), |text, (name, value)| text.replace(&value, &format!("${name}")))
    }
}

impl Failure {
    pub fn of(error: &object_store::Error) -> Self {
        let causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
        let root = causes.last().map(ToString::to_string).unwrap_or_default();
        let Some(reply) = root.strip_prefix(BEFORE_STATUS) else {
            return Self { status: None, code: String::new(), cause: root };
        };
        let (status, body) = reply.split_once(':').unwrap_or((reply, ""));
        let code = body.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<')).map_or("", |(code, _)| code);
        let cause = if code.is_empty() { status.to_owned() } else { format!("{status}, {code}") };
        Self { status: status.get(..3).and_then(|digits| digits.parse().ok()), code: code.to_owned(), cause }
    }

    pub fn is_missing_bucket(&self) -> bool {
        matches!(&*self.code, "NoSuchBucket" | "ContainerNotFound")
    }

    pub fn is_missing_object(&self) -> bool {
        self.status == Some(404) && !self.is_missing_bucket()
    }

    pub fn is_past_the_end(&self) -> bool {
        self.status == Some(416)
    }

    pub fn cause(&self, cloud: &Cloud) -> String {
        cloud.without_secrets(&self.cause)
    }

    /// `action` completes "cannot …", as in "cannot write".
    pub fn explain(&self, action: &str, address: &Address, key: &str) -> Error {
        let (Address { cloud, bucket, .. }, cause) = (address, self.cause(&address.cloud));
        let explanation = match (self.status, &*self.code) {
            _ if self.is_missing_bucket() => {
                format!("the bucket {bucket} does not exist; create it, or correct the URL")
            }
            (Some(401 | 403), _) | (_, "ExpiredToken" | "InvalidToken") => format!(
                "the credentials were refused ({cause}); check {}, and what they are allowed in the bucket {bucket}",
                cloud.credential_variables()
            ),
            (Some(408 | 429 | 500..), _) => format!("the storage keeps refusing ({cause}); try again later"),
            (Some(_), _) => {
                format!("the storage refused ({cause}); check the URL and the {}* variables", cloud.prefix())
            }
            (None, _) => format!("{cause}; check the network and the {}* variables, and try again", cloud.prefix()),
        };
        Error::new(ErrorKind::Io, format!("cannot {action} {}: {explanation}", address.url(key)))
    }
}
