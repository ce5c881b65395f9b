//! The things that have names: what is recorded about each kind, and how a name is resolved at a version.

pub(super) mod clustering;
pub(super) mod directory;
pub(super) mod dynamic;
pub(super) mod known;
pub(super) mod lineage;
pub(super) mod object;
pub(super) mod routine;
mod rows;
pub(super) mod search;
pub(super) mod stage;
pub(super) mod task;
pub(super) mod task_graph;
