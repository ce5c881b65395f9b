//! The secret that workers share with those who may call them.

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tonic::codegen::http::header::AUTHORIZATION;
use tonic::codegen::http::{HeaderMap, HeaderValue};

use crate::error::{Error, Result};

/// Nothing prints it.
#[derive(Clone)]
pub(crate) struct Token(HeaderValue);

impl Token {
    pub const VARIABLE: &str = "FIRNDB_WORKER_TOKEN";

    /// Without `text`, the one in the environment.
    pub fn new(text: Option<String>) -> Result<Self> {
        let text = text.or_else(|| std::env::var(Self::VARIABLE).ok()).unwrap_or_default();
        if text.trim().is_empty() {
            let variable = Self::VARIABLE;
            return Err(Error::invalid(format!(
                "workers need a shared token, and there is none; set {variable} to the same secret for them and for their callers"
            )));
        }
        let mut header = HeaderValue::try_from(format!("Bearer {}", text.trim()))
            .map_err(|_| Error::invalid("the workers' token has a line break or a control character; remove it"))?;
        header.set_sensitive(true);
        Ok(Self(header))
    }

    pub(super) fn add_to(&self, headers: &mut HeaderMap) {
        headers.insert(AUTHORIZATION, self.0.clone());
    }

    /// Digests are compared, so that the time taken does not tell the token's length either.
    pub(super) fn is_in(&self, headers: &HeaderMap) -> bool {
        let digest = |header: &HeaderValue| Sha256::digest(header.as_bytes());
        headers.get(AUTHORIZATION).is_some_and(|given| digest(given)[..].ct_eq(&digest(&self.0)[..]).into())
    }
}
