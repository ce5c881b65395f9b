//! Statement ids.
//!
//! An id carries the version at which its statement began, and a check that ties it to this database. So a
//! query can be named in `AT(STATEMENT => …)` although it wrote nothing to the catalog.

use std::fmt;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Version;

/// Marks a statement that ran others, such as CALL. Its version is the one at which it ended.
const RAN_OTHERS: u8 = 0x80;

/// That mark and the version in six bytes, six at random, and four of check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct StatementId(pub [u8; 16]);

impl StatementId {
    pub fn new(began_at: Version, database_identity: i64) -> Self {
        let mut bytes = [0; 16];
        bytes[..6].copy_from_slice(&began_at.0.to_be_bytes()[2..]);
        bytes[6..12].copy_from_slice(&Uuid::new_v4().as_bytes()[..6]);
        Self(bytes).checked(database_identity)
    }

    /// `None` unless this database issued the id.
    pub fn parse(text: &str, database_identity: i64) -> Option<Self> {
        let id = Self(Uuid::try_parse(text).ok()?.into_bytes());
        (id == id.checked(database_identity)).then_some(id)
    }

    pub fn began_at(self) -> Version {
        Version((u128::from_be_bytes(self.0) << 1 >> 81) as u64)
    }

    pub fn having_run_others(mut self, database_identity: i64) -> Self {
        self.0[0] |= RAN_OTHERS;
        self.checked(database_identity)
    }

    pub fn ran_others(self) -> bool {
        self.0[0] & RAN_OTHERS != 0
    }

    fn checked(mut self, database_identity: i64) -> Self {
        let check = crc32fast::hash(&[&self.0[..12], &database_identity.to_le_bytes()].concat());
        self.0[12..].copy_from_slice(&check.to_le_bytes());
        self
    }
}

impl fmt::Display for StatementId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Uuid::from_bytes(self.0).fmt(f)
    }
}
