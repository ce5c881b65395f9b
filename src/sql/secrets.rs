//! Keeps credentials that someone writes into SQL out of the catalog, the histories and the messages.
//!
//! This looks at text and not at tokens, since a statement with a secret may not parse, or may lie within a string.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::error::{Error, Result};

/// Snowflake's clause with keys in it, or the URL of a bucket with a password or a query.
const CERTAIN: &str = r#"(?xi)
    \b (credentials|encryption) \s* =? \s* \( \s* \w+ \s* =
    | \b (s3\w*|gc?s|az|azure|abfss?) :// ( [^\s'"/]* : [^\s'"]* @ | [^\s'"]* \? [\w-]+ = )
    | :// [\w.-]+ \. (amazonaws\.com|windows\.net|googleapis\.com) / [^\s'"]* [?&] [\w-]* (sig|signature) ="#;
/// Where the secrets of a clause end is not known if it is malformed, so all that follows goes.
const POSSIBLE: &str = r#"(?xis)
    \b (?<clause>
        credentials \s* =
        | (credentials|encryption) \s* =? \s* \( \s* \w+ \s* =
        | ( (aws|azure|google)_ \w* (key|secret|token) \w* | master_key ) \s* =? \s* ( \\?['"] | \$\$ )
    ) .*
    | (?<scheme> \b (s3\w*|gc?s|az|azure|abfss?) :// ) ( [^\s'"/]* @ | [^\s'"]* \? [\w-]+ = ) [^\s'"]*
    | (?<workers> \b workers \s* =? \s* \( ) [^)]* @
    | (?<other> :// ) (
        [^\s'"/]* : [^\s'"]* @
        | [^\s'"]* [?&] [\w-]* (sig|signature|secret|token|key|password|credential) =
    ) [^\s'"]*"#;

static PATTERNS: LazyLock<[Regex; 2]> =
    LazyLock::new(|| [CERTAIN, POSSIBLE].map(|pattern| Regex::new(pattern).expect("the pattern is fixed")));

/// Spares ordinary statements the making of the patterns.
fn deserves_a_look(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    ["://", "credentials", "encryption", "aws_", "azure_", "google_", "master_key", "workers"]
        .iter()
        .any(|sign| text.contains(sign))
}

pub(super) fn refusal() -> Error {
    Error::unsupported(
        "CREDENTIALS, ENCRYPTION and URLs with secrets are not supported, since SQL is stored and shown; leave them \
         out, and give the process credentials in its environment, such as AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
    )
}

/// For text that would be stored to run later, and so cannot be altered.
pub(super) fn refuse(text: &str) -> Result<()> {
    if deserves_a_look(text) && PATTERNS[0].is_match(text) { Err(refusal()) } else { Ok(()) }
}

/// A syntax error quotes what it found, which could be the secret.
pub(super) fn instead_of(error: Error, sql: &str) -> Error {
    refuse(sql).err().unwrap_or(error)
}

/// The text with stars for whatever may be a secret.
pub(crate) fn hidden(text: &str) -> Cow<'_, str> {
    if deserves_a_look(text) {
        PATTERNS[1].replace_all(text, "${clause}${scheme}${workers}${other}***")
    } else {
        text.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_hidden_however_they_are_written() {
        for text in [
            "CREATE STAGE s URL = 's3://b' Credentials=(AWS_KEY_ID='hush' AWS_SECRET_KEY='hush')",
            "CREATE STAGE s CREDENTIALS /* ours */ = (\nAZURE_SAS_TOKEN = 'hush",
            "EXECUTE IMMEDIATE 'COPY INTO t FROM @s ENCRYPTION = (TYPE = \\'AWS_CSE\\' MASTER_KEY = \\'hush\\')'",
            "CREATE STAGE s URL = 's3://id:hu/sh+hush@b/x'",
            "CREATE STAGE s URL = 'gs://hush@b/x'",
            "CREATE STAGE s URL = 's3://b' AWS_SECRET_ACCESS_KEY = 'hush'",
            "SET aws_session_token = 'hush'",
            "SET GOOGLE_SERVICE_ACCOUNT_KEY = $$hush$$",
            "CREATE WAREHOUSE w WORKERS = ('a:1', 'me:hush@b:1')",
            "CREATE STAGE s URL = 'azure://a.blob.core.windows.net/c?sv=hush'",
            "SELECT * FROM read_csv('https://b.example/x?v=1&X-Amz-Signature=hush')",
        ] {
            assert!(!hidden(text).contains("hush"), "{}", hidden(text));
        }
    }

    #[test]
    fn signed_urls_of_buckets_cannot_be_stored() {
        for url in ["s3://b/x?X-Amz-Signature=hush", "https://a.blob.core.windows.net/c?sv=1&sig=hush"] {
            assert!(refuse(&format!("COPY INTO t FROM '{url}'")).is_err(), "{url}");
        }
    }

    #[test]
    fn ordinary_statements_are_left_alone() {
        for text in [
            "INSERT INTO credentials (id, master_key) SELECT 1, 2 WHERE master_key = 3",
            "CREATE STAGE s URL = 's3://b/mail/a@b.example/'",
            "SELECT 'https://b.example:8080/search?q=x', 'a@b.example'",
        ] {
            assert_eq!(hidden(text), text);
            assert!(refuse(text).is_ok());
        }
    }
}
