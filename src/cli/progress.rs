//! Watches a statement in the shell: turns Ctrl-C into cancellation, and draws a bar once the work is slow.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::Monitor;

const TICK: Duration = Duration::from_millis(50);
const QUIET_START: Duration = Duration::from_millis(400);
const BAR: &str = "{spinner} {elapsed} [{wide_bar}] {percent}% of {human_len} rows";
/// For work of unknown size, and for what goes on after the last row is read.
const SPINNER: &str = "{spinner} {elapsed} working; Ctrl-C cancels";

/// Runs `work`, and leaves no bar on the screen afterwards.
pub(super) fn watch<T>(monitor: &Monitor, interrupted: &AtomicBool, draws: bool, work: impl FnOnce() -> T) -> T {
    interrupted.store(false, Ordering::Relaxed);
    let (running, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let (started, mut bar) = (Instant::now(), None);
            while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                // On every tick, since a statement forgets requests made before it started.
                if interrupted.load(Ordering::Relaxed) {
                    monitor.cancel();
                }
                if draws && started.elapsed() > QUIET_START {
                    draw(bar.get_or_insert_with(|| ProgressBar::no_length().with_elapsed(started.elapsed())), monitor);
                }
            }
            bar.inspect(ProgressBar::finish_and_clear);
        });
        let _running = running;
        work()
    })
}

fn draw(bar: &ProgressBar, monitor: &Monitor) {
    let stats = monitor.stats();
    if let Ok(style) = ProgressStyle::with_template(if stats.rows_visited < stats.rows_planned { BAR } else { SPINNER })
    {
        bar.set_style(style.progress_chars("=> "));
    }
    bar.update(|state| {
        state.set_len(stats.rows_planned);
        state.set_pos(stats.rows_visited);
    });
    bar.tick();
}
