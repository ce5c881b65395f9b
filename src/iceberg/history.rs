//! What an export holds so far, in a checksummed file beside each metadata file.
//!
//! The next snapshot is built from this, so Iceberg's own files are only ever written.

use serde::{Deserialize, Serialize};

use super::directory::{ExportDirectory, METADATA};
use super::manifest::Manifest;
use super::metadata::sequence_of;
use super::schema::Field;
use crate::error::{Error, ErrorKind, Result};
use crate::store::FileOperation;
use crate::version::{ObjectId, Version};

const HEADER: &[u8] = b"firndb export 1\n";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct History {
    /// Each one's id is its position.
    pub schemas: Vec<Vec<Field>>,
    pub snapshots: Vec<Snapshot>,
    /// Those of the last snapshot.
    pub manifests: Vec<Manifest>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Snapshot {
    pub id: i64,
    /// Counts from 1, and is also the number of the metadata file that added it.
    pub sequence: u64,
    pub millis: i64,
    pub schema_id: usize,
    pub manifest_list: String,
    pub summary: Vec<(String, String)>,
    pub table: ObjectId,
    pub table_name: String,
    pub version: Version,
    pub rows: u64,
}

pub(super) fn history_key(sequence: u64) -> String {
    format!("{METADATA}/v{sequence}.firndb")
}

impl History {
    /// Goes by the last metadata file, which after a crash can be ahead of the version hint.
    pub fn read(directory: &ExportDirectory) -> Result<Self> {
        let names = directory.disk.list_if_present(METADATA)?;
        let Some(sequence) = names.iter().filter_map(|name| sequence_of(name)).max() else {
            return Ok(Self::default());
        };
        let key = history_key(sequence);
        let bytes = match directory.disk.perform(FileOperation::Read, &key, |path| std::fs::read(path)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            bytes => bytes?,
        };
        Self::decode(&bytes).ok_or_else(|| {
            let cause = format!("another program has changed the export, or {}", directory.disk.path(&key).display());
            Error::new(ErrorKind::Conflict, format!("{cause} is damaged; DROP EXPORT, or export to another directory"))
        })
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (body, checksum) = bytes.strip_prefix(HEADER)?.split_last_chunk()?;
        (crc32fast::hash(body) == u32::from_le_bytes(*checksum)).then(|| postcard::from_bytes(body).ok())?
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        let body = postcard::to_stdvec(self).map_err(Error::internal)?;
        Ok([HEADER, &body, &crc32fast::hash(&body).to_le_bytes()].concat())
    }

    /// The id of the schema with these fields, which is added if it is new.
    pub fn schema_id(&mut self, fields: &[Field]) -> usize {
        self.schemas.iter().position(|known| known == fields).unwrap_or_else(|| {
            self.schemas.push(fields.to_vec());
            self.schemas.len() - 1
        })
    }
}
