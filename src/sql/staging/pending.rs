//! Which files a pipe has yet to load.

use std::collections::HashMap;

use super::selection::Selection;
use super::stage::Listing;
use super::staged_file::StagedFile;
use crate::catalog::PipeFile;
use crate::error::Result;

/// What browsers, editors and copying tools call a file until it is complete.
const UNFINISHED_ENDINGS: [&str; 10] =
    [".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".download", ".inprogress", "._copying_", "~"];

pub(crate) fn list_pending(selection: &Selection, takes_new: bool, met: &HashMap<String, PipeFile>) -> Result<Listing> {
    selection.list(&|path| match met.get(&selection.stage.key(path)) {
        None => {
            let path = path.to_lowercase();
            takes_new && !UNFINISHED_ENDINGS.iter().any(|ending| path.ends_with(ending))
        }
        Some(state) => *state == PipeFile::Queued,
    })
}

/// The files that are queued and, with `takes_new`, those that the pipe has not met.
pub(crate) fn pending_files(
    selection: &Selection,
    takes_new: bool,
    met: &HashMap<String, PipeFile>,
) -> Result<Vec<StagedFile>> {
    Ok(list_pending(selection, takes_new, met)?.files)
}
