//! The URL of a folder in a bucket. One that is refused may hold a secret, so no message repeats it.

use crate::error::{Error, Result};

const AZURE_HOST: &str = ".blob.core.windows.net";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Cloud {
    Amazon,
    Google,
    /// Without an account, the environment names it.
    Azure {
        account: Option<String>,
    },
}

#[derive(Debug)]
pub(super) struct Address {
    pub cloud: Cloud,
    pub bucket: String,
    /// Empty, or ending in a slash.
    pub folder: String,
}

/// The `s3` of `s3://…`, in lower case. `None` for a path.
pub(crate) fn scheme_of(address: &str) -> Option<String> {
    let (scheme, _) = address.split_once("://")?;
    (!scheme.is_empty() && scheme.chars().all(|letter| letter.is_ascii_alphanumeric())).then(|| scheme.to_lowercase())
}

fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-._".contains(letter))
}

fn first_part(path: &str) -> (&str, &str) {
    path.split_once('/').unwrap_or((path, ""))
}

impl Address {
    pub fn parse(url: &str) -> Result<Self> {
        let scheme = scheme_of(url).unwrap_or_default();
        let (host, path) = first_part(url.split_once("://").map_or(url, |(_, rest)| rest));
        let (cloud, (bucket, folder)) = match (scheme.as_str(), host.strip_suffix(AZURE_HOST)) {
            ("s3", _) => (Cloud::Amazon, (host, path)),
            ("gs" | "gcs", _) => (Cloud::Google, (host, path)),
            ("az" | "azure", None) => (Cloud::Azure { account: None }, (host, path)),
            ("az" | "azure", Some(account)) => (Cloud::Azure { account: Some(account.to_owned()) }, first_part(path)),
            _ => {
                return Err(Error::unsupported(format!(
                    "a URL that begins with {scheme}:// is not supported; begin it with s3://, gs://, azure:// or file://"
                )));
            }
        };
        if host.contains([':', '@']) || url.contains('?') {
            return Err(Error::invalid(format!(
                "the {scheme}:// URL has a user, password, port or query, and would be stored with it; name only the \
                 bucket and folder, and give credentials and endpoints in the environment"
            )));
        }
        let parts: Vec<&str> = folder.split('/').filter(|part| !part.is_empty()).collect();
        let is_odd = |part: &&str| matches!(*part, "." | "..") || part.contains(char::is_control);
        if !is_name(host) || !is_name(bucket) || parts.iter().any(is_odd) {
            return Err(Error::invalid(format!(
                "the {scheme}:// URL does not name a folder in a bucket; write one such as {scheme}://bucket/folder"
            )));
        }
        Ok(Self { cloud, bucket: bucket.to_owned(), folder: parts.iter().flat_map(|part| [*part, "/"]).collect() })
    }

    /// In one spelling, without a slash at the end.
    pub fn url(&self, key: &str) -> String {
        let start = match &self.cloud {
            Cloud::Amazon => "s3://",
            Cloud::Google => "gs://",
            Cloud::Azure { account: None } => "azure://",
            Cloud::Azure { account: Some(account) } => &format!("azure://{account}{AZURE_HOST}/"),
        };
        format!("{start}{}/{}{key}", self.bucket, self.folder).trim_end_matches('/').to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_clouds_urls_have_one_spelling() {
        for (given, bucket, spelled) in [
            ("S3://lake", "lake", "s3://lake"),
            ("s3://lake//a b/c@d/", "lake", "s3://lake/a b/c@d"),
            ("gcs://lake/a", "lake", "gs://lake/a"),
            ("az://lake/a/", "lake", "azure://lake/a"),
            ("azure://me.blob.core.windows.net/lake/a", "lake", "azure://me.blob.core.windows.net/lake/a"),
        ] {
            let address = Address::parse(given).unwrap();
            assert_eq!((address.bucket.as_str(), address.url("").as_str()), (bucket, spelled));
            assert_eq!(Address::parse(spelled).unwrap().url("x"), format!("{spelled}/x"));
        }
    }

    #[test]
    fn a_refused_url_is_not_repeated() {
        for url in [
            "s3://id:hush@lake/a",
            "s3://id:hu/sh/hush@lake/a",
            "s3://hush@lake",
            "azure://me.blob.core.windows.net/lake?sig=hush",
            "https://lake.example/a?token=hush",
            "s3://lake/../hush",
            "s3:///hush",
        ] {
            assert!(!Address::parse(url).unwrap_err().to_string().contains("hush"), "{url}");
        }
    }
}
