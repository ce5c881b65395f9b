//! The threads that drive sockets, and how the synchronous core waits for them.

use parking_lot::Mutex;
use tokio::runtime::{Builder, Runtime};

use crate::error::{Error, ErrorKind, Result};

/// Apart from the query threads, which block while they wait for it.
pub(crate) fn network() -> Result<&'static Runtime> {
    static RUNTIME: Mutex<Option<(u32, &'static Runtime)>> = Mutex::new(None);
    let (mut started, process) = (RUNTIME.lock(), std::process::id());
    // A forked child has none of its parent's threads.
    if let Some((_, runtime)) = started.filter(|(owner, _)| *owner == process) {
        return Ok(runtime);
    }
    let runtime = Builder::new_multi_thread()
        .thread_name("firndb-network")
        .enable_all()
        .build()
        .map_err(|cause| Error::new(ErrorKind::Io, format!("cannot start the network threads: {cause}")))?;
    Ok(started.insert((process, Box::leak(Box::new(runtime)))).1)
}

/// Runs `work` on this thread, which may belong to any runtime, with its sockets and timers on the network's.
pub(crate) fn wait_for<T>(work: impl Future<Output = T>) -> Result<T> {
    let _network = network()?.enter();
    // A task that has used up its turn would otherwise wait for a runtime that it is blocking.
    Ok(pollster::block_on(tokio::task::unconstrained(work)))
}
