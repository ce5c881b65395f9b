//! Runs the engine without the GIL, and without making Python deaf to Ctrl-C.
//!
//! Only the main thread runs signal handlers, and only when it asks. So it hands its work to a helper thread, and asks
//! while it waits. Other threads do their own work.

use std::cell::Cell;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use pyo3::intern;
use pyo3::prelude::*;

use crate::error::{Exception, Result, guarded};
use crate::process::InProcess;

const SIGNAL_CHECK_INTERVAL: Duration = Duration::from_millis(20);
/// Python code that feeds a write runs here, and expects what the main thread has.
const HELPER_STACK_BYTES: usize = 16 << 20;

type Job = Box<dyn FnOnce() + Send>;

thread_local!(static IDLE_HELPER: Cell<Option<InProcess<Sender<Job>>>> = const { Cell::new(None) });

/// If a signal's handler raises, this calls `cancel` until the work has ended, and then raises that exception. A second
/// such signal leaves the work to end by itself.
pub fn wait<T: Send + 'static>(
    py: Python<'_>,
    cancel: impl Fn(),
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if !is_main_thread(py)? {
        return py.detach(|| guarded(work));
    }
    let helper = IDLE_HELPER.take().filter(|helper| helper.get().is_ok()).map_or_else(start_helper, Ok)?;
    let (reply, mut answer) = channel();
    // Handed over without the GIL, since the helper may wake at once and need it.
    let mut job: Option<Job> = Some(Box::new(move || _ = reply.send(guarded(work))));
    let (jobs, mut interruption) = (helper.get()?, None);
    let outcome = loop {
        let (job, answer) = (job.take(), &mut answer);
        let received = py.detach(move || {
            _ = job.map(|job| jobs.send(job));
            answer.recv_timeout(SIGNAL_CHECK_INTERVAL)
        });
        match received {
            Ok(outcome) => break outcome,
            Err(RecvTimeoutError::Disconnected) => return Err(Exception::internal("the helper thread has ended")),
            Err(RecvTimeoutError::Timeout) => {}
        }
        match py.check_signals() {
            Err(again) if interruption.is_some() => return Err(again.into()),
            signal => interruption = interruption.or(signal.err()),
        }
        // Once would not do: a statement that has yet to begin forgets the request.
        if interruption.is_some() {
            cancel();
        }
    };
    IDLE_HELPER.set(Some(helper));
    interruption.map_or(outcome, |interruption| Err(interruption.into()))
}

fn is_main_thread(py: Python<'_>) -> PyResult<bool> {
    let threading = py.import(intern!(py, "threading"))?;
    let main = threading.call_method0(intern!(py, "main_thread"))?.getattr(intern!(py, "ident"))?;
    main.eq(threading.call_method0(intern!(py, "get_ident"))?)
}

fn start_helper() -> PyResult<InProcess<Sender<Job>>> {
    let (jobs, inbox) = channel::<Job>();
    let thread = std::thread::Builder::new().name("firndb-python".into()).stack_size(HELPER_STACK_BYTES);
    thread.spawn(move || inbox.into_iter().for_each(|job| job()))?;
    Ok(InProcess::new(jobs))
}
