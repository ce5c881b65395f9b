//! Tables: reading, writing, history and the objects around them.
//!
//! Every operation is a method of a [`Statement`] inside a [`Transaction`]. The public handles in `api` and
//! the SQL layer both call those, so there is one scan, one write path and one commit.

mod api;
mod dynamic;
mod engine;
mod history;
mod objects;
#[cfg(feature = "workers")]
mod outpost;
mod read;
mod sort;
mod statement;
mod stream;
mod transaction;
mod write;

pub use api::{Database, IntoBatch, ObjectInfo, Outcome, Publish, RefInfo, Stream, StreamSpec, Table, VersionInfo};
pub(crate) use dynamic::{is_unchanged, kept_start, read_only};
pub use engine::Options;
pub(crate) use engine::{Engine, ExpressionContext, RowExpression};
pub use history::At;
pub(crate) use history::{Point, oldest_readable, version_before};
pub(crate) use objects::{Alteration, CloneScope, NewObject, SearchChoice, TermSpec, check_step};
pub use objects::{ClusterKey, TableSpec};
pub(crate) use read::{Absorber, ColumnFacts, Demand, Rows, ScanPlan, ScanWork, Source, Task};
pub use read::{Batches, ChangeKind, Changes, Scan, Snapshot};
pub(crate) use sort::Sorter;
pub(crate) use statement::Statement;
pub(crate) use stream::{Pending, stale, stale_after, stream_starts};
pub use transaction::Transaction;
pub use write::Merge;
pub(crate) use write::{OnRepeat, Rewrite, RowRules, TableWriter, keep_up_after_commit};
#[cfg(feature = "workers")]
pub(crate) use {
    outpost::{Allowance, Outpost},
    read::{Piece, Portion},
    write::{Delegation, Written},
};
