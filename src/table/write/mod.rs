//! Writing: every change to rows becomes one edit of new partitions and deletions.

mod by_predicate;
#[cfg(feature = "workers")]
mod delegated;
mod load_history;
mod merge;
mod offsets;
mod publish;
mod restore;
mod rewrite;
mod rules;
mod updates;
mod upkeep;
mod writer;

#[cfg(feature = "workers")]
pub(crate) use delegated::{Delegation, Written};
pub(super) use load_history::LoadChange;
pub use merge::Merge;
pub(crate) use rewrite::Rewrite;
pub(crate) use rules::RowRules;
pub(crate) use upkeep::{Backlogs, Growth, keep_up_after_commit, keep_up_with};
pub(crate) use writer::{OnRepeat, TableWriter};
