//! Creating, cloning, altering and dropping objects.
//!
//! Each operation checks what it can against the statement's version, for early and clear errors, and checks
//! again inside the commit, where nothing else can interfere.

mod alter;
mod clone;
mod cluster_key;
mod columns;
mod constraints;
mod create;
mod drop;
mod hidden;
mod references;
mod search;
mod spec;
mod task;

pub(super) use alter::update_object;
pub(crate) use clone::CloneScope;
pub use cluster_key::ClusterKey;
pub(crate) use cluster_key::TermSpec;
pub(crate) use columns::Alteration;
pub(crate) use create::{NewObject, check_step};
pub(crate) use search::SearchChoice;
pub use spec::TableSpec;
