//! A temporary directory that numbers the operations on it, and fails one or takes images between them.
//!
//! It hears of an operation from the engine's fault injector or from the calls to the C library, SQLite's included.

use std::ffi::c_int;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, RwLock, Weak};

use firndb::{FaultInjector, FileOperation};
use tempfile::TempDir;

use super::Fault;
use super::image::{Image, Survival, Synced};

const IO_ERROR: c_int = 5;
const NO_SPACE: c_int = 28;

static DEVICES: RwLock<Vec<(PathBuf, Weak<Device>)>> = RwLock::new(Vec::new());

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    Write,
    Truncate,
    Sync,
    Announced(FileOperation),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Proceed,
    /// The device has done it.
    Done,
    /// Only half of the bytes are written.
    Halve,
    Fail(c_int),
}

/// An operation that met a fault.
pub struct Strike {
    pub number: usize,
    pub call: Call,
    file: PathBuf,
    /// What a crash or a loss of power just before it leaves.
    pub image: Option<Image>,
}

impl std::fmt::Display for Strike {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "operation {} ({:?} of {})", self.number, self.call, self.file.display())
    }
}

struct Armed {
    fault: Fault,
    /// The first operation to strike, and how far apart the images after it are.
    first: usize,
    stride: usize,
    count: usize,
    strikes: Vec<Strike>,
    /// Every write fails from now on.
    is_full: bool,
    has_changed: bool,
}

struct State {
    synced: Synced,
    random: fastrand::Rng,
    armed: Option<Armed>,
}

pub struct Device {
    root: PathBuf,
    state: Mutex<State>,
    _directory: TempDir,
}

impl Device {
    pub fn new(seed: u64) -> io::Result<Arc<Self>> {
        let directory = tempfile::tempdir()?;
        let state = State { synced: Synced::default(), random: fastrand::Rng::with_seed(seed), armed: None };
        let device =
            Arc::new(Self { root: directory.path().canonicalize()?, state: state.into(), _directory: directory });
        DEVICES.write().unwrap().push((device.root.clone(), Arc::downgrade(&device)));
        Ok(device)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Runs `work` with a fault at its operation `first`. A crash is only pictured, so one run has one at each `stride`.
    pub fn strike<T>(&self, fault: Fault, first: usize, stride: usize, work: impl FnOnce() -> T) -> (T, Vec<Strike>) {
        let armed = Armed { fault, first, stride, count: 0, strikes: Vec::new(), is_full: false, has_changed: false };
        self.state.lock().unwrap().armed = Some(armed);
        let outcome = work();
        (outcome, self.state.lock().unwrap().armed.take().unwrap().strikes)
    }

    /// What a crash, or a loss of power, would leave now.
    pub fn image(&self, fault: Fault) -> Image {
        let State { synced, random, .. } = &mut *self.state.lock().unwrap();
        self.image_of(synced, random, fault)
    }

    fn image_of(&self, synced: &Synced, random: &mut fastrand::Rng, fault: Fault) -> Image {
        let survival = match fault {
            Fault::PowerLoss => Survival::Nothing,
            Fault::TornPowerLoss => Survival::Some(random),
            _ => Survival::All,
        };
        synced.image(&self.root, survival).expect("the device's directory can be read")
    }

    pub fn judge_call(call: Call, descriptor: c_int) -> Verdict {
        if descriptor <= 2 || DEVICES.read().unwrap().is_empty() {
            return Verdict::Proceed;
        }
        let Ok(path) = std::fs::read_link(format!("/proc/self/fd/{descriptor}")) else { return Verdict::Proceed };
        let device = DEVICES.read().unwrap().iter().find(|(root, _)| path.starts_with(root)).map(|(_, it)| it.clone());
        device.and_then(|device| device.upgrade()).map_or(Verdict::Proceed, |device| device.judge(call, &path))
    }

    fn judge(&self, call: Call, path: &Path) -> Verdict {
        let State { synced, random, armed } = &mut *self.state.lock().unwrap();
        let file = path.strip_prefix(&self.root).unwrap_or(path);
        let verdict = armed.as_mut().map_or(Verdict::Proceed, |armed| {
            let fault = armed.fault;
            armed.judge(call, file, || self.image_of(synced, random, fault))
        });
        if call == Call::Sync && verdict == Verdict::Proceed {
            synced.record(path).expect("a file that is synced can be read");
            return Verdict::Done;
        }
        verdict
    }
}

impl Armed {
    fn judge(&mut self, call: Call, file: &Path, image: impl FnOnce() -> Image) -> Verdict {
        let needs_space = matches!(call, Call::Write | Call::Announced(FileOperation::CreateDirectory));
        if self.is_full && needs_space {
            return Verdict::Fail(NO_SPACE);
        }
        let counts = match self.fault {
            Fault::Error => true,
            Fault::FullDisk => needs_space,
            Fault::ShortWrite => call == Call::Write,
            // Only what follows a change can leave something new.
            Fault::Crash | Fault::PowerLoss | Fault::TornPowerLoss => {
                std::mem::replace(&mut self.has_changed, changes_stored_data(call, file))
            }
        };
        let number = self.count;
        self.count += usize::from(counts);
        if !counts || number < self.first {
            return Verdict::Proceed;
        }
        let strike = |image| Strike { number, call, file: file.into(), image };
        if self.fault.ends_the_process() {
            let image = (number - self.first).is_multiple_of(self.stride).then(image);
            if image.is_some() && self.strikes.last().is_none_or(|last| last.image != image) {
                self.strikes.push(strike(image));
            }
            return Verdict::Proceed;
        }
        if number > self.first {
            return Verdict::Proceed;
        }
        self.strikes.push(strike(None));
        self.is_full = self.fault != Fault::Error;
        match self.fault {
            Fault::ShortWrite => Verdict::Halve,
            Fault::FullDisk => Verdict::Fail(NO_SPACE),
            _ => Verdict::Fail(IO_ERROR),
        }
    }
}

/// Leases and SQLite's shared memory mean nothing once their processes are gone.
fn changes_stored_data(call: Call, file: &Path) -> bool {
    use FileOperation::{CreateDirectory, Remove, Write};
    let is_transient =
        file.parent().is_some_and(|it| it.ends_with("leases")) || file.to_string_lossy().ends_with("-shm");
    match call {
        Call::Write | Call::Truncate | Call::Sync | Call::Announced(CreateDirectory | Remove) => !is_transient,
        Call::Announced(Write) => !is_transient && !file.ends_with("firndb.catalog"),
        Call::Announced(_) => false,
    }
}

impl FaultInjector for Device {
    fn intercept(&self, operation: FileOperation, path: &Path) -> io::Result<()> {
        match self.judge(Call::Announced(operation), path) {
            Verdict::Fail(code) => Err(io::Error::from_raw_os_error(code)),
            _ => Ok(()),
        }
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        DEVICES.write().unwrap().retain(|(root, _)| *root != self.root);
    }
}
