//! The service's duty to load the files that arrive for pipes.
//!
//! What it holds in memory only tells it when to look. The catalog decides, under the table's lock, whether a file
//! is still to be loaded, so restarts and further servers load nothing twice.

use std::collections::{BTreeMap, HashMap};

use crate::catalog::{Lineage, ObjectKind, PipeFile, PipeState, Reader};
use crate::error::{ErrorKind, Result};
use crate::service::Duty;
use crate::sql::staging::{Directories, OpenForWriting, Selection, StagedFile, list_pending};
use crate::version::{ObjectId, Version};
use crate::{Database, Monitor, Session};

/// How long a file must have stayed as it is.
const SETTLING_MICROS: i64 = 3_000_000;
const MAX_FILES_PER_BATCH: usize = 2000;
const MAX_BYTES_PER_BATCH: u64 = 256 << 20;

#[derive(Default)]
pub(super) struct Pipes {
    watches: BTreeMap<ObjectId, Watch>,
    looked_at: Version,
    /// The last error of each pipe, so that one which persists is reported once.
    complaints: HashMap<ObjectId, String>,
}

struct Watch {
    pipe: Lineage,
    selection: Selection,
    met: HashMap<String, PipeFile>,
    directories: Directories,
    /// By path, each with the time since which it has been seen to stay as it is.
    pending: BTreeMap<String, (StagedFile, i64)>,
}

impl Duty for Pipes {
    fn take_turn(&mut self, database: &Database, monitor: &Monitor) -> Result<bool> {
        self.refresh(database, monitor)?;
        let mut has_loaded = false;
        for watch in self.watches.values_mut() {
            monitor.check_cancelled()?;
            has_loaded |=
                report(&mut self.complaints, &watch.pipe.clone(), watch.take_turn(database, monitor))? == Some(true);
        }
        Ok(has_loaded)
    }
}

/// One pipe's failure must not stop the others. It is tried again at the next turn.
fn report<T>(complaints: &mut HashMap<ObjectId, String>, pipe: &Lineage, outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Ok(value) => return Ok(Some(value)),
        Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
        Err(error) if error.kind() == ErrorKind::Locked => {}
        Err(error) if complaints.insert(pipe.object.id, error.to_string()) == Some(error.to_string()) => {}
        Err(error) => tracing::warn!("pipe {} cannot load: {error}", pipe.full_name()),
    }
    Ok(None)
}

impl Pipes {
    fn refresh(&mut self, database: &Database, monitor: &Monitor) -> Result<()> {
        let catalog = &database.engine().catalog;
        let version = catalog.read(Reader::head)?.version;
        if version == self.looked_at {
            return Ok(());
        }
        let pipes =
            database.autocommit(|it| it.directory(|directory| directory.list(None, ObjectKind::Pipe, false)))?;
        let mut earlier = std::mem::take(&mut self.watches);
        for pipe in pipes {
            if pipe.pipe_definition()?.state != PipeState::Running {
                continue;
            }
            let selection = Session::for_pipe(database, &pipe, monitor).and_then(|mut it| it.pipe_ends(&pipe));
            let (Some((_, selection)), id) = (report(&mut self.complaints, &pipe, selection)?, pipe.object.id) else {
                continue;
            };
            let is_same =
                |watch: &Watch| watch.pipe.object == pipe.object && watch.selection.identity() == selection.identity();
            let watch = match earlier.remove(&id).filter(is_same) {
                Some(watch) => Watch { pipe, ..watch },
                None => {
                    let met = catalog.read(|reader| reader.pipe_files(id))?;
                    Watch { pipe, selection, met, directories: Directories::default(), pending: BTreeMap::new() }
                }
            };
            self.watches.insert(id, watch);
        }
        self.looked_at = version;
        Ok(())
    }
}

impl Watch {
    /// Returns whether it was done with any file.
    fn take_turn(&mut self, database: &Database, monitor: &Monitor) -> Result<bool> {
        let now = database.engine().catalog.clock.now_micros();
        if !self.directories.are_unchanged() {
            let listing = list_pending(&self.selection, self.pipe.pipe_definition()?.auto_ingest, &self.met)?;
            let mut earlier = std::mem::take(&mut self.pending);
            // An object is complete as soon as it is listed, and a bucket is listed at every turn.
            earlier.retain(|_, _| !self.selection.stage.is_in_bucket());
            let watched = |file: StagedFile| (file.path.clone(), earlier.remove(&file.path).unwrap_or((file, now)));
            (self.pending, self.directories) = (listing.files.into_iter().map(watched).collect(), listing.directories);
        }
        let batch = self.complete_files(now)?;
        if batch.is_empty() {
            return Ok(false);
        }
        let done = Session::for_pipe(database, &self.pipe, monitor)?.run_pipe(&self.pipe, batch)?;
        for path in &done {
            self.pending.remove(path);
            self.met.insert(self.selection.stage.key(path), PipeFile::Done);
        }
        if !done.is_empty() {
            tracing::info!(files = done.len(), "ran pipe {}", self.pipe.full_name());
        }
        Ok(!done.is_empty())
    }

    /// The next files that have settled, and that no process is writing.
    fn complete_files(&mut self, now: i64) -> Result<Vec<StagedFile>> {
        let (stage, mut batch, mut bytes) = (&self.selection.stage, Vec::new(), 0);
        let being_written = std::cell::LazyCell::new(|| OpenForWriting::in_stage(stage));
        for (file, since) in self.pending.values_mut() {
            let present = if stage.is_in_bucket() { Some(file.clone()) } else { stage.look_again(file)? };
            let Some(present) = present else { continue };
            if present.state != file.state {
                (*file, *since) = (present, now);
            }
            // The file's own time may come from another machine's clock, which may be ahead of ours.
            let has_settled = now.saturating_sub(file.state.arrived_micros().min(*since)) >= SETTLING_MICROS;
            if stage.is_internal || stage.is_in_bucket() || (has_settled && !being_written.holds(file)) {
                bytes += file.state.bytes;
                batch.push(file.clone());
            }
            if batch.len() == MAX_FILES_PER_BATCH || bytes >= MAX_BYTES_PER_BATCH {
                break;
            }
        }
        Ok(batch)
    }
}
