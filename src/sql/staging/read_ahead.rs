//! Reads several files at once, and hands over their rows file by file, in order and in bounded memory.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crossbeam::channel::{Receiver, Sender, bounded, unbounded};

use super::content::OpenFile;
use super::decode::Decoding;
use super::shape::{Part, Shaping};
use super::stage::Stage;
use super::staged_file::StagedFile;
use crate::catalog::{LoadedFile, RejectedRow};
use crate::error::{Error, ErrorKind, Result};
use crate::store::no_thread;

const PARTS_AHEAD: usize = 2;
const FILES_AHEAD_PER_THREAD: usize = 2;

/// A file to read, unless it proves to have one of the contents that are loaded.
pub(super) struct Candidate {
    pub file: StagedFile,
    pub loaded_checksums: Vec<i64>,
}

pub(super) struct Reading<'a> {
    pub stage: &'a Stage,
    pub decoding: &'a Decoding,
    pub shaping: Shaping<'a>,
    pub threads: usize,
    /// A file that has changed since it was listed counts as gone.
    pub only_as_listed: bool,
}

pub(super) enum Ending {
    Gone,
    AlreadyLoaded(LoadedFile),
    /// With its size.
    Read(LoadedFile, u64),
    /// The file as a whole cannot be read. Its parts so far are worthless.
    Faulty(RejectedRow),
}

enum Message {
    Part(Part),
    End(Result<Ending>),
}

/// One file's parts, as they are read.
pub(super) struct Parts {
    messages: Receiver<Message>,
    ending: Option<Result<Ending>>,
}

impl Iterator for Parts {
    type Item = Part;

    fn next(&mut self) -> Option<Part> {
        match self.messages.recv().ok()? {
            Message::Part(part) => return Some(part),
            Message::End(ending) => self.ending = Some(ending),
        }
        None
    }
}

impl Parts {
    /// For when they have all been taken.
    pub fn ending(self) -> Result<Ending> {
        self.ending.unwrap_or_else(|| Err(Error::internal("a file's reader stopped early")))
    }
}

impl Reading<'_> {
    /// Stops early if `consume` returns false.
    pub fn each_file(
        &self,
        candidates: &[Candidate],
        mut consume: impl FnMut(&StagedFile, Parts) -> Result<bool>,
    ) -> Result<()> {
        std::thread::scope(|scope| {
            let (jobs, queue) = unbounded::<(&Candidate, Sender<Message>)>();
            for queue in std::iter::repeat_n(queue, self.threads.min(candidates.len())) {
                let work = move || queue.iter().for_each(|(candidate, messages)| self.send(candidate, &messages));
                let thread = std::thread::Builder::new().name("firndb-load".into()).spawn_scoped(scope, work);
                thread.map_err(no_thread)?;
            }
            let (mut unstarted, mut started) = (candidates.iter(), VecDeque::new());
            loop {
                for candidate in unstarted.by_ref().take(self.threads * FILES_AHEAD_PER_THREAD - started.len()) {
                    let (sender, messages) = bounded(PARTS_AHEAD);
                    jobs.send((candidate, sender)).map_err(Error::internal)?;
                    started.push_back((&candidate.file, Parts { messages, ending: None }));
                }
                let Some((file, parts)) = started.pop_front() else { return Ok(()) };
                self.decoding.options.monitor.check_cancelled()?;
                if !consume(file, parts)? {
                    return Ok(());
                }
            }
        })
    }

    fn send(&self, candidate: &Candidate, messages: &Sender<Message>) {
        let ending = catch_unwind(AssertUnwindSafe(|| self.read(candidate, messages)));
        // If this fails, nobody wants the file any more.
        _ = messages.send(Message::End(ending.unwrap_or_else(|_| Err(Error::internal("a file's reader panicked")))));
    }

    fn read(&self, candidate: &Candidate, messages: &Sender<Message>) -> Result<Ending> {
        let (listed, monitor) = (&candidate.file, &self.decoding.options.monitor);
        let faulty = |error: Error| match error.kind() {
            ErrorKind::Cancelled | ErrorKind::Conflict | ErrorKind::Internal => Err(error),
            _ => Ok(Ending::Faulty(RejectedRow {
                path: listed.path.clone(),
                message: error.to_string(),
                ..Default::default()
            })),
        };
        let file = match OpenFile::new(self.stage, listed, monitor) {
            Ok(Some(file)) if !self.only_as_listed || file.state == listed.state => file,
            Ok(_) => return Ok(Ending::Gone),
            // An outage is no fault of the file, and a pipe would never try it again.
            Err(error) if self.stage.is_in_bucket() => return Err(error),
            Err(error) => return faulty(error),
        };
        let content = match file.content(monitor) {
            Ok(content) => content,
            Err(error) => return faulty(error),
        };
        if candidate.loaded_checksums.contains(&content.checksum) {
            return Ok(Ending::AlreadyLoaded(content));
        }
        let mut own_failure = None;
        let outcome = self.decoding.read(&file, Some(&content), &mut |decoded| {
            let part = self.shaping.shape(&listed.path, decoded);
            let sent = part.and_then(|part| messages.send(Message::Part(part)).map_err(Error::internal));
            sent.inspect_err(|error| own_failure = Some(error.clone()))
        });
        own_failure.map_or_else(|| file.confirm(&content, monitor), Err)?;
        outcome.map_or_else(faulty, |()| Ok(Ending::Read(content, file.state.bytes)))
    }
}
