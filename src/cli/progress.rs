//! Watches a statement in the shell: turns Ctrl-C into cancellation, and draws a bar once the work is slow.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::SIGINT;
use signal_hook::flag;

use crate::Monitor;

const TICK: Duration = Duration::from_millis(50);
const QUIET_START: Duration = Duration::from_millis(400);
/// Long enough that a double press does not end the shell.
const TIME_TO_CANCEL: Duration = Duration::from_secs(1);
const BAR: &str = "{spinner} {elapsed} [{wide_bar}] {percent}% of {human_len} rows";
/// For work of unknown size, and for what goes on after the last row is read.
const SPINNER: &str = "{spinner} {elapsed} working; Ctrl-C cancels";
const CANCELLING: &str = "{spinner} {elapsed} cancelling; Ctrl-C again ends the shell, and rolls back";

/// Ctrl-C. Some steps, such as a join with no equality, are slow to notice it, so a later one ends the process.
#[derive(Default)]
pub(super) struct Interrupts {
    is_asked: Arc<AtomicBool>,
    is_overdue: Arc<AtomicBool>,
}

impl Interrupts {
    pub fn listen() -> std::io::Result<Self> {
        let interrupts = Self::default();
        flag::register_conditional_default(SIGINT, interrupts.is_overdue.clone())?;
        flag::register(SIGINT, interrupts.is_asked.clone())?;
        Ok(interrupts)
    }
}

/// Runs `work`, and leaves no bar on the screen afterwards.
pub(super) fn watch<T>(monitor: &Monitor, interrupts: &Interrupts, draws: bool, work: impl FnOnce() -> T) -> T {
    interrupts.is_asked.store(false, Ordering::Relaxed);
    let (running, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let (started, mut bar, mut asked_at) = (Instant::now(), None, None);
            while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                // On every tick, since a statement forgets requests made before it started.
                if interrupts.is_asked.load(Ordering::Relaxed) {
                    monitor.cancel();
                    asked_at.get_or_insert_with(Instant::now);
                }
                let is_overdue = asked_at.is_some_and(|at| at.elapsed() > TIME_TO_CANCEL);
                interrupts.is_overdue.store(is_overdue, Ordering::Relaxed);
                if draws && started.elapsed() > QUIET_START {
                    let bar = bar.get_or_insert_with(|| ProgressBar::no_length().with_elapsed(started.elapsed()));
                    draw(bar, monitor, is_overdue);
                }
            }
            interrupts.is_overdue.store(false, Ordering::Relaxed);
            bar.inspect(ProgressBar::finish_and_clear);
        });
        let _running = running;
        work()
    })
}

fn draw(bar: &ProgressBar, monitor: &Monitor, is_cancelling: bool) {
    let stats = monitor.stats();
    let working = if stats.rows_visited < stats.rows_planned { BAR } else { SPINNER };
    if let Ok(style) = ProgressStyle::with_template(if is_cancelling { CANCELLING } else { working }) {
        bar.set_style(style.progress_chars("=> "));
    }
    bar.update(|state| {
        state.set_len(stats.rows_planned);
        state.set_pos(stats.rows_visited);
    });
    bar.tick();
}
