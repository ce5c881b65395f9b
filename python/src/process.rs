//! Keeps what one process opened from being used by its forked children.

use crate::error::{Exception, Result};

/// A child has copies of its parent's locks and files but none of its threads, so it neither uses nor drops the value.
pub struct InProcess<T> {
    /// Empty only while it is dropped.
    value: Option<T>,
    process: u32,
}

impl<T> InProcess<T> {
    pub fn new(value: T) -> Self {
        Self { value: Some(value), process: std::process::id() }
    }

    pub fn get(&self) -> Result<&T> {
        self.value.as_ref().filter(|_| self.process == std::process::id()).ok_or_else(|| {
            Exception::misuse("this connection was opened before the process forked; connect again in the child")
        })
    }
}

impl<T> Drop for InProcess<T> {
    fn drop(&mut self) {
        if self.process != std::process::id() {
            std::mem::forget(self.value.take());
        }
    }
}
