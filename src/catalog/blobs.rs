//! Where the bytes of partitions and manifests are, and how new ones get there.

use std::collections::HashMap;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use rusqlite::params;

use super::row::Row;
use super::{Catalog, Reader, Writer};
use crate::error::{Error, Result};
use crate::store::{Blob, BlobSink, BlobSource, Lease, LeaseId, Location, SealedBytes};
use crate::types::IndexKey;

pub(crate) const DATA_DIRECTORY: &str = "data";

/// What one transaction may put inline. A load that is cut into many tiny partitions writes files beyond it.
const MAX_INLINE_BYTES_PER_TRANSACTION: u64 = 64 << 20;

/// Blobs that a transaction of this process has written and may want to read back.
#[derive(Default)]
pub(super) struct Uncommitted(Mutex<HashMap<u64, Blob>>);

pub(crate) fn data_file_key(id: u64, lease: LeaseId, extension: &str) -> String {
    format!("{DATA_DIRECTORY}/{id}-{lease}.{extension}")
}

/// The lease under which a data file was written. While it lives, the file may yet be committed.
pub(crate) fn writer_of(file_name: &str) -> Option<LeaseId> {
    LeaseId::parse(file_name.split_once('.')?.0.split_once('-')?.1)
}

impl BlobSource for Catalog {
    fn open_blob(&self, id: u64) -> Result<SealedBytes> {
        let uncommitted = self.uncommitted_blobs.0.lock().get(&id).cloned();
        SealedBytes::open(&self.storage, uncommitted.map_or_else(|| self.read(|reader| reader.blob(id)), Ok)?)
    }
}

/// Committed blobs as the storage has them, whatever this machine's cache holds.
pub(crate) struct Originals(pub Arc<Catalog>);

impl Originals {
    pub fn open_index(&self, key: IndexKey) -> Result<Option<SealedBytes>> {
        self.0.read(|reader| reader.index_blob(key))?.map(|id| self.open_blob(id)).transpose()
    }
}

impl BlobSource for Originals {
    fn open_blob(&self, id: u64) -> Result<SealedBytes> {
        SealedBytes::open(&self.0.storage.uncached(), self.0.read(|reader| reader.blob(id))?)?.fetch_all()
    }
}

impl Catalog {
    /// Where these blobs are, in this order, for a process that has no catalog.
    #[cfg(feature = "workers")]
    pub fn locate_blobs(&self, ids: &[u64]) -> Result<Vec<Blob>> {
        const IDS_AT_ONCE: usize = 64;
        let uncommitted = |id: &u64| Some((*id, self.uncommitted_blobs.0.lock().get(id)?.clone()));
        let mut found: HashMap<u64, Blob> = ids.iter().filter_map(uncommitted).collect();
        self.read(|reader| {
            let sql = format!("{SELECT_BLOBS} IN ({})", ["?"; IDS_AT_ONCE].join(", "));
            for some in ids.chunks(IDS_AT_ONCE) {
                let padded: [i64; IDS_AT_ONCE] = std::array::from_fn(|at| some[at % some.len()] as i64);
                let values = padded.each_ref().map(|id| id as &dyn rusqlite::ToSql);
                found.extend(reader.all(&sql, &values[..], blob_of)?.into_iter().map(|blob| (blob.id, blob)));
            }
            ids.iter().map(|id| found.remove(id).map_or_else(|| reader.blob(*id), Ok)).collect()
        })
    }

    /// A file that vanishes when it is closed, and the path that it had. It is named as a dead writer's, so that a
    /// vacuum deletes it should the process die before it is unlinked.
    pub fn scratch_file(&self) -> Result<(File, PathBuf)> {
        let key = format!("{DATA_DIRECTORY}/0-{}.scratch", LeaseId::random());
        Ok((self.disk.create_unlinked(&key)?, self.disk.path(&key)))
    }
}

const SELECT_BLOBS: &str = "SELECT length, checksums, file, file_offset, inline, id FROM blobs WHERE id";

fn blob_of(row: &Row<'_>) -> Result<Blob> {
    let number = |index: usize| row.get::<_, i64>(index).map(|number| number as u64);
    let location = match row.get(2)? {
        Some(key) => Location::File { key, offset: number(3)? },
        None => Location::Inline(row.get::<_, Vec<u8>>(4)?.into()),
    };
    Ok(Blob { id: number(5)?, length: number(0)?, checksums: row.get(1)?, location })
}

impl Reader {
    pub fn blob(&self, id: u64) -> Result<Blob> {
        let found = self.optional(&format!("{SELECT_BLOBS} = ?"), [id as i64], blob_of)?;
        found.ok_or_else(|| {
            Error::corrupt(format_args!("partition or manifest {id}"), "the catalog does not know where it is")
        })
    }

    pub(super) fn blobs_in_files(&self) -> Result<Vec<Blob>> {
        self.all("SELECT id FROM blobs WHERE file IS NOT NULL", [], |row| self.blob(row.get::<_, i64>(0)? as u64))
    }

    /// The length of every blob, and the file that holds it.
    pub fn all_blobs(&self) -> Result<HashMap<u64, (u64, Option<String>)>> {
        let entry = |row: &Row<'_>| Ok((row.get::<_, i64>(0)? as u64, (row.get::<_, i64>(1)? as u64, row.get(2)?)));
        Ok(self.all("SELECT id, length, file FROM blobs", [], entry)?.into_iter().collect())
    }
}

impl Writer<'_> {
    pub fn delete_blob(&self, id: u64) -> Result<()> {
        self.execute("DELETE FROM blobs WHERE id = ?", [id as i64]).map(drop)
    }

    fn insert_blob(&self, blob: &Blob) -> Result<()> {
        let (file, offset, inline) = match &blob.location {
            Location::Inline(bytes) => (None, 0, Some(&bytes[..])),
            Location::File { key, offset } => (Some(key), *offset as i64, None),
        };
        let values = params![blob.id as i64, blob.length as i64, file, offset, blob.checksums, inline];
        self.execute("INSERT INTO blobs VALUES (?, ?, ?, ?, ?, ?)", values).map(drop)
    }
}

/// The bytes that one transaction has written and not yet committed, and the lease that protects them.
pub(crate) struct Staging {
    catalog: Arc<Catalog>,
    inline_limit: usize,
    lease: Mutex<Option<Lease>>,
    staged: Mutex<Staged>,
}

#[derive(Default)]
struct Staged {
    items: Vec<Item>,
    inline_bytes: u64,
}

enum Item {
    /// Listed before it is written, so that half a file is cleaned up too.
    File(String),
    Blob(Blob),
    Index(IndexKey, u64),
    Moved {
        id: u64,
        key: String,
        offset: u64,
    },
}

impl Staging {
    pub fn new(catalog: &Arc<Catalog>, inline_limit: usize) -> Self {
        Self { catalog: catalog.clone(), inline_limit, lease: Mutex::default(), staged: Mutex::default() }
    }

    /// Taken on first use: a small insert needs none.
    pub fn lease(&self) -> Result<LeaseId> {
        let mut lease = self.lease.lock();
        let held = lease.take().map_or_else(|| self.catalog.new_lease(), Ok)?;
        Ok(lease.insert(held).id())
    }

    /// A point that [`Self::discard_from`] can go back to.
    pub fn mark(&self) -> usize {
        self.staged.lock().items.len()
    }

    /// Deletes what was written since the mark. A file that cannot be deleted now is left for a vacuum.
    pub fn discard_from(&self, mark: usize) {
        let key = |item| if let Item::File(key) = item { Some(key) } else { None };
        _ = self.catalog.storage.remove(&Vec::from_iter(self.release_from(mark).into_iter().filter_map(key)));
    }

    /// Leaves the files alone from now on, because a commit names them or might.
    pub fn hand_over(&self) {
        self.release_from(0);
    }

    fn release_from(&self, mark: usize) -> Vec<Item> {
        let released = self.staged.lock().items.split_off(mark);
        let mut uncommitted = self.catalog.uncommitted_blobs.0.lock();
        for item in &released {
            if let Item::Blob(blob) = item {
                uncommitted.remove(&blob.id);
            }
        }
        released
    }

    /// Moves those of the blobs that are inline into one file, to keep the catalog small.
    pub fn pack(&self, ids: impl IntoIterator<Item = u64>) -> Result<()> {
        let blobs: Vec<Blob> = self.catalog.read(|reader| ids.into_iter().map(|id| reader.blob(id)).collect())?;
        let (mut packed, mut offsets) = (Vec::new(), Vec::new());
        for blob in blobs {
            if let Location::Inline(bytes) = blob.location {
                offsets.push((blob.id, packed.len() as u64));
                packed.extend(bytes);
            }
        }
        if let Some((first, _)) = offsets.first() {
            let key = self.new_file(*first, "pack")?;
            self.catalog.storage.write_new(&key, packed.into())?;
            self.staged.lock().items.extend(offsets.into_iter().map(|(id, offset)| Item::Moved {
                id,
                key: key.clone(),
                offset,
            }));
        }
        Ok(())
    }

    fn new_file(&self, id: u64, extension: &str) -> Result<String> {
        let key = data_file_key(id, self.lease()?, extension);
        self.staged.lock().items.push(Item::File(key.clone()));
        Ok(key)
    }

    /// Takes over a partition, or the index of one, that a worker has stored under this lease.
    #[cfg(feature = "workers")]
    pub fn adopt(&self, blob: Blob, index: Option<IndexKey>) -> Result<()> {
        let id = blob.id;
        match &blob.location {
            Location::Inline(bytes) => self.put_blob(id, index.map_or("parquet", |_| "index"), bytes.clone())?,
            Location::File { key, .. } => {
                self.catalog.uncommitted_blobs.0.lock().insert(id, blob.clone());
                self.staged.lock().items.extend([Item::File(key.clone()), Item::Blob(blob)]);
            }
        }
        self.staged.lock().items.extend(index.map(|key| Item::Index(key, id)));
        Ok(())
    }

    /// Makes the names of the new files durable. Their contents already are.
    pub fn sync(&self) -> Result<()> {
        let has_files = self.staged.lock().items.iter().any(|item| matches!(item, Item::File(_)));
        if has_files { self.catalog.storage.sync_directory(DATA_DIRECTORY) } else { Ok(()) }
    }

    pub fn record(&self, writer: &Writer<'_>) -> Result<()> {
        self.staged.lock().items.iter().try_for_each(|item| match item {
            Item::File(_) => Ok(()),
            Item::Blob(blob) => writer.insert_blob(blob),
            Item::Index(key, blob) => writer.insert_index(*key, *blob),
            Item::Moved { id, key, offset } => {
                let sql = "UPDATE blobs SET file = ?, file_offset = ?, inline = NULL WHERE id = ? AND file IS NULL";
                writer.execute(sql, params![key, *offset as i64, *id as i64]).map(drop)
            }
        })
    }
}

impl BlobSink for Staging {
    fn new_blob_id(&self) -> Result<u64> {
        self.catalog.new_id()
    }

    fn put_index(&self, key: IndexKey, bytes: Bytes) -> Result<()> {
        let id = self.new_blob_id()?;
        self.put_blob(id, "index", bytes)?;
        self.staged.lock().items.push(Item::Index(key, id));
        Ok(())
    }

    fn put_blob(&self, id: u64, extension: &str, bytes: Bytes) -> Result<()> {
        let is_inline = bytes.len() <= self.inline_limit && {
            let mut staged = self.staged.lock();
            staged.inline_bytes += bytes.len() as u64;
            staged.inline_bytes <= MAX_INLINE_BYTES_PER_TRANSACTION
        };
        let blob = match is_inline {
            true => Blob::describe(id, &bytes, Location::Inline(Bytes::copy_from_slice(&bytes))),
            false => self.catalog.storage.write_blob(id, &self.new_file(id, extension)?, bytes)?,
        };
        self.catalog.uncommitted_blobs.0.lock().insert(id, blob.clone());
        self.staged.lock().items.push(Item::Blob(blob));
        Ok(())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // After a fork the files are the parent's, which may still commit them.
        if self.catalog.connections.is_in_own_process() {
            self.discard_from(0);
        }
    }
}
