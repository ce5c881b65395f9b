//! Shredding: the frequent paths of semi-structured columns get statistics, and a compact copy of their values.
//!
//! The documents stay whole, and a path that has no copy in some block is read from them. So what is shredded decides
//! only how much a scan reads, and each row group may shred other paths. A path without statistics is unknown.

mod choice;
mod map;
mod measure;
mod shred;
mod stats;
mod stored;
mod verify;

pub(super) use choice::PathChoice;
pub(crate) use map::PathMap;
pub(super) use shred::ShreddedRowGroup;
use stats::PathStats;
pub(super) use stored::{DIRECTORY_KEY, Directory, DirectoryWriter, PathBlock, values_at};
