//! Ties what is read from a file to what is recorded of it, although the file may be written at any time.

use std::fs::File;
use std::hash::Hasher;
use std::io::Seek;
use std::os::unix::fs::FileExt;

use twox_hash::XxHash64;

use super::stage::Stage;
use super::staged_file::{FileState, StagedFile};
use crate::Monitor;
use crate::catalog::LoadedFile;
use crate::error::{Error, ErrorKind, Result};

const MAX_BUFFER_BYTES: u64 = 256 << 10;

pub(crate) struct OpenFile<'a> {
    stage: &'a Stage,
    pub(super) listed: &'a StagedFile,
    /// When it was opened.
    pub(super) state: FileState,
    shows_every_write: bool,
    file: File,
}

impl<'a> OpenFile<'a> {
    /// `None` if it is gone.
    pub fn new(stage: &'a Stage, listed: &'a StagedFile, monitor: &Monitor) -> Result<Option<Self>> {
        let open = |(file, state): (File, FileState)| Self {
            stage,
            listed,
            state,
            shows_every_write: listed.tag.is_some() || state.is_past_its_tick(),
            file,
        };
        Ok(stage.open(listed, monitor)?.map(open))
    }

    pub fn name(&self) -> String {
        self.stage.shown(&self.listed.path)
    }

    fn failed(&self, cause: &std::io::Error) -> Error {
        Error::new(ErrorKind::Io, format!("cannot read {}: {cause}", self.name()))
    }

    /// At the start of the file.
    pub fn reader(&self) -> Result<File> {
        self.file.try_clone().and_then(|mut file| file.rewind().map(|()| file)).map_err(|cause| self.failed(&cause))
    }

    pub(super) fn visit_bytes(&self, monitor: &Monitor, mut visit: impl FnMut(&[u8])) -> Result<()> {
        let (mut buffer, mut offset) = (vec![0; self.state.bytes.clamp(1, MAX_BUFFER_BYTES) as usize], 0);
        while offset < self.state.bytes {
            monitor.check_cancelled()?;
            let length = self.file.read_at(&mut buffer, offset).map_err(|cause| self.failed(&cause))?;
            if length == 0 {
                break;
            }
            visit(&buffer[..length]);
            offset += length as u64;
        }
        Ok(())
    }

    /// The file as load history would record it.
    pub(super) fn content(&self, monitor: &Monitor) -> Result<LoadedFile> {
        let mut hasher = XxHash64::default();
        self.visit_bytes(monitor, |bytes| hasher.write(bytes))?;
        Ok(LoadedFile {
            key: self.stage.key(&self.listed.path),
            checksum: hasher.finish() as i64,
            fingerprint: self.shows_every_write.then(|| self.state.fingerprint()),
            is_partial: false,
        })
    }

    /// Fails unless all that has been read since the file was opened is this content.
    pub(super) fn confirm(&self, content: &LoadedFile, monitor: &Monitor) -> Result<()> {
        if self.stage.is_in_bucket() {
            return Ok(());
        }
        let now = FileState::of(&self.file.metadata().map_err(|cause| self.failed(&cause))?);
        let is_proven = self.shows_every_write && now == self.state;
        // To rename or delete a file changes its state, and does no harm.
        let is_unwritten = (now.bytes, now.modified_micros()) == (self.state.bytes, self.state.modified_micros());
        if is_proven || (is_unwritten && self.content(monitor)?.checksum == content.checksum) {
            return Ok(());
        }
        Err(self.stage.changed(self.listed))
    }
}
