//! `firndb DB serve`: runs the background service, tasks included, until a signal, and logs what it does to standard error.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};

use super::log::Log;
use crate::error::{Error, ErrorKind, Result};
use crate::{Database, ServiceOptions};

const SIGNAL_CHECK_INTERVAL: Duration = Duration::from_millis(100);

pub(super) fn serve(database: &Database, directory: &Path) -> Result<()> {
    let should_stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, should_stop.clone())
            .map_err(|cause| Error::new(ErrorKind::Io, format!("cannot listen for signals: {cause}")))?;
    }
    Log::Service.install();
    let service = database.start_service(&ServiceOptions::default())?;
    tracing::info!("serving {}; stop with Ctrl-C or SIGTERM", directory.display());
    while !should_stop.load(Ordering::Relaxed) {
        if !service.is_running() {
            return Err(Error::internal("the service has ended"));
        }
        std::thread::sleep(SIGNAL_CHECK_INTERVAL);
    }
    service.stop();
    tracing::info!("stopped");
    Ok(())
}
