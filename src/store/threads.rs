//! What all who start threads of their own have in common.

use parking_lot::Mutex;

use crate::error::{Error, ErrorKind, Result};

pub(crate) fn no_thread(cause: std::io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot start a thread: {cause}"))
}

/// Threads that start once and never end. A forked child has none of its parent's, so it starts its own.
pub(crate) struct PerProcess<T: 'static>(Mutex<Option<(u32, &'static T)>>);

impl<T> PerProcess<T> {
    pub const fn unstarted() -> Self {
        Self(Mutex::new(None))
    }

    pub fn get_or_start(&self, start: impl FnOnce() -> Result<T>) -> Result<&'static T> {
        let (mut started, process) = (self.0.lock(), std::process::id());
        match started.filter(|(owner, _)| *owner == process) {
            Some((_, threads)) => Ok(threads),
            None => Ok(started.insert((process, Box::leak(Box::new(start()?)))).1),
        }
    }
}
