//! `firndb DB serve`: runs the background service, tasks included, until a signal, and logs what it does to standard error.

use std::fmt::{Debug, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

use super::output::notify;
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Clock, SystemClock, format_time};
use crate::{Database, ServiceOptions};

const SIGNAL_CHECK_INTERVAL: Duration = Duration::from_millis(100);

pub(super) fn serve(database: &Database, directory: &Path) -> Result<()> {
    let should_stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, should_stop.clone())
            .map_err(|cause| Error::new(ErrorKind::Io, format!("cannot listen for signals: {cause}")))?;
    }
    tracing::subscriber::set_global_default(Log).map_err(Error::internal)?;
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

/// Prints a line for each of firndb's own events.
struct Log;

impl Subscriber for Log {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && *metadata.level() <= Level::INFO && metadata.target().starts_with("firndb")
    }

    fn event(&self, event: &Event<'_>) {
        let whole_seconds = SystemClock.now_micros() / 1_000_000 * 1_000_000;
        let mut line = format!("{} {}", format_time(whole_seconds), event.metadata().level());
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let _ = match field.name() {
                "message" => write!(line, " {value:?}"),
                name => write!(line, " {name}={value:?}"),
            };
        });
        notify(&line);
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}
