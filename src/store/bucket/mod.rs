//! A folder in a bucket of S3, Google Cloud Storage or Azure.
//!
//! Only `client` and what it uses need the feature `object-storage`. Without it, no bucket can be opened.

mod address;
mod cache;
#[cfg(feature = "object-storage")]
mod client;
#[cfg(feature = "object-storage")]
mod connect;
#[cfg(feature = "object-storage")]
mod failure;
mod reads;

use std::fs::File;
use std::io::{Seek, Write};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use self::address::Address;
pub(crate) use self::address::scheme_of;
use self::cache::Cache;
use super::{Disk, FileOperation, LeaseId};
use crate::Monitor;
use crate::error::Result;

pub(crate) struct Object {
    pub key: String,
    pub bytes: u64,
    /// Listings give more digits than other requests do.
    pub modified_seconds: i64,
    /// The ETag, which changes with the contents.
    pub tag: Option<String>,
}

/// The requests that we make, by keys within the folder. Each is retried, and a retry of one that had taken effect
/// does no harm. A missing bucket is never of the kind `NotFound`, which would pass for a missing file.
pub(crate) trait Requests: Send + Sync {
    /// Fails unless the bucket exists and these credentials may list the folder.
    fn probe(&self) -> Result<()>;

    /// The names directly below `key`. Those of folders have no size.
    fn list(&self, key: &str) -> Result<Vec<(String, Option<u64>)>>;

    fn visit_below(&self, key: &str, visit: &mut dyn FnMut(Object)) -> Result<()>;

    fn find(&self, key: &str) -> Result<Option<Object>>;

    /// Makes a request for each range, several at once. `None` if the object ends too soon.
    fn read(&self, key: &str, ranges: &[Range<u64>]) -> Result<Option<Vec<Bytes>>>;

    /// Passes on one version of the object, in order. `None` if there is none.
    fn read_whole(&self, key: &str, take: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<Option<Object>>;

    fn write(&self, key: &str, bytes: Bytes) -> Result<()>;

    /// Returns the size.
    fn upload(&self, key: &str, file: &File, overwrites: bool) -> Result<u64>;

    /// An object that is already gone counts as removed.
    fn remove(&self, keys: &[String]) -> Result<()>;
}

#[derive(Clone)]
pub(crate) struct Bucket {
    address: Arc<Address>,
    pub requests: Arc<dyn Requests>,
    local: Disk,
    cache: Option<Arc<Cache>>,
}

#[cfg(feature = "object-storage")]
fn requests(address: &Arc<Address>) -> Result<Arc<dyn Requests>> {
    Ok(Arc::new(client::Client(address.clone())))
}

#[cfg(not(feature = "object-storage"))]
fn requests(address: &Arc<Address>) -> Result<Arc<dyn Requests>> {
    Err(crate::Error::unsupported(format!(
        "{} is in a bucket, which this build cannot reach; build firndb with the feature object-storage",
        address.url("")
    )))
}

impl Bucket {
    /// Makes no request.
    pub fn open(url: &str, local: &Disk) -> Result<Self> {
        let address = Arc::new(Address::parse(url)?);
        let cache = Some(Arc::new(Cache::new(local)));
        Ok(Self { requests: requests(&address)?, address, local: local.clone(), cache })
    }

    pub fn url(&self, key: &str) -> String {
        self.address.url(key)
    }

    pub(super) fn uncached(&self) -> Self {
        Self { cache: None, ..self.clone() }
    }

    pub(super) fn limit_cache(&self, bytes: u64) {
        self.cache.iter().for_each(|cache| cache.set_limit(bytes));
    }

    /// Tries all that a database will do, so that a missing permission shows now.
    pub(super) fn prepare(&self, key: &str) -> Result<()> {
        let trial = format!("{key}/0-{}.scratch", LeaseId::random());
        self.requests.probe()?;
        self.requests.write(&trial, Bytes::from_static(b"firndb"))?;
        self.requests.read(&trial, std::slice::from_ref(&(0..1)))?;
        self.requests.remove(&[trial])
    }

    /// A copy of the object as it is now, in a file that vanishes when it is closed.
    pub fn download(&self, key: &str, monitor: &Monitor) -> Result<Option<(File, Object)>> {
        let scratch = format!("{}/{}.scratch", Cache::DIRECTORY, LeaseId::random());
        let mut file = self.local.create_unsynced(&scratch, File::options().read(true).write(true).create_new(true))?;
        self.local.remove(&scratch)?;
        let object = self.requests.read_whole(key, &mut |bytes| {
            monitor.check_cancelled()?;
            self.local.perform(FileOperation::Write, &scratch, |_| file.write_all(bytes))
        })?;
        self.local.perform(FileOperation::Read, &scratch, |_| file.rewind())?;
        Ok(object.map(|object| (file, object)))
    }

    pub(super) fn remove(&self, keys: &[String]) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        self.cache.iter().for_each(|cache| cache.forget(keys.iter().map(|key| self.url(key))));
        self.requests.remove(keys)
    }
}
