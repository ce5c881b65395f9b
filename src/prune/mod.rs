//! Decides which rows a filter keeps, and which zones can be skipped or kept whole from statistics alone.
//!
//! Keeping a zone needlessly costs time; skipping one wrongly loses rows. So whenever the statistics are
//! missing or inconclusive, the zone is kept. A zone is a manifest, a partition or a block.

mod benchmark;
mod filter;
mod key_set;
mod partitions;
mod predicate;
mod rows;
mod search;
mod span;
mod verdict;

pub use benchmark::time_pruning_a_million_partitions;
pub(crate) use filter::{Condition, Filter, Test};
pub(crate) use key_set::KeySet;
pub(crate) use partitions::{Candidate, select_partitions};
pub(crate) use predicate::Comparison;
pub use predicate::{ColumnRef, Predicate, col};
use search::Occurrence;
pub(crate) use span::Span;
pub(crate) use verdict::{Verdict, ZoneStats};
