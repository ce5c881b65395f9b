//! Proof of life across processes. Table locks, pinned versions, uncommitted files and temporary tables are held under
//! a lease, and end with it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct LeaseId(pub i64);

impl LeaseId {
    pub fn random() -> Self {
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        Self((high.rotate_left(32) ^ low) as i64)
    }

    pub fn parse(text: &str) -> Option<Self> {
        u64::from_str_radix(text, 16).ok().filter(|_| text.len() == 16).map(|id| Self(id as i64))
    }
}

impl std::fmt::Display for LeaseId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// Ends when it is dropped, or when its process dies or is cut off from the catalog.
pub(crate) struct Lease {
    id: LeaseId,
    holder: LeaseId,
    _proof: Box<dyn Send + Sync>,
}

impl Lease {
    pub fn new(id: LeaseId, holder: LeaseId, proof: impl Send + Sync + 'static) -> Self {
        Self { id, holder, _proof: Box::new(proof) }
    }

    pub fn id(&self) -> LeaseId {
        self.id
    }

    /// The same for all that an open database takes, until it is cut off.
    pub fn holder(&self) -> LeaseId {
        self.holder
    }
}
