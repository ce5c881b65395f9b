//! The record of where a database's data files are.

use rusqlite::params;

use super::{DATA_DIRECTORY, Reader, Writer};
use crate::error::{Error, Result};
use crate::store::{Disk, LeaseId, Storage};

/// A random folder, so that databases given the same address never take each other's files for orphans.
pub(super) struct Place {
    address: String,
    folder: String,
}

impl Place {
    pub fn prepare(address: &str, local: &Disk) -> Result<Self> {
        let place = Self { address: Storage::open(address, local)?.address(), folder: LeaseId::random().to_string() };
        place.open(local)?.prepare(DATA_DIRECTORY).map(|()| place)
    }

    pub fn open(&self, local: &Disk) -> Result<Storage> {
        Storage::open(&format!("{}/{}", self.address.trim_end_matches('/'), self.folder), local)
    }
}

impl Reader {
    pub(super) fn place(&self) -> Result<Option<Place>> {
        let sql = "SELECT address, folder FROM storage";
        self.optional(sql, [], |row| Ok(Place { address: row.get(0)?, folder: row.get(1)? }))
    }

    /// Refuses an address that is not the one on record.
    pub(super) fn storage(&self, expected: Option<&str>, local: &Disk) -> Result<Storage> {
        let place = self.place()?;
        if let Some(expected) = expected {
            let expected = Storage::open(expected, local)?.address();
            let actual = place.as_ref().map_or("its own directory", |place| &place.address);
            if actual.trim_end_matches('/') != expected.trim_end_matches('/') {
                return Err(Error::invalid(format!(
                    "this database keeps its files in {actual}, not in {expected}; leave the storage out, as it is remembered"
                )));
            }
        }
        place.map_or_else(|| Ok(Storage::Directory(local.clone())), |place| place.open(local))
    }
}

impl Writer<'_> {
    pub(super) fn set_storage(&self, place: Option<&Place>) -> Result<()> {
        self.execute("DELETE FROM storage", [])?;
        let Some(Place { address, folder }) = place else { return Ok(()) };
        self.execute("INSERT INTO storage VALUES (?, ?)", params![address, folder]).map(drop)
    }
}
