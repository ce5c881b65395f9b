//! One client for each bucket in this process, made when it is first needed and again if the environment changes.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::{ClientConfigKey, CredentialProvider, ObjectStore};
use parking_lot::Mutex;
use url::Url;

use super::address::{Address, Cloud};
use super::failure::Failure;
use crate::error::{Error, ErrorKind, Result};
use crate::store::wait_for;

/// Given no credentials, the library asks the machine's metadata service, and retries for minutes where there is none.
const CREDENTIALS_PATIENCE: Duration = Duration::from_secs(8);

type Store = Arc<dyn ObjectStore>;
/// A forked child cannot use its parent's connections, so the process is part of it.
type Key = (u32, Cloud, String);
type Slot = Arc<Mutex<Option<Attempt>>>;

struct Attempt {
    variables: Vec<(String, String)>,
    ended: Instant,
    outcome: Result<Store>,
}

pub(super) fn store(address: &Address) -> Result<Store> {
    static LATEST: LazyLock<Mutex<HashMap<Key, Slot>>> = LazyLock::new(Mutex::default);
    let (asked, variables) = (Instant::now(), address.cloud.variables());
    let slot =
        LATEST.lock().entry((std::process::id(), address.cloud.clone(), address.bucket.clone())).or_default().clone();
    let mut latest = slot.lock();
    // Threads that waited for an attempt share its failure, instead of each waiting as long again.
    let holds = |it: &&Attempt| it.variables == variables && (it.outcome.is_ok() || it.ended > asked);
    if let Some(attempt) = latest.as_ref().filter(holds) {
        return attempt.outcome.clone();
    }
    let outcome = wait_for(connect(address))?.map_err(|cause| {
        let cause = address.cloud.without_secrets(&cause);
        Error::new(ErrorKind::Io, format!("cannot reach the bucket {}: {cause}", address.bucket))
    });
    latest.insert(Attempt { variables, ended: Instant::now(), outcome }).outcome.clone()
}

async fn connect(Address { cloud, bucket, .. }: &Address) -> Result<Store, String> {
    let misconfigured = |error| format!("{error}; check the {}* variables", cloud.prefix());
    Ok(match cloud {
        Cloud::Amazon => {
            let builder = AmazonS3Builder::from_env().with_bucket_name(bucket);
            check_settings(&builder)?;
            let store = builder.build().map_err(misconfigured)?;
            await_credentials(cloud, store.credentials().as_ref()).await?;
            Arc::new(store)
        }
        Cloud::Google => {
            let store =
                GoogleCloudStorageBuilder::from_env().with_bucket_name(bucket).build().map_err(misconfigured)?;
            await_credentials(cloud, store.credentials().as_ref()).await?;
            Arc::new(store)
        }
        Cloud::Azure { account } => {
            let builder = MicrosoftAzureBuilder::from_env().with_container_name(bucket);
            let store =
                account.iter().fold(builder, MicrosoftAzureBuilder::with_account).build().map_err(misconfigured)?;
            await_credentials(cloud, store.credentials().as_ref()).await?;
            Arc::new(store)
        }
    })
}

fn is_on(setting: Option<String>) -> bool {
    setting.is_some_and(|value| matches!(&*value.to_lowercase(), "1" | "true" | "on" | "yes" | "y"))
}

async fn await_credentials<T>(cloud: &Cloud, provider: &dyn CredentialProvider<Credential = T>) -> Result<(), String> {
    if is_on(std::env::var(format!("{}SKIP_SIGNATURE", cloud.prefix())).ok()) {
        return Ok(());
    }
    let cause = match tokio::time::timeout(CREDENTIALS_PATIENCE, provider.get_credential()).await {
        Ok(Ok(_)) => return Ok(()),
        Ok(Err(error)) => Failure::of(&error).cause(cloud),
        Err(_) => "no service gave any in time".to_owned(),
    };
    Err(format!("no credentials were found ({cause}); set {}", cloud.credential_variables()))
}

/// The library panics when it signs with settings that do not fit in a request.
fn check_settings(builder: &AmazonS3Builder) -> Result<(), String> {
    use AmazonS3ConfigKey::{AccessKeyId, Client, Endpoint, Region, S3Endpoint, Token};
    for key in [AccessKeyId, Token, Region, Endpoint, S3Endpoint] {
        let (Some(value), name) = (builder.get_config_value(&key), key.as_ref().to_uppercase()) else { continue };
        let fits = |letter: char| match key {
            Region => letter.is_ascii_alphanumeric() || "-_.".contains(letter),
            Endpoint | S3Endpoint => letter.is_ascii_alphanumeric() || "-_.:/[]~%".contains(letter),
            _ => letter.is_ascii_graphic(),
        };
        if !value.chars().all(fits) {
            return Err(format!(
                "{name} holds a character that cannot be in it, such as a space or line break; remove it"
            ));
        }
        if matches!(key, Endpoint | S3Endpoint) {
            match Url::parse(&value).as_ref().ok().filter(|_| value.contains("://")).map(Url::scheme) {
                Some("https") => {}
                Some("http") if is_on(builder.get_config_value(&Client(ClientConfigKey::AllowHttp))) => {}
                Some("http") => return Err(format!("{name} is not encrypted; use https, or set AWS_ALLOW_HTTP=true")),
                _ => return Err(format!("{name} is not a URL; write one such as https://storage.example:9000")),
            }
        }
    }
    Ok(())
}
