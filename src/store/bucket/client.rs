//! Our requests, as calls of the library `object_store`, which signs and retries them.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{
    Attribute, Attributes, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, PutMultipartOptions,
    PutOptions, PutPayload,
};

use super::address::Address;
use super::failure::Failure;
use super::{Object, Requests, connect};
use crate::error::{Error, ErrorKind, Result};
use crate::store::{LeaseId, wait_for};

const READS_AT_ONCE: usize = 8;
/// Whole files move in parts, so that neither memory nor the time of a request grows with them.
const PART_BYTES: u64 = 8 << 20;
const PARTS_AT_ONCE: usize = 4;
const MAX_PARTS: u64 = 10_000;
/// Names the metadata by which an upload knows its own object.
const UPLOAD_MARK: &str = "firndbupload";

pub(super) struct Client(pub Arc<Address>);

/// One key, ready for requests.
struct Target<'a> {
    address: &'a Address,
    store: Arc<dyn ObjectStore>,
    key: &'a str,
    path: Path,
}

enum Part {
    Found(Bytes, ObjectMeta),
    PastTheEnd,
    Missing,
}

fn parts(bytes: Range<u64>, part_bytes: u64) -> impl Iterator<Item = Range<u64>> {
    bytes.clone().step_by(part_bytes as usize).map(move |start| start..bytes.end.min(start + part_bytes))
}

impl Client {
    fn path(&self, key: &str) -> Result<Path> {
        Path::parse(format!("{}{key}", self.0.folder)).map_err(|_| {
            Error::invalid(format!(
                "{:?} cannot be the name of an object; leave out control characters",
                self.0.url(key)
            ))
        })
    }

    fn target<'a>(&'a self, key: &'a str) -> Result<Target<'a>> {
        Ok(Target { address: &self.0, path: self.path(key)?, store: connect::store(&self.0)?, key })
    }

    fn object(&self, meta: ObjectMeta) -> Object {
        Object {
            key: meta.location.as_ref().strip_prefix(&self.0.folder).unwrap_or_default().to_owned(),
            bytes: meta.size,
            modified_seconds: meta.last_modified.timestamp(),
            tag: meta.e_tag.map(|tag| tag.trim_matches('"').to_owned()),
        }
    }
}

impl Target<'_> {
    fn failed(&self, action: &str, error: &object_store::Error) -> Error {
        Failure::of(error).explain(action, self.address, self.key)
    }

    fn fault(&self, kind: ErrorKind, what: impl std::fmt::Display) -> Error {
        Error::new(kind, format!("{} {what}", self.address.url(self.key)))
    }

    async fn head(&self) -> Result<Option<(ObjectMeta, Attributes)>> {
        match self.store.get_opts(&self.path, GetOptions { head: true, ..GetOptions::default() }).await {
            Ok(found) => Ok(Some((found.meta, found.attributes))),
            Err(error) if Failure::of(&error).is_missing_object() => Ok(None),
            Err(error) => Err(self.failed("read", &error)),
        }
    }

    /// Gives less if the object ends within the range.
    async fn part(&self, range: Range<u64>) -> Result<Part> {
        let read = async {
            let options = GetOptions { range: Some(range.into()), ..GetOptions::default() };
            let found = self.store.get_opts(&self.path, options).await?;
            let meta = found.meta.clone();
            Ok(Part::Found(found.bytes().await?, meta))
        };
        read.await.or_else(|error: object_store::Error| match Failure::of(&error) {
            failure if failure.is_past_the_end() => Ok(Part::PastTheEnd),
            failure if failure.is_missing_object() => Ok(Part::Missing),
            _ => Err(self.failed("read", &error)),
        })
    }

    async fn read_whole(&self, take: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<Option<ObjectMeta>> {
        let changed = || self.fault(ErrorKind::Conflict, "changed while it was read; try again");
        let (start, meta) = match self.part(0..PART_BYTES).await {
            Ok(Part::Found(bytes, meta)) => (bytes, meta),
            Ok(Part::Missing) => return Ok(None),
            // An empty object has no range to give, which servers say in various ways.
            outcome => match self.head().await? {
                Some((meta, _)) if meta.size > 0 => return Err(outcome.err().unwrap_or_else(changed)),
                found => return Ok(found.map(|(meta, _)| meta)),
            },
        };
        take(&start)?;
        let rest = stream::iter(parts(start.len() as u64..meta.size, PART_BYTES));
        let mut rest = rest.map(|range| self.part(range)).buffered(PARTS_AT_ONCE);
        while let Some(part) = rest.try_next().await? {
            match part {
                Part::Found(bytes, now) if now == meta => take(&bytes)?,
                _ => return Err(changed()),
            }
        }
        drop(rest);
        Ok(Some(meta))
    }

    async fn upload(&self, file: &File, size: u64, overwrites: bool, attributes: Attributes) -> Result<()> {
        let taken = || self.fault(ErrorKind::AlreadyExists, "already exists; use another path");
        let payload = |range: Range<u64>| {
            let mut bytes = vec![0; (range.end - range.start) as usize];
            let read = file.read_exact_at(&mut bytes, range.start).map(|()| PutPayload::from(bytes));
            read.map_err(|cause| self.fault(ErrorKind::Io, format_args!("cannot be read from its source: {cause}")))
        };
        if size <= PART_BYTES {
            let mode = if overwrites { PutMode::Overwrite } else { PutMode::Create };
            let options = PutOptions { mode, attributes, ..PutOptions::default() };
            return match self.store.put_opts(&self.path, payload(0..size)?, options).await {
                Err(object_store::Error::AlreadyExists { .. }) => Err(taken()),
                outcome => outcome.map(drop).map_err(|error| self.failed("write", &error)),
            };
        }
        // The library cannot make an upload in parts conditional.
        if !overwrites && self.head().await?.is_some() {
            return Err(taken());
        }
        let failed = |error| self.failed("write", &error);
        let options = PutMultipartOptions { attributes, ..PutMultipartOptions::default() };
        let mut upload = self.store.put_multipart_opts(&self.path, options).await.map_err(failed)?;
        let send_all = async {
            let send = |range| {
                let sending = payload(range).map(|part| upload.put_part(part));
                async move { sending?.await.map_err(failed) }
            };
            let ranges = stream::iter(parts(0..size, PART_BYTES.max(size.div_ceil(MAX_PARTS))));
            ranges.map(send).buffered(PARTS_AT_ONCE).try_collect::<()>().await?;
            upload.complete().await.map(drop).map_err(failed)
        };
        let outcome = send_all.await;
        if outcome.is_err() {
            _ = upload.abort().await;
        }
        outcome
    }
}

impl Requests for Client {
    fn probe(&self) -> Result<()> {
        let target = self.target("")?;
        let first = wait_for(async { target.store.list(Some(&target.path)).try_next().await })?;
        first.map(drop).map_err(|error| target.failed("list", &error))
    }

    fn list(&self, key: &str) -> Result<Vec<(String, Option<u64>)>> {
        let target = self.target(key)?;
        let listing = wait_for(target.store.list_with_delimiter(Some(&target.path)))?;
        let listing = listing.map_err(|error| target.failed("list", &error))?;
        let files = listing.objects.iter().map(|object| (&object.location, Some(object.size)));
        let all = files.chain(listing.common_prefixes.iter().map(|folder| (folder, None)));
        Ok(all.filter_map(|(path, size)| Some((path.filename()?.to_owned(), size))).collect())
    }

    fn visit_below(&self, key: &str, visit: &mut dyn FnMut(Object)) -> Result<()> {
        let target = self.target(key)?;
        let visit_all = async {
            let mut listing = target.store.list(Some(&target.path));
            while let Some(meta) = listing.try_next().await? {
                // Some programs mark a folder with an empty object of its name.
                if meta.location != target.path {
                    visit(self.object(meta));
                }
            }
            Ok(())
        };
        wait_for(visit_all)?.map_err(|error| target.failed("list", &error))
    }

    fn find(&self, key: &str) -> Result<Option<Object>> {
        Ok(wait_for(self.target(key)?.head())??.map(|(meta, _)| self.object(meta)))
    }

    fn read(&self, key: &str, ranges: &[Range<u64>]) -> Result<Option<Vec<Bytes>>> {
        let target = &self.target(key)?;
        let read = |range: Range<u64>| async move {
            match target.part(range.clone()).await? {
                Part::Found(bytes, _) if bytes.len() as u64 == range.end - range.start => Ok(Some(bytes)),
                Part::Missing => Err(target.fault(ErrorKind::NotFound, "does not exist")),
                _ => Ok(None),
            }
        };
        let parts: Vec<_> = wait_for(stream::iter(ranges.to_vec()).map(read).buffered(READS_AT_ONCE).try_collect())??;
        Ok(parts.into_iter().collect())
    }

    fn read_whole(&self, key: &str, take: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<Option<Object>> {
        Ok(wait_for(self.target(key)?.read_whole(take))??.map(|meta| self.object(meta)))
    }

    fn write(&self, key: &str, bytes: Bytes) -> Result<()> {
        let target = self.target(key)?;
        // Not conditional, or a retry would be refused by its own first attempt.
        wait_for(target.store.put(&target.path, bytes.into()))?
            .map(drop)
            .map_err(|error| target.failed("write", &error))
    }

    fn upload(&self, key: &str, file: &File, overwrites: bool) -> Result<u64> {
        let (target, name) = (self.target(key)?, Attribute::Metadata(UPLOAD_MARK.into()));
        let unreadable = |cause| target.fault(ErrorKind::Io, format_args!("cannot be read from its source: {cause}"));
        let size = file.metadata().map_err(unreadable)?.len();
        let mark = Attributes::from_iter([(name.clone(), LeaseId::random().to_string())]);
        let Err(error) = wait_for(target.upload(file, size, overwrites, mark.clone()))? else { return Ok(size) };
        // An attempt whose reply was lost may have taken effect, and made the retry fail.
        match wait_for(target.head())? {
            Ok(Some((_, found))) if found.get(&name) == mark.get(&name) => Ok(size),
            _ => Err(error),
        }
    }

    fn remove(&self, keys: &[String]) -> Result<()> {
        let Some(first) = keys.first() else { return Ok(()) };
        let target = self.target(if keys.len() == 1 { first } else { "" })?;
        let paths = keys.iter().map(|key| self.path(key)).collect::<Result<Vec<_>>>()?;
        let remove_all = async {
            let mut outcomes = target.store.delete_stream(stream::iter(paths).map(Ok).boxed());
            while let Some(outcome) = outcomes.next().await {
                match outcome {
                    Err(error) if Failure::of(&error).is_missing_bucket() => return Err(error),
                    Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
                    Err(error) => return Err(error),
                }
            }
            Ok(())
        };
        let action = if keys.len() == 1 { "delete" } else { "delete from" };
        wait_for(remove_all)?.map_err(|error| target.failed(action, &error))
    }
}
