//! Writing: every change to rows becomes one edit of new partitions and deletions.

mod by_predicate;
mod merge;
mod publish;
mod restore;
mod rules;
mod upkeep;
mod writer;

pub use merge::Merge;
pub(super) use rules::RowRules;
pub(super) use upkeep::keep_up;
pub(crate) use writer::{OnRepeat, TableWriter};
