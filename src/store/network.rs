//! The threads that drive sockets, and how the synchronous core waits for them.

use tokio::runtime::{Builder, Runtime};

use super::PerProcess;
use crate::error::{Error, ErrorKind, Result};

/// Apart from the query threads, which block while they wait for it.
pub(crate) fn network() -> Result<&'static Runtime> {
    static RUNTIME: PerProcess<Runtime> = PerProcess::unstarted();
    RUNTIME.get_or_start(|| {
        let runtime = Builder::new_multi_thread().thread_name("firndb-network").enable_all().build();
        runtime.map_err(|cause| Error::new(ErrorKind::Io, format!("cannot start the network threads: {cause}")))
    })
}

/// Runs `work` on this thread, which may belong to any runtime, with its sockets and timers on the network's.
pub(crate) fn wait_for<T>(work: impl Future<Output = T>) -> Result<T> {
    let _network = network()?.enter();
    // A task that has used up its turn would otherwise wait for a runtime that it is blocking.
    Ok(pollster::block_on(tokio::task::unconstrained(work)))
}
