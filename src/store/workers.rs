//! The threads that encode, decode and sync.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use crossbeam::channel::{Receiver, Sender, bounded, unbounded};

use crate::error::{Error, Result};

type Job = Box<dyn FnOnce() + Send>;

/// Threads start on first use and end with the last clone. A job must never wait for another job.
#[derive(Clone)]
pub(crate) struct Workers {
    threads: usize,
    queue: Arc<OnceLock<Sender<Job>>>,
}

impl Workers {
    pub fn new(threads: usize) -> Self {
        Self { threads: threads.max(1), queue: Arc::default() }
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    fn spawn(&self, job: Job) {
        let queue = self.queue.get_or_init(|| {
            let (sender, jobs) = unbounded::<Job>();
            // One more than asked for, so that a thread waiting on a sync leaves no core idle.
            for _ in 0..=self.threads {
                let jobs = jobs.clone();
                let _ =
                    std::thread::Builder::new().name("firndb".into()).spawn(move || jobs.iter().for_each(|job| job()));
            }
            sender
        });
        if let Err(no_thread_started) = queue.send(job) {
            no_thread_started.into_inner()();
        }
    }
}

/// Jobs that run side by side and give their results in the order submitted.
pub(crate) struct Pipeline<T> {
    workers: Workers,
    results: VecDeque<Receiver<Result<T>>>,
}

impl<T: Send + 'static> Pipeline<T> {
    pub fn new(workers: &Workers) -> Self {
        Self { workers: workers.clone(), results: VecDeque::new() }
    }

    pub fn len(&self) -> usize {
        self.results.len()
    }

    /// With `hand_over` false the job runs at once on this thread, which is quicker for a small one.
    pub fn submit(&mut self, hand_over: bool, job: impl FnOnce() -> Result<T> + Send + 'static) {
        let (sender, receiver) = bounded(1);
        self.results.push_back(receiver);
        let run = move || {
            let outcome =
                catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|_| Err(Error::internal("a worker panicked")));
            let _ = sender.send(outcome);
        };
        if hand_over { self.workers.spawn(Box::new(run)) } else { run() }
    }

    /// Waits for the oldest job.
    pub fn pop(&mut self) -> Option<Result<T>> {
        self.results.pop_front().map(|result| result.recv().unwrap_or_else(|cause| Err(Error::internal(cause))))
    }
}

impl<T> Drop for Pipeline<T> {
    /// No job outlives its owner, so a writer that gives up knows every file that it made.
    fn drop(&mut self) {
        self.results.drain(..).for_each(|result| drop(result.recv()));
    }
}
