//! Which partitions make a version of a table.
//!
//! A table is a log. It begins with a checkpoint, or with a fork that names a version of another log, and
//! each later entry changes the set of partitions. A version's [`State`] depends on the log alone, so every
//! process computes the same one.

mod checkpoint;
mod decode;
mod edit;
mod manifest;
mod reclustering;
mod replay;
mod state;
mod statement_id;

use std::fmt;

use serde::{Deserialize, Serialize};

pub(crate) use edit::{Edit, Entry, Summary};
pub(crate) use manifest::{Manifest, Manifests};
pub(crate) use reclustering::{Grid, Reclustering};
pub(crate) use replay::Replay;
pub(crate) use state::{Change, Live, Recent, State};
pub(crate) use statement_id::StatementId;

/// A commit's position in the database's history. Time travel, clones and streams all point at one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Version(pub(crate) u64);

impl Version {
    /// Later than every commit, and still within SQLite's integers.
    pub(crate) const END: Self = Self(i64::MAX as u64);

    pub(crate) fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }
}

impl From<u64> for Version {
    fn from(number: u64) -> Self {
        Self(number)
    }
}

impl From<Version> for u64 {
    fn from(version: Version) -> Self {
        version.0
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A commit's version and time. Both increase strictly across the database.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub version: Version,
    pub micros: i64,
}

/// Names a database, schema, table or any other object for ever. A table's or branch's id also names its log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct ObjectId(pub u64);

impl ObjectId {
    /// The parent of databases.
    pub const ROOT: Self = Self(0);
}
