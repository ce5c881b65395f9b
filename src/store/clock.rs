//! The source of time.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub(crate) const MICROS_PER_DAY: i64 = 86_400_000_000;

/// Tells the time for commits, retention and lock timeouts. Replace it to test those without waiting.
pub trait Clock: Send + Sync {
    /// Microseconds since 1970, in UTC. It may step backwards; commit times never do.
    fn now_micros(&self) -> i64;

    /// Passes time while a lock is awaited.
    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }
}

pub(crate) struct SystemClock;

impl Clock for SystemClock {
    fn now_micros(&self) -> i64 {
        SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_micros() as i64)
    }
}

pub(crate) fn days_before(now_micros: i64, days: u32) -> i64 {
    now_micros.saturating_sub(i64::from(days) * MICROS_PER_DAY)
}

/// A time as messages show it.
pub(crate) fn format_time(micros: i64) -> String {
    chrono::DateTime::from_timestamp_micros(micros)
        .map_or_else(|| format!("{micros} microseconds from 1970"), |time| time.to_string())
}
