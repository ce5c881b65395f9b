//! Moves users' files in and out: stages, loads, unloads and pipes.
//!
//! `sql/loading/` resolves names and compiles expressions, and hands over a plan. A load's record of its files commits
//! with its rows, so each file loads once whatever fails.

mod content;
mod decode;
mod in_bucket;
mod in_directory;
mod load;
mod open_files;
mod pending;
mod read_ahead;
mod selection;
mod shape;
mod stage;
mod staged_file;
mod transfer;
mod unload;
mod upload;
mod validate;

pub(crate) use content::OpenFile;
pub(crate) use decode::{Decoding, METADATA_COLUMNS};
pub(crate) use in_directory::Directories;
pub(crate) use load::{LoadOptions, LoadPlan, OnError, load, load_for_pipe};
pub(crate) use open_files::OpenForWriting;
pub(crate) use pending::{list_pending, pending_files};
pub(crate) use selection::Selection;
pub(crate) use shape::Compute;
pub(crate) use stage::{Stage, checked_url};
pub(crate) use staged_file::StagedFile;
pub(crate) use transfer::{PutOptions, get, md5_sums, put};
pub(crate) use unload::{UnloadOptions, unload};
pub(crate) use validate::{first_rows, visit_errors};
