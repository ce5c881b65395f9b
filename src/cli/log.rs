//! Prints the engine's events on standard error: all of them for `serve`, and waits for a person at a terminal.

use std::fmt::{Debug, Write as _};
use std::io::{self, Write as _};

use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

use super::output::notify;
use crate::monitor::WAITING;
use crate::store::{Clock, SystemClock, format_time};

pub(super) enum Log {
    Service,
    Waits,
}

impl Log {
    /// A process that embeds the program may have a subscriber already, which then gets the events.
    pub fn install(self) {
        _ = tracing::subscriber::set_global_default(self);
    }
}

impl Subscriber for Log {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event()
            && match self {
                Self::Service => *metadata.level() <= Level::INFO && metadata.target().starts_with("firndb"),
                Self::Waits => metadata.target() == WAITING,
            }
    }

    fn event(&self, event: &Event<'_>) {
        let mut text = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let _ = match field.name() {
                "message" => write!(text, " {value:?}"),
                name => write!(text, " {name}={value:?}"),
            };
        });
        match self {
            Self::Service => {
                let whole_seconds = SystemClock.now_micros() / 1_000_000 * 1_000_000;
                notify(&format!("{} {}{text}", format_time(whole_seconds), event.metadata().level()));
            }
            Self::Waits => {
                // The shell's spinner may be on this line.
                _ = write!(io::stderr(), "\r\x1b[2K");
                notify(&format!("note:{text}"));
            }
        }
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}
